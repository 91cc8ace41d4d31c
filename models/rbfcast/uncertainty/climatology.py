"""Climatology: the series' marginal distribution, into which a forecast blends once its start is forgotten."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.embedding import decorrelation_time
from rbfcast.core.forecast_batch import Phases
from rbfcast.core.quantile_table import (
    MEDIAN,
    RARE,
    SIGNED_Z_GRID,
    TRUSTED,
    USUAL,
    Z_GRID,
    QuantileTable,
    grid_quantiles,
    width,
)
from rbfcast.core.reports.fit import Accuracy
from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.local_clock import LocalClock
from rbfcast.preprocessing.filters import smoothed
from rbfcast.preprocessing.seasons.profiles import Season, estimate_season
from rbfcast.preprocessing.traits import transient
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles, ErrorScale

_RECENT_ROWS = 100_000
_LEAST_INDEPENDENT = 12  # stretches of a series, below which it may as well be a random walk
_PARTS = 4  # of a series, whose means are compared
_BY_CHANCE = 11.3  # over the independent values: the share of the variance between parts that chance gives 1 in 100
_WANDERING = (0.03, 0.12)  # the bounds on the share that is allowed
_SLOW = 5  # rows for each independent one, beyond which the parts differ more
_SLOW_WANDERING = (0.03, 0.35)  # the bounds for such a series
_LEAST_CYCLES = 4  # of the longest period
_CHANGING = 0.5  # of the remaining variance: how much a season of those last cycles alone may explain
_FADING_RATE = 2.5  # standard errors of a trend, from which intermittent demand will not return to its old mean
_HEADROOM = 0.25  # of the range: how far beyond the record the rarest values may lie
_AS_WIDE = 0.7, 0.95  # of the climatology's width: over this range, a forecast ceases to tell more than it
_AVERAGED = 8  # widths are compared over about this many steps, or a quarter of the useful ones
_USUAL_BOUNDS = [MEDIAN - USUAL, MEDIAN + USUAL]  # the rows of a table that bound its 80% interval
_FADING = 1, 2.5  # times the useful steps, between which so wide a forecast gives way to the climatology
_FORGOTTEN = 6, 10  # times the useful steps, between which any forecast does


@dataclass(frozen=True, eq=False)
class Climatology:
    """The distribution of a stationary target: its seasons, and the quantiles of the remainder."""

    scale: ErrorScale
    seasons: tuple[Season, ...]
    rungs: Floats  # the remainder's quantiles at `SIGNED_Z_GRID`
    center: float  # the median, or the mean of a count
    low: float  # the lowest and highest values on record
    high: float
    clock: LocalClock | None = None  # that the seasons keep to

    @classmethod
    def of(
        cls,
        series: Series,
        target: int,
        scale: ErrorScale,
        periods: tuple[float, ...],
        counted: bool,
        clock: LocalClock | None = None,
    ) -> "Climatology | None":
        """Estimate it from a series in the user's units; None unless the target has shown that it is stationary."""
        series = series.tail(_RECENT_ROWS)
        if clock:
            series = clock.adjust_series(series)
        values = series.values[:, target]
        real = series.observed[:, target]
        seasons = []
        rest = scale.forward(values).copy()
        if _LEAST_CYCLES * max(periods, default=0) > len(series) or not real.any():
            return None
        for period in sorted(periods, reverse=True):
            season = estimate_season(rest, real, period, np.inf)
            rest -= season.at(np.arange(len(rest)))
            recent = slice(-int(_LEAST_CYCLES * period), None)
            if estimate_season(rest[recent], real[recent], period, np.inf).profile.var() > _CHANGING * rest.var():
                return None
            seasons.append(Season(period, season.profile, season.start + series.start))
        if transient(rest[real]) or not (independent := _effective_sample_size(rest[real])):
            return None
        if counted and _trend_statistic(rest[real], independent) > _FADING_RATE:
            return None
        remainder_quantiles = grid_quantiles(rest[real], independent)
        center = rest[real].mean() if counted else remainder_quantiles[MEDIAN]
        low, high = float(values.min()), float(values.max())
        return cls(scale, tuple(seasons), remainder_quantiles, float(center), low, high, clock)

    @classmethod
    def of_attractor(cls, series: Series, target: int, scale: ErrorScale) -> "Climatology":
        """Estimate it for a deterministic system, which stays within its record however few orbits that holds."""
        values = series.values[series.observed[:, target], target][-_RECENT_ROWS:]
        table = np.quantile(scale.forward(values), ndtr(SIGNED_Z_GRID))
        table += np.sign(SIGNED_Z_GRID) * np.interp(np.abs(SIGNED_Z_GRID), Z_GRID[[TRUSTED + 1, RARE]], (0, _HEADROOM))
        return cls(scale, (), table, float(table[MEDIAN]), float(values.min()), float(values.max()))

    @property
    def deviation(self) -> float:
        """About the standard deviation of what the seasons leave, on the scale."""
        return float(width(self.rungs) / (2 * Z_GRID[USUAL])) or 1.0

    def within_record(self, table: Floats, least: Floats, most: Floats) -> Floats:
        """Clip a table (quantiles, steps) to the record, widened to `least` and `most`.

        Only the most extreme quantiles may pass it.
        """
        headroom = np.interp(np.abs(SIGNED_Z_GRID), Z_GRID[[TRUSTED, RARE]], (0, _HEADROOM))
        beyond = headroom[:, None] * (self.high - self.low)
        low = self.low - beyond * (SIGNED_Z_GRID < 0)[:, None]
        high = self.high + beyond * (SIGNED_Z_GRID > 0)[:, None]
        return np.asarray(np.minimum(np.maximum(table, np.minimum(low, least)), np.maximum(high, most)))

    def at(self, positions: Integers, phases: Phases) -> QuantileTable:
        """Return the distribution at these positions (steps,), in the user's units."""
        if self.clock and not phases:
            positions = self.clock.wall_positions(positions)
        cycles = sum((season.at(positions + phases.get(season.period, 0)) for season in self.seasons), np.zeros(1))
        center = self.scale.inverse(self.center + cycles)
        table = self.within_record(self.scale.inverse(self.rungs[:, None] + cycles), center, center)
        return QuantileTable(
            np.broadcast_to(center, len(positions)), np.broadcast_to(table, (len(SIGNED_Z_GRID), len(positions)))
        )


@dataclass(frozen=True, eq=False)
class ClimatologyBlend:
    """Blends the forecast of one target into its climatology as the lead grows."""

    climatology: Climatology
    useful: int  # steps, as the backtest found them
    outlasted: bool  # whether the backtest ended first

    @classmethod
    def after(cls, trust: Accuracy, climatology: Climatology) -> "ClimatologyBlend":
        """Return the blend that is timed by a backtest's useful steps."""
        return cls(climatology, trust["useful_steps"], trust["useful_steps_is_lower_bound"])

    def settled(
        self, own: QuantileTable, usual: QuantileTable, bands: ErrorQuantiles, lost: bool, leaving: Floats | float = 1
    ) -> QuantileTable:
        """Return the forecast `own` blended into the climatology `usual`.

        Quantiles are averaged level by level, so that they still nest. Near the record the result may pass it, as far
        as a first step may be off.
        """
        shares = self.shares(own, usual, lost, leaving)
        center = _blended(own.center, usual.center, shares)
        table = _blended(own.table, usual.table, shares)
        first = bands.around(center, bands.offsets(np.ones(1, np.int64)))
        return QuantileTable(
            center, self.climatology.within_record(table, np.minimum(first, center), np.maximum(first, center))
        )

    def centers(self, paths: Floats, positions: Integers, bands: ErrorQuantiles, widening: Floats) -> Floats:
        """Return the point forecasts that free runs (windows, steps) blend to, each with its intervals so widened."""
        offsets = bands.offsets(np.arange(1, paths.shape[1] + 1))[_USUAL_BOUNDS]
        lower, upper = bands.around(paths, offsets[:, None] * widening.reshape(-1, 1))
        usual = self.climatology.at(positions.ravel(), {})
        shares = self._shares(upper - lower, width(usual.table).reshape(paths.shape), False, 1)
        return _blended(paths, usual.center.reshape(paths.shape), shares)

    def shares(self, forecast: QuantileTable, usual: QuantileTable, lost: bool, leaving: Floats | float = 1) -> Floats:
        """Return the climatology's weight at each step. It never falls, and no later step bears on it.

        A forecast that is `lost` starts from a history that the model does not fit, so its useful steps say nothing.
        Any other gives way no faster than it is `leaving` its free run, which wide intervals alone do not show.
        """
        return self._shares(width(forecast.table), width(usual.table), lost, leaving)

    def _shares(self, widths: Floats, usual_widths: Floats, lost: bool, leaving: Floats | float) -> Floats:
        """Return `shares` from the widths of the two 80% intervals, which have the steps as their last axis."""
        steps = np.arange(1, widths.shape[-1] + 1) / (self.useful + 1)
        averaged = _AVERAGED if lost else max(_AVERAGED, self.useful / 4)
        widths, usual_widths = smoothed(np.array([widths, usual_widths]).T, 1 / averaged).T
        vague = np.interp(np.minimum(widths, usual_widths) / (usual_widths + 1e-300), _AS_WIDE, (0, 1))
        shares = np.maximum.accumulate(vague, axis=-1)
        if not lost:
            shares *= np.minimum(np.interp(steps, _FADING, (0, 1)), leaving)
        return np.asarray(shares if self.outlasted else np.maximum(shares, np.interp(steps, _FORGOTTEN, (0, 1))))


def _blended(near: Floats, far: Floats, shares: Floats) -> Floats:
    """Return `near`, moved toward `far` by these shares of the way."""
    return np.where(shares == 1, far, near + shares * (far - near))


def _trend_statistic(values: Floats, independent: float) -> float:
    """Return the standard errors by which values that vary, and are worth so many independent ones, rise or fall."""
    return float(abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) * np.sqrt(independent))


def _effective_sample_size(values: Floats) -> float:
    """Return about how many independent values these are worth, or 0 if their level wanders."""
    centered = values - values.mean()
    if (variance := centered.var()) == 0 or len(values) < _LEAST_INDEPENDENT:
        return 0
    count = len(values) / (2 * decorrelation_time(values) - 1)
    between = np.var([part.mean() for part in np.array_split(centered, _PARTS)]) / variance
    allowed = np.clip(_BY_CHANCE / count, *(_SLOW_WANDERING if len(values) > _SLOW * count else _WANDERING))
    return float(count) if count >= _LEAST_INDEPENDENT and between < allowed else 0
