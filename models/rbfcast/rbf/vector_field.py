"""Polynomial vector fields, dx/dt = f(x), and their integration by fourth-order Runge-Kutta.

Time is in steps of the series, and states are in standard deviations.
"""

from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled
from rbfcast.rbf.network import Network

MAX_STATE = 30.0  # at which a field that runs away is stopped
_STAGE_TIMES = (0.5, 0.5, 1.0, 0.0)  # of the next stage, as a share of the step
_STAGE_WEIGHTS = (1 / 6, 1 / 3, 1 / 3, 1 / 6)


class VectorField(NamedTuple):
    """A network of flat units, laid out for compiled loops. Each monomial is an earlier one times a variable."""

    parents: Integers  # (terms,): that earlier monomial
    factors: Integers  # (terms,): that variable
    weights: Floats  # (variables, terms)
    derivatives: Floats  # (variables * variables, lower terms): the weights of the Jacobian's entries
    substeps: int  # of Runge-Kutta in one step

    @classmethod
    def of(cls, network: Network, substeps: int) -> "VectorField":
        """Lay out a network whose units are `polynomials.monomials`."""
        exponents = network.units.centers.astype(np.int64)
        size = exponents.shape[1]
        lowered = exponents[:, None] - np.eye(size, dtype=np.int64)
        is_derivative = (lowered[:, :, None] == exponents).all(axis=3)  # (term, variable, lower term)
        factors = exponents.argmax(axis=1)
        parents = is_derivative[np.arange(len(exponents)), factors].argmax(axis=1)
        slopes = (is_derivative * exponents[..., None])[..., : parents.max() + 1]
        derivatives = (network.weights.T @ slopes.reshape(len(slopes), -1)).reshape(size * size, -1)
        return cls(parents, factors, np.ascontiguousarray(network.weights.T), derivatives, substeps)


@compiled
def runge_kutta(field: VectorField, state: Floats, monomials: Floats, work: Floats) -> None:
    """Advance `state` by one substep, and fill `monomials` with their values at its middle.

    `work` is scratch space of shape (3, terms).
    """
    parents, factors, weights, _, substeps = field
    size, terms = weights.shape
    length = 1 / substeps
    for variable in range(size):
        work[0, variable] = state[variable]  # where the substep starts
        work[1, variable] = state[variable]  # where the stage looks
    work[2, 0] = 1.0
    for stage in range(4):
        for term in range(1, terms):
            work[2, term] = work[2, parents[term]] * work[1, factors[term]]
        for variable in range(size):
            change = 0.0
            for term in range(terms):
                change += weights[variable, term] * work[2, term]
            change *= length
            work[1, variable] = work[0, variable] + _STAGE_TIMES[stage] * change
            state[variable] += _STAGE_WEIGHTS[stage] * change
        if stage == 1:
            for term in range(terms):
                monomials[term] = work[2, term] / 2
        if stage == 2:
            for term in range(terms):
                monomials[term] += work[2, term] / 2
    for variable in range(size):
        if not abs(state[variable]) < MAX_STATE:  # NaN too
            state[variable] = MAX_STATE if state[variable] > 0 else -MAX_STATE


@compiled
def multiply(left: Floats, right: Floats, out: Floats) -> None:
    """Fill `out` with the product of two small square matrices, for which a call to BLAS would cost more."""
    size = len(left)
    for row in range(size):
        for column in range(size):
            total = 0.0
            for inner in range(size):
                total += left[row, inner] * right[inner, column]
            out[row, column] = total


@compiled
def half_propagator(field: VectorField, monomials: Floats, out: Floats, jacobian: Floats, square: Floats) -> None:
    """Fill `out` with the matrix that carries a small error over half a substep. The last two are scratch space.

    It is the exponential of the Jacobian at these monomials, to third order.
    """
    size = len(out)
    derivatives = field.derivatives
    length = 0.5 / field.substeps
    for row in range(size):
        for column in range(size):
            total = 0.0
            for term in range(derivatives.shape[1]):
                total += derivatives[row * size + column, term] * monomials[term]
            jacobian[row, column] = total * length
    multiply(jacobian, jacobian, square)
    multiply(jacobian, square, out)
    for row in range(size):
        for column in range(size):
            out[row, column] = jacobian[row, column] + square[row, column] / 2 + out[row, column] / 6
        out[row, row] += 1.0
