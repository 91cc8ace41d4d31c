"""The commands of whoever runs the service: `serve`, `worker`, `backup` and `restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rbfcast.core.errors import counted
from rbfcast_service.cli.log import start_log
from rbfcast_service.cli.terminal import say
from rbfcast_service.compute import loading
from rbfcast_service.errors import StartupError

if TYPE_CHECKING:
    from rbfcast_service.settings import Settings

DataDir = Annotated[Path | None, typer.Option(help="Folder of the database. Default: your user data folder.")]


def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Port; 0 takes a free one. Default: 8000.")] = None,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None,
        typer.Option(help="Fits to run at once; 0 is the API alone. Default: one a core, up to 8."),
    ] = None,
) -> None:
    """Start the API and its workers."""
    settings = settings_from(host=host, port=port, data_dir=data_dir, workers=workers)
    with loading.frozen_gc():
        from rbfcast_service.server import run_server

    run_server(settings)


def worker(
    data_dir: DataDir = None,
    workers: Annotated[int | None, typer.Option(help="Fits to run at once. Default: one a core, up to 8.")] = None,
) -> None:
    """Run fits for an API that shares the database."""
    settings = settings_from(data_dir=data_dir, workers=workers)
    with loading.frozen_gc():
        from rbfcast_service.running import run_worker

    run_worker(settings)


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write. It must not exist yet.")], data_dir: DataDir = None
) -> None:
    """Copy all models, unfinished fits and the keys to a file. The service may be running."""
    settings = settings_from(data_dir=data_dir)
    from rbfcast_service.db.backups import back_up

    say(f"Backed up {counted(back_up(settings, file), 'model')} to {file}")


def restore(file: Annotated[Path, typer.Argument(help="A backup.")], data_dir: DataDir = None) -> None:
    """Fill a database that has no models from a backup."""
    settings = settings_from(data_dir=data_dir)
    from rbfcast_service.db import backups, database, scoped_keys

    say(f"Restored {counted(backups.restore(settings, file), 'model')} from {file}")
    if names := [name for name, _, _ in scoped_keys.listed(database.connect(settings))]:
        say(f"These keys work here: {', '.join(names)}. Revoke any that were revoked in another database.")


def settings_from(**flags: object) -> "Settings":
    """Start the log, and return the settings. A flag overrides its environment variable."""
    from pydantic import ValidationError

    from rbfcast_service.settings import Settings

    start_log()
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        raise StartupError(
            "; ".join(f"{fault['loc'][0]} is {fault['input']!r}: {fault['msg']}" for fault in error.errors())
        ) from None
