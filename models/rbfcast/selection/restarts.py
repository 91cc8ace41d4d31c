"""A paper's network, trained from several starts."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.deterministic.classic_rbf import ClassicRbf
from rbfcast.learners.forecaster import Forecaster
from rbfcast.preprocessing.transforms import Rescale
from rbfcast.rbf.centers.training import train_further
from rbfcast.rbf.network import Network, Units, solve_weights
from rbfcast.selection.metrics import log_max_error, magnitudes

_SAMPLES = 20_000  # that place the units; the weights get as many as can be afforded
_AFFORDABLE_CELLS, _AFFORDABLE_PRODUCTS = 2e7, 1e11
_WINDOWS = 100


@dataclass(frozen=True)
class Restarts(Learner):
    """Small networks vary much from one training to the next, and one that fits each step may still run away.

    So each is trained on a first stretch and then further on the rows after it, and also afresh on them all. The
    one with the least training error over many steps is kept. A backtest scores this whole procedure, on values that
    it has not seen.
    """

    networks: tuple[ClassicRbf, ...]
    rows: int  # the recent ones, which place the units
    share: float  # of those that are the first stretch
    horizon: int

    @property
    def dynamic(self) -> bool:
        return True

    def learn(self, series: Series) -> Forecaster:
        reach = max(one.embedding.span + one.embedding.lead for one in self.networks)
        recent = series.tail(self.rows)
        stretch, trained = (
            recent.head(max(round(self.share * len(recent)), reach + 2)),
            list[tuple[ClassicRbf, Network, float]](),
        )
        for one in self.networks:
            trained.append((one, *replace(one, samples=_SAMPLES).train(recent)))
            has_samples = stretch.scored[stretch.rows_into_run >= reach].any()
            if one.options.refine is not False and has_samples:  # or else the units could not move
                network, factor = one.train(stretch)
                units = _moved(one, network.units, stretch, recent)
                trained.append((one, train_further(units, *one.pairs(recent, _SAMPLES), one.options), factor))
        one, network, factor = trained[0]
        if len(trained) > 1:
            one, network, factor = min(trained, key=lambda t: self._error(t[0].finish(recent, *t[1:]), recent, reach))
        if len(series) <= _SAMPLES:
            return one.finish(recent, network, factor)
        units = _moved(one, network.units, recent, series)
        affordable = min(_AFFORDABLE_CELLS / units.centers.shape[1], _AFFORDABLE_PRODUCTS / len(units) ** 2)
        return one.finish(series, solve_weights(units, *one.pairs(series, int(affordable)))[0], factor)

    def _error(self, forecaster: Forecaster, series: Series, reach: int) -> float:
        starts = np.flatnonzero(series.scored)
        depths = series.rows_into_run[starts]
        starts = starts[depths >= min(reach, depths.max())]
        origins = starts[spread_evenly(len(starts), _WINDOWS)]
        forecasts = forecaster.roll(ForecastBatch.at(series, origins, forecaster.memory, self.horizon))
        return log_max_error(magnitudes(forecasts[..., : series.schema.targets] - series.truth(origins, self.horizon)))


def _moved(paper: ClassicRbf, units: Units, source: Series, target: Series) -> Units:
    """From one series' scale to another's. A width that the user gave is in units of either's range."""
    old, new = Rescale.to_unit_range(source.values), Rescale.to_unit_range(target.values)
    columns = paper.embedding.taps(source.schema).columns
    stretch, shift = (old.divisor / new.divisor)[columns], new.forward(np.array(old.offset))[columns]
    return Units(units.centers * stretch + shift, units.widths * (1 if paper.options.width else stretch.mean()))
