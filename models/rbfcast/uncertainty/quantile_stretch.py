"""The factors that calibrate a forecaster's own quantiles."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.quantile_table import SIGNED_Z_GRID

_FAR_TAIL = 2.6  # the normal score beyond which the margin grows no more


@dataclass(frozen=True)
class QuantileStretch:
    """A power of the lead, from `first` at step 1 to `last` at `steps` and beyond. The default changes nothing."""

    first: float = 1
    last: float = 1
    steps: int = 1
    tail_margin: float = 0  # by which each quantile is farther still, times the square of its normal score

    def at(self, steps: Integers) -> Floats:
        """Return the factor on each quantile's distance from the median; shape (quantiles, steps)."""
        along = np.log(np.minimum(steps, self.steps)) / np.log(max(self.steps, 2))
        margins = 1 + self.tail_margin * np.minimum(SIGNED_Z_GRID**2, _FAR_TAIL**2)
        return np.asarray(margins[:, None] * self.first * (self.last / self.first) ** along)
