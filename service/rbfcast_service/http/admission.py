"""A job is accepted only while its caller wants it. Reading can take long, and one who has left learns no id."""

from contextlib import suppress

from cachetools import TTLCache
from fastapi import Request
from starlette.requests import ClientDisconnect

from rbfcast.core.errors import InputError
from rbfcast_service.compute.intake.jobs import FitRequest
from rbfcast_service.db.database import run_query
from rbfcast_service.db.idempotency import unquoted
from rbfcast_service.db.models import ModelStore
from rbfcast_service.errors import ModelNotFoundError
from rbfcast_service.schemas.models import ModelRecord
from rbfcast_service.services.repository import ModelRepository

_MAX_KEYS = 10_000
_KEPT_SECONDS = 600


class Admission:
    """Accepts jobs, and lets callers withdraw them by their idempotency keys. For use on one event loop."""

    def __init__(self, repository: ModelRepository, store: ModelStore) -> None:
        self._repository = repository
        self._store = store
        # A withdrawal can overtake its request, and a proxy may hide that the caller has left.
        self._withdrawn: TTLCache[str, None] = TTLCache(_MAX_KEYS, _KEPT_SECONDS)

    async def require_wanted(self, request: Request, key: str | None) -> None:
        """Raise if the caller has disconnected, or has withdrawn the request.

        Call once the body is in, too: after a large one, the server watches the connection only when asked.
        """
        if await request.is_disconnected():
            raise ClientDisconnect
        if key in self._withdrawn:
            raise _withdrawn_error()

    async def admit(self, request: Request, key: str | None, asked: FitRequest) -> ModelRecord:
        """Store and queue a job that its caller still wants, and return its record."""
        await self.require_wanted(request, key)
        record = await self._repository.submit(asked.submission, (key, asked.fingerprint) if key else None)
        if key is not None and key in self._withdrawn:  # while it was being stored
            await self._remove_jobs(key)
            raise _withdrawn_error()
        return record

    async def withdraw(self, key: str) -> None:
        """Take back the request with this key, which is bare or quoted as it was in the path."""
        key = unquoted(key)
        # A path is decoded as UTF-8, and a header as Latin-1, whichever of the two it was sent in.
        for in_header in {key, key.encode().decode("latin-1")}:
            self._withdrawn[in_header] = None
            await self._remove_jobs(in_header)

    async def _remove_jobs(self, key: str) -> None:
        for record in await run_query(self._store.made_by, key):
            with suppress(ModelNotFoundError):
                await self._repository.remove(record)


def _withdrawn_error() -> InputError:
    return InputError("the request with this Idempotency-Key was withdrawn; use a new key", "request_withdrawn")
