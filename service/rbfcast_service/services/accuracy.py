"""A model's accuracy on its observations, which a compute process works out from the stored rows."""

from dataclasses import dataclass

from rbfcast_service.compute.handlers.accuracy import accuracy
from rbfcast_service.schemas.accuracy import AccuracyQuery
from rbfcast_service.schemas.models import ModelRecord
from rbfcast_service.services import costs
from rbfcast_service.services.ingest import IngestService
from rbfcast_service.services.model_rpc import ModelRpc
from rbfcast_service.services.queries import check_selection


@dataclass(frozen=True)
class AccuracyService:
    model_rpc: ModelRpc
    ingest: IngestService

    async def accuracy(self, reference: str, query: AccuracyQuery) -> bytes:
        """Return the answer for the model with this id or name."""

        async def answer(record: ModelRecord) -> bytes:
            check_selection(record, query.item)
            feed = await self.ingest.feed_of(record)
            replaced_by = feed.successor if feed else None
            cost = costs.of_feed(record, 0, query.item)
            return await self.model_rpc.call(cost, record, feed, accuracy, query, replaced_by)

        repository = self.model_rpc.repository
        return await repository.use(reference, await repository.fresh_record(reference), answer)
