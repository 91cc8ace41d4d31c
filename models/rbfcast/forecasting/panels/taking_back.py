"""Taking back the observations of a panel's series."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.core.reports.monitoring import TakenBack
from rbfcast.forecasting.panels import feeding
from rbfcast.forecasting.panels.changes import PanelChanges
from rbfcast.forecasting.panels.data import LOG_POSITION, PanelSeries
from rbfcast.forecasting.panels.index import PanelIndex, chosen, in_chunks
from rbfcast.forecasting.panels.members import RESTARTED, first_observation, naming, pooled
from rbfcast.forecasting.panels.placing import rows_of, series_at
from rbfcast.forecasting.panels.series_feed import SeriesFeed
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.monitoring import taking_back
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.erasing import erase, first_erased, taken_back_answer
from rbfcast.monitoring.updating import initial_state
from rbfcast.reading.observations import read_start
from rbfcast.reading.times.stamps import Stamps


def take_back(index: PanelIndex, start: Any, id: Any) -> tuple[PanelChanges, TakenBack]:
    """Remove the observations from `start` on, of the series with these ids or of all."""
    if start is None and id is None:
        raise InputError("say what to take back: a start, the id of a series, or both", "invalid_option")
    first = None if start is None else read_start(start)
    changes = PanelChanges(index)
    removed = 0
    for names in in_chunks(chosen(id, index.ids)):
        stored = index.stored(names)
        positions = {}
        for series in stored:
            with naming(series.feed.member.id):
                positions[series] = _first_erased(series.feed, first)
        shortened = {series.feed.member.id: at for series, at in positions.items() if at is not None}
        stored = [series for series in stored if series.feed.member.id in shortened]
        for series in index.with_rows(stored, lambda _: (0, None)):
            with naming(name := series.feed.member.id):
                feed, count = _cut(series.feed, shortened[name], index.models)
            changes.store(series, feed)
            removed += count
    return changes, taken_back_answer(changes.state().points, removed)


def _first_erased(feed: SeriesFeed, start: int | Stamps | None) -> int | None:
    """Return the position that `start` means in a series, if it has observations from there. None means all."""
    trained = _trained(feed.member)
    if (place := feed.place) is None or (feed.state is None and place.points <= trained):
        return None
    if start is None or (trained == 0 and not isinstance(start, int) and place.position_from(start) < 0):
        start = trained
    position = first_erased(place, start, trained)
    return position if position < place.points else None


def _trained(member: PanelSeries) -> int:
    """Return the position after the rows that belong to the fit."""
    if member.fitted:
        return max(first_observation(member), member.fitted.history.end + member.fitted.history.trailing)
    return first_observation(member)


def _cut(feed: SeriesFeed, position: int, models: SeriesModels) -> tuple[SeriesFeed, int]:
    """Return a series without its observations from this position on, and how many steps had readings."""
    member = feed.member
    assert member.series is not None
    if member.fitted:
        feed = feeding.started(feed, models, position)
    if feed.state and (member.fitted or first_observation(member) == member.series.end + member.series.trailing):
        if not member.fitted:
            member = pooled(member, models.panel.shared)  # as it was fitted
        monitor = models.monitor(member)
        state, removed = taking_back.cut(monitor, feed.state, initial_state(monitor), position)
        feed = SeriesFeed(member, state)
        if passed := [*takewhile(lambda due: due < state.points, feeding.relearnings(member))]:
            feed = SeriesFeed(feeding.refitted(feed, passed[-1], models.panel.shared), state)
        return feed, removed
    return _rebuilt(feed, position, models)


def _rebuilt(feed: SeriesFeed, position: int, models: SeriesModels) -> tuple[SeriesFeed, int]:
    """Do `_cut` where the series' own rows have observations: go back to the fit's, and take those that stay again."""
    member = feed.member
    series = feed.series()
    place = feed.place
    assert series is not None and place is not None
    schema = series.schema
    trained = first_observation(member)
    rows = rows_of(series, 0)
    points, removed = erase(rows, 0, schema, place, position, trained)
    if np.isnan(rows[:, : schema.targets]).all():
        was_unread = any(repair.code == RESTARTED for repair in series.repairs)
        error = Notice("empty_series", "its rows at the fit could not be read, and its observations were taken back")
        return SeriesFeed(PanelSeries(member.id, error=error if was_unread else None, plan=member.plan)), removed
    averaged = feed.state.averaged if feed.state else member.averaged
    member = replace(
        member,
        first_observation=trained,
        log=None if member.log is None else member.log[member.log[:, LOG_POSITION] < points],
        averaged=None if averaged is None else averaged[averaged[:, 0] < points],
    )
    first_value = int(np.isnan(rows[:, : schema.targets]).all(axis=1).argmin())
    kept = max(trained, first_value + 1)
    later = ReadingBatch(positions=np.arange(kept, points), values=rows[kept:points, : schema.sent].copy(), end=points)
    opening = replace(place, points=kept)
    feed = SeriesFeed(pooled(replace(member, series=series_at(opening, rows, series)), models.panel.shared))
    if kept < points:
        feed = feeding.take(feed, opening, later, models).feed
    return feed, removed
