"""Reading a table that holds many series, one below the other or mixed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rbfcast.core.arrays import Flags, Integers, spread_evenly
from rbfcast.core.errors import InputError, listed, quoted
from rbfcast.core.keys import joined_id, split_id
from rbfcast.core.options import ROLE_OPTIONS, Limits, ReadOptions
from rbfcast.core.schema import Schema, Source
from rbfcast.core.series import Series
from rbfcast.reading.checks import check_magnitude, too_long_error
from rbfcast.reading.columns import Column, TextColumn, filled_sample
from rbfcast.reading.flags import plan_without_blanks
from rbfcast.reading.history import pick_with_fit_options
from rbfcast.reading.ids import JOINED_IDS, blanked, id_columns, ids_in, run_column
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.picking import Readings, locate_columns, pick, readings_for_roles, values_of
from rbfcast.reading.reader import first_table, new_list_readings, to_new_series
from rbfcast.reading.roles import given_roles, infer_roles
from rbfcast.reading.runs import joined_runs
from rbfcast.reading.sources import as_tabular
from rbfcast.reading.spellings import join_stray_spellings, similar_ids_notice
from rbfcast.reading.table import Table, take_rows, varies
from rbfcast.reading.times.date_labels import check_oldest_first
from rbfcast.reading.times.time_columns import Timing, axis_at, find_time
from rbfcast.reading.values.categories import encode_column

_TIME_NAME = re.compile("ds|t|time|step|period|year")
_TRIED = 20  # series that are looked at to settle what holds for all


def read_series_or_panel(
    source: Any,
    timestamps: Any,
    options: ReadOptions,
    limits: Limits,
    horizon: int | None = None,
    compare: str | None = None,
) -> Series | LongTable:
    """Read a source as `read` does, but return a `LongTable` if it holds many series.

    `compare` names a column with the user's own forecast, which is kept beside the variables.
    """
    return settled(read_rows(source, timestamps, options, limits, horizon, compare), options, limits)


def read_rows(
    source: Any, timestamps: Any, options: ReadOptions, limits: Limits, horizon: int | None, compare: str | None
) -> Readings | LongTable:
    """Return the rows of one series, of several runs or of a panel, with no guess yet at what their values mean."""
    if (data := as_tabular(source, timestamps)) is None:
        if compare is not None:
            raise InputError("compare names a column, and this is a list of values; send a table", "invalid_option")
        return new_list_readings(source, timestamps, options, limits)
    table = first_table(data, options, limits)
    if compare is not None:
        table = _with_compared(table, compare)
    if (column := run_column(table)) is not None and len(table):
        return _read_long_table(table, "run_column", [column], limits, horizon)
    if not (columns := id_columns(table)) or not len(table):
        return pick(table, options, limits, horizon)
    return _read_long_table(table, "id_column", columns, limits, horizon)


def settled(rows: Readings | LongTable, options: ReadOptions, limits: Limits) -> Series | LongTable:
    """Return the series or the panel that these rows are, once it is settled what absent and repeated rows mean."""
    if isinstance(rows, Readings):
        return to_new_series(rows, options, limits)
    if "run_column" in rows.schema.reading:
        return joined_runs(rows, options, limits)
    return _with_calendar(rows.with_absent_rows(limits).with_transactions_marked())


def _with_compared(table: Table, name: str) -> Table:
    """Return the table with the column of the user's own forecast set apart, so that no fit sees it."""
    column = table.find("compare", name)
    named = [table.find_all(option, name) for option in ROLE_OPTIONS for name in getattr(table.options, option) or ()]
    if any(column in columns for columns in (*named, id_columns(table))):
        raise InputError(f"compare is {table.label(column)}; give it no other role", "conflicting_options")
    if table.columns[column].kind not in ("number", "empty") or np.isnan(compared := table.numbers(column)).all():
        raise InputError(f"compare is {table.label(column)}, which holds no forecasts; name another", "invalid_option")
    check_magnitude(compared, name)
    return replace(blanked(table, column), compared=compared)


def read_long_history(schema: Schema, sources: Sequence[Source], source: Any, field: str, limits: Limits) -> LongTable:
    """Read these variables, if any, from a new long table, as they were read from the one that left the schema."""
    names = schema.key_names
    if (data := as_tabular(source, None)) is None:
        noun = "columns" if len(names) > 1 else "column"
        raise InputError(
            f"the model has many series, so {field} must be a table with the {noun} {listed(names)}", "missing_variable"
        )

    def read_table(table: Table) -> LongTable:
        has_joined_ids = len(names) > 1 and bool(table.named(JOINED_IDS)) and not any(map(table.named, names))
        keys = [Source(name) for name in ([JOINED_IDS] if has_joined_ids else names)]
        located = locate_columns(table, [*keys, *sources], field)
        columns = located[len(keys) :]
        table, ids, codes = _extract_ids(table, located[: len(keys)], limits)
        if has_joined_ids:
            _check_joined_ids(ids, names)
        timing = _find_time_as_at_fit(table, schema, set(columns))
        _check_labels(table, timing, set(columns), codes)
        faults = _series_faults(table, [*zip(columns, sources, strict=True)], timing, ids, codes)
        rows, bounds = _rows_by_series(table, columns, ids, codes, faults)
        table = take_rows(table, rows)
        timing = timing.take(rows)
        values = values_of(table, columns, sources, timing.axis, limits) if sources else np.empty((len(rows), 0))
        if field == "future":
            values, _ = plan_without_blanks(values, schema)
        return LongTable(tuple(ids), bounds, values, timing.stamps, schema, table.repairs, faults)

    return pick_with_fit_options(schema, data, limits, read_table)


def _check_joined_ids(ids: list[str], names: Sequence[str]) -> None:
    for name in ids:
        keys = split_id(name)
        if len(keys) != len(names) or not all(keys) or joined_id(keys) != name:
            raise InputError(
                f"the id {quoted(name)} should be the values of {listed(names)} joined by /", "invalid_value"
            )


def representative_series(table: Table, columns: list[int], limits: Limits) -> Table:
    """Return the series that best shows the columns' roles, as a table of its own. `columns` hold the ids."""
    table, _, codes = _extract_ids(table, columns, limits)
    return _choose_representative(table, codes)[1]


def _choose_representative(table: Table, codes: Integers) -> tuple[Integers, Table]:
    """Return the rows and the table of the series that best shows the columns' roles.

    Among the longest series, it is the one with the most columns of numbers that can be read and that vary.
    """

    def score(sample: Table) -> int:
        count = 0
        for column in sample.measured():
            with suppress(InputError):
                is_varying = len(sample.numbers(column)) > 0 and varies(sample.columns[column])
                count += 3 if is_varying else 2
        return count

    longest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_TRIED]
    samples = (
        (rows, _with_fresh_samples(take_rows(table, rows)))
        for rows in (np.flatnonzero(codes == code) for code in longest)
    )
    return max(samples, key=lambda pair: score(pair[1]))


def _read_long_table(table: Table, option: str, columns: list[int], limits: Limits, horizon: int | None) -> LongTable:
    """Read a long table for a fit. `columns` hold the ids of its series or of its runs, as `option` says.

    One series shows which columns are the time and the variables, as a table of its own would.
    """
    references = [_column_reference(table, column) for column in columns]
    names: dict[str, Any] = {option: references if len(references) > 1 else references[0]}
    form = table.form if option == "run_column" else "table"  # Each list of a run is a variable, as without runs.
    table, ids, codes = _extract_ids(table, columns, limits)
    sample_rows, sample = _choose_representative(table, codes)
    given = given_roles(replace(table, form=form), table.options)
    for column, reference in zip(columns, references, strict=True):
        if column in given:
            raise InputError(f"{quoted(reference)} holds the ids; give it no other role", "conflicting_options")
    timing = _find_long_time(table, sample, set(given))
    _check_labels(table, timing, set(given), codes)
    roles, notices = infer_roles(replace(sample, form=form), timing.take(sample_rows), given, horizon)
    if option == "id_column":
        ids, codes, joined = join_stray_spellings(ids, codes, timing.stamps)
        notices = [*notices, *joined, *similar_ids_notice(ids, len(columns))]
    numeric = [(position, Source(None)) for position in roles if table.columns[position].kind == "number"]
    faults = _series_faults(table, numeric, timing, ids, codes)
    rows, bounds = _rows_by_series(table, list(roles), ids, codes, faults)
    readings = readings_for_roles(take_rows(table, rows), timing.take(rows), roles, notices, limits)
    if timing.axis:
        names["times"] = _column_reference(table, timing.axis.columns[0])
    first, *others = readings.schema.sources
    first = replace(first, name=first.name or _column_reference(table, next(iter(roles))))
    schema = Schema.of([first, *others], {**readings.schema.reading, **names})
    return LongTable(
        tuple(ids),
        bounds,
        readings.values,
        readings.stamps,
        schema,
        readings.repairs,
        faults,
        compared=readings.compared,
    )


def _extract_ids(table: Table, columns: list[int], limits: Limits) -> tuple[Table, list[str], Integers]:
    """Return the table with its id columns blanked, the ids, and the index of each row's id."""
    if len(table) > limits.points:
        raise too_long_error(len(table), limits, "the table's rows")
    ids, codes = ids_in(table, *columns)
    if not ids:
        raise InputError(f"column {table.listing(columns)} has no ids; send one in each row", "empty_series")
    table = blanked(table, *columns)
    return replace(table, columns=[*map(_with_cached_cells, table.columns)], form="table"), ids, codes


def _find_long_time(table: Table, sample: Table, variables: set[int]) -> Timing:
    """Find the time of a long table, given one of its series as `sample`.

    Numbers that start again with each series look like a time only within one.
    """
    if table.of_kind("date", "clock"):
        return find_time(table, variables)
    timing = find_time(sample, variables)
    if timing.axis:
        return Timing(axis_at(table, timing.axis.columns[0], variables), timing.columns)
    named = [n for n in table.measured() if n not in variables and _TIME_NAME.fullmatch(table.columns[n].title)]
    if not (variables and named) or table.options.time_column:
        return timing
    return Timing(axis_at(table, named[0], variables), timing.columns | {named[0]})  # too few and shuffled to show it


def _find_time_as_at_fit(table: Table, schema: Schema, variables: set[int]) -> Timing:
    """Find the time of a new long table by the column that the schema names.

    A few rows of each series, or one of each at the same time, cannot show which column is the time.
    """
    if (name := schema.reading.get("times")) is None:
        return Timing(None, set())
    likely = table.of_kind("date", "clock")
    with suppress(InputError):
        likely = locate_columns(table, [Source(name)], "")
    if not (likely := [column for column in likely if column not in variables]):
        return Timing(None, set())
    if (axis := axis_at(table, likely[0], variables)) is None:
        raise InputError(f"column {table.label(likely[0])} holds no times; write them as at the fit", "invalid_time")
    return Timing(axis, set(axis.columns))


def _check_labels(table: Table, timing: Timing, variables: set[int], codes: Integers) -> None:
    """Refuse a table with no time column if its date-like labels do not rise within each series."""
    if timing.axis is None and table.options.time_column != "none":
        others = sorted(set(range(len(table.columns))) - variables)
        check_oldest_first(table, others, np.argsort(codes, kind="stable"), codes)


def _series_faults(
    table: Table, variables: list[tuple[int, Source]], timing: Timing, ids: list[str], codes: Integers
) -> dict[str, str]:
    """Return a message, by id, for each series with a cell that cannot be read.

    Where that is most of them, the table is refused.
    """
    faults = dict[str, str]()
    order = np.argsort(codes, kind="stable")
    for column, source in variables:
        try:
            encode_column(table, column, source)
        except InputError:
            series_rows = np.split(order, np.searchsorted(codes[order], range(len(ids))))[1:]
            for name, rows in zip(ids, series_rows, strict=True):
                try:
                    encode_column(take_rows(table, rows, only=column), column, source)
                except InputError as error:
                    faults.setdefault(name, str(error))
            if not 0 < len(faults) <= max(len(ids) // 2, 1) or len(faults) == len(ids):
                raise
    if timing.axis:
        for row in np.flatnonzero(~timing.axis.stamps.known & (codes >= 0)).tolist():
            faults.setdefault(ids[codes[row]], f"{table.place(row)} has no time like the others; mend it")
    if len(faults) == len(ids):
        raise InputError(faults[ids[0]], "invalid_value")
    return faults


def _rows_by_series(
    table: Table, variables: list[int], ids: list[str], codes: Integers, faults: dict[str, str]
) -> tuple[Integers, Integers]:
    """Return the rows of the series without faults, grouped by series, and where each series begins among them."""
    if variables and len(strays := np.flatnonzero(codes < 0)):
        cells = table.columns[variables[0]].cells()
        if stray := [row for row in strays.tolist() if cells[row].strip()][:1]:
            raise InputError(
                f"{table.place(stray[0])} has a value and no id; write the id in every row", "invalid_value"
            )
    sound: Flags = np.array([*(name not in faults for name in ids), False])
    rows = np.flatnonzero(sound[codes])
    counts = np.bincount(codes[rows], minlength=len(ids))
    return rows[np.argsort(codes[rows], kind="stable")], np.append(0, np.cumsum(counts))


def _with_calendar(table: LongTable) -> LongTable:
    """Return the table with the calendar of the commonest step in a sample of its series.

    If none of those can be read, the table or the options are at fault, so it is refused.
    """
    samples = []
    refusals = []
    order = np.argsort(-table.lengths, kind="stable")
    for number in dict.fromkeys([int(order[0]), *order[spread_evenly(len(order), _TRIED)].tolist()]):
        try:
            samples.append(table.series(number))
        except InputError as error:
            message = f"series {quoted(table.ids[number])}: {error}"
            if error.code in ("repeated_times", "step_mismatch"):
                message += "; or, if two columns tell the series apart, give both as id_column"
            refusals.append(InputError(message, error.code))
    if not samples:
        raise refusals[0]
    if numbered := [series.numbering.step for series in samples if series.numbering]:
        reading = {**table.schema.reading, "time_step": max(numbered, key=numbered.count)}
        table = replace(table, schema=replace(table.schema, reading=reading))
    calendars = [series.calendar for series in samples]
    steps = [calendar and calendar.frequency for calendar in calendars]
    return replace(table, calendar=calendars[steps.index(max(steps, key=steps.count))])


def _column_reference(table: Table, column: int) -> str:
    """Return the column's header if that is unique, or else its position from 1."""
    name = table.columns[column].name
    return name if name and table.named(name) == [column] else str(column + 1)


def _with_cached_cells(column: Column) -> Column:
    return replace(column, cells=cache(column.cells)) if isinstance(column, TextColumn) else column


def _with_fresh_samples(table: Table) -> Table:
    """Return the table with each text column's sample drawn from its own rows, not from the whole long table."""

    def sampled(column: TextColumn) -> TextColumn:
        return replace(column, sample=filled_sample(column.cells(), table.options.missing or ()))

    return replace(
        table, columns=[sampled(column) if isinstance(column, TextColumn) else column for column in table.columns]
    )
