"""Calibrating the spread of a perturbation ensemble, on rows that its networks were not trained on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from rbfcast.core.arrays import Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import width
from rbfcast.core.series import Series
from rbfcast.learners.pipeline import Pipeline
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.distribution import Distribution
from rbfcast.uncertainty.forecast_origin import ForecastOrigin
from rbfcast.uncertainty.interval_model import IntervalModel
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble

_PAIRS = 8  # of paths; the errors of many windows average out theirs
_LINEAR = 0.3  # of the climatology's width, up to which the ensemble's width is proportional to its perturbation
_LOST = 3  # times that width: an error beyond this has stopped growing
_LATE = 0.01  # of the widest that it gets there: narrower steps are ignored
_FACTORS = np.geomspace(1e-5, 1e9, 141)  # on the perturbation, to try
_CHANCE_VARIANCE = 0.8  # of a window's log error
_CHANCE_FACTOR = 1.7  # by which the factor from a dozen windows is often off
_LOG_SD_RANGE = (0.3, 2.5)  # the least and most deviation of that beyond chance
_PRIOR_WINDOWS = 2  # that the perturbation from the first step's errors counts for
_PRIOR_WINDOWS_OF_NOISE = 30  # the same behind a filter, where it is the noise, and the true one is no less


@dataclass(frozen=True, eq=False)
class SpreadCalibrator:
    """Forecasts from held-out rows of `series` as they would be served, and tunes the ensemble's spread on those."""

    pipeline: Pipeline
    series: Series

    def forecasts(self, interval_model: IntervalModel, free: FoldForecasts, windows: Integers) -> FoldForecasts:
        """Return the backtest with these windows' free runs replaced by the centers of their distributions."""
        forecasts = free.forecasts.copy()
        for window in windows:
            center = self._distribution(interval_model, free, window, free.splits.horizon).forecast
            forecasts[window, : len(center)] = self.pipeline.limits.clip(center)
        return replace(free, forecasts=forecasts)

    def tuned(
        self, interval_model: IntervalModel, free: FoldForecasts, windows: Integers, steps: int
    ) -> PerturbationEnsemble:
        """Return the ensemble, perturbed so that its 80% intervals hold 80% of the first target while narrow."""
        perturbation = interval_model.perturbation
        blend = interval_model.by_target[0].blend
        assert perturbation is not None and blend is not None
        narrow = _LINEAR * width(blend.climatology.at(np.zeros(1, int), {})[1])[0] / 2
        scaled_errors = []
        spreads = []
        noise = width(perturbation.noise[0]) / 2
        for window in windows:
            center, table = self._distribution(interval_model, free, window, steps).spread(0)
            half_width = width(table) / 2
            errors = np.abs(center - free.truth[window, : len(center), 0])
            informative = (np.maximum.accumulate(half_width) < narrow) & (half_width > 1.1 * noise) & ~np.isnan(errors)
            # A first guess may be too narrow by orders of magnitude, which errors that have stopped growing would hide.
            is_lost = np.fmax.accumulate(errors) > _LOST * narrow
            if (is_lost & (half_width < _LATE * narrow)).any():
                informative &= ~is_lost
            # What matters is when the path is lost, and a surrogate's errors may grow a little faster than true ones.
            informative &= half_width >= _LATE * half_width[informative].max(initial=0)
            if informative.any():
                scaled_errors.append(errors[informative] / noise)
                spreads.append((half_width[informative] / noise) ** 2 - 1)
        if not scaled_errors:
            return perturbation
        ratios = [
            np.log(np.mean(error**2 / (1 + spread)) + 1e-12) / 2
            for error, spread in zip(scaled_errors, spreads, strict=True)
        ]
        inside = np.concatenate(scaled_errors) ** 2 <= 1 + _FACTORS[:, None] ** 2 * np.concatenate(spreads)
        factor = _FACTORS[np.argmax(np.append(inside.mean(axis=1)[:-1] >= 0.8, True))]
        transition = perturbation.surrogates[0].transition
        if transition.knows_its_error:
            factor /= np.clip(factor, 1 / _CHANCE_FACTOR, _CHANCE_FACTOR)
        below_noise = factor < 1 and transition.is_filtered
        prior_windows = _PRIOR_WINDOWS_OF_NOISE if below_noise else _PRIOR_WINDOWS
        weight = len(scaled_errors) / (len(scaled_errors) + prior_windows)
        factor /= np.clip(factor ** (1 - weight), 0 if below_noise else 1 / _CHANCE_FACTOR, _CHANCE_FACTOR)
        perturbation_log_sd = float(np.sqrt(weight * max(np.var(ratios) - _CHANCE_VARIANCE, 0)).clip(*_LOG_SD_RANGE))
        return replace(
            perturbation,
            perturbation_sd=float(perturbation.perturbation_sd * factor / _widened_by(perturbation_log_sd)),
            perturbation_log_sd=perturbation_log_sd,
        )

    def _distribution(
        self, interval_model: IntervalModel, free: FoldForecasts, window: int, steps: int
    ) -> Distribution:
        """Return one window's forecast distribution. Its free run is given, and need not be rolled again."""
        origin = free.splits.origins[[window]]
        batch = ForecastBatch.at(self.series, origin, self.pipeline.memory, min(steps, len(self.series) - origin[0]))
        batch.future[0, :, : self.series.schema.targets] = free.forecasts[window, : batch.steps]
        return Distribution(interval_model, ForecastOrigin.of(self.pipeline, self.series.schema, batch), _PAIRS)


def _widened_by(perturbation_log_sd: float) -> float:
    """Return how much wider an 80% interval is when the sizes of its errors are log-normal with this deviation."""
    normal = ndtri(np.arange(0.005, 1, 0.01))
    return float(np.quantile(np.abs(np.outer(normal, np.exp(perturbation_log_sd * normal))), 0.8) / ndtri(0.9))
