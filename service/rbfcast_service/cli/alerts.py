"""`rbfcast alarms` and `accuracy`: the anomalies of all models, and how a model has done since its fit."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from rbfcast.core.errors import InputError, counted, figure
from rbfcast_service.cli.models import Server
from rbfcast_service.cli.output import Output, check_table_path, write_table
from rbfcast_service.cli.terminal import say

_ALARM_COLUMNS = ("number", "raised_at", "model", "name", "item", "start", "end", "timestamp", "score")
_ERROR_COLUMNS = ("readings", "mae", "rmse", "bias", "naive_mae", "versus_naive")


def alarms(
    model: Annotated[str | None, typer.Option(help="Only those of this id or name, and of its refits.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="Only those raised from then on.")] = None,
    after: Annotated[int, typer.Option(metavar="NUMBER", min=0, help="Only those after the one of this number.")] = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="The most to list.")] = None,
    server: Server = None,
    output: Output = None,
) -> None:
    """Print as CSV the anomalies of all of a server's models, in the order in which they were raised."""
    from rbfcast.forecasting.presentation.result_table import ResultTable
    from rbfcast_service.client import Client

    check_table_path(output)
    found = list(islice(Client(server, patience=1).anomalies(model=model, since=since, after=after), limit))
    say(f"Found {counted(len(found), 'event')}.")
    columns = {name: [anomaly[name] for anomaly in found] for name in _ALARM_COLUMNS}
    write_table(output, ResultTable(columns, keys=("name", "item")), lambda: {"items": found})


def accuracy(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="An id or a name on the server, or a .joblib file.")],
    item: Annotated[str | None, typer.Option(metavar="ID", help="Of a panel: the series. Default: all.")] = None,
    level: Annotated[
        list[float] | None, typer.Option(metavar="PERCENT", help="Of an interval. Repeatable. Default: 80 and 95.")
    ] = None,
    window: Annotated[int | None, typer.Option(metavar="STEPS", min=1, help="The length of a period.")] = None,
    server: Server = None,
    output: Output = None,
) -> None:
    """Print as CSV a model's one-step errors and coverage on its observations, by period or a panel's by series."""
    import rbfcast
    from rbfcast.forecasting.presentation.result_table import ResultTable
    from rbfcast_service.client import Client

    check_table_path(output)
    is_file = Path(model).suffix == ".joblib"
    opened: Any = rbfcast.load(model) if is_file else Client(server, patience=1).model(model)
    if item is not None and "series" not in opened.input:
        raise InputError("the model has one series; leave out --item", "not_a_panel")
    given = {"level": level, "window": window, "id": item}
    found = opened.live_accuracy(**{name: value for name, value in given.items() if value})
    live, backtest = found["live"], found["backtest"]
    if live["readings"]:
        naive = "" if live["naive_mae"] is None else f", and naive's {figure(live['naive_mae'])}"
        say(f"On {counted(live['readings'], 'reading')} the mean error is {figure(live['mae'])}{naive}.")
    else:
        say("The model has had no readings since its fit.")
    say(f"In the backtest it was {figure(backtest['mae'])}, and naive's {figure(backtest['naive_mae'])}.")
    write_table(output, ResultTable(_accuracy_columns(found)), lambda: found)


def _accuracy_columns(found: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Return a row for each series of a panel, or else for each period of each target."""
    if "items" in found:
        labels = ["id", "stale"]
        rows = [item | item["live"] for item in found["items"]]
    else:
        labels = ["start", "end", "timestamp"]
        if "variables" in found:
            labels.insert(0, "variable")
        rows = [target | period for target in found.get("variables", [found]) for period in target["periods"]]
    columns = {name: [row[name] for row in rows] for name in (*labels, *_ERROR_COLUMNS)}
    columns["backtest_mae"] = [row["backtest"]["mae"] for row in rows]
    for number, coverage in enumerate(found["live"]["coverage"]):
        columns[f"covered_{coverage['level']:g}"] = [row["coverage"][number]["covered"] for row in rows]
    return columns
