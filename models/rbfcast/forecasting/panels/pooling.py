"""Training the global model on a sample of a panel's series, and backtesting it on their ends."""

from collections import Counter
from dataclasses import replace
from statistics import median_low
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.calendar import Calendar
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.options import FitOptions
from rbfcast.core.reports.fit import Accuracy, InputEffect
from rbfcast.core.reports.relative_error import with_wape
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.effects import input_effects
from rbfcast.forecasting.panels.error_classes import ErrorClasses, roughness
from rbfcast.forecasting.panels.global_model import (
    Conventions,
    GlobalModel,
    clear_periods,
    has_many_zeros,
    own_periods,
    shares_step,
    with_outliers,
)
from rbfcast.forecasting.panels.key_effects import KeyEffects
from rbfcast.forecasting.panels.key_gains import fit_key_gains, gains_for
from rbfcast.forecasting.panels.local_member import Offer, Tested, choose_offer
from rbfcast.learners.direct.forecaster import DirectNetwork, forecaster_of
from rbfcast.learners.direct.profile import SeriesProfile
from rbfcast.learners.direct.regressors import fit_regressors
from rbfcast.learners.direct.training import SAMPLES, train_network
from rbfcast.preprocessing.calendar.effects import CalendarEffects
from rbfcast.preprocessing.transforms import Power, Rescale
from rbfcast.selection.accuracy import BaselineErrors, accuracy_from_errors
from rbfcast.selection.rolling_origin import free_runs
from rbfcast.uncertainty.calibration import calibrate
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles, ErrorScale

_VOTERS = 40  # series that are searched for periods
_COMMON = 0.15  # the share of them that makes a period common
_ALIKE = 0.01  # the relative difference within which two periods are one
_MOST_ROWS, _LEAST_ROWS = 300_000, 1500  # the latest ones that are trained on: of all series, and of each at least
_TESTED_SERIES = 200
_TEST_SAMPLES = SAMPLES // 3  # that the network which is only tested learns from
_WINDOWS, _MOST_WINDOWS = 200, 20  # of the test: in all, at least, and of one series
_TESTED_STEPS = 6, 100  # at least and at most
_UNSCALED = ErrorScale(Rescale((0.0,), (1.0,)), Power())


class TrainingSet(NamedTuple):
    """The series that one target's global model learns from. Each has the target as its first column."""

    series: list[Series]
    keys: list[tuple[str, ...]]
    calendar: Calendar | None
    options: FitOptions
    horizon: int

    @classmethod
    def of(
        cls,
        series: list[Series],
        keys: list[tuple[str, ...]],
        calendar: Calendar | None,
        options: FitOptions,
        horizon: int,
    ) -> "TrainingSet":
        """Return the set with each series' latest rows."""
        rows = max(_MOST_ROWS // len(series), _LEAST_ROWS)
        return cls([member.tail(rows) for member in series], keys, calendar, options, horizon)


class Trained(NamedTuple):
    """The parts of a global model that are learnt from the whole series."""

    conventions: Conventions
    network: DirectNetwork
    ranges: Floats
    key_gains: tuple[KeyEffects, ...]
    effects: tuple[InputEffect, ...]
    horizon: int


class Backtested(NamedTuple):
    """The parts of a global model that come of its backtest."""

    bands: ErrorQuantiles
    errors: ErrorClasses
    offer: Offer | None
    accuracy: Accuracy


def global_model_of(trained: Trained, backtested: Backtested) -> GlobalModel:
    """Return the global model with these parts."""
    bands, errors, offer, _ = backtested
    return GlobalModel(trained.conventions, trained.network, trained.ranges, bands, errors, offer, trained.key_gains)


def train_shared_network(training: TrainingSet) -> Trained:
    """Train the network that the pooled series share, and measure its inputs."""
    series = training.series
    conventions, network, profiles, key_gains = _train(training, SAMPLES)
    scaled = np.vstack([profile.scaled(member.values) for member, profile in zip(series, profiles, strict=True)])
    ranges = np.array([scaled.min(axis=0), scaled.max(axis=0)])
    effects = tuple(input_effects(series, profiles, network))
    return Trained(conventions, network, ranges, key_gains, effects, training.horizon)


def backtest_network(training: TrainingSet) -> Backtested:
    """Measure the errors of a network that has not seen the series' ends, and choose a local member by them."""
    steps = int(np.clip(training.horizon, *_TESTED_STEPS))
    tested, periods = _backtest(training, steps)
    errors, baselines = _errors(tested, periods, steps)
    bands = calibrate(-errors, sum(map(len, training.series)) // 3, _UNSCALED)
    by_window = [roughness(case.whole.values[:, 0]) for case in tested for _ in case.origins]
    classes = ErrorClasses.of(errors, np.array(by_window) if tested else np.ones(len(errors)))
    reach = int(np.flatnonzero(~np.isnan(errors).all(axis=0))[-1]) + 1
    accuracy = accuracy_from_errors(errors[:, :reach], baselines.first_steps(reach), training.horizon)
    if tested:
        truth = np.vstack([case.whole.truth(case.origins, steps)[..., 0] for case in tested])
        accuracy = with_wape(accuracy, np.vstack([case.forecasts for case in tested]), truth)
    return Backtested(bands, classes, choose_offer(tested, training.options, training.horizon), accuracy)


def _train(
    training: TrainingSet, samples: int
) -> tuple[Conventions, DirectNetwork, list[SeriesProfile], tuple[KeyEffects, ...]]:
    series, keys, calendar, options, horizon = training
    alike = sorted((member for member in series if shares_step(member, calendar)), key=len)
    periods = options.season if options.season is not None else _common_periods(alike[len(alike) // 2 :])
    if options.season is None and calendar and alike and not periods:  # Too faint for one series, it may yet be shared.
        mean = _mean_series(alike, calendar)
        periods = own_periods(mean)
        if periods and 2 * sum(map(has_many_zeros, alike)) > len(alike):
            periods = clear_periods(mean, periods)
    conventions = Conventions.of(series, periods, calendar)
    profiles = [conventions.profile(member, options) for member in series]
    scaled = [profile.training_series(member) for member, profile in zip(series, profiles, strict=True)]
    dated = [member for member, profile in zip(scaled, profiles, strict=True) if profile.offset is not None]
    effects = CalendarEffects.of(dated) if dated else None
    fit = fit_regressors(scaled, profiles, periods, horizon, calendar, effects)
    profiles = [with_outliers(*pair, fit.regressors, options) for pair in zip(profiles, series, strict=True)]
    key_gains = fit_key_gains(series, keys, profiles, fit.regressors)
    profiles = [replace(profile, gains=gains_for(key, key_gains)) for profile, key in zip(profiles, keys, strict=True)]
    return conventions, train_network(scaled, profiles, fit, horizon, samples), profiles, key_gains


def _backtest(training: TrainingSet, steps: int) -> tuple[list[Tested], tuple[float, ...]]:
    """Return the forecasts of a network that has not seen the series' ends, and the periods that it found common."""
    chosen = spread_evenly(len(training.series), _TESTED_SERIES)
    series, keys = [training.series[number] for number in chosen], [training.keys[number] for number in chosen]
    origins = [_origins(whole, steps, min(-(-_WINDOWS // len(series)), _MOST_WINDOWS)) for whole in series]
    heads = [whole.head(cuts[0]) if cuts else whole for whole, cuts in zip(series, origins, strict=True)]
    conventions, network, profiles, _ = _train(training._replace(series=heads, keys=keys), _TEST_SAMPLES)
    network, tested = network.without_quantiles, []
    for whole, cuts, profile in zip(series, origins, profiles, strict=True):
        if cuts and np.ptp(whole.values[:, 0]):  # A constant series shows nothing.
            forecaster, starts = forecaster_of(network, profile, whole.schema.predicted), np.array(cuts)
            if not np.isnan(whole.truth(starts, steps)).all():
                tested.append(Tested(whole, profile, starts, free_runs(forecaster, whole, starts, steps)[..., 0]))
    return tested, conventions.periods


def _errors(tested: list[Tested], periods: tuple[float, ...], steps: int) -> tuple[Floats, BaselineErrors]:
    """Return the errors (windows, steps) and the baselines', in units of each series' mean change; NaN for no truth."""
    if not tested:
        usual = np.array([[1.0], [-1.0]]) * np.ones(steps)
        return usual, BaselineErrors({1: usual}, [usual, usual])
    errors, baselines = [], []
    for whole, _, origins, forecasts in tested:
        mean_change = np.abs(np.diff(whole.values[:, 0])).mean()
        truth = whole.truth(origins, steps)[..., 0] / mean_change
        errors.append(forecasts / mean_change - truth)
        baselines.append(
            BaselineErrors.of(whole.values[:, 0] / mean_change, truth, origins, periods, slice(origins[0]))
        )
    return np.vstack(errors), BaselineErrors.stacked(baselines)


def _origins(series: Series, steps: int, count: int) -> list[int]:
    """Return up to `count` backtest origins in the later half of the series, each after an observed value."""
    holdout = min(steps, len(series) // 3)
    candidates = len(series) - holdout - max(holdout // 2, 1) * np.arange(count)[::-1]
    return [
        origin
        for origin in candidates.tolist()
        if max(len(series) // 2, 2) <= origin < len(series) and series.observed[origin - 1, 0]
    ]


def _common_periods(series: list[Series]) -> tuple[float, ...]:
    voters = [series[number] for number in spread_evenly(len(series), _VOTERS)]
    found = [period for voter in voters for period in own_periods(voter)]
    votes = Counter(_consensus_period(period, found) for period in found)
    return tuple(sorted(period for period, count in votes.most_common(2) if count >= max(_COMMON * len(voters), 2)))


def _mean_series(series: list[Series], calendar: Calendar) -> Series:
    """Return the mean of dated series, each in units of its own size, over the steps of the longest."""
    length = max(map(len, series))
    totals, counts = np.zeros(length), np.zeros(length)
    for member in series:
        assert member.calendar is not None
        rows = np.arange(length - len(member), length) + member.calendar.steps_after(calendar)
        inside, values = (rows >= 0) & (rows < length), member.values[:, 0]
        totals[rows[inside]] += values[inside] / (np.abs(values).mean() or 1)
        counts[rows[inside]] += 1
    observed = counts[:, None] > 0
    return Series(interpolate_gaps((totals / counts.clip(1))[:, None], observed), observed, calendar=calendar)


def _consensus_period(period: float, found: list[float]) -> float:
    """Return the median of the periods near this one, since no two series estimate quite the same figure."""
    for _ in range(3):
        period = median_low(other for other in found if abs(other / period - 1) < _ALIKE)
    return period
