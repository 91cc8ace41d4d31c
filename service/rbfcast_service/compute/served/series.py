"""A model of one series, whose observations are stored as pages of rows."""

from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError
from rbfcast.core.options import MAX_HORIZON, stored_options
from rbfcast.core.options.limits import MAX_READINGS
from rbfcast.core.reports.live_accuracy import LiveAccuracy
from rbfcast.core.reports.monitoring import Anomalies, Observed, TakenBack
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel, held_rows
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.live_accuracy import live_accuracy
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.presentation.views import model_view
from rbfcast.monitoring.anomalies.listing import anomalies_of, checked_range, scanned, scored_from
from rbfcast.monitoring.continued import continued
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.erasing import already_taken_back, first_erased, taken_back_answer
from rbfcast.monitoring.rows import PAGE_ROWS, page_after
from rbfcast.monitoring.state import MonitorState
from rbfcast.monitoring.taking_back import cut, rows_needed
from rbfcast.monitoring.updating import answer, events_at, needed, place_of, update_state
from rbfcast.reading.observations import read_observations, read_start
from rbfcast.reading.picking import Readings
from rbfcast.selection.requirements import check
from rbfcast_service.compute.questions import ask
from rbfcast_service.compute.served.fingerprints import fingerprint_of
from rbfcast_service.compute.served.pages import covering, entry_of, head_of, parts_between, parts_of, stored_pages
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.accuracy import AccuracyQuery
from rbfcast_service.schemas.events import NO_ITEM, SeriesOutcome
from rbfcast_service.schemas.feed import AlarmedPagesWanted, Cut, FeedSlice, FeedUpdate, IdempotencyRecord
from rbfcast_service.schemas.models import PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery, TakeBackQuery


class ServedSeries:
    """The `ServedModel` of one series."""

    def __init__(self, stored: StoredModel) -> None:
        self._model = cast(Model, stored.open())
        self._training = stored.training_series
        self._feed = stored.feed
        self._limits = stored.limits

    @cached_property
    def _head(self) -> MonitorState:
        return head_of(self._model, self._feed)

    def forecast(self, query: PredictQuery, series: Any, timestamps: Any, future: Any) -> Forecast:
        model = self._with_latest(0)
        return model.predict_within(
            self._limits, query.horizon, query.level, series, timestamps, future, query.paths, query.questions
        )

    def history(self, query: SeriesQuery) -> tuple[Series, Integers | None]:
        """Of a feed that is longer than a series may be, give as many rows from `start`, up to `end`, or the newest."""
        most = self._limits.points
        end = query.start + most if query.start else query.end
        return self._continued(max(end, most) if end else None), self._model.fitted.set_aside

    def model(self, item: str | None) -> Model:
        return self._model

    def anomalies(self, query: AnomaliesQuery) -> Anomalies:
        monitor = self._model.monitor
        state = self._head
        start = query.start or 0
        end = state.points if query.end is None else min(query.end, state.points)
        scores = max(end - start, 0) if query.scores else 0
        if scores > self._limits.points:
            raise InputError(
                f"that is {scores:,} scores; the limit is {self._limits.points:,}, so give start and end",
                "answer_too_large",
            )
        pages = {}
        if self._feed.journal is not None:
            pages = ask(AlarmedPagesWanted()) | stored_pages(start // PAGE_ROWS, page_after(start + scores))
        start, end = checked_range(state.points, start, query.end)
        held = scored_from(monitor, state)
        if start < (earliest := min(end, held) - MAX_READINGS) and query.start is not None:
            raise InputError(
                f"positions below {held:,} are scored on request, and the limit is {MAX_READINGS:,} at a time; "
                f"give an end of at most {start + MAX_READINGS:,}",
                "request_too_costly",
            )
        start = max(start, earliest)
        parts = [state.rows] if self._feed.journal is None else parts_of(self._model, pages)
        parts = [part.between(held, state.points) for part in parts]
        if start < held:
            parts += scanned(monitor, self._model.monitor_state, self._training, start, min(end, held))
        return anomalies_of(monitor, state, parts, start, end, query.scores)

    def live_accuracy(self, query: AccuracyQuery) -> LiveAccuracy:
        return live_accuracy(self.fitted(), query.level, query.window)

    def diagnostics(self, delay: int | None) -> dict[str, Any]:
        return model_view(self._model.fitted, delay)

    def networks(self, item: str | None) -> list[ExportedNetwork]:
        return self._model.networks

    def fitted(self) -> FittedModel:
        return self._with_latest(held_rows(self._model.fitted.history)).fitted

    def refit_input(self, options: dict[str, Any]) -> Series:
        """Return what a refit with these options learns from: the training series and the observations."""
        series = self._continued(None)
        check(series, stored_options(options))
        return series

    def read(self, series: Any, timestamps: Any) -> tuple[Readings, IdempotencyRecord]:
        readings = read_observations(self._model.monitor.schema, series, timestamps, self._limits)
        fingerprint = fingerprint_of(readings.values, readings.stamps, self._head.numbering is not None)
        return readings, IdempotencyRecord(fingerprint, self._head.points)

    def observe(self, readings: Readings) -> tuple[Observed, FeedUpdate]:
        monitor = self._model.monitor
        batch = place_of(monitor, self._head).batch(readings, self._limits)
        change = update_state(monitor, self._rows(*needed(monitor, self._head, batch)), batch)
        entry = entry_of(self._model, self._feed, change.state, change.touched)
        observed = answer(monitor, change.state, batch, change.events, change.merged)
        return observed, replace(entry, readings=len(change.merged.changed), anomalies=change.begun)

    def observed_before(self, readings: Readings, earlier: IdempotencyRecord) -> Observed:
        monitor = self._model.monitor
        batch = replace(place_of(monitor, self._head), points=earlier.points).batch(readings, self._limits)
        if batch.end > self._head.points:
            raise already_taken_back()
        state = self._rows(*needed(monitor, self._head, batch))
        return answer(monitor, state, batch, events_at(monitor, state, batch.positions), None)

    def take_back(self, query: TakeBackQuery) -> tuple[TakenBack, Cut | None]:
        if query.start is None:
            raise InputError(
                "start is required: the position or the time of the first reading to take back", "invalid_request"
            )
        model = self._model
        head = self._head
        start = first_erased(place_of(model.monitor, head), read_start(query.start), model.monitor_state.points)
        if head.points - start > self._limits.points:
            raise InputError(
                f"that is {head.points - start:,} steps; the limit is {self._limits.points:,} at a time, "
                "so begin with the last",
                "request_too_costly",
            )
        before = self._rows(rows_needed(model.monitor, head, start), None)
        state, removed = cut(model.monitor, before, model.monitor_state, start)
        taken_back = taken_back_answer(state.points, removed)
        if state.points == head.points:
            return taken_back, None
        rows = state.rows
        last_filled = rows.start + int(np.flatnonzero(~np.isnan(rows.table).all(axis=1))[-1])
        extent = page_after(max(state.points, last_filled + 1))
        positions = np.arange(rows.start, rows.end)
        rewritten = (positions >= state.points) & (positions < extent * PAGE_ROWS)
        entry = entry_of(model, self._feed, state, rewritten)
        return taken_back, Cut(replace(entry, outcomes=[SeriesOutcome(NO_ITEM, state.points, state.stale)]), extent)

    def inherit(self, points: int) -> FeedUpdate:
        model = self._model
        initial = model.monitor_state
        parts = [initial.rows.between(0, 0), *parts_of(model, stored_pages(inherited=True))]
        positions = np.concatenate([np.arange(part.start, part.end) for part in parts])
        values = np.vstack([part.sent[:, : model.monitor.schema.sent] for part in parts])
        batch = ReadingBatch(positions=positions, values=values, end=points)
        state = covering(model, initial, FeedSlice(), *needed(model.monitor, initial, batch))
        change = update_state(model.monitor, state, batch)
        return entry_of(model, FeedSlice(), change.state, change.touched)

    def _rows(self, start: int, end: int | None) -> MonitorState:
        return covering(self._model, self._head, self._feed, start, end)

    def _with_latest(self, rows: int) -> Model:
        """Return the model with its observations: those that a forecast needs, and at least the last `rows`."""
        if self._feed.journal is None:
            return self._model
        monitor = self._model.monitor
        start = max(self._head.read, self._head.points - MAX_HORIZON) - max(rows, monitor.one_step_filter.context)
        state = self._rows(start, None)
        state = replace(state, first=max(state.first, state.rows.start))
        return Model(replace(self._model.fitted, monitor_state=state), monitor)

    def _continued(self, end: int | None) -> Series:
        """Return the series with its observations, up to position `end` or the last, within the limit on length."""
        if self._feed.journal is None:
            return self._training()
        state = self._head
        if end is not None and end >= state.points:
            end = None
        start = (end or state.points) - self._limits.points
        parts = parts_between(self._model, self._feed, start, end)
        if end is not None:
            state = replace(state, points=end)
            parts = [part.between(0, end) for part in parts if part.start < end]
        training = self._training()
        return continued(training, parts, state, start).with_joins(training.joins)
