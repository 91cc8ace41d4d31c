"""`rbfcast key`: the main API key, and named keys with scopes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rbfcast.core.errors import counted, quoted
from rbfcast_service.cli.serving import DataDir, settings_from
from rbfcast_service.cli.terminal import say
from rbfcast_service.schemas.scopes import KeyScope

if TYPE_CHECKING:
    import sqlalchemy as sa

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def key(context: typer.Context, data_dir: DataDir = None) -> None:
    """Print the main API key, or manage keys with scopes."""
    context.obj = data_dir
    if context.invoked_subcommand is None:
        settings = settings_from(data_dir=data_dir)
        from rbfcast_service.running import current_key

        typer.echo(current_key(settings))


@app.command()
def create(
    context: typer.Context,
    scope: Annotated[
        KeyScope, typer.Option(help="read: forecasts, listings and /metrics. feed: also observations. admin: all.")
    ],
    name: Annotated[str, typer.Option(help="By which it is listed and revoked.")],
    data_dir: DataDir = None,
) -> None:
    """Make a key and print it, this once. From then on every request needs a key, on loopback too."""
    from rbfcast_service.db import scoped_keys
    from rbfcast_service.db.database import describe

    with _database(context, data_dir) as engine:
        typer.echo(scoped_keys.create(engine, name, scope))
        say(f"Created the {scope} key {quoted(name)} in {describe(engine)}. It cannot be shown again.")
        say("Every request now needs a key, on loopback too; `rbfcast key` prints the main one.")


@app.command("list")
def list_keys(context: typer.Context, data_dir: DataDir = None) -> None:
    """List the keys' scopes and names."""
    from rbfcast_service.db import scoped_keys

    with _database(context, data_dir) as engine:
        keys = scoped_keys.listed(engine)
    if not keys:
        say("There are no keys with scopes.")
        return
    print(f"{'scope':5}  {'created (UTC)':16}  name")
    for name, scope, created_at in keys:
        print(f"{scope:5}  {created_at:%Y-%m-%d %H:%M}  {name}")


@app.command()
def revoke(
    context: typer.Context, name: Annotated[str, typer.Argument(help="The key's name.")], data_dir: DataDir = None
) -> None:
    """Delete a key. It stops working in every process within a second."""
    from rbfcast_service.db import scoped_keys

    with _database(context, data_dir) as engine:
        scoped_keys.revoke(engine, name)
    say(f"Revoked {quoted(name)}.")


@app.command()
def clear(context: typer.Context, data_dir: DataDir = None) -> None:
    """Delete all keys with scopes. A service on loopback without RBFCAST_API_KEY then needs no key again."""
    from rbfcast_service.db import scoped_keys

    with _database(context, data_dir) as engine:
        say(f"Revoked {counted(scoped_keys.clear(engine), 'key')}.")


@contextmanager
def _database(context: typer.Context, data_dir: Path | None) -> Iterator["sa.Engine"]:
    """Open the database, and turn its errors into one line. `--data-dir` may also stand before the subcommand."""
    from rbfcast_service.db.database import explain_open_errors, open_database

    engine = open_database(settings_from(data_dir=data_dir or context.obj))
    with explain_open_errors(engine):
        yield engine
