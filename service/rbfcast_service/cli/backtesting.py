"""`rbfcast backtest`: from a file to the forecasts that would have been made."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rbfcast.core.errors import InputError
from rbfcast.core.options.backtesting import parse_backtest_options
from rbfcast_service.cli.forecasting import check_targets, with_fit_options
from rbfcast_service.cli.library import prepare_library
from rbfcast_service.cli.output import Output, check_table_path, write_table
from rbfcast_service.cli.terminal import progress_bar, say_topics


@with_fit_options
def backtest(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A data file; - reads standard input.")],
    windows: Annotated[str | None, typer.Option(metavar="N", help="How many cutoffs; by default up to 5.")] = None,
    step: Annotated[str | None, typer.Option(metavar="N", help="Steps between them; by default the horizon.")] = None,
    retrain: Annotated[
        str | None,
        typer.Option(metavar="true|false|N", help="Fit at every cutoff (the default), the first alone, or every N-th."),
    ] = None,
    level: Annotated[
        list[float] | None, typer.Option(metavar="PERCENT", help="Add a prediction interval. Repeatable.")
    ] = None,
    compare: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A column with your own forecast, to be scored too.")
    ] = None,
    output: Output = None,
    scores: Annotated[Path | None, typer.Option(help="Write the errors and coverage here, likewise.")] = None,
    scores_by: Annotated[
        str, typer.Option(metavar="lead|series|COLUMN", help="With --scores: a row for each lead, series or key.")
    ] = "lead",
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Run on this server, with the key in RBFCAST_API_KEY.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="With --server: a label for the stored backtest.")] = None,
    **options: Any,
) -> None:
    """Forecast a data file from past cutoffs and print the table as CSV. The summary goes to standard error."""
    options |= {"windows": windows, "step": step, "retrain": retrain, "level": level, "compare": compare}
    options = {option: value for option, value in options.items() if value is not None}
    parse_backtest_options(options)
    if name and not server:
        raise InputError("--name labels a backtest on a server; add --server, or leave it out")
    check_targets([Path(file)], [path for path in (output, scores) if path is not None])
    check_table_path(output)
    check_table_path(scores)

    source = sys.stdin.buffer.read() if file == "-" else file
    with progress_bar() as progress:
        if server:
            from rbfcast_service.client import Client

            found: Any = Client(server, patience=10).backtest(source, name=name, progress=progress, **options)
        else:
            prepare_library()
            from rbfcast.forecasting.backtesting import replay

            found = replay.backtest(source, progress=progress, **options)
    say_topics(found.summary())
    write_table(output, found.table(), found.to_dict)
    if scores is not None:
        write_table(scores, found.scores_table(scores_by), lambda: _without_table(found.to_dict()))


def _without_table(result: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in result.items() if name != "table"}
