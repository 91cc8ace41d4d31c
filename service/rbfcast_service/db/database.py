"""Opening the database: SQLite in the data folder, or whatever the settings' URL names."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar, TypeVarTuple

import anyio
import sqlalchemy as sa
from pydantic_core import from_json
from sqlalchemy.dialects.postgresql import Insert as PostgresInsert
from sqlalchemy.dialects.sqlite import Insert as SqliteInsert

from rbfcast_service.db import ballast, postgres, schema, sqlite
from rbfcast_service.errors import NewerDatabaseError, StartupError
from rbfcast_service.schemas.text import encodable
from rbfcast_service.settings import Settings

# Errors that say "not now" (an outage, a full disk, a lock held too long) rather than "never".
UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

_TIMEOUT_SECONDS = 30
_CHUNK = 500
_BAD_URL = "RBFCAST_DATABASE_URL should look like postgresql://user:password@host/name, with any other @ written as %40"

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


def open_database(settings: Settings, stopping: threading.Event | None = None) -> sa.Engine:
    """Connect, and bring the tables up to date. Setting `stopping` ends the wait for a server that is not up."""
    engine = connect(settings, stopping)
    if settings.database_url is None:
        _make_folder(sqlite.file_of(engine).parent)
    with explain_open_errors(engine):
        if engine.dialect.name == "sqlite":
            sqlite.make_private(engine)
            sqlite.make_shrinking(engine)
        migrate(engine)
        ballast.renew(engine)
    return engine


def connect(settings: Settings, stopping: threading.Event | None = None) -> sa.Engine:
    """Return an engine for the database as it is. Nothing is created."""
    try:
        engine = create_engine(_url(settings))
    except (sa.exc.ArgumentError, ValueError, ImportError):
        raise StartupError(_BAD_URL) from None  # The cause quotes the URL.
    if engine.dialect.name == "postgresql":
        postgres.wait_for_server(engine, settings.database_wait, stopping or threading.Event())
    return engine


def migrate(engine: sa.Engine, revision: str = schema.HEAD) -> None:
    """Bring the tables to this revision in one transaction, for which other processes wait."""
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        advisory_lock(connection, "migration")
        engine.update_execution_options(schema_translate_map={None: schema.schema_of_tables(connection)})
        schema.migrate(connection, revision)


@contextmanager
def explain_open_errors(engine: sa.Engine) -> Iterator[None]:
    """Turn any error that keeps the database from use into a `StartupError` of one line."""
    try:
        yield
    except sa.exc.DBAPIError as error:
        reason = postgres.missing_privilege(engine, error) or " ".join(str(error.orig).split())
        raise StartupError(f"cannot open the database {describe(engine)}: {reason}") from error
    except NewerDatabaseError as error:
        raise StartupError(f"a newer rbfcast wrote the database {describe(engine)}; upgrade ({error})") from error


def create_engine(url: sa.URL) -> sa.Engine:
    """Return an engine with the service's settings for SQLite or PostgreSQL."""
    # Hidden parameters keep users' data out of error messages and logs.
    engine = sa.create_engine(
        url,
        hide_parameters=True,
        pool_pre_ping=url.get_backend_name() != "sqlite",  # Only a server drops connections.
        pool_size=3,
        max_overflow=30,
        json_deserializer=read_json,
    )
    if engine.dialect.name == "sqlite":
        sqlite.configure(engine, _TIMEOUT_SECONDS)
    else:
        postgres.configure(engine)
    return engine


def describe(engine: sa.Engine) -> str:
    """Return the database's path or URL without the password, which the URL's query may also hold."""
    if engine.dialect.name == "sqlite":
        return str(engine.url.database)
    return engine.url.set(query={}).render_as_string(hide_password=True)


async def run_query(
    query: Callable[[*Arguments], Result], *arguments: *Arguments, timeout: float = _TIMEOUT_SECONDS
) -> Result:
    """Run a blocking query in a thread. A database that hangs counts as unavailable, like one that is down."""
    with anyio.move_on_after(timeout):
        return await anyio.to_thread.run_sync(query, *arguments, abandon_on_cancel=True)
    raise sa.exc.TimeoutError(f"no answer within {timeout:g} s")


def upsert(engine: sa.Engine, table: sa.Table) -> SqliteInsert | PostgresInsert:
    """Return an INSERT in the engine's dialect, which can say what to do on a conflict."""
    return SqliteInsert(table) if engine.dialect.name == "sqlite" else PostgresInsert(table)


def in_chunks(values: list[str]) -> Iterator[list[str]]:
    """Yield the values in lists that are short enough for one IN clause."""
    for start in range(0, len(values), _CHUNK):
        yield values[start : start + _CHUNK]


def advisory_lock(connection: sa.Connection, purpose: str) -> None:
    """Keep others with this purpose waiting until the transaction ends. SQLite has one writer anyway."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"rbfcast {purpose}"))))


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is not None:
        text = settings.database_url.get_secret_value()
        url = sa.make_url(text)
        if url.get_backend_name() == "sqlite":
            return url
        # After a second @, the rest of a password would be taken for the host, and be logged as that.
        if url.get_backend_name() not in ("postgres", "postgresql") or text.count("@") > 1:
            raise StartupError(_BAD_URL)
        return url.set(drivername="postgresql")
    return sa.URL.create("sqlite", database=str(settings.data_dir.expanduser().resolve() / "rbfcast.sqlite"))


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StartupError(f"cannot keep data in {folder}: {error.strerror}; pass another --data-dir") from error


def read_json(text: str | bytes) -> object:
    """Parse a JSON column.

    pydantic's parser is six times as fast on a report, but refuses half surrogates, which release 0.1 stored.
    """
    with suppress(ValueError):
        return from_json(text)
    try:
        return encodable(json.loads(text))
    except ValueError:
        return text  # No record accepts this, so that row alone is found damaged, not the whole query.
