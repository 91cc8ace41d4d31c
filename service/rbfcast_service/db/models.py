"""Storing, finding and deleting models and backtests."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from rbfcast.core.errors import InputError
from rbfcast_service.db import ballast, lineages, pruning, search
from rbfcast_service.db.blobs import BlobKind, new_blob, read_blob
from rbfcast_service.db.clock import Now
from rbfcast_service.db.database import advisory_lock, upsert
from rbfcast_service.db.idempotency import has_key, is_retry, stored_digests
from rbfcast_service.db.job_states import Enqueue, JobStates, remove_job
from rbfcast_service.db.records import BRIEF_RECORDS, QUEUED, RECORDS, not_found_error, record_of
from rbfcast_service.db.tables import models
from rbfcast_service.errors import QueueFullError
from rbfcast_service.schemas.models import UNFINISHED, ModelPage, ModelQuery, ModelRecord
from rbfcast_service.schemas.submission import Kind, Submission

# As an expression, which no index serves: SQLite would go through all fits by their kind to find one by its name.
_KIND = models.c.kind + ""
_IS_FIT = _KIND == "fit"
_STATUS = models.c.status + ""  # likewise, so that a search keeps to the index that has its text
_COUNT_QUEUED = sa.select(sa.func.count()).where(models.c.status == "queued")

_Query = sa.Select[*tuple[Any, ...]]


def _lookups(records: _Query) -> list[_Query]:
    """Return the queries for what the parameter `reference` may mean, the first choice first."""
    reference: sa.BindParameter[str] = sa.bindparam("reference")
    named = records.where(models.c.name == reference, _IS_FIT).order_by(models.c.number.desc()).limit(1)
    return [records.where(models.c.id == reference, _IS_FIT), named.where(models.c.status == "succeeded"), named]


# Built once, since building one takes longer than running it.
_LOOKUPS = _lookups(RECORDS)
_BRIEF_LOOKUPS = _lookups(BRIEF_RECORDS)


@dataclass(frozen=True)
class ModelStore:
    """Reads and writes jobs with their blobs. Every method blocks, and is one short transaction."""

    engine: sa.Engine

    @property
    def jobs(self) -> JobStates:
        """The states that its jobs pass through."""
        return JobStates(self.engine)

    def add(
        self,
        submission: Submission,
        enqueue: Enqueue,
        max_queue: int,
        idempotency: tuple[str, str] | None = None,
    ) -> ModelRecord:
        """Store a fit and queue it in one transaction, so that no crash leaves one without the other.

        `idempotency` is a key and the request's fingerprint. A pair seen before gives that request's model.
        """
        key, fingerprint = stored_digests(self.engine, *idempotency) if idempotency else (None, None)
        model_id = uuid.uuid4().hex
        series = new_blob(model_id, "series", submission.series)
        insert = upsert(self.engine, models).values(
            id=model_id,
            kind=submission.kind,
            name=submission.name,
            created_at=Now(),
            options=submission.options,
            input=submission.input,
            search_text=search.search_text(submission.name, submission.input),
            attempts=0,
            idempotency_key=key,
            fingerprint=fingerprint,
            **QUEUED,
        )
        # An update that changes nothing returns the earlier row, once whoever is writing it has committed.
        insert = insert.on_conflict_do_update(index_elements=["idempotency_key"], set_={"idempotency_key": key})
        with self.engine.begin() as connection:
            row = connection.execute(insert.returning(models)).one()
            if row.id != model_id and not is_retry(row, fingerprint, submission):
                made = "model" if row.kind == "fit" else row.kind
                raise InputError(
                    f"this Idempotency-Key was used for another request, which made {made} {row.id}; "
                    "repeat that request exactly, or use a new key",
                    code="idempotency_conflict",
                )
            if row.id == model_id:
                connection.execute(series)
                ballast.cover(connection, model_id)
                enqueue(connection, model_id)
                lineages.inherit(connection, model_id)
                pruning.warn_of_observations(connection, model_id)
                advisory_lock(connection, "queue")  # Last, so that no upload waits for another.
                if connection.execute(_COUNT_QUEUED).scalar_one() > max_queue:
                    raise _queue_full_error(max_queue)
            return record_of(connection.execute(RECORDS.where(models.c.id == row.id)).first() or row)

    def require_room(self, max_queue: int) -> None:
        """Raise `QueueFullError` if `max_queue` jobs are waiting."""
        with self.engine.connect() as connection:
            if connection.execute(_COUNT_QUEUED).scalar_one() >= max_queue:
                raise _queue_full_error(max_queue)

    def find(self, reference: str) -> ModelRecord:
        """Return the model with this id, else the newest succeeded fit of this name, else the name's newest fit."""
        return self._find(_LOOKUPS, reference)

    def find_brief(self, reference: str) -> ModelRecord:
        """Do `find` for a record that is not to be shown. Its report has no errors by step."""
        return self._find(_BRIEF_LOOKUPS, reference)

    def job(self, job_id: str) -> tuple[Kind, ModelRecord]:
        """Return the kind and the record of the job with this id. A backtest's record has no report."""
        with self.engine.connect() as connection:
            if row := connection.execute(RECORDS.where(models.c.id == job_id)).first():
                return row.kind, record_of(row)
        raise not_found_error(job_id)

    def made_by(self, key: str) -> list[ModelRecord]:
        """Return the jobs that requests with this idempotency key made.

        There may be two: releases up to 0.2.0 stored a bare key and its quoted form apart.
        """
        with self.engine.connect() as connection:
            return [record_of(row) for row in connection.execute(RECORDS.where(has_key(key)))]

    def awaited(self, reference: str, kind: Kind = "fit") -> str | None:
        """Return the id of the newest job with this id, or fit with this name, if it has yet to end."""
        if "\0" in reference:
            return None
        query = sa.select(models.c.id, models.c.status).order_by(models.c.number.desc()).limit(1)
        meant = (models.c.id == reference) | (models.c.name == reference) if kind == "fit" else models.c.id == reference
        with self.engine.connect() as connection:
            row = connection.execute(query.where(meant, _KIND.in_([kind]))).first()
        return row.id if row and row.status in UNFINISHED else None

    def holds_name(self, record: ModelRecord) -> bool:
        """Return whether a model has a name that no later fit has taken, or is about to."""
        query = sa.select(models.c.id).where(models.c.name == record.name, _IS_FIT, models.c.status != "failed")
        with self.engine.connect() as connection:
            return bool(connection.scalar(query.order_by(models.c.number.desc()).limit(1)) == record.id)

    def page(self, limit: int, after: int | None, kind: Kind = "fit", only: ModelQuery | None = None) -> ModelPage:
        """Return a page of the brief records of one kind, newest first. `after` is the previous page's `next`."""
        query = BRIEF_RECORDS.where(*_filters(only or ModelQuery()), models.c.kind == kind)
        query = query.order_by(models.c.number.desc())
        if after is not None:
            query = query.where(models.c.number < after)
        with self.engine.connect() as connection:
            rows = list(connection.execute(query.limit(limit + 1)))  # `all` would hold every whole report at once.
        return ModelPage(
            items=[record_of(row) for row in rows[:limit]],
            next=rows[limit - 1].number if rows[limit:] else None,
        )

    def read(self, model_id: str, kind: BlobKind) -> bytes:
        """Return one of a job's blobs."""
        return read_blob(self.engine, model_id, kind)

    def delete(self, model_id: str) -> None:
        """Remove a model with its blobs. A worker that is fitting it sees it gone, and stops."""

        def remove(connection: sa.Connection) -> None:
            if not remove_job(connection, model_id):
                raise not_found_error(model_id)

        ballast.deleting(self.engine, model_id, remove)

    def _find(self, lookups: list[_Query], reference: str) -> ModelRecord:
        if "\0" in reference:  # No id or name has one, and PostgreSQL refuses to look.
            raise not_found_error(reference)
        with self.engine.connect() as connection:
            for query in lookups:
                if row := connection.execute(query, {"reference": reference}).first():
                    return record_of(row)
        raise not_found_error(reference)


def _filters(only: ModelQuery) -> Iterator[sa.ColumnElement[bool]]:
    if only.name is not None:
        yield models.c.name == only.name
    if only.status is not None:
        status = models.c.status if only.search is None else _STATUS
        yield status == only.status
    if only.search is not None:
        yield search.matches(only.search)


def _queue_full_error(max_queue: int) -> QueueFullError:
    return QueueFullError(
        f"the queue is at its limit of {max_queue:,} fits; try again later, add workers, or raise RBFCAST_MAX_QUEUE"
    )
