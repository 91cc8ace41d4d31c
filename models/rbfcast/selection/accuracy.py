"""How far a model can be trusted, from its backtest beside the baselines."""

from typing import NamedTuple, get_args

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.reports.fit import Accuracy, BacktestReport, Baseline
from rbfcast.core.reports.relative_error import with_wape
from rbfcast.core.series import Series
from rbfcast.preprocessing.seasons.profiles import seasonal_means
from rbfcast.selection.rolling_origin import FoldForecasts

_BASELINES: tuple[Baseline, ...] = get_args(Baseline)  # in the order in which they are worked out
_USEFUL = 0.9  # of the better baseline's error
_SEASONAL_ROWS = 30_000  # before an origin, that give its seasonal mean
_ROUNDING = 1e-12  # an error below this share of the range is none


class BaselineErrors(NamedTuple):
    """The errors of forecasts that need no model. Each array has the shape (windows, steps)."""

    naive: dict[int, Floats]  # of repeating the last value and the last cycle of each period, by its length
    levels: list[Floats]  # of the mean, the median, and the seasonal mean of each period

    @classmethod
    def of(
        cls, values: Floats, truth: Floats, origins: Integers, periods: tuple[float, ...], learnt: slice
    ) -> "BaselineErrors":
        """For one target. `learnt` are the rows that were never held out, which give the median."""
        steps, naive = np.arange(truth.shape[1]), {}
        for lag in (1, *map(round, periods)):
            back = lag if lag <= origins[0] else 1
            naive[lag] = values[origins[:, None] - back + steps % back] - truth
        means = (np.cumsum(values)[origins - 1] / origins)[:, None]
        # On skewed noise the median beats the mean in absolute error, which is no skill.
        levels = [means - truth, np.median(values[learnt]) - truth]
        pasts = [np.arange(max(origin - _SEASONAL_ROWS, 0), origin) for origin in origins]
        for period in periods:
            by_window = [seasonal_means(past, values[past], period, past[-1] + 1 + steps) for past in pasts]
            levels.append(np.array(by_window) - truth)
        return cls(naive, levels)

    def first_steps(self, count: int) -> "BaselineErrors":
        naive = {lag: errors[:, :count] for lag, errors in self.naive.items()}
        return BaselineErrors(naive, [errors[:, :count] for errors in self.levels])

    @classmethod
    def stacked(cls, parts: list["BaselineErrors"]) -> "BaselineErrors":
        """Join the windows of several series that have the same periods."""
        naive = {lag: np.vstack([part.naive[lag] for part in parts]) for lag in parts[0].naive}
        return cls(naive, [np.vstack(errors) for errors in zip(*(part.levels for part in parts), strict=True)])


def accuracy(
    backtest: FoldForecasts, series: Series, learnt: slice, target: int, horizon: int, periods: tuple[float, ...]
) -> Accuracy:
    """Return one target's accuracy in a backtest. `learnt` are the rows that were never held out."""
    values = series.values[:, target]
    offset, scale = values.min(), float(np.ptp(values))
    # In ranges, since the squares and sums of the user's units may overflow.
    values, truth, forecasts = (
        (array - offset) / (scale or abs(offset) or 1)
        for array in (values, backtest.truth[..., target], backtest.forecasts[..., target])
    )
    baselines = BaselineErrors.of(values, truth, backtest.splits.origins, periods, learnt)
    found = accuracy_from_errors(forecasts - truth, baselines, horizon, scale)
    return with_wape(found, backtest.forecasts[..., target], backtest.truth[..., target])


def accuracy_from_errors(errors: Floats, baselines: BaselineErrors, horizon: int, scale: float = 1) -> Accuracy:
    """Compare errors of shape (windows, steps) with the baselines', and report them multiplied by `scale`.

    The totals cover the first `horizon` steps; the errors by step go as far as the windows do.
    """
    steps = errors.shape[1]
    horizon = min(horizon, steps)

    def total(misses: Floats) -> float:
        return float(_by_step(misses)[:horizon].mean())

    period = min(baselines.naive, key=lambda lag: total(baselines.naive[lag]))
    naive_total = total(baselines.naive[period])
    ours, naive, *levels = map(_by_step, (errors, baselines.naive[period], *baselines.levels))
    rivals = np.array([_smoothed(curve) for curve in (naive, *levels)])
    useful = _useful_steps(ours, rivals.min(axis=0))
    return Accuracy(
        backtest=BacktestReport(
            horizon=horizon,
            windows=len(errors),
            mae=total(errors) * scale,
            rmse=total(errors**2) ** 0.5 * scale,
            versus_naive=total(errors) / naive_total if naive_total > _ROUNDING else None,
            naive_period=period,
            mae_by_step=(ours * scale).tolist(),
            naive_mae_by_step=(naive * scale).tolist(),
        ),
        useful_steps=useful,
        useful_steps_is_lower_bound=useful == steps,
        matched_by=_BASELINES[min(int(rivals[:, useful].argmin()), 3)] if useful < steps else None,
    )


def steps_ahead_of(errors: Floats, rival: Floats) -> int:
    """The useful steps beside one baseline, from the errors of both as (windows, steps) in ranges."""
    return _useful_steps(_by_step(errors), _smoothed(_by_step(rival)))


def explains(report: BacktestReport, deviation: float) -> bool:
    """Whether the first steps are forecast far better than by both the mean and the last value."""
    ours, naive = np.array(report["mae_by_step"][:30]), np.array(report["naive_mae_by_step"][:30])
    return bool(ours[0] < 0.15 * deviation and (ours < 0.25 * naive).any())


def _by_step(errors: Floats) -> Floats:
    """The mean absolute error; a step that met only gaps takes its neighbors'."""
    counts = (~np.isnan(errors)).sum(axis=0)
    known = np.flatnonzero(counts)
    means = np.nansum(np.abs(errors), axis=0)[known] / counts[known]
    return np.asarray(np.interp(np.arange(len(counts)), known, means))


def _smoothed(curve: Floats) -> Floats:
    """Each step's mean with its neighbors, which are more the further ahead it is."""
    steps, sums = np.arange(len(curve)), np.concatenate([[0], np.cumsum(curve)])
    half = (steps + 6) // 7
    start, end = (steps - half).clip(0), (steps + half + 1).clip(max=len(curve))
    return np.asarray((sums[end] - sums[start]) / (end - start))


def _useful_steps(errors: Floats, baseline: Floats) -> int:
    """The steps before the error rises to the baseline's and stays there for a while."""
    # Where a baseline is exact, as on a constant or a repeating series, being exact too is useful.
    useless = _smoothed(errors) > np.maximum(_USEFUL * baseline, 1e-7)
    return next((step for step in range(len(useless)) if useless[step : step + max(4, step // 4)].all()), len(useless))
