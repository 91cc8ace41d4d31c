"""Updating a monitor's state with new readings."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, distinct
from rbfcast.core.notices import as_fields
from rbfcast.core.reports.monitoring import Anomalies, Observed, TargetExpected
from rbfcast.core.series import Series
from rbfcast.monitoring.anomalies.detector import Detector, Stretch, for_each_target
from rbfcast.monitoring.anomalies.events import Event, events_in, joined
from rbfcast.monitoring.anomalies.listing import anomalies_of, described, scanned, scored_from
from rbfcast.monitoring.continued import is_provisional
from rbfcast.monitoring.level_band import LEVEL_ROWS
from rbfcast.monitoring.monitor import Monitor
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.merging import Merged, merge
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.monitoring.rows import Rows, spans_of
from rbfcast.monitoring.state import MonitorState
from rbfcast.reading.ahead import holiday_column
from rbfcast.reading.transport import floats_to_json

_RELEARNT_ROWS = 10_000  # of its feed, from which a state without detectors gets them


@dataclass(frozen=True, eq=False)
class Change:
    """The state after a batch of readings, and what the batch changed."""

    state: MonitorState
    touched: Flags  # which of its rows
    merged: Merged
    events: list[Event]  # that the new values began or extended
    begun: int  # how many of these were not there before


def initial_state(monitor: Monitor) -> MonitorState:
    """Return the state before any observation: the training series, with any gaps or planned inputs that ended it."""
    history, schema = monitor.history, monitor.schema
    state = monitor.trained()
    if history.future is None and not history.trailing:
        events = events_in(state.rows.scores, state.rows.start, monitor.threshold, state.pause)
        return replace(state, last_event=events[-1] if events else None)
    planned = np.empty((0, len(schema.variables) - schema.predicted)) if history.future is None else history.future
    values = np.column_stack([np.full((len(planned), schema.predicted), np.nan), planned])
    ending = replace(ReadingBatch.following(history.end, values), end=history.end + history.trailing)
    return update_state(monitor, state, ending).state


def place_of(monitor: Monitor, state: MonitorState) -> FeedAxis:
    return FeedAxis(state.calendar, monitor.history.end, state.points, state.numbering)


def needed(monitor: Monitor, state: MonitorState, batch: ReadingBatch) -> tuple[int, int]:
    """Return the span of positions that the state's rows must cover, where they exist, to take this batch."""
    start, end = int(batch.positions.min(initial=state.points)), int(batch.positions.max(initial=0)) + 1
    context = monitor.one_step_filter.context
    before = context if state.detectors else context + _RELEARNT_ROWS
    return max(start - before, 0), max(min(end + context, state.points), end, batch.end)


def update_state(monitor: Monitor, state: MonitorState, batch: ReadingBatch) -> Change:
    """Merge a batch into the state, and score the new rows and those that a late reading affects.

    A reading from before the state's rows is ignored.
    """
    if not state.detectors:
        state = relearnt(monitor, state, monitor.trained())
    points = max(state.points, batch.end)
    known = state.rows
    rows = Rows.gathered(monitor.schema, known.start, max(known.end, needed(monitor, state, batch)[1]), [known])
    merged = merge(rows.sent, rows.start, state.points, batch, state.averaged)
    changed = merged.changed
    tracked = rows.between(state.first, points)
    late = changed[(changed > tracked.start) & (changed < state.points)]
    outdated = _within(rows, late, monitor.one_step_filter.context)[: max(state.points - rows.start, 0)]

    detectors = state.detectors

    def tracked_stretches(start: int, end: int) -> list[Stretch]:
        monitor.one_step_filter.track(tracked, start, end, state.thresholds.wild)
        return monitor.stretches(state.thresholds, tracked, start, end)

    for start, end in np.add(spans_of(outdated), rows.start).tolist():
        detectors, scores = for_each_target(Detector.corrected, detectors, tracked_stretches(start, end))
        tracked.between(start, end).scores[:] = scores
    new = rows.between(state.points, points)
    if len(new):
        if monitor.schema.holidays:
            steps = np.arange(new.start, new.end) + 1 - monitor.history.end
            new.sent[:, -1] = holiday_column(monitor.schema, state.calendar, steps)[0]
        detectors, new.scores[:] = for_each_target(Detector.after, detectors, tracked_stretches(new.start, new.end))

    touched = _within(rows, changed, 1)
    touched[: len(outdated)] |= outdated
    touched[new.start - rows.start : new.end - rows.start] = True
    all_events, events, begun = _events(monitor, state, tracked, changed)
    with_target = rows.start + np.flatnonzero(~np.isnan(rows.sent[:, : rows.targets]).all(axis=1))
    state = replace(
        state,
        rows=rows,
        detectors=detectors,
        points=points,
        read=max(state.read, int(with_target.max(initial=-1)) + 1),
        calendar=batch.on_its_clock(state.calendar),
        numbering=batch.numbering or state.numbering,
        averaged=merged.averaged,
        stale_since=stale_since(monitor, state, rows, points),
        last_event=all_events[-1] if all_events else None,
    )
    return Change(state, touched, merged, events, begun)


def relearnt(monitor: Monitor, state: MonitorState, opening: MonitorState) -> MonitorState:
    """Return the state with the detectors of `opening`, the fit's, once they have learnt from the rows at hand."""
    if not opening.detectors:
        opening = monitor.trained()
    rows = state.rows.between(state.first, state.points)
    detectors = opening.detectors
    if (start := max(opening.points, rows.start)) < rows.end:
        stretches = monitor.stretches(opening.thresholds, rows, start, rows.end)
        detectors, _ = for_each_target(Detector.after, detectors, stretches)
    thresholds = replace(opening.thresholds, drift=state.thresholds.drift, wild=state.thresholds.wild)
    return replace(state, detectors=detectors, thresholds=thresholds)


def answer(
    monitor: Monitor, state: MonitorState, batch: ReadingBatch, events: list[Event], merged: Merged | None
) -> Observed:
    """Report a batch that the state has taken. `merged` is None for a retry of a batch that it took before."""
    rows = state.rows
    schema = monitor.schema
    positions = batch.positions
    indices = positions - rows.start
    held = (positions >= rows.start) & (positions < rows.end)

    def at_positions(column: Floats) -> list[float | None]:
        return floats_to_json(np.where(held, np.append(column, np.nan).take(indices, mode="clip"), np.nan))

    expected = [*map(at_positions, rows.expected.T)]
    observed = Observed(
        points=state.points,
        positions=positions.tolist(),
        expected=expected[0],
        scores=at_positions(rows.scores),
        anomalies=described(monitor, state, events),
        stale=state.stale,
        corrected=merged.corrected if merged else 0,
        skipped=batch.skipped,
        warnings=as_fields(merged.notices if merged else batch.notices),
    )
    if schema.targets > 1:
        named = zip(schema.variables, expected, strict=False)
        observed["variables"] = [TargetExpected(name=str(variable.name), expected=values) for variable, values in named]
    return observed


def all_anomalies(monitor: Monitor, training: Series, scores: bool) -> Anomalies:
    """Return the events of the whole training series, however long, and each position's score if asked."""
    state = monitor.trained()
    held = scored_from(monitor, state)
    parts = chain(scanned(monitor, state, lambda: training, 0, held), [state.rows.between(held, state.points)])
    return anomalies_of(monitor, state, parts, 0, state.points, scores)


def events_at(monitor: Monitor, state: MonitorState, positions: Integers) -> list[Event]:
    """Return the events that include an alarm at these positions, which the state already holds."""
    return _events(monitor, state, state.rows, distinct(positions))[1]


def stale_since(monitor: Monitor, state: MonitorState, rows: Rows, points: int) -> int | None:
    """The position from which the errors have grown or the level drifted, once the feed has these rows and length."""
    drift, band = state.thresholds.drift, state.thresholds.level_band
    live = rows.between(monitor.history.end, points)
    if rows.end < points:
        return state.stale_since
    if not drift.is_stale(monitor.errors(live.between(points - monitor.one_step_filter.context, points)), state.stale):
        has_drifted = band and band.is_left(live.cleaned[-LEVEL_ROWS:, : rows.targets], state.stale)
        return (state.stale_since or points - LEVEL_ROWS) if has_drifted else None
    live = live.between(state.points - monitor.one_step_filter.context, points)
    return state.stale_since or live.start + drift.onset(monitor.errors(live))


def wants_refit(monitor: Monitor, state: MonitorState) -> bool:
    """Return whether the model is stale, or was fitted on a few rows after a change and those have since doubled."""
    trained = monitor.history
    return state.stale or (is_provisional(trained) and state.points - trained.end >= trained.end - trained.changed)


def _within(rows: Rows, positions: Integers, count: int) -> Flags:
    """Flag the `count` rows from each of these positions on."""
    edges = np.bincount(positions - rows.start, minlength=len(rows) + count)
    return np.asarray(np.cumsum(edges - np.roll(edges, count))[: len(rows)] > 0)


def _events(
    monitor: Monitor, state: MonitorState, rows: Rows, changed: Integers
) -> tuple[list[Event], list[Event], int]:
    """Return all known events, those with an alarm at a changed position, and how many of the latter are new."""
    pause = state.pause
    last = state.last_event
    # The last one may have begun long before these rows, or lie after them.
    kept = [last] if last and not rows.start <= last.start <= last.end < rows.end else []
    all_events = joined([*events_in(rows.scores, rows.start, monitor.threshold, pause), *kept], pause)
    alarmed = np.intersect1d(changed, rows.start + np.flatnonzero(rows.scores >= monitor.threshold))
    affected = [
        event for event in all_events if np.searchsorted(alarmed, event.start) < np.searchsorted(alarmed, event.end + 1)
    ]
    new = [
        event
        for event in affected
        if not (state.rows.between(event.start, event.end + 1).scores >= monitor.threshold).any()
    ]
    return all_events, affected, len(new)
