"""A cache of models' records and files, so that a forecast usually costs no query."""

import asyncio
import time
from contextlib import suppress

from cachetools import LRUCache, TTLCache

from rbfcast_service.db.database import run_query
from rbfcast_service.db.models import ModelStore
from rbfcast_service.errors import ModelDamagedError, ModelFailedError, ModelNotReadyError
from rbfcast_service.schemas.models import ModelRecord

# How long another process's deletion, its newer fit of a name, or its opening of a feed can go unnoticed here.
TRUST_SECONDS = 0.5
_PROMPT_SECONDS = 0.15


def require_succeeded(record: ModelRecord) -> None:
    """Raise the error that says why a model cannot be used, unless its fit has succeeded."""
    if record.error is not None:
        if record.error.code == ModelDamagedError.code:
            raise ModelDamagedError(record.error.message)
        raise ModelFailedError(f"the fit of model {record.id} failed: {record.error.message}")
    if record.status != "succeeded":
        raise ModelNotReadyError(
            f"model {record.id} is {record.status} ({record.progress.fraction:.0%} done); "
            "ask again, or add wait=60 to hold the answer until it ends"
        )


class ModelCache:
    """Caches records for a moment, and files up to a number of bytes. It has no lock: use it on one event loop."""

    def __init__(self, store: ModelStore, max_bytes: int) -> None:
        self._store = store
        self._records: TTLCache[str, ModelRecord] = TTLCache(maxsize=10_000, ttl=TRUST_SECONDS - _PROMPT_SECONDS)
        self._files = LRUCache[str, bytes](maxsize=max_bytes, getsizeof=len)
        self._reading: dict[str, asyncio.Task[bytes]] = {}
        self._fetching: TTLCache[tuple[str, int], asyncio.Task[ModelRecord]] = TTLCache(1000, _PROMPT_SECONDS)
        self._changes = 0

    async def record(self, reference: str) -> ModelRecord:
        """Return the record of the succeeded model with this id or name, from the cache if it is there."""
        if (record := self._records.get(reference)) is not None:
            return record
        # The requests that find it expired share one query. A long report would else hold them all up, once each.
        if (task := self._fetching.get(key := (reference, self._changes))) is None or task.done():
            task = self._fetching[key] = asyncio.create_task(self.fetch(reference))
        return await asyncio.shield(task)

    def held(self, reference: str) -> ModelRecord | None:
        """Return the cached record for this id or name, if any, with no query."""
        return self._records.get(reference)

    async def fetch(self, reference: str) -> ModelRecord:
        """Read a succeeded model's brief record from the database, and cache it."""
        changes = self._changes
        asked_at = time.monotonic()
        record = await run_query(self._store.find_brief, reference)
        require_succeeded(record)
        # Otherwise the answer may be older than a change, or be trusted for too long after it was true.
        if changes == self._changes and time.monotonic() - asked_at < _PROMPT_SECONDS:
            self._records[reference] = record
        return record

    async def file(self, model_id: str) -> bytes:
        """Return a model's joblib file. Requests that ask at the same time share one query."""
        if (file := self._files.get(model_id)) is not None:
            return file
        if model_id not in self._reading:
            self._reading[model_id] = asyncio.create_task(self._read(model_id))
        return await asyncio.shield(self._reading[model_id])

    def notice(self, record: ModelRecord) -> None:
        """Drop the cached record of a name if this fit of it has succeeded.

        Call before showing a record: whoever is told that a fit succeeded must get it by name at once.
        """
        if record.status == "succeeded" and record.name is not None:
            self._changes += 1
            self._records.pop(record.name, None)

    def forget(self, model_id: str) -> None:
        """Drop a model's file, and all cached records."""
        self._changes += 1
        self._records.clear()
        self._files.pop(model_id, None)

    async def _read(self, model_id: str) -> bytes:
        try:
            file = await run_query(self._store.read, model_id, "model")
        finally:
            del self._reading[model_id]
        with suppress(ValueError):  # A file larger than the whole cache is served without being kept.
            self._files[model_id] = file
        return file
