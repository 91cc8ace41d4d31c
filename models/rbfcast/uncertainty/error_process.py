"""How a forecast's errors follow one another, which turns its quantiles into sample paths."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtbtrs

from rbfcast.core.arrays import Floats
from rbfcast.uncertainty.draws import RandomStream

_MAX_ORDER = 16
_ERRORS_PER_WEIGHT = 12  # independent ones, for each weight of the autoregression
_MAX_STEPS = 400  # of each window


@dataclass(frozen=True, eq=False)
class ErrorProcess:
    """An autoregression along the lead that starts from no error, as the errors of a linear forecast are."""

    weights: Floats  # (targets, order), newest first
    mixing: Floats  # (targets, targets): its product with its transpose is the correlation of the shocks

    @classmethod
    def of(cls, errors: Floats, independent: int) -> "ErrorProcess":
        """Fit it to `errors` (windows, steps, targets), with NaN for a gap, that span `independent` rows."""
        errors = errors[:, :_MAX_STEPS]
        order = int(np.clip(independent // _ERRORS_PER_WEIGHT, 1, _MAX_ORDER))
        order = max(min(order, errors.shape[1] // 2), 1)
        padded = np.pad(errors, ((0, 0), (order, 0), (0, 0)))
        rows = np.lib.stride_tricks.sliding_window_view(padded, order + 1, axis=1)[..., ::-1]
        weights = []
        shocks = []
        for lagged in np.moveaxis(rows, 2, 0).reshape(errors.shape[2], -1, order + 1):
            lagged = np.where(np.isnan(lagged).any(axis=1, keepdims=True), 0, lagged)
            lagged /= np.abs(lagged).max() or 1
            weights.append(_stable(np.linalg.lstsq(lagged[:, 1:], lagged[:, 0], rcond=1e-6)[0].astype(float)))
            residuals = lagged[:, 0] - lagged[:, 1:] @ weights[-1]
            shocks.append(residuals / (np.linalg.norm(residuals) or 1))
        correlation = np.array(shocks) @ np.array(shocks).T * 0.999
        np.fill_diagonal(correlation, 1)
        return cls(np.array(weights), np.linalg.cholesky(correlation))

    @classmethod
    def joined(cls, processes: list["ErrorProcess"]) -> "ErrorProcess":
        """Return the process of several targets whose errors are independent, from that of each."""
        order = max(process.weights.shape[1] for process in processes)
        weights = [np.pad(process.weights[0], (0, order - process.weights.shape[1])) for process in processes]
        return cls(np.array(weights), np.eye(len(processes)))

    @cached_property
    def by_target(self) -> list["ErrorProcess"]:
        """The process of each target alone."""
        if len(self.weights) == 1:
            return [self]
        return [ErrorProcess(weights[None], np.eye(1)) for weights in self.weights]

    def scores(self, paths: int, steps: int, stream: RandomStream) -> Floats:
        """Draw each path's normal score at each step; shape (paths, steps, targets)."""
        rows = steps + self.weights.shape[1]  # the last few are rounded in another way
        draws = np.stack([stream.normals(paths, rows, target) for target in range(len(self.mixing))], axis=-1)
        shocks = (draws[:, :, None] * self.mixing).sum(axis=3)
        columns = [_filtered(weights, shocks[..., target]) for target, weights in enumerate(self.weights)]
        return np.stack(columns, axis=-1)[:, :steps]


def _filtered(weights: Floats, shocks: Floats) -> Floats:
    """Run the autoregression on shocks of shape (paths, steps), and scale each step to unit variance."""
    steps = shocks.shape[1]
    bands = np.broadcast_to(np.append(1, -weights)[:, None], (len(weights) + 1, steps))
    impulse = np.arange(steps) == 0
    solved = dtbtrs(bands, np.vstack([shocks, impulse]).T, uplo="L", diag="U")[0].T
    return np.asarray(solved[:-1] / np.sqrt(np.cumsum(solved[-1] ** 2)))


def _stable(weights: Floats) -> Floats:
    """Return the weights with their roots shrunk into the unit circle: errors may wander, but not explode."""
    largest_root = np.abs(np.roots(np.append(1, -weights))).max(initial=1)
    return np.asarray(weights / largest_root ** np.arange(1, len(weights) + 1))
