"""`rbfcast watch`, `take-back` and `anomalies`: alarms on a pipe, undoing readings, and alarms in a file."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import rbfcast
from rbfcast.core.errors import InputError, counted
from rbfcast.core.options import MAX_POINTS, MIN_POINTS, checked_levels, parse_options
from rbfcast_service.cli.forecasting import check_targets, with_fit_options
from rbfcast_service.cli.library import prepare_library
from rbfcast_service.cli.models import Server
from rbfcast_service.cli.output import Output, check_table_path, write_table
from rbfcast_service.cli.terminal import progress_bar, say, say_topics


@with_fit_options
def watch(
    model: Annotated[
        str | None,
        typer.Argument(metavar="[MODEL]", help="A .joblib file, a data file to fit, or with --server an id or a name."),
    ] = None,
    train: Annotated[
        int, typer.Option(metavar="N", min=MIN_POINTS, max=MAX_POINTS, help="With no MODEL: fit the first N lines.")
    ] = 1000,
    level: Annotated[
        list[float] | None, typer.Option(metavar="PERCENT", help="Add an interval to the forecasts. Repeatable.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Feed a model on this server, with the key in RBFCAST_API_KEY.")
    ] = None,
    **options: Any,
) -> None:
    """Read one reading a line from standard input, and print each one's score, any alarm, and the forecast as CSV."""
    from rbfcast_service.cli.lines import Lines
    from rbfcast_service.cli.watcher import Watcher

    options = {option: value for option, value in options.items() if value is not None}
    horizon, levels, lines = parse_options(options)[0].horizon or 1, checked_levels(level), Lines(sys.stdin.fileno())
    found = fitted_model(model, lambda: lines.file(lines.first(train)), server, options)
    say_topics(found.summary())
    watcher = Watcher(found, lines, horizon, levels)
    for batch in lines:
        watcher.take(batch)
    if watcher.refused:
        raise InputError(f"{counted(watcher.refused, 'line')} could not be used")


def take_back(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An id or a name on the server.")],
    start: Annotated[
        str | None, typer.Option(metavar="POSITION|TIME", help="Of the first reading that is to go.")
    ] = None,
    item: Annotated[str | None, typer.Option(metavar="ID", help="Of a panel: only this series.")] = None,
    server: Server = None,
) -> None:
    """Remove a model's readings from a position or a time on."""
    from rbfcast_service.client import Client

    answer = Client(server).model(model).take_back(start, id=item).last_update
    say(f"Took back {counted(answer['removed'], 'reading')}; {counted(answer['points'], 'step')} remain.")


def fitted_model(
    reference: str | None, opening: Callable[[], bytes], server: str | None, options: dict[str, Any]
) -> Any:
    """Return a saved or stored model, or one that is fitted now to a data file or to what `opening` reads."""
    is_data = reference is None or (Path(reference).suffix != ".joblib" and (not server or Path(reference).is_file()))
    maker: Any = rbfcast
    if server:
        from rbfcast_service.client import Client

        maker = Client(server)
    else:
        prepare_library()
    if is_data:
        source = reference or opening()
        with progress_bar() as progress:
            return maker.fit(source, progress=progress, **options)
    if given := sorted(options.keys() - {"horizon"}):
        raise InputError(f"--{given[0].replace('_', '-')} is for a fit, and this model is fitted; leave it out")
    return maker.model(reference).wait() if server else maker.load(reference)


@with_fit_options
def anomalies(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A data file; - reads standard input.")],
    scores: Annotated[bool, typer.Option("--scores", help="Print every position's score instead.")] = False,
    output: Output = None,
    **options: Any,
) -> None:
    """Fit a data file, and print as CSV the events in it that the model cannot explain."""
    options = {option: value for option, value in options.items() if value is not None}
    parse_options(options)
    check_targets([Path(file)], [output] if output else [])
    check_table_path(output)
    prepare_library()
    from rbfcast.forecasting.presentation.result_table import ResultTable

    source = sys.stdin.buffer.read() if file == "-" else file
    with progress_bar() as progress:
        found: Any = rbfcast.anomalies(source, scores=scores, progress=progress, **options)
    is_panel = "items" in found
    items = found["items"] if is_panel else [found]
    events, values = sum(len(item["anomalies"]) for item in items), sum(item["end"] for item in items)
    say(f"Found {counted(events, 'event')} in {counted(values, 'value')}.")
    header = ["position", "score"] if scores else ["start", "end", "timestamp", "score"]
    columns: dict[str, list[Any]] = {name: [] for name in (["id", *header] if is_panel else header)}
    for item in items:
        series = [item["id"]] if is_panel else []
        for row in enumerate(item["scores"]) if scores else (event.values() for event in item["anomalies"]):
            for column, cell in zip(columns.values(), (*series, *row), strict=True):
                column.append(cell)
    write_table(output, ResultTable(columns), lambda: found)
