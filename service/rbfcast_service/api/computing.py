"""The answers that helpers compute. A forecast from the end of a training series never changes, so it is kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVarTuple

from cachetools import LRUCache

from rbfcast.options import checked_horizon
from rbfcast_service.api import costs
from rbfcast_service.api.backend import Backend
from rbfcast_service.processes.pool import LIGHT, Pool, Turn
from rbfcast_service.schemas import ModelRecord, PredictQuery, SeriesQuery
from rbfcast_service.settings import MEGABYTE
from rbfcast_service.submission import Kind
from rbfcast_service.tasks import answers, intake
from rbfcast_service.tasks.answers import FileNeededError, Stored
from rbfcast_service.tasks.intake import FitRequest, Posted

_KEPT_BYTES = 16 * MEGABYTE
_LARGEST_KEPT_BYTES = _KEPT_BYTES // 16  # so that no one answer pushes out all the others
_ENTRY_BYTES = 500  # what keeping an answer costs beside its text
_READERS = {"fit": intake.read_fit, "backtest": intake.read_backtest}

Arguments = TypeVarTuple("Arguments")


class Computing:
    def __init__(self, backend: Backend, pool: Pool) -> None:
        self._backend = backend
        self._pool = pool
        self._limits = backend.settings.limits
        self._kept = LRUCache[tuple[object, ...], bytes](_KEPT_BYTES, lambda body: len(body) + _ENTRY_BYTES)

    async def read_job(self, posted: Posted, kind: Kind) -> FitRequest:
        return await self._pool.call(costs.of_reading(posted.body), _READERS[kind], posted, self._limits)

    async def read_predict(self, posted: Posted) -> tuple[PredictQuery, bool]:
        cost = costs.of_reading(posted.body)
        if cost == LIGHT and (query := intake.glance_at_predict(posted)):  # A trip to a helper would take longer.
            return query, True
        return await self._pool.call(cost, intake.read_predict, posted, self._limits)

    async def forecast(self, query: PredictQuery, history: bytes | None, as_table: bool) -> tuple[str, bytes]:
        """The id of the model that answered, and its answer."""
        if query.horizon is not None and query.horizon > self._limits.horizon:
            checked_horizon(query.horizon, self._limits.horizon)

        async def answer(record: ModelRecord) -> tuple[str, bytes]:
            key = (record.id, query.horizon, as_table, query.paths, *query.level)
            if history is not None or (body := self._kept.get(key)) is None:
                cost = costs.of_forecast(record, query, history)
                body = await self._of_model(cost, answers.forecast, record, query, history, as_table, self._limits)
                if history is None and len(body) <= _LARGEST_KEPT_BYTES:
                    self._kept[key] = body
            return record.id, body

        # Looked up every time, so that a deleted model's answers, or a name's older ones, are never found.
        backend = self._backend
        found = backend.surely_succeeded(query.model, query.wait) if query.wait else backend.succeeded(query.model)
        return await backend.use(query.model, await found, answer)

    async def diagnostics(self, reference: str, delay: int | None) -> bytes:
        found = await self._backend.succeeded(reference)
        return await self._backend.use(
            reference, found, lambda record: self._of_model(LIGHT, answers.diagnostics, record, delay)
        )

    async def networks(self, reference: str) -> bytes:
        found = await self._backend.succeeded(reference)
        return await self._backend.use(
            reference, found, lambda record: self._of_model(costs.of_networks(record), answers.networks, record)
        )

    async def backtest_table(self, record: ModelRecord) -> bytes:
        async def work(turn: Turn) -> bytes:
            return await turn.call(answers.backtest_table, await self._backend.read(record.id, "result"))

        return await self._pool.perform(costs.of_backtest_table(record), work)

    async def series(self, reference: str, query: SeriesQuery) -> bytes:
        async def answer(record: ModelRecord) -> bytes:
            async def work(turn: Turn) -> bytes:  # Read only now, so that no request holds a series while it waits.
                aside = record.report.get("set_aside") if record.report else None
                model = await self._backend.model_file(record.id) if aside and aside["count"] else None
                return await turn.call(answers.series, await self._backend.read(record.id, "series"), model, query)

            return await self._pool.perform(costs.of_series(record, query), work)

        return await self._backend.use(reference, await self._backend.record(reference), answer)

    async def _of_model(
        self, cost: int, function: Callable[[Stored, *Arguments], bytes], record: ModelRecord, *arguments: *Arguments
    ) -> bytes:
        async def work(turn: Turn) -> bytes:
            with suppress(FileNeededError):
                return await turn.call(function, Stored(record.id), *arguments)
            return await turn.call(function, Stored(record.id, await self._backend.model_file(record.id)), *arguments)

        return await self._pool.perform(cost, work)
