"""Regularized least squares, for the weights of networks and of linear parts."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from rbfcast.core.arrays import Flags, Floats
from rbfcast.rbf.network import Units

_RIDGES = 10.0 ** np.arange(-14, 2.1, 0.5)
_HUBER_ITERATIONS = 6


def solve_positive(make: Callable[[], Floats], ridge: float, right: Floats) -> Floats:
    """Return (M + ridge I)⁻¹ right by Cholesky factorization. `make` gives M's lower triangle, to be overwritten.

    The best ridges lie at the edge of rounding, so the ridge is increased until the factorization succeeds.
    """
    while True:
        shifted = make()
        shifted.flat[:: len(shifted) + 1] += ridge
        try:
            factor = cho_factor(shifted.T, overwrite_a=True, check_finite=False)
            return np.asarray(cho_solve(factor, right, check_finite=False))
        except LinAlgError:
            ridge = max(8 * ridge, 1e-15)


def least_squares(design: Floats, targets: Floats) -> Floats:
    """Return the least-squares weights, from the normal equations with no more ridge than rounding needs."""
    gram = design.T @ design
    return solve_positive(lambda: gram + np.diag(1e-13 * gram.diagonal()), 0, design.T @ targets)


def solve_restricted(units: Units, design: Floats, targets: Floats, ridge: float) -> Floats:
    """Return the weights of kernel ridge regression restricted to these centers (Nyström); shape (units, outputs).

    The design has a column for each unit or, where the outputs share one column of targets, for each unit and output.
    """
    penalty = ridge * units.activations(units.centers)
    outputs = design.shape[1] // len(units)
    penalized = design.T @ design
    for output in range(outputs):
        penalized[output::outputs, output::outputs] += penalty
    weights = solve_positive(penalized.copy, 1e-15 * penalized.diagonal().mean(), design.T @ targets)
    return weights.reshape(len(units), -1)


def robust_ridge(design: Floats, targets: Floats, known: Flags, weights: Floats, reach: float) -> Floats:
    """Return the weights of a Huber regression of each column of `known` targets; shape (features, outputs).

    A residual counts as at most `reach` times the mean one; infinity gives least squares.
    Each output has its own ridge, by generalized cross-validation. Errors k steps ahead overlap from one
    row to the next, so a parameter is charged for as many rows as the errors stay correlated.
    """
    weights = weights / weights.mean()
    rooted = design * np.sqrt(weights)[:, None]  # whose product with itself takes half the work of any other
    variances, axes = np.linalg.eigh(rooted.T @ rooted)
    variances = variances.clip(0)
    rotated = design @ axes
    gains = 1 / (variances[:, None] + _RIDGES * (variances.mean() + 1e-30))  # (features, ridges)
    weighted = rotated.T * weights
    freedom = variances @ gains
    inverse = gains[:, [len(_RIDGES) // 2]]
    fitted = np.zeros(targets.shape)
    work = targets
    counts = known.sum(axis=0).clip(1)
    mask = None if known.all() else known.astype(float)
    for iteration in range(_HUBER_ITERATIONS):
        moments = weighted @ work
        if iteration in (1, 3):
            residual = work - fitted
            correlation = (residual[1:] * residual[:-1]).sum(axis=0) / ((residual**2).sum(axis=0) + 1e-30)
            overlap = ((1 + correlation) / (1 - correlation)).clip(1, np.arange(1, targets.shape[1] + 1))
            total = weights @ work**2
            residual_squares = total - (gains * (2 - variances[:, None] * gains)).T @ moments**2
            spare = (1 - 1.2 * np.outer(freedom, overlap) / counts).clip(1e-6)
            inverse = gains[:, (residual_squares.clip(1e-15 * total) / spare**2).argmin(axis=0)]
        if iteration == _HUBER_ITERATIONS - 1:
            break
        fitted = rotated @ (inverse * moments)
        work = targets - fitted  # the residual, which becomes the next targets in place
        if mask is not None:
            work *= mask
        limit = reach * (np.abs(work).sum(axis=0) + 1e-300) / counts
        np.minimum(np.maximum(work, -limit, out=work), limit, out=work)
        if iteration and reach < np.inf:
            work *= 1.25
        work += fitted
    return np.asarray(axes @ (inverse * moments))
