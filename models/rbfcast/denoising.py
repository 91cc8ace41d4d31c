"""Observation noise, seen through a one-step network.

If y = x + e and x(t) = f(past x), the residual y(t) - f(past y) is about e(t) - J(t)·(past e), where J is the
network's gradient. So residuals are A e for a banded A, with covariance proportional to A Aᵀ + ratio · I, where
`ratio` is the variance of the network's own error over that of the noise. Whitening by that covariance
fits the dynamics rather than the noise, and Aᵀ maps residuals back to the likeliest noise.
"""

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.linalg.lapack import dtbtrs

from rbfcast.arrays import Floats
from rbfcast.embedding import Embedding
from rbfcast.kernels import banded_gram


class NoiseModel:
    """For the residuals of consecutive steps, from the gradient (steps, dimension) at each."""

    def __init__(self, embedding: Embedding, slopes: Floats, ratio: Floats | float) -> None:
        self._rows = np.zeros((len(slopes), embedding.span + 1))
        self._rows[:, 0], self._rows[:, embedding.lags + 1] = 1, -slopes.clip(-100, 100)
        bands = banded_gram(self._rows)
        bands[:, 0] += ratio
        self._factor = cholesky_banded(bands.T, lower=True, check_finite=False)

    def whiten(self, columns: Floats) -> Floats:
        return np.asarray(dtbtrs(self._factor, columns, uplo="L")[0])

    def noise(self, residuals: Floats) -> Floats:
        """The likeliest noise in every value that the steps read or predict: `span` more than there are steps."""
        shares = self._rows * cho_solve_banded((self._factor, True), residuals, check_finite=False)[:, None]
        steps, width = shares.shape
        places = np.arange(steps)[:, None] + np.arange(width - 1, -1, -1)
        return np.asarray(np.bincount(places.ravel(), shares.ravel()), float)
