"""The sheets that make a workbook of forecasts fit to hand over: by period, totals and accuracy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.forecasting.presentation.workbook import fits_in_sheet

Sheet = dict[str, list[Any]]


class Line(NamedTuple):
    """The forecast of one target of one series."""

    labels: Mapping[str, str | None]  # its cells before the numbers, by column
    periods: Sequence[str]  # a time, or else `step 1`, for each value
    values: Floats
    is_sum: bool = False  # of the other lines, and so in no total


def period_names(timestamps: list[str] | None, steps: int) -> Sequence[str]:
    """Return the heading of each step's column."""
    return timestamps or [f"step {step}" for step in range(1, steps + 1)]


def handover_sheets(
    lines: Sequence[Line],
    mean_lines: Callable[[], Sequence[Line]],
    topics: Sequence[tuple[str, str]],
    key_columns: Sequence[str] = (),
) -> dict[str, Sheet]:
    """Return the sheets that follow a forecast's table. Those by period hold its means, since medians do not add up.

    They have a column for each period, and are left out if that is more than a sheet holds.
    """
    periods = {period for line in lines for period in line.periods}
    if not lines or not fits_in_sheet(len(lines) * (len(key_columns) + 1), len(periods) + len(lines[0].labels) + 3):
        return summary_sheet(topics)
    means = mean_lines()
    if not all(np.array_equal(line.values, mean.values) for line, mean in zip(lines, means, strict=False)):
        topics = [*topics, ("Sums", "The sheet 'table' has medians. The other sheets have means, which add up.")]
    return _period_sheets(means, key_columns) | summary_sheet(topics)


def _period_sheets(lines: Sequence[Line], key_columns: Sequence[str]) -> dict[str, Sheet]:
    """Return `by period`, with a row for each line, and `totals`, with one for all and for each key's value."""
    periods = list(dict.fromkeys(period for line in lines for period in line.periods))
    periods.sort(key=lambda period: (len(period), period))
    places = {period: place for place, period in enumerate(periods)}
    table = np.full((len(lines), len(periods)), np.nan)
    rows_by_total = dict[tuple[str, str | None, str | None], list[int]]()
    for row, line in enumerate(lines):
        table[row, [places[period] for period in line.periods]] = line.values
    for column in (None, *key_columns):
        for row, (labels, _, _, is_sum) in enumerate(lines):
            if not is_sum:
                total = column or "all", labels[column] if column else None, labels.get("variable")
                rows_by_total.setdefault(total, []).append(row)
    sheets = {}
    if labelled := {name: [line.labels[name] for line in lines] for name in lines[0].labels}:
        sheets["by period"] = labelled | _numbers(table, periods)
    if rows_by_total:
        names = ["by", "key", "variable"] if "variable" in labelled else ["by", "key"]
        totals: Sheet = {name: [total[place] for total in rows_by_total] for place, name in enumerate(names)}
        sums = np.array([np.nansum(table[rows], axis=0) for rows in rows_by_total.values()])
        sheets["totals"] = totals | _numbers(sums, periods)
    return sheets


def summary_sheet(topics: Sequence[tuple[str, str]]) -> dict[str, Sheet]:
    """Return the sheet `accuracy`, which has a model's or a backtest's summary."""
    if not topics:
        return {}
    return {"accuracy": {"topic": [topic for topic, _ in topics], "finding": [text for _, text in topics]}}


def _numbers(table: Floats, periods: Sequence[str]) -> Sheet:
    cells = np.where(np.isnan(table), np.array(None), table).T.tolist()
    return {"total": np.nansum(table, axis=1).tolist(), **dict(zip(periods, cells, strict=True))}
