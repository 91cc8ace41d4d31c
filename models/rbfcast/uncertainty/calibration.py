"""Calibrating prediction intervals, at every level and step, from the empirical quantiles of a backtest's errors."""

import numpy as np
from scipy.special import ndtr, stdtrit

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.options import MAX_HORIZON
from rbfcast.core.quantile_table import TAILS, TRUSTED, Z_GRID
from rbfcast.core.series import Series
from rbfcast.preprocessing.transforms import Power, Rescale, powers
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.error_quantiles import WIDEST, ErrorQuantiles, ErrorScale

_PRIOR_SHAPE_ERRORS = 15.0  # independent errors at which their quantiles count as much as the prior's shape
_LEEWAY = 0.15  # of its range, by which a deterministic series may pass its record
_PRIOR_ERRORS = 2  # what is known of any errors' size is worth about this many more
_STRETCHES = 4  # groups of windows, between which the size of the errors is compared
_LEAST_FREEDOM = 3  # degrees of freedom of Student's t


def plain_scale(series: Series, target: int) -> ErrorScale:
    """Return the scale that measures a target's errors as shares of its range."""
    return ErrorScale(Rescale.to_unit_range(series.values[:, [target]]), Power())


def box_cox_scale(backtest: FoldForecasts, series: Series, target: int) -> ErrorScale:
    """Return the Box-Cox scale on which a target's backtest errors are most even in size."""
    rescale = plain_scale(series, target).rescale
    values, truth, forecasts, zero = (
        rescale.forward(array[..., [target]])
        for array in (series.values, backtest.truth, backtest.forecasts, series.zeros)
    )
    best = min(powers(values, zero).values(), key=lambda power: _laplace_cost(power, truth, forecasts))
    return ErrorScale(rescale, best)


def calibrate(errors: Floats, rows: int, scale: ErrorScale, attractor: Floats | None = None) -> ErrorQuantiles:
    """Return error quantiles for every step, pooled over neighboring steps and shrunk toward Student's t if few.

    `errors` has the shape (windows, steps), is on `scale`, and spans `rows` rows of the series. For a deterministic
    series, `attractor` holds its values.
    """
    deterministic = attractor is not None
    counts = (~np.isnan(errors)).sum(axis=0)
    steps = np.flatnonzero(counts).astype(np.float64) + 1
    errors = errors[:, counts > 0]
    sizes = _usual_sizes(errors) + 0.1 * np.nanmean(np.abs(errors), axis=0) + 1e-16
    if not deterministic:  # a step that happened to meet no surprise is not certain
        sizes = sizes.clip(0.03 * np.nanmean(np.abs(errors)))
    sizes = np.exp(_isotonic(np.log(sizes), counts[counts > 0]))
    standard = errors / sizes

    autocorrelation = np.nansum(standard[:, 1:] * standard[:, :-1]) / (np.nansum(standard[:, 1:] ** 2) + 1e-300)
    # The steps over which errors repeat one another.
    persistence = (1 + abs(autocorrelation)) / max(1 - abs(autocorrelation), 1e-3)
    knots = np.unique(np.geomspace(1, len(steps), 40).round().astype(int)) - 1
    columns = []
    for knot in knots:
        pool = standard[:, (steps >= steps[knot] / 2.5) & (steps <= steps[knot] * 2.5)]
        real = pool[~np.isnan(pool)]
        independent = min(rows / min(steps[knot], persistence), len(real))
        columns.append(sizes[knot] * _shrunk_quantiles(real, independent) * _student_factors(pool, independent))
    offsets = np.maximum.accumulate(np.stack(columns, axis=-1), axis=-1)

    later = np.geomspace(steps[-1], 2 * MAX_HORIZON + steps[-1], 60, dtype=np.float64)[1:]
    beyond = offsets[..., -1:] * _growth(steps, sizes, later, deterministic)
    floor = -WIDEST
    ceiling = WIDEST
    if attractor is not None:
        # Once lost, the forecast and the truth are two unrelated points of the attractor.
        sample = scale.forward(attractor[-5000:])
        apart = np.abs(sample - np.random.default_rng(0).permutation(sample))
        lost = np.quantile(apart, 2 * ndtr(Z_GRID) - 1)[:, None]
        beyond = np.minimum(beyond, np.maximum(lost, offsets[..., -1:]))
        floor = -_LEEWAY
        ceiling = 1 + _LEEWAY
    offsets = np.maximum.accumulate(np.concatenate([offsets, beyond], axis=-1), axis=1)
    return ErrorQuantiles(scale, np.concatenate([steps[knots], later]), offsets.clip(max=1e12), floor, ceiling)


def _usual_sizes(errors: Floats) -> Floats:
    """Return each step's 80% quantile of the absolute errors, ignoring NaN. NumPy's takes one step at a time."""
    sizes = np.sort(np.abs(errors), axis=0)
    steps = np.arange(errors.shape[1])
    places = 0.8 * ((~np.isnan(errors)).sum(axis=0) - 1)
    low = sizes[np.floor(places).astype(int), steps]
    high = sizes[np.ceil(places).astype(int), steps]
    return np.asarray(low + places % 1 * (high - low))


def _laplace_cost(power: Power, truth: Floats, forecasts: Floats) -> float:
    """Return the negative log-likelihood of the truth under Laplace errors on this scale."""
    middle = (truth + forecasts.clip(power.zero or -np.inf)) / 2
    slope = (power.forward(middle + 0.002) - power.forward(middle)) / 0.002
    error = np.nanmean(np.abs(power.forward(truth) - power.forward(forecasts)))
    return float(np.log(error + 1e-12) - np.nanmean(np.log(slope + 1e-12)))


def _shrunk_quantiles(pool: Floats, independent: float) -> Floats:
    """Return the distances below and above zero at each of `Z_GRID`, in the pool's units; shape (2, scores)."""
    ordered = np.sort(pool)  # `np.quantile` takes many times as long
    places = np.linspace(0, 1, len(pool))
    empirical = np.stack([side * np.interp(ndtr(side * Z_GRID), places, ordered) for side in (-1, 1)]).clip(0)
    empirical[:, 0] = 0
    empirical[:, TRUSTED:] = empirical[:, TRUSTED, None] * TAILS[TRUSTED:] / TAILS[TRUSTED]
    prior = TAILS * max(float(np.interp(0.8, places, np.sort(np.abs(pool)))), 0.5)
    weight = independent / (independent + _PRIOR_SHAPE_ERRORS)
    return np.asarray(weight * empirical + (1 - weight) * prior)


def _student_factors(pool: Floats, independent: float) -> Floats:
    """Return the factor at each of `Z_GRID` by which an unknown variance turns a normal error into Student's t.

    Its degrees of freedom are the independent errors, or fewer where their size has changed from stretch to stretch.
    """
    parts = [part[~np.isnan(part)] for part in np.array_split(np.abs(pool), _STRETCHES)]
    logs = np.log([part.mean() + 1e-3 for part in parts if len(part)])
    variance = logs.var(ddof=1) * (1 + 1 / len(logs)) if len(logs) > 1 else 0
    freedom = max(1 / max(2 * variance, 1 / (independent + _PRIOR_ERRORS)), _LEAST_FREEDOM)
    scores = Z_GRID.clip(Z_GRID[1], Z_GRID[TRUSTED])
    return np.asarray(stdtrit(freedom, ndtr(scores)) / scores)


def _growth(steps: Floats, sizes: Floats, later: Floats, deterministic: bool) -> Floats:
    """Return how much larger errors are at `later` steps than at the last one measured, if they grow as they did."""
    if len(steps) < 4:
        return np.asarray(np.sqrt(later / steps[-1]))
    early = len(steps) // 4
    exponent = max(np.log(sizes[-1] / sizes[at]) / np.log(steps[-1] / steps[at]) for at in (0, early))
    growth = (later / steps[-1]) ** np.clip(exponent, 0.5 if deterministic else 0.0, 1)
    if deterministic and sizes[-1] / sizes[early] > (steps[-1] / steps[early]) ** 2:  # faster than any drift of phase
        rate = np.log(sizes[-1] / sizes[early]) / (steps[-1] - steps[early])
        growth = np.maximum(growth, np.exp((rate * (later - steps[-1])).clip(max=50)))
    return np.asarray(growth)


def _isotonic(values: Floats, weights: Integers) -> Floats:
    """Isotonic regression, by pooling adjacent violators. SciPy's would bring all of scipy.optimize into memory."""
    pools: list[tuple[float, float, int]] = []
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        count = 1
        while pools and pools[-1][0] > mean:
            pool_mean, pool_weight, length = pools.pop()
            mean = (pool_mean * pool_weight + mean * weight) / (pool_weight + weight)
            weight = pool_weight + weight
            count = length + count
        pools.append((mean, weight, count))
    return np.repeat([pool[0] for pool in pools], [pool[2] for pool in pools])
