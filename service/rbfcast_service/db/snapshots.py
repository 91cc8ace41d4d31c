"""Copying the service's tables as they were at one moment, while others go on writing.

PostgreSQL keeps a snapshot for as long as it is read. On SQLite a reader makes writers wait, so the models are copied
in short transactions, and then what has changed meanwhile. The last of these reads all that is still different in one
transaction, and the copy is the database at that moment.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from rbfcast_service.db import postgres, schema
from rbfcast_service.db.database import upsert
from rbfcast_service.db.tables import blobs, feeds, heartbeats, in_utc, metadata, models

Row = sa.Row[*tuple[Any, ...]]

_TABLES = [table.name for table in metadata.sorted_tables if table is not heartbeats]
_PASSES = 3  # Each has only what changed during the one before.


@dataclass(frozen=True)
class _Change:
    """What brings one model's copy up to date."""

    model_id: str
    version: Row | None  # None for a deleted model
    rows: dict[str, list[Row]]  # by table
    is_whole: bool = True  # whether these are all its rows


def reflect(connection: sa.Connection) -> dict[str, sa.Table]:
    """Return the tables as they are, since a database is backed up before it is upgraded."""
    found = sa.MetaData()
    found.reflect(connection, schema=schema.schema_of_tables(connection), only=lambda name, _: name in _TABLES)
    return {table.name: table for table in found.sorted_tables}


def copy_snapshot(source: sa.Engine, writer: sa.Connection) -> int:
    """Copy the source into empty tables of the same revision, and return the number of jobs copied."""
    postgres.limit_idling(writer, postgres.LONG_IDLE_SECONDS)
    with source.connect() as reader:
        copy = _Copy(reflect(reader), writer)
    if source.dialect.name == "sqlite":
        _copy_between_writers(source, copy)
    else:
        with _snapshot(source) as reader:
            for model_id in copy.outdated(reader):
                copy.apply(copy.read_change(reader, model_id))
            copy.replace_shared(copy.read_shared(reader))
    return len(copy.versions)


def _copy_between_writers(source: sa.Engine, copy: "_Copy") -> None:
    for _ in range(_PASSES):
        with _snapshot(source) as reader:
            outdated = copy.outdated(reader)
        for model_id in outdated:
            with _snapshot(source) as reader:
                change = copy.read_change(reader, model_id)
            copy.apply(change)
    with _snapshot(source) as reader:
        changes = [copy.read_change(reader, model_id) for model_id in copy.outdated(reader)]
        shared = copy.read_shared(reader)
    for change in changes:
        copy.apply(change)
    copy.replace_shared(shared)


class _Copy:
    """A copy in the making, which knows the version that it has of each model.

    It relies on two rules of the store. A model's record changes only with its status or its progress, and a blob never
    does. And a page or an idempotency record is written with a revision above any that its feed had before.
    """

    def __init__(self, source: dict[str, sa.Table], writer: sa.Connection) -> None:
        self.versions: dict[str, Row] = {}
        self._source = source
        self._writer = writer
        self._target = reflect(writer)
        self._select_versions = _select_versions(source)
        self._owned = [table for table in source.values() if "model_id" in table.c]

    def outdated(self, reader: sa.Connection) -> list[str]:
        """Return the ids of the models that differ. Deleted ones come first, as a new one may have taken their key."""
        current = {version.id: version for version in reader.execute(self._select_versions)}
        deleted = [model_id for model_id in self.versions if model_id not in current]
        return deleted + [model_id for model_id, version in current.items() if version != self.versions.get(model_id)]

    def read_change(self, reader: sa.Connection, model_id: str) -> _Change:
        """Read the rows that bring one model's copy up to date: only the newer ones, where that is enough."""
        index = self._source[models.name]
        version = reader.execute(self._select_versions.where(index.c.id == model_id)).first()
        if version is None:
            return _Change(model_id, None, {})
        record = {models.name: list(reader.execute(sa.select(index).where(index.c.id == model_id)))}
        copied = self.versions.get(model_id)
        if copied is not None and copied.status == version.status:
            newer = self._read_newer(reader, model_id, getattr(copied, "revision", None) or 0)
            if newer is not None:
                return _Change(model_id, version, record | newer, is_whole=False)
        owned = {table.name: list(reader.execute(_select_owned(table, model_id))) for table in self._owned}
        return _Change(model_id, version, record | owned)

    def apply(self, change: _Change) -> None:
        """Write a change to the copy."""
        copied = self.versions.pop(change.model_id, None)
        if copied is not None and change.is_whole:
            index = self._target[models.name]
            self._writer.execute(index.delete().where(index.c.id == change.model_id))
        for name, rows in change.rows.items():
            _insert(self._writer, self._target[name], rows, overwrite=not change.is_whole)
        if change.version is not None:
            self.versions[change.model_id] = change.version

    def read_shared(self, reader: sa.Connection) -> dict[str, list[Row]]:
        """Return the few rows that belong to no model, by table."""
        shared = self._source.keys() - {models.name, *(table.name for table in self._owned)}
        return {name: list(reader.execute(sa.select(self._source[name]))) for name in shared}

    def replace_shared(self, shared: dict[str, list[Row]]) -> None:
        """Replace the copy's rows that belong to no model."""
        for name, rows in shared.items():
            self._writer.execute(self._target[name].delete())
            _insert(self._writer, self._target[name], rows, overwrite=False)

    def _read_newer(self, reader: sa.Connection, model_id: str, revision: int) -> dict[str, list[Row]] | None:
        """Return what a model's feed has gained since this revision, or None if it has lost rows too."""
        newer = {}
        for table in self._owned:
            if table.name == blobs.name:
                copied = _count_owned(self._writer, self._target[table.name], model_id)
                if copied != _count_owned(reader, table, model_id):
                    return None
                continue
            query = _select_owned(table, model_id)
            if table.name != feeds.name and "revision" in table.c:
                query = query.where(table.c.revision > revision)
            rows = list(reader.execute(query))
            if self._count_with(rows, table.name, model_id) != _count_owned(reader, table, model_id):
                return None
            newer[table.name] = rows
        return newer

    def _count_with(self, rows: list[Row], name: str, model_id: str) -> int:
        """Return how many rows of this table the model's copy would have once these were written."""
        table = self._target[name]
        find = sa.select(sa.true()).where(*(column == sa.bindparam(column.name) for column in table.primary_key))
        added = [row for row in rows if self._writer.scalar(find, row._asdict()) is None]
        return _count_owned(self._writer, table, model_id) + len(added)


def _select_versions(tables: dict[str, sa.Table]) -> sa.Select[*tuple[Any, ...]]:
    """Select, for each model, small values of which one changes whenever any of its rows does."""
    index = tables[models.name]
    # An ended job's attempts are final, and SQLite would read through the whole report to reach them.
    attempts = sa.case((index.c.finished_at.is_(None), index.c.attempts))
    query = sa.select(index.c.id, index.c.status, sa.cast(index.c.progress, sa.Text), attempts).order_by(index.c.number)
    if (feed := tables.get(feeds.name)) is None:
        return query
    small = [column for column in feed.c if not isinstance(column.type, sa.LargeBinary)]
    return query.add_columns(*small).outerjoin(feed, feed.c.model_id == index.c.id)


def _select_owned(table: sa.Table, model_id: str) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(table).where(table.c.model_id == model_id)


def _count_owned(connection: sa.Connection, table: sa.Table, model_id: str) -> int:
    return connection.execute(sa.select(sa.func.count()).where(table.c.model_id == model_id)).scalar_one()


def _insert(writer: sa.Connection, table: sa.Table, rows: Iterable[Row], overwrite: bool) -> None:
    insert = upsert(writer.engine, table)
    if overwrite:
        fresh = {column.name: column for column in insert.excluded}
        insert = insert.on_conflict_do_update(index_elements=table.primary_key, set_=fresh)
    for _, alike in groupby(map(_values, rows), key=list):
        writer.execute(insert, list(alike))


def _values(row: Row) -> dict[str, object]:
    """Return a row's values without its NULLs, which a JSON column would store as JSON's null."""
    values = {name: value for name, value in row._asdict().items() if value is not None}
    return {name: in_utc(value) if isinstance(value, datetime) else value for name, value in values.items()}


@contextmanager
def _snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.connect() as connection:
        is_sqlite = engine.dialect.name == "sqlite"
        connection.exec_driver_sql("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        postgres.limit_idling(connection, postgres.LONG_IDLE_SECONDS)
        yield connection
