"""A table as it is read, before any value is: its columns, the roles they would get, and a few of its rows."""

from dataclasses import replace

import numpy as np

from rbfcast.core.errors import InputError
from rbfcast.core.options import MAX_NAME, Limits, ReadOptions
from rbfcast.core.reports.preview import ColumnRole, Preview, PreviewColumn, Question
from rbfcast.reading.columns import Column, NumberColumn, TimeColumn
from rbfcast.reading.ids import id_columns, run_column
from rbfcast.reading.long_form import representative_series
from rbfcast.reading.picking import names_columns, timing_of
from rbfcast.reading.reader import table_of
from rbfcast.reading.roles import given_roles, infer_roles
from rbfcast.reading.several_series import refuse_several_series
from rbfcast.reading.sources import Tabular
from rbfcast.reading.table import Table
from rbfcast.reading.wide import unpivot

FIRST_ROWS = 5
LAST_ROWS = 3  # They show a future that the table holds.
MOST_COLUMNS = 100
LONGEST_CELL = 80


def preview(source: Tabular, options: ReadOptions, limits: Limits, horizon: int | None = None) -> Preview:
    """Return a table's columns, the roles that they would get, and its first and last rows.

    What is no table at all is refused. A doubt about its columns comes back as the `question`.
    """
    table = original = table_of(source, options, limits)
    runs = run_column(table)
    ids = id_columns(table) if runs is None else [runs]
    if not ids and not names_columns(options):
        table = unpivot(original) or original
    roles, question = _preview_roles(table, ids, limits, horizon)
    shown = sorted({*range(len(table))[:FIRST_ROWS], *range(len(table))[-LAST_ROWS:]})
    columns = [
        PreviewColumn(
            name=column.name and _shortened(column.name, MAX_NAME),
            reference=_reference(table, position),
            kind=column.kind,
            role=roles.get(position),
            cells=[_shortened(cell.strip(), LONGEST_CELL) for cell in _cells(column, shown)],
        )
        for position, column in enumerate(table.columns[:MOST_COLUMNS])
    ]
    return Preview(
        rows=len(table),
        shown=shown,
        columns=columns,
        more_columns=len(table.columns) - len(columns),
        unfolded=table is not original,
        question=question,
    )


def _preview_roles(
    table: Table, ids: list[int], limits: Limits, horizon: int | None
) -> tuple[dict[int, ColumnRole], Question | None]:
    """Return the columns' roles as far as they can be settled, and the question that stopped the rest."""
    roles: dict[int, ColumnRole] = {}
    if not len(table):
        return roles, None
    try:
        if ids:
            for column in ids:
                roles[column] = "run" if table.options.run_column else "id"
            table = representative_series(table, ids, limits)
        given = given_roles(table, table.options)
        roles.update(given)
        timing = timing_of(table, set(given))
        roles.update(dict.fromkeys(timing.axis.columns if timing.axis else (), "time"))
        if not ids:
            refuse_several_series(table, timing, given)
        roles.update(infer_roles(table, timing, given, horizon)[0])
    except InputError as error:
        return roles, Question(code=error.code, detail=str(error), choices=(error.choices or [])[:MOST_COLUMNS])
    return roles, None


def _reference(table: Table, column: int) -> str:
    """Return the text by which an option can name this column: its header, or else its position from 1."""
    name = table.columns[column].name
    usable = name and len(name) <= MAX_NAME and name.isprintable() and name not in ("none", "[]")
    return name if name and usable and table.named(name) == [column] else str(column + 1)


def _cells(column: Column, rows: list[int]) -> list[str]:
    """Return a column's cells in these rows. A typed column is cut down first, as spelling it all takes seconds."""
    if isinstance(column, NumberColumn):
        return replace(column, values=column.values[rows]).cells()
    if isinstance(column, TimeColumn):
        return column.stamps.take(np.array(rows, np.int64)).short_texts()
    cells = column.cells()
    return [cells[row] for row in rows]


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
