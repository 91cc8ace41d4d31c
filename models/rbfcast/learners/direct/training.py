"""Training the direct network on sampled origins and leads, so that its cost does not grow with the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.quantile_table import MEDIAN, SIGNED_Z_GRID, TRUSTED, grid_quantiles
from rbfcast.core.series import Series
from rbfcast.learners.base import Learner
from rbfcast.learners.direct.features import SIGNED, STATE, STATE_COLUMNS, Described, Windows, describe
from rbfcast.learners.direct.forecaster import FIRST_QUANTILE, DirectNetwork, forecaster_of
from rbfcast.learners.direct.profile import Profiles, SeriesProfile
from rbfcast.learners.direct.regressors import Regressors, RegressorsFit, fit_regressors
from rbfcast.learners.forecaster import Forecaster
from rbfcast.rbf.metric_learning import BLOCKS, MetricNetwork, Ridges, RobustFit, Samples, fit_robustly
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.quantile_regression import fit_quantiles

SAMPLES = 30_000  # pairs of an origin and a lead. Twice as many gain under 1%
MOST_ROWS = 60_000  # of one series, the latest
_LEADS = 4, 8  # for each origin: where there are enough origins, and at most
_REACH = 24, 1000  # leads to learn: at least, as far as the series allow, and at most
_LEAD_POWER = 1.3  # of a uniform draw, so that near leads, which differ most, are drawn more often
_AGEING = 1.5  # a series' oldest origin counts exp(-1.5) as much as its newest
_SAMPLES_PER_UNIT, _MOST_UNITS, _LEAST_RIDGE = 100, 200, 30.0
_LEAST_SAMPLES = 10 * BLOCKS
_FARTHEST = 50.0  # scales from the base: a value beyond counts as lying there
_MOST_WEIGHT = 10  # times the median sample's
_FAMILIAR = 0.995  # the share of the samples that are not novel
_DOUBT = 0.35  # the gain times the separate windows at which half of a correction is kept
_QUANTILE_RIDGES = Ridges(9, 100), Ridges(1e6, 1000)  # at least and at most; otherwise they follow the median's
_PRIOR_ERRORS = 1.2 * stdtrit(4, np.linspace(0.025, 0.975, 20))  # in scales; all that is known without samples


@dataclass(frozen=True)
class DirectLearner(Learner):
    """Trains a network on one series, which has one target. Its runs are pooled, as a panel's series are."""

    horizon: int
    samples: int = SAMPLES

    def learn(self, series: Series) -> Forecaster:
        profile = SeriesProfile.of(series)
        members = [profile.training_series(run) for run in series.tail(MOST_ROWS).runs()]
        profiles = [profile] * len(members)
        fit = fit_regressors(members, profiles, profile.periods, self.horizon)
        return forecaster_of(
            train_network(members, profiles, fit, self.horizon, self.samples), profile, series.schema.predicted
        )

    @property
    def trained_once(self) -> bool:
        return True


class _Draws(NamedTuple):
    """Origins, and the leads that are drawn for each. Rows count through all series, end to end."""

    members: Integers  # each origin's series
    origins: Integers
    leads: Integers  # (origins, leads)
    are_inside: Integers  # of the same shape: whether a lead lies within its series


def train_network(
    series: Sequence[Series], profiles: Sequence[SeriesProfile], fit: RegressorsFit, horizon: int, samples: int
) -> DirectNetwork:
    """Train one network on series that `SeriesProfile.training_series` has made."""
    lengths = np.array([len(member) for member in series])
    ends, typical = np.cumsum(lengths), float(np.median(lengths))
    reach = int(max(min(max(horizon, min(_REACH[0], typical // 12)), _REACH[1], typical // 2), 1))
    regressors = fit.regressors
    draws = _draw(lengths, profiles, reach, samples)
    if draws.are_inside.sum() < _LEAST_SAMPLES:
        return untrained_network(regressors)
    base, scale, features = _described(series, profiles, fit, draws, reach)
    rows = draws.origins[:, None] + draws.leads
    truth = np.concatenate([np.where(member.observed[:, 0], member.values[:, 0], np.nan) for member in series])[rows]
    ages = (ends[draws.members, None] - rows) / lengths[draws.members, None]
    # In the order of time, so that a held-out block shares no value, and no common shock, with the others.
    order = np.flatnonzero(draws.are_inside & ~np.isnan(truth) & (scale > 1e-12))
    order = order[np.argsort(ages.flat[order], kind="stable")]
    if len(order) < _LEAST_SAMPLES:
        return untrained_network(regressors)
    targets = ((truth - base).flat[order] / scale.flat[order]).clip(-_FARTHEST, _FARTHEST)
    # By the scale itself the loss would be the absolute error, which the wildest windows would then rule.
    sizes = np.sqrt(scale.flat[order].clip(max=_MOST_WEIGHT * np.median(scale.flat[order])))
    features = features.reshape(truth.size, -1)[order]
    chosen = Samples(features, targets, sizes * np.exp(-_AGEING * ages.flat[order]), features.shape[1] - len(SIGNED))
    median = fit_robustly(chosen, min(len(order) // _SAMPLES_PER_UNIT + 10, _MOST_UNITS), 1, _LEAST_RIDGE)

    windows = typical / reach
    base_loss, held_out_loss = np.abs([targets, median.errors]) @ chosen.weights
    share = _kept_share(base_loss, held_out_loss, windows)
    errors = targets - share * (targets - median.errors)
    usual = grid_quantiles(np.append(errors, _PRIOR_ERRORS), len(errors) / draws.leads.shape[1])
    usual -= usual[MEDIAN]
    # In the users' units, so that totals come out right. A series' own size depends on the values to be forecast.
    amounts = np.array([profile.intermittent * profile.sizes[0] for profile in profiles])
    amounts = amounts[draws.members[order // draws.leads.shape[1]]]
    mean = share * median.weights[:, -1]
    if amounts.any():
        typical_amount = np.median(amounts[amounts > 0])
        mean = _mean_weights(median, sizes * np.minimum(amounts / typical_amount, _MOST_WEIGHT), windows)
    weights = np.column_stack([share * median.weights[:, -1], mean, _quantile_weights(median, errors, usual)])
    regression = median.regression
    novelties = np.square((features - regression.center) / regression.deviations).sum(axis=1)
    familiar = 1 / (regression.deviations * np.sqrt(np.quantile(novelties, _FAMILIAR) + 1))
    state_range = np.quantile(features[:, STATE_COLUMNS], [1 - _FAMILIAR, _FAMILIAR], axis=0)
    usual_scale = float(np.median(scale.flat[order]))
    network = regression.network(weights)
    network = replace(network, linear=np.ascontiguousarray(network.linear))  # as a file has it, to round alike
    return DirectNetwork(regressors, network, usual, reach, share, familiar, state_range, usual_scale)


def untrained_network(regressors: Regressors) -> DirectNetwork:
    """Return a network that leaves the base forecast as it is, with the intervals of Student's t."""
    usual = grid_quantiles(_PRIOR_ERRORS, len(_PRIOR_ERRORS))
    features, outputs = 2 * len(SIGNED) + len(STATE) + regressors.prior.shape[1], FIRST_QUANTILE + len(usual)
    linear = np.zeros((features + 1, outputs))
    linear[-1, FIRST_QUANTILE:] = usual = usual - usual[MEDIAN]
    hidden = Network(Units(np.empty((0, 1)), np.empty(0), "rational"), np.empty((0, outputs)))
    zeros = np.zeros(features)
    network = MetricNetwork(zeros, zeros[:, None], hidden, linear)
    return DirectNetwork(regressors, network, usual, 1, 0, zeros, np.zeros((2, len(STATE))), 0)


def _draw(lengths: Integers, profiles: Sequence[SeriesProfile], reach: int, samples: int) -> _Draws:
    """Spread origins over all series, but for each one's first rows, and draw stratified leads for each."""
    cycles = np.array([2 * min(profile.periods, default=3) for profile in profiles])
    windows = np.array([profile.rows for profile in profiles])
    skipped = np.minimum(np.maximum(lengths // 5, cycles), np.minimum(lengths // 2, windows)).clip(2).astype(np.int64)
    counts = (lengths - skipped).clip(0)
    picked = spread_evenly(int(counts.sum()), samples // min(_LEADS[0], reach))
    members = np.searchsorted(np.cumsum(counts), picked, side="right")
    left = np.cumsum(counts)[members] - picked  # rows from the origin to the series' end
    each = min(int(np.clip(samples // max(len(picked), 1), *_LEADS)), reach)
    strata = (np.arange(each) + np.random.default_rng(0).random((len(picked), each))) / each
    leads = (reach * strata ** (_LEAD_POWER if each < reach else 1)).astype(np.int64)
    return _Draws(
        members, np.cumsum(lengths)[members] - left, np.minimum(leads, left[:, None] - 1), leads < left[:, None]
    )


def _described(
    series: Sequence[Series], profiles: Sequence[SeriesProfile], fit: RegressorsFit, draws: _Draws, reach: int
) -> Described:
    """Describe the draws, each under a response that did not learn from its rows, or the network would overrate it."""
    regressors, values, tables = replace(fit.regressors, response=fit.response and fit.response.model), [], []
    for member, profile in zip(series, profiles, strict=True):
        positions = np.arange(member.start, member.end)
        real = member.observed_with([column for column in regressors.columns if column >= member.schema.predicted])
        real = real | (member.observed[:, 0] & (member.values[:, 0] == 0))  # A step without sales has no row.
        real = real & ~np.isin(positions - (profile.offset or 0), profile.outliers)
        values.append(np.where(real, member.values[:, 0], np.nan))
        tables.append(regressors.of_series(member, profile))
    joined, table = np.concatenate(values), np.vstack(tables)
    starts = np.cumsum([0, *map(len, series)])[draws.members]
    rows = np.array([profile.rows for profile in profiles])[draws.members]
    bounds = np.column_stack([np.maximum(starts, draws.origins - rows), draws.origins])
    stacked = Profiles.of(profiles)
    windows = Windows(joined, table, bounds, stacked.periods[draws.members], stacked.kinds[draws.members])
    if fit.response is None:
        return describe(windows, draws.leads, regressors.prior, reach)
    blocks = np.concatenate(fit.response.blocks)[draws.origins + draws.leads[:, draws.leads.shape[1] // 2]]
    first = table.shape[1] - len(regressors.lagged) - BLOCKS - 1  # the response's first column
    parts = []
    for block in range(BLOCKS + 1):
        columns = np.delete(table, [first + other for other in range(BLOCKS + 1) if other != block], axis=1)
        chosen = windows.take(blocks == block)._replace(regressors=np.ascontiguousarray(columns))
        parts.append(describe(chosen, draws.leads[blocks == block], regressors.prior, reach))
    order = np.argsort(np.argsort(blocks, kind="stable"))
    return Described(*(np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True)))


def _kept_share(base_loss: float, held_out_loss: float, windows: float) -> float:
    """Return how much of a correction to keep. What a short stretch of time shows often fails in the next."""
    evidence = max(float(np.log((base_loss + 1e-300) / (held_out_loss + 1e-300))), 1e-3) * windows
    return evidence / (evidence + _DOUBT)


def _mean_weights(median: RobustFit, sizes: Floats, windows: float) -> Floats:
    """Return the weights of the mean's correction, by least squares on the samples that have a size."""
    samples = median.regression.samples
    samples = samples._replace(weights=samples.weights * sizes)
    regression = replace(median.regression, samples=samples)
    targets = samples.targets[:, None]

    def squared_error(outputs: Floats) -> float:
        return float(samples.weights @ (samples.targets - outputs) ** 2)

    ridges = regression.best_ridges(median.ridges, _LEAST_RIDGE, squared_error, targets)
    weights = regression.solve(targets, regression.factors(ridges))
    held_out_loss = squared_error(regression.held_out(regression.fitted(weights)))
    return np.asarray(_kept_share(squared_error(0 * samples.targets), held_out_loss, windows) * weights[:, -1])


def _quantile_weights(median: RobustFit, errors: Floats, usual: Floats) -> Floats:
    """Return the weights of each quantile's distance from the median, fitted to the held-out errors.

    The tails, which few samples show, keep their usual proportion to the outermost quantile that is fitted.
    """
    inner = slice(MEDIAN - TRUSTED, MEDIAN + TRUSTED + 1)
    ridges = Ridges(*np.clip(np.multiply(median.ridges, (3, 1)), *_QUANTILE_RIDGES))
    targets = (errors - np.median(errors))[:, None] - usual[inner]
    weights = fit_quantiles(median.regression, targets, ndtr(SIGNED_Z_GRID[inner]), ridges)
    weights -= weights[:, [TRUSTED]]
    weights[-1] += usual[inner]
    nearest = np.arange(len(usual)).clip(inner.start, inner.stop - 1)
    proportions = np.divide(usual, usual[nearest], out=np.ones(len(usual)), where=usual[nearest] != 0)
    return np.asarray(weights[:, nearest - inner.start] * proportions)
