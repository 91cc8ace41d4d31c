"""Finding the table among a file's rows: past titles and preambles, below its header, above its footer."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, zip_longest

from rbfcast.arrays import Floats, spread_evenly
from rbfcast.errors import InputError, counted, quoted
from rbfcast.notices import Notice
from rbfcast.options import ReadOptions
from rbfcast.reading.dates import is_clock, is_date
from rbfcast.reading.numbers import bare, decimal_mark, is_missing, is_number, parse_numbers
from rbfcast.reading.rows import WHITESPACE, Row, Rows, split

_SAMPLE = 400
_MOST_COLUMNS = 1000
_COMMENT = re.compile(r"\s*(#|%|//|```)")
# A number with a unit or a bound: its column may be the values, and must then be refused, not passed over.
_QUALIFIED = re.compile(
    r"\s*(?:[<>~≤≥] ?[-+]?\d[\d.,]*|[-+]?\d+[.,]\d+ ?[a-zµ°/]{1,5}|[-+]?\d+ [a-zµ°/]{1,5})\s*", re.IGNORECASE
)
_SUMMARY = re.compile(r"\s*((grand )?totals?|sum|summe|mean|average|合计|总计):?\s*", re.IGNORECASE)
_MISTYPED = re.compile(
    r"\s*[<>~]?[-+.]?\d[^\sa-z]*([a-z][^\sa-z]*){0,2}\s*", re.IGNORECASE
)  # still data, and to be refused


@dataclass(frozen=True, eq=False)
class Table:
    rows: Sequence[Row]
    lines: Sequence[int]  # each row's number in the file
    headers: list[Row]  # the likeliest first; others may hold units or groups
    kinds: list[str]  # of each column: number, date, clock, text or empty
    separator: str | None
    options: ReadOptions
    repairs: list[Notice]

    def name(self, column: int) -> str | None:
        return (_at(self.headers[0], column) or None) if self.headers else None

    def label(self, column: int) -> str:
        name = self.name(column)
        return f"{column + 1} ({quoted(name)})" if name else str(column + 1)

    def of_kind(self, *kinds: str) -> list[int]:
        return [column for column, kind in enumerate(self.kinds) if kind in kinds]

    def find(self, option: str, wanted: str) -> int:
        """The column that an option names, by header or by position from 1."""
        columns = range(len(self.kinds))
        for same in (str.strip, lambda name: name.strip().casefold()):
            named = [c for c in columns if any(same(_at(header, c)) == same(wanted) for header in self.headers)]
            if len(named) == 1:
                return named[0]
            if named:
                choices = " or ".join(str(column + 1) for column in named)
                raise InputError(
                    f"several columns are named {quoted(wanted)}; give {option} as {choices}", "ambiguous_column"
                )
        if re.fullmatch(r"[0-9]{1,4}", wanted) and int(wanted) - 1 in columns:
            return int(wanted) - 1
        raise InputError(f"{option} is {quoted(wanted)}; the columns are {self.listing(columns)}", "unknown_column")

    def listing(self, columns: Sequence[int]) -> str:
        return ", ".join(map(self.label, columns[:40])) + ", …" * (len(columns) > 40)

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows]

    def sample(self, column: int) -> list[str]:
        """Some of a column's filled cells, in order."""
        return [cell for row in self._sample if not is_missing(cell := _at(row, column), self.options.missing or ())]

    def numbers(self, column: int) -> Floats:
        def place(position: int) -> str:
            return f"row {self.lines[position]}" + f" of column {self.label(column)}" * (len(self.kinds) > 1)

        cells = self.cells(column)
        return parse_numbers(cells, self.decimal(cells), self.options.missing or (), place)

    def decimal(self, cells: Sequence[str]) -> str:
        """The decimal mark: as given, as these cells prove, as the other columns prove, or as the separator implies."""
        if self.options.decimal:
            return self.options.decimal
        marked = [cell for cell in cells if "," in cell]
        commas = marked[:: len(marked) // _SAMPLE + 1]
        if self.separator is None and not commas:
            return "."
        if mark := decimal_mark([*cells[:: len(cells) // 5000 + 1], *commas]):
            return mark
        others = decimal_mark([cell for column in self.of_kind("number") for cell in self.sample(column)[:50]])
        example = next(filter(is_number, commas), None)
        if others or example is None or self.separator == ",":
            return others or "."
        if self.separator == ";" and len(self.kinds) > 1:
            return ","
        raise InputError(
            f"{quoted(example.strip())} and the like may be thousands or decimals; give decimal as ',' or '.'",
            "ambiguous_number",
        )

    @cached_property
    def _sample(self) -> list[Row]:
        return [self.rows[position] for position in spread_evenly(len(self.rows), _SAMPLE)]


def _at(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def _width(row: Row) -> int:
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip(" ,")), 0)


def _kind(cell: str) -> str:
    if is_number(cell):
        return "number"
    return (
        "date" if is_date(cell) else "clock" if is_clock(cell) else "number" if _QUALIFIED.fullmatch(cell) else "text"
    )


def _is_comment(row: Row) -> bool:
    return bool(_COMMENT.match(row[0])) and not is_missing(row[0])


def find_table(source: Rows, options: ReadOptions) -> Table:
    every, markers, repairs = source.rows, options.missing or (), list(source.repairs)
    filled = [n for n, row in enumerate(every) if row and (row[0].strip() or "".join(row).strip(" ,\t"))]
    lines = [n for n in filled if every[n][0][:1].isdigit() or not _is_comment(every[n])]
    rows = [every[n] for n in lines]
    if options.layout != "rows" and 0 < len(rows) <= 4 and max(map(len, rows)) >= 16:
        repairs.append(Notice("transposed", "Read the values along the row."))
        return find_table(Rows(_transposed(rows), source.separator, tuple(repairs)), options)

    sample = [rows[position] for position in spread_evenly(len(rows), _SAMPLE)]
    sample = [row[:_MOST_COLUMNS] for row in sample if any(_kind(cell) != "text" for cell in row[:_MOST_COLUMNS])]
    if not sample:
        raise InputError("the file holds no numbers; send a table with a column of values", "empty_series")
    usual = Counter(map(_width, sample)).most_common(1)[0][0]
    width = max(usual, sorted(map(_width, sample))[-1 - max(len(sample) // 50, len(sample) > 3)])
    kinds = []
    for column in range(width):
        votes = Counter(_kind(cell) for row in sample if not is_missing(cell := _at(row, column), markers))
        kinds.append(max(votes, key=lambda kind: (votes[kind], kind != "text"), default="empty"))
    typed = [column for kind in ("date", "number", "clock") for column in range(width) if kinds[column] == kind]
    key = typed[0] if typed else 0

    def is_data(row: Row) -> bool:
        cell = _at(row, key)
        if _SUMMARY.fullmatch(row[0]) and row[0] != sample[len(sample) // 2][0]:
            return False
        if is_missing(cell, markers):  # a gap, if the rest is no header and this column could be the values
            return kinds[key] == "number" and (width == 1 or bool(cell) or len(typed) == 1 or _has_gaps(sample, key))
        if width == 1 and row is not rows[0] and re.fullmatch(r"[a-z.]{1,7} [-+]?\d+[.,]\d+", cell):
            return True  # "about 3.5" below a header
        return _kind(cell) == kinds[key] or bool(_MISTYPED.fullmatch(cell))

    def starts(position: int) -> bool:
        row, following = rows[position], rows[position + 1 : position + 2]
        if not is_data(row) or (source.separator == WHITESPACE and 2 * len(row) <= usual):
            return False
        return _width(row) >= usual > 1 or all(map(is_data, following)) or width == 1

    first = next((position for position in range(len(rows)) if starts(position)), None)
    if first is None:
        raise InputError("the file holds no table of numbers; send one value a row", "unreadable_file")
    last = next(position for position in range(len(rows) - 1, -1, -1) if is_data(rows[position]))
    above = [every[n] for n in filled if n < lines[first]]
    if scale := next(
        (text for row in above if re.fullmatch(r"1\.0+e[-+]\d+\s*\*", text := " ".join(row).strip())), None
    ):
        raise InputError(f"the line {quoted(scale)} scales the numbers below it; save them in full", "unreadable_file")
    headers = _headers(above[-3:], width, source.separator)
    if skipped := [
        f"{counted(count, 'line')} {where}"
        for count, where in ((len(above) - bool(headers), "above the table"), (len(rows) - 1 - last, "below it"))
        if count
    ]:
        footer = f", from {quoted((source.separator or ' ').join(rows[last + 1]))} on" if last + 1 < len(rows) else ""
        repairs.append(Notice("lines_skipped", f"Skipped {' and '.join(skipped)}{footer}."))

    repeated = set(above[-3:]) if width > 1 or headers else set()  # joined files repeat their header
    kept = [position for position in range(first, last + 1) if rows[position] not in repeated]
    lines = [lines[position] for position in kept]
    if options.layout != "rows" and source.separator is not None:
        _check_widths(
            every, lines, max(width, *map(_width, headers), 0), usual if source.separator == WHITESPACE else 0
        )
    if width == 1 and options.layout != "rows":
        # In a lone column a blank line may be layout or a gap. A quoted or a workbook's empty cell is a gap.
        blank = set(range(lines[0], lines[-1])).difference(filled)
        lines = sorted(lines + [n for n in blank if every[n] == ("",) or "" in markers])
    if inside := lines[-1] - lines[0] + 1 - len(lines):
        advice = "; if empty rows are missing values, give missing as an empty text" * (width == 1)
        repairs.append(
            Notice(
                "rows_skipped", f"Skipped {counted(inside, 'empty, comment or header row')} inside the table{advice}."
            )
        )
    return Table([every[n] for n in lines], [n + 1 for n in lines], headers, kinds, source.separator, options, repairs)


def _transposed(rows: list[Row]) -> list[Row]:
    """One long row of values, perhaps with one of times or labels."""
    numeric = [row for row in rows if 2 * sum(map(is_number, row[:50])) > len(row[:50])]
    times = [cell.replace(",", ".") for cell in numeric[0][1:] if is_number(cell)] if len(numeric) == 2 else []
    with suppress(ValueError):
        if times and len(numeric[0]) == len(numeric[1]) and all(a < b for a, b in pairwise(map(float, times))):
            numeric = numeric[1:]
    if len(numeric) > 1:
        raise InputError(
            f"the numbers stand in {len(numeric)} long rows; give layout=rows to read them in turn, or send "
            "only one row",
            "ambiguous_layout",
        )
    long = [row for row in rows if 2 * len(row) > max(map(len, rows))]
    return list(zip_longest(*long, fillvalue=""))


def _check_widths(every: Sequence[Row], lines: list[int], most: int, least: int) -> None:
    """A stray separator, or an empty cell between spaces, would shift a row's values into other columns."""
    for line in [line for line in lines if not least <= len(every[line]) <= most]:
        row = every[line]
        spilled = len(row) > most and any(map(is_number, row[most:]))
        if spilled or (len(row) < least > 2 and line < lines[-3:][0]):
            raise InputError(
                f"row {line + 1} has {len(row)} cells and the others have {least or most}; mend it, writing NA for a "
                "missing value, or give layout=rows to read every number",
                "ragged_table",
            )


def _has_gaps(sample: list[Row], column: int) -> bool:
    return any(not _at(row, column) for row in sample[1:-1])


def _headers(above: list[Row], width: int, separator: str | None) -> list[Row]:
    """Those of the rows just above the table that could name its columns, the likeliest first."""
    found = []
    for row in above:
        text = _COMMENT.sub("", (separator or " ").join(row[: _width(row)]), 1 if _is_comment(row) else -1).strip()
        if width == 1:
            forms: list[Row] = [(text,)]
        else:
            # The header may be a comment, quoted as a whole, or split by spaces above rows split by tabs.
            forms = [split([text], one)[0] for one in (separator or "\0", WHITESPACE)]
            forms = forms if _is_comment(row) else [row, *forms]
        for form in forms:
            if _width(form) == width - 1 and (separator == WHITESPACE or len(form) == width - 1 > 1):
                form = ("", *form)  # R leaves the row names' column unnamed
            delimited = form is row and separator != WHITESPACE  # then the separators prove the columns
            prose = _is_comment(row) and width > 1 and not all(name.strip()[:1].isalpha() for name in form)
            if not prose and (_width(form) == width or (delimited and len(form) >= width and _width(form) > width / 2)):
                found.append(form)
                break

    def merit(header: Row) -> tuple[int, int]:
        names = [bare(name) for name in header if name.strip() and not re.fullmatch(r"\s*[(\[].*[)\]]\s*", name)]
        return len(set(names)), -sum(map(is_number, names))

    return sorted(found, key=merit)[::-1]
