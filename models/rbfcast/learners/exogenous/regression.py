"""Fitting the response of a stochastic target to its inputs: an RBF network on their lags and on the clock."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.series import Series
from rbfcast.learners.exogenous.effects import ExogenousFeatures, ExogenousModel, LaggedInput
from rbfcast.preprocessing.filters import smoothed
from rbfcast.preprocessing.seasons.profiles import Season
from rbfcast.rbf.metric_learning import BLOCKS, RobustFit, Samples, fit_robustly

_ROWS, _LEAST_ROWS_EACH = 8000, 60  # the latest ones: of all series together, and of each that takes part
_UNITS, _ROUNDS, _LEAST_LINEAR_RIDGE = 150, 3, 0.1
_SMOOTHING, _SLOW_SMOOTHING = 3.0, (12, 48)  # time constants: a few steps, and a cycle within these bounds
_LEVEL_SHARE = 0.9  # of the recent level that is taken out before fitting; the rest still tells of slow effects
_LEVELS_PER_HORIZON = 3  # the fit looks past what the target's own past would foresee
_HALVED = 12  # steps in a period, from which its second harmonic is a feature too
_LEAST_YEAR, _YEAR_CYCLES = 50, 1.2  # steps in a year, and years in the series, for the time of year to be learnt
_LEAST_GAIN = 0.003  # the share of the held-out error that an input must remove
_CHANCE_GAIN = 6.0  # in rows' errors, that an input with no effect seldom removes


class ResponseFit(NamedTuple):
    model: ExogenousModel  # with an output for each held-out block, and last the one that learnt from all rows
    columns: list[int]  # of the inputs that help, the most useful first
    blocks: list[Integers]  # for each row of each series, the output that did not learn from it


def fit_response(
    series: Sequence[Series], delays: dict[int, int], usual: Season | None, periods: tuple[float, ...], horizon: int
) -> ResponseFit | None:
    """Fit one response to series whose first column is the target; None if no input helps.

    `delays` has each input's column, and the lag at which it acts most. An input's effect may depend on the `usual`
    value at that time and on the place in each of the `periods`. The series' positions must share one axis.
    """
    taking_part = spread_evenly(len(series), _ROWS // _LEAST_ROWS_EACH).tolist()
    tails = [series[number].tail(_ROWS // len(taking_part)) for number in taking_part]
    slow = float(np.clip(min(periods, default=0), *_SLOW_SMOOTHING))
    real = np.vstack([tail.values[tail.observed[:, 0]] for tail in tails])
    if not (columns := [column for column in delays if len(real) and np.ptp(real[:, column])]):
        return None
    for _ in range(2):  # Once more without the inputs that did not help.
        lagged = [LaggedInput(column, delay) for column in columns for delay in sorted({0, 1, delays[column]})]
        lagged += [LaggedInput(column, 0, time) for column in columns for time in (_SMOOTHING, slow)]
        features = ExogenousFeatures(tuple(lagged), usual, _clock(tails, periods))
        if (samples := _samples(tails, features, horizon)) is None:
            return None
        fit = fit_robustly(samples, _UNITS, _ROUNDS, _LEAST_LINEAR_RIDGE)
        gains = {column: _gain(fit, [term.column == column for term in lagged]) for column in columns}
        useful = [column for column in columns if gains[column] > _least_gain(real[:, column])]
        useful.sort(key=lambda column: -gains[column])
        if not useful:
            return None
        if len(useful) == len(columns):
            break
        columns = useful

    blocks = [np.full(len(member), BLOCKS) for member in series]
    row_blocks = np.repeat(np.arange(BLOCKS), [rows.stop - rows.start for rows in fit.regression.blocks])
    for number, part in zip(taking_part, np.split(row_blocks, np.cumsum([*map(len, tails)])), strict=False):
        blocks[number][-len(part) :] = part
    return ResponseFit(ExogenousModel(features, fit.regression.network(fit.weights)), useful, blocks)


def _clock(series: Sequence[Series], periods: tuple[float, ...]) -> tuple[float, ...]:
    """Return the Fourier terms' periods: those given, half of a long first one, and a year that has come round."""
    halves = [period / 2 for period in periods[:1] if period >= _HALVED]
    cycles = series[0].calendar.cycles[-1:] if len(series) == 1 and series[0].calendar else []
    years = [cycle for cycle in cycles if _LEAST_YEAR < cycle <= len(series[0]) / _YEAR_CYCLES]
    return tuple(dict.fromkeys([*periods, *halves, *years]))


def _samples(series: Sequence[Series], features: ExogenousFeatures, horizon: int) -> Samples | None:
    """Return every row, under a filter that takes out each series' wandering level; None if too few are real."""
    columns = sorted({lagged.column for lagged in features.echoes})
    real = np.concatenate([member.observed_with(columns) for member in series])
    if real.sum() < 3 * BLOCKS:
        return None
    table = np.vstack([features.at(member.values, np.arange(member.start, member.end), {}) for member in series])
    edges = np.cumsum([0, *map(len, series)])
    memory = max(min(horizon, edges[-1] / len(series) / 10) / _LEVELS_PER_HORIZON, 1.5)

    def less_levels(rows: Floats) -> Floats:
        rows = rows.copy()
        for start, end in pairwise(edges):
            part, is_real = rows[start:end], real[start:end]
            part -= part[is_real].mean(axis=0) if is_real.any() else 0
            if not is_real.all():  # A filled row would pass its error on to the level.
                part[:] = part[np.maximum.accumulate(np.arange(len(part)) * is_real)]
            part[1:] -= _LEVEL_SHARE * smoothed(part, 1 / memory)[:-1]
        return rows

    targets = np.concatenate([member.values[:, 0] for member in series])
    return Samples(table, targets, real.astype(float), table.shape[1], less_levels)


def _gain(fit: RobustFit, is_hidden: list[bool]) -> float:
    """Return the share by which the held-out error grows when the flagged features are held at their means."""
    regression = fit.regression
    samples, hidden = regression.samples, np.flatnonzero(is_hidden)
    features = samples.features.copy()
    features[:, hidden] = regression.center[hidden]
    outputs = regression.held_out(samples.row_filter(regression.network(fit.weights)(features)))
    return float(samples.weights @ np.abs(fit.targets - outputs) / (samples.weights @ np.abs(fit.errors) + 1e-300) - 1)


def _least_gain(values: Floats) -> float:
    """Return the gain that an input needs. A rare flag has only its own rows to gain on, but must still beat chance."""
    share = float(np.mean(values != np.median(values)))
    return min(max(_LEAST_GAIN * share, _CHANCE_GAIN / len(values)), _LEAST_GAIN)


def last_output(model: ExogenousModel) -> ExogenousModel:
    """Return the response with only the output that learnt from all rows."""
    outer = model.network
    hidden = replace(outer.network, weights=outer.network.weights[:, -1:].copy())
    return replace(model, network=replace(outer, network=hidden, linear=outer.linear[:, -1:].copy()))
