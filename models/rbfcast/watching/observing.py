"""Taking readings into a journal."""

import time
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers, distinct
from rbfcast.errors import InputError, counted
from rbfcast.live.batch import Batch
from rbfcast.live.continued import is_provisional
from rbfcast.live.events import Event, events_in, joined
from rbfcast.live.journal import Journal
from rbfcast.live.rows import Rows, spans_of
from rbfcast.live_report import Observed, TargetExpected
from rbfcast.options import MAX_HORIZON, Limits
from rbfcast.options.limits import MAX_FEED, MAX_GAPS, MAX_READINGS
from rbfcast.reading.ahead import holidays_at
from rbfcast.reading.observations import in_sequence, is_dated, on_calendar
from rbfcast.reading.picking import Readings
from rbfcast.series.calendar import DAY, SECOND
from rbfcast.watching.anomalies import described, listed
from rbfcast.watching.watch import Watch

_LONG_GAP = 100  # steps. One that ends in the future is no outage, but a slip that would move the feed there for good


@dataclass(frozen=True, eq=False)
class Change:
    journal: Journal
    touched: Flags  # which of its rows
    taken: int  # readings that were new, or corrected one
    events: list[Event]  # that those began or extended
    begun: int  # how many of these were not there before


def opened(watch: Watch) -> Journal:
    """The journal before any observation: the training series, with the gaps or the planned inputs that ended it."""
    history, schema, journal = watch.fitted.history, watch.schema, watch.trained()
    planned = np.empty((0, len(schema.variables) - schema.predicted)) if history.future is None else history.future
    values = np.column_stack([np.full((len(planned), schema.predicted), np.nan), planned])
    ending = replace(Batch.following(history.end, values), end=history.end + history.trailing)
    return absorb(watch, journal, ending).journal


def placed(watch: Watch, journal: Journal, readings: Readings, limits: Limits) -> Batch:
    """Dated readings go by their times, and others follow the last. A dated row of inputs alone is a plan."""
    if journal.calendar is None or not is_dated(readings):
        batch = Batch.following(journal.points, in_sequence(readings, limits))
    else:
        steps, values, calendar = on_calendar(readings, journal.calendar, limits)
        positions, blank = steps + watch.fitted.history.end - 1, np.isnan(values)
        happened = ~blank[:, : watch.schema.predicted].all(axis=1) | blank.all(axis=1)
        end = int(positions[happened].max(initial=-1)) + 1
        batch = Batch(positions, values, end, calendar if end > journal.points else None)
    _check(watch, journal, batch, limits)
    return batch


def needed(watch: Watch, journal: Journal, batch: Batch) -> tuple[int, int]:
    """The positions that the journal's rows must cover, as far as there are any, for `absorb` to take this batch."""
    start, end = int(batch.positions.min(initial=journal.points)), int(batch.positions.max(initial=0)) + 1
    return max(start - watch.tracker.context, 0), max(min(end + watch.tracker.context, journal.points), end, batch.end)


def absorb(watch: Watch, journal: Journal, batch: Batch) -> Change:
    """Rows that a reading bears on are scored again. One from before the journal's rows is passed over."""
    points, known = max(journal.points, batch.end), journal.rows
    rows = Rows.gathered(watch.schema, known.start, max(known.end, needed(watch, journal, batch)[1]), [known])
    changed = _merge(rows, batch)
    tracked = rows.between(journal.first, points)
    late = changed[(changed > tracked.start) & (changed < journal.points)]
    outdated = _within(rows, late, watch.tracker.context)[: max(journal.points - rows.start, 0)]

    def signs(start: int, end: int) -> Floats:
        watch.tracker.track(tracked, start, end, journal.standards.wild)
        return watch.signs(journal.standards, tracked, start, end)

    for start, end in np.add(spans_of(outdated), rows.start).tolist():
        tracked.between(start, end).scores[:] = journal.judge.scores(signs(start, end))
    new, judge = rows.between(journal.points, points), journal.judge
    if len(new):
        if watch.schema.holidays:
            steps = np.arange(new.start, new.end) + 1 - watch.fitted.history.end
            new.sent[:, -1] = holidays_at(watch.schema, journal.calendar, steps)[0]
        judge, new.scores[:] = judge.after(signs(new.start, new.end))

    touched = _within(rows, changed, 1)
    touched[: len(outdated)] |= outdated
    touched[new.start - rows.start : new.end - rows.start] = True
    every, events, begun = _events(watch, journal, tracked, changed)
    real = rows.start + np.flatnonzero(~np.isnan(rows.sent[:, : rows.targets]).all(axis=1))
    journal = replace(
        journal,
        rows=rows,
        judge=judge,
        points=points,
        read=max(journal.read, int(real.max(initial=-1)) + 1),
        calendar=batch.calendar or journal.calendar,
        stale_since=_stale_since(watch, journal, rows, points),
        last_event=every[-1] if every else None,
    )
    return Change(journal, touched, len(changed), events, begun)


def answer(watch: Watch, journal: Journal, positions: Integers, events: list[Event]) -> Observed:
    rows, schema = journal.rows, watch.schema
    places, held = positions - rows.start, (positions >= rows.start) & (positions < rows.end)

    def of(column: Floats) -> list[float | None]:
        return listed(np.where(held, np.append(column, np.nan).take(places, mode="clip"), np.nan))

    expected = [*map(of, rows.expected.T)]
    observed = Observed(
        points=journal.points,
        positions=positions.tolist(),
        expected=expected[0],
        scores=of(rows.scores),
        anomalies=described(watch, journal, events),
        stale=journal.stale,
    )
    if schema.targets > 1:
        named = zip(schema.variables, expected, strict=False)
        observed["variables"] = [TargetExpected(name=str(one.name), expected=own) for one, own in named]
    return observed


def events_at(watch: Watch, journal: Journal, positions: Integers) -> list[Event]:
    """Those that readings which are already in the journal are a part of."""
    return _events(watch, journal, journal.rows, distinct(positions))[1]


def _stale_since(watch: Watch, journal: Journal, rows: Rows, points: int) -> int | None:
    wear, live = journal.standards.wear, rows.between(watch.fitted.history.end, points)
    if rows.end < points:
        return journal.stale_since
    if not wear.is_stale(watch.errors(live.between(points - watch.tracker.context, points)), journal.stale):
        return None
    live = live.between(journal.points - watch.tracker.context, points)
    return journal.stale_since or live.start + wear.onset(watch.errors(live))


def wants_refit(watch: Watch, journal: Journal) -> bool:
    """A model that had only the first rows after a change does so too, each time those have doubled."""
    trained = watch.fitted.history
    return journal.stale or (is_provisional(trained) and journal.points - trained.end >= trained.end - trained.changed)


def _merge(rows: Rows, batch: Batch) -> Integers:
    """Write the batch's values, and give the positions at which they differed."""
    held = batch.positions >= rows.start
    places = batch.positions[held] - rows.start
    before = rows.sent[places]
    for column, values in enumerate(batch.values[held].T):
        real = ~np.isnan(values)
        rows.sent[places[real], column] = values[real]
    after = rows.sent[places]
    return distinct(batch.positions[held][((before != after) & ~np.isnan(after)).any(axis=1)])


def _within(rows: Rows, positions: Integers, count: int) -> Flags:
    """The `count` rows from each of these positions on."""
    edges = np.bincount(positions - rows.start, minlength=len(rows) + count)
    return np.asarray(np.cumsum(edges - np.roll(edges, count))[: len(rows)] > 0)


def _events(watch: Watch, journal: Journal, rows: Rows, changed: Integers) -> tuple[list[Event], list[Event], int]:
    """All that are known of, those with an alarm at one of these positions, and how many of those are new."""
    pause, known, last = journal.judge.block, journal.rows, journal.last_event
    # The last one may have begun long before these rows, or lie after them.
    kept = [last] if last and not rows.start <= last.start <= last.end < rows.end else []
    every = joined([*events_in(rows.scores, rows.start, watch.threshold, pause), *kept], pause)
    alarmed = np.intersect1d(changed, rows.start + np.flatnonzero(rows.scores >= watch.threshold))
    own = [one for one in every if np.searchsorted(alarmed, one.start) < np.searchsorted(alarmed, one.end + 1)]
    new = [one for one in own if not (known.between(one.start, one.end + 1).scores >= watch.threshold).any()]
    return every, own, len(new)


def _check(watch: Watch, journal: Journal, batch: Batch, limits: Limits) -> None:
    def named(position: int) -> str:
        steps = np.array([position + 1 - watch.fitted.history.end])
        return ((journal.calendar and journal.calendar.timestamps(steps)) or [f"position {position:,}"])[0]

    first, last = int(batch.positions.min()), int(batch.positions.max())
    if first < 0:
        raise InputError(f"the series begins at {named(0)}, and a reading is earlier; check its time", "invalid_time")
    new = distinct(np.append(batch.positions[batch.positions >= journal.points], journal.points - 1))
    if (strides := np.diff(new)).max(initial=0) > MAX_HORIZON:
        raise InputError(
            f"a reading comes {counted(int(strides.max()), 'step')} after {named(new[strides.argmax()])}; the limit is "
            f"{MAX_HORIZON:,}, so check its time, or fit anew",
            "too_many_gaps",
        )
    if journal.calendar and batch.end - journal.points > _LONG_GAP:
        before, after = journal.calendar.walls(np.array([journal.points, batch.end]) - watch.fitted.history.end)
        if before < time.time() * SECOND + DAY < after and strides.max() > _LONG_GAP:
            raise InputError(
                f"{named(batch.end - 1)} has not come yet, and is long after the last reading; check its time",
                "invalid_time",
            )
    partial = np.isnan(batch.values[:, : watch.schema.targets]) & (batch.positions < batch.end)[:, None]
    blank = partial.min(axis=1)
    if (gaps := int((strides > 1).sum() + (partial.any(axis=1) & ~blank).sum()) + len(spans_of(blank))) > MAX_GAPS:
        raise InputError(
            f"the readings have {gaps:,} separate gaps; the limit is {MAX_GAPS:,} at a time, so send them in parts",
            "too_many_gaps",
        )
    if (span := last + 1 - min(first, journal.points)) > (most := min(MAX_READINGS, limits.points)):
        raise InputError(
            f"the readings span {span:,} steps; the limit is {most:,} at a time, so send them in parts",
            "series_too_long",
        )
    if last >= MAX_FEED:
        raise InputError(f"a feed ends after {MAX_FEED:,} readings; fit its end anew", "series_too_long")
