"""From cells of text to numbers, however they were written and whatever marks the missing ones."""

import math
import re
from collections.abc import Callable, Collection, Sequence

import numpy as np

from rbfcast.arrays import Floats, distinct
from rbfcast.errors import InputError, counted, quoted
from rbfcast.notices import Notice

_MISSING = re.compile(
    r"|n/?a|n\.a\.?|-?nan|null|none|nil|nat|<na>|missing|n/?d|\*+|\?+|[-\u2013\u2014]+|\.+|#(n/a|div/0!|value!|ref!|num!|name\?|null!)",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*|[.,]\d+)([eEdD][-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
_CURRENCY = (
    r"(?:[A-Z]{0,3}[$¢£¥\u20a0-\u20c0฿]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|BRL|[CA][AU]D|[SND][EOK]K|PLN|CZK|RUB"
    r"|kr\.?|zł|Kč|Ft|Rs\.?|Rp|Fr\.|lei|\u0440\u0443\u0431\.?|[元円￥])"
)
_DRESSING = re.compile(rf"(?<=\d)[ \u00a0\u202f\u2009'\u2019](?=\d{{3}}(?!\d))|\s?{_CURRENCY}\s*|\s?%(?=\)?$)")
_LEDGER_ZERO = re.compile(rf"{_CURRENCY}\s*-\??\??|-\s*{_CURRENCY}")
_TYPESET = {0x2212: "-"} | {wide: wide - 0xFEE0 for wide in range(0xFF0B, 0xFF1A)}  # a minus; full-width digits
_LEDGER_MINUS = re.compile(r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
_VALID = {
    decimal: re.compile(rf"[-+]?(\d*|\d{{1,3}}([{group}]\d\d)*([{group}]\d{{3}})+)([{decimal}]\d*)?([eEdD][-+]?\d+)?")
    for decimal, group in (".,", ",.")
}


def bare(cell: str) -> str:
    """Without spaces, a currency or percent sign, or spaces between thousands; and with a plain minus in front."""
    cell = cell.strip().translate(_TYPESET)
    return "0" if _LEDGER_ZERO.fullmatch(cell) else _LEDGER_MINUS.sub(r"-\1\2", _DRESSING.sub("", cell).strip())


def is_number(cell: str) -> bool:
    number = bare(cell)
    return bool(_NUMBER.fullmatch(number)) and (
        number[-1].isalpha() or any(form.fullmatch(number) for form in _VALID.values())
    )


def is_missing(cell: str, markers: Collection[str] = ()) -> bool:
    return bool(_MISSING.fullmatch(cell.strip())) or cell.strip() in markers


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The decimal mark that these numbers prove, if they prove one. "1,234" and "1.234" alone do not."""
    numbers = [number for cell in cells if is_number(number := bare(cell))]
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


def parse_numbers(cells: Sequence[str], decimal: str, markers: Collection[str], place: Callable[[int], str]) -> Floats:
    """NaN where a value is missing. `place` says where the cell at a position is, for a refusal."""
    group = "," if decimal == "." else "."

    def parse(position: int, cell: str) -> float:
        if is_missing(cell, markers):
            return np.nan
        number = bare(cell)
        if _NUMBER.fullmatch(number) and _VALID[decimal].fullmatch(number):
            return float(number.replace(group, "").replace(decimal, ".").lower().replace("d", "e"))
        remedy = "mend it, or name it in missing if it marks a gap"
        if is_number(cell) and "inf" not in number.lower():
            remedy = f"the other numbers have {quoted(decimal)} as their decimal mark, so mend it or give decimal"
        raise InputError(
            f"{place(position)} holds {quoted(cell.strip())}, which is not a number; {remedy}", "invalid_value"
        )

    def plainly(cell: str) -> float:
        try:
            return math.nan if group in cell or "_" in cell else float(cell if group == "," else cell.replace(",", "."))
        except ValueError:
            return math.nan

    values = np.array([plainly(cell) for cell in cells], dtype=float)
    for position in np.flatnonzero(~np.isfinite(values)).tolist():
        values[position] = parse(position, cells[position])
    return values


def drop_markers(values: Floats, markers: Collection[str], sentinels: bool) -> tuple[Floats, list[Notice]]:
    """Turn into gaps the user's numeric markers, and the usual sentinels where they cannot be measurements."""
    values, repairs = values.copy(), []

    def drop(marker: float, code: str, reason: str) -> None:
        if count := int((found := np.isin(values, [marker, _in_single_precision(marker)])).sum()):
            values[found] = np.nan
            repairs.append(Notice(code, f"Read {marker:g} as missing ({counted(count, 'value')}){reason}."))

    for marker in markers:
        if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", marker.strip()):
            drop(float(marker.replace(",", ".")), "missing_marker", "")
    while sentinels and (found := _sentinel(values[np.isfinite(values)])) is not None:
        drop(found, "sentinel", ", as it lies far outside the others; sentinels=false keeps it")
    return values, repairs


def _in_single_precision(value: float) -> float:
    return float(np.float32(value)) if value % 1 and abs(value) < 1e38 else value


def _is_code(value: float) -> bool:
    """Whether a number looks like what programs and instruments write for a missing value."""
    digits = f"{abs(value):.6e}".split("e")[0].replace(".", "").rstrip("0")
    nines = set(digits) == {"9"} and len(digits) >= 3 and abs(value) > 9
    overflow = abs(value) >= 1e20 and digits in ("1", "99", "991", "996921", "3402823")
    return nines or overflow or value in (-32768, -32767, -8888, -7777)


def _sentinel(values: Floats) -> float | None:
    if not len(values) or np.abs(values).max() > 1e40:
        return None
    levels = distinct(values)
    codes = [value for value in (*levels[:3], *levels[-3:]) if _is_code(value)]  # two must not hide each other
    for extreme in sorted({float(levels[0]), float(levels[-1])}, key=abs, reverse=True):
        if not (strong := extreme in codes) and extreme not in (-1, -9, -9.9, -99, -200, -1000):
            continue
        others = values[~np.isin(values, [extreme, *codes])]
        if len(np.unique(others[:10_000])) < (1 if strong else 5):
            continue
        low, quarter, high = np.quantile(others, [0, 0.25, 1])
        gap, spread = max(low - extreme, extreme - high), high - low
        # Below zero, where no measurement is, a smaller gap is enough.
        wrong_sign = extreme <= -9 and low >= 0 and gap > quarter - low
        if wrong_sign or gap > (0.5 if strong and extreme < 0 else 2) * spread:
            return extreme
    return None
