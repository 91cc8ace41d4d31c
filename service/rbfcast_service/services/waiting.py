"""`wait`: holding an answer until a fit ends, in whichever process or machine it runs."""

import asyncio
import threading
from contextlib import suppress

from rbfcast_service.db.database import UNAVAILABLE, run_query
from rbfcast_service.db.models import ModelStore
from rbfcast_service.schemas.submission import Kind

_POLL_SECONDS = 0.03


class FitWatcher:
    """Lets requests wait for jobs to end. It polls once for all of them, and not at all when there are none."""

    def __init__(self, store: ModelStore, stopping: threading.Event) -> None:
        self._store = store
        self._stopping = stopping
        self._waiters: dict[asyncio.Event, str] = {}
        self._polling: asyncio.Task[None] | None = None

    async def wait(self, reference: str, seconds: float, kind: Kind = "fit") -> None:
        """Return when the newest fit with this id or name has ended, time is up, or the service stops."""
        if not seconds or not (model_id := await run_query(self._store.awaited, reference, kind)):
            return
        ended = asyncio.Event()
        self._waiters[ended] = model_id
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiters[ended]

    async def _poll(self) -> None:
        while waiters := dict(self._waiters):
            unfinished = set(waiters.values())
            with suppress(*UNAVAILABLE):
                unfinished = await run_query(self._store.jobs.unfinished, unfinished)
            for ended, model_id in waiters.items():
                if model_id not in unfinished or self._stopping.is_set():
                    ended.set()
            await asyncio.sleep(_POLL_SECONDS)
