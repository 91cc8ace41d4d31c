"""From a text file's bytes to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import chardet
import numpy as np

from rbfcast.errors import InputError, quoted
from rbfcast.notices import Notice
from rbfcast.options import Limits, ReadOptions
from rbfcast.reading.checks import check_cells, too_long
from rbfcast.reading.choices import TWO_COLUMNS, decimal_choices
from rbfcast.reading.json_limits import check_json
from rbfcast.reading.numbers import bare, is_number
from rbfcast.reading.records import json_rows

Row = tuple[str, ...]

WHITESPACE = " "
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "gb18030"]
_SPARE_ROWS = 1000  # beyond the limit on values, for titles and footers
_NUMERIC_START = re.compile(r"""[\s"',;|]*[-+.]?\d""")
_PASTED_ARRAY = re.compile(r'\s*+(?:\w++ *(?:=|<-) *)?(?:[\w.]++\(\[?|\[)([^][(){}";]*+)[])]++;?\s*')
_WORD = re.compile(r'"([^"]*)"|([^ \t]+)')


@dataclass(frozen=True, eq=False)
class Rows:
    rows: Sequence[Row]  # row n of the file is at n - 1
    separator: str | None = None  # None where the format has cells of its own
    repairs: tuple[Notice, ...] = ()


def text_rows(data: bytes, options: ReadOptions, limits: Limits) -> Rows:
    encoding = options.encoding or chardet.detect(data, include_encodings=_ENCODINGS)["encoding"]
    text = data.decode(encoding or "utf-8", "replace").rstrip("\0")  # loggers pad their files
    if "\0" in text:
        raise InputError("the file is not text or another known format; save it as CSV", "unreadable_file")
    text = text.lstrip("\ufeff")
    check_cells(sum(map(text.count, ",;\t|")), limits)
    if pasted := _PASTED_ARRAY.fullmatch(text):
        if (count := pasted[1].count(",")) > limits.points:
            raise too_long(count, limits, "the series' values")
        return Rows([(number,) for number in pasted[1].replace(",", " ").split()])
    text = re.sub(r"(?m)^ *\[\d+\] ", "", text) if re.match(r"\s*\[1\] ", text) else text  # as R prints a vector
    if re.match(r'\s*(\{\s*"|\[\s*[-\d\[\]{"n])', text):
        check_json(text.encode(), limits)
        return Rows(json_rows(text, limits))
    if (count := max(text.count("\n"), text.count("\r"))) > 2 * limits.points + _SPARE_ROWS:
        raise too_long(count, limits, "the file's rows")
    lines = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    separator = _separator(lines, options)
    if separator == WHITESPACE:
        check_cells(min(len(text) // 2, text.count(" ")), limits)
    try:
        return Rows(split(lines, separator), separator)
    except csv.Error as error:
        raise InputError(f"the file is not a table: {error}; look for an unclosed quote", "unreadable_file") from None


def split(lines: list[str], separator: str) -> list[Row]:
    if separator == WHITESPACE:
        return [tuple(line.split()) if line.isascii() and '"' not in line else _words(line) for line in lines]
    rows, reader = list[Row](), partial(csv.reader, delimiter=separator, skipinitialspace=True)
    for number, line in enumerate(lines):
        if number < len(rows):
            continue
        if '"' not in line:
            rows.append(tuple(line.split(separator)) if line else ())
            continue
        if len(parts := line.split('"')) % 2 and separator not in "".join(parts[1::2]) and '"""' not in line:
            rows.append(tuple("".join(parts).split(separator)))
            continue
        # A quoted cell may span a few lines, but an unclosed quote in a title must not swallow the table.
        try:
            ahead = reader(lines[number : number + 20] if line.count('"') % 2 else [line], strict=True)
            rows += [tuple(next(ahead)), *[()] * (ahead.line_num - 1)]
        except csv.Error:
            rows.append(tuple(next(reader([line]))))
    return rows


def cell_at(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def filled_width(row: Row) -> int:
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip(" ,")), 0)


def _words(line: str) -> Row:
    return tuple(inner or word for inner, word in _WORD.findall(line))


def _separator(lines: list[str], options: ReadOptions) -> str:
    """Judged on lines with a digit from all over the file, since the first ones may be prose."""
    spread = [line for line in lines[:: len(lines) // 300 + 1] if re.search(r"\d", line) and line.lstrip()[0] != "#"]
    sample = [line for line in spread if _NUMERIC_START.match(line)]
    sample = sample if 2 * len(sample) > len(spread) else spread
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in sample]

    def usual(pattern: str) -> bool:
        return 2 * sum(bool(re.search(pattern, line.strip(" "))) for line in unquoted) > len(unquoted)

    for separator in "\t;|":
        if usual(re.escape(separator)):
            return separator
    if not usual(","):
        return WHITESPACE if usual(r"\S +\S") else ";"
    # Commas that are all inside numbers are decimal or thousands marks, unless a header or a counter says otherwise.
    above = next((a for a, b in pairwise(lines[:100]) if not _NUMERIC_START.match(a) and _NUMERIC_START.match(b)), None)
    if re.search(r"\S,\S", above or "") or usual(r",(\d\d?|\d{4,})\.\d"):
        return ","
    if not usual(r"[^\d],|,[^\d]|,$|[-+/:][^ ,]*\d,|,[^ ]*[:/]|,\d+-") and usual(r"\d +[-+]?\d"):
        return WHITESPACE
    titled = above is not None and bool(re.search(r"\w", above)) and "," not in above and above.lstrip()[0] != "#"
    telling = len(sample) > 1 or options.decimal == ","
    if telling and all(map(is_number, unquoted)) and _one_column(lines, unquoted, titled, options):
        return ";"
    return ","


def _one_column(lines: list[str], sample: list[str], titled: bool, options: ReadOptions) -> bool:
    """Whether lines such as 36,5 or 1,453 are each one number, and not two."""
    last = [bare(line) for line in lines[-500:] if is_number(line) and re.match(r"\W*\d{1,18}(?!\d)", line)]
    wholes = np.array([float(re.split(r"[,eEdD]", line)[0].replace(".", "") or 0) for line in last])
    steps = np.diff(wholes)
    many = len(steps) > 10  # A few readings may rise evenly by chance, or be typed with another mark than the fit's.
    if options.decimal == "," or any(re.search(r",0\d", line) for line in sample):  # 05 is a fraction, not a value
        return True
    even = len(steps) > 1 and np.median(steps) != 0 and np.mean(steps == np.median(steps)) > 0.65
    if even and (many or options.layout):  # a counter
        return False
    thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})*(\.\d+)?", bare(line)) for line in sample)
    if titled or not all("," in line for line in sample) or (options.decimal and thousands):
        return True
    if (
        (options.decimal and many)
        or options.column
        or options.inputs
        or options.covariates
        or options.time_column
        or options.layout
    ):
        return False
    if many and ((steps > 0).all() or (steps < 0).all()) and not thousands:  # uneven times
        return False
    # What follows a decimal mark carries over into what precedes it, so the whole moves more smoothly than its head.
    tails = np.array([float("0." + re.sub(r"\D", "", line.partition(",")[2])) for line in last])
    joined = np.diff(wholes + np.copysign(tails, wholes))
    if many and (not wholes.any() or joined @ joined < 0.9 * steps @ steps):
        return True
    if len(steps) > 30 and not thousands and _fractions(last):
        return True
    grouped = " or '.' for thousands" * thousands
    raise InputError(
        f"{quoted(sample[0].strip())} and the like may be one number or two columns; give decimal as ',' for a "
        f"decimal comma{grouped}, or name a column",
        "ambiguous_number",
        [*decimal_choices(bare(sample[0]), ",." if thousands else ","), TWO_COLUMNS],
    )


def _fractions(numbers: list[str]) -> bool:
    """One digit after every comma, and each digit about as often as the others: no measurement is like that."""
    counts = Counter(number.partition(",")[2] for number in numbers)
    return set(counts) == set("0123456789") and max(counts.values()) < 0.25 * len(numbers)
