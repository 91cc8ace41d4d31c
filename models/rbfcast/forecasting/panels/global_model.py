"""What the pooled series of a panel share, and what little each has of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc

from rbfcast.core.arrays import Floats
from rbfcast.core.calendar import Calendar
from rbfcast.core.keys import split_id
from rbfcast.core.options import MIN_POINTS, FitOptions
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.error_classes import ErrorClasses
from rbfcast.forecasting.panels.key_effects import KeyEffects
from rbfcast.forecasting.panels.key_gains import gains_for
from rbfcast.forecasting.panels.local_member import Offer, fit_offer
from rbfcast.learners.direct.forecaster import DirectNetwork
from rbfcast.learners.direct.profile import SeriesProfile, window_rows
from rbfcast.learners.direct.regressors import Regressors
from rbfcast.learners.direct.structural_zeros import Flag, closing_flags
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.limits import ForecastLimits
from rbfcast.preprocessing.calendar.adjustment import Adjustment
from rbfcast.preprocessing.calendar.counter import ResettingCounter
from rbfcast.preprocessing.calendar.local_clock import LocalClock
from rbfcast.preprocessing.cleaning.idle_start import idle_rows
from rbfcast.preprocessing.cleaning.training import fit_outlier_detector
from rbfcast.preprocessing.seasons.periods import find_periods
from rbfcast.preprocessing.traits import is_intermittent, is_whole, stays_above_zero
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles

LEAST_VALUES = 3  # from which a series can be forecast
_LEAST_SEARCHED = 50  # rows in which to look for a period that no calendar suggests
_WEAK = 0.1  # the correlation of changes one common period apart, below which a series may have a period of its own
_OFTEN = 0.05  # the share of zeros from which a variable, such as an offer, has one size in all series
_CLEAR = 0.001  # the p-value that a period of an intermittent series needs
_MOST_PLACES = 168  # into which that test divides a period
_SLOW_ROWS = 1000  # of the window of a series that returns slowly to its mean, which fewer would not show
_SLOW = 0.7, 0.98  # the autocorrelations of such a series. Beyond them it cannot be told from one that wanders
_SUSPECT = 5  # times the 80% quantile of the changes; with none larger there is no wild reading to look for


@dataclass(frozen=True, eq=False)
class Conventions:
    """How each series is put to the network, for one target. A series has that target as its first column."""

    periods: tuple[float, ...]  # that are common
    calendar: Calendar | None  # whose step those count in, and whose last value has the position 0
    sizes: Floats  # of each column that has one size in all series; NaN for one that goes by each series' own
    closing_flags: tuple[Flag, ...] = ()

    @classmethod
    def of(cls, series: Sequence[Series], periods: tuple[float, ...], calendar: Calendar | None) -> "Conventions":
        """A variable has one size in all series if it is often 0, or if its means differ less than it varies."""
        together = np.vstack([member.values for member in series])
        sizes = np.abs(together).sum(axis=0) / np.count_nonzero(together, axis=0).clip(1)
        scaled = [member.values / np.where(sizes, sizes, 1) for member in series]
        between = np.std([values.mean(axis=0) for values in scaled], axis=0)
        within = np.mean([values.std(axis=0) for values in scaled], axis=0)
        is_shared = ((together == 0).mean(axis=0) > _OFTEN) | (between < within)
        real = together[np.concatenate([member.observed[:, 0] for member in series])]
        flags = closing_flags(real[:, 0], real[:, series[0].schema.predicted :])
        return cls(periods, calendar, np.where(is_shared, sizes, np.nan), flags)

    def profile(self, series: Series, options: FitOptions, periods: tuple[float, ...] | None = None) -> SeriesProfile:
        """Profile a series, but for its outliers. Its `periods` are looked for unless they are given."""
        begins = None
        if options.outliers != "keep" and (idle := idle_rows(series.values[:, :1])):
            series = series.tail(max(len(series) - idle, LEAST_VALUES))
            begins = series.start
        real = series.values[series.observed[:, 0], 0]
        counted = len(real) > 0 and is_intermittent(real)
        if periods is None:
            periods = self._periods(series, options)
        profile = SeriesProfile.of(replace(series, periods=periods, counted=(counted,)), self.sizes, self.closing_flags)
        offset = None
        if series.calendar and self.calendar and shares_step(series, self.calendar):
            offset = series.calendar.steps_after(self.calendar) + 1 - series.end
        least_rows = _SLOW_ROWS if not (profile.periods or profile.intermittent) and _returns_slowly(real) else 0
        return replace(profile, offset=offset, begins=begins, least_rows=least_rows)

    def _periods(self, series: Series, options: FitOptions) -> tuple[float, ...]:
        """A period that is common needs no evidence: where the season is absent, its estimate shrinks to nothing."""
        if options.season is not None:
            return options.season
        if not (self.periods and shares_step(series, self.calendar)):
            return own_periods(series)
        if len(series) < _LEAST_SEARCHED:
            return self.periods
        changes, lag = np.diff(series.values[-window_rows(self.periods) :, 0]), round(self.periods[0])
        changes /= np.abs(changes).max() or 1
        if changes[lag:] @ changes[:-lag] >= _WEAK * (changes @ changes):
            return self.periods
        return tuple(sorted([*dict.fromkeys((*own_periods(series), *self.periods))][:2]))


@dataclass(frozen=True, eq=False)
class GlobalModel:
    """All that is learnt across series, for one target."""

    conventions: Conventions
    network: DirectNetwork
    ranges: Floats  # the lowest and the highest value of each column, in the network's units
    bands: ErrorQuantiles  # of the backtest's errors, in units of each series' mean change
    errors: ErrorClasses
    offer: Offer | None = None  # the learner that is fitted to each series beside the network, if one helps
    key_gains: tuple[KeyEffects, ...] = ()  # of each shared regressor, where there are several id columns


@dataclass(frozen=True, eq=False)
class PooledFit:
    """What a pooled series has of its own. It is small, as a panel may have 100,000."""

    profiles: tuple[SeriesProfile, ...]  # of each target
    limits: ForecastLimits
    whole: tuple[bool, ...]  # whether each target is a count
    adjustments: tuple[Adjustment, ...] = ()  # that come before the network sees it
    members: tuple[Forecaster | None, ...] = ()  # each target's local member, where some target has one

    @classmethod
    def of(
        cls,
        series: Series,
        id: str,
        models: Sequence[GlobalModel],
        options: FitOptions,
        horizon: int,
        earlier: "PooledFit | None" = None,
    ) -> "PooledFit":
        """Fit a series. It keeps the periods of an `earlier` fit, if that is settled."""
        adjustments, adjusted = own_adjustments(series)
        if earlier and not (earlier.is_settled and len(earlier.adjustments) == len(adjustments)):
            earlier = None
        profiles, members = [], []
        for target, model in enumerate(models):
            member = target_first(adjusted, target)
            profile = model.conventions.profile(member, options, earlier.profiles[target].periods if earlier else None)
            if model.key_gains:
                profile = replace(profile, gains=gains_for(split_id(id), model.key_gains))
            profiles.append(with_outliers(profile, member, model.network.regressors, options))
            members.append(fit_offer(model.offer, member, profiles[-1], options, horizon) if model.offer else None)
        real = [series.values[series.observed[:, target], target] for target in range(len(models))]
        whole = tuple(bool(values.min() >= 0) and is_whole(values) for values in real)
        ranges = models[0].ranges * profiles[0].sizes
        for target, (model, profile) in enumerate(zip(models, profiles, strict=True)):
            ranges[:, target] = model.ranges[:, 0] * profile.sizes[0]
        limits = _limits(series, real, ranges, options)
        return cls(tuple(profiles), limits, whole, adjustments, tuple(members) if any(members) else ())

    @property
    def is_settled(self) -> bool:
        """Whether it was made from so many rows that its periods and its profile serve until the next one."""
        return bool(self.limits.points >= _LEAST_SEARCHED)


def _returns_slowly(values: Floats) -> bool:
    """Return whether a series can fill the long window, and comes back to its mean only after many steps."""
    recent = values[-_SLOW_ROWS:]
    if len(recent) < _SLOW_ROWS or not np.ptp(recent):
        return False
    centered = (recent - recent.mean()) / np.ptp(recent)
    return bool(_SLOW[0] < centered[1:] @ centered[:-1] / (centered @ centered) < _SLOW[1])


def target_first(series: Series, target: int) -> Series:
    """Return the series with one target, to which the others are covariates."""
    return series if series.schema.targets == 1 else series.select(series.schema.target_first(target))


def shares_step(series: Series, usual: Calendar | None) -> bool:
    calendar = series.calendar
    return (calendar and (calendar.unit, calendar.step)) == (usual and (usual.unit, usual.step))


def own_periods(series: Series) -> tuple[float, ...]:
    if series.calendar and not series.calendar.cycles and len(series) < _LEAST_SEARCHED:
        return ()
    periods = find_periods(replace(series, values=series.values / (np.ptp(series.values[:, 0]) or 1))).periods
    return clear_periods(series, periods) if periods and has_many_zeros(series) else periods


def has_many_zeros(series: Series) -> bool:
    """Return whether a series is intermittent."""
    return is_intermittent(series.values[:, 0])


def clear_periods(series: Series, periods: tuple[float, ...]) -> tuple[float, ...]:
    """Return the periods by whose places the values clearly differ, in an F-test. A few sales line up by chance."""
    values = series.values[:, 0] / (np.abs(series.values[:, 0]).max() or 1)
    clear = []
    for period in periods:
        size = min(round(period), _MOST_PLACES)
        places = (np.arange(len(values)) % period * size / period + 1e-9).astype(np.int64)
        means = np.bincount(places, values) / np.bincount(places).clip(1)
        within = float(np.square(values - means[places]).sum()) + 1e-12
        between = max(float(values.var()) * len(values) - within, 0)
        freedom = len(values) - size
        if freedom > 0 and fdtrc(size - 1, freedom, between / (size - 1) / (within / freedom)) < _CLEAR:
            clear.append(period)
    return tuple(clear)


def own_adjustments(series: Series) -> tuple[tuple[Adjustment, ...], Series]:
    """Return a series' counter and local clock, and what they make of it. The effects of certain days are shared."""
    adjustments: list[Adjustment] = []
    for kind in (ResettingCounter, LocalClock):
        if adjustment := kind.of(series):
            adjustments.append(adjustment)
            series = adjustment.adjust_series(series)
    return tuple(adjustments), series


def with_outliers(profile: SeriesProfile, series: Series, regressors: Regressors, options: FitOptions) -> SeriesProfile:
    """Return the profile with the positions of the wild readings, which the regressors do not explain."""
    outliers = () if options.outliers == "keep" or profile.intermittent else _outliers(profile, series, regressors)
    return profile if outliers == profile.outliers else replace(profile, outliers=outliers)


def _outliers(profile: SeriesProfile, series: Series, regressors: Regressors) -> tuple[int, ...]:
    scaled = profile.training_series(series, profile.rows)
    rest, real = scaled.values[:, 0], scaled.observed[:, 0]
    if regressors.prior.size:
        effects = regressors.of_series(scaled, profile) @ regressors.prior[0]
        rest = rest / np.exp(effects.clip(-50, 50)) if profile.relative else rest - effects
    changes = np.sort(np.abs(rest[1:] - rest[:-1]))
    if len(changes) < 2 or changes[-1] <= _SUSPECT * changes[int(0.8 * (len(changes) - 1))]:
        return ()
    if (detector := fit_outlier_detector(rest, real)) is None:
        return ()
    (kept,) = detector.screen(rest[None], real[None])[1]
    return tuple((series.end - len(rest) + np.flatnonzero(real & ~kept)).tolist())


def _limits(series: Series, real: list[Floats], ranges: Floats, options: FitOptions) -> ForecastLimits:
    """Return a series' limits. So few values as no model could be fitted on show no range.

    The range of each input is the panel's. So is a target's, where the series has met little of some input's range.
    """
    targets, inputs = slice(series.schema.targets), slice(series.schema.predicted, None)
    low, high = series.values.min(axis=0), series.values.max(axis=0)
    if len(series) < MIN_POINTS:
        low[targets], high[targets] = low[targets].clip(max=0), high[targets].clip(min=0)
    if series.schema.predicted < len(low):
        is_untried = 2 * (high - low)[inputs] < (ranges[1] - ranges[0])[inputs]
        for columns in (targets, inputs) if is_untried.any() else (inputs,):
            low[columns] = np.minimum(low[columns], ranges[0, columns])
            high[columns] = np.maximum(high[columns], ranges[1, columns])
    floored = [stays_above_zero(values) for values in real]
    return ForecastLimits.of(low, high, len(series), floored, options).saturating(real, options)
