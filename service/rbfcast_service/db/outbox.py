"""The webhooks that wait to be delivered: the events that have a time at which they are due.

A sender leases some by putting that time a little ahead, so those of a sender that is killed soon come due again.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rbfcast_service.db.clock import EpochSeconds, Now
from rbfcast_service.db.events import DELIVERY_SECONDS, count_abandoned, fields_of
from rbfcast_service.db.tables import event_counter, events

_NOW = EpochSeconds(Now())
_AGE = _NOW - EpochSeconds(events.c.raised_at)
_IS_DUE = events.c.due <= _NOW
_IS_PENDING = events.c.due >= 0  # SQLite uses the index for this, and not for IS NOT NULL.
_ANY_DUE = sa.select(sa.exists().where(_IS_DUE))


@dataclass(frozen=True)
class Message:
    """An event on its way to the receiver."""

    number: int
    id: str
    type: str
    data: dict[str, Any]
    attempts: int  # that have failed
    is_last_attempt: bool


@dataclass(frozen=True)
class Backlog:
    """What has not reached the receiver."""

    pending: int
    oldest_seconds: float
    abandoned: int  # ever


@dataclass(frozen=True)
class Outbox:
    """Leases and settles webhooks. Every method blocks, and is one short transaction."""

    engine: sa.Engine

    def subscribe(self) -> None:
        """Have all processes queue a webhook for each event, from now until some days after the last such call."""
        with self.engine.begin() as connection:
            connection.execute(event_counter.update().values(webhooks_until=_NOW + DELIVERY_SECONDS))

    def lease(self, count: int, seconds: float) -> list[Message]:
        """Return messages that are due, and keep them from other senders. Those that failed least come first."""
        with self.engine.connect() as connection:
            if not connection.scalar(_ANY_DUE):
                return []
        order = events.c.attempts, events.c.number
        due = sa.select(events.c.number).where(_IS_DUE).order_by(*order).limit(count)
        update = _update_unlocked(due).values(due=_NOW + seconds)
        with self.engine.begin() as connection:
            rows = connection.execute(update.returning(events, _AGE.label("age"))).all()
        rows = sorted(rows, key=lambda row: (row.attempts, row.number))
        return [
            Message(row.number, row.id, row.type, fields_of(row), row.attempts, row.age > DELIVERY_SECONDS)
            for row in rows
        ]

    def settle(
        self,
        delivered: Collection[int],
        abandoned: Collection[int],
        retries: dict[int, float],
        held: Collection[int],
        seconds: float,
    ) -> None:
        """Record attempts, by the messages' numbers, and make the `held` ones due in `seconds`.

        `retries` has the seconds until the next attempt of each message that failed.
        """
        with self.engine.begin() as connection:
            if ended := [*delivered, *abandoned]:
                connection.execute(_update_pending(ended).values(due=None))
            for number, delay in retries.items():
                connection.execute(_update_pending([number]).values(due=_NOW + delay, attempts=events.c.attempts + 1))
            if held:
                connection.execute(_update_pending(held).values(due=_NOW + seconds))
            if abandoned:
                count_abandoned(connection, len(abandoned))


def backlog(connection: sa.Connection) -> Backlog:
    """Return how many webhooks wait, how long the oldest has, and how many were given up."""
    count, oldest = connection.execute(
        sa.select(sa.func.count(), sa.func.min(events.c.number + 0)).where(_IS_PENDING)
    ).one()
    age = connection.scalar(sa.select(_AGE).where(events.c.number == oldest)) if count else None
    return Backlog(count, age or 0, connection.execute(sa.select(event_counter.c.abandoned)).scalar_one())


def _update_pending(numbers: Collection[int]) -> sa.Update:
    return _update_unlocked(sa.select(events.c.number).where(events.c.number.in_(numbers), events.c.due.is_not(None)))


def _update_unlocked(numbers: sa.Select[int]) -> sa.Update:
    """Update these events, except any that another transaction is changing. At worst, such a one is sent again."""
    return events.update().where(events.c.number.in_(numbers.with_for_update(skip_locked=True)))
