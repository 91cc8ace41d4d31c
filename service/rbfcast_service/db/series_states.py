"""The staleness, the last score and the last alarm of single series, for events and for `/metrics`.

Every stale series has a row. Of a model's others only a bounded number do, so a write to a large panel touches few.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from rbfcast_service.db.clock import EpochSeconds, Now
from rbfcast_service.db.database import in_chunks
from rbfcast_service.db.events import Origin
from rbfcast_service.db.tables import events, feeds, models, series_states
from rbfcast_service.schemas.events import SeriesOutcome

KEPT_PER_MODEL = 200  # series that are not stale
SHOWN = 1000  # series of all models together
_ALARMING_SECONDS = 3600  # after an alarm, for which a series is shown before the stale ones


class SeriesState(NamedTuple):
    """One series' row."""

    item: str
    stale: bool = False
    position: int | None = None  # of the latest reading that has a score
    score: float | None = None
    alarmed_at: float | None = None  # when a reading last began or extended an anomaly, in seconds since 1970


_COLUMNS = [series_states.c[name] for name in SeriesState._fields]
_OF_MODEL = series_states.c.owner == sa.bindparam("model")
_NOT_STALE = _OF_MODEL, series_states.c.stale == sa.false()
_COUNT_NOT_STALE = sa.select(sa.func.count()).where(*_NOT_STALE)
_THESE = sa.select(*_COLUMNS).where(_OF_MODEL, series_states.c.item.in_(sa.bindparam("items", expanding=True)))
_THIS_SERIES = _OF_MODEL & (series_states.c.item == sa.bindparam("series"))
_UPDATE = series_states.update().where(_THIS_SERIES)
_NOW = sa.select(EpochSeconds(Now()))


def update(connection: sa.Connection, model_id: str, outcomes: Sequence[SeriesOutcome]) -> list[str]:
    """Store where a write left these series, and return those that went stale with it."""
    if not outcomes:
        return []
    model = {"model": model_id}
    before = dict[str, SeriesState]()
    for items in in_chunks([outcome.item for outcome in outcomes]):
        before |= {row.item: SeriesState(*row) for row in connection.execute(_THESE, model | {"items": items})}
    room = 0
    if len(before) < len(outcomes):
        room = KEPT_PER_MODEL - connection.execute(_COUNT_NOT_STALE, model).scalar_one()
    now = connection.scalar(_NOW) if any(outcome.anomalies for outcome in outcomes) else None
    after = {}
    for outcome in outcomes:
        if not outcome.points:  # Its every reading was taken back.
            continue
        if not (outcome.stale or outcome.anomalies or outcome.item in before):
            if room <= 0:
                continue
            room -= 1
        after[outcome.item] = _advanced(before.get(outcome.item) or SeriesState(outcome.item), outcome, now)
    _write(connection, model_id, before, after)
    if any(not state.stale and (item not in before or before[item].stale) for item, state in after.items()):
        _drop_surplus(connection, model_id)
    return [item for item, state in after.items() if state.stale and not (item in before and before[item].stale)]


def withdraw_alarms(connection: sa.Connection, origin: Origin, items: Iterable[str]) -> None:
    """Put the last alarm of series whose latest anomalies were deleted at the latest that each has left, if any."""
    latest = sa.select(EpochSeconds(sa.func.max(events.c.raised_at))).where(
        events.c.lineage == origin.lineage, events.c.item == series_states.c.item, events.c.type == "anomaly.began"
    )
    keys = [{"model": origin.id, "series": item} for item in items]
    connection.execute(_UPDATE.values(alarmed_at=latest.scalar_subquery()), keys)


def take_over(connection: sa.Connection, model_id: str, predecessor: str) -> None:
    """Give a refit the gauges of its predecessor's series, none of them stale."""
    states = sa.select(*_COLUMNS).where(_OF_MODEL).order_by(series_states.c.stale.desc()).limit(KEPT_PER_MODEL)
    rows = connection.execute(states, {"model": predecessor})
    _write(connection, model_id, {}, {row.item: SeriesState(*row)._replace(stale=False) for row in rows})
    # The stale ones stay, in case the refit is deleted and its predecessor goes on.
    connection.execute(series_states.delete().where(_OF_MODEL, ~series_states.c.stale), {"model": predecessor})


def shown(connection: sa.Connection) -> list[tuple[str, SeriesState]]:
    """Return the series that matter most, each with its model's name, or its id if no name means that model."""
    is_alarming = sa.func.coalesce(series_states.c.alarmed_at, 0) > EpochSeconds(Now()) - _ALARMING_SECONDS
    query = sa.select(series_states.c.owner, *_COLUMNS).join(feeds, feeds.c.model_id == series_states.c.owner)
    order = is_alarming.desc(), series_states.c.stale.desc(), series_states.c.owner, series_states.c.item
    rows = connection.execute(query.where(feeds.c.successor.is_(None)).order_by(*order).limit(SHOWN)).all()
    names = _names(connection, list({row.owner for row in rows}))
    return [(names.get(owner, owner), SeriesState(*state)) for owner, *state in rows]


def _names(connection: sa.Connection, model_ids: list[str]) -> dict[str, str]:
    """Return the name of each of these models that is the newest succeeded fit of its name."""
    newer = models.alias()
    is_superseded = sa.exists().where(
        newer.c.name == models.c.name,
        newer.c.status == "succeeded",
        newer.c.number > models.c.number,
        newer.c.kind + "" == "fit",
    )
    query = sa.select(models.c.id, models.c.name).where(models.c.id.in_(model_ids), models.c.name.is_not(None))
    return {row.id: row.name for row in connection.execute(query.where(~is_superseded))}


def _drop_surplus(connection: sa.Connection, model_id: str) -> None:
    """Delete the rows over the limit, oldest alarms first. The others stay, so that their gauges have no holes."""
    order = sa.func.coalesce(series_states.c.alarmed_at, 0).desc(), series_states.c.item.desc()
    surplus = sa.select(series_states.c.item).where(*_NOT_STALE).order_by(*order).offset(KEPT_PER_MODEL)
    delete = series_states.delete().where(_OF_MODEL, series_states.c.item.in_(surplus.correlate(None)))
    connection.execute(delete, {"model": model_id})


def _advanced(state: SeriesState, outcome: SeriesOutcome, now: float | None) -> SeriesState:
    """Return a series' state after a write. A late reading's score is not the last."""
    position, score = state.position, state.score
    if position is not None and position >= outcome.points:
        position, score = None, None
    if outcome.position is not None and outcome.position >= (position or 0):
        position, score = outcome.position, outcome.score
    return SeriesState(state.item, outcome.stale, position, score, now if outcome.anomalies else state.alarmed_at)


def _write(
    connection: sa.Connection, model_id: str, before: dict[str, SeriesState], after: dict[str, SeriesState]
) -> None:
    if dropped := [{"model": model_id, "series": item} for item in before if item not in after]:
        connection.execute(series_states.delete().where(_THIS_SERIES), dropped)
    if added := [{"owner": model_id, **state._asdict()} for item, state in after.items() if item not in before]:
        connection.execute(series_states.insert(), added)
    changed = [state for item, state in after.items() if before.get(item, state) != state]
    if changed:
        connection.execute(_UPDATE, [_changes_of(model_id, state) for state in changed])


def _changes_of(model_id: str, state: SeriesState) -> dict[str, object]:
    """Return the parameters that update a series' row, and leave its key as it is."""
    values = state._asdict()
    return {"model": model_id, "series": values.pop("item"), **values}
