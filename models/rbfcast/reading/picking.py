"""From a table to its readings: which columns are the variables, and which tell the time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.errors import InputError, listed, nearest, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_COLUMNS, ROLE_OPTIONS, Limits, ReadOptions
from rbfcast.core.schema import Schema, Source
from rbfcast.reading.checks import check_cells
from rbfcast.reading.columns import TimeColumn
from rbfcast.reading.files.separators import WHITESPACE
from rbfcast.reading.flags import with_flags_named
from rbfcast.reading.roles import Roles, given_roles, infer_roles, repeats_time, sources_of
from rbfcast.reading.several_series import refuse_several_series
from rbfcast.reading.table import Table
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.times.time_columns import Timing, find_time
from rbfcast.reading.times.time_parts import Axis
from rbfcast.reading.values.categories import encode_column
from rbfcast.reading.wide import unpivot

_MOST_NAMED = 12  # unused columns, in a notice
_MOST_KEPT = 50  # names of unused columns, in a schema
_LONGEST_KEPT = 100  # characters of each


@dataclass(frozen=True, eq=False)
class Readings:
    """The values of the schema's sources in the order sent, as (rows, columns), with NaN where one is missing."""

    values: Floats
    stamps: Stamps | None
    schema: Schema
    repairs: tuple[Notice, ...] = ()
    compared: Floats | None = None  # each row's forecast by the user, for a backtest


def pick(table: Table, options: ReadOptions, limits: Limits, horizon: int | None = None) -> Readings:
    """Find a table's time and variables, and return their readings.

    `horizon` tells rows at the end that hold the future from a mere gap.
    """
    _refuse_empty(table)
    if not names_columns(options) and table.form != "object" and table.compared is None:
        table = unpivot(table) or table
    given = given_roles(table, options)
    timing = timing_of(table, set(given))
    refuse_several_series(table, timing, given)
    return readings_for_roles(table, timing, *infer_roles(table, timing, given, horizon), limits)


def names_columns(options: ReadOptions) -> bool:
    """Return whether the options give any column a role, or set `time_column`."""
    return any(getattr(options, name) for name in (*ROLE_OPTIONS, "time_column"))


def readings_for_roles(table: Table, timing: Timing, roles: Roles, notices: list[Notice], limits: Limits) -> Readings:
    """Return a table's readings, once its time and its columns' roles are known."""
    options = table.options
    axis = timing.axis
    past = np.ones(len(table), bool)
    if "input" in roles.values():
        targets = [encode_column(table, column, Source(None)) for column, role in roles.items() if role == "target"]
        past = ~rows_ahead(np.hstack(targets), timing.stamps)
    sources = sources_of(table, roles, past)
    values = values_of(table, list(roles), sources, axis, limits)
    unused = _unused_columns(table, timing, roles)
    schema = Schema.of(sources, _settled_options(table, options, roles, sources, axis, unused))
    schema = with_flags_named(schema, values)
    repairs = (*table.repairs, *table.guesses, *_order_notice(table, axis), *notices, *_unused_notice(table, unused))
    return Readings(values, timing.stamps, schema, repairs, table.compared)


def pick_again(table: Table, schema: Schema, limits: Limits) -> Readings:
    """Return the readings of an earlier table's several variables from a new table."""
    _refuse_empty(table)
    columns = locate_columns(table, schema.sources, "series")
    timing = timing_of(table, set(columns))
    refuse_several_series(
        table, timing, {column: source.role for column, source in zip(columns, schema.sources, strict=True)}
    )
    values = values_of(table, columns, schema.sources, timing.axis, limits)
    repairs = (*table.repairs, *table.guesses, *_order_notice(table, timing.axis))
    return Readings(values, timing.stamps, schema, repairs)


def locate_columns(table: Table, sources: Sequence[Source], field: str) -> list[int]:
    """Return the column of each source. A position stands only for a column that has no name of its own."""
    headers = [column.name for column in table.columns]
    names = [str(source.name) for source in sources]
    columns = []
    for name in names:
        matches = [n for n in table.named(name) if headers[n] == name or headers[n] not in names]
        if not matches and name.isdecimal() and len(name) < 5 and 0 <= (position := int(name) - 1) < len(headers):
            nameless = headers[position] is None or headers.count(headers[position]) > 1
            if nameless and not table.columns[position].is_index:
                matches = [position]
        if len(matches) > 1:
            raise InputError(f"{field} has several columns named {quoted(name)}; keep one", "ambiguous_column")
        if not matches:
            near = nearest(name, set(headers) - set(names))
            hint = f"; is {quoted(near)} a misspelling of it?" if near else ""
            raise InputError(
                f"{field} has no {quoted(name)}; the model needs {listed(names)}{hint}", "missing_variable"
            )
        columns += matches
    return columns


def timing_of(table: Table, variables: set[int]) -> Timing:
    """Find a table's time. Among named lists, numbers are a time only where `time_column` says so."""
    if table.form == "object":
        wanted = table.options.time_column
        chosen = set() if wanted is None or wanted == "none" else {table.find("time_column", wanted)}
        variables = variables | (set(table.measured()) - chosen)
    return find_time(table, variables)


def values_of(table: Table, columns: list[int], sources: Sequence[Source], axis: Axis | None, limits: Limits) -> Floats:
    """Return these columns' values as (rows, the sources' columns), with categories encoded and NaN for a gap."""
    if (count := sum(len(source.variables) for source in sources)) > MAX_COLUMNS:
        categorical = listed(source.name for source in sources if source.categories)
        raise InputError(
            f"the variables and the categories of {categorical} make {count} "
            f"columns; the limit is {MAX_COLUMNS}, so group categories or leave some out",
            "too_many_categories",
        )
    if count > 1:
        check_cells(count * len(table), limits)
    values = np.hstack([encode_column(table, column, source) for column, source in zip(columns, sources, strict=True)])
    if axis is not None:
        _refuse_lost_times(table, axis, values)
    return values


def rows_ahead(targets: Floats, stamps: Stamps | None) -> Flags:
    """Flag the rows that come after the last row with a target."""
    times = np.arange(len(targets)) if stamps is None else stamps.instants
    has_target = ~np.isnan(targets).all(axis=1)
    return np.asarray(times > times[has_target].max() if has_target.any() else has_target)


def _refuse_empty(table: Table) -> None:
    if not len(table):
        raise InputError("the series has no values; send at least one number", "empty_series")


def _refuse_lost_times(table: Table, axis: Axis, values: Floats) -> None:
    """Refuse a row that has a value but no readable time."""
    if (lost := ~axis.stamps.known & ~np.isnan(values).all(axis=1)).any():
        row = int(lost.argmax())
        columns = [table.columns[column] for column in axis.columns]
        text = " ".join(column.cells()[row].strip() for column in columns)
        remedy = "give time_column=none to take the rows in order" if table.row_word == "row" else "send no timestamps"
        raise InputError(
            f"{table.place(row)} has the time {quoted(text)}, which is not a time like the others; mend it, "
            f"or {remedy}",
            "invalid_time",
        )


def _unused_columns(table: Table, timing: Timing, roles: Roles) -> list[int]:
    """Return the filled columns that are neither a variable, nor the time, nor a repeat of the time."""
    spare = [(n, column) for n, column in enumerate(table.columns) if n not in roles and n not in timing.columns]
    return [n for n, column in spare if column.sample and not column.is_index and not repeats_time(table, n, timing)]


def _unused_notice(table: Table, unused: list[int]) -> list[Notice]:
    if not unused:
        return []
    more = f" and {len(unused) - _MOST_NAMED:,} more" if len(unused) > _MOST_NAMED else ""
    noun = "columns" if len(unused) > 1 else "column"
    return [Notice("unused_columns", f"Did not use the {noun} {table.listing(unused[:_MOST_NAMED])}{more}.")]


def _order_notice(table: Table, axis: Axis | None) -> list[Notice]:
    """Return a notice that no column was read as dates, where the sender may have expected one to be."""
    first = table.columns[axis.columns[0]] if axis else None
    if axis is None and table.form != "table" and not any(column.is_index for column in table.columns):
        return []
    if len(table.columns) == 1 or (axis and axis.stamps.dated) or isinstance(first, TimeColumn):
        return []
    if first and first.is_index and first.kind == "number":
        return []
    source = f"the order of column {table.label(axis.columns[0])}" if axis else "the order sent"
    return [Notice("row_order", f"No column was read as dates, so the {table.row_word}s are taken in {source}.")]


def _settled_options(
    table: Table, options: ReadOptions, roles: Roles, sources: list[Source], axis: Axis | None, unused: list[int]
) -> dict[str, Any]:
    """Return the options that were given, and those that would settle everything as it was settled here."""
    target = next(iter(roles))
    names = [column.name for column in table.columns]
    by_name = names[target] is not None and names.count(names[target]) == 1
    position = str(target + 1) if unused else None
    unused_names = [name for n in unused if (name := names[n]) and name.isprintable() and len(name) <= _LONGEST_KEPT]
    like_one_number = names[target] is None or table.separator == WHITESPACE  # as the rows 7,5 and 7 500 are
    inferred: dict[str, Any] = {
        "column": names[target] if by_name else position,
        "decimal": next((table.marks[column] for column in roles if column in table.marks), None),
        "layout": "table" if axis and not axis.stamps.dated and like_one_number else None,
        "date_order": axis and axis.stamps.order,
        "parts": [names[column] for column in (axis.columns[1:] if axis else ()) if names[column]] or None,
        "numbered_by": names[axis.columns[0]] if axis and axis.stamps.is_numbered else None,
        "unused": unused_names[:_MOST_KEPT] or None,
    }
    if len(sources) > 1:
        for option, role in zip(ROLE_OPTIONS, ("target", "input", "covariate"), strict=True):
            inferred[option] = [source.name for source in sources if source.role == role] or None
    given = options.model_dump(mode="json", exclude_none=True, exclude=set(ROLE_OPTIONS))
    return {name: value for name, value in inferred.items() if value is not None} | given
