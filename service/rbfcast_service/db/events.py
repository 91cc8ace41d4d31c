"""The log of events. Each is stored in the transaction that causes it, and is also the outbox of its webhook.

Events are numbered from one counter row, which a writer keeps locked until it commits. So they become visible in the
order of their numbers, and a reader who goes on from the last number that it saw misses none. With a sequence, a slow
transaction could commit a lower number afterwards.
"""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rbfcast.core.notices import Notice
from rbfcast_service.db import ballast
from rbfcast_service.db.clock import EpochSeconds, Now
from rbfcast_service.db.lineages import LINEAGE, lineages_of
from rbfcast_service.db.records import not_found_error
from rbfcast_service.db.tables import event_counter, events, feeds, in_utc, models
from rbfcast_service.schemas.events import NO_ITEM, EventType, RaisedAnomaliesQuery, RaisedAnomaly, RaisedAnomalyPage

logger = logging.getLogger(__name__)

KEPT_EVENTS = 100_000
DELIVERY_SECONDS = 7 * 24 * 3600  # for which a webhook is tried, and its event is kept beyond that limit
_PRUNING_INTERVAL = 1000  # events

Row = sa.Row[*tuple[Any, ...]]

# Numbers keep up with the clock, so that those after a restore are above any cursor from after the backup.
_MILLISECONDS = sa.cast(1000 * EpochSeconds(Now()), sa.BigInteger)
_LAST_NUMBER = sa.case((event_counter.c.last_number < _MILLISECONDS, _MILLISECONDS), else_=event_counter.c.last_number)
_TAKE_NUMBERS = (
    event_counter.update()
    .values(last_number=_LAST_NUMBER + sa.bindparam("count"), raised=event_counter.c.raised + sa.bindparam("count"))
    .returning(event_counter.c.last_number, event_counter.c.raised, event_counter.c.webhooks_until, Now())
)


@dataclass(frozen=True)
class Origin:
    """The model that raises an event."""

    id: str
    name: str | None
    lineage: str


@dataclass(frozen=True)
class NewEvent:
    """An event that is yet to be stored. Only an anomaly has positions and a score."""

    type: EventType
    item: str = NO_ITEM
    details: dict[str, Any] = field(default_factory=dict)
    first_position: int | None = None
    last_position: int | None = None
    score: float | None = None


def origin_of(connection: sa.Connection, model_id: str) -> Origin | None:
    """Return a fit as the origin of events, or None if there is no such fit."""
    query = sa.select(models.c.id, models.c.name, LINEAGE).where(models.c.id == model_id, models.c.kind == "fit")
    row = connection.execute(query).first()
    return Origin(*row) if row else None


def append(connection: sa.Connection, origin: Origin, new_events: Sequence[NewEvent]) -> None:
    """Store events. Call last in a transaction: all others that raise any wait for its end."""
    if not new_events:
        return
    last, raised, webhooks_until, now = connection.execute(_TAKE_NUMBERS, {"count": len(new_events)}).one()
    now = in_utc(now)
    due = now.timestamp() if now.timestamp() < webhooks_until else None
    shared = {"raised_at": now, "owner": origin.id, "lineage": origin.lineage, "due": due}
    named = {"model": origin.id, "name": origin.name}
    rows = [
        vars(event) | shared | {"number": number, "id": f"msg_{uuid.uuid4().hex}", "details": named | event.details}
        for number, event in enumerate(new_events, last - len(new_events) + 1)
    ]
    connection.execute(events.insert(), rows)
    if raised // _PRUNING_INTERVAL > (raised - len(new_events)) // _PRUNING_INTERVAL:
        _prune(connection, now)
        ballast.cover(connection, origin.id)


def raise_fit_ended(connection: sa.Connection, job_id: str, error: Notice | None) -> None:
    """Store the event of a fit's end. A job of another kind raises none."""
    if (origin := origin_of(connection, job_id)) is None:
        return
    refit_of = connection.scalar(sa.select(feeds.c.predecessor).where(feeds.c.model_id == job_id))
    details = {"refit_of": refit_of, "error": asdict(error) if error else None}
    append(connection, origin, [NewEvent("fit.failed" if error else "fit.succeeded", details=details)])


def before_delete(connection: sa.Connection, model_id: str) -> None:
    """Leave a model's events to the refit that has its readings. With no such refit, they go with the model."""
    if successor := connection.scalar(sa.select(feeds.c.successor).where(feeds.c.model_id == model_id)):
        connection.execute(events.update().where(events.c.owner == model_id).values(owner=successor))


def count_abandoned(connection: sa.Connection, count: int) -> None:
    """Count webhooks that will never be delivered."""
    connection.execute(event_counter.update().values(abandoned=event_counter.c.abandoned + count))


def list_anomalies(engine: sa.Engine, query: RaisedAnomaliesQuery) -> RaisedAnomalyPage:
    """Return a page of the anomalies of all models, in the order in which they were raised."""
    select = sa.select(events).where(events.c.number > query.after, events.c.type == "anomaly.began")
    if query.since is not None:
        select = select.where(events.c.raised_at >= _in_utc_clipped(query.since))
    with engine.connect() as connection:
        if query.model is not None:
            if connection.execute(lineages_of(query.model).limit(1)).first() is None:
                raise not_found_error(query.model)
            select = select.where(events.c.lineage.in_(lineages_of(query.model)))
        rows = connection.execute(select.order_by(events.c.number).limit(query.limit)).all()
    items = [RaisedAnomaly.model_validate(fields_of(row)) for row in rows]
    return RaisedAnomalyPage(items=items, next=items[-1].number if items else None)


def fields_of(event: Row) -> dict[str, Any]:
    """Return what users are told of a stored event."""
    fields = {"id": event.id, "number": event.number, "raised_at": in_utc(event.raised_at), **event.details}
    fields["item"] = event.item or None
    if event.first_position is not None:
        fields |= {"start": event.first_position, "end": event.last_position, "score": event.score}
    return fields


def _in_utc_clipped(moment: datetime) -> datetime:
    """Return a caller's time in UTC. At the calendar's ends, the conversion would overflow."""
    year = min(max(moment.year, 1970), 9998)
    return in_utc(moment) if year == moment.year else datetime(year, 1, 1, tzinfo=UTC)


def _prune(connection: sa.Connection, now: datetime) -> None:
    """Delete all but the newest events, except those whose webhooks are still being tried."""
    newest_dropped = sa.select(events.c.number).order_by(events.c.number.desc()).offset(KEPT_EVENTS).limit(1)
    if (limit := connection.scalar(newest_dropped)) is None:
        return
    is_expired = events.c.raised_at < datetime.fromtimestamp(now.timestamp() - DELIVERY_SECONDS, UTC)
    old = sa.select(events.c.number).where(events.c.number <= limit, events.c.due.is_(None) | is_expired)
    # Whoever has a row locked may be waiting for the counter.
    delete = events.delete().where(events.c.number.in_(old.with_for_update(skip_locked=True)))
    if undelivered := sum(due is not None for due in connection.scalars(delete.returning(events.c.due))):
        count_abandoned(connection, undelivered)
        logger.error("Gave up on %d old webhooks, which no process delivered", undelivered)
