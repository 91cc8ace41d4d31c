"""A model of many series, whose observations are stored as pages of each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError
from rbfcast.core.options.limits import MAX_FEED
from rbfcast.core.reports.live_accuracy import LiveAccuracy, PanelLiveAccuracy
from rbfcast.core.reports.monitoring import Anomalies, TakenBack
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.reports.panel import Item, PanelObserved
from rbfcast.core.series import Series
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels import updating
from rbfcast.forecasting.panels.accuracy import live_accuracy_of
from rbfcast.forecasting.panels.changes import PanelChanges
from rbfcast.forecasting.panels.data import FittedPanel, HeldPages, Shard
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.panels.forecasting import forecast_panel
from rbfcast.forecasting.panels.index import PanelIndex
from rbfcast.forecasting.panels.inheriting import inherit
from rbfcast.forecasting.panels.members import described, set_aside_in
from rbfcast.forecasting.panels.pages import DETECTORS, HEAD, PANEL, Pages, Span
from rbfcast.forecasting.panels.panel import Panel
from rbfcast.forecasting.panels.taking_back import take_back
from rbfcast.forecasting.persistence.files import dump, load_panel_state
from rbfcast.reading.long_table import LongTable
from rbfcast_service.compute.questions import ask
from rbfcast_service.compute.served.fingerprints import fingerprint_of
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.accuracy import AccuracyQuery
from rbfcast_service.schemas.events import SeriesOutcome
from rbfcast_service.schemas.feed import (
    LENGTHS,
    Cut,
    FeedUpdate,
    IdempotencyRecord,
    InheritedItemsWanted,
    Page,
    PagesWanted,
)
from rbfcast_service.schemas.models import PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery, TakeBackQuery

_BYTES_PER_EXTENT = 4096


@dataclass(frozen=True)
class _StoredPages:
    """The `PageSource` of the database."""

    inherited: bool = False

    def read(self, spans: Iterable[Span]) -> dict[str, Pages]:
        spans = list(spans)
        return ask(PagesWanted(spans, self.inherited)) if spans else {}


class ServedPanel:
    """The `ServedModel` of a panel, which also lists its series."""

    def __init__(self, stored: StoredModel) -> None:
        self._panel = cast(Panel, stored.open())
        self._limits = stored.limits
        fitted = self._panel.fitted
        if (journal := stored.feed.journal) is None:
            self._index = PanelIndex(fitted, self._panel.index.shards)
        else:
            fitted = replace(fitted, state=load_panel_state(journal))
            self._index = PanelIndex(fitted, self._panel.index.shards, _StoredPages())

    def items(self, search: str | None, start: int, end: int) -> tuple[list[Item], int]:
        """Return the series from `start` up to `end` among those whose ids contain `search`, and how many do."""
        ids = self._index.matching(search)
        members = self._index.members(ids[start:end])
        return [described(member, self._panel.schema.key_names) for member in members], len(ids)

    def forecast(self, query: PredictQuery, series: Any, timestamps: Any, future: Any) -> PanelForecast:
        index = self._index
        if series is not None:  # New history takes the place of the observations too.
            index = PanelIndex(self._panel.fitted, index.shards)
        history = _with_times(series, timestamps)
        ids = query.id or None
        forecast = forecast_panel(
            index, self._limits, query.horizon, query.level, ids, history, future, query.paths, query.questions
        )
        return replace(forecast, summary=self._panel.summary)

    def history(self, query: SeriesQuery) -> tuple[Series, Integers]:
        member = self._index.member(_required(query.item), MAX_FEED)
        if member.series is None:
            raise InputError(f"that series could not be read: {member.error and member.error.message}", "empty_series")
        return member.series, np.array(set_aside_in(member), np.int64).reshape(-1, 2)

    def model(self, item: str | None) -> Model:
        return self._index.models.model(self._index.member(_required(item)))

    def anomalies(self, query: AnomaliesQuery) -> Anomalies:
        return self.model(query.item).anomalies(query.start or 0, query.end, scores=query.scores)

    def live_accuracy(self, query: AccuracyQuery) -> LiveAccuracy | PanelLiveAccuracy:
        return live_accuracy_of(self._index, query.level, query.window, query.item)

    def diagnostics(self, delay: int | None) -> dict[str, Any]:
        topics = [{"topic": topic, "text": text} for topic, text in self._panel.summary()]
        return {"summary": topics, "windows": [], "attractor": {"delay": delay or 1, "values": [], "centers": []}}

    def networks(self, item: str | None) -> list[ExportedNetwork]:
        return self._panel.networks if item is None else self._panel.own_model(item).networks

    def fitted(self) -> FittedPanel:
        spans = [(PANEL, HEAD, 0), *((name, DETECTORS, MAX_FEED) for name in {*self._index.ids, *self._left})]
        found = self._index.source.read(spans)
        entries = ((item, number, page) for item in sorted(found) for number, page in sorted(found[item].items()))
        return replace(self._index.fitted, pages=HeldPages(entries))

    def gathered(self) -> Shard:
        """Return what a refit learns from: all the series with their observations."""
        return self._index.gathered()

    def read(self, series: Any, timestamps: Any) -> tuple[LongTable, IdempotencyRecord]:
        """The record has each series' length, or only one if they are all the same."""
        table = updating.read_readings(self._index, _with_times(series, timestamps), self._limits)
        ids = ascii(table.ids).encode() + table.bounds.tobytes()
        fingerprint = fingerprint_of(table.values, table.stamps, "time_step" in table.schema.reading, ids)
        lengths = updating.lengths_before(self._index, table)
        if len(set(lengths)) == 1:
            lengths = lengths[:1]
        return table, IdempotencyRecord(fingerprint, self._index.fitted.state.points, {LENGTHS: lengths})

    def observe(self, readings: LongTable) -> tuple[PanelObserved, FeedUpdate]:
        changes, observed = updating.update_panel(self._index, readings, self._limits)
        begun = sum(event["start"] in item["positions"] for item in observed["items"] for event in item["anomalies"])
        return observed, replace(_update_of(changes), readings=len(readings.values), anomalies=begun)

    def observed_before(self, readings: LongTable, earlier: IdempotencyRecord) -> PanelObserved:
        if (lengths := (earlier.remarks or {}).get(LENGTHS)) is None:  # Release 0.2 stored the number of the batch.
            return updating.answered_from_logs(self._index, readings.ids, earlier.points)
        if len(lengths) == 1:
            lengths = lengths * len(readings.ids)
        return updating.answered_again(self._index, readings, lengths, self._limits)

    def take_back(self, query: TakeBackQuery) -> tuple[TakenBack, Cut | None]:
        changes, answer = take_back(self._index, query.start, query.item)
        outcomes = [SeriesOutcome(name, head.points, head.is_stale) for name, head in changes.heads.items()]
        update = replace(_update_of(changes), outcomes=outcomes)
        return answer, Cut(update) if update.pages else None

    def inherit(self, points: int) -> FeedUpdate:
        return _update_of(inherit(self._index, _StoredPages(inherited=True), ask(InheritedItemsWanted())))

    @property
    def _left(self) -> set[str]:
        """The ids in the shards that have left the panel, whose heads say so."""
        return self._index.ids.changes[1]


def _update_of(changes: PanelChanges) -> FeedUpdate:
    """Return what is to be written. A panel has no latest pages to send unasked, and its extent tells its size."""
    state = changes.state()
    pages = [Page(number, data, False, item) for (item, number), data in changes.pages().items()]
    extent = state.page_bytes // _BYTES_PER_EXTENT
    return FeedUpdate(dump(state), pages, state.points, state.is_stale, MAX_FEED, state.is_stale, extent=extent)


def _required(item: str | None) -> str:
    if item is None:
        raise InputError("the model has many series; name one with item", "invalid_request")
    return item


def _with_times(series: Any, timestamps: Any) -> Any:
    if timestamps is None:
        return series
    if not isinstance(series, dict) or "timestamps" in series:
        raise InputError("the model has many series; send their ids and times as columns of series", "invalid_request")
    return series | {"timestamps": timestamps}
