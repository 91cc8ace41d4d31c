"""From a table to its readings: which columns are the variables, and which tell the time."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.options import ReadOptions
from rbfcast.reading.columns import TimeColumn
from rbfcast.reading.stamps import Stamps
from rbfcast.reading.table import Table, varies
from rbfcast.reading.time_columns import Timing, find_time
from rbfcast.reading.time_parts import Axis, echoes
from rbfcast.reading.wide import unfolded
from rbfcast.series.schema import Role, Schema, Variable

_ID_NAME = re.compile(r"(unique|series|item|ts|sensor|station)[ _]?(id|name)?|id|variable|symbol|ticker")
_MOST_NAMED = 12  # unused columns, in a notice
_MOST_KEPT, _LONGEST_KEPT = 50, 100  # names of unused columns, and their characters

Roles = dict[int, Role]  # of the columns that are variables, in the schema's order


@dataclass(frozen=True, eq=False)
class Readings:
    """The variables' values in the order sent, as (rows, variables), with NaN where one is missing."""

    values: Floats
    stamps: Stamps | None
    schema: Schema
    repairs: tuple[Notice, ...] = ()


def pick(table: Table, options: ReadOptions) -> Readings:
    if not len(table):
        raise InputError("the series has no values; send at least one number", "empty_series")
    if not options.column and not options.time_column:
        table = unfolded(table) or table
    roles = _given_roles(table, options)
    timing = find_time(table, set(roles))
    _refuse_long_form(table, timing, roles)
    roles = roles or {_only_values(table, timing): "target"}
    values = np.column_stack([table.numbers(column) for column in roles])
    axis = timing.axis
    if axis is not None:
        _refuse_lost_times(table, axis, values)
    unused = _unused(table, timing, roles)
    variables = tuple(Variable(table.columns[column].name, role) for column, role in roles.items())
    schema = Schema(variables, _decided(table, options, roles, axis, unused))
    repairs = (*table.repairs, *_order_notice(table, axis), *_unused_notice(table, unused))
    return Readings(values, axis.stamps if axis else None, schema, repairs)


def _given_roles(table: Table, options: ReadOptions) -> Roles:
    if options.column:
        return {table.find("column", options.column): "target"}
    named = [column for column in table.measured() if table.columns[column].title == "y"]
    return {named[0]: "target"} if len(named) == 1 else {}


def _only_values(table: Table, timing: Timing) -> int:
    """The one column of numbers that is not a time, a part of one or a constant."""
    candidates = [column for column in table.measured() if column not in timing.columns]
    if len(candidates) > 1:
        candidates = [column for column in candidates if varies(table.columns[column])] or candidates
    if len(candidates) > 1:
        candidates = [column for column in candidates if not _repeats_time(table, column, timing)] or candidates
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        choices = table.listing(range(len(table.columns)))
        raise InputError(f"no column holds values to forecast; the columns are {choices}", "empty_series")
    remedy = "name one with column"
    if not timing.columns and table.separator is not None:
        remedy += ", or give layout=rows to read every number, row by row"
    raise InputError(
        f"the columns {table.listing(candidates)} could each be the values; {remedy}",
        "ambiguous_column",
        choices=[{"column": column + 1, "name": table.columns[column].name} for column in candidates],
    )


def _repeats_time(table: Table, column: int, timing: Timing) -> bool:
    return timing.axis is not None and timing.axis.stamps.dated and echoes(table, column, timing.axis.stamps.wall)


def _refuse_long_form(table: Table, timing: Timing, roles: Roles) -> None:
    """Several series in one table would otherwise be averaged, or joined end to end."""
    others = [c for c in table.of_kind("text", "number") if c not in timing.columns and c not in roles]
    spare = [column for column in others if column in table.measured()]
    others = [column for column in others if roles or spare != [column]]
    if not others:
        return
    times = None if timing.axis is None else pd.Series(timing.axis.stamps.instants)[timing.axis.stamps.known]
    repeats = 0 if times is None else int(times.duplicated().sum())
    levels = sum(column.is_index for column in table.columns)
    for position in others:
        column = table.columns[position]
        named = bool(_ID_NAME.fullmatch(column.title)) or (column.is_index and levels > 1)
        named = named and table.options.time_column != "none"
        if not (named or repeats > 2) or len(set(column.sample)) > 0.7 * len(column.sample):
            continue
        ids = pd.Series([cell.strip() for cell in column.cells()], dtype=object)
        separated = repeats > 2 and pd.DataFrame({"id": ids, "time": times}).dropna().duplicated().sum() <= repeats / 20
        if 1 < (count := ids[ids != ""].nunique()) <= len(ids) / 3 and (separated or named):
            raise InputError(
                f"the table holds {count:,} series, told apart by column {table.label(position)}; a model takes one, "
                "so send only its rows; or give time_column=none if the rows are one series",
                "several_series",
            )


def _refuse_lost_times(table: Table, axis: Axis, values: Floats) -> None:
    if (lost := ~axis.stamps.known & ~np.isnan(values).all(axis=1)).any():
        row, columns = int(lost.argmax()), [table.columns[column] for column in axis.columns]
        text = " ".join(column.cells()[row].strip() for column in columns)
        remedy = "give time_column=none to take the rows in order" if table.row_word == "row" else "send no timestamps"
        raise InputError(
            f"{table.place(row)} has the time {quoted(text)}, which is not a time like the others; mend it, "
            f"or {remedy}",
            "invalid_time",
        )


def _unused(table: Table, timing: Timing, roles: Roles) -> list[int]:
    spare = [n for n, column in enumerate(table.columns) if column.sample and not column.is_index]
    return [n for n in spare if n not in roles and n not in timing.columns and not _repeats_time(table, n, timing)]


def _unused_notice(table: Table, unused: list[int]) -> list[Notice]:
    if not unused:
        return []
    more = f" and {len(unused) - _MOST_NAMED:,} more" * (len(unused) > _MOST_NAMED)
    return [
        Notice(
            "unused_columns",
            f"Did not use the column{'s' * (len(unused) > 1)} {table.listing(unused[:_MOST_NAMED])}{more}.",
        )
    ]


def _order_notice(table: Table, axis: Axis | None) -> list[Notice]:
    first = table.columns[axis.columns[0]] if axis else None
    if len(table.columns) == 1 or (axis and axis.stamps.dated) or isinstance(first, TimeColumn):
        return []
    if first and first.is_index and first.kind == "number":
        return []
    source = f"the order of column {table.label(axis.columns[0])}" if axis else "the order sent"
    return [Notice("row_order", f"No column was read as dates, so the {table.row_word}s are taken in {source}.")]


def _decided(table: Table, options: ReadOptions, roles: Roles, axis: Axis | None, unused: list[int]) -> dict[str, Any]:
    """The options that were given, and those that would settle everything as it was settled here."""
    (target,) = roles
    names = [column.name for column in table.columns]
    by_name = names[target] is not None and names.count(names[target]) == 1
    position = str(target + 1) if unused else None
    left = [name for n in unused if (name := names[n]) and name.isprintable() and len(name) <= _LONGEST_KEPT]
    found = {
        "column": names[target] if by_name else position,
        "decimal": table.marks.get(target),
        "date_order": axis and axis.stamps.order,
        "unused": left[:_MOST_KEPT] or None,
    }
    given = options.model_dump(mode="json", exclude_none=True, exclude={"column"})
    return {name: value for name, value in found.items() if value is not None} | given
