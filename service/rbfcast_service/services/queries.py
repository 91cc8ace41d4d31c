"""The answers that compute processes work out. A forecast from the end of a series is kept until its next reading."""

from cachetools import LRUCache

from rbfcast.core.errors import InputError
from rbfcast.core.keys import key_names
from rbfcast.core.options import checked_horizon
from rbfcast_service.compute.handlers import answers
from rbfcast_service.compute.intake.forecasts import Given, glance_at_predict, read_predict
from rbfcast_service.compute.intake.jobs import FitRequest, read_backtest, read_fit
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.compute.pool import LIGHT, Lease
from rbfcast_service.schemas.feed import Feed
from rbfcast_service.schemas.models import ModelRecord, PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery
from rbfcast_service.schemas.panels import ItemsQuery
from rbfcast_service.schemas.submission import Kind
from rbfcast_service.services import costs
from rbfcast_service.services.ingest import IngestService
from rbfcast_service.services.model_rpc import ModelRpc
from rbfcast_service.settings import MEGABYTE

_KEPT_BYTES = 16 * MEGABYTE
_LARGEST_KEPT_BYTES = _KEPT_BYTES // 16  # so that no one answer pushes out all the others
_ENTRY_BYTES = 500  # what keeping an answer costs beside its text
_KEPT_IDS = 1  # as they lie in the key, which is not counted
_READERS = {"fit": read_fit, "backtest": read_backtest}


class QueryService:
    def __init__(self, model_rpc: ModelRpc, ingest: IngestService) -> None:
        self._model_rpc = model_rpc
        self._ingest = ingest
        self._repository = model_rpc.repository
        self._pool = model_rpc.pool
        self._limits = model_rpc.repository.settings.limits
        self._kept = LRUCache[tuple[object, ...], bytes](_KEPT_BYTES, lambda body: len(body) + _ENTRY_BYTES)

    async def read_job(self, raw_request: RawRequest, kind: Kind) -> FitRequest:
        return await self._pool.call(costs.of_reading(raw_request.body), _READERS[kind], raw_request, self._limits)

    async def read_predict(self, raw_request: RawRequest) -> tuple[PredictQuery, Given]:
        cost = costs.of_reading(raw_request.body)
        if cost == LIGHT and (asked := glance_at_predict(raw_request)):  # A trip to a helper would take longer.
            return asked
        return await self._pool.call(cost, read_predict, raw_request, self._limits)

    async def forecast(
        self, query: PredictQuery, sent: RawRequest | None, given: Given, format: answers.Format
    ) -> tuple[str, bytes]:
        """The id of the model that answered, and its answer. From the end of a feed, that is whichever has it now."""
        if query.horizon is not None and query.horizon > self._limits.horizon:
            checked_horizon(query.horizon, self._limits.horizon)
        questions = query.questions
        history = sent if given else None

        async def answer(record: ModelRecord) -> tuple[str, bytes]:
            feed = None
            if record.live and given == "history":
                feed = await self._ingest.feed_of(record)
            elif record.live:
                record, feed = await self._ingest.current(record)
            key = (record.id, feed and feed.revision, format, query.cache_key)
            if given or (body := self._kept.get(key)) is None:
                check_selection(record, query.id)
                questions.check_keys(key_names(record.input.get("reading", {})) if record.is_panel else None)
                cost = costs.of_forecast(record, query, history.body if history else None, format == "xlsx")
                body = await self._model_rpc.call(cost, record, feed, answers.forecast, query, history, format)
                if not given and len(body) <= _LARGEST_KEPT_BYTES and len(query.id) <= _KEPT_IDS:
                    self._kept[key] = body
            return record.id, body

        # Looked up every time, so that a deleted model's answers, or a name's older ones, are never found.
        repository = self._repository
        found = repository.fresh_record(query.model, query.wait) if query.wait else repository.succeeded(query.model)
        return await repository.use(query.model, await found, answer)

    async def diagnostics(self, reference: str, delay: int | None) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            feed = await self._feed_of_panel(record)
            return await self._model_rpc.call(LIGHT, record, feed, answers.diagnostics, delay)

        return await self._repository.use(reference, await self._repository.succeeded(reference), answer)

    async def dynamics(self, reference: str, item: str | None) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            check_selection(record, item)
            feed = await self._feed_of_panel(record)
            return await self._model_rpc.call(costs.OF_STUDY, record, feed, answers.dynamics, item)

        return await self._repository.use(reference, await self._repository.succeeded(reference), answer)

    async def networks(self, reference: str, item: str | None) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            check_selection(record, item)
            feed = await self._feed_of_panel(record)
            return await self._model_rpc.call(costs.of_networks(record), record, feed, answers.networks, item)

        return await self._repository.use(reference, await self._repository.succeeded(reference), answer)

    async def model_file(self, record: ModelRecord) -> bytes:
        if not (feed := await self._ingest.feed_of(record)) or feed.journal is None:
            return await self._repository.read(record.id, "model")
        return await self._model_rpc.call(costs.of_feed(record, 0, None), record, feed, answers.model_file)

    async def backtest_table(self, record: ModelRecord, as_workbook: bool) -> bytes:
        handler = answers.backtest_workbook if as_workbook else answers.backtest_table

        async def work(lease: Lease) -> bytes:
            return await lease.call(handler, await self._repository.read(record.id, "result"))

        return await self._pool.perform(costs.of_backtest_table(record), work)

    async def series(self, reference: str, query: SeriesQuery) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            check_selection(record, query.item)
            feed = await self._ingest.feed_of(record) if record.live and record.report else None
            outliers = record.report.get("set_aside") if record.report else None
            has_outliers = bool(outliers and outliers["count"])
            cost = costs.of_series(record, feed, query, self._limits)
            if query.smoothed:
                cost += costs.OF_STUDY
            return await self._model_rpc.call(cost, record, feed, answers.series, query, has_outliers)

        return await self._repository.use(reference, await self._repository.record(reference), answer)

    async def anomalies(self, reference: str, query: AnomaliesQuery) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            check_selection(record, query.item)
            feed = await self._ingest.feed_of(record)
            replaced_by = feed.successor if feed else None
            cost = costs.of_anomalies(record, feed, query, self._limits)
            return await self._model_rpc.call(cost, record, feed, answers.anomalies, query, replaced_by)

        return await self._repository.use(reference, await self._repository.fresh_record(reference, query.wait), answer)

    async def items(self, reference: str, query: ItemsQuery) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            check_selection(record, "items")
            feed = await self._ingest.feed_of(record)
            return await self._model_rpc.call(costs.of_items(record, query), record, feed, answers.items, query)

        return await self._repository.use(reference, await self._repository.fresh_record(reference), answer)

    async def _feed_of_panel(self, record: ModelRecord) -> Feed | None:
        """A panel is opened with its feed, whatever is asked, as series may have come with that."""
        return await self._ingest.feed_of(record) if record.is_panel else None


def check_selection(record: ModelRecord, selected: object) -> None:
    """Refuse a request that selects among the series of a model that has only one."""
    if selected and not record.is_panel:
        raise InputError(f"model {record.id} has one series, so there are none to list or select", "not_a_panel")
