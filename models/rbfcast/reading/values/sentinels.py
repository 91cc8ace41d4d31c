"""Numbers that stand for a missing value: those that the user names, and codes that cannot be measurements.

A code must lie far outside the other values, and also differ from them in size: by a factor of 1.5, or of 10 where
they jump as prices do, so that 9.99 after 7.99 is a value. A round negative number such as -200 may be real, so it must
come in three or more stretches, one longer than a step, or lie ten times their range away.
"""

import re
from collections.abc import Collection

import numpy as np

from rbfcast.core.arrays import Flags, Floats, distinct, spread_evenly
from rbfcast.core.errors import counted
from rbfcast.core.notices import Notice

_SHORT_CODES = (-1, -9, -9.9, -99)
_FEW_LEVELS = 5


def drop_markers(values: Floats, markers: Collection[str], sentinels: bool) -> list[Notice]:
    """Turn into gaps, in place, the user's numeric markers, and the usual sentinels that cannot be measurements."""
    repairs = []

    def drop(marker: float, code: str, reason: str) -> None:
        is_marker = np.isin(values, [marker, _in_single_precision(marker)])
        if count := int(is_marker.sum()):
            values[is_marker] = np.nan
            repairs.append(Notice(code, f"Read {marker:g} as missing ({counted(count, 'value')}){reason}."))

    for marker in markers:
        if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", marker.strip()):
            drop(float(marker.replace(",", ".")), "missing_marker", "")
    while sentinels and (sentinel := _find_sentinel(values)) is not None:
        drop(sentinel, "sentinel", ", as it lies far outside the others; sentinels=false keeps it")
    return repairs


def is_code(value: float) -> bool:
    """Return whether a number looks like what programs and instruments write for a missing value."""
    digits = _significant_digits(value)
    nines = set(digits) == {"9"} and len(digits) >= 3 and abs(value) > 9
    overflow = abs(value) >= 1e20 and digits in ("1", "99", "991", "996921", "3402823")
    return nines or overflow or value in (-32768, -32767, -8888, -7777)


def _in_single_precision(value: float) -> float:
    return float(np.float32(value)) if value % 1 and abs(value) < 1e38 else value


def _significant_digits(value: float) -> str:
    return f"{abs(value):.6e}".split("e")[0].replace(".", "").rstrip("0")


def _find_sentinel(values: Floats) -> float | None:
    """Return the lowest or highest value if it is a code for a missing value, far outside the rest; else None."""
    if not (is_finite := np.isfinite(values)).all():
        values = values[is_finite]
    ends = (values.min(), values.max()) if len(values) else ()
    if any(abs(end) > 1e40 for end in ends):
        return None
    if not any(is_code(end) or end <= -100 or end in _SHORT_CODES for end in ends):
        return None
    levels = distinct(values)
    codes = [value for value in (*levels[:3], *levels[-3:]) if is_code(value)]  # two must not hide each other
    for extreme in sorted({float(levels[0]), float(levels[-1])}, key=abs, reverse=True):
        strong = extreme in codes
        rounded = extreme <= -100 and len(_significant_digits(extreme)) == 1
        if not (strong or rounded or extreme in _SHORT_CODES):
            continue
        others = values[~np.isin(values, [extreme, *codes])]
        if len(np.unique(others[:10_000])) < (1 if strong else _FEW_LEVELS) or _is_within_reach(extreme, others):
            continue
        low, quarter, high = np.quantile(others, [0, 0.25, 1])
        gap = max(low - extreme, extreme - high)
        spread = high - low
        if rounded and not strong and not _marks_outages(values == extreme):
            # Prices and balances do touch a round number, so its distance alone must tell.
            if gap > 10 * spread:
                return extreme
            continue
        # Below zero, where no measurement is, a smaller gap is enough.
        wrong_sign = extreme <= -9 and low >= 0 and gap > quarter - low
        if wrong_sign or gap > (0.5 if strong and extreme < 0 else 2) * spread:
            return extreme
    return None


def _is_within_reach(extreme: float, others: Floats) -> bool:
    """Return whether the extreme is near enough to the other values, by ratio, to be one of them.

    A steady series has next to no spread, so that by its spread any change would seem far outside it.
    """
    levels = distinct(others)
    # Prices and settings jump between a few levels, or between numbers that end in 9 as a code does.
    stepped = len(levels) < _FEW_LEVELS and len(others) >= 3 * len(levels)
    endings = [_significant_digits(value).endswith("9") for value in others[spread_evenly(len(others), 100)]]
    jumps = stepped or np.mean(endings) > 0.7
    nearest = float(np.clip(extreme, levels[0], levels[-1]))
    if nearest == 0:
        return bool(jumps and 0 < extreme < 100)
    factor = 10 if jumps else 1.5
    return 1 / factor < extreme / nearest < factor


def _marks_outages(is_extreme: Flags) -> bool:
    """Return whether the very same number comes again and again, and lasts."""
    stretches = int((np.diff(is_extreme.astype(np.int8), prepend=0) == 1).sum())
    return stretches >= 3 and int(is_extreme.sum()) > stretches
