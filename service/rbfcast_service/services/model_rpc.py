"""Calling a compute process with a stored model, and with whatever more of the model it turns out to need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, TypeVarTuple

from rbfcast.core.errors import ModelFileError
from rbfcast_service.compute.pool import ComputePool, Lease
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.db.cache import require_succeeded
from rbfcast_service.db.database import run_query
from rbfcast_service.db.feeds import FeedStore
from rbfcast_service.db.stored_parts import StoredParts
from rbfcast_service.errors import ModelDamagedError
from rbfcast_service.schemas.feed import BlobWanted, Feed, FeedSlice, Question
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

        It asks for the stored parts that it needs. So they are read only once it has its lease, and no request holds
        them while it waits.
        """

        async def answer(question: Question) -> Any:
            if question != BlobWanted("model"):
                return await run_query(StoredParts(self.feeds.engine, record.id).answer, question)
            require_succeeded(record)
            return await self.repository.model_file(record.id)

        async def work(lease: Lease) -> Result:
            feed_slice = FeedSlice(feed.journal if feed else None)
            if feed and not record.is_panel:
                feed_slice = await run_query(self.feeds.likely_slice, feed)
            stored = StoredModel(record.id, record.is_panel, self.repository.settings.limits, feed_slice)
            return await lease.call_answering(answer, handler, stored, *arguments)

        try:
            return await self.pool.perform(cost, work)
        except ModelFileError as error:
            raise ModelDamagedError(f"model {record.id} cannot be read: {error}") from error
