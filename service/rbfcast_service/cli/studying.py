"""`rbfcast smooth` and `dynamics`: a series without its noise, and the invariants of its system."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rbfcast.core.errors import InputError
from rbfcast.core.options import parse_options
from rbfcast_service.cli.forecasting import check_targets, with_fit_options
from rbfcast_service.cli.output import Output, check_table_path, write_table
from rbfcast_service.cli.terminal import say_topics
from rbfcast_service.cli.watching import fitted_model

Source = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A data file to fit (- reads standard input), a .joblib file, or with --server an id or a name.",
    ),
]
Item = Annotated[str | None, typer.Option(metavar="ID", help="Of a panel: the series.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Use this server, with the key in RBFCAST_API_KEY.")]


@with_fit_options
def smooth(
    model: Source,
    start: Annotated[int, typer.Option(metavar="POSITION", min=0, help="The first, from 0.")] = 0,
    end: Annotated[int | None, typer.Option(metavar="POSITION", min=0, help="The one after the last.")] = None,
    item: Item = None,
    server: Server = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Print as CSV the estimate of each value without its noise, gaps included."""
    from rbfcast.forecasting.presentation.result_table import ResultTable

    check_targets([Path(model)], [output] if output else [])
    check_table_path(output)
    found, selection = _series_model(model, item, server, options)
    estimates = found.smoothed(start, end, **selection)
    names = ["smoothed"]
    if estimates.ndim > 1:
        names = [variable.name for variable in found.schema.variables[: found.schema.targets]]
    columns = {"row" if "position" in names else "position": list(range(start, start + len(estimates)))}
    columns |= dict(zip(names, estimates.reshape(-1, len(names)).T.tolist(), strict=True))
    write_table(output, ResultTable(columns), lambda: columns)


@with_fit_options
def dynamics(model: Source, item: Item = None, server: Server = None, **options: Any) -> None:
    """Print as JSON the Lyapunov spectrum, the Kaplan-Yorke dimension, and a surrogate test of nonlinearity."""
    found, selection = _series_model(model, item, server, options)
    print(json.dumps(found.dynamics(**selection), indent=2), flush=True)


def _series_model(
    reference: str, item: str | None, server: str | None, options: dict[str, Any]
) -> tuple[Any, dict[str, str]]:
    """Return the model, fitted now if need be, and the keywords that select a panel's series."""
    options = {option: value for option, value in options.items() if value is not None}
    parse_options(options)
    found = fitted_model(None if reference == "-" else reference, sys.stdin.buffer.read, server, options)
    say_topics(found.summary())
    is_panel = "series" in found.input
    if is_panel and item is None:
        raise InputError("the model has many series; name one with --item", "invalid_request")
    if item is not None and not is_panel:
        raise InputError("the model has one series; leave out --item", "not_a_panel")
    return found, {} if item is None else {"id": item}
