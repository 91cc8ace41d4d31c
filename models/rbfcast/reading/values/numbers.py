"""From cells of text to numbers, however they were written and whatever marks the missing ones."""

import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import islice

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.reading.values.cells import TypedNumber, check_computed
from rbfcast.reading.values.packed_cells import Cells, shape_of
from rbfcast.reading.values.sentinels import is_code

_MISSING = re.compile(
    r"|n/?a|n\.a\.?|-?nan|null|none|nil|nat|<na>|missing|n/?d|\*+|\?+|[-\u2013\u2014]+|\.+|#(n/a|div/0!|value!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
CURRENCY = (
    r"(?:[A-Z]{0,3}[$¢£¥\u20a0-\u20c0฿]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|BRL|[CA][AU]D|[SND][EOK]K|PLN|CZK|RUB"
    r"|kr\.?|zł|Kč|Ft|Rs\.?|Rp|Fr\.|lei|\u0440\u0443\u0431\.?|[元円￥])"
)
_DRESSING = re.compile(rf"(?<=\d)[ \u00a0\u202f\u2009'\u2019](?=\d{{3}}(?!\d))|\s?{CURRENCY}\s*|\s?%(?=\)?$)")
_UNIT = re.compile(rf"{CURRENCY}|%")
_SAME_UNIT = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "INR": "₹", "BRL": "R$", "JPY": "¥", "￥": "¥"}
_PLAIN = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")  # as most numbers are written
_EXACT_DIGITS = 15  # that a float holds as a whole number
_LEDGER_ZERO = re.compile(rf"{CURRENCY}\s*-\??\??|-\s*{CURRENCY}")
_TYPESET = {0x2212: "-"} | {wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}  # a minus; full-width digits
_LEDGER_MINUS = re.compile(r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
_VALID = {
    decimal: re.compile(rf"[-+]?(\d*|\d{{1,3}}([{group}]\d\d)*([{group}]\d{{3}})+)([{decimal}]\d*)?([eEdD][-+]?\d+)?")
    for decimal, group in (".,", ",.")
}


def bare_number(cell: str) -> str:
    """Return a cell without spaces, a currency or percent sign, or spaces between thousands.

    Any minus becomes a plain one in front.
    """
    if _PLAIN.fullmatch(cell):
        return str(cell)
    cell = cell.strip().translate(_TYPESET)
    return "0" if _LEDGER_ZERO.fullmatch(cell) else _LEDGER_MINUS.sub(r"-\1\2", _DRESSING.sub("", cell).strip())


def is_number(cell: str) -> bool:
    """Return whether a cell is a number with either decimal mark."""
    if _PLAIN.fullmatch(cell):
        return True
    number = bare_number(cell)
    return bool(_NUMBER.fullmatch(number)) and (
        number[-1].isalpha() or bool(_VALID["."].fullmatch(number) or _VALID[","].fullmatch(number))
    )


def is_missing(cell: str, markers: Collection[str] = ()) -> bool:
    """Return whether a cell is empty, a usual word for a missing value, or one of the user's markers."""
    return bool(_MISSING.fullmatch(cell.strip())) or cell.strip() in markers


def decimal_mark(cells: Sequence[str]) -> str | None:
    """Return the decimal mark that these numbers prove, if they prove one. "1,234" and "1.234" alone do not."""
    # A typed number shows how large the values are, but not how the text beside it was written.
    written = (cell.partition(".")[0] if isinstance(cell, TypedNumber) else cell for cell in cells)
    numbers = [number for cell in written if is_number(number := bare_number(cell))]
    votes = {".": 0, ",": 0}
    for number in numbers:
        if (last := max(number.rfind("."), number.rfind(","))) >= 0:
            mark = number[last]
            if number.count(mark) > 1:
                votes["." if mark == "," else ","] += 1
            elif not _GROUPED[mark].fullmatch(number):
                votes[mark] += 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    # 987 beside 1.234: three digits without a mark are the small values of a column with thousands marks.
    plain = [abs(int(number)) for number in numbers if re.fullmatch(r"[-+]?\d{1,9}", number)]
    for mark, other in (".,", ",."):
        marked = [abs(int(number.split(mark)[0])) for number in numbers if _GROUPED[mark].fullmatch(number)]
        if marked and plain and 100 <= max(plain) < 1000 and 10 * min(marked) < max(plain):
            return other
    return None


def comma_assumed(example: str) -> Notice:
    """Return the notice that an ambiguous number was read with a decimal comma."""
    reading = bare_number(example).replace(".", "").replace(",", ".")
    return Notice(
        "decimal_assumed",
        f"Read {quoted(example.strip())} as {reading}, since files with semicolons mostly have decimal commas; "
        "if that is wrong, give decimal as '.'.",
    )


def point_assumed(example: str) -> Notice:
    """Return the notice that an ambiguous number was read with a decimal point."""
    number = bare_number(example)
    return Notice(
        "decimal_assumed",
        f"Read {quoted(example.strip())} as {float(number):g}; if the point marks thousands, so that it is "
        f"{number.replace('.', '')}, give decimal as ','.",
    )


def parse_numbers(cells: Sequence[str], decimal: str, markers: Collection[str], place: Callable[[int], str]) -> Floats:
    """Parse cells as floats, NaN where missing. `place` says where the cell at a position is, for a refusal."""
    cells = Cells.of(cells)
    values = cells.floats(decimal)
    if decimal != "." and cells.typed is not None:
        values[cells.typed] = cells.take(cells.typed).floats()
    formatted = np.flatnonzero(~np.isfinite(values))
    if not len(formatted):
        return values
    codes, shapes = cells.take(formatted).shapes()
    divisors = _divisors(shapes, decimal, markers)[codes]
    is_read = ~np.isnan(divisors)
    if is_read.any():
        values[formatted[is_read]] = cells.take(formatted[is_read]).digits() / divisors[is_read]
    rest = formatted[~is_read]
    rest_codes, texts = cells.take(rest).factorize()
    firsts = rest[_first_positions(rest_codes)].tolist()
    numbers = [_parse(text, decimal, markers, partial(place, first)) for text, first in zip(texts, firsts, strict=True)]
    values[rest] = np.array(numbers)[rest_codes]
    is_amount = np.abs(values[formatted]) > 0
    _check_units(cells, values, formatted[is_amount][_first_positions(codes[is_amount])], markers, place)
    return values


def _parse(cell: str, decimal: str, markers: Collection[str], place: Callable[[], str]) -> float:
    """Return a cell's number, or NaN if it is missing. Refuse anything else."""
    if is_missing(cell, markers):
        return np.nan
    check_computed(cell)
    if (number := _as_python(cell, decimal)) is not None:
        return float(number)
    remedy = "mend it, or name it in missing if it marks a gap"
    if is_number(cell) and "inf" not in bare_number(cell).lower():
        remedy = f"the other numbers have {quoted(decimal)} as their decimal mark, so mend it or give decimal"
    raise InputError(f"{place()} holds {quoted(cell.strip())}, which is not a number; {remedy}", "invalid_value")


def _as_python(cell: str, decimal: str) -> str | None:
    """Return a cell's number as `float` takes it, or None if it is none with this decimal mark."""
    number = bare_number(cell)
    if not (_NUMBER.fullmatch(number) and _VALID[decimal].fullmatch(number)):
        return None
    return number.replace("," if decimal == "." else ".", "").replace(decimal, ".").lower().replace("d", "e")


def _divisors(shapes: list[str], decimal: str, markers: Collection[str]) -> Floats:
    """Return what the digits of cells of each shape are divided by to give their numbers, such as -100 for ($0.00).

    It is NaN where that would not be exact, or where the cells may be no numbers.
    """
    marker_shapes = set(map(shape_of, markers))
    divisors = np.full(len(shapes), np.nan)
    for position, shape in enumerate(shapes):
        match = re.fullmatch(r"([-+]?)0*\.?(0*)", _as_python(shape, decimal) or "?")
        if (
            match
            and 0 < match[0].count("0") == shape.count("0") <= _EXACT_DIGITS
            and shape.strip() not in marker_shapes
        ):
            divisors[position] = float(f"{match[1]}1{match[2]}")
    return divisors


def _first_positions(codes: Integers) -> Integers:
    """Return where each code first appears, in rising order."""
    firsts = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.sort(firsts[firsts < len(codes)])


def _check_units(
    cells: Cells, values: Floats, examples: Integers, markers: Collection[str], place: Callable[[int], str]
) -> None:
    """Refuse values with different currency or percent signs. `examples` are the first cells of each shape.

    Signs are dropped, so they must all mean the same. A ledger gives its currency in some rows only.
    """
    units: dict[str, int] = {}
    for position, cell in zip(examples.tolist(), cells.take(examples), strict=True):
        if match := _UNIT.search(re.sub("[0-9]", "", cell)):
            units.setdefault(_SAME_UNIT.get(match[0], match[0]).rstrip("."), position)
    rows = list(units.values())
    if list(units) == ["%"]:
        plain = np.flatnonzero(~cells.contain("%") & (np.abs(values) > 0)).tolist()
        rows += islice((n for n in plain if cells[n].strip() not in markers and not is_code(values[n])), 1)
    if len(rows) > 1:
        first, second = sorted(rows[:2])
        raise InputError(
            f"{place(second)} holds {quoted(cells[second].strip())}, and {place(first)} holds "
            f"{quoted(cells[first].strip())}; write all the values in one unit",
            "invalid_value",
        )
