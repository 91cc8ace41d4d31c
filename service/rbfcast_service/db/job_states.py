"""The one state machine of fits and backtests: queued <-> running -> succeeded | failed."""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from rbfcast.core.notices import Notice
from rbfcast.core.reports.fit import InputReport, Report
from rbfcast_service.db import ballast, events, feed_handover, pruning
from rbfcast_service.db.blobs import new_blob
from rbfcast_service.db.clock import Now
from rbfcast_service.db.records import QUEUED
from rbfcast_service.db.statistics import count_job
from rbfcast_service.db.tables import models
from rbfcast_service.schemas.models import UNFINISHED, Progress
from rbfcast_service.schemas.submission import Kind

Enqueue = Callable[[sa.Connection, str], None]

_IS_UNFINISHED = models.c.status.in_(UNFINISHED)
_ANY_QUEUED = sa.select(sa.exists().where(models.c.status == "queued"))
_ANY_UNFINISHED = sa.select(sa.exists().where(_IS_UNFINISHED))


@dataclass(frozen=True)
class JobStates:
    """Reads and changes the states of jobs. Every method blocks, and is one short transaction."""

    engine: sa.Engine

    def kind(self, job_id: str) -> Kind:
        """Return a job's kind. That of a deleted job is no longer known, and is given as "fit"."""
        with self.engine.connect() as connection:
            return _kind(connection, job_id)

    def unfinished(self, model_ids: Collection[str]) -> set[str]:
        """Return those of these ids whose jobs are queued or running."""
        with self.engine.connect() as connection:
            return set(connection.scalars(sa.select(models.c.id).where(models.c.id.in_(model_ids), _IS_UNFINISHED)))

    def any_queued(self) -> bool:
        """Return whether a job is waiting to be started."""
        with self.engine.connect() as connection:
            return bool(connection.scalar(_ANY_QUEUED))

    def any_unfinished(self) -> bool:
        """Return whether a job is queued or running."""
        with self.engine.connect() as connection:
            return bool(connection.scalar(_ANY_UNFINISHED))

    def backlog(self) -> list[str]:
        """Return the ids of all unfinished jobs, oldest first."""
        with self.engine.connect() as connection:
            return list(connection.scalars(sa.select(models.c.id).where(_IS_UNFINISHED).order_by(models.c.number)))

    def attempts(self, model_id: str) -> int:
        """Return how often this job was started and not handed back."""
        with self.engine.connect() as connection:
            return connection.scalar(sa.select(models.c.attempts).where(models.c.id == model_id)) or 0

    # Each of the following does nothing, and returns False, once the model has ended or been deleted.
    # So a job may run twice, and only the first result counts.

    def begin(self, model_id: str, progress: Progress, attempt: int) -> bool:
        """Mark a job as running, in its attempt of this number."""
        return self._change(model_id, {"status": "running", "progress": progress.model_dump(), "attempts": attempt})

    def advance(self, model_id: str, progress: Progress) -> bool:
        """Store a running job's progress."""
        return self._change(model_id, {"status": "running", "progress": progress.model_dump()})

    def requeue(self, model_id: str, attempts: int | None = None) -> bool:
        """Mark a job as queued again, and reset its count of attempts if one is given."""
        return self._change(model_id, QUEUED if attempts is None else QUEUED | {"attempts": attempts})

    def requeue_with(self, model_id: str, enqueue: Enqueue) -> bool:
        """Mark a job as queued again, and enqueue it in the same transaction."""
        return self._change(model_id, QUEUED, lambda connection: enqueue(connection, model_id))

    def fail(self, model_id: str, error: Notice, seconds: float = 0) -> bool:
        """End a job with an error."""
        values = {"status": "failed", "finished_at": Now(), "error": asdict(error)}

        def record_failure(connection: sa.Connection) -> None:
            _close(connection, model_id, error.code, seconds)
            events.raise_fit_ended(connection, model_id, error)

        return self._change(model_id, values, record_failure)

    def publish(self, model_id: str, file: bytes, read: InputReport, report: Report, seconds: float) -> bool:
        """End a fit with its model file, the report of its input and that of the fit."""
        return self._succeed(model_id, new_blob(model_id, "model", file), {"input": read, "report": report}, seconds)

    def publish_result(self, job_id: str, result: bytes, seconds: float) -> bool:
        """End a backtest, or a part of a panel's fit, with its result."""
        return self._succeed(job_id, new_blob(job_id, "result", result), {}, seconds)

    def _succeed(self, model_id: str, blob: sa.Insert, reports: dict[str, Any], seconds: float) -> bool:
        done = {"fraction": 1.0, "stage": "done"}
        values = {"status": "succeeded", "finished_at": Now(), "progress": done, **reports}

        def store_result(connection: sa.Connection) -> None:
            connection.execute(blob)
            feed_handover.take_over(connection, model_id)
            ballast.cover(connection, model_id)
            _close(connection, model_id, None, seconds)
            for outdated in pruning.outdated_by(connection, model_id):
                remove_job(connection, outdated)
            events.raise_fit_ended(connection, model_id, None)

        return self._change(model_id, values, store_result)

    def _change(
        self, model_id: str, values: dict[str, Any], along_with: Callable[[sa.Connection], None] | None = None
    ) -> bool:
        update = models.update().where(models.c.id == model_id, _IS_UNFINISHED).values(values)
        with self.engine.begin() as connection:
            changed = connection.execute(update).rowcount == 1
            if changed and along_with is not None:
                along_with(connection)
        return changed


def remove_job(connection: sa.Connection, model_id: str) -> bool:
    """Delete a job with its steps, and return whether it was there."""
    feed_handover.before_delete(connection, model_id)
    events.before_delete(connection, model_id)
    removed = connection.execute(models.delete().where(models.c.id == model_id)).rowcount
    remove_steps(connection, model_id)
    return bool(removed)


def remove_steps(connection: sa.Connection, job_id: str) -> None:
    """Delete the parts and the assembly of a job, and those of any part that was split in turn."""
    steps = sa.select(models.c.id).where(models.c.parent == job_id)
    connection.execute(models.delete().where(models.c.parent.in_(steps)))
    connection.execute(models.delete().where(models.c.parent == job_id))


def _kind(connection: sa.Connection, job_id: str) -> Kind:
    return connection.scalar(sa.select(models.c.kind).where(models.c.id == job_id)) or "fit"


def _close(connection: sa.Connection, job_id: str, error_code: str | None, seconds: float) -> None:
    """Count a job that has ended, and remove its steps. Those are not counted."""
    if (kind := _kind(connection, job_id)) in ("fit", "backtest"):
        count_job(connection, kind, error_code, seconds)
        remove_steps(connection, job_id)
