"""From a backtest's errors to prediction intervals at every level and step."""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import ndtr, stdtrit

from rbfcast.arrays import Floats
from rbfcast.evaluation.backtest import Backtest
from rbfcast.options import MAX_HORIZON
from rbfcast.series.series import Series
from rbfcast.series.transforms import Power, Rescale, powers
from rbfcast.uncertainty.bands import SCORES, Bands

_PRIOR = -stdtrit(5, ndtr(-SCORES)) / stdtrit(5, 0.9)  # Student's t, scaled so that its 80% interval is ±1
_TRUSTED = 6  # index of the highest score, 95%, that a backtest has errors enough to measure
_DOUBT = 8.0  # independent errors at which their own quantiles count as much as the prior's shape
_SMALL_SAMPLE = 0.6  # widening for one independent error
_OPTIMISM = 1.1  # these errors chose the model. A dynamic one gains as much from training on the whole series


def calibrate(backtest: Backtest, series: Series, target: int, deterministic: bool) -> Bands:
    """Quantiles of the errors at neighboring steps, pulled toward a Student's t where they are few."""
    own = slice(target, target + 1)
    rescale = Rescale.to_unit_range(series.values[:, own])
    values, truth, forecasts, zero = (
        rescale.forward(one[..., own]) for one in (series.values, backtest.truth, backtest.forecasts, series.zeros)
    )
    scales = [Power()] if deterministic else list(powers(values, zero).values())
    power = min(scales, key=lambda one: _unevenness(one, truth, forecasts))
    errors = (power.forward(truth) - power.forward(forecasts))[..., 0]
    counts = (~np.isnan(errors)).sum(axis=0)
    steps, errors = np.flatnonzero(counts).astype(np.float64) + 1, errors[:, counts > 0]
    sizes = np.nanquantile(np.abs(errors), 0.8, axis=0) + 0.1 * np.nanmean(np.abs(errors), axis=0) + 1e-16
    if not deterministic:  # a step that happened to meet no surprise is not certain
        sizes = sizes.clip(0.03 * np.nanmean(np.abs(errors)))
    sizes = np.exp(isotonic_regression(np.log(sizes), weights=counts[counts > 0]).x)
    standard = errors / sizes

    pairs = np.nansum(standard[:, 1:] * standard[:, :-1]) / (np.nansum(standard[:, 1:] ** 2) + 1e-300)
    persistence = (1 + abs(pairs)) / max(1 - abs(pairs), 1e-3)  # steps over which errors repeat one another
    knots = np.unique(np.geomspace(1, len(steps), 40).round().astype(int)) - 1
    columns = []
    for knot in knots:
        pool = standard[:, (steps >= steps[knot] / 2.5) & (steps <= steps[knot] * 2.5)]
        pool = pool[~np.isnan(pool)]
        independent = min(backtest.splits.held / min(steps[knot], persistence), len(pool))
        columns.append(sizes[knot] * _shape(pool, independent))
    reaches = np.maximum.accumulate(np.stack(columns, axis=-1), axis=-1) * (1 if deterministic else _OPTIMISM)

    later = np.geomspace(steps[-1], 2 * MAX_HORIZON + steps[-1], 60, dtype=np.float64)[1:]
    beyond = reaches[..., -1:] * _growth(steps, sizes, later, deterministic)
    floor, ceiling = -1e15, 1e15
    if deterministic:
        # Once lost, the forecast and the truth are two unrelated points of the attractor.
        sample = values[-5000:, 0]
        apart = np.abs(sample - np.random.default_rng(0).permutation(sample))
        lost = np.quantile(apart, 2 * ndtr(SCORES) - 1)[:, None]
        beyond = np.minimum(beyond, np.maximum(lost, reaches[..., -1:]))
        floor, ceiling = float(values.min()) - 0.15, float(values.max()) + 0.15
    reaches = np.maximum.accumulate(np.concatenate([reaches, beyond], axis=-1), axis=1)
    return Bands(rescale, power, np.concatenate([steps[knots], later]), reaches.clip(max=1e12), floor, ceiling)


def _unevenness(power: Power, truth: Floats, forecasts: Floats) -> float:
    """The negative log-likelihood of the truth under Laplace errors on this scale."""
    middle = (truth + forecasts.clip(power.zero or -np.inf)) / 2
    slope = (power.forward(middle + 0.002) - power.forward(middle)) / 0.002
    error = np.nanmean(np.abs(power.forward(truth) - power.forward(forecasts)))
    return float(np.log(error + 1e-12) - np.nanmean(np.log(slope + 1e-12)))


def _shape(pool: Floats, independent: float) -> Floats:
    """How far below and above to reach at each of the SCORES, in the pool's units; shape (2, scores)."""
    measured = np.stack([np.quantile(side * pool, ndtr(SCORES)) for side in (-1, 1)]).clip(0)
    measured[:, 0] = 0
    measured[:, _TRUSTED:] = measured[:, _TRUSTED, None] * _PRIOR[_TRUSTED:] / _PRIOR[_TRUSTED]
    prior = _PRIOR * max(float(np.quantile(np.abs(pool), 0.8)), 0.5)
    trust = independent / (independent + _DOUBT)
    return np.asarray((trust * measured + (1 - trust) * prior) * (1 + _SMALL_SAMPLE / independent))


def _growth(steps: Floats, sizes: Floats, later: Floats, deterministic: bool) -> Floats:
    """How much larger errors are at `later` steps than at the last one measured, if they grow as they did."""
    if len(steps) < 4:
        return np.asarray(np.sqrt(later / steps[-1]))
    early = len(steps) // 4
    exponent = max(np.log(sizes[-1] / sizes[at]) / np.log(steps[-1] / steps[at]) for at in (0, early))
    growth = (later / steps[-1]) ** np.clip(exponent, 0.5 * deterministic, 1)
    if deterministic:
        rate = np.log(sizes[-1] / sizes[early]) / (steps[-1] - steps[early])
        growth = np.maximum(growth, np.exp((rate * (later - steps[-1])).clip(max=50)))
    return np.asarray(growth)
