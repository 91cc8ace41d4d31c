"""Estimating observation noise through a one-step network, by generalized least squares.

If y = x + e and x(t) = f(past x), the residual y(t) - f(past y) is about e(t) - J(t)·(past e), where J is the
network's gradient. So residuals are A e for a banded A, with covariance proportional to A Aᵀ + ratio · I, where
`ratio` is the variance of the network's own error over that of the noise. Whitening by that covariance
fits the dynamics rather than the noise, and Aᵀ maps residuals back to the likeliest noise.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.blas import dtrsm

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.embedding import Taps
from rbfcast.rbf.kernels import banded_gram

_BLOCK = 48  # rows that are whitened at once, at least
_GAP_SPREAD = 300  # times the noise: how far off the stand-in for a missing reading may be
_MAX_SLOPE = 100  # a gradient beyond this is the network's fault, and would spoil the factorization


class NoiseModel:
    """The covariance of the residuals of consecutive steps, from the gradient (steps, predicted, taps) at each.

    Residuals and noise run row by row through the predicted variables, all of which are taken to be equally noisy.
    Inputs are exact. `ratio` is one number, or one for each step. `observed` (reach + steps, predicted) is False
    for stand-ins, which are free to move.
    """

    def __init__(self, taps: Taps, slopes: Floats, ratio: Floats | float, observed: Flags | None = None) -> None:
        steps, self._predicted, _ = slopes.shape
        noisy = taps.columns < self._predicted
        rows = np.zeros((steps, self._predicted, (taps.reach + 1) * self._predicted))
        rows[..., 0] = 1
        for column in range(self._predicted):
            distances = column - taps.offsets(self._predicted)[noisy]
            rows[:, column, distances] = -slopes[:, column, noisy].clip(-_MAX_SLOPE, _MAX_SLOPE)
        self._rows = rows.reshape(steps * self._predicted, -1)
        self._observed = np.ones((taps.reach + steps, self._predicted), bool) if observed is None else observed
        self.spreads = np.where(self._observed, 1.0, _GAP_SPREAD)
        if not self._observed.all():
            by_place = np.append(np.ones(self._predicted - 1), self.spreads)
            self._rows *= sliding_window_view(by_place, self._rows.shape[1])[:, ::-1]
        bands = banded_gram(self._rows)
        self._ratios = np.broadcast_to(ratio, steps).repeat(self._predicted)
        bands[:, 0] += self._ratios
        self._factor = cholesky_banded(bands.T, lower=True, check_finite=False)

    def whiten(self, columns: Floats) -> Floats:
        """Return L⁻¹ columns, where L is the covariance's Cholesky factor; shape (steps * predicted, any).

        LAPACK's banded solve takes one column at a time, so this goes by dense blocks of rows.
        """
        width, count = self._factor.shape
        white = np.empty(columns.shape)
        size = max(width, _BLOCK)
        for start in range(0, count, size):
            first = max(start - width + 1, 0)
            end = min(start + size, count)
            places = np.arange(first, end)
            below = places[start - first :, None] - places
            block = np.where((below >= 0) & (below < width), self._factor[below.clip(0, width - 1), places], 0)
            left = columns[start:end] - block[:, : start - first] @ white[first:start]
            white[start:end] = dtrsm(1, block[:, start - first :], left.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        return white

    def estimate_ratios(self, residuals: Floats, noise: Floats) -> Floats:
        """Return each step's ratio, estimated from the part of its residuals that the noise does not explain."""
        model_errors = self._ratios * cho_solve_banded((self._factor, True), residuals.ravel(), check_finite=False)
        sizes = np.abs(noise[-len(residuals) :][self._observed[-len(residuals) :]])
        noise_sd = 1.48 * np.median(sizes) + 1e-300 if len(sizes) else np.inf
        return np.asarray(np.abs(model_errors.reshape(residuals.shape) / noise_sd).max(axis=1).clip(max=1e3) ** 2)

    def noise(self, residuals: Floats) -> Floats:
        """Return the likeliest noise in every row that is read or predicted; shape (reach + steps, predicted).

        `residuals` has the shape (steps, predicted).
        """
        solved = cho_solve_banded((self._factor, True), residuals.ravel(), check_finite=False)
        count, width = self._rows.shape
        places = np.arange(count)[:, None] + np.arange(width - 1, -1, -1)
        sums = np.bincount(places.ravel(), (self._rows * solved[:, None]).ravel())
        return np.asarray(sums[self._predicted - 1 :].reshape(-1, self._predicted) * self.spreads)
