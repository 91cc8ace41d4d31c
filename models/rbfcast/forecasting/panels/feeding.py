"""Giving one series of a panel new readings. How they are split into batches makes no difference to their scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice, as_fields
from rbfcast.core.reports.monitoring import TargetExpected
from rbfcast.core.reports.panel import ItemObserved
from rbfcast.forecasting.panels.data import PanelSeries, PanelShared
from rbfcast.forecasting.panels.global_model import LEAST_VALUES
from rbfcast.forecasting.panels.members import HELD_ROWS, RESTARTED, SETTLED_ROWS, first_observation, pooled, values_in
from rbfcast.forecasting.panels.placing import rows_of, series_at
from rbfcast.forecasting.panels.series_feed import SeriesFeed
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.monitoring import updating
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.merging import Merged, merge
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.monitoring.rows import Rows

_LAST_NEW_STATE = 4 * SETTLED_ROWS  # rows, beyond which a short series that was stale each time keeps its state
_LONGEST_WAIT = 8192  # rows between two fits of a pooled series


@dataclass(frozen=True, eq=False)
class Fed:
    """A series after a batch of readings."""

    feed: SeriesFeed
    item: ItemObserved


def relearnings(member: PanelSeries) -> Iterator[int]:
    """Yield the positions before which a pooled series is fitted anew: whenever it has doubled, or grown by much."""
    if member.fitted or member.series is None:
        return
    length = len(member.series)
    while True:
        length += min(length, _LONGEST_WAIT)
        yield member.series.start + length


def next_relearning(member: PanelSeries, points: int) -> int | None:
    """Return the first of the `relearnings` from `points` on."""
    return next((position for position in relearnings(member) if position >= points), None)


def rows_needed(feed: SeriesFeed, batch: ReadingBatch, models: SeriesModels) -> tuple[int, int | None]:
    """Return the positions between which a series that has a state must have its rows, to take this batch."""
    assert feed.state is not None
    start, end = updating.needed(models.monitor(feed.member), feed.state, batch)
    due = next_relearning(feed.member, feed.state.points)
    if due is not None and batch.end > due:
        return min(start, feed.state.read - HELD_ROWS), None
    return start, end


def refitted(feed: SeriesFeed, points: int, shared: PanelShared) -> PanelSeries:
    """Return the member with the pooled fit of its latest rows before this position, if those are enough for one."""
    series = feed.series()
    assert series is not None
    latest = pooled(replace(feed.member, series=series.head(points - series.start).tail(HELD_ROWS)), shared)
    return replace(feed.member, pooled=latest.pooled or feed.member.pooled)


def take(feed: SeriesFeed, place: FeedAxis, batch: ReadingBatch, models: SeriesModels) -> Fed:
    """Give a series a batch that was aligned on `place`, its time axis. A new series begins with it."""
    shared = models.panel.shared
    merges = []
    rest: ReadingBatch | None = batch
    if feed.member.series is None or feed.member.error:
        first, rest = batch.split_at(_first_model_position(feed.member, place, batch, shared))
        member, merged = with_readings(feed.member, place, first, shared)
        merges.append(merged)
        feed = SeriesFeed(pooled(member, shared))
    if not feed.member.error:
        feed = started(feed, models, int(batch.positions.min(initial=place.points)))
        if merges and feed.state:  # They came before there was a model.
            feed.state.rows.scores[:] = feed.state.rows.expected[:] = np.nan
    while rest is not None and feed.state is not None:
        due = next_relearning(feed.member, feed.state.points)
        if due == feed.state.points and rest.end > due:
            feed = _relearnt(feed, models)
            due = next_relearning(feed.member, due + 1)
        assert feed.state is not None
        part, rest = rest.split_at(due)
        change = updating.update_state(models.monitor(feed.member), feed.state, part)
        merges.append(change.merged)
        feed = replace(feed, state=change.state)
    item = answer(feed, batch, np.concatenate([merged.changed for merged in merges]), models)
    item["corrected"] = sum(merged.corrected for merged in merges)
    item["warnings"] = as_fields(dict.fromkeys(notice for merged in merges for notice in merged.notices))
    return Fed(feed, item)


def started(feed: SeriesFeed, models: SeriesModels, first: int) -> SeriesFeed:
    """Return a series that has a model with that model's state, and with rows from position `first` at the latest."""
    if feed.state is not None:
        return feed
    member = models.with_model(feed.member)
    state = member.fitted.monitor_state if member.fitted else None
    state = state or updating.initial_state(models.monitor(member))
    return SeriesFeed(member, replace(state, averaged=member.averaged)).with_rows_from(first)


def with_readings(
    member: PanelSeries, place: FeedAxis, batch: ReadingBatch, shared: PanelShared
) -> tuple[PanelSeries, Merged]:
    """Merge a batch into the rows of a series that has no state, and score nothing. It loses any pooled fit."""
    before = member.series
    if before is None and np.isnan(batch.values[:, : shared.schema.targets]).all():
        raise InputError("it is new, and has no value to forecast; send it once it has one", "empty_series")
    least = max(int(batch.positions.max(initial=-1)) + 1, batch.end)
    rows = rows_of(before, least) if before else np.full((least, len(shared.schema.variables)), np.nan)
    merged = merge(rows, 0, place.points, batch, member.averaged)
    series = series_at(place.after(batch), rows, before or shared.schema)
    if before is None and member.error:
        reason = f"It has only its observations, as its rows at the fit could not be read: {member.error.message}."
        series = replace(series, repairs=(Notice(RESTARTED, reason),))
    after = replace(member, series=series, first_observation=first_observation(member), averaged=merged.averaged)
    after = replace(after, pooled=None, error=None)
    return pooled(after, shared) if values_in(series) < LEAST_VALUES else after, merged


def answer(feed: SeriesFeed, batch: ReadingBatch, changed: Integers, models: SeriesModels) -> ItemObserved:
    """Report a batch that a series has taken, with the events at the `changed` positions."""
    if (state := feed.state) is not None:
        monitor = models.monitor(feed.member)
        events = updating.events_at(monitor, state, changed) if len(changed) else []
        return ItemObserved(id=feed.member.id, **updating.answer(monitor, state, batch, events, None))
    schema = models.panel.shared.schema
    blanks: list[float | None] = [None] * len(batch.positions)
    item = ItemObserved(
        id=feed.member.id,
        points=feed.place.points if feed.place else 0,
        positions=batch.positions.tolist(),
        expected=blanks.copy(),
        scores=blanks,
        anomalies=[],
        stale=False,
        corrected=0,
        skipped=batch.skipped,
        warnings=as_fields(batch.notices),
    )
    if schema.targets > 1:
        targets = schema.variables[: schema.targets]
        item["variables"] = [TargetExpected(name=str(target.name), expected=blanks.copy()) for target in targets]
    return item


def _first_model_position(member: PanelSeries, place: FeedAxis, batch: ReadingBatch, shared: PanelShared) -> int | None:
    """Return the position after the reading that gives a series enough values for a model, if one does."""
    series = with_readings(member, place, batch, shared)[0].series
    assert series is not None
    counts = series.observed[:, : shared.schema.targets].cumsum(axis=0).min(axis=1)
    if counts[-1] < LEAST_VALUES:
        return None
    return max(series.start + int(np.searchsorted(counts, LEAST_VALUES)) + 1, place.points)


def _relearnt(feed: SeriesFeed, models: SeriesModels) -> SeriesFeed:
    """Return a pooled series with a new fit. A short one also learns anew what is usual, unless it is stale.

    Its readings keep their scores, and a drift that has begun does not become usual.
    """
    old = feed.state
    training = feed.member.series
    assert old is not None and training is not None
    is_short = len(training) < SETTLED_ROWS and old.points - training.start < _LAST_NEW_STATE
    monitor = models.monitor(feed.member)
    if not is_short or updating.stale_since(monitor, replace(old, stale_since=None), old.rows, old.points):
        return SeriesFeed(refitted(feed, old.points, models.panel.shared), old)
    first = first_observation(feed.member)
    member = replace(feed.member, series=feed.series(), first_observation=first, averaged=old.averaged)
    member = pooled(member, models.panel.shared)
    state = started(SeriesFeed(member), models, 0).state
    assert state is not None
    rows = Rows.gathered(models.panel.shared.schema, 0, max(old.rows.end, state.rows.end), [state.rows])
    observed = old.rows.between(first, old.points)
    rows.between(observed.start, observed.end).scores[:] = observed.scores
    rows.between(observed.start, observed.end).expected[:] = observed.expected
    band = state.thresholds.level_band
    thresholds = replace(state.thresholds, level_band=band and band.or_else(old.thresholds.level_band))
    return SeriesFeed(member, replace(state, rows=rows, thresholds=thresholds, last_event=old.last_event))
