"""Calling a compute process with a stored model, and with whatever more of the model it turns out to need."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar, TypeVarTuple

from rbfcast_service.compute.pool import ComputePool, Lease
from rbfcast_service.compute.served.stored import FileNeededError, StoredModel, TrainingNeededError
from rbfcast_service.db.cache import require_succeeded
from rbfcast_service.db.database import run_query
from rbfcast_service.db.feeds import FeedStore
from rbfcast_service.schemas.feed import Feed, FeedSlice, PagesNeededError
from rbfcast_service.schemas.models import ModelRecord
from rbfcast_service.services.repository import ModelRepository

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class ModelRpc:
    """Runs handlers on stored models in the pool's processes."""

    repository: ModelRepository
    feeds: FeedStore
    pool: ComputePool

    async def call(
        self,
        cost: int,
        record: ModelRecord,
        feed: Feed | None,
        handler: Callable[[StoredModel, *Arguments], Result],
        *arguments: *Arguments,
    ) -> Result:
        """Call a handler, which is thought to take `cost` bytes, on a model and its feed.

        It is called again with each stored part that it asks for. Those are read only once it has its lease, so that
        no request holds them while it waits.
        """

        async def with_file(lease: Lease, stored: StoredModel) -> Result:
            with suppress(FileNeededError):  # Most calls go to a process that holds the model.
                return await lease.call(handler, stored, *arguments)
            require_succeeded(record)
            file = await self.repository.model_file(record.id)
            return await lease.call(handler, replace(stored, file=file), *arguments)

        async def work(lease: Lease) -> Result:
            feed_slice = await run_query(self.feeds.likely_slice, feed) if feed else FeedSlice()
            stored = StoredModel(record.id, record.is_panel, self.repository.settings.limits, feed_slice)
            for _ in range(2):  # once for other pages, and once for the training series
                try:
                    return await with_file(lease, stored)
                except PagesNeededError as needed:
                    assert feed is not None
                    stored = replace(stored, feed=await run_query(self.feeds.feed_slice, feed, *needed.args))
                except TrainingNeededError:
                    stored = replace(stored, training=await self.repository.read(record.id, "series"))
            return await with_file(lease, stored)

        return await self.pool.perform(cost, work)
