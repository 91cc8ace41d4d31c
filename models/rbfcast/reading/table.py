"""What every format is read into: named columns of numbers, times or text."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import InputError, nearest, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import ReadOptions
from rbfcast.reading.choices import decimal_choices
from rbfcast.reading.columns import SAMPLE, Column, Kind, NumberColumn, TextColumn, TimeColumn, factorize
from rbfcast.reading.times.dates import parse_dates
from rbfcast.reading.times.stamps import Stamps
from rbfcast.reading.values.cells import TypedNumber
from rbfcast.reading.values.numbers import (
    bare_number,
    comma_assumed,
    decimal_mark,
    is_number,
    parse_numbers,
    point_assumed,
)
from rbfcast.reading.values.packed_cells import Cells

_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d\d")
_MARK = re.compile(r"[.,]|\d\s\d")
_WHOLE_MONEY = re.compile(r"\W*[$£¥]")  # no price in these has three decimals after a comma


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length, and what is known of their file. Columns are referred to by position from 0."""

    columns: Sequence[Column]
    lines: Integers  # each row's number, as its owner would count it
    options: ReadOptions
    repairs: tuple[Notice, ...] = ()
    separator: str | None = None  # None where the format has cells of its own
    preamble: str = ""  # the text above the table
    row_word: str = "row"
    form: Literal["table", "array", "object"] = "table"  # in the last two, every column is meant as a variable
    parts: Sequence[str] = ()  # the headers of columns that made an earlier table's time finer, as an hour does a date
    blanked: tuple[int, ...] = ()  # the columns that were emptied once they had been read, such as those of ids
    compared: Floats | None = None  # each row's forecast by the user, for a backtest
    marks: dict[int, str] = field(default_factory=dict, init=False)  # the decimal mark of each column parsed so far
    _parsed: dict[int, Floats] = field(default_factory=dict, init=False)  # finding the roles may ask for one again
    guesses: list[Notice] = field(default_factory=list, init=False)  # of those marks that no number proved

    def __len__(self) -> int:
        return len(self.lines)

    def label(self, column: int) -> str:
        """Return a column's position from 1 and its header, for a message."""
        name = self.columns[column].name
        return f"{column + 1} ({quoted(name)})" if name else str(column + 1)

    def listing(self, columns: Sequence[int]) -> str:
        """Return the labels of up to 40 columns, for a message."""
        more = ", …" if len(columns) > 40 else ""
        return ", ".join(map(self.label, columns[:40])) + more

    def place(self, row: int) -> str:
        """Return a row as its sender would count it, such as "row 12", for a message."""
        return f"{self.row_word} {self.lines[row]}"

    def of_kind(self, *kinds: Kind) -> list[int]:
        """Return the columns of these kinds."""
        return [position for position, column in enumerate(self.columns) if column.kind in kinds]

    def measured(self) -> list[int]:
        """Return the columns that could hold values: those of numbers that are not an index."""
        return [column for column in self.of_kind("number") if not self.columns[column].is_index]

    def named(self, wanted: str) -> list[int]:
        """Return the columns with this header, spelt exactly or else nearly so."""
        normalizers: list[Callable[[str], str]] = [str.strip, fold_name, _mask_accents]
        for normalize in normalizers:
            name = normalize(wanted)
            if matches := [n for n, column in enumerate(self.columns) if name in map(normalize, column.names)]:
                return matches
        return []

    def find(self, option: str, wanted: str) -> int:
        """Return the column that an option names, by header or by position from 1."""
        positions = range(len(self.columns))
        named = self.named(wanted)
        if len(named) == 1:
            return named[0]
        if named:
            choices = " or ".join(str(column + 1) for column in named)
            raise InputError(
                f"several columns are named {quoted(wanted)}; give {option} as {choices}", "ambiguous_column"
            )
        if re.fullmatch(r"[0-9]{1,4}", wanted) and int(wanted) - 1 in positions:
            return int(wanted) - 1
        hint = ""
        if self.separator is not None and not wanted.isascii():
            hint = "; if those are garbled, give encoding"
        if near := nearest(wanted, (column.name for column in self.columns)):
            hint += f"; did you mean {quoted(near)}?"
        raise InputError(
            f"{option} is {quoted(wanted)}; the columns are {self.listing(positions)}{hint}", "unknown_column"
        )

    def find_all(self, option: str, wanted: str) -> list[int]:
        """Return the column that an option names, or those in a list with commas."""
        return [self.find(option, part.strip()) for part in ([wanted] if self.named(wanted) else wanted.split(","))]

    def numbers(self, column: int) -> Floats:
        """Return a column as floats, NaN where missing. Text is parsed once, and its decimal mark is recorded."""
        if isinstance(source := self.columns[column], NumberColumn):
            return source.values
        if column in self._parsed:
            return self._parsed[column]
        if isinstance(source, TextColumn) and isinstance(source.parsed, np.ndarray):
            self._record_mark(column, ".")
            return source.parsed
        cells = Cells.of(source.cells())
        where = f" of column {self.label(column)}" if len(self.columns) > 1 else ""
        self._record_mark(column, mark := self._find_decimal_mark(cells))
        numbers = parse_numbers(cells, mark, self.options.missing or (), lambda row: self.place(row) + where)
        return self._parsed.setdefault(column, numbers)

    def dates(self, column: int) -> Stamps:
        """Return a column as times, parsing it if it is text."""
        if isinstance(source := self.columns[column], TimeColumn):
            return source.stamps
        if isinstance(source, TextColumn) and isinstance(source.parsed, Stamps):
            return source.parsed
        return parse_dates(source.cells(), self.options.date_order, lambda row: f"the time of {self.place(row)}")

    def _record_mark(self, column: int, mark: str) -> None:
        if any(_MARK.search(cell) for cell in self.columns[column].sample if not isinstance(cell, TypedNumber)):
            self.marks[column] = mark

    @cached_property
    def _usual_decimal_mark(self) -> str | None:
        """The decimal mark that most columns prove, if any does."""
        written = [each for each in self.columns if each.kind == "number" and not isinstance(each, NumberColumn)]
        # Each column by itself: a count of 250 in one says nothing of the size of 12.963 in another.
        marks = [mark for column in written if (mark := decimal_mark(column.sample[:50]))]
        return max(".,", key=marks.count) if marks else None

    def _find_decimal_mark(self, cells: Cells) -> str:
        """Return the decimal mark: as given, as these cells or else the other columns prove, or as the file implies."""
        if self.options.decimal:
            return self.options.decimal
        marked = cells.take(cells.contain(","))
        commas = marked[:: len(marked) // SAMPLE + 1]
        spread = cells[:: len(cells) // 5000 + 1]
        points = [cell for cell in spread if "." in cell and not isinstance(cell, TypedNumber)]
        if self.separator is None and not commas and not points:
            return "."
        if mark := decimal_mark([*spread, *commas]) or self._usual_decimal_mark:
            return mark
        # Every mark that is left stands before three digits, as in 1,234 or 12.963.
        example = next(filter(is_number, commas or points), None)
        if example is None or (commas and (self.separator == "," or _WHOLE_MONEY.match(example))):
            return "."
        semicolons = self.separator == ";" and len(self.columns) > 1
        dotted = any(_DOTTED_DATE.match(self.columns[column].sample[0]) for column in self.of_kind("date"))
        if semicolons and (commas or dotted):
            self.guesses[:] = [comma_assumed(example)]
            return ","
        if not commas and (self.separator in (",", None) or not (semicolons or dotted)):
            self.guesses[:] = [point_assumed(example)]
            return "."
        raise InputError(
            f"{quoted(example.strip())} and the like may be thousands or decimals; give decimal as ',' or '.'",
            "ambiguous_number",
            decimal_choices(bare_number(example), ",."),
        )


def take_rows(table: Table, rows: Integers, only: int | None = None) -> Table:
    """Return these rows of the table; with `only`, just that column is cut down.

    Each column keeps the kind that the whole of it shows.
    """
    if len(rows) == len(table) and (np.diff(rows) > 0).all():
        return table

    def taken(column: Column) -> Column:
        if isinstance(column, NumberColumn):
            return replace(column, values=column.values[rows])
        if isinstance(column, TimeColumn):
            return replace(column, stamps=column.stamps.take(rows))
        parsed = None if column.parsed is None else column.parsed.take(rows)
        return replace(column, cells=lambda: column.cells().take(rows), parsed=parsed)

    columns = [taken(column) if only in (None, n) else column for n, column in enumerate(table.columns)]
    compared = None if table.compared is None else table.compared[rows]
    return replace(table, columns=columns, lines=table.lines[rows], compared=compared)


def varies(column: Column) -> bool:
    """Return whether a column has at least two different filled cells."""
    if len(set(column.sample)) > 1:
        return True
    if isinstance(column, NumberColumn):
        return bool(column.sample and np.nanmin(column.values) < np.nanmax(column.values))
    return len({cell.strip() for cell in factorize(column)[1]} - {""}) > 1


def fold_name(name: str) -> str:
    """Return a name with its case, spacing and Unicode form normalized, for comparison."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _mask_accents(name: str) -> str:
    """Replace each run of non-ASCII letters with "?", in a name that has enough plain ones to go by."""
    plain = re.sub(r"[^\x00-\x7f]+", "?", unicodedata.normalize("NFC", name).strip().lower())
    return plain if sum(map(str.isalpha, plain)) >= 3 else name
