"""The `rbfcast` command. Commands import what they need themselves, so that `--help` answers at once."""

import os
import sys
from typing import Annotated

import typer

from rbfcast.core.errors import RbfcastError
from rbfcast_service import __version__
from rbfcast_service.cli import alerts, backtesting, forecasting, keys, models, serving, studying, watching
from rbfcast_service.cli.terminal import say
from rbfcast_service.compute import kernels, loading
from rbfcast_service.errors import StartupError

app = typer.Typer(
    help="Forecast time series with radial basis function networks.",
    epilog="Every setting of the service is also an environment variable: --data-dir is RBFCAST_DATA_DIR.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    forecasting.forecast,
    backtesting.backtest,
    studying.smooth,
    studying.dynamics,
    watching.watch,
    watching.take_back,
    watching.anomalies,
    alerts.alarms,
    alerts.accuracy,
    serving.serve,
    serving.worker,
    serving.backup,
    serving.restore,
):
    app.command()(command)
app.add_typer(keys.app, name="key")
app.add_typer(models.app, name="models")


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    if version or context.invoked_subcommand is None:
        typer.echo(f"rbfcast {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> None:
    """Run the command line, and show any failure as one line on standard error."""
    kernels.use_prebuilt()
    loading.calm_blas_threads()
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        message = f"{error.format_message()} See --help."
        status = 2
    except (RbfcastError, StartupError) as error:
        message = str(error)
        status = 1
    except BrokenPipeError:  # as under `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = 1
    say(f"rbfcast: {message}")
    sys.exit(status)
