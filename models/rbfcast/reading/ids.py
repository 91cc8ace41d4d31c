"""The column of a long table that tells its series, or its runs, apart."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import MAX_NAME, check_text
from rbfcast.core.options.limits import MAX_SERIES
from rbfcast.reading.checks import MOST_COLUMNS
from rbfcast.reading.columns import Column, NumberColumn, TextColumn
from rbfcast.reading.table import Table, fold_name
from rbfcast.reading.values.cells import check_computed

_USUAL_NAME = "unique_id"
_BLANKS = ("", "nan", "<NA>")  # as a frame writes them. NA may well be North America
_HEADER_ROWS = 30


def id_column(table: Table) -> int | None:
    """Return the position of the id column, or None if the table is one series.

    It is the one that is given, or else a `unique_id` that has several ids and does not merely number the rows.
    """
    if (wanted := table.options.id_column) is not None:
        return None if wanted == "none" else table.find("id_column", wanted)
    for column in table.named(_USUAL_NAME)[:1]:
        if 1 < len(_factorize_ids(table.columns[column])[0]) <= len(table) / 2:
            return column
    return None


def run_column(table: Table) -> int | None:
    """Return the position of the column that tells runs apart, or None if the options name none."""
    if table.options.run_column is None:
        return None
    column = table.find("run_column", table.options.run_column)
    if id_column(table) not in (None, column):
        raise InputError(
            f"{_USUAL_NAME} makes many series of the table, and run_column one; send the runs of one series, or give "
            "id_column=none",
            "conflicting_options",
        )
    return column


def blanked(table: Table, column: int) -> Table:
    """Return the table with a column of ids emptied, so that it passes for nothing else."""
    blank = TextColumn(lambda: [""] * len(table), [], "empty", names=table.columns[column].names)
    return replace(table, columns=[blank if n == column else other for n, other in enumerate(table.columns)])


def id_position(rows: Sequence[Sequence[str]], wanted: str | None) -> int | None:
    """Return the position of the id column among a file's rows, before its table has been found."""
    name = fold_name(wanted or _USUAL_NAME)
    if name.isdecimal() and len(name) < 5:
        return int(name) - 1
    if name == "none":
        return None
    named = (
        n
        for row in rows[:_HEADER_ROWS]
        for n, cell in enumerate(row[:MOST_COLUMNS])
        if fold_name(cell[:MAX_NAME]) == name
    )
    return next(named, None)


def ids_in(table: Table, column: int) -> tuple[list[str], Integers]:
    """Return the ids in the order in which they first appear, and the index of each row's id; -1 for none."""
    ids, codes = _factorize_ids(table.columns[column])
    if len(ids) > MAX_SERIES:
        raise too_many_series_error(len(ids))
    for text in ids:
        check_computed(text)
        check_text("an id", text[:MAX_NAME], "invalid_value")
        if len(text) >= MAX_NAME:
            raise InputError(
                f"the id {quoted(text)} is too long; keep ids under {MAX_NAME} characters", "invalid_value"
            )
    return ids, codes


def _factorize_ids(source: Column) -> tuple[list[str], Integers]:
    if isinstance(source, NumberColumn):
        codes, numbers = pd.factorize(source.values if source.exact is None else np.array(source.exact, object))
        texts = [id_text(number) for number in numbers.tolist()]
    else:
        codes, cells = pd.factorize(np.array(source.cells(), object))
        texts = [id_text(cell) for cell in cells]
    ranks, ids = pd.factorize(np.array([None if text in _BLANKS else text for text in texts], object))
    return list(ids), np.append(ranks, -1)[codes].astype(np.int64)


def id_text(given: object) -> str:
    """Return an id as text, the same for 7 and 7.0, and for a text however it is spaced."""
    return " ".join(str(int(given) if isinstance(given, float) and given.is_integer() else given).split())


def id_texts(given: object) -> list[str]:
    """Return one id or several as a list of texts without repeats."""
    ids = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(map(id_text, ids)))


def too_many_series_error(count: int) -> InputError:
    """Return the error for more series than one model may have."""
    return InputError(
        f"that makes {count:,} series; the limit is {MAX_SERIES:,} in one model, so split them", "too_many_series"
    )
