"""Prediction intervals, as a table of how far the truth may lie from the forecast."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.quantile_table import TYPICAL, USUAL, between
from rbfcast.preprocessing.transforms import Power, Rescale

WIDEST = 1e15  # ranges; it keeps a bound finite in any units


@dataclass(frozen=True, eq=False)
class ErrorScale:
    """That on which one variable's errors are about even in size. Its unit is the training range."""

    rescale: Rescale
    power: Power

    @property
    def extent(self) -> float:
        return self.rescale.scale[0]

    def forward(self, values: Floats) -> Floats:
        return self.power.forward(self.rescale.forward(values[..., None]))[..., 0]

    def inverse(self, values: Floats, floor: float = -WIDEST, ceiling: float = WIDEST) -> Floats:
        plain = np.minimum(np.maximum(self.power.inverse(values[..., None]), floor), ceiling)
        return self.rescale.inverse(plain)[..., 0]


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """For one variable."""

    scale: ErrorScale
    knots: Floats  # steps
    reaches: Floats  # (below and above, SCORES, knots); rising with both
    floor: float  # in ranges: a deterministic system stays within its own
    ceiling: float

    def offsets(self, steps: Integers) -> Floats:
        """From the forecast to each of the RUNGS, on the scale; shape (rungs, steps)."""
        return between(np.vstack([-self.reaches[0, :0:-1], self.reaches[1]]).T, self.knots, steps).T

    def factor_for(self, size: float) -> float:
        """By which the offsets must be widened to suit a first step's errors of this mean size on the scale."""
        return size and TYPICAL * size / max(float(self.reaches[:, USUAL, 0].mean()), 1e-300)

    def around(self, forecast: Floats, offsets: Floats) -> Floats:
        moved = self.scale.inverse(self.scale.forward(forecast) + offsets, self.floor, self.ceiling)
        return np.where(
            offsets < 0, np.minimum(moved, forecast), np.where(offsets, np.maximum(moved, forecast), forecast)
        )
