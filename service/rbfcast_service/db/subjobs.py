"""Fits that are split into parts, and an assembly after those. Each is a job with a row of its own, as a fit is.

They are `held` at first, and only as many are queued as there are slots. So every worker has one, and a fit that comes
later waits for one part at most. The fit itself has no job meanwhile, and its end or its deletion removes them.
A panel's backtest is split likewise, and each of its parts is a fit that may be split in turn.

A large panel's fit has rounds of planning first. Their steps have the round's name in their ids, as `fit.training-1`,
and the assembly of each replaces them with the next ones.
"""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from rbfcast.core.notices import Notice
from rbfcast_service.db import heartbeats
from rbfcast_service.db.blobs import new_blob
from rbfcast_service.db.clock import Now
from rbfcast_service.db.job_states import Enqueue, remove_steps
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.records import NO_INPUT, QUEUED
from rbfcast_service.db.tables import models
from rbfcast_service.schemas.models import UNFINISHED

_PLANNING = 0.05  # a fit's progress during its rounds of planning
_PLANNED = 0.1  # once it is split into shards
_FITTED = 0.95  # and once its parts have ended

_Child = sa.Row[str, str, str, dict[str, str] | None]


@dataclass(frozen=True)
class Subjobs:
    """Stores the parts and the assembly of a split fit, and queues each when it is due."""

    store: ModelStore
    enqueue: Enqueue

    def split(self, job_id: str, head: bytes, tasks: list[bytes], round: str = "") -> bool:
        """Store a part for each task, and an assembly for `head`. Return False if the fit has ended.

        The job is the fit, or the assembly of its latest round. A fit that it has already split stays as it is.
        """
        model_id = parent_of(job_id) if round_of(job_id) else job_id
        with self.store.engine.begin() as connection:
            if (options := _lock_fit(connection, model_id)) is None:
                return False
            children = _children(connection, model_id)
            if job_id == (children[-1].id if children else model_id):
                remove_steps(connection, model_id)
                shared = {"parent": model_id, "created_at": Now(), "options": options, "attempts": 0}
                shared |= QUEUED | {"status": "held", "input": NO_INPUT}
                for number, data in enumerate([*tasks, head]):
                    child = _step_id(model_id, round, number + 1)
                    kind = "part" if number < len(tasks) else "assembly"
                    connection.execute(models.insert().values(shared | {"id": child, "kind": kind}))
                    connection.execute(new_blob(child, "series", data))
        return True

    def parents(self) -> set[str]:
        """Return the ids of the fits that are split."""
        with self.store.engine.connect() as connection:
            return set(connection.scalars(sa.select(models.c.parent).where(models.c.parent > "").distinct()))

    def advance(self, model_id: str) -> None:
        """Queue what is due, and show how far the fit is. It may be called at any time, by any worker."""
        with self.store.engine.connect() as connection:
            if not _children(connection, model_id):
                return
        slots = max(sum(heartbeats.roster(self.store.engine).live.values()), 1)
        with self.store.engine.begin() as connection:
            is_unfinished = _lock_fit(connection, model_id) is not None
            if not (children := _children(connection, model_id)):
                return
            if not is_unfinished or not _is_whole(model_id, children):
                # The reconciler queues an unfinished fit that has neither a job nor parts, and so it starts again.
                remove_steps(connection, model_id)
                return
            *parts, assembly = children
            counts = Counter(part.status for part in parts)
            busy = sum(counts[status] for status in UNFINISHED)
            done = counts["succeeded"] + counts["failed"]
            waiting = [assembly] if done == len(parts) else parts
            for job in [job for job in waiting if job.status == "held"][: max(slots - busy, 0)]:
                connection.execute(models.update().where(models.c.id == job.id).values(QUEUED))
                self.enqueue(connection, job.id)
            stage, fraction = round_of(assembly.id), _PLANNING
            if not stage:
                stage, fraction = "fitting the series", round(_PLANNED + (_FITTED - _PLANNED) * done / len(parts), 3)
            progress = {"fraction": fraction, "stage": f"{stage}, {done} of {len(parts)} parts done"}
            connection.execute(models.update().where(models.c.id == model_id).values(progress=progress))
        if assembly.error:
            self.store.jobs.fail(model_id, Notice(**assembly.error))

    def outcomes(self, model_id: str) -> list[tuple[bytes, Notice | None]]:
        """Return each part's result, or its task and its error, in order. Call once all have ended."""
        with self.store.engine.connect() as connection:
            parts = _children(connection, model_id)[:-1]
        errors = {part.id: Notice(**part.error) if part.error else None for part in parts}
        return [(self.store.read(part_id, "series" if error else "result"), error) for part_id, error in errors.items()]


def parent_of(job_id: str) -> str:
    """Return the id of the fit that a job is a step of, or the job's own id if it is no step."""
    return job_id.rpartition(".")[0] or job_id


def round_of(job_id: str) -> str:
    """Return the name of the round of planning that a job is a step of, or "" if it is of none."""
    return job_id.removeprefix(parent_of(job_id)).removeprefix(".").rpartition("-")[0]


def lineage(job_id: str) -> list[str]:
    """Return a job's id, and then that of each job that it is a step of, the nearest first."""
    return [job_id, *lineage(parent_of(job_id))] if "." in job_id else [job_id]


def _step_id(model_id: str, round: str, number: int) -> str:
    return f"{model_id}.{round}-{number}" if round else f"{model_id}.{number}"


def _lock_fit(connection: sa.Connection, model_id: str) -> dict[str, object] | None:
    """Lock an unfinished fit's row and return its options, or None if it has ended or is gone.

    Others who would change its parts wait until the transaction ends.
    """
    update = models.update().where(models.c.id == model_id, models.c.status.in_(UNFINISHED)).values(status="running")
    options: dict[str, object] | None = connection.scalar(update.returning(models.c.options))
    return options


def _is_whole(model_id: str, children: list[_Child]) -> bool:
    """Return whether a fit can end by these steps. A backup of release 0.2.0 may lack some, or mix their moments."""
    *parts, assembly = children
    last_id = _step_id(model_id, round_of(assembly.id), len(children))
    if not parts or assembly.kind != "assembly" or assembly.id != last_id:
        return False
    return assembly.status == "held" or all(part.status in ("succeeded", "failed") for part in parts)


def _children(connection: sa.Connection, model_id: str) -> list[_Child]:
    query = sa.select(models.c.id, models.c.kind, models.c.status, models.c.error).where(models.c.parent == model_id)
    return list(connection.execute(query.order_by(models.c.number)))
