"""Taking readings back: the feed is cut at a position, and goes on as if nothing had been sent from there on."""

from dataclasses import replace

import numpy as np

from rbfcast.core.errors import InputError
from rbfcast.core.options import MAX_HORIZON
from rbfcast.monitoring.anomalies.events import events_in
from rbfcast.monitoring.monitor import Monitor
from rbfcast.monitoring.readings.erasing import erase
from rbfcast.monitoring.rows import Rows
from rbfcast.monitoring.state import MonitorState
from rbfcast.monitoring.updating import place_of, relearnt, stale_since


def rows_needed(monitor: Monitor, state: MonitorState, start: int) -> int:
    """Return the first position that the state's rows must have for `cut`: the last reading may lie a gap back."""
    return max(min(start, state.points) - MAX_HORIZON - monitor.one_step_filter.context, 0)


def cut(monitor: Monitor, state: MonitorState, opening: MonitorState, start: int) -> tuple[MonitorState, int]:
    """Return the state without its readings from `start` on, and how many steps had some. `opening` is the fit's."""
    if start >= state.points:
        return state, 0
    schema = monitor.schema
    known = state.rows
    sent = known.sent.copy()
    points, removed = erase(sent, known.start, schema, place_of(monitor, state), start, opening.points)
    with_target = np.flatnonzero(~np.isnan(sent[:, : schema.targets]).all(axis=1))
    if not len(with_target):
        raise InputError(
            f"the model no longer holds the readings before position {known.start:,}; give a later start, or fit anew",
            "invalid_option",
        )
    rows = Rows.gathered(schema, known.start, known.end, [known.between(known.start, points)])
    rows.sent[:] = sent

    scored = rows.between(state.first, points)
    events = events_in(scored.scores, scored.start, monitor.threshold, state.pause)
    shorter = replace(
        state,
        rows=rows,
        points=points,
        read=known.start + int(with_target[-1]) + 1,
        averaged=None if state.averaged is None else state.averaged[state.averaged[:, 0] < points],
        stale_since=None,
        last_event=events[-1] if events else None,
    )
    onset = stale_since(monitor, shorter, rows, points)
    shorter = replace(shorter, stale_since=onset and min(state.stale_since or onset, onset))
    return relearnt(monitor, shorter, opening), removed
