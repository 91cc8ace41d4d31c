"""The data of a model of many series."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.core.notices import Notice
from rbfcast.core.options import FitOptions, stored_options
from rbfcast.core.reports.fit import InputReport, Report
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.panels.global_model import GlobalModel, PooledFit
from rbfcast.forecasting.panels.pages import PageChanges, Pages, Span
from rbfcast.learners.direct.forecaster import DirectForecaster, forecaster_of
from rbfcast.learners.direct.profile import SeriesProfile
from rbfcast.monitoring.state import MonitorState
from rbfcast.reading.long_table import LongTable

LOG_BATCH, LOG_POSITION, LOG_SCORE, LOG_EXPECTED = range(4)  # the columns of a `PanelSeries`'s log


@dataclass(frozen=True, eq=False)
class PanelSeries:
    """One series. It has a pooled fit, networks of its own or an error; or is yet to get a pooled fit."""

    id: str
    series: Series | None = None
    pooled: PooledFit | None = None
    fitted: FittedModel | None = None
    error: Notice | None = None
    log: Floats | None = None  # of release 0.2: each observation's batch, position, score and expected targets
    first_observation: int | None = None  # the position after the rows of the latest fit, once it has observations
    averaged: Floats | None = None  # see `Merged`
    versus_naive: float | None = None  # a pooled series' error in its own backtest, over the naive one
    plan: LongTable | None = None  # the rows of a new item that had inputs and no target
    # These two are never stored. `PanelIndex` sets them where it has added observations to `series`.
    monitor_state: MonitorState | None = None  # of a pooled series
    training: Series | None = None  # the rows from which that state learnt what is usual


@dataclass(frozen=True, eq=False)
class RoutineFit:
    """All of a pooled series' model that its routine readings need, but for its local member."""

    profile: SeriesProfile
    minimum: float
    maximum: float
    limits: Floats  # a `RoutineLimits`
    tried: Floats  # (2, inputs): the bounds beyond which an input is unfamiliar
    first: int  # the first position that its forecasts may read
    next_relearning: int | None


@dataclass(frozen=True, eq=False)
class Shard:
    """Series that have been read, as the input of a fit."""

    members: tuple[PanelSeries, ...]
    about: InputReport | None = None  # for a fit
    calendar: Calendar | None = None

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(member.id for member in self.members)

    @property
    def lengths(self) -> Integers:
        return np.array([len(member.series or ()) for member in self.members])

    @property
    def schema(self) -> Schema:
        return next(member.series.schema for member in self.members if member.series)

    def take(self, numbers: Integers) -> "Shard":
        return replace(self, members=tuple(self.members[number] for number in numbers))

    def summary(self) -> InputReport:
        assert self.about is not None
        return self.about.copy()


PanelInput = LongTable | Shard


@dataclass(frozen=True, eq=False)
class PanelShared:
    """What every series is forecast with."""

    schema: Schema
    calendar: Calendar | None  # that of a typical series
    global_models: tuple[GlobalModel, ...]  # of each target
    horizon: int
    given: Mapping[str, Any]

    @cached_property
    def options(self) -> FitOptions:
        return stored_options(self.given)

    def typical(self, target: int) -> DirectForecaster:
        """Return a target's network as the forecaster of a series with the common periods, to describe or export."""
        model = self.global_models[target]
        profile = SeriesProfile(model.conventions.periods, 0, (1.0,) * len(self.schema.variables), False, 0)
        return forecaster_of(model.network, profile, self.schema.predicted)


@dataclass(frozen=True, eq=False)
class ShardTask:
    """The series of one shard, with all that is needed to fit them."""

    shared: PanelShared
    sent: PanelInput
    own: bool  # whether they get networks of their own


@dataclass(frozen=True, eq=False)
class EndTimes:
    """How many series end at each time."""

    times: Floats = field(default_factory=lambda: np.empty(0))  # rising
    counts: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    @property
    def latest(self) -> float | None:
        """The time of the latest step of any series."""
        return float(self.times[-1]) if len(self.times) else None

    def median(self, series: int) -> float | None:
        """Return the time at which most of so many series end, if most are counted."""
        totals = np.cumsum(self.counts)
        if not len(totals) or 2 * totals[-1] <= series:
            return None
        return float(self.times[np.searchsorted(totals, totals[-1] // 2, side="right")])

    def changed_by(self, changes: Mapping[float, int]) -> "EndTimes":
        """Return the counts with these added."""
        times, places = np.unique(np.append(self.times, list(changes)), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, list(changes.values())), len(times)).astype(np.int64)
        return EndTimes(times[counts > 0], counts[counts > 0])


@dataclass(frozen=True, eq=False)
class PanelState:
    """The totals over a panel's series, which updates keep up to date."""

    points: int
    stale_series: int = 0
    ends: EndTimes = field(default_factory=EndTimes)
    page_bytes: int = 0  # about how many its pages have
    wait: int = 0  # readings before `auto_refit` may renew the panel
    # Release 0.2 wrote observations into the shards, and listed these ids.
    added_to_shards: tuple[str, ...] = ()
    removed_from_shards: tuple[str, ...] = ()
    stale_in_shards: tuple[str, ...] = ()

    @property
    def is_stale(self) -> bool:
        return bool(self.stale_series or self.stale_in_shards)


class HeldPages:
    """The pages of a panel that is held in memory or in a file. It is a `PageSource`, and never changes."""

    def __init__(self, entries: Iterable[tuple[str, int, bytes]] = ()) -> None:
        self._by_item = dict[str, Pages]()
        for item, number, page in entries:
            self._by_item.setdefault(item, {})[number] = page

    @property
    def entries(self) -> tuple[tuple[str, int, bytes], ...]:
        """Each page, after its item and its number."""
        return tuple((item, *numbered) for item, pages in self._by_item.items() for numbered in pages.items())

    def read(self, spans: Iterable[Span]) -> dict[str, Pages]:
        found = dict[str, Pages]()
        for item, first, end in spans:
            for number, page in self._by_item.get(item, {}).items():
                if first <= number < end:
                    found.setdefault(item, {})[number] = page
        return found

    def changed_by(self, changes: PageChanges) -> "HeldPages":
        """Return the pages with these changes."""
        changed = HeldPages()
        changed._by_item = self._by_item | {item: dict(self._by_item.get(item, {})) for item, _ in changes}
        for (item, number), page in changes.items():
            if page is None:
                changed._by_item[item].pop(number, None)
            else:
                changed._by_item[item][number] = page
        return changed


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPanel:
    """The data of a panel. Its shards have the series as they were fitted, and its pages their observations."""

    shared: PanelShared
    ids: tuple[str, ...]
    homes: Integers  # the shard number of each id
    parts: tuple[bytes, ...]  # the shards; none until they are fitted
    state: PanelState
    input: InputReport
    report: Report
    pages: HeldPages = field(default_factory=HeldPages)
