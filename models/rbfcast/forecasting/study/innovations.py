"""Smoothing by any forecaster's one-step errors, for stochastic and driven models.

Near the series, the errors e are a linear filter of the values, e = π * y, and are white once π includes an
autoregression of them. Gaps take the values that make the errors least. White measurement noise is then estimated as
π' * e / max |π(ω)|², where π' runs backward in time. That is the Wiener smoother for the most white noise that the
model allows (the canonical decomposition). Seasons and the inputs' effects are in the forecasts, and so they stay.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from rbfcast.core.arrays import Flags, Floats, spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster

_LAGS = 200  # of π, at most
_PROBES = 8  # rows that are moved, one at a time, to find π
_FIRST_ROWS = 8  # of a run, at most, whose forecasts have too little to go by
_ORDERS = (0, 1, 2, 4, 8, 16, 32)  # of the errors' autoregression
_ROWS_PER_WEIGHT = 10
_FREQUENCIES, _BANDS = 1024, 8  # |π|² is averaged over one of so many bands, as its ripples are errors of estimation
_GAP_ITERATIONS = 200


def smoothed_by_innovations(forecaster: Forecaster, series: Series, columns: list[int]) -> Floats:
    """Return these targets without white noise, and with their gaps filled; shape (time, columns)."""
    errors = np.concatenate([_errors(forecaster, run, len(run)) for run in series.runs()])
    return np.column_stack([_smoothed_target(forecaster, series, errors[:, column], column) for column in columns])


def _smoothed_target(forecaster: Forecaster, series: Series, errors: Floats, column: int) -> Floats:
    from scipy.ndimage import uniform_filter1d  # slow to import

    values = series.values[:, column]
    observed = series.observed[:, column]
    has_past = series.rows_into_run >= min(forecaster.least_history, _FIRST_ROWS)
    real = has_past & observed
    if not real.any():
        return values
    size = max(float(np.abs(errors[real]).mean()), 1e-9 * float(np.abs(values).max())) or 1.0
    errors = errors / size * has_past
    whitening = _whitening(errors, real)
    response = np.convolve(_error_filter(forecaster, series.longest_run(), column, size), whitening)
    power = np.abs(np.fft.fft(response, _FREQUENCIES)) ** 2
    peak = uniform_filter1d(power, _FREQUENCIES // _BANDS, mode="wrap").max()
    moves = np.empty(len(series))
    for first, end in pairwise(series.run_edges.tolist()):
        counted = has_past[first:end]
        white = _filtered(errors[first:end], whitening) * counted
        changes = _gap_changes(white, counted, ~observed[first:end], response)
        white += _filtered(changes, response) * counted
        moves[first:end] = changes - _filtered_backward(white, response) / peak
    return values + size * moves


def _errors(forecaster: Forecaster, run: Series, count: int) -> Floats:
    """Return the one-step errors of the last `count` rows of one run, with its stand-ins taken as they are."""
    whole = replace(run, observed=np.ones(run.observed.shape, bool))
    batch = ForecastBatch.at_end(whole, forecaster.memory + count, 0)
    return np.asarray(run.values[-count:] - forecaster.hindcast(batch, count)[0])


def _error_filter(forecaster: Forecaster, run: Series, column: int, size: float) -> Floats:
    """Return π: how the errors from a row on change, on average, as its value is moved by about `size`."""
    count = max(min(forecaster.memory + 1, _LAGS, len(run) // 2), 1)
    earliest = (len(run) + count) // 2
    responses = []
    for end in (len(run) - spread_evenly(len(run) - earliest + 1, _PROBES)).tolist():
        stretch = run.between(max(end - count - forecaster.memory, 0), end)
        move = np.zeros(stretch.values.shape)
        move[-count, column] = size
        raised, lowered = (replace(stretch, values=stretch.values + sign * move) for sign in (1, -1))
        responses.append((_errors(forecaster, raised, count) - _errors(forecaster, lowered, count))[:, column])
    return np.asarray(np.mean(responses, axis=0) / (2 * size))


def _whitening(errors: Floats, real: Flags) -> Floats:
    """Return the filter of the errors' autoregression, with its order by BIC.

    A model that was chosen for many steps ahead, or that simulates a plant, leaves one-step errors that are not white.
    """
    unbroken = np.arange(len(real)) - np.maximum.accumulate(np.where(real, -1, np.arange(len(real))))
    orders = [order for order in _ORDERS if (unbroken > order).sum() >= max(_ROWS_PER_WEIGHT * order, real.sum() / 4)]
    times = np.flatnonzero(unbroken > orders[-1])
    windows = errors[times[:, None] - np.arange(orders[-1] + 1)]
    filters = [np.append(1, -np.linalg.lstsq(windows[:, 1 : order + 1], windows[:, 0])[0]) for order in orders]

    def bic(weights: Floats) -> float:
        variance = np.mean((windows[:, : len(weights)] @ weights) ** 2) + 1e-300
        return float(len(times) * np.log(variance) + len(weights) * np.log(len(times)))

    return min(filters, key=bic)


def _gap_changes(errors: Floats, counted: Flags, gaps: Flags, response: Floats) -> Floats:
    """Return the changes to one run's stand-ins that make its counted errors least, and 0 for the other rows."""
    if not gaps.any():
        return np.zeros(len(errors))
    from scipy.sparse.linalg import LinearOperator, lsqr  # slow to import, and only this needs it

    effect = LinearOperator(
        (len(errors), len(errors)),
        matvec=lambda changes: _filtered(changes * gaps, response) * counted,
        rmatvec=lambda residuals: _filtered_backward(residuals * counted, response) * gaps,
        dtype=float,
    )
    # The damping holds a stand-in that no counted error bears on.
    return np.asarray(lsqr(effect, -errors, damp=0.01, iter_lim=_GAP_ITERATIONS)[0])


def _filtered(values: Floats, weights: Floats) -> Floats:
    return np.convolve(values, weights)[: len(values)]


def _filtered_backward(values: Floats, weights: Floats) -> Floats:
    return _filtered(values[::-1], weights)[::-1]
