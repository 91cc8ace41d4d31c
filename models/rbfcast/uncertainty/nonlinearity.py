"""A test of nonlinearity against amplitude-adjusted surrogates (IAAFT, after Schreiber and Schmitz).

The null hypothesis is stationary linear Gaussian noise, seen through any monotone sensor. Each surrogate has the
series' values and about its spectrum, and random phases. The statistic is the share of an autoregression's squared
error that radial basis functions remove.
"""

import numpy as np
from scipy.special import ndtri

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.embedding import Taps, decorrelation_time
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.reports.dynamics import Nonlinearity
from rbfcast.core.series import Series
from rbfcast.rbf.network import Units

SURROGATES = 99
_ROWS = 2000  # the latest ones
_LEAST_STATES = 12
_ROUNDS = 20  # of matching the spectrum and the values in turn
_LAGS = 8  # of the autoregression
_DIMENSIONS = (2, 4)  # of the states that units see
_UNITS = 20  # on each of those
_STATES_PER_WEIGHT = 8
_STRIDES_PER_TURN = 3  # in a decorrelation time, as a finely sampled flow is linear from one step to the next
_TRIMMED = 10  # one part in this many may go from each end, so that the ends meet


def surrogate_test(series: Series, seed: int) -> Nonlinearity:
    """Test the first variable. Each run has surrogates of its own, and no state crosses a join.

    It is tested as it was measured and as normal scores, and the larger p-value counts. A cycle is linear only as
    measured, and a curved sensor's noise only as scores.
    """
    series = series.select((0,)).tail(_ROWS)
    values = interpolate_gaps(series.values, series.observed)[:, 0]
    values = values / (np.abs(values).max() or 1)
    turn = min(decorrelation_time(values), series.typical_run // (2 * _LAGS))
    lags = int(np.clip(min(series.typical_run // 4, len(series) // (2 * _STATES_PER_WEIGHT)), 1, _LAGS))
    taps = Taps(np.zeros(lags, np.int64), max(turn // _STRIDES_PER_TURN, 1) * np.arange(1, lags + 1))
    if not series.joins:
        first, end = _matching_ends(values)
        series = series.between(first, end)
        values = values[first:end]
    times = taps.training_times(series, _ROWS)
    if len(times) < _LEAST_STATES:
        return Nonlinearity(p_value=None, surrogates=0)
    if not np.ptp(values):
        return Nonlinearity(p_value=1.0, surrogates=SURROGATES)
    random = np.random.default_rng(seed)
    p_values = []
    for scale in (values, _normal_scores(values)):
        form = (scale - scale.mean()) / scale.std()
        surrogates = np.hstack([_surrogates(run, random) for run in np.split(form, series.run_edges[1:-1])])
        gains = np.array([_nonlinear_gain(path, taps, times) for path in (form, *surrogates)])
        p_values.append(float(np.mean(gains >= gains[0])))
    return Nonlinearity(p_value=max(p_values), surrogates=SURROGATES)


def _matching_ends(values: Floats) -> tuple[int, int]:
    """Return the stretch whose end leads most smoothly into its start. A jump there would make surrogates rough."""
    if (count := len(values) // _TRIMMED) < _LAGS:
        return 0, len(values)
    windows = np.lib.stride_tricks.sliding_window_view(values, 3)
    mismatches = np.square(windows[:count, None] - windows[None, -count:]).sum(axis=2)
    first, last = divmod(int(mismatches.argmin()), count)
    return first, len(windows) - count + last


def _normal_scores(values: Floats) -> Floats:
    """Return the normal quantile of each value's rank. Equal values share theirs."""
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.asarray(ndtri(ranks / (2 * len(values))))


def _surrogates(values: Floats, random: np.random.Generator) -> Floats:
    """Return shuffles of the values that have about their amplitude spectrum; shape (SURROGATES, time)."""
    amplitudes = np.abs(np.fft.rfft(values))
    ordered = np.sort(values)
    paths = random.permuted(np.tile(values, (SURROGATES, 1)), axis=1)
    for _ in range(_ROUNDS):
        spectra = np.fft.rfft(paths)
        matched = np.fft.irfft(spectra * (amplitudes / (np.abs(spectra) + 1e-150)), len(values))
        np.put_along_axis(paths, matched.argsort(axis=1), ordered, axis=1)
    return paths


def _nonlinear_gain(values: Floats, taps: Taps, times: Integers) -> float:
    """Return the share of an autoregression's squared error that Gaussian units remove, for standardized values."""
    states = taps.states(values[:, None], times)
    count = int(np.clip(len(times) // (_STATES_PER_WEIGHT * len(_DIMENSIONS)), 1, _UNITS))
    columns = [np.ones((len(times), 1)), states]
    for dimension in _DIMENSIONS:
        inputs = states[:, :dimension]
        units = Units(inputs[spread_evenly(len(inputs), count)], np.full(count, np.sqrt(dimension / 2)))
        columns.append(units.activations(inputs))
    table = np.column_stack([*columns, values[times]])
    gram = table.T @ table
    # The last row of the Cholesky factor has what each column in turn explains of the target, and then what is left.
    parts = np.linalg.cholesky(gram + 1e-9 * len(times) * np.eye(len(gram)))[-1, 1 + len(taps) :] ** 2
    return float(1 - parts[-1] / parts.sum())
