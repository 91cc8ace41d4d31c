"""A model of many series, whose observations are stored as the shards that they have changed, one to a page."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError
from rbfcast.core.reports.monitoring import Anomalies, TakenBack
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.reports.panel import Item, PanelObserved
from rbfcast.core.series import Series
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries, Shard
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.panels.forecasting import forecast_panel
from rbfcast.forecasting.panels.members import described, is_new_item, is_stale, points_of, set_aside_in
from rbfcast.forecasting.panels.panel import Panel
from rbfcast.forecasting.panels.shard_index import ShardIndex, chosen
from rbfcast.forecasting.panels.updating import answered_again, read_readings, replay_updates, taken_back, update_panel
from rbfcast.forecasting.persistence.files import dump, load_panel_state
from rbfcast.reading.ids import id_texts
from rbfcast.reading.long_table import LongTable
from rbfcast_service.compute.served.fingerprints import fingerprint_of
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.events import SeriesOutcome
from rbfcast_service.schemas.feed import Cut, FeedUpdate, IdempotencyRecord, Page, PagesNeededError
from rbfcast_service.schemas.models import PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery, TakeBackQuery

_NO_PAGE = 2**31 - 1  # No shard is likelier than another to be needed next, so none is sent unasked.


class ServedPanel:
    """The `ServedModel` of a panel, which also lists its series."""

    def __init__(self, stored: StoredModel) -> None:
        self._panel = cast(Panel, stored.open())
        self._feed = stored.feed
        self._limits = stored.limits

    def items(self, search: str | None, start: int, end: int) -> tuple[list[Item], int]:
        """Return the series from `start` up to `end` among those whose ids contain `search`, and how many do."""
        ids = self._index.matching(search)
        members = self._index_for(ids[start:end]).members(ids[start:end])
        return [described(member, self._panel.schema.key_names) for member in members], len(ids)

    def forecast(self, query: PredictQuery, series: Any, timestamps: Any, future: Any) -> PanelForecast:
        ids = query.id or None
        index = self._index_for(ids) if series is None else self._panel.index
        if series is None and ids:
            names = id_texts(ids)
            is_unseen = future is not None and any(name not in index.homes for name in names)
            if is_unseen or any(map(is_new_item, index.members(names))):  # Its peers may be in any shard.
                index = self._index_for(None)
        history = _with_times(series, timestamps)
        forecast = forecast_panel(
            index, self._limits, query.horizon, query.level, ids, history, future, query.paths, query.questions
        )
        return replace(forecast, summary=self._panel.summary)

    def history(self, query: SeriesQuery) -> tuple[Series, Integers]:
        member = self._member(query.item)
        if member.series is None:
            raise InputError(f"that series could not be read: {member.error and member.error.message}", "empty_series")
        return member.series, np.array(set_aside_in(member), np.int64).reshape(-1, 2)

    def model(self, item: str | None) -> Model:
        return self._panel.index.models.model(self._member(item))

    def anomalies(self, query: AnomaliesQuery) -> Anomalies:
        return self.model(query.item).anomalies(query.start or 0, query.end, scores=query.scores)

    def diagnostics(self, delay: int | None) -> dict[str, Any]:
        topics = [{"topic": topic, "text": text} for topic, text in self._panel.summary()]
        return {"summary": topics, "windows": [], "attractor": {"delay": delay or 1, "values": [], "centers": []}}

    def networks(self, item: str | None) -> list[ExportedNetwork]:
        return self._panel.networks if item is None else self._panel.own_model(item).networks

    def fitted(self) -> FittedPanel:
        return self._index_for(None).fitted

    def refit_input(self, options: dict[str, Any]) -> Shard:
        return self._index_for(None).gathered()

    def read(self, series: Any, timestamps: Any) -> tuple[LongTable, IdempotencyRecord]:
        """The record's `points` is the number of the batch."""
        table = read_readings(self._index, _with_times(series, timestamps), self._limits)
        ids = ascii(table.ids).encode() + table.bounds.tobytes()
        fingerprint = fingerprint_of(table.values, table.stamps, "time_step" in table.schema.reading, ids)
        return table, IdempotencyRecord(fingerprint, self._index.fitted.state.batches + 1)

    def observe(self, readings: LongTable) -> tuple[PanelObserved, FeedUpdate]:
        fitted, observed = update_panel(self._index_for(readings.ids), readings, self._limits)
        begun = sum(event["start"] in item["positions"] for item in observed["items"] for event in item["anomalies"])
        return observed, replace(self._entry(fitted), readings=len(readings.values), anomalies=begun)

    def observed_before(self, readings: LongTable, earlier: IdempotencyRecord) -> PanelObserved:
        return answered_again(self._index_for(readings.ids), readings.ids, earlier.points)

    def take_back(self, query: TakeBackQuery) -> tuple[TakenBack, Cut | None]:
        index = self._index_for(None if query.item is None else id_texts(query.item))
        fitted, answer = taken_back(index, query.start, query.item)
        after = ShardIndex(fitted).members(chosen(query.item, index.homes))
        outcomes = [SeriesOutcome(member.id, points_of(member), is_stale(member)) for member in after]
        entry = replace(self._entry(fitted), outcomes=outcomes)
        return answer, Cut(entry) if entry.pages else None

    def inherit(self, points: int) -> FeedUpdate:
        shards = [self._feed.pages[number] for number in sorted(self._feed.pages)]
        return self._entry(replay_updates(self._index, shards))

    @cached_property
    def _index(self) -> ShardIndex:
        """The index with the latest state. Shards that were not sent may be out of date: read through `_index_for`."""
        if self._feed.journal is None:
            return self._panel.index
        fitted = replace(self._panel.fitted, state=load_panel_state(self._feed.journal))
        count = max(ShardIndex(fitted).every_home.values()) + 1
        shards = dict(enumerate(fitted.parts)) | dict(self._feed.pages)
        return ShardIndex(replace(fitted, parts=tuple(shards.get(number, b"") for number in range(count))))

    def _index_for(self, ids: Iterable[str] | None) -> ShardIndex:
        """Return the index, up to date for these ids, or for all with None. Ask for any shards that it lacks."""
        if self._feed.journal is None:
            return self._index
        homes = self._index.homes if ids is None else self._index.homes_of(list(ids))
        if homes:
            first = min(homes.values())
            end = max(homes.values()) + 1
            if first < self._feed.first or end > (self._feed.end or end):
                raise PagesNeededError(first, end)
        return self._index

    def _member(self, item: str | None) -> PanelSeries:
        if item is None:
            raise InputError("the model has many series; name one with item", "invalid_request")
        return self._index_for([item]).member(item)

    def _entry(self, after: FittedPanel) -> FeedUpdate:
        """Return the panel's new state, with the shards that have changed."""
        before = dict(enumerate(self._index.fitted.parts))
        stale = bool(after.state.stale)
        pages = [Page(number, part, False) for number, part in enumerate(after.parts) if part is not before.get(number)]
        return FeedUpdate(dump(after.state), pages, after.state.points, stale, _NO_PAGE, stale)


def _with_times(series: Any, timestamps: Any) -> Any:
    if timestamps is None:
        return series
    if not isinstance(series, dict) or "timestamps" in series:
        raise InputError("the model has many series; send their ids and times as columns of series", "invalid_request")
    return series | {"timestamps": timestamps}
