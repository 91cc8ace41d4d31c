"""Orthogonal least squares (Chen, Cowan and Grant): pick centers one at a time by the fall in error."""

import math

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled, spread_evenly
from rbfcast.core.options import FitOptions
from rbfcast.rbf.centers.placement import MOST_UNASKED_CENTERS, Placement, scaled
from rbfcast.rbf.network import Units, activations_by_unit

_MAX_SAMPLES = 3000
_MAX_CANDIDATES = 1000
_RANK_TOLERANCE = 1e-13  # a column with less than this share of its energy left is rounding error


def forward_selection(design: Floats, targets: Floats, *, most: int, goal: float = 0) -> tuple[Integers, Floats]:
    """Return the columns of `design` that OLS chooses, in order, and the mean squared error left after each.

    Each step takes the column whose part orthogonal to those already chosen has the largest absolute
    cosine with the residual; with several targets, the largest sum of squares of those.
    It stops at `most`, at the `goal`, or when no independent column is left.
    """
    most = min(most, *design.shape)
    columns = np.ascontiguousarray(design.T)
    basis = np.empty((most, len(targets)))
    projections = np.empty((most, len(columns)))  # of each column on each vector of the basis
    residuals = np.array(targets.T, order="C")
    energy = np.einsum("ij,ij->i", columns, columns)
    products = residuals @ columns.T
    floor = _RANK_TOLERANCE * energy
    chosen: list[int] = []
    errors: list[float] = []
    while (count := len(chosen)) < most and (best := _best_column(products, energy, floor)) >= 0:
        earlier = basis[:count]
        direction = columns[best] - projections[:count, best].dot(earlier)
        # One pass of Gram-Schmidt leaves nearly parallel columns far from orthogonal.
        direction -= earlier.dot(direction).dot(earlier)
        direction = np.divide(direction, math.sqrt(direction.dot(direction)), out=basis[count])
        columns.dot(direction, out=projections[count])
        _project_out(direction, residuals.dot(direction), projections[count], residuals, products, energy)
        energy[best] = 0
        chosen.append(best)
        errors.append(float(np.vdot(residuals, residuals)) / targets.size)
        if errors[-1] <= goal:
            break
    return np.array(chosen), np.array(errors)


@compiled
def _best_column(products: Floats, energy: Floats, floor: Floats) -> int:
    """Return the column that would lower the error most, or -1 if none has energy above its floor."""
    best = -1
    largest = -1.0
    for column in range(len(energy)):
        square = 0.0
        for target in range(len(products)):
            square += products[target, column] * products[target, column]
        if energy[column] > floor[column] and square / energy[column] > largest:
            best = column
            largest = square / energy[column]
    return best


@compiled
def _project_out(
    direction: Floats, steps: Floats, projections: Floats, residuals: Floats, products: Floats, energy: Floats
) -> None:
    """Take a unit vector out of the residuals, their products with the columns, and the columns' energy, in place.

    `steps` and `projections` are the vector's products with the residuals and with the columns.
    """
    for target in range(len(steps)):
        step = steps[target]
        for sample in range(len(direction)):
            residuals[target, sample] -= step * direction[sample]
        for column in range(len(energy)):
            products[target, column] -= step * projections[column]
    for column in range(len(energy)):
        energy[column] -= projections[column] * projections[column]


def select_from(candidates: Floats, inputs: Floats, targets: Floats, options: FitOptions) -> Placement:
    """Place the units by OLS over `candidates`, all of one width: a third of the inputs' radius of gyration."""
    rows = spread_evenly(len(inputs), max(_MAX_SAMPLES, 2 * (options.centers or 0)))
    inputs, targets = inputs[rows], targets[rows]
    width = options.width or max(float(np.sqrt(inputs.var(axis=0).sum())) / 3, 1e-3)
    offered = scaled(candidates, width, options)

    def select(factor: float) -> Units:
        units = offered(factor)
        most = options.centers or MOST_UNASKED_CENTERS
        goal = options.error_goal or 0
        chosen, errors = forward_selection(activations_by_unit(units, inputs).T, targets, most=most, goal=goal)
        if options.centers is None and options.error_goal is None:
            # With nothing to aim at, stop where further units fit only noise (generalized cross-validation).
            freedom = np.maximum(1 - np.arange(1, len(chosen) + 1) / len(targets), 1e-9)
            chosen = chosen[: np.argmin(errors / freedom**2) + 1]
        return Units(units.centers[chosen], units.widths[chosen])

    return select


def place(inputs: Floats, targets: Floats, options: FitOptions, _: np.random.Generator) -> Placement:
    """Place the units by OLS with every sample as a candidate or, on a long series, an even spread of them."""
    candidates = inputs[spread_evenly(len(inputs), max(_MAX_CANDIDATES, options.centers or 0))]
    return select_from(candidates, inputs, targets, options)
