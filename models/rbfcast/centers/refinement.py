"""Gradient refinement of centers and widths, with the weights solved anew at every trial."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import OptimizeResult, minimize

from rbfcast.arrays import Floats, spread_evenly
from rbfcast.network import Units

_SAMPLE = 4000
_RIDGE = 1e-10  # per sample; keeps the weights from growing into large, cancelling pairs
_WORK = 4e9  # multiplications to spend, so that large networks take fewer steps, not more time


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
        design, ridge = units.activations(inputs), _RIDGE * len(targets)
        weights = _solve_damped(design.T @ design, ridge, targets @ design)
        residual = targets - design @ weights
        return cls(units, design, weights, residual, float(residual @ residual + ridge * weights @ weights) + 1e-30)

    def slopes(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Of log(error), by center and by log width.

        The weights are at a minimum, so their own change adds nothing (variable projection).
        """
        # Sums over the samples of residual * activation * (x, |x|², 1), from which both slopes follow.
        features = np.column_stack([inputs, np.einsum("ij,ij->i", inputs, inputs), np.ones(len(inputs))])
        sums = self.design.T @ (features * self.residual[:, None])
        first, second, total, centers = sums[:, :-2], sums[:, -2], sums[:, -1], self.units.centers
        factor = -2 * self.weights / (self.error * self.units.widths**2)
        squares = second - 2 * (first * centers).sum(axis=1) + total * (centers**2).sum(axis=1)
        return factor[:, None] * (first - total[:, None] * centers), factor * squares


Watch = Callable[[Trial], int]
"""Notes a trial, and says how many have passed since the best one."""


def refine(units: Units, inputs: Floats, targets: Floats, *, tune_widths: bool) -> Units:
    """Descend on five sixths of the samples, and keep the step with the least error on the rest."""
    rows = spread_evenly(len(inputs), max(_SAMPLE, 3 * len(units)))
    held = np.arange(len(rows)) // max(len(rows) // 120, 1) % 6 == 3  # in runs, as neighbors are near copies
    if held.sum() < 2:
        return units
    held_inputs, held_targets, rows = inputs[rows[held]], targets[rows[held]], rows[~held]
    best, least, stale = units, np.inf, 0

    def watch(trial: Trial) -> int:
        nonlocal best, least, stale
        error = np.mean((trial.units.activations(held_inputs) @ trial.weights - held_targets) ** 2)
        best, least, stale = (trial.units, error, 0) if error < least else (best, least, stale + 1)
        return stale

    # Second-order steps end at about half the error, but cost the square of the number of parameters.
    parameters = len(units) * (inputs.shape[1] + 2)
    if (steps := _WORK / (parameters**2 * (len(rows) + parameters))) >= 20:
        _marquardt(units, inputs[rows], targets[rows], tune_widths, int(min(steps, 60)), watch)
    else:
        steps = _WORK / (len(rows) * len(units) * (len(units) / 4 + 2 * inputs.shape[1] + 20))
        _lbfgs(units, inputs[rows], targets[rows], tune_widths, int(np.clip(steps, 10, 300)), watch)
    return best


def _solve_damped(gram: Floats, damping: Floats | float, right: Floats) -> Floats:
    damped = gram.copy()
    damped.flat[:: len(gram) + 1] += damping + 1e-13 * gram.diagonal()  # the last outweighs rounding
    solution: Floats = cho_solve(cho_factor(damped.T, overwrite_a=True, check_finite=False), right)
    return solution


def _marquardt(units: Units, inputs: Floats, targets: Floats, tune_widths: bool, steps: int, watch: Watch) -> None:
    """Levenberg-Marquardt over weights, centers (in units of their width) and log widths."""
    trial, count, ridge = Trial.of(units, inputs, targets), len(units), _RIDGE * len(targets)
    damping = trial.error
    jacobian = np.empty((len(inputs), inputs.shape[1] + 2, count))
    for _ in range(steps):
        if watch(trial) > 10:
            return
        units, offsets = trial.units, jacobian[:, 1:-1]
        np.subtract(inputs[:, :, None], units.centers.T, out=offsets)
        offsets /= units.widths
        jacobian[:, 0], jacobian[:, -1] = (
            trial.design,
            np.einsum("iaj,iaj->ij", offsets, offsets) * tune_widths,
        )
        jacobian[:, 1:] *= (trial.design * trial.weights)[:, None]
        flat = jacobian.reshape(len(inputs), -1)
        curvature, pull = flat.T @ flat, trial.residual @ flat
        pull[:count] -= ridge * trial.weights
        for _ in range(8):
            dampings = np.where(np.arange(len(pull)) < count, ridge, damping)
            step = _solve_damped(curvature, dampings, pull).reshape(-1, count)
            centers, widths = (
                units.centers + (step[1:-1] * units.widths).T,
                units.widths * np.exp(step[-1].clip(-1, 1)),
            )
            moved = Trial.of(Units(centers, widths), inputs, targets)
            if moved.error < trial.error:
                trial, damping = moved, damping / 3
                break
            damping *= 4
        else:
            return
    watch(trial)


def _lbfgs(units: Units, inputs: Floats, targets: Floats, tune_widths: bool, steps: int, watch: Watch) -> None:
    size, stale = units.centers.size, 0

    def objective(vector: Floats) -> tuple[float, Floats]:
        nonlocal stale
        widths = units.widths * np.exp(vector[size:].clip(-6, 6))
        trial = Trial.of(Units(vector[:size].reshape(units.centers.shape).copy(), widths), inputs, targets)
        stale, (by_center, by_width) = watch(trial), trial.slopes(inputs)
        return np.log(trial.error), np.concatenate([by_center.ravel(), by_width * tune_widths])

    def stop_when_stale(intermediate_result: OptimizeResult) -> None:
        if stale > 40:
            raise StopIteration

    start = np.concatenate([units.centers.ravel(), np.zeros(len(units))])
    minimize(objective, start, jac=True, method="L-BFGS-B", callback=stop_when_stale, options={"maxfun": steps})
