"""Refusing a table of several series that was sent as one. They would be averaged, or joined end to end."""

import re

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError
from rbfcast.core.libraries import pd
from rbfcast.reading.columns import Column, NumberColumn, factorize
from rbfcast.reading.roles import Roles
from rbfcast.reading.table import Table
from rbfcast.reading.times.numeric_times import DATE_NAME, YEAR_NAME
from rbfcast.reading.times.time_columns import Timing
from rbfcast.reading.times.time_parts import PARTS

_ID_NAME = re.compile(r"(unique|series|item|ts|sensor|station)[ _]?(id|name)?|id|variable|symbol|ticker")
_PERIOD_NAME = re.compile(r"ds|t|time|date|day|week|month|period")
_CYCLE_NAME = re.compile(r"season|cycle|fy|dow")
_MOST_KEYS_TRIED = 10


def refuse_several_series(table: Table, timing: Timing, roles: Roles) -> None:
    """Refuse the table if some of its columns tell several series apart."""
    _refuse_by_variables(table, timing, roles)
    _refuse_by_unused_columns(table, timing, roles)


def _refuse_by_variables(table: Table, timing: Timing, roles: Roles) -> None:
    """Refuse the table if columns that were named as inputs or covariates are its ids, alone or with unused ones."""
    options, named = table.options, [column for column, role in roles.items() if role != "target"]
    if not named or timing.axis is None or options.frequency or options.has_no_ids:
        return
    times = pd.factorize(timing.axis.stamps.instants)[0]
    if 2 * (int(times.max()) + 1) <= len(table):
        unused = [column for column in table.of_kind("text") if column not in timing.columns and column not in roles]
        _refuse_keyed(table, sorted([*named, *unused]), times, may_be_events=True)


def _refuse_by_unused_columns(table: Table, timing: Timing, roles: Roles) -> None:
    others = [c for c in table.of_kind("text", "number") if c not in timing.columns and c not in roles]
    spare = [column for column in others if column in table.measured()]
    others = [column for column in others if "target" in roles.values() or spare != [column]]
    if table.form == "object":  # its numbers are variables, whatever they are called
        others = [column for column in others if column not in spare]
    if not others:
        return
    times = None if timing.axis is None else pd.Series(timing.axis.stamps.instants)[timing.axis.stamps.known]
    repeats = 0 if times is None else int(times.duplicated().sum())
    levels = sum(column.is_index for column in table.columns)
    may_ask = table.options.time_column != "none" and not table.options.has_no_ids
    for position in others:
        column = table.columns[position]
        named = may_ask and (bool(_ID_NAME.fullmatch(column.title)) or (column.is_index and levels > 1))
        if not (named or repeats > 2) or len(set(column.sample)) > 0.7 * len(column.sample):
            continue
        codes, cells = factorize(column)
        ids = pd.Series(np.array([cell.strip() for cell in cells], object)[codes], dtype=object)
        separated = repeats > 2 and pd.DataFrame({"id": ids, "time": times}).dropna().duplicated().sum() <= repeats / 20
        if 1 < (count := ids[ids != ""].nunique()) <= len(ids) / 3 and (separated or named):
            if timing.axis and not separated and 2 * repeats >= len(table):  # It may be one of several id columns.
                _refuse_keyed(table, others, pd.factorize(timing.axis.stamps.instants)[0])
            raise _several_series_error(table, [position], count)
    if not may_ask or table.options.aggregate == "sum":  # a total over all of them may be what is wanted
        return
    if timing.axis is None:
        _refuse_restarting_periods(table, others)
    elif 2 * repeats >= len(table):
        _refuse_keyed(table, others, pd.factorize(timing.axis.stamps.instants)[0])


def _refuse_restarting_periods(table: Table, others: list[int]) -> None:
    """Refuse series whose time is a number, such as a week's, that begins again with each."""
    periods = [n for n in others if _PERIOD_NAME.fullmatch(table.columns[n].title)]
    keys = [n for n in others if n not in periods and not _names_a_time(table.columns[n].title)]
    if len(periods) == 1 and keys and table.columns[periods[0]].kind == "number":
        times = _codes(table.columns[periods[0]])
        if (np.diff(times) < 0).any():
            _refuse_keyed(table, keys, times, in_blocks=True)


def _names_a_time(title: str) -> bool:
    if DATE_NAME.search(title) or YEAR_NAME.search(title) or _CYCLE_NAME.fullmatch(title):
        return True
    return any(re.fullmatch(part.header, title) for part in PARTS.values())


def _refuse_keyed(
    table: Table, candidates: list[int], times: Integers, in_blocks: bool = False, may_be_events: bool = False
) -> None:
    """Refuse the table if some columns together, taken from the left, leave one row for each series and time.

    With `in_blocks`, the rows of each series must also stand together. With `may_be_events` or a `frequency`,
    they must fill half of the times.
    """
    series = np.zeros(len(table), np.int64)
    keys = []
    repeats = at_first = _count_repeats(series, times)
    for position in candidates[:_MOST_KEYS_TRIED]:
        finer = pd.factorize(series * len(table) + _codes(table.columns[position]))[0]
        count = int(finer.max()) + 1
        scattered = in_blocks and np.count_nonzero(np.diff(finer)) >= count
        if count > len(table) / 3 or scattered or (left := _count_repeats(finer, times)) == repeats:
            continue
        series = finer
        repeats = left
        keys.append(position)
        if repeats <= at_first / 20:
            keys, count = _needed_keys(table, keys, times)
            # Events, such as sales, are also told apart by their columns, but fill few of the times.
            if (may_be_events or table.options.frequency) and 2 * len(table) < count * (int(times.max()) + 1):
                return
            raise _several_series_error(table, keys, count)


def _needed_keys(table: Table, keys: list[int], times: Integers) -> tuple[list[int], int]:
    """Return the keys without any that only splits series in time, as a promotion does, and the number of series."""
    codes = {key: _codes(table.columns[key]) for key in keys}

    def repeats_and_count(keys: list[int]) -> tuple[int, int]:
        series = np.zeros(len(table), np.int64)
        for key in keys:
            series = pd.factorize(series * len(table) + codes[key])[0]
        return _count_repeats(series, times), int(series.max()) + 1

    for key in codes:
        keys = min(keys, [other for other in keys if other != key], key=repeats_and_count)
    return keys, repeats_and_count(keys)[1]


def _count_repeats(series: Integers, times: Integers) -> int:
    """Return how many rows repeat both the series and the time of another."""
    return len(times) - len(pd.unique(series * len(times) + times))


def _codes(column: Column) -> Integers:
    """Return each row's rank among the column's different cells, in the order in which they first appear."""
    if isinstance(column, NumberColumn):
        return pd.factorize(column.values, use_na_sentinel=False)[0]
    return factorize(column)[0]


def _several_series_error(table: Table, keys: list[int], count: int) -> InputError:
    otherwise = "or send the rows of one, or give time_column=none if they are one series"
    if len(keys) > 1:
        return InputError(
            f"the table holds {count:,} series, told apart by the columns {table.listing(keys)} together; a fit "
            f"takes them all with id_column={','.join(str(key + 1) for key in keys)}; {otherwise}",
            "several_series",
            [{"id_column": [key + 1 for key in keys], "name": f"Forecast all {count:,} series"}],
        )
    return InputError(
        f"the table holds {count:,} series, told apart by column {table.label(keys[0])}; a fit takes them all "
        f"with id_column={keys[0] + 1}, or with run_column={keys[0] + 1} as runs of one system; {otherwise}",
        "several_series",
        [{"id_column": keys[0] + 1, "name": f"Forecast all {count:,} series"}],
    )
