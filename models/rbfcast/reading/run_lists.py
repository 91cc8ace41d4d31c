"""`runs=[...]` in Python: a list of runs as one table with a `run_column`, which a server can be sent too."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rbfcast.core.errors import InputError, listed, quoted
from rbfcast.core.libraries import pd
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.options.parsing import validated
from rbfcast.reading.checks import too_long_error
from rbfcast.reading.frames import values_table
from rbfcast.reading.reader import table_of
from rbfcast.reading.runs import check_run_count
from rbfcast.reading.sources import as_tabular, flat
from rbfcast.reading.table import Table


def series_or_runs(series: Any, timestamps: Any, runs: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the data and the options to read it with: `series` as it is, or `runs` as one table."""
    if runs is None:
        return series, dict(options)
    if series is not None or timestamps is not None or options.get("run_column") is not None:
        raise InputError(
            "runs holds all the data, with any times; leave out series, timestamps and run_column",
            "conflicting_options",
        )
    if not isinstance(runs, Sequence | np.ndarray) or isinstance(runs, str | bytes) or not len(runs):
        raise InputError(f"runs is {quoted(runs)}; give a list with a series for each run", "invalid_value")
    check_run_count(len(runs))
    read_options = validated(ReadOptions, options)
    parts: list[dict[str, Any]] = []
    lengths: list[int] = []
    for number, run in enumerate(runs, 1):
        try:
            table, is_flat = _table(run, read_options)
            parts.append(_named_columns(table, is_flat))
        except InputError as error:
            raise InputError(f"run {number}: {error}", error.code, error.choices) from None
        if parts[-1].keys() != parts[0].keys():
            raise InputError(
                f"run {number} has {listed(parts[-1])} and run 1 has {listed(parts[0])}; give each the same columns",
                "missing_variable",
            )
        lengths.append(len(table))
        if sum(lengths) > Limits().points:
            raise too_long_error(sum(lengths), Limits(), "the rows of the runs")
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    name = "run"
    while name in map(str.casefold, columns):
        name += "_"
    columns[name] = np.repeat(np.arange(1, len(runs) + 1), lengths)
    kept = {option: value for option, value in options.items() if option not in ("sheet", "encoding", "layout")}
    return pd.DataFrame(columns) if table.form == "table" else columns, kept | {"run_column": name}


def _table(run: Any, options: ReadOptions) -> tuple[Table, bool]:
    """Return one run as a table, and whether it was a flat list of values."""
    data = as_tabular(run, None)
    table = values_table(flat(run), None, options) if data is None else table_of(data, options, Limits())
    if not len(table):
        raise InputError("it has no values; send some, or leave it out", "empty_series")
    return table, data is None


def _named_columns(table: Table, is_flat: bool) -> dict[str, Any]:
    """Return the table's columns by name. One with no name of its own goes by its position, or by what it is."""
    columns: dict[str, Any] = {}
    for position, column in enumerate(table.columns):
        name = column.name or str(position + 1)
        if column.is_index:
            name = column.name or "time"
        elif is_flat:
            name = "y"
        if name in columns:
            name = str(position + 1)
        columns[name] = table.numbers(position) if column.kind == "number" else np.array([*column.cells()], object)
    return columns
