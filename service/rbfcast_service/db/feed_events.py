"""The events that writes to a feed raise, extend and withdraw. Call with the feed's row locked."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from rbfcast_service.db import series_states
from rbfcast_service.db.database import in_chunks
from rbfcast_service.db.events import NewEvent, Origin, Row, append, origin_of
from rbfcast_service.db.tables import events
from rbfcast_service.schemas.events import SeriesOutcome

logger = logging.getLogger(__name__)

_LOGGED_EVENTS = 100  # of one write

_SPANS = sa.select(events.c.number, events.c.item, events.c.first_position, events.c.last_position, events.c.score)
_REACHING = _SPANS.where(
    events.c.lineage == sa.bindparam("lineage"),
    events.c.item.in_(sa.bindparam("items", expanding=True)),
    events.c.last_position >= sa.bindparam("position"),
)
_THIS_EVENT = events.c.number == sa.bindparam("event")


@dataclass(frozen=True)
class Raised:
    """The events that one write raised."""

    origin: Origin
    events: list[NewEvent]


def record_readings(connection: sa.Connection, model_id: str, outcomes: Sequence[SeriesOutcome]) -> Raised | None:
    """Store what a batch of readings did to its series. Call last in its transaction, and `log` the result after."""
    newly_stale = series_states.update(connection, model_id, outcomes)
    alarmed = [outcome for outcome in outcomes if outcome.anomalies]
    if not (alarmed or newly_stale) or (origin := origin_of(connection, model_id)) is None:
        return None
    new_events = _extend_or_begin(connection, origin, alarmed)
    new_events += [NewEvent("model.stale", item) for item in newly_stale]
    append(connection, origin, new_events)
    return Raised(origin, new_events)


def record_taking_back(connection: sa.Connection, model_id: str, outcomes: Sequence[SeriesOutcome]) -> Raised | None:
    """Delete the anomalies that began in readings which were taken back, and shorten those that reached into them."""
    if not outcomes or (origin := origin_of(connection, model_id)) is None:
        return None
    ends = {outcome.item: outcome.points for outcome in outcomes}
    reaching = [event for event in _reaching(connection, origin, ends) if event.last_position >= ends[event.item]]
    if gone := [event for event in reaching if event.first_position >= ends[event.item]]:
        connection.execute(events.delete().where(_THIS_EVENT), [{"event": event.number} for event in gone])
        series_states.withdraw_alarms(connection, origin, {event.item for event in gone})
    cut = [event for event in reaching if event.first_position < ends[event.item]]
    if cut:
        shortened = [{"event": event.number, "last_position": ends[event.item] - 1} for event in cut]
        connection.execute(events.update().where(_THIS_EVENT), shortened)
    return record_readings(connection, model_id, outcomes)


def log(raised: Raised | None) -> None:
    """Write a line for each event. Names and ids are quoted, so that none can pass for a line of its own."""
    if raised is None:
        return
    origin = raised.origin
    for event in raised.events[:_LOGGED_EVENTS]:
        series = f"name={origin.name!r} item={event.item or None!r}"
        if event.type == "model.stale":
            logger.warning("Model %s is stale: %s", origin.id, series)
        else:
            reading = f"time={event.details['timestamp']} position={event.first_position} score={event.score:.1f}"
            logger.warning("Model %s: an anomaly began: %s %s", origin.id, series, reading)
    if (more := len(raised.events) - _LOGGED_EVENTS) > 0:
        logger.warning("Model %s: the same readings raised %d more events", origin.id, more)


def _extend_or_begin(connection: sa.Connection, origin: Origin, alarmed: list[SeriesOutcome]) -> list[NewEvent]:
    """Extend each stored anomaly that one of these overlaps, and return the others as new events."""
    starts = {outcome.item: min(anomaly["start"] for anomaly in outcome.anomalies) for outcome in alarmed}
    stored = defaultdict[str, list[Row]](list)
    for event in _reaching(connection, origin, starts):
        stored[event.item].append(event)
    new_events = []
    extended = []
    for outcome in alarmed:
        for anomaly in outcome.anomalies:
            start, end, score = anomaly["start"], anomaly["end"], anomaly["score"]
            same = [
                event for event in stored[outcome.item] if event.first_position <= end and start <= event.last_position
            ]
            if same:
                latest = max(same, key=lambda event: event.last_position)
                grown = {"last_position": max(end, latest.last_position), "score": max(score, latest.score)}
                extended.append({"event": latest.number, **grown})
            else:
                details = {"timestamp": anomaly["timestamp"]}
                new_events.append(NewEvent("anomaly.began", outcome.item, details, start, end, score))
    if extended:
        connection.execute(events.update().where(_THIS_EVENT), extended)
    return new_events


def _reaching(connection: sa.Connection, origin: Origin, positions: dict[str, int]) -> list[Row]:
    """Return the stored anomalies of these series: at least all that reach the position given for each."""
    found: list[Row] = []
    for items in in_chunks(sorted(positions, key=positions.__getitem__)):
        parameters = {"lineage": origin.lineage, "items": items, "position": positions[items[0]]}
        found += connection.execute(_REACHING, parameters)
    return found
