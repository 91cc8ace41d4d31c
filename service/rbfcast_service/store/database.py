"""Opening the database: SQLite in the data folder, or whatever the settings' URL names."""

import sqlite3

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite

from rbfcast_service.errors import StartupError
from rbfcast_service.settings import Settings

# Errors that say "not now" (an outage, a full disk, a lock held too long) rather than "never".
UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

_MIGRATION_LOCK = int.from_bytes(b"rbfcast")


def open_database(settings: Settings) -> sa.Engine:
    """Connect, and bring the tables up to date."""
    try:
        # Hidden parameters keep users' data out of error messages and logs.
        engine = sa.create_engine(_url(settings), hide_parameters=True, pool_pre_ping=True, max_overflow=30)
    except (sa.exc.ArgumentError, ValueError, ImportError) as error:
        raise StartupError("RBFCAST_DATABASE_URL should look like postgresql://user:password@host/name") from error
    if engine.dialect.name == "sqlite":
        sa.event.listen(engine, "connect", _configure_sqlite)
    try:
        _migrate(engine)
    except sa.exc.DBAPIError as error:
        raise StartupError(f"cannot open the database {describe(engine)}: {error.orig}") from error
    except CommandError as error:
        raise StartupError(f"a newer rbfcast wrote the database {describe(engine)}; upgrade ({error})") from error
    return engine


def describe(engine: sa.Engine) -> str:
    """Where the data is, without the password, which the URL's query may also hold."""
    if engine.dialect.name == "sqlite":
        return str(engine.url.database)
    return engine.url.set(query={}).render_as_string(hide_password=True)


def upsert(engine: sa.Engine, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can say what to do on a conflict."""
    return sqlite.insert(table) if engine.dialect.name == "sqlite" else postgresql.insert(table)


def take_turns(connection: sa.Connection, purpose: str) -> None:
    """Keep others with this purpose waiting until the transaction ends. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"rbfcast {purpose}"))))


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is not None:
        url = sa.make_url(settings.database_url.get_secret_value())
        return url.set(drivername="postgresql") if url.drivername == "postgres" else url
    folder = settings.data_dir.expanduser().resolve()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StartupError(f"cannot keep data in {folder}: {error.strerror}; pass another --data-dir") from error
    return sa.URL.create("sqlite", database=str(folder / "rbfcast.sqlite"))


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # The journal stays the default one: WAL is reported to corrupt, rarely, before SQLite 3.51.3.
    connection.isolation_level = "IMMEDIATE"
    connection.execute("PRAGMA busy_timeout = 30000")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")


def _migrate(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        # Processes that start together take turns.
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "rbfcast_service.store:migrations")
        command.upgrade(config, "head")
