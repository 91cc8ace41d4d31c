"""Running totals of ended fits. They are kept apart from the models, so that a deletion lowers none."""

import math
from dataclasses import dataclass

import sqlalchemy as sa

from rbfcast_service.schemas import UNFINISHED
from rbfcast_service.store import heartbeats
from rbfcast_service.store.database import upsert
from rbfcast_service.store.tables import models, totals

_BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, math.inf)
_SUCCEEDED = "succeeded"


@dataclass(frozen=True)
class Statistics:
    queued: int
    running: int
    workers: int  # fit slots of the living workers
    succeeded: int
    failed: dict[str, int]  # by error code
    fit_seconds: float  # of all ended fits
    fit_buckets: dict[float, int]  # upper bound in seconds -> ended fits that took no longer


def count_fit(connection: sa.Connection, error_code: str | None, seconds: float) -> None:
    """Call in the transaction that ends the fit, so that it counts exactly once."""
    bound = next(bound for bound in _BOUNDS if seconds <= bound)
    insert = upsert(connection.engine, totals).values(
        outcome=error_code or _SUCCEEDED, bound=str(bound), fits=1, seconds=seconds
    )
    added = {"fits": totals.c.fits + 1, "seconds": totals.c.seconds + seconds}
    connection.execute(insert.on_conflict_do_update(index_elements=totals.primary_key, set_=added))


def read_statistics(engine: sa.Engine) -> Statistics:
    query = sa.select(models.c.status, sa.func.count()).where(models.c.status.in_(UNFINISHED)).group_by("status")
    with engine.connect() as connection:
        unfinished = dict(connection.execute(query).all())
        rows = connection.execute(sa.select(totals)).all()
    outcomes = {row.outcome: sum(other.fits for other in rows if other.outcome == row.outcome) for row in rows}
    return Statistics(
        queued=unfinished.get("queued", 0),
        running=unfinished.get("running", 0),
        workers=sum(heartbeats.roster(engine).live.values()),
        succeeded=outcomes.pop(_SUCCEEDED, 0),
        failed=outcomes,
        fit_seconds=math.fsum(row.seconds for row in rows),
        fit_buckets={bound: sum(row.fits for row in rows if float(row.bound) <= bound) for bound in _BOUNDS},
    )
