"""Backups. One is a SQLite file of the service's own tables, whichever kind of database it was made from.

It holds the database as it was at one moment. The queue is left out: the reconciler fills it anew.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from rbfcast_service.db import schema, sqlite
from rbfcast_service.db.database import connect, create_engine, describe, explain_open_errors, migrate, open_database
from rbfcast_service.db.scoped_keys import keeping_access
from rbfcast_service.db.snapshots import copy_snapshot, reflect
from rbfcast_service.db.tables import models
from rbfcast_service.db.torn_feeds import rejoin_feeds
from rbfcast_service.errors import StartupError
from rbfcast_service.settings import Settings

_SNAPSHOT_MARK = 1  # The file's `user_version`. Release 0.2.0 left it at 0, and its backups may be torn.


def back_up(settings: Settings, file: Path) -> int:
    """Write a backup to a new file, and return the number of models in it.

    The file appears only when it is whole, and the database is not changed.
    """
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
        with _file_engine(draft) as target, _explain_failure(f"back up {describe(source)} to {file}"):
            sqlite.make_shrinking(target)
            migrate(target, revision)
            with target.begin() as writer:
                count = copy_snapshot(source, writer)
                writer.exec_driver_sql(f"PRAGMA user_version = {_SNAPSHOT_MARK}")
        draft.replace(file)
    return count


def restore(settings: Settings, file: Path) -> int:
    """Copy a backup into a database with no models, wholly or not at all. Return the number of models."""
    with ExitStack() as stack:
        source = stack.enter_context(_file_engine(file))
        if (revision := _revision(source)) is None:
            raise StartupError(f"{file} is not a backup of rbfcast")
        if revision > schema.HEAD:
            raise StartupError(f"a newer rbfcast wrote {file}; upgrade")
        target = open_database(settings)
        stack.enter_context(_explain_failure(f"restore {file} to {describe(target)}"))
        if revision != schema.HEAD:  # The backup itself stays as it is.
            beside = sqlite.file_of(target).parent if target.dialect.name == "sqlite" else None
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=beside)))
            source = stack.enter_context(_file_engine(shutil.copyfile(file, folder / "upgraded")))
            migrate(source)
        writer = stack.enter_context(target.begin())
        _require_no_models(writer)
        with keeping_access(writer):
            count = copy_snapshot(source, writer)
        _continue_numbering(writer)
        if not _is_snapshot(source):
            rejoin_feeds(writer)
        return count


def _require_no_models(writer: sa.Connection) -> None:
    if writer.scalar(sa.select(models.c.id).limit(1)) is not None:
        raise StartupError(f"{describe(writer.engine)} holds models; restore into an empty folder or database")


def _continue_numbering(writer: sa.Connection) -> None:
    """Number later models after the restored ones, as SQLite does by itself."""
    if writer.dialect.name == "postgresql":
        table = writer.dialect.identifier_preparer.format_table(reflect(writer)[models.name])
        sequence = sa.func.pg_get_serial_sequence(table, "number")
        writer.execute(sa.select(sa.func.setval(sequence, sa.func.max(models.c.number))))


def _is_snapshot(backup: sa.Engine) -> bool:
    with backup.connect() as connection:
        return bool(connection.exec_driver_sql("PRAGMA user_version").scalar() == _SNAPSHOT_MARK)


def _revision(engine: sa.Engine) -> str | None:
    if engine.dialect.name == "sqlite" and not sqlite.file_of(engine).is_file():
        return None  # Connecting would create it.
    with explain_open_errors(engine), engine.connect() as connection:
        return schema.revision(connection) if models.name in reflect(connection) else None


@contextmanager
def _file_engine(file: Path) -> Iterator[sa.Engine]:
    engine = create_engine(sa.URL.create("sqlite", database=str(file.absolute())))
    try:
        yield engine
    finally:
        engine.dispose()


@contextmanager
def _explain_failure(what: str) -> Iterator[None]:
    """Turn a database error into the one line "cannot `what`: reason"."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise StartupError(f"cannot {what}: {' '.join(str(error.orig).split())}") from error
