"""Queueing refits, on request or because a model has gone stale. A model has one under way at most."""

import logging
from contextlib import suppress
from functools import partial

from rbfcast.core.errors import InputError
from rbfcast.monitoring.refit_backoff import RefitBackoff
from rbfcast_service.compute.handlers import feeding
from rbfcast_service.db import feed_handover
from rbfcast_service.db.database import UNAVAILABLE, run_query
from rbfcast_service.errors import ModelNotFoundError, ServiceError
from rbfcast_service.schemas.feed import PANEL_REFIT, Feed, FeedUpdate
from rbfcast_service.schemas.models import UNFINISHED, ModelRecord
from rbfcast_service.schemas.submission import Submission
from rbfcast_service.services import costs
from rbfcast_service.services.ingest import IngestService
from rbfcast_service.services.model_rpc import ModelRpc

logger = logging.getLogger(__name__)


class RefitService:
    def __init__(self, model_rpc: ModelRpc, ingest: IngestService) -> None:
        self._model_rpc, self._repository, self._ingest = model_rpc, model_rpc.repository, ingest

    async def refit(self, record: ModelRecord, idempotency: tuple[str, str] | None = None) -> ModelRecord:
        """Of the model that has this one's feed now."""
        while True:
            record, feed = await self._ingest.opened(record)
            if under_way := await self._under_way(feed):
                return under_way
            if idempotency is None:  # a retry may find its model even when the queue is full
                await self._repository.require_room()
            begin = partial(
                feed_handover.begin, feed=feed, backoff=RefitBackoff(feed.points - record.input["points"], feed.wait)
            )
            with suppress(feed_handover.RefitConflictError):
                return await self._repository.submit(await self._submission(record, feed), idempotency, begin)

    async def refit_if_due(self, record: ModelRecord, feed: Feed, entry: FeedUpdate) -> None:
        """After readings that are stored, whose answer no failure here may spoil. The next ones try again."""
        backoff = RefitBackoff(entry.points - record.input["points"], feed.wait)
        if not (entry.wants_refit and backoff.allows_refit(record.options)):
            return
        with suppress(ServiceError, *UNAVAILABLE):
            try:
                if (await self._ingest.current(record))[0].id == record.id:
                    await self.refit(record)
            except InputError as error:
                logger.warning("Model %s is stale, and cannot be refitted (%s)", record.id, error.code)
                await run_query(self._model_rpc.feeds.postpone, record.id, backoff.wait_after_failure)

    async def _under_way(self, feed: Feed) -> ModelRecord | None:
        """One that has succeeded since the feed was read counts too."""
        with suppress(ModelNotFoundError):
            if feed.refit and (refit := await self._repository.record(feed.refit)).status in (*UNFINISHED, "succeeded"):
                return refit
        return None

    async def _submission(self, record: ModelRecord, feed: Feed) -> Submission:
        # A later fit of the name has started afresh, and keeps it.
        name = record.name if await self._repository.holds_name(record) else None
        if record.is_panel:  # Its data takes long to gather, so the job does that. Its result has the true report.
            read = record.input | {"points": feed.points, "repairs": []}
            return Submission(name, record.options, read, PANEL_REFIT + (feed.journal or b""))
        cost = costs.of_rows(record, min(feed.points, self._repository.settings.limits.points))
        return await self._model_rpc.call(cost, record, feed, feeding.refit_submission, name, record.options)
