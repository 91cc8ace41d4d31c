"""Prediction intervals, as a table of how far the truth may lie from the forecast."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rbfcast.arrays import Floats, Integers
from rbfcast.series.transforms import Power, Rescale

SCORES = np.array([0, 0.3, 0.67, 1, 1.28, 1.64, 1.96, 2.33, 2.8, 3.5, 5, 9])  # levels, as normal quantiles
_WIDEST = 1e15  # ranges; it keeps a bound finite in any units


@dataclass(frozen=True, eq=False)
class Bands:
    """For one variable. All but `rescale` is in units of its training range."""

    rescale: Rescale
    power: Power  # the scale on which errors are about even in size
    knots: Floats  # steps
    reaches: Floats  # (below and above, SCORES, knots); rising with both
    floor: float  # a deterministic system stays within its own range
    ceiling: float

    def around(self, forecast: Floats, steps: Integers, level: float) -> tuple[Floats, Floats]:
        place = min(float(np.interp(ndtri(0.5 + level / 200), SCORES, np.arange(len(SCORES)))), len(SCORES) - 1.001)
        row, share = int(place), place % 1
        reaches = (1 - share) * self.reaches[:, row] + share * self.reaches[:, row + 1]
        below, above = (np.interp(steps, self.knots, side) for side in reaches)
        scaled = self.rescale.forward(forecast[:, None])
        center = self.power.forward(scaled)
        lower = self.power.inverse(center - below[:, None]).clip(self.floor)
        upper = self.power.inverse(center + above[:, None]).clip(max=self.ceiling)
        lower, upper = (self.rescale.inverse(side.clip(-_WIDEST, _WIDEST))[:, 0] for side in (lower, upper))
        return np.minimum(lower, forecast), np.maximum(upper, forecast)
