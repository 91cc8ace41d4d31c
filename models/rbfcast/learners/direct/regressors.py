"""What is known ahead to move a target. Each window weighs these for itself, starting from a shared prior."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.core.forecast_batch import Phases
from rbfcast.core.series import Series
from rbfcast.learners.direct.profile import Profiles, SeriesProfile
from rbfcast.learners.exogenous.effects import ExogenousModel, LaggedInput
from rbfcast.learners.exogenous.mean_effects import mean_effects
from rbfcast.learners.exogenous.regression import ResponseFit, fit_response, last_output
from rbfcast.preprocessing.calendar.effects import CalendarEffects
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.preprocessing.seasons.profiles import Season, estimate_season

_SEASON_MEMORY = 20.0  # cycles
_LEAST_COVER = 0.2  # of the best covered position's weight, that one needs to count toward a common season
_SHARED_VARIANCE, _RESPONSE_VARIANCE = 0.3, 0.1  # of a window's multiple of a common season or effect, and the response
_DIRECT_VARIANCE = 0.06  # of what one deviation of a variable adds beyond that, over the variance of the changes
_MOST_DIRECT = 5  # inputs, and as many covariates, that each window weighs one by one
_LEAST_GAIN = 0.05  # the share of the changes' variance that a covariate must explain
_DAY_OF_HOURS = 24
_LEAST_LOG = 1e-3
_BLOCK = 512  # positions whose seasons and calendar effects are worked out together


@dataclass(frozen=True, eq=False)
class Regressors:
    """The columns are any common season, calendar effects and response, and then `lagged`.

    Effects are logarithms of factors, or shares of a series' size where they add.
    """

    prior: Floats  # as `features.describe` takes it
    seasons: tuple[Season, ...] = ()  # of the mean series. For a lone series they only find the phase of a new history
    shares_seasons: bool = False
    calendar: Calendar | None = None  # whose last value has the position 0
    effects: CalendarEffects | None = None
    response: ExogenousModel | None = None
    lagged: tuple[LaggedInput, ...] = ()
    centers: tuple[float, ...] = ()  # of those
    deviations: tuple[float, ...] = ()

    @cached_property
    def memory(self) -> int:
        """How many rows it reads before one."""
        return max([self.response.memory if self.response else 0, *(lagged.delay for lagged in self.lagged)])

    @cached_property
    def columns(self) -> list[int]:
        """The covariates and inputs that it reads."""
        return sorted({*(self.response.columns if self.response else ()), *(lagged.column for lagged in self.lagged)})

    def shared_terms(self, positions: Integers, profiles: Profiles) -> list[Floats]:
        """Return the common season and the calendar's effects, each (pasts, time), and 0 where no dates are shared."""
        terms = []
        if self.shares_seasons:
            terms.append(_looked_up(partial(_seasons_in, self.seasons), positions))
        if self.effects and self.calendar:
            sizes = _looked_up(partial(_effects_in, self.effects, self.calendar), positions)
            if self.effects.multiplies:
                terms.append(np.where(profiles.kinds[:, :1], sizes, np.expm1(sizes)))
            else:
                terms.append(np.where(profiles.kinds[:, :1], np.log1p(sizes.clip(_LEAST_LOG - 1)), sizes))
        return [term * profiles.are_dated for term in terms]

    def at(self, values: Floats, positions: Integers, phases: Phases, profiles: Profiles) -> Floats:
        """Return the regressors (pasts, time, regressors) of scaled values, with each output of the response."""
        columns = [term[..., None] for term in self.shared_terms(positions, profiles)]
        if self.response:
            columns.append(self.response.at(values, positions, phases))
        for lagged, center, deviation in zip(self.lagged, self.centers, self.deviations, strict=True):
            columns.append((lagged.of(values)[..., None] - center) / deviation)
        for row, profile in enumerate(profiles.each if profiles.each[0].gains else ()):
            rows = slice(row, None if len(profiles.each) == 1 else row + 1)
            for column, gain in zip(columns, profile.gains, strict=False):
                column[rows] *= gain
        return np.concatenate(columns, axis=-1) if columns else np.empty((*positions.shape, 0))

    def of_series(self, series: Series, profile: SeriesProfile) -> Floats:
        """Return the regressors (time, regressors) of a series that `SeriesProfile.training_series` has made."""
        return np.asarray(
            self.at(series.values[None], np.arange(series.start, series.end)[None], {}, profile.stacked)[0]
        )


class RegressorsFit(NamedTuple):
    regressors: Regressors
    response: ResponseFit | None  # with the outputs that left out each block of rows


def fit_regressors(
    series: Sequence[Series],
    profiles: Sequence[SeriesProfile],
    periods: tuple[float, ...],
    horizon: int,
    calendar: Calendar | None = None,
    effects: CalendarEffects | None = None,
) -> RegressorsFit:
    """Learn the regressors from series that `SeriesProfile.training_series` has made."""
    # A lone series keeps its response, which may depend on its season: that is worth more than fitting the mean.
    mostly_zero = len(series) > 1 and _is_mostly_zero(series, profiles)
    series = [
        _on_log_scale(member) if profile.relative else member for member, profile in zip(series, profiles, strict=True)
    ]
    dated = [number for number, profile in enumerate(profiles) if profile.offset is not None]
    periods = periods if dated else ()
    seasons = _common_seasons([series[number] for number in dated], periods)
    shares_seasons = bool(seasons) and len(dated) > 1
    priors: list[tuple[float, ...]] = []
    if shares_seasons:  # Each series' own noise is a part of them.
        priors.append((1 - 1 / len(dated), _SHARED_VARIANCE, np.inf, 1))
    if effects:
        priors.append((1, _SHARED_VARIANCE, np.inf, 1))
    found = Regressors(np.empty((4, 0)), seasons, shares_seasons, calendar, effects)
    schema = series[0].schema
    fit = None
    if len(schema.variables) > 1:
        series = [_less_shared(found, member, profile) for member, profile in zip(series, profiles, strict=True)]
        joined = _joined(series)
        links = dict(enumerate(cross_correlations(joined), 1))
        delays = {column: link.clear_peak for column, link in links.items()}
        inputs = {column: delay for column, delay in delays.items() if column >= schema.predicted}
        usual = seasons[-1] if seasons and len(series) == 1 else None
        # In a panel only the hour may bear on an effect, as a window would take any other clock for its season.
        clock = periods if len(series) == 1 or min(periods, default=0) >= _DAY_OF_HOURS else ()
        slopes = mean_effects(joined, inputs) if inputs and mostly_zero else {}
        fit = fit_response(series, inputs, usual, clock, horizon) if inputs and not mostly_zero else None
        lagged = [LaggedInput(column) for column in fit.columns[:_MOST_DIRECT]] if fit else list(slopes)
        if fit:
            priors.append((1, _RESPONSE_VARIANCE, np.inf, 1))
            found = replace(found, response=last_output(fit.model))
        lag = round(min(periods, default=1))
        lag = lag if len(joined) > 4 * lag else 1
        leading = [column for column in range(1, schema.predicted) if _leads(joined, column, delays[column], lag)]
        leading.sort(key=lambda column: -links[column].strength)
        lagged += [LaggedInput(column, delays[column]) for column in leading[:_MOST_DIRECT]]
        values = np.vstack([member.values for member in series])[:, [term.column for term in lagged]]
        deviations = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)
        priors += _direct_priors(joined, lagged, deviations, lag, slopes)
        centers = tuple(values.mean(axis=0).tolist())
        found = replace(found, lagged=tuple(lagged), centers=centers, deviations=tuple(deviations.tolist()))
    return RegressorsFit(replace(found, prior=np.array(priors, float).reshape(-1, 4).T.copy()), fit)


def _is_mostly_zero(series: Sequence[Series], profiles: Sequence[SeriesProfile]) -> bool:
    """Return whether most real values are zeros of intermittent series."""
    real = [member.values[member.observed[:, 0], 0] for member in series]
    zeros = sum(np.sum(values == 0) for values, profile in zip(real, profiles, strict=True) if profile.intermittent)
    return bool(2 * zeros > sum(map(len, real)))


def _on_log_scale(series: Series) -> Series:
    values = series.values.copy()
    values[:, 0] = np.log(values[:, 0].clip(_LEAST_LOG))
    return replace(series, values=values)


def _less_shared(regressors: Regressors, series: Series, profile: SeriesProfile) -> Series:
    values = series.values.copy()
    for term in regressors.shared_terms(np.arange(series.start, series.end)[None], profile.stacked):
        values[:, 0] -= term[0]
    return replace(series, values=values)


def _joined(series: Sequence[Series]) -> Series:
    """Return the series end to end, each about its own mean."""
    values = np.vstack([member.values - member.values.mean(axis=0) for member in series])
    return Series(values, np.vstack([member.observed for member in series]), series[0].schema)


def _common_seasons(series: Sequence[Series], periods: tuple[float, ...]) -> tuple[Season, ...]:
    """Return the seasons of the mean series, in which the calmer ones count more."""
    if not periods:
        return ()
    end = max(member.end for member in series)
    first = max(min(member.start for member in series), end - int(2 * _SEASON_MEMORY * max(periods)))
    totals, weights, real = np.zeros((3, end - first))
    for member in (member.tail(member.end - first) for member in series if member.end > first + 1):
        changes = np.diff(member.values[:, 0])  # Series begin and end at will, so it is their changes that add up.
        deviation = changes.std() + 0.02
        rows = slice(member.start + 1 - first, member.end - first)
        totals[rows] += changes.clip(-4 * deviation, 4 * deviation) / deviation
        weights[rows] += 1 / deviation
        real[rows] += member.observed[1:, 0] / deviation
    least = _LEAST_COVER * weights.max()
    if not len(covered := np.flatnonzero(weights > least)):
        return ()
    rows = slice(covered[0], covered[-1] + 1)
    rest = np.cumsum(totals[rows] / weights[rows].clip(least))
    seasons = []
    for period in (period for period in periods if 2 * period <= len(rest) + 1):
        season = estimate_season(rest, real[rows] > np.maximum(weights[rows] / 2, least), period, _SEASON_MEMORY)
        rest = rest - season.at(np.arange(len(rest)))
        seasons.append(replace(season, start=season.start + first + int(covered[0])))
    return tuple(seasons)


def _leads(joined: Series, column: int, delay: int, lag: int) -> bool:
    """Return whether a covariate's changes foretell the target's better than the target's own do: Granger's test."""
    if not 0 < delay < len(joined) // 2:
        return False
    changes = joined.values[lag:, [0, column]] - joined.values[:-lag, [0, column]]
    later, earlier = changes[delay:, 0], changes[:-delay]
    alone, helped = (later - design @ np.linalg.lstsq(design, later)[0] for design in (earlier[:, :1], earlier))
    return bool(helped @ helped < (1 - _LEAST_GAIN) * (alone @ alone))


def _direct_priors(
    joined: Series, lagged: list[LaggedInput], deviations: Floats, lag: int, effects: dict[LaggedInput, float]
) -> list[tuple[float, ...]]:
    """Return each lagged variable's prior. An input's is about its slope in `effects`, or 0 beside a response."""
    if not lagged:
        return []
    columns = np.column_stack([term.of(joined.values) for term in lagged]) / deviations
    changes, design = (values[lag:] - values[:-lag] for values in (joined.values[:, 0], columns))
    slopes = np.linalg.lstsq(design, changes, rcond=1e-6)[0]
    fades = ((columns[1:] * columns[:-1]).sum(axis=0) / ((columns**2).sum(axis=0) + 1e-300)).clip(0, 1)
    variance = _DIRECT_VARIANCE * changes.var() + 1e-100
    priors: list[tuple[float, ...]] = []
    for term, deviation, slope, fade in zip(lagged, deviations.tolist(), slopes.tolist(), fades.tolist(), strict=True):
        if term.column < joined.schema.predicted:
            priors.append((slope, variance, term.delay, fade))
        elif effect := effects.get(term, 0) * deviation:
            priors.append((effect, _RESPONSE_VARIANCE * effect**2, np.inf, 1))
        else:
            priors.append((0, variance, np.inf, 1))
    return priors


def _looked_up(values_in: Callable[[int], Floats], positions: Integers) -> Floats:
    """Return the values at these positions, from a function that gives those of a block."""
    first, last = int(positions.min()) // _BLOCK, int(positions.max()) // _BLOCK
    if (last - first - 1) * _BLOCK <= positions.size:
        return np.concatenate([*map(values_in, range(first, last + 1))]).take(positions - first * _BLOCK)
    blocks, places = np.unique(positions // _BLOCK, return_inverse=True)  # of series that lie far apart in time
    return np.array([*map(values_in, blocks.tolist())])[places, positions % _BLOCK]


@lru_cache(maxsize=64)
def _seasons_in(seasons: tuple[Season, ...], block: int) -> Floats:
    """Return the seasons' sum at one block of positions."""
    return sum((season.at(block * _BLOCK + np.arange(_BLOCK)) for season in seasons), np.zeros(_BLOCK))


@lru_cache(maxsize=64)
def _effects_in(effects: CalendarEffects, calendar: Calendar, block: int) -> Floats:
    """Return the effects at one block of positions, as logarithms or else as shares of the size."""
    return replace(effects, scale=1.0).at(calendar, block * _BLOCK + np.arange(_BLOCK))
