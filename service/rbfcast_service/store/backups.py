"""Backups. One is a SQLite file of the service's own tables, whichever kind of database it was made from.

It is copied model by model, each in a short transaction. A copy of the whole SQLite file would have to lock out every
writer until it ended, or else start again at each heartbeat. The jobs are left out: the keeper makes them anew.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rbfcast_service.errors import StartupError
from rbfcast_service.settings import Settings
from rbfcast_service.store import schema, sqlite
from rbfcast_service.store.database import connect, create_engine, describe, migrate, open_database, opening
from rbfcast_service.store.tables import heartbeats, in_utc, metadata, models

_TABLES = [table.name for table in metadata.sorted_tables if table is not heartbeats]


def back_up(settings: Settings, file: Path) -> int:
    """Give the number of models. The file appears only when it is whole, and the database is not changed."""
    if file.exists():
        raise StartupError(f"{file} exists; give a new name, so that no backup is lost")
    source = connect(settings)
    if (revision := _revision(source)) is None:
        raise StartupError(f"{describe(source)} holds no data of rbfcast; check --data-dir or RBFCAST_DATABASE_URL")
    if revision > schema.HEAD:
        raise StartupError(f"a newer rbfcast wrote the database {describe(source)}; upgrade")
    if not file.parent.is_dir():
        raise StartupError(f"there is no folder {file.parent}")
    with tempfile.TemporaryDirectory(prefix=f".{file.name}.", dir=file.parent) as folder:
        draft = Path(folder) / "draft"
        draft.touch(0o600)  # It holds the key.
        with _file_engine(draft) as target, _copying(f"back up {describe(source)} to {file}"):
            sqlite.make_shrinking(target)
            migrate(target, revision)
            count = _copy(source, target)
        draft.replace(file)
    return count


def restore(settings: Settings, file: Path) -> int:
    """Into a database with no models, wholly or not at all. Give the number of models."""
    with ExitStack() as stack:
        source = stack.enter_context(_file_engine(file))
        if (revision := _revision(source)) is None:
            raise StartupError(f"{file} is not a backup of rbfcast")
        if revision > schema.HEAD:
            raise StartupError(f"a newer rbfcast wrote {file}; upgrade")
        target = open_database(settings)
        stack.enter_context(_copying(f"restore {file} to {describe(target)}"))
        if revision != schema.HEAD:  # The backup itself stays as it is.
            beside = sqlite.file_of(target).parent if target.dialect.name == "sqlite" else None
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=beside)))
            source = stack.enter_context(_file_engine(shutil.copyfile(file, folder / "upgraded")))
            migrate(source)
        return _copy(source, target)


def _copy(source: sa.Engine, target: sa.Engine) -> int:
    with target.begin() as writer:
        with source.connect() as reader:
            theirs = _reflect(reader)
        ours, count, last = _reflect(writer), 0, -1
        if writer.scalar(sa.select(ours[models.name].c.id).limit(1)) is not None:
            raise StartupError(f"{describe(target)} holds models; restore into an empty folder or database")
        # Every table has either a model's own rows, or a few of the whole service.
        parts = [name for name in theirs if "model_id" in theirs[name].c]
        index = theirs[models.name]
        while True:
            with _snapshot(source) as reader:
                query = sa.select(index).where(index.c.number > last).order_by(index.c.number).limit(1)
                if (model := reader.execute(query).first()) is None:
                    break
                rows = {models.name: [model]} | {
                    name: list(reader.execute(sa.select(theirs[name]).where(theirs[name].c.model_id == model.id)))
                    for name in parts
                }
            for name, found in rows.items():
                _insert(writer, ours[name], found)
            count, last = count + 1, model.number
        for name in theirs.keys() - {models.name, *parts}:
            with source.connect() as reader:
                found = list(reader.execute(sa.select(theirs[name])))
            writer.execute(ours[name].delete())
            _insert(writer, ours[name], found)
        if count and target.dialect.name == "postgresql":
            table = writer.dialect.identifier_preparer.format_table(ours[models.name])
            writer.execute(sa.select(sa.func.setval(sa.func.pg_get_serial_sequence(table, "number"), last)))
    return count


def _insert(writer: sa.Connection, table: sa.Table, rows: list[sa.Row[*tuple[Any, ...]]]) -> None:
    for row in rows:
        values = {name: _in_utc(value) for name, value in row._asdict().items() if value is not None}
        writer.execute(table.insert(), values)


def _in_utc(value: object) -> object:
    return in_utc(value) if isinstance(value, datetime) else value


def _reflect(connection: sa.Connection) -> dict[str, sa.Table]:
    """The tables as they are, since a database is backed up before it is upgraded."""
    found = sa.MetaData()
    found.reflect(connection, schema=schema.home(connection), only=lambda name, _: name in _TABLES)
    return {table.name: table for table in found.sorted_tables}


def _revision(engine: sa.Engine) -> str | None:
    if engine.dialect.name == "sqlite" and not sqlite.file_of(engine).is_file():
        return None  # Connecting would create it.
    with opening(engine), engine.connect() as connection:
        return schema.revision(connection) if models.name in _reflect(connection) else None


@contextmanager
def _snapshot(engine: sa.Engine) -> Iterator[sa.Connection]:
    with engine.connect() as connection:
        is_sqlite = engine.dialect.name == "sqlite"
        connection.exec_driver_sql("BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield connection


@contextmanager
def _file_engine(file: Path) -> Iterator[sa.Engine]:
    engine = create_engine(sa.URL.create("sqlite", database=str(file.absolute())))
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def _copying(what: str) -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise StartupError(f"cannot {what}: {' '.join(str(error.orig).split())}") from error
