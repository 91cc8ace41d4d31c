"""Which tables are the service's, and bringing them up to date. Other programs may share a PostgreSQL database."""

import sqlalchemy as sa

from rbfcast_service.db import tables
from rbfcast_service.errors import NewerDatabaseError

HEAD = "0010"
# Not plain "rbfcast": a schema named like a role takes in the tables of every program that connects as that role.
SCHEMA = "rbfcast_data"
# On SQLite the file is the service's own, so Alembic's usual name will do.
VERSION_TABLES = {"postgresql": "rbfcast_version", "sqlite": "alembic_version"}

_FIRST_HOME = sa.text("""
    SELECT nspname FROM pg_constraint JOIN pg_namespace ON pg_namespace.oid = connamespace
    WHERE conname = 'blobs_model' AND conrelid = to_regclass('blobs')
""")


def schema_of_tables(connection: sa.Connection) -> str | None:
    """Return the schema that holds the tables, or None on SQLite. Release 0.1.0 made them on the search path."""
    if connection.dialect.name != "postgresql":
        return None
    # Ours first: 0.1.0, started by mistake on a later version's database, makes empty tables of its own.
    return SCHEMA if sa.inspect(connection).has_table("models", SCHEMA) else connection.scalar(_FIRST_HOME) or SCHEMA


def migrate(connection: sa.Connection, wanted: str) -> None:
    """Create or upgrade the tables to the revision `wanted`. Call in a transaction that other migrations wait for."""
    if (schema := schema_of_tables(connection)) is not None:
        if not sa.inspect(connection).has_schema(SCHEMA):  # IF NOT EXISTS would still ask for the privilege.
            connection.execute(sa.schema.CreateSchema(SCHEMA))
        path = connection.dialect.identifier_preparer.quote_identifier(schema)
        connection.execute(sa.select(sa.func.set_config("search_path", path, True)))
        if not _exists(connection, VERSION_TABLES["postgresql"]) and connection.scalar(_FIRST_HOME):
            _move_to_own_version_table(connection)
    found = revision(connection)
    if found is None and wanted == HEAD:
        _create(connection)
    elif found != wanted:
        _upgrade(connection, wanted)


def revision(connection: sa.Connection) -> str | None:
    """Return the revision of the tables, or None if there are none."""
    table = VERSION_TABLES[connection.dialect.name]
    schema = schema_of_tables(connection)
    if not sa.inspect(connection).has_table(table, schema):
        return "0001" if schema and connection.scalar(_FIRST_HOME) else None
    found: str | None = connection.scalar(sa.select(sa.table(table, sa.column("version_num"), schema=schema)))
    return found


def _create(connection: sa.Connection) -> None:
    """Make the newest tables at once. Alembic would take a quarter of a second, and stay in memory."""
    tables.metadata.create_all(connection, checkfirst=False)
    connection.execute(tables.event_counter.insert().values(id=1))
    name = VERSION_TABLES[connection.dialect.name]
    version = sa.Table(name, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))
    version.create(connection, checkfirst=True)
    connection.execute(version.insert().values(version_num=HEAD))


def _upgrade(connection: sa.Connection, wanted: str) -> None:
    # Imported only now: Alembic would stay in memory, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLES[connection.dialect.name]})
    config.set_main_option("script_location", "rbfcast_service.db:migrations")
    try:
        command.upgrade(config, wanted)
    except CommandError as error:
        raise NewerDatabaseError(str(error)) from error


def _move_to_own_version_table(connection: sa.Connection) -> None:
    """Move the revision that release 0.1.0 wrote out of Alembic's default table, which other programs may use.

    Its jobs stay unread in the schema `dbos`, and the reconciler queues its unfinished fits anew.
    """
    run = connection.exec_driver_sql
    run("CREATE TABLE rbfcast_version (version_num varchar(32) PRIMARY KEY)")
    run("INSERT INTO rbfcast_version VALUES ('0001')")
    if _exists(connection, "alembic_version"):
        removed = run("DELETE FROM alembic_version WHERE version_num = '0001'").rowcount
        if removed and not run("SELECT 1 FROM alembic_version").first():
            run("DROP TABLE alembic_version")


def _exists(connection: sa.Connection, table: str) -> bool:
    return connection.scalar(sa.select(sa.func.to_regclass(table))) is not None
