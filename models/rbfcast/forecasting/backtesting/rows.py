"""A backtest's windows as plain rows, which may be made on different machines, and the result that they add up to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, cast

import numpy as np

from rbfcast.core.errors import InputError
from rbfcast.core.reports.backtest import BacktestResult, Cutoff, TargetScores
from rbfcast.core.schema import Schema
from rbfcast.forecasting.backtesting.baselines import baselines
from rbfcast.forecasting.backtesting.scores import BASELINES, scored
from rbfcast.forecasting.backtesting.windows import SeriesWindow, Window, labels
from rbfcast.reading.transport import floats_to_json


class WindowRows(TypedDict):
    """One cutoff, with its part of the table and a column for each baseline. It is fit for JSON."""

    cutoff: Cutoff
    columns: dict[str, list[Any]]


def rows_of_window(window: Window, horizon: int) -> WindowRows:
    """Return a row for each series, target and lead of a window."""
    columns = defaultdict[str, list[Any]](list)
    for series in window.series:
        _add_rows(columns, series, horizon)
    return WindowRows(cutoff=window.cutoff | {"rows": len(columns.get("y", ()))}, columns=dict(columns))


def result_of(
    windows: Iterable[WindowRows], schema: Schema, horizon: int, step: int, levels: Sequence[float]
) -> BacktestResult:
    """Score the windows of all series together, and list their forecasts."""
    cutoffs = []
    columns = defaultdict[str, list[Any]](list)
    for window in windows:
        cutoffs.append(window["cutoff"])
        for name, cells in window["columns"].items():
            columns[name] += cells
    if not columns:
        raise InputError("no series has a forecast at a cutoff and a value after it; send more", "series_too_short")
    targets = np.arange(len(columns["y"])) // horizon % schema.targets
    scores = []
    for target in range(schema.targets):
        rows = np.flatnonzero(targets == target).tolist()
        names = [name for name in columns if target == 0 or name != "compare"]
        chosen = {name: [columns[name][row] for row in rows] for name in names}
        scores.append(scored(chosen, horizon, levels, schema.key_names))
    table = {name: cells for name, cells in columns.items() if name not in BASELINES}
    result = cast(BacktestResult, {"horizon": horizon, "step": step, "cutoffs": cutoffs, **scores[0], "table": table})
    if len(scores) > 1:
        named = zip(schema.variables, scores, strict=False)
        result["variables"] = [TargetScores(name=variable.name, **breakdown) for variable, breakdown in named]
    return result


def _add_rows(columns: dict[str, list[Any]], series: SeriesWindow, horizon: int) -> None:
    whole = series.whole
    truth = whole.truth(np.array([series.origin]), horizon)[0].T
    cutoff, *times = labels(whole, series.origin + np.arange(-1, horizon))
    for number, target in enumerate(series.forecast.targets):
        if series.id is not None:
            columns["id"] += [series.id] * horizon
        columns["cutoff"] += [cutoff] * horizon
        columns["ds"] += times
        if whole.schema.targets > 1:
            columns["variable"] += [whole.schema.variables[number].name] * horizon
        columns["y"] += floats_to_json(truth[number])
        columns["forecast"] += target.forecast.tolist()
        if whole.compared is not None:
            compared = whole.compared.take(series.origin + np.arange(horizon), mode="clip")
            columns["compare"] += floats_to_json(np.where(np.isnan(truth[0]) | (number > 0), np.nan, compared))
        for band in target.intervals:
            columns[f"lower_{band.level}"] += band.lower.tolist()
            columns[f"upper_{band.level}"] += band.upper.tolist()
        for name, values in zip(
            BASELINES, baselines(series.past, number, series.periods[number], horizon), strict=True
        ):
            columns[name] += values.tolist()
