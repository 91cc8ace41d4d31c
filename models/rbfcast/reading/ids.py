"""The columns of a long table that tell its series, or its runs, apart."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.keys import joined_id
from rbfcast.core.libraries import pd
from rbfcast.core.options import MAX_NAME, ReadOptions, check_text
from rbfcast.core.options.limits import MAX_ID_COLUMNS, MAX_SERIES
from rbfcast.reading.checks import MOST_COLUMNS
from rbfcast.reading.columns import Column, NumberColumn, TextColumn, factorize
from rbfcast.reading.table import Table, fold_name
from rbfcast.reading.values.cells import check_computed
from rbfcast.reading.values.packed_cells import Cells

JOINED_IDS = "id"  # the column that may stand for several id columns, as it does in a forecast's table

_USUAL_NAME = "unique_id"
_BLANKS = ("", "nan", "<NA>")  # as a frame writes them. NA may well be North America
_HEADER_ROWS = 30


def id_columns(table: Table) -> list[int]:
    """Return the positions of the id columns, or none if the table is one series.

    They are those that are given, or else a `unique_id` that has several ids and does not merely number the rows.
    """
    if table.options.has_no_ids:
        return []
    if names := table.options.id_names:
        columns = list(dict.fromkeys(column for name in names for column in table.find_all("id_column", name)))
        if len(columns) > MAX_ID_COLUMNS:
            raise InputError(f"id_column names {len(columns)} columns; the limit is {MAX_ID_COLUMNS}", "invalid_option")
        return columns
    named = table.named(_USUAL_NAME)[:1]
    return [column for column in named if 1 < len(_factorize_ids(table.columns[column])[0]) <= len(table) / 2]


def run_column(table: Table) -> int | None:
    """Return the position of the column that tells runs apart, or None if the options name none."""
    if table.options.run_column is None:
        return None
    column = table.find("run_column", table.options.run_column)
    if id_columns(table) not in ([], [column]):
        raise InputError(
            f"{_USUAL_NAME} makes many series of the table, and run_column one; send the runs of one series, or give "
            "id_column=none",
            "conflicting_options",
        )
    return column


def blanked(table: Table, *columns: int) -> Table:
    """Return the table with these columns, such as those of ids, emptied, so that they pass for nothing else."""
    kept = list(table.columns)
    for column in columns:
        kept[column] = TextColumn(lambda: Cells.blank(len(table)), [], "empty", names=kept[column].names)
    return replace(table, columns=kept, blanked=(*table.blanked, *columns))


def id_positions(rows: Sequence[Sequence[str]], options: ReadOptions) -> list[int]:
    """Return the positions of the columns of ids or runs among a file's rows, before its table has been found."""
    if options.has_no_ids and not options.run_column:
        return []
    positions = []
    for name in [options.run_column] if options.run_column else options.id_names or [_USUAL_NAME]:
        positions += _position(rows, name) or [n for part in name.split(",") for n in _position(rows, part)]
    if not positions and len(options.id_names) > 1:
        return _position(rows, JOINED_IDS)
    return positions


def _position(rows: Sequence[Sequence[str]], wanted: str) -> list[int]:
    """Return the position of the first column with this name or number, if there is one."""
    name = fold_name(wanted)
    if name.isdecimal() and len(name) < 5:
        return [int(name) - 1]
    for row in rows[:_HEADER_ROWS]:
        for position, cell in enumerate(row[:MOST_COLUMNS]):
            if fold_name(cell[:MAX_NAME]) == name:
                return [position]
    return []


def ids_in(table: Table, *columns: int) -> tuple[list[str], Integers]:
    """Return the ids in the order in which they first appear, and the index of each row's id; -1 for none."""
    keys = [_factorize_ids(table.columns[column]) for column in columns]
    ids, codes = keys[0] if len(keys) == 1 else _joined_ids(keys)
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


def _joined_ids(keys: list[tuple[list[str], Integers]]) -> tuple[list[str], Integers]:
    """Combine the values of several id columns. A row that lacks one of them has no id."""
    rows = np.flatnonzero(np.all([codes >= 0 for _, codes in keys], axis=0))
    combined = np.zeros(len(rows), np.int64)
    for values, codes in keys:
        combined = pd.factorize(combined * len(values) + codes[rows])[0]
    firsts = rows[np.unique(combined, return_index=True)[1]]
    if len(firsts) > MAX_SERIES:
        raise too_many_series_error(len(firsts))
    for values, _ in keys:
        for value in values:
            check_computed(value)
    id_codes = np.full(len(keys[0][1]), -1)
    id_codes[rows] = combined
    return [joined_id([values[codes[row]] for values, codes in keys]) for row in firsts.tolist()], id_codes


def _factorize_ids(source: Column) -> tuple[list[str], Integers]:
    if isinstance(source, NumberColumn):
        codes, numbers = pd.factorize(source.values if source.exact is None else np.array(source.exact, object))
        texts = [id_text(number) for number in numbers.tolist()]
    else:
        codes, cells = factorize(source)
        texts = [id_text(cell) for cell in cells]
    first_forms = dict[str, str]()  # An accented letter may be one character or two, which look the same.
    texts = [first_forms.setdefault(unicodedata.normalize("NFC", text), text) for text in texts]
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
