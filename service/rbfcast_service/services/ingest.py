"""Writing to feeds, free of HTTP. Any number of processes may do so at once."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from uuid import uuid4
from weakref import WeakValueDictionary

from rbfcast_service.compute.handlers import feeding
from rbfcast_service.compute.handlers.feeding import IngestResult
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.compute.pool import QUEUE_TIMEOUT_SECONDS
from rbfcast_service.db.cache import TRUST_SECONDS
from rbfcast_service.db.database import UNAVAILABLE, run_query
from rbfcast_service.db.idempotency import digest_of, spellings
from rbfcast_service.errors import BusyError
from rbfcast_service.schemas.feed import Feed
from rbfcast_service.schemas.models import ModelRecord
from rbfcast_service.schemas.monitoring import TakeBackQuery
from rbfcast_service.services import costs
from rbfcast_service.services.model_rpc import ModelRpc, Result

_PAUSE_SECONDS = 0.01


class IngestService:
    """For use on one event loop."""

    def __init__(self, model_rpc: ModelRpc) -> None:
        self._model_rpc, self._repository, self._feeds = model_rpc, model_rpc.repository, model_rpc.feeds
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    async def feed_of(self, record: ModelRecord) -> Feed | None:
        """As it is now, with any readings that it inherited taken."""
        while (feed := await run_query(self._feeds.get, record.id)) and feed.backlog:
            await asyncio.shield(self._take_backlog(record))  # It may take longer than any one caller waits.
        return feed

    async def current(self, record: ModelRecord) -> tuple[ModelRecord, Feed | None]:
        """The model that has this one's feed now."""
        while (feed := await self.feed_of(record)) and feed.successor:
            record = await self._repository.succeeded(feed.successor)
        return record, feed

    async def opened(self, record: ModelRecord) -> tuple[ModelRecord, Feed]:
        while True:
            record, feed = await self.current(record)
            if feed is not None:
                return record, feed
            await run_query(self._feeds.open, record.id, record.input["points"])

    async def observe(
        self, record: ModelRecord, raw_request: RawRequest, key: str | None
    ) -> tuple[ModelRecord, Feed, IngestResult]:
        """The model that took the readings, and its feed as it was before."""
        digests = [digest_of(spelling) for spelling in spellings(key)] if key else []

        async def attempt(
            record: ModelRecord, feed: Feed, writer: str
        ) -> tuple[ModelRecord, Feed, IngestResult] | None:
            earlier = await run_query(self._feeds.idempotency_record, feed, digests) if digests else None
            cost = costs.of_observations(record, raw_request.body)
            began = time.monotonic()
            taken = await self._model_rpc.call(cost, record, feed, feeding.observe, raw_request, earlier)
            if feed.revision == 0:  # Other processes may still hold that the model has no feed, and not look.
                await asyncio.sleep(began + TRUST_SECONDS - time.monotonic())
            receipt = (digests[0], taken.receipt) if digests else None
            is_done = taken.entry is None or await run_query(self._feeds.write, feed, taken.entry, writer, receipt)
            return (record, feed, taken) if is_done else None

        return await self._write(record, attempt)

    async def take_back(self, record: ModelRecord, query: TakeBackQuery) -> tuple[str, bytes]:
        """The id of the model that had the readings, and its answer."""

        async def attempt(record: ModelRecord, feed: Feed, writer: str) -> tuple[str, bytes] | None:
            cost = costs.of_feed(record, min(feed.points, self._repository.settings.limits.points), query.item)
            body, cut = await self._model_rpc.call(cost, record, feed, feeding.take_back, query)
            is_done = cut is None or await run_query(self._feeds.shorten, feed, cut, writer)
            return (record.id, body) if is_done else None

        return await self._write(record, attempt)

    async def _write(
        self, record: ModelRecord, attempt: Callable[[ModelRecord, Feed, str], Awaitable[Result | None]]
    ) -> Result:
        """Repeat an attempt on the latest revision of the feed until no other writer has come between."""
        writer, deadline = uuid4().hex, time.monotonic() + QUEUE_TIMEOUT_SECONDS
        # The turn spares this process's requests the attempts that would lose.
        async with self._turn(record.id), AsyncExitStack() as claims:
            while time.monotonic() < deadline:
                record, feed = await self.opened(record)
                began = time.monotonic()
                if (result := await attempt(record, feed, writer)) is not None:
                    return result
                claims.push_async_callback(self._release, record.id, writer)
                await self._claim(record.id, writer, 1 + 2 * (time.monotonic() - began), deadline)
        raise _busy()

    async def _take_backlog(self, record: ModelRecord) -> None:
        async with self._turn(f"backlog of {record.id}"):
            if (feed := await run_query(self._feeds.get, record.id)) and feed.backlog:
                cost = costs.of_rows(record, feed.points - record.input["points"])
                entry = await self._model_rpc.call(cost, record, feed, feeding.inherit, feed.points)
                await run_query(self._feeds.write, feed, entry, "")  # If this fails, another process has done the same.

    async def _claim(self, model_id: str, writer: str, seconds: float, deadline: float) -> None:
        while time.monotonic() < deadline:
            claimed = await run_query(self._feeds.claim, model_id, writer, seconds)
            if claimed or (await run_query(self._feeds.get, model_id)) is None:
                return
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _release(self, model_id: str, writer: str) -> None:
        with suppress(*UNAVAILABLE):  # It lapses anyway.
            await run_query(self._feeds.claim, model_id, writer, 0)

    @asynccontextmanager
    async def _turn(self, purpose: str) -> AsyncIterator[None]:
        lock = self._locks.setdefault(purpose, asyncio.Lock())
        try:
            async with asyncio.timeout(QUEUE_TIMEOUT_SECONDS):
                await lock.acquire()
        except TimeoutError:
            raise _busy() from None
        try:
            yield
        finally:
            lock.release()


def _busy() -> BusyError:
    return BusyError(
        f"other readings kept this model busy for {QUEUE_TIMEOUT_SECONDS} s, and nothing was changed; try again"
    )
