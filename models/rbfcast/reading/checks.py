"""The refusals that every way of reading shares."""

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.errors import InputError
from rbfcast.options import MAX_MAGNITUDE, Limits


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
