"""What the routes ask of the database, free of HTTP. Nothing here blocks the event loop."""

import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import sqlalchemy as sa

from rbfcast_service import __version__
from rbfcast_service.db.blobs import BlobKind
from rbfcast_service.db.cache import ModelCache, require_succeeded
from rbfcast_service.db.database import UNAVAILABLE, run_query
from rbfcast_service.db.events import list_anomalies
from rbfcast_service.db.job_states import Enqueue
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.statistics import Scrape, Statistics, read_scrape, read_statistics
from rbfcast_service.errors import BacktestNotFoundError, ModelNotFoundError
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.schemas.events import RaisedAnomaliesQuery, RaisedAnomalyPage
from rbfcast_service.schemas.models import UNFINISHED, Health, ModelPage, ModelQuery, ModelRecord
from rbfcast_service.schemas.submission import Kind, Submission
from rbfcast_service.services.waiting import POLL_ALONE_SECONDS, POLL_BESIDE_WORKER_SECONDS, FitWatcher
from rbfcast_service.settings import Settings

_SCRAPE_SECONDS = 2  # Prometheus gives up after 10, and would then learn nothing.

Result = TypeVar("Result")


class ModelRepository:
    """Stored models and backtests as the routes see them: through the cache, and with `wait`."""

    def __init__(self, settings: Settings, store: ModelStore, queue: FitQueue, stopping: threading.Event) -> None:
        self.settings = settings
        self._store = store
        self._queue = queue
        self._cache = ModelCache(store, settings.cache_bytes)
        poll_seconds = POLL_BESIDE_WORKER_SECONDS if settings.workers else POLL_ALONE_SECONDS
        self._watcher = FitWatcher(store, queue.job_ended, poll_seconds, stopping)

    async def require_room(self) -> None:
        """Refuse a fit before its body is read. `submit` has the last word."""
        await run_query(self._store.require_room, self.settings.max_queue)

    async def submit(
        self, submission: Submission, idempotency: tuple[str, str] | None = None, along_with: Enqueue | None = None
    ) -> ModelRecord:
        """Queue a fit. `idempotency` is a key and the request's fingerprint: a repeated pair gives the same model."""

        def enqueue(connection: sa.Connection, model_id: str) -> None:
            if along_with is not None:
                along_with(connection, model_id)
            self._queue.enqueue(connection, model_id)

        record = await run_query(self._store.add, submission, enqueue, self.settings.max_queue, idempotency)
        self._queue.job_added.send()
        self._cache.notice(record)
        return record

    async def holds_name(self, record: ModelRecord) -> bool:
        """Return whether a model has a name that no later fit has taken, or is about to."""
        return await run_query(self._store.holds_name, record)

    async def record(self, reference: str, wait: float = 0) -> ModelRecord:
        """Return the record for an id or a name, after waiting up to `wait` seconds for its fit to end."""
        await self._watcher.wait(reference, wait)
        record = await run_query(self._store.find, reference)
        self._cache.notice(record)
        return record

    async def backtest(self, job_id: str, wait: float = 0) -> ModelRecord:
        """Return a backtest's record, after waiting up to `wait` seconds for it to end."""
        await self._watcher.wait(job_id, wait, "backtest")
        with suppress(ModelNotFoundError):
            kind, record = await run_query(self._store.job, job_id)
            if kind == "backtest":
                return record
        raise BacktestNotFoundError(
            f"there is no backtest with the id {job_id!r}; GET /backtests lists the stored ones"
        )

    async def page(
        self, limit: int, after: int | None, kind: Kind = "fit", only: ModelQuery | None = None
    ) -> ModelPage:
        """Return a page of the jobs of one kind, newest first."""
        page = await run_query(self._store.page, limit, after, kind, only)
        for record in page.items:
            self._cache.notice(record)
        return page

    async def succeeded(self, reference: str) -> ModelRecord:
        """Return a succeeded model's record from the cache, which may be half a second behind other processes."""
        return await self._cache.record(reference)

    async def fresh_record(self, reference: str, wait: float = 0) -> ModelRecord:
        """Return a succeeded model's record from the database."""
        record = await self.record(reference, wait)
        require_succeeded(record)
        return record

    async def current_record(self, reference: str, wait: float) -> ModelRecord:
        """Return a succeeded model's current record. Only an id, which never moves on, may come from the cache."""
        held = self._cache.held(reference)
        if held is not None and held.id == reference:
            return held
        await self._watcher.wait(reference, wait)
        return await self._cache.fetch(reference)

    async def use(
        self, reference: str, record: ModelRecord, action: Callable[[ModelRecord], Awaitable[Result]]
    ) -> Result:
        """Act on the model that `reference` was found to mean. If that is deleted meanwhile, a name moves on."""
        while True:
            try:
                return await action(record)
            except ModelNotFoundError:
                self._cache.forget(record.id)
                gone = record
                record = await self.record(reference)
                if record.id == gone.id:
                    raise
                if gone.status == "succeeded":
                    require_succeeded(record)

    async def model_file(self, model_id: str) -> bytes:
        """Return a model's joblib file, from the cache if it is there."""
        return await self._cache.file(model_id)

    async def read(self, model_id: str, kind: BlobKind) -> bytes:
        """Return one of a job's blobs."""
        return await run_query(self._store.read, model_id, kind)

    async def delete(self, model_id: str) -> None:
        """Delete the model with this id. A name is refused."""
        record = await self.record(model_id)
        if record.id != model_id:
            # A name moves on to the fit before, so a repeated request would delete that one too.
            raise ModelNotFoundError(f"{model_id!r} is a name, and deleting takes an id; it now means {record.id}")
        await self.remove(record)

    async def remove(self, record: ModelRecord) -> None:
        """Delete a fit or a backtest, with its job in the queue."""
        await run_query(self._store.delete, record.id)
        self._cache.forget(record.id)
        # A worker drops the job of a model that has ended or is gone, but there may be no worker for a while.
        if record.status in UNFINISHED:
            with suppress(*UNAVAILABLE):
                await run_query(self._queue.remove, [record.id])

    async def anomalies(self, query: RaisedAnomaliesQuery) -> RaisedAnomalyPage:
        """Return a page of the anomalies of all models."""
        return await run_query(list_anomalies, self._store.engine, query)

    async def statistics(self) -> Statistics:
        """Return the statistics of all workers and jobs."""
        return await run_query(read_statistics, self._store.engine)

    async def scrape_if_prompt(self) -> Scrape | None:
        """Return what `/metrics` reports, or None if the database does not answer soon enough."""
        with suppress(*UNAVAILABLE):
            return await run_query(read_scrape, self._store.engine, timeout=_SCRAPE_SECONDS)
        return None

    async def health(self) -> Health:
        """Return the answer of `/health`."""
        now = await self.statistics()
        return Health(version=__version__, workers=now.workers, queued=now.queued, running=now.running)
