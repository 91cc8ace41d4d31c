"""The `rbfcast` command. Commands import what they need themselves, so that `--help` answers at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from rbfcast_service import __version__
from rbfcast_service.errors import StartupError

if TYPE_CHECKING:
    from rbfcast_service.settings import Settings

app = typer.Typer(
    help="Forecast time series with radial basis function networks.",
    epilog="Every setting is also an environment variable: --data-dir is RBFCAST_DATA_DIR.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DataDir = Annotated[Path | None, typer.Option(help="Folder of the database. Default: your user data folder.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"rbfcast {__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("rbfcast_service").setLevel(logging.INFO)


@app.command()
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
    with _starting(host=host, port=port, data_dir=data_dir, workers=workers) as settings:
        from rbfcast_service.running import run_server

        run_server(settings)


@app.command()
def worker(
    data_dir: DataDir = None,
    workers: Annotated[int | None, typer.Option(help="Fits to run at once. Default: one a core, up to 8.")] = None,
) -> None:
    """Run fits for an API that shares the database."""
    with _starting(data_dir=data_dir, workers=workers) as settings:
        from rbfcast_service.running import run_worker

        run_worker(settings)


@app.command()
def key(data_dir: DataDir = None) -> None:
    """Print the API key, which is generated when the service first listens beyond loopback."""
    with _starting(data_dir=data_dir) as settings:
        from rbfcast_service.running import current_key

        typer.echo(current_key(settings))


@contextmanager
def _starting(**flags: object) -> Iterator["Settings"]:
    """Give the settings, flags before environment, and turn a failure to start into one line."""
    from pydantic import ValidationError

    from rbfcast_service.settings import Settings

    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        _fail("; ".join(f"{fault['loc'][0]} is {fault['input']!r}: {fault['msg']}" for fault in error.errors()))
    try:
        yield settings
    except StartupError as error:
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    typer.echo(f"rbfcast: {message}", err=True)
    raise typer.Exit(1)


def main() -> None:
    app()
