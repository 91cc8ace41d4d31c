"""The steps ahead as bands around the free run, or as the forecaster's own quantiles."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from rbfcast.core.arrays import Floats
from rbfcast.core.quantile_table import MEDIAN, SIGNED_Z_GRID, QuantileTable, quantiles
from rbfcast.learners.limits import UNFAMILIAR
from rbfcast.uncertainty.forecast_origin import ForecastOrigin, HistoryDiagnostics
from rbfcast.uncertainty.interval_model import IntervalModel

DISBELIEF = 2  # times as far as usual that an interval reaches toward a last reading which was not believed
GUESS = 0.25  # of a target's range: the deviation that an input adds for each range that it goes beyond its own
_JOINT_GUESS = 0.5  # the same away from the logged combinations, where no bend shows the side that it errs on
_BEND = 2  # times a forecast's distance from a straight extrapolation: the further deviation on that side
_ROUNDING_SEED = 1
_EVEN_SCORES = ndtri((np.arange(400) + 0.5) / 400)[:, None]  # the mean of the quantiles at these is the distribution's


@dataclass(frozen=True, eq=False)
class EmpiricalIntervals:
    interval_model: IntervalModel
    start: ForecastOrigin
    diagnoses: list[HistoryDiagnostics]

    def lost(self, target: int) -> bool:
        """Never: the free run of a measured series is its best guess after any past."""
        return False

    def spread(self, target: int) -> QuantileTable:
        uncertainty, diagnosis, start = self.interval_model.by_target[target], self.diagnoses[target], self.start
        bands, stretch = uncertainty.bands, uncertainty.stretch
        path, extent = start.free_run[:, target], bands.scale.extent
        own = None if stretch is None else start.pipeline.forecaster.quantiles(start.shift_adjusted, target)
        if stretch is None or own is None:
            offsets = bands.offsets(np.arange(1, len(path) + 1) + diagnosis.late)
            table = bands.around(path, offsets * max(diagnosis.widening, bands.factor_for(diagnosis.excess)))
        else:
            center, table = own[0, :, target], own[1:, :, target]
            factors = stretch.at(np.arange(1, len(path) + 1))
            table = path - center + table[MEDIAN] + factors * (table - table[MEDIAN])
        if diagnosis.surprise:  # A series that never varied has no interval to widen.
            side = SIGNED_Z_GRID * diagnosis.surprise > 0
            table[side] = path + (DISBELIEF * (table[side] - path) if extent else diagnosis.surprise)
        if start.helpers:
            beyond, apart = self._untried
            if own is not None:  # Its quantiles have met inputs a little beyond their earlier range.
                beyond, apart = (self._untried - UNFAMILIAR).clip(0)
            table += extent * SIGNED_Z_GRID[:, None] * (GUESS * beyond + _JOINT_GUESS * apart)
            if own is None and beyond.any():  # Networks level off where they have no data, and a plant may not.
                bend = np.where(beyond > 0, start.extrapolated[:, target] - path, 0)
                table += _BEND * np.abs(SIGNED_Z_GRID)[:, None] * np.where(SIGNED_Z_GRID[:, None] * bend > 0, bend, 0)
        return QuantileTable(path, table)

    @cached_property
    def _untried(self) -> Floats:
        """The most ranges by which the inputs have left those logged up to each step, alone and jointly; (2, steps)."""
        batch = self.start.batch
        alone = self.start.pipeline.limits.input_excess(batch)[0][:, self.start.helpers].max(axis=1)
        by_group = [group.excess(batch.future[0]) for group in self.interval_model.input_groups]
        jointly = np.max([np.zeros(batch.steps), *by_group], axis=0)
        return np.array([alone, np.maximum.accumulate(jointly)])

    def paths(self, count: int, settled: Callable[[int], QuantileTable]) -> Floats:
        """Drawn from each target's settled spread. A model of format 1 has only the free run."""
        free, errors, stream = self.start.free_run, self.interval_model.errors, self.interval_model.stream
        if errors is None or count == 1:
            return free[None]
        scores = errors.scores(count - 1, len(free), stream)
        drawn = np.stack([self._drawn(at, settled(at), scores[..., at]) for at in range(free.shape[1])], axis=-1)
        if (whole := np.array([own.whole for own in self.interval_model.by_target])).any():
            # Rounded up as often as its fraction says, so that a rare count keeps its mean.
            normals = [stream.normals(count - 1, len(free), target, _ROUNDING_SEED) for target in range(len(whole))]
            chances = ndtr(np.stack(normals, axis=-1))
            drawn = np.where(whole, np.floor(drawn + chances), drawn)
        return np.concatenate([free[None], drawn])

    def _drawn(self, target: int, spread: QuantileTable, scores: Floats) -> Floats:
        """Return the values at these normal scores (paths, steps), scaled to the forecast where that is their mean."""
        if not self.interval_model.by_target[target].intermittent:
            return quantiles(spread.table, scores)
        table = spread.table.clip(0)
        means = quantiles(table, _EVEN_SCORES).mean(axis=0)
        center = spread.center.clip(0)
        return np.where(means > 0, quantiles(table, scores) * center / (means + 1e-300), center)
