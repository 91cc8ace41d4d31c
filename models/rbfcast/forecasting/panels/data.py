"""The data of a model of many series."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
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
from rbfcast.learners.direct.forecaster import DirectForecaster, forecaster_of
from rbfcast.learners.direct.profile import SeriesProfile
from rbfcast.monitoring.state import MonitorState
from rbfcast.reading.long_table import LongTable

LOG_BATCH, LOG_POSITION, LOG_SCORE, LOG_EXPECTED = range(4)  # the columns of a `PanelSeries`'s log


@dataclass(frozen=True, eq=False)
class PanelSeries:
    """One series, with all its observations. It has a pooled fit, networks of its own, or an error."""

    id: str
    series: Series | None = None
    pooled: PooledFit | None = None
    fitted: FittedModel | None = None
    error: Notice | None = None
    log: Floats | None = None  # a row for each observation: its batch, position, score and each expected target
    first_observation: int | None = None  # the position after the rows of the latest fit, once it has observations
    averaged: Floats | None = None  # see `Merged`
    monitor_state: MonitorState | None = None  # of a pooled series that has been given readings
    trained: int = 0  # the position after the rows from which that state learnt what is usual
    versus_naive: float | None = None  # a pooled series' error in its own backtest, over the naive one
    plan: LongTable | None = None  # the rows of a new item that had inputs and no target


@dataclass(frozen=True, eq=False)
class Shard:
    """Some of a panel's series, as they are stored together; or all of them, as the input of a refit."""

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
class PanelState:
    """What updates have changed in a panel, apart from its shards."""

    points: int  # of all series together
    batches: int = 0
    added: tuple[str, ...] = ()  # the ids that came with them
    stale: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()  # the ids whose every reading was taken back
    wait: int = 0  # readings before `auto_refit` may renew the panel
    ends: tuple[tuple[float, ...], ...] = ()  # by shard: the median and the latest time at which its series end


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPanel:
    """The data of a panel. Its series are stored in shards, so that a request for one opens few others."""

    shared: PanelShared
    ids: tuple[str, ...]
    homes: Integers  # the shard number of each id
    parts: tuple[bytes, ...]  # each shard as a file; none until they are fitted
    state: PanelState
    input: InputReport
    report: Report
