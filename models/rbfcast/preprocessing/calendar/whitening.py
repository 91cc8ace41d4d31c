"""Prewhitening for generalized least squares: removing from a series all that is not an effect of certain days."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.preprocessing.calendar.totals import Totals, orthonormal
from rbfcast.preprocessing.filters import smoothed

_GAINS = (0.03, 0.1, 0.3, 0.6, 1.0)  # of the local level
_ORDER = 8  # of the autoregression, which spans a week of days
_ROWS_PER_WEIGHT = 25
_PRIOR_ROWS = 10  # of the usual noise, that are counted in with each weekday's
_CLIPPED = 3  # mean absolute residuals, beyond which one is an event and no part of the noise


@dataclass(frozen=True, eq=False)
class Whitening:
    """The innovations filter of a local level and an autoregression, and then a projection off seasons and inputs."""

    gain: float
    taps: Floats  # 1, and then the autoregression's weights with their signs changed
    weights: Floats  # of each row
    basis: Floats  # (rows, columns), orthonormal

    @classmethod
    def of(cls, values: Floats, totals: Totals) -> "Whitening":
        """Fit the filter to what the seasons and the inputs of these totals leave of the values."""
        nuisance = totals.nuisance
        rest = values - nuisance @ (values @ nuisance)
        innovations = np.array([_innovations(rest, gain) for gain in _GAINS])
        best = int(np.abs(innovations).sum(axis=1).argmin())
        taps = np.ones(1)
        weights = np.ones(len(values))
        limit = _CLIPPED * np.abs(innovations[best]).mean()
        if (order := min(len(values) // _ROWS_PER_WEIGHT, _ORDER)) and limit > 1e-12:
            noise = innovations[best].clip(-limit, limit)
            lags = np.arange(order + 1)
            covariances = np.array([noise[lag:] @ noise[: len(noise) - lag] for lag in lags])
            toeplitz = covariances[np.abs(np.subtract.outer(lags[1:], lags[1:]))]
            taps = np.append(1, -np.linalg.solve(toeplitz, covariances[1:]))  # Yule-Walker
            if totals.step_days == 1:  # some weekdays are noisier than others
                weekdays = totals.first % 7
                spreads = np.bincount(weekdays, np.abs(noise)) + _PRIOR_ROWS * np.abs(noise).mean()
                weights = ((np.bincount(weekdays) + _PRIOR_ROWS) * np.abs(noise).mean() / spreads)[weekdays]
        basis = orthonormal(_filtered(nuisance, _GAINS[best], taps) * weights[:, None])
        return cls(_GAINS[best], taps, weights, basis)

    def apply(self, columns: Floats) -> Floats:
        """Return the whitened form of a series, or of each column of (rows, columns)."""
        return self._projected(self._weighted(_filtered(columns, self.gain, self.taps)))

    def adjoint(self, columns: Floats) -> Floats:
        """Apply the transpose, so that `x @ adjoint(y)` is `apply(x) @ y`."""
        return _filtered(self._weighted(self._projected(columns))[::-1], self.gain, self.taps)[::-1]

    @property
    def freedom(self) -> int:
        """The degrees of freedom that are left."""
        return int(self.basis.shape[0] - self.basis.shape[1])

    def _weighted(self, columns: Floats) -> Floats:
        return np.asarray((columns.T * self.weights).T)

    def _projected(self, columns: Floats) -> Floats:
        return np.asarray(columns - self.basis @ (self.basis.T @ columns))


def _innovations(columns: Floats, gain: float) -> Floats:
    """Return the one-step errors of exponential smoothing along the first axis."""
    errors = np.array(columns)
    errors[1:] -= smoothed(columns, gain)[:-1]
    return errors


def _filtered(columns: Floats, gain: float, taps: Floats) -> Floats:
    from scipy.ndimage import convolve1d  # slow to import

    return np.asarray(convolve1d(_innovations(columns, gain), taps, 0, mode="constant", origin=-(len(taps) // 2)))
