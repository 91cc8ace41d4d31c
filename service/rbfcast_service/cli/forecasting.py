"""`rbfcast forecast`: from a file to a forecast in one step."""

import inspect
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.keys import key_names
from rbfcast.core.options import (
    ROLE_OPTIONS,
    FitOptions,
    ReadOptions,
    checked_chart_path,
    checked_levels,
    checked_paths,
    parse_options,
)
from rbfcast.core.options.questions import Questions
from rbfcast_service.cli.library import prepare_library
from rbfcast_service.cli.output import Output, check_table_path, write_table
from rbfcast_service.cli.terminal import progress_bar, say_topics

_REPEATABLE = ("season", "missing", "id_column", *ROLE_OPTIONS)


def forecast(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A data file; - reads standard input.")],
    level: Annotated[
        list[float] | None, typer.Option(metavar="PERCENT", help="Add a prediction interval. Repeatable.")
    ] = None,
    paths: Annotated[int, typer.Option(metavar="N", help="Add this many sample paths.")] = 0,
    point: Annotated[str | None, typer.Option(metavar="median|mean", help="What the forecast is.")] = None,
    quantile: Annotated[
        list[float] | None, typer.Option(metavar="CHANCE", help="Add a quantile, between 0 and 1. Repeatable.")
    ] = None,
    total: Annotated[
        str | None, typer.Option(metavar="N|PERIOD", help="Sum each N steps, or each week, month, quarter or year.")
    ] = None,
    above: Annotated[float | None, typer.Option(metavar="VALUE", help="Add the chance of going above this.")] = None,
    below: Annotated[float | None, typer.Option(metavar="VALUE", help="Add the chance of going below this.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN|all", help="Give the sums by an id column. Repeatable.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add components that add up to the forecast.")] = False,
    future: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A data file with the inputs of the steps ahead.")
    ] = None,
    hold_inputs: Annotated[
        bool, typer.Option("--hold-inputs", help="Keep each input at its last value where its plan ends.")
    ] = False,
    output: Output = None,
    plot: Annotated[Path | None, typer.Option(help="Write a chart here: .png, .svg, .pdf or .html.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Fit on this server, with the key in RBFCAST_API_KEY.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="With --server: a name for the stored model.")] = None,
    keep: Annotated[
        int | None, typer.Option(metavar="N", help="With --name: delete the name's fits beyond the newest N.")
    ] = None,
    **options: Any,
) -> None:
    """Fit a data file and print its forecast as CSV. The summary goes to standard error."""
    options = {option: value for option, value in options.items() if value is not None}
    horizon = parse_options(options)[0].horizon
    levels = checked_levels(level)
    paths = checked_paths(paths)
    questions = Questions.of(
        point=point,
        quantile=quantile,
        total=int(total) if total and re.fullmatch("[0-9]{1,9}", total) else total,
        above=above,
        below=below,
        by=by,
        explain=explain,
        hold_inputs=hold_inputs,
    )
    if horizon is not None:
        questions.check_size(horizon)
    if id_columns := key_names(options):
        questions.check_keys(id_columns)
    if (name or keep) and not server:
        raise InputError(
            f"--{'name labels' if name else 'keep concerns'} a model on a server; add --server, or leave it out"
        )
    if future is not None and (not future.exists() or future.is_dir()):
        raise InputError(f"cannot read the future from {quoted(str(future), 200)}; name a file", "unreadable_file")
    check_targets(
        [Path(file), *filter(None, [future])],
        [path for path in (output, plot and checked_chart_path(plot)) if path is not None],
    )
    check_table_path(output)

    source = sys.stdin.buffer.read() if file == "-" else file
    with progress_bar() as progress:
        if server:
            from rbfcast_service.client import Client

            model: Any = Client(server, patience=10).fit(source, name=name, keep=keep, progress=progress, **options)
        else:
            prepare_library()
            from rbfcast.api import fit

            model = fit(source, progress=progress, **options)
    result = model.predict(horizon, levels, future=future, paths=paths, **questions.given())
    say_topics([*model.summary(), *(("Warning", warning.message) for warning in result.warnings)])
    if plot is not None:
        result.save_plot(plot)
    write_table(output, result.table(), result.to_dict)


def check_targets(sources: list[Path], targets: list[Path]) -> None:
    """Refuse output files that cannot be written, or that would overwrite an input or each other.

    Call before the fit, so that a slip costs neither the wait nor the data.
    """
    taken = {source.resolve() for source in sources}
    for target in targets:
        if target.resolve() in taken:
            raise InputError(f"{quoted(str(target), 200)} would be overwritten; write to another file")
        if not target.parent.is_dir() or target.is_dir():
            raise InputError(f"cannot write {quoted(str(target), 200)}; name a file in a folder that exists")
        taken.add(target.resolve())


def _option_parameters() -> list[inspect.Parameter]:
    """Return a flag for each of the library's options. They arrive as text, and are checked as a query's are."""
    parameters = []
    for name, field in (FitOptions.model_fields | ReadOptions.model_fields).items():
        kinds = (field.annotation, *get_args(field.annotation))
        choices = next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), None)
        kind = bool if bool in kinds else list[str] if name in _REPEATABLE else str
        metavar = "|".join(choices) if choices else "N" if int in kinds or float in kinds else "VALUE"
        flag = typer.Option(help=(field.description or "").replace("`", ""), metavar=None if kind is bool else metavar)
        annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    return parameters


def with_fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each fit option, in place of its last parameter, which receives them."""
    declared = list(inspect.signature(command).parameters.values())[:-1]
    command.__signature__ = inspect.Signature([*declared, *_option_parameters()])  # type: ignore[attr-defined]
    return command


with_fit_options(forecast)
