"""Models' feeds. A writer works from one revision, and its change counts only if that is still the latest."""

from dataclasses import asdict, dataclass, fields

import sqlalchemy as sa

from rbfcast.core.options.limits import PAGE_ROWS
from rbfcast_service.db import ballast, feed_events, feed_handover
from rbfcast_service.db.clock import EpochSeconds, Now
from rbfcast_service.db.database import upsert
from rbfcast_service.db.stored_parts import StoredParts
from rbfcast_service.db.tables import feeds, pages, receipts
from rbfcast_service.errors import ModelNotFoundError
from rbfcast_service.schemas.events import NO_ITEM
from rbfcast_service.schemas.feed import Cut, Feed, FeedSlice, FeedUpdate, IdempotencyRecord

_KEPT_KEYS = 100_000  # revisions for which a key is remembered
_UPKEEP_INTERVAL = 256  # revisions, or new pages, between two prunings of keys or checks of the ballast
_UPKEEP_SHARE_BITS = 5  # A large feed has its ballast checked whenever it has grown by a 16th to a 32nd.

_FEED = sa.select(*(feeds.c[field.name] for field in fields(Feed))).where(feeds.c.model_id == sa.bindparam("id"))
_DELETE_PAGE = pages.delete().where(
    pages.c.model_id == sa.bindparam("id"),
    pages.c.inherited == sa.false(),
    pages.c.item == sa.bindparam("key"),
    pages.c.number == sa.bindparam("page"),
)
_IDEMPOTENCY_RECORD = sa.select(receipts.c.fingerprint, receipts.c.points, receipts.c.remarks).where(
    receipts.c.model_id == sa.bindparam("id"),
    receipts.c.key.in_(sa.bindparam("keys", expanding=True)),
    receipts.c.revision <= sa.bindparam("seen"),
)
_UNCLAIMED = (feeds.c.claim == sa.bindparam("writer")) | (feeds.c.claimed_until < EpochSeconds(Now()))
_CHANGE = feeds.update().where(feeds.c.model_id == sa.bindparam("id"), _UNCLAIMED)
_ADVANCE = _CHANGE.where(feeds.c.revision == sa.bindparam("seen"))


@dataclass(frozen=True)
class FeedStore:
    """Reads and writes feeds. Every method blocks, and is one short transaction."""

    engine: sa.Engine

    def get(self, model_id: str) -> Feed | None:
        """Return a model's feed, or None if it has none."""
        with self.engine.connect() as connection:
            row = connection.execute(_FEED, {"id": model_id}).first()
        return Feed(*row) if row else None

    def open(self, model_id: str, points: int) -> None:
        """Give a model an empty feed after its `points` training values, unless it has one."""
        insert = upsert(self.engine, feeds).values(model_id=model_id, points=points).on_conflict_do_nothing()
        try:
            with self.engine.begin() as connection:
                connection.execute(insert)
        except sa.exc.IntegrityError:
            raise ModelNotFoundError(f"model {model_id} was deleted meanwhile") from None

    def likely_slice(self, feed: Feed) -> FeedSlice:
        """Return the feed's state with its latest pages.

        The pages may be newer than the state, but only by readings that a later revision has.
        """
        if feed.journal is None:
            return FeedSlice()
        end = min(feed.extent, feed.points // PAGE_ROWS + 2)
        found = StoredParts(self.engine, feed.model_id).pages([(NO_ITEM, feed.recent, end)])
        return FeedSlice(feed.journal, feed.recent, end if end < feed.extent else None, found.get(NO_ITEM, {}))

    def idempotency_record(self, feed: Feed, keys: list[str]) -> IdempotencyRecord | None:
        """Return this revision's record of any of these keys."""
        parameters = {"id": feed.model_id, "keys": keys, "seen": feed.revision}
        with self.engine.connect() as connection:
            row = connection.execute(_IDEMPOTENCY_RECORD, parameters).first()
        return row and IdempotencyRecord(*row)

    def write(
        self, feed: Feed, update: FeedUpdate, writer: str, idempotency: tuple[str, IdempotencyRecord] | None = None
    ) -> bool:
        """Store an update as the feed's next revision, with the request's idempotency key and record.

        Return False, with nothing written, if the feed has moved on or another writer has claimed it.
        """
        model_id = feed.model_id
        revision = feed.revision + 1
        extent = _extent_after(update, feed.extent)
        with self.engine.begin() as connection:
            if not self._advance(connection, feed, update, writer, extent=extent):
                return False
            if idempotency is not None:
                key, record = idempotency
                row = {"model_id": model_id, "revision": revision, "key": key}
                connection.execute(receipts.insert(), row | asdict(record))
            if feed.backlog:
                connection.execute(pages.delete().where(pages.c.model_id == model_id, pages.c.inherited))
            if revision % _UPKEEP_INTERVAL == 0:
                old = receipts.c.revision <= revision - _KEPT_KEYS
                connection.execute(receipts.delete().where(receipts.c.model_id == model_id, old))
            step = max(_UPKEEP_INTERVAL, 2 ** (extent.bit_length() - _UPKEEP_SHARE_BITS))
            if extent // step > feed.extent // step:
                ballast.cover(connection, model_id)
            raised = feed_events.record_readings(connection, model_id, update.outcomes)
        feed_events.log(raised)
        return True

    def shorten(self, feed: Feed, cut: Cut, writer: str) -> bool:
        """Store the removal of readings as the feed's next revision. Return False where `write` would."""
        extent = _extent_after(cut.entry, cut.extent or feed.extent)
        with self.engine.begin() as connection:
            if not self._advance(connection, feed, cut.entry, writer, extent=extent, shortened=feed.revision + 1):
                return False
            feed_handover.refuse_during_refit(connection, feed.model_id)
            if cut.extent is not None:
                connection.execute(pages.delete().where(pages.c.model_id == feed.model_id, pages.c.number >= extent))
            raised = feed_events.record_taking_back(connection, feed.model_id, cut.entry.outcomes)
        feed_events.log(raised)
        return True

    def _advance(self, connection: sa.Connection, feed: Feed, update: FeedUpdate, writer: str, **columns: int) -> bool:
        """Make the update the next revision, with these other columns, if the feed's is still the latest."""
        model_id = feed.model_id
        revision = feed.revision + 1
        conditions = {"id": model_id, "seen": feed.revision, "writer": writer}
        head = {"journal": update.journal, "points": update.points, "stale": update.stale, "recent": update.recent}
        head |= {"revision": revision, "backlog": False, "claim": None, "claimed_until": 0, **columns}
        if not connection.execute(_ADVANCE, conditions | head).rowcount:
            return False
        if written := [page for page in update.pages if page.data is not None]:
            insert = upsert(self.engine, pages)
            fresh = {name: insert.excluded[name] for name in ("revision", "alarmed", "data")}
            shared = {"model_id": model_id, "revision": revision, "inherited": False}
            rows = [vars(page) | shared for page in written]
            connection.execute(insert.on_conflict_do_update(index_elements=pages.primary_key, set_=fresh), rows)
        if gone := [page for page in update.pages if page.data is None]:
            keys = [{"id": model_id, "key": page.item, "page": page.number} for page in gone]
            connection.execute(_DELETE_PAGE, keys)
        return True

    def claim(self, model_id: str, writer: str, seconds: float) -> bool:
        """Keep other writers out until this one has written, or for `seconds`. Return whether the claim holds.

        Without claims, quick writers would always be first.
        """
        claim = _CHANGE.values(claim=writer, claimed_until=EpochSeconds(Now()) + seconds)
        with self.engine.begin() as connection:
            return bool(connection.execute(claim, {"id": model_id, "writer": writer}).rowcount)

    def postpone(self, model_id: str, wait: int) -> None:
        """Set the number of readings that must come before an automatic refit."""
        with self.engine.begin() as connection:
            connection.execute(feeds.update().where(feeds.c.model_id == model_id).values(wait=wait))


def _extent_after(update: FeedUpdate, extent: int) -> int:
    return max(extent, update.extent, *(page.number + 1 for page in update.pages))
