"""Gradient refinement of centers and widths, with the weights solved anew at every trial."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.rbf.network import Units

_MAX_SAMPLES = 4000
_RIDGE = 1e-10  # per sample; keeps the weights from growing into large, cancelling pairs
_ROUNDING = 1e-13  # of a diagonal entry: adding this much outweighs the rounding in a Gram matrix
_WORK_BUDGET = 4e9  # multiplications to spend, so that large networks take fewer steps, not more time


@dataclass(frozen=True, eq=False)
class Trial:
    """Units with their best weights on some samples, and the penalized squared error that is left."""

    units: Units
    design: Floats
    weights: Floats
    residual: Floats
    error: float

    @classmethod
    def of(cls, units: Units, inputs: Floats, targets: Floats) -> "Trial":
        """Solve for the weights of these units by ridge regression."""
        design = units.activations(inputs)
        ridge = _RIDGE * len(targets)
        weights = _solve_damped(design.T @ design, ridge, design.T @ targets)
        residual = targets - design @ weights
        error = np.vdot(residual, residual) + ridge * np.vdot(weights, weights)
        return cls(units, design, weights, residual, float(error) + 1e-30)

    def slopes(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the gradients of log(error) by center, of shape (units, inputs), and by log width, (units,).

        The weights are at a minimum, so their own change adds nothing (variable projection).
        """
        # Sums over the samples of weight * residual * activation * (x, |x|², 1), from which both slopes follow.
        features = np.column_stack([inputs, np.einsum("ij,ij->i", inputs, inputs), np.ones(len(inputs))])
        sums = (self.design * (self.residual @ self.weights.T)).T @ features
        first = sums[:, :-2]
        second = sums[:, -2]
        total = sums[:, -1]
        centers = self.units.centers
        factor = -2 / (self.error * self.units.widths**2)
        squares = second - 2 * (first * centers).sum(axis=1) + total * (centers**2).sum(axis=1)
        return factor[:, None] * (first - total[:, None] * centers), factor * squares


EarlyStopping = Callable[[Trial], int]
"""Records a trial's validation error, and returns how many trials have passed since the best one."""


def refine(units: Units, inputs: Floats, targets: Floats, *, tune_widths: bool) -> Units:
    """Return the units after gradient descent on their centers and, if `tune_widths`, their widths.

    Small networks use Levenberg-Marquardt, and large ones L-BFGS. Both descend on five sixths of the samples, and the
    step with the least error on the rest is kept (early stopping).
    """
    rows = spread_evenly(len(inputs), max(_MAX_SAMPLES, 3 * len(units)))
    held = np.arange(len(rows)) // max(len(rows) // 120, 1) % 6 == 3  # in runs, as neighbors are near copies
    if held.sum() < 2:
        return units
    held_inputs = inputs[rows[held]]
    held_targets = targets[rows[held]]
    rows = rows[~held]
    best = units
    least_error = np.inf
    stale_trials = 0

    def monitor(trial: Trial) -> int:
        nonlocal best, least_error, stale_trials
        error = np.mean((trial.units.activations(held_inputs) @ trial.weights - held_targets) ** 2)
        if error < least_error:
            best = trial.units
            least_error = error
            stale_trials = 0
        else:
            stale_trials += 1
        return stale_trials

    # Second-order steps end at about half the error, but cost the square of the number of parameters.
    parameters = len(units) * (inputs.shape[1] + 2)
    if (steps := _WORK_BUDGET / (parameters**2 * (len(rows) + parameters))) >= 20:
        _levenberg_marquardt(units, inputs[rows], targets[rows], tune_widths, int(min(steps, 60)), monitor)
    else:
        steps = _WORK_BUDGET / (len(rows) * len(units) * (len(units) / 4 + 2 * inputs.shape[1] + 20))
        _lbfgs(units, inputs[rows], targets[rows], tune_widths, int(np.clip(steps, 10, 300)), monitor)
    return best


def _damped_cholesky(gram: Floats, damping: float) -> Floats:
    """Return the upper Cholesky factor of gram + damping * I.

    LAPACK is called directly: on matrices this small, SciPy's checks would cost more than its work.
    """
    damped = gram.copy()
    damped.flat[:: len(gram) + 1] += damping + _ROUNDING * gram.diagonal()
    factor, failed = dpotrf(damped.T, overwrite_a=True, clean=False)
    if failed:
        raise LinAlgError("the matrix is not positive definite")
    return np.asarray(factor)


def _solve_damped(gram: Floats, damping: float, right: Floats) -> Floats:
    solution: Floats = dpotrs(_damped_cholesky(gram, damping), right)[0]
    return solution


def _levenberg_marquardt(
    units: Units, inputs: Floats, targets: Floats, tune_widths: bool, steps: int, monitor: EarlyStopping
) -> None:
    """Levenberg-Marquardt over centers (in units of their width) and log widths.

    The weights are eliminated from each step, so a step costs the same however many outputs there are.
    """
    trial = Trial.of(units, inputs, targets)
    count = len(units)
    ridge = _RIDGE * len(targets)
    damping = trial.error
    per_unit = inputs.shape[1] + 1
    jacobian = np.empty((len(inputs), per_unit + 1, count))  # of each unit's activation, and the activation itself
    # Offsets are worked out axis by axis, in long runs of memory: a row of the Jacobian has only a few units.
    repeated_inputs = np.repeat(inputs.T[:, :, None], count, axis=2)
    offsets = np.empty(repeated_inputs.shape)
    parts = jacobian.transpose(1, 0, 2)
    for _ in range(steps):
        if monitor(trial) > 10:
            return
        units = trial.units
        np.subtract(repeated_inputs, np.ascontiguousarray(units.centers.T)[:, None], out=offsets)
        offsets /= units.widths
        parts[0] = trial.design
        parts[-1] = np.einsum("aij,aij->ij", offsets, offsets) * tune_widths * trial.design
        offsets *= trial.design
        parts[1:-1] = offsets
        flat = jacobian.reshape(len(inputs), -1)
        weights = np.tile(trial.weights, (per_unit, 1))
        gram = flat.T @ flat
        gradient = ((flat.T @ trial.residual)[count:] * weights).sum(axis=1)
        absorbed = dtrtrs(_damped_cholesky(gram[:count, :count], ridge), gram[:count, count:], trans=1)[0]
        moving = gram[count:, count:]
        moving.flat[:: len(moving) + 1] *= 1 + _ROUNDING
        curvature = (moving - absorbed.T @ absorbed) * (weights @ weights.T)
        for _ in range(8):
            try:
                step = _solve_damped(curvature, damping, gradient).reshape(per_unit, count)
            except LinAlgError:  # the subtraction's rounding outweighs the damping
                damping *= 100
                continue
            centers = units.centers + (step[:-1] * units.widths).T
            widths = units.widths * np.exp(step[-1].clip(-1, 1))
            moved = Trial.of(Units(centers, widths), inputs, targets)
            if moved.error < trial.error:
                trial = moved
                damping = damping / 3
                break
            damping *= 4
        else:
            return
    monitor(trial)


def _lbfgs(
    units: Units, inputs: Floats, targets: Floats, tune_widths: bool, steps: int, monitor: EarlyStopping
) -> None:
    from scipy.optimize import OptimizeResult, minimize  # 11 MB, which only large networks need

    size = units.centers.size
    stale = 0

    def objective(vector: Floats) -> tuple[float, Floats]:
        nonlocal stale
        widths = units.widths * np.exp(vector[size:].clip(-6, 6))
        trial = Trial.of(Units(vector[:size].reshape(units.centers.shape).copy(), widths), inputs, targets)
        stale = monitor(trial)
        by_center, by_width = trial.slopes(inputs)
        return np.log(trial.error), np.concatenate([by_center.ravel(), by_width * tune_widths])

    def stop_when_stale(intermediate_result: OptimizeResult) -> None:
        if stale > 40:
            raise StopIteration

    start = np.concatenate([units.centers.ravel(), np.zeros(len(units))])
    minimize(objective, start, jac=True, method="L-BFGS-B", callback=stop_when_stale, options={"maxfun": steps})
