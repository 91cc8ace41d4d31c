"""Running totals of ended jobs, by kind. They are kept apart from the models, so that a deletion lowers none."""

import math
from dataclasses import dataclass

import sqlalchemy as sa

from rbfcast_service.db import heartbeats, outbox, series_states
from rbfcast_service.db.database import upsert
from rbfcast_service.db.tables import backtest_totals, feeds, models, totals
from rbfcast_service.schemas.models import UNFINISHED
from rbfcast_service.schemas.submission import Kind

_BOUNDS = (0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 900.0, math.inf)
_SUCCEEDED = "succeeded"
_TOTALS: dict[Kind, sa.Table] = {"fit": totals, "backtest": backtest_totals}


@dataclass(frozen=True)
class JobCounts:
    """The counts and the durations of the jobs of one kind."""

    queued: int
    running: int
    succeeded: int
    failed: dict[str, int]  # by error code
    seconds: float  # of all that ended
    buckets: dict[float, int]  # upper bound in seconds -> ended jobs that took no longer


@dataclass(frozen=True)
class Statistics:
    """What `/health` and `/metrics` report of all workers and jobs."""

    workers: int  # slots of the living workers
    jobs: dict[Kind, JobCounts]
    stale: int  # models that have not been replaced

    @property
    def queued(self) -> int:
        """The number of queued jobs of all kinds."""
        return sum(tally.queued for tally in self.jobs.values())

    @property
    def running(self) -> int:
        """The number of running jobs of all kinds."""
        return sum(tally.running for tally in self.jobs.values())


@dataclass(frozen=True)
class Scrape:
    """All that `/metrics` reports from the database."""

    statistics: Statistics
    webhooks: outbox.Backlog
    series: list[tuple[str, series_states.SeriesState]]  # each with its model's name


def count_job(connection: sa.Connection, kind: Kind, error_code: str | None, seconds: float) -> None:
    """Add an ended job to the totals. Call in the transaction that ends it, so that it counts exactly once."""
    table = _TOTALS[kind]
    bound = next(bound for bound in _BOUNDS if seconds <= bound)
    insert = upsert(connection.engine, table).values(
        outcome=error_code or _SUCCEEDED, bound=str(bound), fits=1, seconds=seconds
    )
    added = {"fits": table.c.fits + 1, "seconds": table.c.seconds + seconds}
    connection.execute(insert.on_conflict_do_update(index_elements=table.primary_key, set_=added))


def read_statistics(engine: sa.Engine) -> Statistics:
    """Return the live slots, the jobs' counts and totals, and the number of stale models."""
    group = (models.c.status, models.c.kind)
    query = sa.select(*group, sa.func.count()).where(models.c.status.in_(UNFINISHED)).group_by(*group)
    with engine.connect() as connection:
        unfinished = {(kind, status): count for status, kind, count in connection.execute(query)}
        jobs = {kind: _tally(connection, kind, unfinished) for kind in _TOTALS}
        stale = connection.execute(
            sa.select(sa.func.count()).where(feeds.c.stale, feeds.c.successor.is_(None))
        ).scalar_one()
    return Statistics(sum(heartbeats.roster(engine).live.values()), jobs, stale)


def read_scrape(engine: sa.Engine) -> Scrape:
    """Return the statistics, the webhooks that wait, and the series that have gauges."""
    statistics = read_statistics(engine)
    with engine.connect() as connection:
        return Scrape(statistics, outbox.backlog(connection), series_states.shown(connection))


def _tally(connection: sa.Connection, kind: Kind, unfinished: dict[tuple[str, str], int]) -> JobCounts:
    rows = connection.execute(sa.select(_TOTALS[kind])).all()
    outcomes = {row.outcome: sum(other.fits for other in rows if other.outcome == row.outcome) for row in rows}
    return JobCounts(
        queued=unfinished.get((kind, "queued"), 0),
        running=unfinished.get((kind, "running"), 0),
        succeeded=outcomes.pop(_SUCCEEDED, 0),
        failed=outcomes,
        seconds=math.fsum(row.seconds for row in rows),
        buckets={bound: sum(row.fits for row in rows if float(row.bound) <= bound) for bound in _BOUNDS},
    )
