"""How a feed passes from a model to its refit. Each function is a part of the transaction that changes the model."""

import sqlalchemy as sa

from rbfcast_service.errors import ServiceError
from rbfcast_service.feed import Feed
from rbfcast_service.store.tables import feeds, pages, receipts


class ForestalledError(ServiceError):
    """Another refit of this model was queued meanwhile."""


def begin(connection: sa.Connection, refit_id: str, feed: Feed, own_wait: int, refit_wait: int) -> None:
    """For a refit on the feed as it was at this revision."""
    unchanged = feeds.c.successor.is_(None), feeds.c.refit.is_not_distinct_from(feed.refit)
    if not connection.execute(_update(feed.model_id).where(*unchanged).values(refit=refit_id, wait=own_wait)).rowcount:
        raise ForestalledError
    origin = {"predecessor": feed.model_id, "since": feed.revision}
    connection.execute(feeds.insert().values(model_id=refit_id, points=feed.points, wait=refit_wait, **origin))


def take_over(connection: sa.Connection, model_id: str) -> None:
    """If this fit is a refit, it inherits the pages that have changed since it was queued, and the keys.

    The predecessor's revision rises, so a reading is either in those pages or is turned away to the successor.
    """
    own = connection.execute(sa.select(feeds.c.predecessor, feeds.c.since).where(feeds.c.model_id == model_id)).first()
    if own is None:
        return
    closing = _update(own.predecessor).where(feeds.c.successor.is_(None))
    closing = closing.values(successor=model_id, revision=feeds.c.revision + 1)
    if (last := connection.execute(closing.returning(feeds.c.revision, feeds.c.points)).first()) is None:
        return
    changed = sa.select(sa.literal(model_id), sa.true(), pages.c.number, pages.c.revision, sa.false(), pages.c.data)
    changed = changed.where(pages.c.model_id == own.predecessor, pages.c.revision > own.since)
    connection.execute(pages.insert().from_select(pages.c.keys(), changed))
    connection.execute(receipts.update().where(receipts.c.model_id == own.predecessor).values(model_id=model_id))
    backlog = last.revision > own.since + 1
    connection.execute(_update(model_id).values(revision=last.revision, points=last.points, backlog=backlog))


def step_aside(connection: sa.Connection, model_id: str) -> None:
    """Before a model is deleted: the one that it replaced leads on to its successor, or else takes readings again."""
    successor = connection.scalar(_update(model_id).values(refit=None).returning(feeds.c.successor))
    connection.execute(feeds.update().where(feeds.c.successor == model_id).values(successor=successor))


def _update(model_id: str) -> sa.Update:
    return feeds.update().where(feeds.c.model_id == model_id)
