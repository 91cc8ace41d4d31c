"""`wait`: holding an answer until a fit ends, in whichever process or machine it runs."""

import asyncio
import threading
from contextlib import suppress

from rbfcast_service.db.database import UNAVAILABLE, run_query
from rbfcast_service.db.models import ModelStore
from rbfcast_service.jobs.signals import Signal
from rbfcast_service.schemas.submission import Kind

POLL_ALONE_SECONDS = 0.03
POLL_BESIDE_WORKER_SECONDS = 0.2  # The worker of its own process signals each job that it ends.


class FitWatcher:
    """Lets requests wait for jobs to end. It polls once for all of them, and not at all when there are none."""

    def __init__(self, store: ModelStore, job_ended: Signal, poll_seconds: float, stopping: threading.Event) -> None:
        self._store = store
        self._job_ended = job_ended
        self._poll_seconds = poll_seconds
        self._stopping = stopping
        self._waiters: dict[asyncio.Event, str] = {}
        self._polling: asyncio.Task[None] | None = None
        self._poll_now = asyncio.Event()

    async def wait(self, reference: str, seconds: float, kind: Kind = "fit") -> None:
        """Return when the newest fit with this id or name has ended, time is up, or the service stops."""
        if not seconds or not (model_id := await run_query(self._store.awaited, reference, kind)):
            return
        ended = asyncio.Event()
        self._waiters[ended] = model_id
        self._poll_now.set()  # The job may have ended, and been signalled, since that query.
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiters[ended]

    async def _poll(self) -> None:
        loop = asyncio.get_running_loop()

        def poll_now() -> None:
            with suppress(RuntimeError):  # The loop has just closed.
                loop.call_soon_threadsafe(self._poll_now.set)

        with self._job_ended.connected(poll_now):
            while waiters := dict(self._waiters):
                self._poll_now.clear()
                await self._release_ended(waiters)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._poll_now.wait(), self._poll_seconds)

    async def _release_ended(self, waiters: dict[asyncio.Event, str]) -> None:
        unfinished = set(waiters.values())
        with suppress(*UNAVAILABLE):
            unfinished = await run_query(self._store.jobs.unfinished, unfinished)
        for ended, model_id in waiters.items():
            if model_id not in unfinished or self._stopping.is_set():
                ended.set()
