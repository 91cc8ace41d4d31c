"""The training series as its observations continue it: to forecast from, to show, and to fit again."""

from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError, counted
from rbfcast.core.gaps import interpolate_gaps, observed_lengths
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_HORIZON
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.monitoring.rows import Rows, spans_of
from rbfcast.monitoring.state import MonitorState
from rbfcast.preprocessing.cleaning.filtering import MAX_TRAILING_OUTLIERS
from rbfcast.preprocessing.cleaning.report import describe_outliers, set_aside
from rbfcast.reading.flags import history_without_blanks

_SETTLED_ROWS = 2000  # since a change, after which a fit is no longer provisional


def history_of(state: MonitorState, trained: Series, memory: int) -> Series:
    """Return the history to forecast from, with rejected readings as gaps.

    The state's rows reach from before the last reading.
    """
    if (silent := state.points - state.read) > MAX_HORIZON:
        raise InputError(
            f"the feed ends in {silent:,} gaps; a forecast rolls through at most {MAX_HORIZON:,}, so send a reading",
            "too_many_gaps",
        )
    rows = state.rows.between(state.first, state.rows.end)
    schema = trained.schema
    read = rows.between(rows.start, state.read)
    values = rows.sent.copy()
    ignored = np.nonzero(_ignored(read, trained.end, state.thresholds.wild))
    values[ignored] = np.nan
    calendar = state.calendar and state.calendar.moved(rows.end - trained.end)
    history = series_of(values, rows.start, state.points, schema, calendar, rows.cleaned)
    if not (ignored[0] >= len(read) - memory).any():
        return history
    sent = Series(read.sent, ~np.isnan(read.sent), schema, calendar and calendar.moved(read.end - rows.end))
    sent = replace(sent, start=read.start)
    cleaned = replace(sent, values=read.cleaned, observed=~np.isnan(values[: len(read)]))
    notice = Notice(
        "set_aside", f"The forecast ignores {describe_outliers(set_aside(sent.tail(memory), cleaned.tail(memory)))}."
    )
    return replace(history, repairs=(notice,))


def _ignored(rows: Rows, live: int, outlier_limits: Floats) -> Flags:
    """Flag the readings rejected from the position `live` on, but for runs that may be the start of something new."""
    ignored = rows.rejected & (np.arange(rows.start, rows.end) >= live)[:, None]
    for flags, outliers in zip(ignored.T, (np.abs(rows.misses) > outlier_limits).T, strict=True):
        for first, end in spans_of(flags):
            if end == len(flags):
                flags[first:end] = end - first <= MAX_TRAILING_OUTLIERS
            else:
                flags[first:end] = not outliers[end]
    return np.asarray(ignored)


def continued(training: Series, parts: list[Rows], state: MonitorState, start: int) -> Series:
    """Return the training series and the feed from `start` on, with every reading as it was sent.

    The parts hold all the feed's rows from there.
    """
    start = max(start, training.start)
    schema = training.schema
    values = np.full((max([state.points, *(part.end for part in parts)]) - start, len(schema.variables)), np.nan)
    trained = training.tail(max(training.end - start, 0)).head(len(values))
    values[: len(trained)] = np.where(trained.observed, trained.values, np.nan)
    for part in (part.between(start, part.end) for part in parts):
        np.copyto(values[part.start - start :][: len(part)], part.sent, where=~np.isnan(part.sent))
    calendar = state.calendar and state.calendar.moved(start + len(values) - training.end)
    series = series_of(values, start, state.points, schema, calendar)
    repairs = []
    if series.start:
        message = f"Left out the oldest {counted(series.start, 'value')}, as a series has a limit to its length."
        repairs.append(Notice("oldest_dropped", message))
    if gaps := int((~series.observed).any(axis=1).sum()):
        message = f"Filled gaps in {counted(gaps, 'row')} by interpolation; none is trained on or scored."
        repairs.append(Notice("gaps_filled", message))
    changed = training.changed if is_provisional(training) else state.stale_since or training.changed
    return replace(series, repairs=tuple(repairs), changed=changed, numbering=state.numbering)


def is_provisional(training: Series) -> bool:
    """Return whether the series ends so soon after a change that more rows would still help."""
    return training.end - training.changed < min(training.changed, _SETTLED_ROWS)


def series_of(
    values: Floats, start: int, points: int, schema: Schema, calendar: Calendar | None, guesses: Floats | None = None
) -> Series:
    """Return the rows of `values` from the first observed target to the last, as a series.

    The calendar is at the last of the values, and NaN is a gap.
    """
    values[max(points - start, 0) :, : schema.predicted] = np.nan  # readings that came while the rows were fetched
    if not len(real := np.flatnonzero(~np.isnan(values[:, : schema.targets]).all(axis=1))):
        raise InputError("the newest part of the feed has nothing but gaps; send a reading", "empty_series")
    values, _ = history_without_blanks(values, schema)
    kept = slice(int(real[0]), int(real[-1]) + 1)
    after = values[real[-1] + 1 :, schema.predicted :]
    future = after[:, :-1] if schema.holidays else after
    future = future[: observed_lengths(future).max(initial=0)]
    observed = ~np.isnan(values[kept])
    filled = interpolate_gaps(values[kept], observed)
    return Series(
        np.where(
            np.isnan(filled), 0 if guesses is None else guesses[kept], filled
        ),  # a variable that has fallen silent
        observed,
        schema,
        calendar and calendar.moved(kept.stop - len(values)),
        trailing=points - start - kept.stop,
        start=start + kept.start,
        future=future if len(future) else None,
    )
