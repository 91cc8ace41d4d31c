"""What a database in a file needs: settings for each connection, and a form that shrinks and can move elsewhere."""

import logging
import shutil
import sqlite3
import stat
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from rbfcast_service.errors import StartupError

logger = logging.getLogger(__name__)

_OLDEST = (3, 35)  # for RETURNING
_FULL_AUTO_VACUUM = 1
# A write within about 32 MB locks readers out only as it commits. SQLite takes a multiple of 256 for no limit.
_UNSPILLED_PAGES = 8000
_COMPANIONS = ("-journal", "-wal", "-shm", "-reserve")
# On SQLite 3.42 or later, DBOS gives columns the first as their default. Earlier versions make NULL of it.
_RECENT_NOW = "unixepoch('subsec') * 1000"
_PORTABLE_NOW = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"


def configure(engine: sa.Engine, busy_timeout: int) -> None:
    """Refuse too old a SQLite, and set up each connection to wait `busy_timeout` seconds for a lock."""
    if sqlite3.sqlite_version_info < _OLDEST:
        raise StartupError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and rbfcast needs {_OLDEST[0]}.{_OLDEST[1]} or newer; "
            "use another Python, or PostgreSQL through RBFCAST_DATABASE_URL"
        )

    @sa.event.listens_for(engine, "connect")
    def set_up(connection: sqlite3.Connection, _record: object) -> None:
        # The journal stays the default one: WAL is reported to corrupt, rarely, before SQLite 3.51.3.
        connection.isolation_level = "IMMEDIATE"
        connection.execute(f"PRAGMA busy_timeout = {busy_timeout * 1000}")
        connection.execute(f"PRAGMA cache_spill = {_UNSPILLED_PAGES}")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA temp_store = MEMORY")  # The temporary folder may be full or read-only.


def file_of(engine: sa.Engine) -> Path:
    """Return the path of a SQLite engine's database."""
    return Path(str(engine.url.database))


def make_private(engine: sa.Engine) -> None:
    """Create the file for its owner alone, or close an existing one and its companions to other users.

    SQLite gives a new journal the file's mode. It never lets a group write, so a group that may was let in on purpose.
    """
    file = file_of(engine)
    with suppress(OSError):  # It exists, or connecting will say what is wrong.
        file.touch(0o600, exist_ok=False)
    for suffix in ("", *_COMPANIONS):
        path = Path(f"{file}{suffix}")
        try:
            allowed = 0o660 if file.stat().st_mode & stat.S_IWGRP else 0o600
            if (mode := stat.S_IMODE(path.stat().st_mode)) & ~allowed:
                path.chmod(mode & allowed)
        except FileNotFoundError:
            continue
        except OSError as error:
            logger.warning("Cannot close %s to other users: %s", path, error.strerror)


def make_shrinking(engine: sa.Engine) -> None:
    """Have deletions give their space back. A file from before that has to be rewritten once."""
    with engine.connect() as connection:
        run = connection.exec_driver_sql
        file = file_of(engine)
        if run("PRAGMA auto_vacuum").scalar() == _FULL_AUTO_VACUUM:
            return
        if shutil.disk_usage(file.parent).free < (needed := 2 * file.stat().st_size):
            logger.warning("Deleting will free no disk space until a start finds %d MiB free", needed // 2**20 + 1)
            return
        folder = str(file.absolute().parent).replace("'", "''")
        run("PRAGMA temp_store = FILE")  # The copy may not fit in memory, and only this disk is known to have room.
        run(f"PRAGMA temp_store_directory = '{folder}'")
        try:
            run("PRAGMA auto_vacuum = FULL")
            run("VACUUM")
        finally:
            run("PRAGMA temp_store_directory = ''")
            run("PRAGMA temp_store = MEMORY")


def make_defaults_portable(engine: sa.Engine) -> None:
    """Reword column defaults that only a recent SQLite knows, by the procedure in SQLite's page on ALTER TABLE."""
    # This edits the definitions of DBOS's tables, for which DBOS has no setting. Stored data must open on any SQLite
    # from 3.35 on, and a file made on 3.42 or later would otherwise take no job on an earlier one.
    if engine.dialect.name != "sqlite":
        return
    with engine.begin() as connection:
        run = connection.exec_driver_sql
        run("BEGIN IMMEDIATE")
        if run("SELECT 1 FROM sqlite_master WHERE instr(sql, ?)", (_RECENT_NOW,)).first() is None:
            return
        version = run("PRAGMA schema_version").scalar_one()
        run("PRAGMA writable_schema = ON")
        run("UPDATE sqlite_master SET sql = replace(sql, ?, ?) WHERE type = 'table'", (_RECENT_NOW, _PORTABLE_NOW))
        run(f"PRAGMA schema_version = {version + 1}")
    engine.dispose()  # This connection remembers the old wording.
