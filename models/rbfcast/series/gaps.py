"""Stand-ins for missing values, so that every state is complete. None is ever trained on or scored."""

import numpy as np

from rbfcast.arrays import Flags, Floats


def bridge(values: Floats, observed: Flags) -> Floats:
    """Straight lines across the gaps of each column of (time, variables), and level ones at the ends."""
    bridged = values.copy()
    for column, real in zip(bridged.T, observed.T, strict=True):
        if not real.all():
            column[~real] = np.interp(np.flatnonzero(~real), np.flatnonzero(real), column[real])
    return bridged


def hold_last_real(values: Floats, observed: Flags) -> Floats:
    """Level the stand-ins after each variable's last real value, which lean toward a value that came later.

    The last two axes are time and variables. A variable with no real value here keeps its oldest stand-in.
    """
    if observed[..., -1, :].all():
        return values
    times = np.arange(values.shape[-2])[:, None]
    last = (times * observed).max(axis=-2, keepdims=True)
    return np.take_along_axis(values, np.minimum(times, last), axis=-2)
