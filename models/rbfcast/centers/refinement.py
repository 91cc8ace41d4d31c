"""Gradient refinement of centers and widths, with the weights solved inside the objective."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import OptimizeResult, minimize

from rbfcast.arrays import Floats, spread_evenly
from rbfcast.network import Units

_SAMPLE = 5000
_RIDGE = 1e-10  # per sample; keeps the weights from growing into large, cancelling pairs
_MOST_STEPS, _PATIENCE = 300, 40
_WORK = 3e9  # multiplications to spend at most, so that large networks take fewer steps, not more time


@dataclass(frozen=True)
class Gradient:
    loss: float
    centers: Floats
    log_widths: Floats
    weights: Floats


def gradient(units: Units, inputs: Floats, targets: Floats) -> Gradient:
    """The log of the penalized squared error at the best weights, and its slopes.

    The weights are at a minimum, so their own change adds nothing to the slopes (variable projection).
    """
    design, ridge = units.activations(inputs), _RIDGE * len(targets)
    gram = design.T @ design
    gram.flat[:: len(units) + 1] += ridge
    weights = cho_solve(cho_factor(gram, check_finite=False), targets @ design, check_finite=False)
    residual = design @ weights - targets
    error = residual @ residual + ridge * weights @ weights + 1e-30

    # Sums over the samples of residual * activation * (x, |x|², 1), from which both slopes follow.
    features = np.column_stack([inputs, np.einsum("ij,ij->i", inputs, inputs), np.ones(len(inputs))])
    sums = design.T @ (features * residual[:, None])
    first, second, total, centers = sums[:, :-2], sums[:, -2], sums[:, -1], units.centers
    factor = 2 * weights / (error * units.widths**2)
    squares = second - 2 * (first * centers).sum(axis=1) + total * (centers**2).sum(axis=1)
    by_center = factor[:, None] * (first - total[:, None] * centers)
    return Gradient(float(np.log(error)), by_center, factor * squares, weights)


def refine(units: Units, inputs: Floats, targets: Floats, *, tune_widths: bool) -> Units:
    """L-BFGS on five sixths of the samples; the step with the least error on the rest is kept."""
    rows = spread_evenly(len(inputs), max(_SAMPLE, 3 * len(units)))
    held = np.arange(len(rows)) // max(len(rows) // 120, 1) % 6 == 3  # in runs, as neighbors are near copies
    if held.sum() < 2:
        return units
    fit_inputs, fit_targets = inputs[rows[~held]], targets[rows[~held]]
    held_inputs, held_targets = inputs[rows[held]], targets[rows[held]]
    size = units.centers.size
    best, least, stale = units, np.inf, 0

    def objective(vector: Floats) -> tuple[float, Floats]:
        nonlocal best, least, stale
        widths = units.widths * np.exp(np.clip(vector[size:], -6, 6))
        trial = Units(vector[:size].reshape(units.centers.shape).copy(), widths)
        slopes = gradient(trial, fit_inputs, fit_targets)
        error = np.mean((trial.activations(held_inputs) @ slopes.weights - held_targets) ** 2)
        best, least, stale = (trial, error, 0) if error < least else (best, least, stale + 1)
        return slopes.loss, np.concatenate([slopes.centers.ravel(), slopes.log_widths * tune_widths])

    def stop_when_stale(intermediate_result: OptimizeResult) -> None:
        if stale > _PATIENCE:
            raise StopIteration

    work = len(rows) * len(units) * (len(units) / 4 + 2 * inputs.shape[1] + 20)
    steps = int(np.clip(_WORK / work, 10, _MOST_STEPS))
    start = np.concatenate([units.centers.ravel(), np.zeros(len(units))])
    minimize(
        objective, start, jac=True, method="L-BFGS-B", callback=stop_when_stale, options={"maxfun": steps}
    )
    return best
