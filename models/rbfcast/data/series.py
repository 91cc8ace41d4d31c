"""A series as the rest of the library sees it: evenly spaced, oldest first, with its gaps filled."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rbfcast.arrays import Flags, Floats
from rbfcast.data.calendar import Calendar
from rbfcast.errors import InputError, counted
from rbfcast.options import MAX_HORIZON, MAX_MAGNITUDE, Limits


@dataclass(frozen=True)
class Repair:
    """Something that reading changed or assumed."""

    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Series:
    values: Floats
    observed: Flags  # False where the value was filled
    trailing: int = 0  # gaps sent after the last real value, which a forecast rolls through
    calendar: Calendar | None = None
    column: str | None = None
    repairs: tuple[Repair, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)  # the options that new history is read with too

    def __len__(self) -> int:
        return len(self.values)

    def tail(self, count: int) -> "Series":
        return replace(self, values=self.values[-count:].copy(), observed=self.observed[-count:].copy())

    def timestamps(self) -> list[str] | None:
        return self.calendar.timestamps(np.arange(1 - len(self), 1)) if self.calendar else None

    def summary(self) -> dict[str, Any]:
        ends = self.calendar.timestamps(np.array([1 - len(self), 0])) if self.calendar else None
        digest = hashlib.sha256(self.values.tobytes() + self.observed.tobytes())
        return {
            "points": len(self),
            "observed": int(self.observed.sum()),
            "column": self.column,
            "frequency": self.calendar and self.calendar.frequency,
            "start": ends and ends[0],
            "end": ends and ends[1],
            "fingerprint": digest.hexdigest()[:16],  # the same for the same values and gaps
            "repairs": [{"code": repair.code, "message": repair.message} for repair in self.repairs],
        }


def too_long(count: int, limits: Limits, what: str) -> InputError:
    return InputError(
        f"{what} number {count:,}; the limit is {limits.points:,} values, so send the newest ones, or a longer step",
        "series_too_long",
    )


def check_values(values: Floats) -> None:
    if np.isnan(values).all():
        raise InputError("the series has no values; send at least one number", "empty_series")
    if (huge := np.abs(values) > MAX_MAGNITUDE).any():
        raise InputError(
            f"value {huge.argmax() + 1} is {values[huge.argmax()]:g}; values must be finite and within "
            f"±{MAX_MAGNITUDE:g}, so rescale the series or send null for a gap",
            "invalid_value",
        )


def fill_gaps(values: Floats) -> Series:
    """Drop the gaps (NaN) at either end and bridge the others with straight lines."""
    real = np.flatnonzero(~np.isnan(values))
    leading, trailing = int(real[0]), int(len(values) - 1 - real[-1])
    if trailing > MAX_HORIZON:
        raise InputError(
            f"the series ends in {trailing:,} gaps; a forecast rolls through at most {MAX_HORIZON:,}, "
            "so leave them out",
            "too_many_gaps",
        )
    repairs = []
    if leading:
        repairs.append(Repair("leading_gaps_dropped", f"Dropped {counted(leading, 'gap')} at the start."))
    if trailing:
        message = f"Dropped {counted(trailing, 'gap')} at the end; step 1 follows the last position sent."
        repairs.append(Repair("trailing_gaps_dropped", message))
    values = values[leading : real[-1] + 1].copy()
    gaps = np.isnan(values)
    if gaps.any():
        values[gaps] = np.interp(np.flatnonzero(gaps), real - leading, values[~gaps])
        message = f"Filled {counted(int(gaps.sum()), 'gap')} by interpolation; none is trained on or scored."
        repairs.append(Repair("gaps_filled", message))
    return Series(values, ~gaps, trailing, repairs=tuple(repairs))
