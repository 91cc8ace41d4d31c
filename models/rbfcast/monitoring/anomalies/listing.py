"""The anomalies of a series, from its scores."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

import numpy as np

from rbfcast.core.errors import InputError
from rbfcast.core.reports.monitoring import Anomalies, Anomaly
from rbfcast.core.series import Series
from rbfcast.monitoring.anomalies.detector import Detector, highest_scores
from rbfcast.monitoring.anomalies.events import Event, events_in, joined
from rbfcast.monitoring.monitor import Monitor
from rbfcast.monitoring.rows import Rows
from rbfcast.monitoring.state import MonitorState
from rbfcast.reading.transport import floats_to_json

_SCAN_ROWS = 20_000  # that are scanned at once


def anomalies_of(
    monitor: Monitor, state: MonitorState, parts: Iterable[Rows], start: int, end: int, scores: bool
) -> Anomalies:
    """Return the anomalies from `start` to `end` and, if `scores`, the score of each position.

    The parts do not overlap. They hold every alarm and, if the scores are wanted, all those of these positions.
    """
    events = list[Event]()
    all_scores = np.full(end - start if scores else 0, np.nan)
    for part in parts:
        events += events_in(part.scores, part.start, monitor.threshold, state.pause)
        if scores and len(shown := part.between(start, end)):
            all_scores[shown.start - start : shown.end - start] = shown.scores
    events = [event for event in joined(events, state.pause) if event.start < end and event.end >= start < end]
    anomalies = described(monitor, state, events)
    return Anomalies(start=start, end=end, anomalies=anomalies, scores=floats_to_json(all_scores) if scores else None)


def checked_range(points: int, start: int, end: int | None) -> tuple[int, int]:
    """Return `start` and `end` clipped to the series, or raise `InputError` if they are negative or out of order."""
    if start < 0 or (end is not None and end < start):
        raise InputError(f"start is {start:,} and end is {end}; they count from 0, and rise", "invalid_option")
    return min(start, points), points if end is None else min(end, points)


def scored_from(monitor: Monitor, state: MonitorState) -> int:
    """Return the first position whose score the state holds. Earlier ones need the training series, and `scanned`."""
    if state.first <= monitor.begins:
        return 0
    return min(state.first + monitor.one_step_filter.context, monitor.history.end)


def scanned(
    monitor: Monitor, opening: MonitorState, training: Callable[[], Series], start: int, end: int
) -> Iterator[Rows]:
    """Yield the scores alone, in parts that cover these positions of the training series, which the model lacks."""
    held = scored_from(monitor, opening)
    whole = cache(training)
    for part in range(max(start, monitor.begins) // _SCAN_ROWS * _SCAN_ROWS, min(end, held), _SCAN_ROWS):
        first = max(part, monitor.begins)
        last = min(part + _SCAN_ROWS, held)
        if first not in monitor.scans:
            if not opening.detectors:
                opening = monitor.trained()
            series = whole().head(last - whole().start)
            rows, tracked = monitor.opening_rows(
                series.tail(last - max(first - monitor.one_step_filter.context, monitor.begins))
            )
            monitor.one_step_filter.track(rows, tracked, last, opening.thresholds.wild)
            stretches = monitor.stretches(opening.thresholds, rows, first, last)
            monitor.scans[first] = highest_scores([*map(Detector.scores, opening.detectors, stretches)])
        yield Rows(first, monitor.scans[first][:, None], 0)


def described(monitor: Monitor, state: MonitorState, events: list[Event]) -> list[Anomaly]:
    """Return the events as the API lists them, with timestamps where the series has dates."""
    steps = np.array([event.start + 1 - monitor.history.end for event in events])
    times = state.calendar.timestamps(steps) if state.calendar and events else None
    return [
        Anomaly(start=event.start, end=event.end, timestamp=times[at] if times else None, score=event.score)
        for at, event in enumerate(events)
    ]
