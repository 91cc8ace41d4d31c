"""A forecast or backtest as a table that carries its warnings and failures into every format."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.forecasting.presentation.tables import table_text
from rbfcast.forecasting.presentation.workbook import MAX_CELL_TEXT, workbook_bytes

_TIME_COLUMNS = ("timestamp", "cutoff", "ds")
_TEXT_COLUMNS = ("id", "key", "variable", "warnings", "failed")
_OWN_COLUMNS = re.compile(  # that a table or a sheet may have beside a panel's keys
    r"id|step|timestamp|cutoff|ds|y|compare|variable|total|warnings|failed|count|mae|rmse|bias|wape"
    r"|(forecast|lower|upper|quantile|chance|component|path|key)(_.*)?"
)


def key_columns(key_names: Sequence[str]) -> dict[str, str]:
    """Return the heading of each id column. One that a table uses for something else gets `key_` before it."""
    return {name: f"key_{name}" if _OWN_COLUMNS.fullmatch(name) else name for name in key_names}


@dataclass(frozen=True, eq=False)
class ResultTable:
    """Columns of equal length, with what a reader should know about them.

    Attributes:
        columns: The values by column name. Times are ISO 8601 text, and None is an empty cell.
        warnings: The warnings of each forecast that has any, by the number of its first row.
        failed: Why a series has no rows, by its id.
        keys: The columns that hold a panel's keys, which are users' text.
        sheets: Gives the further sheets of a workbook, by name.
        warned_by: The columns that say what a warning is about, where the table has them.
    """

    columns: dict[str, list[Any]]
    warnings: Mapping[int, Sequence[Notice]] = field(default_factory=dict)
    failed: Mapping[str, Notice] = field(default_factory=dict)
    keys: Sequence[str] = ()
    sheets: Callable[[], Mapping[str, dict[str, list[Any]]]] = dict
    warned_by: Sequence[str] = ("id",)

    def to_csv(self) -> str:
        """Return CSV, with last columns `warnings` and `failed` if there are any.

        A failed series gets no row, so that a program finds a number in every row. `failed` lists them from the top.
        """
        columns = dict(self.columns)
        rows = len(next(iter(columns.values())))
        if self.warnings:
            columns["warnings"] = [None] * rows
            for row, notices in self.warnings.items():
                columns["warnings"][row] = _cell([f"{notice.code}: {notice.message}" for notice in notices])
        if self.failed:
            if rows == 0:
                rows = 1
                columns = {name: [None] for name in columns}
            columns["failed"] = self._failure_cells(rows)
        return table_text(columns, {*_TEXT_COLUMNS, *self.keys})

    def to_xlsx(self) -> bytes:
        """Return an Excel workbook: the sheet `table`, the further ones, and any `warnings` and `failed`."""
        sheets = {"table": self.columns, **self.sheets()}
        for name, records in self._notices().items():
            if records:
                sheets[name] = {column: [record[column] for record in records] for column in records[0]}
        return workbook_bytes(sheets, _TIME_COLUMNS)

    def to_frame(self) -> "pd.DataFrame":
        """Return a frame with the lists `warnings` and `failed` in its `attrs`. Times with offsets are in UTC."""
        frame = pd.DataFrame(self.columns)
        for name in _TIME_COLUMNS:
            first = next(filter(None, self.columns.get(name, ())), None)
            if isinstance(first, str):
                frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc=pd.Timestamp(first).tz is not None)
        frame.attrs = {name: _Records(records) for name, records in self._notices().items()}
        return frame

    def _notices(self) -> dict[str, list[dict[str, Any]]]:
        warnings = []
        for row, notices in self.warnings.items():
            key = {name: self.columns[name][row] for name in self.warned_by if name in self.columns}
            warnings += [{**key, "code": notice.code, "message": notice.message} for notice in notices]
        failed = [{"id": id, "code": error.code, "message": error.message} for id, error in self.failed.items()]
        return {"warnings": warnings, "failed": failed}

    def _failure_cells(self, rows: int) -> list[str]:
        """Return a cell for each row. Failures share cells only where they outnumber the rows."""
        texts = [f"Series {id!r} has no forecast ({error.code}): {error.message}" for id, error in self.failed.items()]
        per_cell = math.ceil(len(texts) / rows)
        return [_cell(texts[row * per_cell : (row + 1) * per_cell]) for row in range(rows)]


class _Records(list[dict[str, Any]]):
    """A list that derived frames share, since pandas deep-copies `attrs` in every operation."""

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Records":
        return self


def _cell(texts: list[str]) -> str:
    text = " | ".join(texts)
    return text if len(text) <= MAX_CELL_TEXT else text[:MAX_CELL_TEXT] + "…"
