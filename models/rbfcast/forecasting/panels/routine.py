"""Taking the routine readings of many pooled series at once, at a small share of the cost of one series after another.

Their one-step forecasts are one batch, and nothing is decoded but their heads, detectors and latest rows. A series
whose readings turn out not to be routine is left as it was, for `feeding`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import Limits
from rbfcast.core.reports.panel import ItemObserved
from rbfcast.core.schema import Schema
from rbfcast.forecasting.panels.data import PanelSeries, RoutineFit
from rbfcast.forecasting.panels.ends import time_at_end
from rbfcast.forecasting.panels.feeding import next_relearning
from rbfcast.forecasting.panels.index import PanelIndex, in_chunks
from rbfcast.forecasting.panels.pages import DETECTORS, HEAD, Head, Pages, Span, StoredDetectors, page_of, rows_in
from rbfcast.forecasting.panels.series_feed import SeriesFeed, axis_in, axis_record
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.forecasting.persistence.records import dump_record, load_record
from rbfcast.learners.direct.forecaster import forecaster_of
from rbfcast.learners.direct.profile import Profiles
from rbfcast.learners.forecaster import Forecaster
from rbfcast.monitoring.routine import CLEANED, RoutineLimits, score_routine
from rbfcast.monitoring.rows import PAGE_ROWS, Rows, page_after
from rbfcast.reading.ahead import holiday_column
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.observations import clean_readings
from rbfcast.reading.picking import Readings


class Taken(NamedTuple):
    """What routine readings did to one series."""

    item: ItemObserved
    before: Head
    after: Head
    old: Pages
    new: dict[int, bytes | None]


class _NextSteps(NamedTuple):
    """The `axis` and the `end` of a head, after readings for the steps that come next."""

    axis: bytes
    end: float
    holidays: Floats | None  # their column at those steps


@dataclass(frozen=True)
class _Candidate:
    """A series whose readings are for its next steps."""

    id: str
    head: Head
    fit: RoutineFit
    local: Forecaster | None  # that is averaged with the shared network
    values: Floats  # (readings, variables)
    steps: _NextSteps
    input_memory: int  # the rows before one that its inputs' effect reads

    @property
    def memory(self) -> int:
        """How many rows before a reading its forecast reads."""
        return max(self.fit.profile.rows + self.input_memory, self.local.memory if self.local else 0)

    @property
    def end(self) -> int:
        """The position after its readings."""
        return self.head.points + len(self.values)

    @cached_property
    def first_page(self) -> int:
        """The first page that its forecasts read."""
        return max(self.head.points - self.memory, self.fit.first) // PAGE_ROWS


def may_be_routine(member: PanelSeries, schema: Schema) -> bool:
    """Return whether a series has one target and no covariate, and is forecast with no adjustment."""
    fit = member.pooled
    if fit is None or member.series is None or fit.adjustments:
        return False
    return schema.predicted == 1 and member.series.schema.reading.get("codes") == schema.reading.get("codes")


def routine_record(feed: SeriesFeed, models: SeriesModels) -> bytes:
    """Return the record of a series' `RoutineFit` and local member, or nothing if its next reading needs more care."""
    member = feed.member
    state = feed.state
    fit = member.pooled
    if state is None or fit is None or not may_be_routine(member, models.panel.shared.schema):
        return b""
    monitor = models.monitor(member)
    rows = state.rows.between(state.first, state.points)
    if rows.end < state.points or not monitor.one_step_filter.is_undisturbed(rows, state.thresholds.wild):
        return b""
    bounds = float(fit.limits.minimum[0]), float(fit.limits.maximum[0])
    limits = np.array(RoutineLimits.of(monitor, state))
    tried = fit.limits.familiar_range()[:, 1:]
    routine = RoutineFit(fit.profiles[0], *bounds, limits, tried, state.first, next_relearning(member, state.points))
    local = fit.members[0] if fit.members else None
    return dump_record((routine, local and local.one_step_model))


def take_routine(index: PanelIndex, table: LongTable, limits: Limits) -> Iterator[Taken]:
    """Yield the outcome for each series of the table whose readings are routine."""
    groups = defaultdict[int, list[_Candidate]](list)
    for candidate in _candidates(index, table, limits):
        groups[len(candidate.values)].append(candidate)
    for group in groups.values():
        for chunk in in_chunks(
            sorted(group, key=lambda candidate: candidate.head.points - PAGE_ROWS * candidate.first_page)
        ):
            spans = list[Span]()
            for candidate in chunk:
                spans.append((candidate.id, DETECTORS, DETECTORS + 1))
                spans.append((candidate.id, candidate.first_page, page_after(candidate.end)))
            yield from _take_together(index, chunk, index.source.read(spans))


def _candidates(index: PanelIndex, table: LongTable, limits: Limits) -> Iterator[_Candidate]:
    heads = index.ids.heads(table.ids)
    if not any(head and head.routine for head in heads):
        return
    try:
        values = clean_readings(Readings(table.values, None, table.schema)).values[:, : table.schema.sent]
    except InputError:
        return
    gaps = np.append(0, np.cumsum(np.isnan(values).any(axis=1))).tolist()
    stamps = table.stamps
    times = [column for column in (stamps.wall, stamps.offsets, stamps.numbers) if column is not None] if stamps else []
    bounds = table.bounds.tolist()
    input_memory = index.fitted.shared.global_models[0].network.regressors.memory
    checked = dict[tuple[object, ...], _NextSteps | None]()  # The series of a fleet mostly share their times.
    for number, (name, head) in enumerate(zip(table.ids, heads, strict=True)):
        first = bounds[number]
        end = bounds[number + 1]
        if not (head and head.routine) or first == end or gaps[end] > gaps[first] or name in table.faults:
            continue
        key = head.axis, head.end, end - first, *[column[first:end].tobytes() for column in times]
        if key not in checked:
            checked[key] = _next_steps(head, table.readings(number), limits)
        fit, local = load_record(head.routine)
        points = head.points + end - first
        if not (steps := checked[key]) or points > min(fit.next_relearning or points, limits.points):
            continue
        own = values[first:end] if steps.holidays is None else np.column_stack([values[first:end], steps.holidays])
        if not fit.tried.size or ((fit.tried[0] <= own[:, 1:]) & (own[:, 1:] <= fit.tried[1])).all():
            yield _Candidate(name, head, fit, local, own, steps, input_memory)


def _next_steps(head: Head, readings: Readings, limits: Limits) -> _NextSteps | None:
    """Return where a series ends after these readings, if they are for its next steps and call for no remark."""
    place = axis_in(head)
    try:
        batch = place.batch(clean_readings(readings), limits)
    except InputError:
        return None
    if batch.notices or not np.array_equal(batch.positions, head.points + np.arange(len(readings.values))):
        return None
    steps = np.arange(1, len(readings.values) + 1)
    holidays = holiday_column(readings.schema, place.calendar, steps)[0] if readings.schema.holidays else None
    place = place.after(batch)
    end = time_at_end(place)
    return _NextSteps(axis_record(place), np.nan if end is None else end, holidays)


def _take_together(index: PanelIndex, group: Sequence[_Candidate], pages: Mapping[str, Pages]) -> Iterator[Taken]:
    """Take the readings of series that have as many."""
    schema = index.fitted.shared.schema
    held = {each.id: _rows_with_readings(each, pages.get(each.id, {}), schema) for each in group}
    tracked = {each.id: held[each.id].between(each.fit.first, each.end) for each in group}
    if not (group := [each for each in group if not np.isnan(tracked[each.id].table[:, CLEANED]).any()]):
        return  # Some of their rows are not stored.
    forecasts = _one_step_forecasts(index, group, [tracked[candidate.id] for candidate in group])
    count = len(group[0].values)
    for candidate, expected in zip(group, forecasts, strict=True):
        head = candidate.head
        rows = tracked[candidate.id]
        old = pages[candidate.id]
        rows.expected[-count:, 0] = expected
        detectors = StoredDetectors(1, old.get(DETECTORS), head.patch)
        if not score_routine(rows.table, count, head.points, head.is_stale, candidate.fit.limits, detectors.words):
            continue
        points = candidate.end
        page, patch = detectors.changes_to(detectors.words)
        extent = max(head.extent, page_after(points))
        axis, end, _ = candidate.steps
        after = Head(points, points, extent, end, head.is_stale, True, axis, head.routine, patch)
        new: dict[int, bytes | None] = {HEAD: after.to_page()}
        if page is not None:
            new[DETECTORS] = page
        for number in range(head.points // PAGE_ROWS, page_after(points)):
            new[number] = page_of(held[candidate.id], number)
        item = ItemObserved(
            id=candidate.id,
            points=points,
            positions=list(range(head.points, points)),
            expected=expected.tolist(),
            scores=rows.scores[-count:].tolist(),
            anomalies=[],
            stale=head.is_stale,
            corrected=0,
            skipped=0,
            warnings=[],
        )
        yield Taken(item, head, after, old, new)


def _rows_with_readings(candidate: _Candidate, pages: Pages, schema: Schema) -> Rows:
    """Return a series' rows in whole pages, which keep any planned inputs, with its readings written in."""
    end = page_after(candidate.end) * PAGE_ROWS
    rows = Rows.gathered(schema, candidate.first_page * PAGE_ROWS, end, rows_in(schema, pages))
    new = rows.between(candidate.head.points, candidate.end)
    new.sent[:] = new.cleaned[:] = candidate.values
    return rows


def _one_step_forecasts(index: PanelIndex, group: Sequence[_Candidate], tracked: list[Rows]) -> Floats:
    """Return the forecast of each series' new rows, each from those before it; shape (series, readings)."""
    count, variables = group[0].values.shape
    forecaster = forecaster_of(index.fitted.shared.global_models[0].network, group[0].fit.profile, 1)
    ends = np.array([candidate.end for candidate in group])
    windows = np.array([candidate.fit.profile.rows for candidate in group])
    lengths = np.array([min(each.end - each.fit.first, each.memory + count) for each in group])
    local_rows = [candidate.local.memory + count for candidate in group if candidate.local]
    past = np.empty((len(group), max([lengths.max(), *local_rows]), variables))
    for values, rows, length in zip(past, tracked, lengths.tolist(), strict=True):
        values[-length:] = rows.cleaned[-length:]
        values[:-length] = values[-length]
    batch = ForecastBatch(past, np.ones(past.shape, bool), past.shape[1] - lengths, past[:, :0], ends)
    profiles = Profiles.of([candidate.fit.profile for candidate in group])
    expected = forecaster.hindcast_as(batch, profiles, count, windows[:, None])
    for row, candidate in enumerate(group):
        if local := candidate.local:
            expected[row] += local.hindcast(batch.one(row).recent(local.memory + count), count)[0, :, 0]
            expected[row] /= 2
    minimum, maximum = np.array([(candidate.fit.minimum, candidate.fit.maximum) for candidate in group]).T
    return np.asarray(np.minimum(np.maximum(expected, minimum[:, None]), maximum[:, None]))
