"""How a feed passes from a model to its refit. Each function is a part of the transaction that changes the model."""

import sqlalchemy as sa

from rbfcast.monitoring.refit_backoff import RefitBackoff
from rbfcast_service.db import series_states
from rbfcast_service.db.tables import blobs, feeds, models, pages, receipts
from rbfcast_service.errors import RefitUnderWayError, ServiceError
from rbfcast_service.schemas.feed import PANEL_REFIT, Feed
from rbfcast_service.schemas.models import UNFINISHED


class RefitConflictError(ServiceError):
    """Another refit of this model was queued meanwhile, or readings that this one has were taken back."""


def begin(connection: sa.Connection, refit_id: str, feed: Feed, backoff: RefitBackoff) -> None:
    """Record that a refit was queued on the feed as it is at this revision, and give the refit its own feed."""
    unchanged = _update(feed.model_id).where(
        feeds.c.successor.is_(None), feeds.c.refit.is_not_distinct_from(feed.refit), feeds.c.shortened <= feed.revision
    )
    if not connection.execute(unchanged.values(refit=refit_id, wait=backoff.wait_after_failure)).rowcount:
        raise RefitConflictError
    refit_feed = {
        "points": feed.points,
        "predecessor": feed.model_id,
        "since": feed.revision,
        "wait": backoff.wait_of_successor,
    }
    connection.execute(feeds.insert().values(model_id=refit_id, **refit_feed))


def take_over(connection: sa.Connection, model_id: str) -> None:
    """Hand the predecessor's feed to this fit, if it is a refit.

    It inherits the pages that have changed since it was queued, the idempotency keys and the gauges. The predecessor's
    revision rises, so a reading is either in those pages or is turned away to the successor.
    """
    feed = connection.execute(sa.select(feeds.c.predecessor, feeds.c.since).where(feeds.c.model_id == model_id)).first()
    if feed is None:
        return
    connection.execute(blobs.delete().where(blobs.c.model_id == model_id, blobs.c.kind == "predecessor"))
    closing = _update(feed.predecessor).where(feeds.c.successor.is_(None))
    closing = closing.values(successor=model_id, revision=feeds.c.revision + 1)
    if (last := connection.execute(closing.returning(feeds.c.revision, feeds.c.points)).first()) is None:
        return
    _inherit_pages(connection, model_id, pages.c.model_id == feed.predecessor, pages.c.revision > feed.since)
    connection.execute(receipts.update().where(receipts.c.model_id == feed.predecessor).values(model_id=model_id))
    series_states.take_over(connection, model_id, feed.predecessor)
    backlog = last.revision > feed.since + 1
    connection.execute(_update(model_id).values(revision=last.revision, points=last.points, backlog=backlog))


def refuse_during_refit(connection: sa.Connection, model_id: str) -> None:
    """Raise if a refit is under way, since it would bring back readings that are being taken back.

    Call with the feed's row locked.
    """
    refit = sa.select(feeds.c.refit).where(feeds.c.model_id == model_id).scalar_subquery()
    if found := connection.scalar(sa.select(models.c.id).where(models.c.id == refit, models.c.status.in_(UNFINISHED))):
        raise RefitUnderWayError(f"a refit on these readings is under way; DELETE /models/{found} first")


def before_delete(connection: sa.Connection, model_id: str) -> None:
    """Relink the feeds around a model that is about to be deleted.

    A refit that is under way takes over at once, so that it lacks no reading. The model that this one replaced leads
    on to the successor, or else takes readings again, with its idempotency keys.
    """
    feed = connection.execute(_update(model_id).values(claim=None).returning(feeds.c.refit, feeds.c.successor)).first()
    if feed is None:
        return
    successor = feed.successor
    if connection.scalar(sa.select(models.c.status).where(models.c.id == feed.refit)) in UNFINISHED:
        successor = feed.refit
        take_over(connection, successor)
        _leave_data_to_refit(connection, model_id, successor)
    relink = feeds.update().where(feeds.c.successor == model_id).values(successor=successor)
    if (
        predecessor := connection.execute(relink.returning(feeds.c.model_id, feeds.c.revision)).first()
    ) and not successor:
        its_keys = receipts.c.model_id == model_id, receipts.c.revision <= predecessor.revision
        connection.execute(receipts.update().where(*its_keys).values(model_id=predecessor.model_id))


def _leave_data_to_refit(connection: sa.Connection, model_id: str, refit_id: str) -> None:
    """Give a panel's refit, whose job reads the panel itself, the file and the pages that it has not inherited."""
    start = sa.select(sa.func.substr(blobs.c.data, 1, len(PANEL_REFIT), type_=sa.LargeBinary))
    if connection.scalar(start.where(blobs.c.model_id == refit_id, blobs.c.kind == "series")) != PANEL_REFIT:
        return
    file = blobs.update().where(blobs.c.model_id == model_id, blobs.c.kind == "model")
    connection.execute(file.values(model_id=refit_id, kind="predecessor"))
    since = sa.select(feeds.c.since).where(feeds.c.model_id == refit_id).scalar_subquery()
    older = pages.update().where(pages.c.model_id == model_id, pages.c.revision <= since)
    connection.execute(older.values(model_id=refit_id, inherited=True))
    connection.execute(_update(refit_id).values(backlog=True))  # Taking them in changes nothing, and deletes them.


def _inherit_pages(connection: sa.Connection, refit_id: str, *conditions: sa.ColumnElement[bool]) -> None:
    """Copy the pages that meet the conditions to a refit, as inherited."""
    changed = {"model_id": sa.literal(refit_id), "inherited": sa.true(), "alarmed": sa.false()}
    copies = sa.select(*(changed.get(column.name, column) for column in pages.c)).where(*conditions)
    connection.execute(pages.insert().from_select(pages.c.keys(), copies))


def _update(model_id: str) -> sa.Update:
    return feeds.update().where(feeds.c.model_id == model_id)
