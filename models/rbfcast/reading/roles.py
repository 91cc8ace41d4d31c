"""Which of a table's columns are its targets, its covariates and its inputs."""

import re
from contextlib import suppress

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.errors import InputError, counted, listed, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_NAME, MAX_VARIABLES, ReadOptions
from rbfcast.core.schema import HOLIDAYS, Role, Source
from rbfcast.reading.table import Table, varies
from rbfcast.reading.times.numeric_times import INDEX_NAME
from rbfcast.reading.times.time_columns import Timing
from rbfcast.reading.times.time_parts import repeats_time_part
from rbfcast.reading.values.categories import encode_column, filled_rows, find_categories

Roles = dict[int, Role]  # of the columns that are variables

_OPTIONS: dict[Role, str] = {"target": "column", "covariate": "covariates", "input": "inputs"}
_TIME_NAME = re.compile(r"time(stamp)?|ds|date|epoch|hour|day|week|month|year")
_NEARLY_BLANK = 0.02  # of the rows
_EVEN = 0.7  # the share of a counter's steps that are the usual one
_LEAST_FUTURE = 3  # rows; fewer are more likely readings that have not come in yet


def given_roles(table: Table, options: ReadOptions) -> Roles:
    """Return the roles that the options give. If they name no target, a table's lone column `y` is the target."""
    roles: Roles = {}
    for role, option in _OPTIONS.items():
        for name in getattr(options, option) or ():
            for column in table.find_all(option, name):
                if roles.setdefault(column, role) != role:
                    raise InputError(
                        f"{table.label(column)} is in both {_OPTIONS[roles[column]]} and {option}; give it one role",
                        "conflicting_options",
                    )
    named = [column for column in table.measured() if table.columns[column].title == "y" and column not in roles]
    if not options.column and table.form == "table" and len(named) == 1:
        roles[named[0]] = "target"
    return roles


def infer_roles(table: Table, timing: Timing, given: Roles, horizon: int | None) -> tuple[Roles, list[Notice]]:
    """Add the targets and inputs that the table itself shows. Return all roles in a schema's order, and notices."""
    options = table.options
    notices = []
    targets = [column for column, role in given.items() if role == "target"]
    candidates = targets or _target_candidates(table, timing, given)
    if options.inputs is None and options.covariates is None and len(table.columns) > len(timing.columns) + 1:
        early = targets or _columns_ending_early(table, timing, candidates)
        if early and (targets or len(early) == 1 or table.form != "table"):
            inputs, rows = _future_inputs(table, timing, early, None if options.frequency else horizon)
            if inputs:
                candidates = early
                given = given | dict.fromkeys(inputs, "input")
                notices.append(_inputs_notice(table, inputs, rows))
    if not targets and len(candidates) > 1 and table.form == "table":
        raise _ambiguous_target_error(table, timing, candidates)
    roles: Roles = {**given, **dict.fromkeys(candidates, "target")}
    if len(roles) > MAX_VARIABLES:
        raise InputError(
            f"the series has {len(roles):,} variables; the limit is {MAX_VARIABLES}, and time runs down the rows; "
            "name fewer with column, inputs and covariates",
            "too_many_variables",
        )
    return dict(sorted(roles.items(), key=lambda pair: list(_OPTIONS).index(pair[1]))), notices


def sources_of(table: Table, roles: Roles, past: Flags) -> list[Source]:
    """Return a source for each variable. One of several goes by its position, if it has no name of its own."""
    headers = [column.name for column in table.columns]
    if len(roles) == 1 and not (table.options.holidays and headers[next(iter(roles))] == HOLIDAYS.name):
        return [Source(headers[column]) for column in roles]
    sources: list[Source] = []
    for column, role in roles.items():
        name = header if (header := headers[column]) and headers.count(header) == 1 else str(column + 1)
        if len(name) > MAX_NAME:
            raise InputError(f"the name {quoted(name)} has {len(name):,} characters; the limit is {MAX_NAME}")
        if name in [source.name for source in sources] or (table.options.holidays and name == HOLIDAYS.name):
            raise InputError(f"two variables would be called {quoted(name)}; rename column {column + 1}")
        sources.append(Source(name, role, find_categories(table, column, past) if role == "input" else ()))
    return sources


def repeats_time(table: Table, column: int, timing: Timing) -> bool:
    """Return whether a column only repeats a part of the dates, such as their month."""
    return (
        timing.axis is not None
        and timing.axis.stamps.dated
        and repeats_time_part(table, column, timing.axis.stamps.wall)
    )


def _target_candidates(table: Table, timing: Timing, given: Roles) -> list[int]:
    """Return the columns of numbers that have no role. A table's constants, time parts and notes are left out."""
    columns = [column for column in table.measured() if column not in timing.columns and column not in given]
    if len(columns) > 1 and table.form == "table":
        columns = [column for column in columns if varies(table.columns[column])] or columns
    if len(columns) > 1 and table.form == "table":
        columns = [column for column in columns if not repeats_time(table, column, timing)] or columns
    if len(columns) > 1 and table.form == "table":
        columns = [column for column in columns if not _is_nearly_blank(table, column)] or columns
    if not columns:
        choices = table.listing(range(len(table.columns)))
        raise InputError(f"no column holds values to forecast; the columns are {choices}", "empty_series")
    _refuse_missing_values(table, timing, columns)
    return columns


def _is_nearly_blank(table: Table, column: int) -> bool:
    """Return whether a column has a value in very few rows, as one of promotions or of side notes has."""
    with suppress(InputError):  # a column that cannot be read is refused only if it is chosen
        return bool(filled_rows(table, column).mean() <= _NEARLY_BLANK)
    return False


def _refuse_missing_values(table: Table, timing: Timing, candidates: list[int]) -> None:
    """Refuse a table whose column of values is empty or missing, so that another column would be taken for it."""
    empty = [name for n in table.of_kind("empty") if n not in table.blanked and (name := table.columns[n].name)]
    if table.form != "table" and not empty:
        return
    column = candidates[0]
    title = table.columns[column].title
    is_named_as_time = bool(_TIME_NAME.fullmatch(title) or INDEX_NAME.search(title))
    is_time = len(candidates) == 1 and (is_named_as_time or (bool(empty) and timing.axis is None))
    is_time = is_time and _rises_evenly(table.numbers(column))
    lost = empty if is_time else [name for name in empty if name.lower() == "y"]
    if not (lost or is_time):
        return
    cause = f"column {quoted(lost[0])} is empty" if lost else "the table has no column of values"
    if is_time:
        cause += f", and {table.label(column)} only tells the time or counts the rows"
    raise InputError(f"{cause}; send the values to forecast, or name them with column", "empty_series")


def _rises_evenly(numbers: Floats) -> bool:
    """Return whether most of these numbers are one and the same step from the one before, and none turns back."""
    steps = np.diff(numbers[~np.isnan(numbers)])
    if len(steps) < 2 or not ((steps > 0).all() or (steps < 0).all()):
        return False
    return bool(np.isclose(steps, np.median(steps), rtol=0.05).mean() > _EVEN)


def _ambiguous_target_error(table: Table, timing: Timing, candidates: list[int]) -> InputError:
    remedy = "name one with column, or repeat it to forecast several"
    if not timing.columns and table.separator is not None:
        remedy += ", or give layout=rows to read every number, row by row"
    return InputError(
        f"the columns {table.listing(candidates)} could each be the values; {remedy}",
        "ambiguous_column",
        choices=[{"column": column + 1, "name": table.columns[column].name} for column in candidates],
    )


def _inputs_notice(table: Table, inputs: list[int], rows: int) -> Notice:
    names = listed(table.columns[column].name or column + 1 for column in inputs)
    message = (
        f"Took {names} for {'inputs' if len(inputs) > 1 else 'an input'}, and the last {counted(rows, 'row')}, "
        "with no target, for the future; inputs=[] turns that off."
    )
    return Notice("inputs_found", message)


def _filled_in_time_order(table: Table, timing: Timing, column: int) -> Flags:
    """Flag the column's filled rows, oldest first."""
    filled = filled_rows(table, column)
    return filled if timing.order is None else filled[timing.order]


def _columns_ending_early(table: Table, timing: Timing, candidates: list[int]) -> list[int]:
    """Return the candidates that stop while others go on. A lone one may stop beside a text."""
    if not 1 < len(candidates) <= MAX_VARIABLES:
        return candidates[:1] if len(candidates) == 1 else []
    with suppress(InputError):  # a column that cannot be read is refused only if it is chosen
        ends = {
            candidate: len(np.trim_zeros(_filled_in_time_order(table, timing, candidate), "b"))
            for candidate in candidates
        }
        early = [column for column, end in ends.items() if end < max(ends.values())]
        return early or candidates
    return []


def _future_inputs(table: Table, timing: Timing, targets: list[int], horizon: int | None) -> tuple[list[int], int]:
    """Return the columns that are filled after the last target, and for how many rows, if those look like a plan."""
    has_target = np.any([_filled_in_time_order(table, timing, column) for column in targets], axis=0)
    seen = np.flatnonzero(has_target)
    if not len(seen) or has_target[-1]:
        return [], 0
    end = int(seen[-1]) + 1
    past = np.zeros(len(table), bool)
    reaches = {}
    past[slice(end) if timing.order is None else timing.order[:end]] = True
    for column in table.of_kind("number", "text"):
        source = table.columns[column]
        if column in targets or column in timing.columns or source.is_index or not varies(source):
            continue
        with suppress(InputError):  # remarks, or a flag that marks the missing values
            filled = _filled_in_time_order(table, timing, column)
            if filled[end:].any() and filled[:end].any() and not repeats_time(table, column, timing):
                encode_column(table, column, Source(source.name, "input", find_categories(table, column, past)))
                reaches[column] = len(np.trim_zeros(filled[end:], "b"))
    rows = max(reaches.values(), default=0)
    longest_gap = int(np.diff(seen).max(initial=1)) - 1
    is_plan = rows == horizon or (rows >= max(_LEAST_FUTURE, horizon or 0) and rows > longest_gap)
    if not is_plan:
        return [], 0
    return [column for column, reach in reaches.items() if reach == rows], rows
