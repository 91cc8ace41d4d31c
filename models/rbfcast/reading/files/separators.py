"""Finding the character that separates a text file's cells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import ReadOptions
from rbfcast.reading.choices import TWO_COLUMNS, decimal_choices
from rbfcast.reading.ids import JOINED_IDS
from rbfcast.reading.table import fold_name
from rbfcast.reading.values.numbers import CURRENCY, bare_number, is_number

WHITESPACE = " "
_NUMERIC_START = re.compile(r"""[\s"',;|]*[-+.]?\d""")
# A currency in front, or a space between thousands, shows that the comma after it is within the number.
_ONE_NUMBER = rf"^[-(]?{CURRENCY}|\d[\u00a0\u202f]\d{{3}},"


def data_lines(lines: Sequence[str]) -> list[str]:
    """Return some lines with a digit from all over the file, since the first ones may be prose."""
    spread = [line for line in lines[:: len(lines) // 300 + 1] if re.search(r"\d", line) and line.lstrip()[0] != "#"]
    sample = [line for line in spread if _NUMERIC_START.match(line)]
    return sample if 2 * len(sample) > len(spread) else spread


def find_separator(lines: Sequence[str], options: ReadOptions) -> str:
    """Return the character between cells. A file of one column gets a semicolon, which leaves its numbers whole."""
    if separator := _id_list_separator(lines, options):
        return separator
    sample = data_lines(lines) or lines[:300]  # a list of ids, or ids that all begin as a comment does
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
    if all(map(is_number, unquoted)) and usual(_ONE_NUMBER):
        return ";"
    can_tell = len(sample) > 1 or options.decimal == ","
    if can_tell and all(map(is_number, unquoted)) and _is_one_column(lines, unquoted, titled, options):
        return ";"
    return ","


def _id_list_separator(lines: Sequence[str], options: ReadOptions) -> str | None:
    """Return the separator of a file whose header has just the id columns, since it has no numbers to go by."""
    if not (lines and options.id_names):
        return None
    names = set(map(fold_name, options.id_names))
    for separator in "\t;|,":
        if {fold_name(cell.strip(' "')) for cell in lines[0].split(separator)} in (names, {JOINED_IDS}):
            return separator
    return None


def counts_evenly(steps: Floats | Integers) -> bool:
    """Return whether most of these differences are the same and not zero, as a counter's are."""
    return len(steps) > 1 and np.median(steps) != 0 and bool(np.mean(steps == np.median(steps)) > 0.65)


def _is_one_column(lines: Sequence[str], sample: list[str], titled: bool, options: ReadOptions) -> bool:
    """Return whether lines such as 36,5 or 1,453 are each one number, and not two. Refuse them if nothing tells."""
    last = [bare_number(line) for line in lines[-500:] if is_number(line) and re.match(r"\W*\d{1,18}(?!\d)", line)]
    wholes = np.array([float(re.split(r"[,eEdD]", line)[0].replace(".", "") or 0) for line in last])
    steps = np.diff(wholes)
    many = len(steps) > 10  # A few readings may rise evenly by chance, or be typed with another mark than the fit's.
    if options.decimal == "," or any(re.search(r",0\d", line) for line in sample):  # 05 is a fraction, not a value
        return True
    if counts_evenly(steps) and (many or options.layout):  # a counter
        return False
    thousands = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})*(\.\d+)?", bare_number(line)) for line in sample)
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
    if len(steps) > 30 and not thousands and _are_tenths(last):
        return True
    grouped = " or '.' for thousands" if thousands else ""
    raise InputError(
        f"{quoted(sample[0].strip())} and the like may be one number or two columns; give decimal as ',' for a "
        f"decimal comma{grouped}, or name a column",
        "ambiguous_number",
        [*decimal_choices(bare_number(sample[0]), ",." if thousands else ","), TWO_COLUMNS],
    )


def _are_tenths(numbers: list[str]) -> bool:
    """Return whether one digit follows every comma, each about as often as the others.

    No measurement of its own is like that.
    """
    counts = Counter(number.partition(",")[2] for number in numbers)
    return set(counts) == set("0123456789") and max(counts.values()) < 0.25 * len(numbers)
