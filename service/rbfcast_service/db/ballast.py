"""The ballast: a file of spare disk space beside a SQLite database.

Deleting a model first writes a rollback journal of it, for which a full disk has no room. So a model is stored only
once the ballast is large enough to delete it. PostgreSQL's disk is not ours to manage, and there all of this does
nothing.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from rbfcast_service.db.sqlite import file_of
from rbfcast_service.db.tables import blobs, events, pages, receipts, series_states

_LEAST_BYTES = 4 * 2**20
_JOURNAL_PER_BYTE = 2.5  # The rollback journal holds a model's pages, and as many that move into their place.
_BLOCK_BYTES = 2**20
_IDEMPOTENCY_RECORD_BYTES = 400  # with its indexes
_EVENT_BYTES = 600
_SERIES_STATE_BYTES = 250

_PARTS = sa.union_all(
    *(sa.select(table.c.model_id, sa.func.length(table.c.data).label("size")) for table in (blobs, pages)),
    sa.select(receipts.c.model_id, sa.literal(_IDEMPOTENCY_RECORD_BYTES)),
    sa.select(events.c.owner, sa.literal(_EVENT_BYTES)),
    sa.select(series_states.c.owner, sa.literal(_SERIES_STATE_BYTES)),
).subquery()
_SIZE = sa.select(sa.func.coalesce(sa.func.sum(_PARTS.c.size), 0).label("total"))
_LARGEST = _SIZE.group_by(_PARTS.c.model_id).order_by(sa.desc("total")).limit(1)


def cover(connection: sa.Connection, model_id: str) -> None:
    """Grow the ballast until it suffices to delete this model. Call in a transaction that adds to the model."""
    if (file := _ballast_file(connection.engine)) is not None:
        try:
            _grow(file, _bytes_to_delete(connection.scalar(_SIZE.where(_PARTS.c.model_id == model_id))))
        except OSError as error:
            raise sa.exc.OperationalError(None, None, error) from error


def renew(engine: sa.Engine) -> None:
    """Resize the ballast to what deleting the largest model needs, if the disk allows."""
    if (file := _ballast_file(engine)) is not None:
        with engine.connect() as connection:
            needed = _bytes_to_delete(connection.scalar(_LARGEST))
        with suppress(OSError):
            _grow(file, needed)
            os.truncate(file, needed)


def deleting(engine: sa.Engine, model_id: str, delete: Callable[[sa.Connection], None]) -> None:
    """Run `delete` in a transaction, and give it the ballast's space if it finds no other room."""
    file = _ballast_file(engine)
    is_outdated = False
    try:
        with engine.begin() as connection:
            if file is not None:
                needed = _bytes_to_delete(connection.scalar(_SIZE.where(_PARTS.c.model_id == model_id)))
                is_outdated = needed > _LEAST_BYTES or _size(file) < _LEAST_BYTES
            delete(connection)
    except sa.exc.OperationalError as error:
        if file is None or getattr(error.orig, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise
        try:
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # First, so that no other writer takes the room.
                with suppress(OSError):
                    os.truncate(file, 0)
                delete(connection)
        finally:
            renew(engine)
    if is_outdated:
        renew(engine)


def _ballast_file(engine: sa.Engine) -> Path | None:
    return Path(f"{file_of(engine)}-reserve") if engine.dialect.name == "sqlite" else None


def _bytes_to_delete(model_bytes: int | None) -> int:
    return max(_LEAST_BYTES, int(_JOURNAL_PER_BYTE * (model_bytes or 0)) + _BLOCK_BYTES)


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _grow(file: Path, size: int) -> None:
    if (before := _size(file)) >= size:
        return
    file.touch(0o600)
    with file.open("ab", buffering=0) as stream:
        try:
            while (missing := size - stream.tell()) > 0:
                stream.write(os.urandom(min(missing, _BLOCK_BYTES)))  # Some file systems would not store zeros.
        except OSError:
            stream.truncate(before)
            raise
