"""Telling a space between thousands, as in 1 200, from a space between cells."""

import re

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import ReadOptions
from rbfcast.reading.choices import TWO_COLUMNS
from rbfcast.reading.files.separators import counts_evenly
from rbfcast.reading.files.splitting import lines_of
from rbfcast.reading.values.numbers import CURRENCY
from rbfcast.reading.values.packed_cells import Cells, to_bytes

NO_BREAK_SPACE = "\u00a0"

_LINE = re.compile(
    r" *(?P<date>(?:\d+[-/.]\d+[-/.]\d+|\d{4}-\d\d)(?:[ T]\d\d?:\d\d[\d:.+Z-]*)? +)?"
    rf"(?P<sign>[-+\u2212]?(?:{CURRENCY} ?)?-?)"
    r"(?P<whole>0|[1-9]\d{0,2}(?: \d{3})*)"
    rf"(?:[.,]\d+)?(?: ?{CURRENCY})? *"
)
_MANY = 10  # steps, which do not all go one way by chance


def join_thousands(lines: Cells, sample: list[str], options: ReadOptions) -> tuple[Cells, tuple[Notice, ...]]:
    """Return the lines with no-break spaces between thousands, if each holds one number, perhaps after a date.

    `sample` has some of the lines that begin with a number.
    """
    matches = [match for match in map(_LINE.fullmatch, sample) if match]
    grouped = [match for match in matches if " " in match["whole"]]
    if options.layout or not grouped or len(matches) < len(sample) - 1 - len(sample) // 20:
        return lines, ()
    if 2 * len(matches) <= len(sample):
        return lines, ()
    first = next(n for n, line in enumerate(lines) if _LINE.fullmatch(line))
    header = next((line.split() for line in reversed(lines[:first]) if line.strip()), [])
    cells = len(grouped[0].string.split())
    dated = bool(grouped[0]["date"])
    if dated and len(header) == cells:
        return lines, ()
    if any(" 0" in match["whole"] for match in grouped):  # 023 is no value of its own
        return _with_no_break_spaces(lines), ()

    last = [match for match in map(_LINE.fullmatch, lines[-500:]) if match] or matches
    steps = np.diff([int(match["whole"].partition(" ")[0]) for match in last])
    if _is_counter(steps):
        return lines, ()
    if 0 < len(header) < cells or len({match["whole"].count(" ") for match in matches}) > 1:
        return _with_no_break_spaces(lines), ()
    if _names_other_columns(options, header) or "y" in header:
        return lines, ()
    if options.decimal:
        return _with_no_break_spaces(lines), ()
    example = grouped[0]["whole"]
    if len(steps) and not steps.any():
        message = f"Read {quoted(example)} as {example.replace(' ', '')}; if it is two columns, give layout=table."
        return _with_no_break_spaces(lines), (Notice("thousands_assumed", message),)
    if len(header) == cells:
        return lines, ()
    mark = "," if any("," in match.string for match in matches) else "."
    raise InputError(
        f"{quoted(example)} and the like may be one number or two columns; give decimal as {quoted(mark)} for one "
        "number, or name a column",
        "ambiguous_number",
        [{"decimal": mark, "name": f"Thousands: {example.replace(' ', '')}"}, TWO_COLUMNS],
    )


def _is_counter(steps: Integers) -> bool:
    """Return whether numbers with these differences are a counter or a time."""
    if len(steps) > _MANY and ((steps > 0).all() or (steps < 0).all()):
        return True
    return counts_evenly(steps)


def _names_other_columns(options: ReadOptions, header: list[str]) -> bool:
    """Return whether the options imply that the file has more than one column."""
    if options.inputs or options.covariates or options.run_column or options.id_names:
        return True
    return any(name in header or (name.isdecimal() and name != "1") for name in options.column or ())


def _with_no_break_spaces(lines: Cells) -> Cells:
    def join(line: str) -> str:
        if (match := _LINE.fullmatch(line)) is None:
            return line
        start = match.start("sign")
        return line[:start] + line[start:].rstrip().replace(" ", NO_BREAK_SPACE)

    return lines_of(to_bytes("\n".join(map(join, lines))))
