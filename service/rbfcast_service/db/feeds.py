"""Models' feeds. A writer works from one revision, and its change counts only if that is still the latest."""

from dataclasses import asdict, dataclass, fields

import sqlalchemy as sa

from rbfcast_service.db import ballast, feed_events, feed_handover
from rbfcast_service.db.clock import EpochSeconds, Now
from rbfcast_service.db.database import upsert
from rbfcast_service.db.tables import feeds, pages, receipts
from rbfcast_service.errors import ModelNotFoundError
from rbfcast_service.schemas.feed import PAGE_ROWS, Cut, Feed, FeedSlice, FeedUpdate, IdempotencyRecord

_KEPT_KEYS = 100_000  # revisions for which a key is remembered
_UPKEEP_INTERVAL = 256  # revisions, or new pages, between two prunings of keys or checks of the ballast
_LARGE_PAGE = 2**17  # bytes, as a panel's part may have

_FEED = sa.select(*(feeds.c[field.name] for field in fields(Feed))).where(feeds.c.model_id == sa.bindparam("id"))
_PAGES = sa.select(pages.c.number, pages.c.data).where(
    pages.c.model_id == sa.bindparam("id"), pages.c.inherited == sa.bindparam("inherited", False)
)
_SPAN = _PAGES.where(pages.c.number >= sa.bindparam("first"), pages.c.number < sa.bindparam("end"))
_ALARMED = _PAGES.where(pages.c.alarmed == sa.true())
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

    def feed_slice(self, feed: Feed, first: int, end: int | None, with_alarms: bool = False) -> FeedSlice:
        """Return the feed's state with its pages from `first` up to `end`, or to the last.

        The pages may be newer than the state, but only by readings that a later revision has.
        """
        end = None if end is None or end >= feed.extent else end
        found = self._pages(_ALARMED, {"id": feed.model_id}) if with_alarms else {}
        found |= self._pages(_SPAN, {"id": feed.model_id, "first": first, "end": feed.extent if end is None else end})
        return FeedSlice(feed.journal, first, end, found, with_alarms)

    def likely_slice(self, feed: Feed) -> FeedSlice:
        """Return the pages that most requests need: the latest, or those that a refit has yet to take in."""
        if feed.backlog:
            return FeedSlice(pages=self._pages(_PAGES, {"id": feed.model_id, "inherited": True}))
        return self.feed_slice(feed, feed.recent, feed.points // PAGE_ROWS + 2) if feed.journal else FeedSlice()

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
        extent = max([feed.extent, *(page.number + 1 for page in update.pages)])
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
            if extent // _UPKEEP_INTERVAL > feed.extent // _UPKEEP_INTERVAL or any(
                len(page.data) > _LARGE_PAGE for page in update.pages
            ):
                ballast.cover(connection, model_id)
            raised = feed_events.record_readings(connection, model_id, update.outcomes)
        feed_events.log(raised)
        return True

    def shorten(self, feed: Feed, cut: Cut, writer: str) -> bool:
        """Store the removal of readings as the feed's next revision. Return False where `write` would."""
        extent = max([cut.extent or feed.extent, *(page.number + 1 for page in cut.entry.pages)])
        with self.engine.begin() as connection:
            if not self._advance(connection, feed, cut.entry, writer, extent=extent, shortened=feed.revision + 1):
                return False
            feed_handover.refuse_during_refit(connection, feed.model_id)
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
        if update.pages:
            insert = upsert(self.engine, pages)
            fresh = {name: insert.excluded[name] for name in ("revision", "alarmed", "data")}
            rows = [
                vars(page) | {"model_id": model_id, "revision": revision, "inherited": False} for page in update.pages
            ]
            connection.execute(insert.on_conflict_do_update(index_elements=pages.primary_key, set_=fresh), rows)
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

    def _pages(self, query: sa.Select[int, bytes], parameters: dict[str, object]) -> dict[int, bytes]:
        with self.engine.connect() as connection:
            return {number: bytes(data) for number, data in connection.execute(query, parameters)}
