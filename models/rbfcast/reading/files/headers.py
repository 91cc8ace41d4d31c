"""The block of lines above a table: where it ends, and which of its rows name the columns."""

import re
from collections.abc import Collection, Sequence

from rbfcast.core.arrays import spread_evenly
from rbfcast.core.errors import InputError, quoted
from rbfcast.reading.columns import cell_kind, usual_kind
from rbfcast.reading.files.rows import Row, cell_at, filled_width
from rbfcast.reading.files.separators import WHITESPACE
from rbfcast.reading.files.splitting import split_line
from rbfcast.reading.times.numeric_times import DATE_NAME, INDEX_NAME, YEAR_NAME
from rbfcast.reading.values.numbers import bare_number, is_missing, is_number

HEADER_ROWS = 5  # the names may stand above rows of units, types and the like
_LONGEST_BLOCK = 500
_WIDEST = 50  # columns that are looked at
_COMMENT = re.compile(r"\s*(#|%|//|```)")
_UNIT = re.compile(r"[(\[].*[)\]]|\d+[a-z]?|[%°].?|\w{1,3}/\w{1,3}\d?|[mkµ]?(s|m|g|V|A|W|Wh|Hz|Pa)|deg ?\w?")


def is_comment(row: Row) -> bool:
    """Return whether a row begins with a comment mark. #N/A is none."""
    return bool(_COMMENT.match(row[0])) and not is_missing(row[0])


def block_length(rows: Sequence[Row], markers: Collection[str]) -> int:
    """Return how many rows lie above the table, where a header proves it.

    Settings above a header may hold numbers and dates.
    """
    lower = rows[len(rows) // 2 :]
    body = [lower[n][:_WIDEST] for n in spread_evenly(len(lower), 40)]
    width = sorted(map(filled_width, body))[len(body) // 2] if body else 0
    kinds = [usual_kind(c for row in body if not is_missing(c := cell_at(row, n), markers)) for n in range(width)]
    length = 0
    above = list[Row]()
    for position, row in enumerate(rows[:_LONGEST_BLOCK]):
        row_kinds = {n: cell_kind(cell) for n, cell in enumerate(row[:_WIDEST]) if not is_missing(cell, markers)}
        if set(row_kinds.values()) == {"text"}:
            wide = len(row_kinds) > width / 2 and (width > 1 or any(filled_width(earlier) > 1 for earlier in above))
            length = position + 1 if wide and row not in above else length
        elif row_kinds and all(kind == kinds[n] for n, kind in row_kinds.items() if n < width):
            return position + 1 if _is_numeric_header(row[:width], rows[position + 1 :]) else length
        above.append(row)
    return 0


def _is_numeric_header(row: Row, below: Sequence[Row]) -> bool:
    """Return whether a row of whole numbers is a header, being unlike those below it.

    Years, pandas' 0, 1, 2 and a logger's channel codes are such headers.
    """
    years = [int(cell) for cell in row[1:] if re.fullmatch(r"\s*(19|20)\d\d\s*", cell)]
    if len(years) > 2 and not is_number(row[0]) and years == list(range(years[0], years[0] + len(years))):
        return True
    if len(row) < 2 or len(below) < 10 or not all(re.fullmatch(r"\s*\d{1,9}\s*", cell) for cell in row):
        return False
    sample = [*below[:5], *(below[n] for n in spread_evenly(len(below), 200))]
    if list(map(int, row)) == list(range(len(row))) and all(
        re.search("[.,]", cell_at(lower, 0)) for lower in below[:2]
    ):
        return True

    def is_far(column: int) -> bool:
        cells = (cell_at(lower, column) for lower in sample)
        values = [float(cell) for cell in cells if re.fullmatch(r"-?\d{1,18}(\.\d+)?", cell)]
        return (
            bool(values)
            and not 2 * min(values) - max(values) - 1 <= int(row[column]) <= 2 * max(values) - min(values) + 1
        )

    return len(row) > 2 and is_far(0) and 2 * sum(map(is_far, range(len(row)))) > len(row)


def find_headers(above: list[Row], width: int, separator: str | None) -> list[Row]:
    """Return the rows just above the table that could name its columns, the likeliest first."""

    def score(header: Row) -> tuple[int, ...]:
        names = [name.strip() for name in header[:width] if name.strip()]
        words = {bare_number(name) for name in names if not _UNIT.fullmatch(name)}
        timed = any(DATE_NAME.search(name.lower()) or YEAR_NAME.search(name.lower()) for name in names)
        typed = sum(cell_kind(name) != "text" for name in names)
        return len(words), -typed, -max(filled_width(header), width), timed, -sum(map(is_number, names))

    headers = [header for row in above[-HEADER_ROWS:] if (header := _as_header(row, width, separator))]
    return sorted(headers, key=score)[::-1]


def check_row_names(above: list[Row], header: Row, rows: Sequence[Row], separator: str | None) -> None:
    """Refuse rows with a cell more than the header, if a number seems split at its comma or a name is missing.

    Otherwise such rows begin with R's row names.
    """
    if header[0] or separator is None or len(header) < 3:
        return
    if not any(row[: filled_width(row)] == header[1:] for row in above[-HEADER_ROWS:]):
        return
    rows = [row for row in rows if filled_width(row) == len(header)]
    name = header[1].strip().lower()
    timed = any(pattern.search(name) for pattern in (DATE_NAME, YEAR_NAME, INDEX_NAME))
    if not rows or _are_numbered(rows, timed):
        return
    pairs = ([f"{cell_at(row, n)},{row[n + 1]}" for row in rows] for n in range(len(header) - 1))
    joined = next((pair[0] for pair in pairs if separator == "," and all(map(is_number, pair))), None)
    kinds = [usual_kind(cell_at(row, n) for row in rows) for n in range(2)]
    if joined or (timed and kinds == ["date", "number"]):
        cause = f"if {quoted(joined)} is one number, put such numbers in quotes, and if not, " if joined else ""
        raise InputError(
            f"the row {quoted(separator.join(rows[0]))} has {len(header)} cells and the header names "
            f"{len(header) - 1}; {cause}give every column a name",
            "ragged_table",
        )


def _are_numbered(rows: Sequence[Row], timed: bool) -> bool:
    """Return whether the first column numbers the rows from 1 on.

    With `timed`, the header begins with the time, so the second column must be able to be that.
    """
    first, second = ([int(cell) for row in rows if re.fullmatch(r"\d{1,18}", cell := cell_at(row, n))] for n in (0, 1))
    if len(first) < len(rows) or first[0] > 1 or first != sorted(set(first)):
        return False
    return not timed or not second or min(second) > 1000 or second == sorted(set(second))


def _as_header(row: Row, width: int, separator: str | None) -> Row | None:
    """Return a row as a header of `width` columns, or None if it cannot be one."""
    text = (separator or " ").join(row[: filled_width(row)])
    text = (_COMMENT.sub("", text, 1) if is_comment(row) else text).strip()
    if width == 1:
        return (text,)
    # The header may be a comment, quoted as a whole, or split by spaces above rows split by tabs.
    forms = [split_line(text, delimiter)[0] for delimiter in (separator or "\0", WHITESPACE)]
    for form in forms if is_comment(row) else [row, *forms]:
        if filled_width(form) == width - 1 and (separator == WHITESPACE or len(form) == width - 1 > 1):
            form = ("", *form)  # R leaves the row names' column unnamed
        if is_comment(row) and not all(name.strip()[:1].isalpha() for name in form):
            continue  # prose
        delimited = form is row and separator != WHITESPACE  # then the separators prove the columns
        if filled_width(form) == width or (delimited and len(form) >= width and filled_width(form) > width / 2):
            return form
    return None
