"""The limits that keep any forecast within reason: the user's bounds, and how fast it may leave the values seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import FitOptions
from rbfcast.preprocessing.traits import ceiling_of, floor_of

UNFAMILIAR = 0.1  # ranges beyond the training range from which a value is unlike those trained on
_STEEP = 8  # ranges that a trend may cross in the training time
_GAIN = 3  # ranges that a target may follow for each range that an input goes beyond its own
_LONGEST = 10_000  # steps; a longer training time does not slow a trend further


@dataclass(frozen=True, eq=False)
class ForecastLimits:
    """The bounds and the growth limit of a model's forecasts.

    Each array has an entry for each variable. Paths have steps and variables, or targets, as their last axes.
    """

    low: Floats  # the training range
    high: Floats
    points: int | Integers  # the length of the training series
    minimum: Floats  # the bounds, which may be infinite
    maximum: Floats
    saturation: Floats | None = None  # (2, variables): the floor and the ceiling that the values piled up on

    @classmethod
    def of(
        cls, low: Floats, high: Floats, points: int, floored: Sequence[bool], options: FitOptions
    ) -> "ForecastLimits":
        """Build the limits, with a minimum of 0 for the `floored` targets unless the user's bounds overrule it."""
        minimum, maximum = np.full(len(low), -np.inf), np.full(len(low), np.inf)
        for target, has_floor in enumerate(floored):
            if options.maximum is not None:
                maximum[target] = options.maximum
            if options.minimum is not None:
                minimum[target] = options.minimum
            elif has_floor and maximum[target] >= 0:
                minimum[target] = 0
        return cls(low, high, points, minimum, maximum)

    @classmethod
    def stacked(cls, each: Sequence["ForecastLimits"]) -> "ForecastLimits":
        """Return the limits of a batch with a past of each of several series. Arrays are (pasts, 1, variables)."""
        low, high, minimum, maximum = np.array(
            [(limits.low, limits.high, limits.minimum, limits.maximum) for limits in each]
        ).swapaxes(0, 1)[:, :, None]
        saturation = np.stack([np.full(low.shape, -np.inf), np.full(low.shape, np.inf)])
        for row, limits in enumerate(each):
            if limits.saturation is not None:
                saturation[:, row, 0] = limits.saturation
        return cls(low, high, np.array([limits.points for limits in each])[:, None, None], minimum, maximum, saturation)

    def saturating(self, targets: Sequence[Floats], options: FitOptions) -> "ForecastLimits":
        """Return the limits with any floor and ceiling that each target's observed values show.

        A bound that the user gave takes the place of the one on its side.
        """
        saturation = np.repeat([[-np.inf], [np.inf]], len(self.low), axis=1)
        for target, values in enumerate(targets):
            if options.minimum is None:
                saturation[0, target] = floor_of(values)
            if options.maximum is None:
                saturation[1, target] = ceiling_of(values)
        return replace(self, saturation=saturation) if np.isfinite(saturation).any() else self

    def clip(self, paths: Floats) -> Floats:
        """Hold the paths between the minimum and the maximum."""
        columns = slice(paths.shape[-1])
        return np.asarray(np.minimum(np.maximum(paths, self.minimum[..., columns]), self.maximum[..., columns]))

    def limit_growth(self, paths: Floats, batch: ForecastBatch, room: float = 1) -> Floats:
        """Let the paths leave the values seen no faster than a steep line, since a trend on a log scale compounds.

        `room` is how many ranges beyond those values the first step may lie. They never pass a floor or a ceiling.
        """
        paths = self._saturated(paths, batch)
        columns = slice(paths.shape[-1])
        middle, extent = (self.high + self.low)[..., columns] / 2, (self.high - self.low)[..., columns]
        if (np.abs(paths - middle) <= room * extent).all():  # well within the limits of any past and any step
            return paths
        low = np.minimum(batch.past.min(axis=1, keepdims=True), self.low)
        high = np.maximum(batch.past.max(axis=1, keepdims=True), self.high)
        by_step = 1 + _STEEP * np.arange(1, batch.steps + 1)[:, None] / np.minimum(self.points, _LONGEST)
        by_inputs = 1 + _GAIN * self.input_excess(batch).max(axis=2, keepdims=True)
        slack = room * (high - low) * by_step * by_inputs
        return np.asarray(np.minimum(np.maximum(paths, (low - slack)[..., columns]), (high + slack)[..., columns]))

    def _saturated(self, paths: Floats, batch: ForecastBatch) -> Floats:
        """Hold the paths between the floor and the ceiling, unless their past has gone beyond that one."""
        if self.saturation is None:
            return paths
        columns = slice(paths.shape[-1])
        floor, ceiling = self.saturation[..., columns]
        past = batch.past[..., columns]
        floor = np.where(past.min(axis=1, keepdims=True) < floor, -np.inf, floor)
        ceiling = np.where(past.max(axis=1, keepdims=True) > ceiling, np.inf, ceiling)
        return np.asarray(np.clip(paths, floor, ceiling))

    def excess(self, values: Floats) -> Floats:
        """How many ranges each value of every variable lies outside the training range; 0 within it, and for NaN."""
        outside = np.maximum(values - self.high, self.low - values)
        return np.asarray(np.fmax(outside / np.where(self.high > self.low, self.high - self.low, np.inf), 0))

    def input_excess(self, batch: ForecastBatch) -> Floats:
        """The largest excess of each input up to each step of the future; shape (origins, steps, variables)."""
        return np.maximum.accumulate(self.excess(batch.future), axis=1)

    def is_unfamiliar(self, column: int, values: Floats) -> bool:
        """Whether some of a variable's values lie clearly outside its training range."""
        low, high = self.familiar_range()[:, column]
        return bool(values.min() < low or values.max() > high)

    def familiar_range(self) -> Floats:
        """The lowest and the highest value of each variable that is not clearly outside its training range."""
        margins = UNFAMILIAR * (self.high - self.low)
        return np.array([self.low - margins, self.high + margins])
