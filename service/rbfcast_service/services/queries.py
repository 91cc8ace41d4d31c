"""The answers that helpers compute. A forecast from the end of a series is kept until its next reading."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from cachetools import LRUCache

from rbfcast.core.errors import InputError
from rbfcast.core.options import checked_horizon
from rbfcast_service.compute.handlers import answers, feeding, panels
from rbfcast_service.compute.handlers.stored import StoredModel
from rbfcast_service.compute.intake.forecasts import Given, glance_at_predict, read_predict
from rbfcast_service.compute.intake.jobs import FitRequest, read_backtest, read_fit
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.compute.pool import LIGHT, Lease
from rbfcast_service.db.cache import require_succeeded
from rbfcast_service.db.database import run_query
from rbfcast_service.schemas.feed import PAGE_ROWS, Feed, FeedSlice, TrainingNeededError
from rbfcast_service.schemas.models import ModelRecord, PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery
from rbfcast_service.schemas.panels import ItemsQuery
from rbfcast_service.schemas.submission import Kind
from rbfcast_service.services import costs
from rbfcast_service.services.ingest import IngestService
from rbfcast_service.services.model_rpc import Arguments, ModelRpc, ModelSession
from rbfcast_service.settings import MEGABYTE

_KEPT_BYTES = 16 * MEGABYTE
_LARGEST_KEPT_BYTES = _KEPT_BYTES // 16  # so that no one answer pushes out all the others
_ENTRY_BYTES = 500  # what keeping an answer costs beside its text
_KEPT_IDS = 1  # as they lie in the key, which is not counted
_READERS = {"fit": read_fit, "backtest": read_backtest}


class QueryService:
    def __init__(self, model_rpc: ModelRpc, ingest: IngestService) -> None:
        self._model_rpc, self._ingest = model_rpc, ingest
        self._repository, self._pool, self._limits = (
            model_rpc.repository,
            model_rpc.pool,
            model_rpc.repository.settings.limits,
        )
        self._kept = LRUCache[tuple[object, ...], bytes](_KEPT_BYTES, lambda body: len(body) + _ENTRY_BYTES)

    async def read_job(self, raw_request: RawRequest, kind: Kind) -> FitRequest:
        return await self._pool.call(costs.of_reading(raw_request.body), _READERS[kind], raw_request, self._limits)

    async def read_predict(self, raw_request: RawRequest) -> tuple[PredictQuery, Given]:
        cost = costs.of_reading(raw_request.body)
        if cost == LIGHT and (asked := glance_at_predict(raw_request)):  # A trip to a helper would take longer.
            return asked
        return await self._pool.call(cost, read_predict, raw_request, self._limits)

    async def forecast(
        self, query: PredictQuery, sent: RawRequest | None, given: Given, as_table: bool
    ) -> tuple[str, bytes]:
        """The id of the model that answered, and its answer. From the end of a feed, that is whichever has it now."""
        if query.horizon is not None and query.horizon > self._limits.horizon:
            checked_horizon(query.horizon, self._limits.horizon)
        history = sent if given else None

        async def answer(record: ModelRecord) -> tuple[str, bytes]:
            feed = None
            if record.live and given == "history":
                feed = await self._ingest.feed_of(record)
            elif record.live:
                record, feed = await self._ingest.current(record)
            key = (record.id, feed and feed.revision, query.horizon, as_table, query.paths, *query.level, *query.id)
            if given or (body := self._kept.get(key)) is None:
                body = await self._forecast(record, feed, query, history, as_table)
                if not given and len(body) <= _LARGEST_KEPT_BYTES and len(query.id) <= _KEPT_IDS:
                    self._kept[key] = body
            return record.id, body

        # Looked up every time, so that a deleted model's answers, or a name's older ones, are never found.
        repository = self._repository
        found = repository.fresh_record(query.model, query.wait) if query.wait else repository.succeeded(query.model)
        return await repository.use(query.model, await found, answer)

    async def diagnostics(self, reference: str, delay: int | None) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            cost = costs.of_panel(record) if record.is_panel else LIGHT
            task = panels.diagnostics if record.is_panel else answers.diagnostics
            return await self._model_rpc.perform(cost, record.id, lambda helper: helper.call(task, delay))

        return await self._repository.use(reference, await self._repository.succeeded(reference), answer)

    async def networks(self, reference: str, item: str | None) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            if is_panel(record, item):
                cost = costs.of_panel(record)
                return await self._model_rpc.perform(cost, record.id, lambda helper: helper.call(panels.networks, item))
            cost = costs.of_networks(record)
            return await self._model_rpc.perform(cost, record.id, lambda helper: helper.call(answers.networks))

        return await self._repository.use(reference, await self._repository.succeeded(reference), answer)

    async def model_file(self, record: ModelRecord) -> bytes:
        if not (feed := await self._ingest.feed_of(record)) or feed.journal is None:
            return await self._repository.read(record.id, "model")
        if record.is_panel:
            return await self._of_panel(record, panels.model_file)

        async def work(helper: ModelSession) -> bytes:
            return await helper.call_on(feed, await helper.feed_slice(feed, feed.recent), answers.model_file)

        return await self._model_rpc.perform(costs.of_rows(record, 0), record.id, work)

    async def backtest_table(self, record: ModelRecord) -> bytes:
        async def work(turn: Lease) -> bytes:
            return await turn.call(answers.backtest_table, await self._repository.read(record.id, "result"))

        return await self._pool.perform(costs.of_backtest_table(record), work)

    async def series(self, reference: str, query: SeriesQuery) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            async def work(turn: Lease) -> bytes:  # Read only now, so that no request holds a series while it waits.
                aside = record.report.get("set_aside") if record.report else None
                model = await self._repository.model_file(record.id) if aside and aside["count"] else None
                return await turn.call(answers.series, await self._repository.read(record.id, "series"), model, query)

            if is_panel(record, query.item):
                require_succeeded(record)
                return await self._of_panel(record, panels.series, query)
            if record.live and record.report and (feed := await self._ingest.feed_of(record)) and feed.journal:
                return await self._fed_series(record, feed, query)
            return await self._pool.perform(costs.of_series(record, record.input.get("points", 0), query), work)

        return await self._repository.use(reference, await self._repository.record(reference), answer)

    async def anomalies(self, reference: str, query: AnomaliesQuery) -> bytes:
        found = await self._repository.fresh_record(reference, query.wait)
        return await self._repository.use(reference, found, lambda record: self._anomalies(record, query))

    async def items(self, reference: str, query: ItemsQuery) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            is_panel(record, "items")
            return await self._of_panel(record, panels.items, query)

        return await self._repository.use(reference, await self._repository.fresh_record(reference), answer)

    async def _of_panel(
        self,
        record: ModelRecord,
        function: Callable[[StoredModel, FeedSlice, *Arguments], bytes],
        *arguments: *Arguments,
    ) -> bytes:
        feed = await self._ingest.feed_of(record)

        async def work(helper: ModelSession) -> bytes:
            return await helper.call_on(
                feed, await helper.feed_slice(feed, feed.recent if feed else 0), function, *arguments
            )

        return await self._model_rpc.perform(costs.of_panel(record), record.id, work)

    async def _forecast(
        self, record: ModelRecord, feed: Feed | None, query: PredictQuery, history: RawRequest | None, as_table: bool
    ) -> bytes:
        task = panels.forecast if is_panel(record, query.id) else answers.forecast

        async def work(helper: ModelSession) -> bytes:
            feed_slice = await helper.feed_slice(feed, feed.recent if feed else 0)
            return await helper.call_on(feed, feed_slice, task, query, history, as_table, self._limits)

        return await self._model_rpc.perform(
            costs.of_forecast(record, query, history.body if history else None), record.id, work
        )

    async def _fed_series(self, record: ModelRecord, feed: Feed, query: SeriesQuery) -> bytes:
        """Of a feed that is longer than a series may be, as many rows from `start`, up to `end`, or the newest."""
        most = self._limits.points
        after = max(query.start + most if query.start else query.end or feed.points, most)
        end = after if after < feed.points else None

        async def work(helper: ModelSession) -> bytes:
            first = max((end or feed.points) - most, 0) // PAGE_ROWS
            feed_slice = await helper.feed_slice(feed, first, end and end // PAGE_ROWS + 1)
            return await helper.call(answers.fed_series, feed_slice, await helper.training(), end, query, self._limits)

        rows = min(feed.points, most)
        cost = costs.of_rows(record, rows) + costs.of_series(record, rows, query)
        return await self._model_rpc.perform(cost, record.id, work)

    async def _anomalies(self, record: ModelRecord, query: AnomaliesQuery) -> bytes:
        if is_panel(record, query.item):
            return await self._of_panel(record, panels.anomalies, query, {"replaced_by": record.replaced_by})
        feed = await self._ingest.feed_of(record)
        points, start = feed.points if feed else record.input["points"], query.start or 0
        if (rows := max(min(points if query.end is None else query.end, points) - start, 0) * query.scores) > (
            most := self._limits.points
        ):
            raise InputError(
                f"that is {rows:,} scores; the limit is {most:,}, so give start and end", "answer_too_large"
            )
        more = {"replaced_by": feed and feed.successor}

        async def work(helper: ModelSession) -> bytes:
            feed_slice = await helper.feed_slice(feed, start // PAGE_ROWS, -(-(start + rows) // PAGE_ROWS))
            feed_slice = replace(
                feed_slice, pages=await run_query(self._model_rpc.feeds.alarmed, record.id) | dict(feed_slice.pages)
            )
            with suppress(TrainingNeededError):
                return await helper.call(feeding.anomalies, feed_slice, None, query, more)
            return await helper.call(feeding.anomalies, feed_slice, await helper.training(), query, more)

        return await self._model_rpc.perform(costs.of_rows(record, rows + record.input["points"]), record.id, work)


def is_panel(record: ModelRecord, selected: object) -> bool:
    """Only a panel has series to select."""
    if selected and not record.is_panel:
        raise InputError(f"model {record.id} has one series, so there are none to list or select", "not_a_panel")
    return record.is_panel
