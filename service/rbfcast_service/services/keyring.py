"""The keys in force, as one process knows them. They are read again so often that a change holds within a second."""

import asyncio
import hmac
import time
from contextlib import suppress

import sqlalchemy as sa

from rbfcast_service.db.database import UNAVAILABLE, run_query
from rbfcast_service.db.scoped_keys import digest_of, known_keys
from rbfcast_service.schemas.scopes import KeyScope

TRUST_SECONDS = 0.8
_EARLY_SECONDS = 0.4  # from which the keys are read again in the background, so that steady requests never wait
_PATIENCE_SECONDS = 1  # for a read, of a request that can do without


class Keyring:
    """Checks keys against a copy of the stored ones. It has no lock: use it on one event loop."""

    def __init__(self, engine: sa.Engine, main_key: str | None) -> None:
        self._engine = engine
        self._main_key = main_key
        self._read_at = time.monotonic()
        self._known = known_keys(engine)
        self._reading: asyncio.Task[None] | None = None
        self._reading_since = self._read_at

    @property
    def is_required(self) -> bool:
        """Whether requests need a key."""
        return self._main_key is not None or self._known.are_required

    def is_main_key(self, key: bytes) -> bool:
        """Return whether this is the key that the process was started with, which no command can revoke."""
        return self._main_key is not None and hmac.compare_digest(key, self._main_key.encode())

    def scope_of(self, key: bytes) -> KeyScope | None:
        """Return the scope of a stored key, or None if it is none."""
        generated = self._known.generated
        if self._main_key is None and generated is not None and hmac.compare_digest(key, generated.encode()):
            return "admin"
        return self._known.scopes.get(digest_of(key))

    async def refresh(self, max_age: float = TRUST_SECONDS) -> None:
        """Return once the copy is at most so many seconds old. Raise if the database is unavailable."""
        now = time.monotonic()
        if now - self._read_at > _EARLY_SECONDS:
            self._read()
        while self._read_at < now - max_age:
            await asyncio.shield(self._read())

    async def refresh_if_prompt(self, max_age: float = TRUST_SECONDS) -> None:
        """Refresh the copy, but keep the old one if the database is down or slow."""
        age = time.monotonic() - self._read_at
        if age > min(max_age, _EARLY_SECONDS):
            self._read()
        if age <= max_age:
            return
        with suppress(TimeoutError, *UNAVAILABLE):
            async with asyncio.timeout(self._reading_since + _PATIENCE_SECONDS - time.monotonic()):
                await self.refresh(max_age)

    def _read(self) -> asyncio.Task[None]:
        """Return the read that is under way, or start one."""
        if self._reading is None or self._reading.done():
            self._reading_since = time.monotonic()
            self._reading = asyncio.create_task(self._fetch(self._reading_since))
            # Its failure is for those who wait. If none does, asyncio would log it.
            self._reading.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._reading

    async def _fetch(self, started: float) -> None:
        self._known = await run_query(known_keys, self._engine)
        self._read_at = started
