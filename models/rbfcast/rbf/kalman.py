"""The extended Kalman filter of a polynomial vector field, of whose variables only the first few are measured.

Covariances are in units of the readings' noise variance, so that one `ratio` of process noise sets the gains.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, compiled
from rbfcast.rbf.vector_field import VectorField, half_propagator, multiply, runge_kutta

_BURN_IN, _BURN_IN_SHARE = 60, 7  # steps in which the filter finds the state, and at most one part in so many of a run
_UNKNOWN = 1e4  # the variance of a state that nothing is known of
_LOST = 1e9  # a variance beyond which the filter starts anew
# Linearized about a wrong state, a filter trusts that state too much. So its process noise starts high, and fades.
_FIRST_RATIO, _FADING = 1.0, 0.7


@dataclass(frozen=True, eq=False)
class Readings:
    """Standardized readings of one run or of several, end to end."""

    values: Floats  # (rows, measured), with NaN for gaps
    rows_into_run: Integers
    stride: int = 1  # rows that make a step of the usual size; more where the sampling is fine

    @classmethod
    def of(cls, values: Floats, rows_into_run: Integers, stride: int = 1) -> "Readings":
        """Return readings that may have been cut from within a run, which then starts with them."""
        return cls(values, np.minimum(rows_into_run, np.arange(len(values))), stride)

    def tail(self, steps: int) -> "Readings":
        rows = slice(-steps * self.stride, None)
        return Readings.of(self.values[rows], self.rows_into_run[rows], self.stride)

    @cached_property
    def ends(self) -> Flags:
        """Whether each row is the last of its run."""
        return np.append(np.diff(self.rows_into_run) <= 0, True)

    @cached_property
    def settled(self) -> Flags:
        """Whether a filter has had the time to find the state at each row."""
        return self.rows_into_run > min(_BURN_IN * self.stride, int(self.rows_into_run.max()) // _BURN_IN_SHARE)

    @cached_property
    def counted(self) -> Flags:
        """Whether each reading counts in the likelihood; shape (rows, measured)."""
        return np.asarray(self.settled[:, None] & ~np.isnan(self.values))


class Track(NamedTuple):
    """What the filter found at each row."""

    states: Floats  # (rows, variables), once the row has been read
    covariances: Floats  # (rows, variables, variables), likewise
    innovations: Floats  # (rows, measured): each reading less its forecast; NaN for a gap
    variances: Floats  # (rows, measured), of the innovations
    gains: Floats  # (rows, measured, variables)
    ratios: Floats  # (rows,): the process noise of the step after the row; infinite where it then started anew
    monomials: Floats  # (rows, substeps, terms), at the middle of each substep after the row
    propagators: Floats  # (rows, substeps, variables, variables), over half of each


def track(field: VectorField, readings: Readings, ratio: float, surprise: float) -> Track:
    """Filter the readings, run by run.

    An innovation beyond `surprise` times its relative deviation shows that the state is lost, and raises the process
    noise until it has been found again.
    """
    rows, measured = readings.values.shape
    size, terms = field.weights.shape
    found = Track(
        np.empty((rows, size)),
        np.empty((rows, size, size)),
        np.empty((rows, measured)),
        np.empty((rows, measured)),
        np.zeros((rows, measured, size)),
        np.empty(rows),
        np.empty((rows, field.substeps, terms)),
        np.empty((rows, field.substeps, size, size)),
    )
    _filter(
        field,
        np.ascontiguousarray(readings.values),
        readings.ends,
        _FADING ** (1 / readings.stride),
        ratio,
        surprise,
        found,
    )
    return found


@compiled
def _filter(
    field: VectorField, readings: Floats, ends: Flags, fading: float, least_ratio: float, surprise: float, found: Track
) -> None:
    states, covariances, innovations, variances, gains, ratios, monomials, propagators = found
    size, terms = field.weights.shape
    state = np.empty(size)
    covariance = np.empty((size, size))
    step = np.empty((size, size))
    spare = np.empty((size, size))
    work = np.empty((3, terms))
    ratio = np.inf
    for row in range(len(readings)):
        if ratio == np.inf:
            ratio = _FIRST_RATIO
            for first in range(size):
                state[first] = 0.0
                for second in range(size):
                    covariance[first, second] = _UNKNOWN if first == second else 0.0
        ratio *= fading
        for column in range(readings.shape[1]):
            innovation = readings[row, column] - state[column]
            variance = covariance[column, column] + 1
            innovations[row, column] = innovation
            variances[row, column] = variance
            if np.isnan(innovation):
                continue
            if innovation**2 > surprise**2 * variance:
                ratio = _FIRST_RATIO
            for first in range(size):
                gains[row, column, first] = covariance[first, column] / variance
                state[first] += gains[row, column, first] * innovation
            for first in range(size):
                for second in range(size):
                    covariance[first, second] -= gains[row, column, first] * gains[row, column, second] * variance
        for first in range(size):
            states[row, first] = state[first]
            for second in range(size):
                covariances[row, first, second] = covariance[first, second]
        ratio = max(ratio, least_ratio)
        for substep in range(field.substeps):
            middle = monomials[row, substep]
            half = propagators[row, substep]
            runge_kutta(field, state, middle, work)
            half_propagator(field, middle, half, step, spare)
            multiply(half, half, step)
            _carry(covariance, step, spare)
        for first in range(size):
            covariance[first, first] += ratio
            if not 0 < covariance[first, first] < _LOST:
                ratio = np.inf
        if ends[row]:
            ratio = np.inf
        ratios[row] = ratio


@compiled
def _carry(covariance: Floats, step: Floats, spare: Floats) -> None:
    """Replace a covariance P by J P Jᵀ, where J is `step`."""
    multiply(step, covariance, spare)
    for row in range(len(step)):
        for column in range(row + 1):
            total = 0.0
            for inner in range(len(step)):
                total += spare[row, inner] * step[column, inner]
            covariance[row, column] = total
            covariance[column, row] = total


@compiled
def smoothed_states(found: Track) -> Floats:
    """Return the likeliest state at each row, given the later readings too (the Bryson-Frazier smoother)."""
    states, covariances, innovations, variances, gains, ratios, _, propagators = found
    rows, measured, size = gains.shape
    out = np.empty((rows, size))
    pull = np.empty(size)  # the gradient of the later readings' log-likelihood by the state
    carried = np.empty(size)
    for row in range(rows - 1, -1, -1):
        if row == rows - 1 or ratios[row] == np.inf:
            for variable in range(size):
                pull[variable] = 0.0
        for half in range(2 * propagators.shape[1] - 1, -1, -1):
            for variable in range(size):
                carried[variable] = 0.0
                for other in range(size):
                    carried[variable] += propagators[row, half // 2, other, variable] * pull[other]
            pull, carried = carried, pull
        for variable in range(size):
            out[row, variable] = states[row, variable]
            for other in range(size):
                out[row, variable] += covariances[row, variable, other] * pull[other]
        for column in range(measured - 1, -1, -1):
            if not np.isnan(innovations[row, column]):
                change = innovations[row, column] / variances[row, column]
                for variable in range(size):
                    change -= gains[row, column, variable] * pull[variable]
                pull[column] += change
    return out


@compiled
def sensitivities(found: Track) -> Floats:
    """Return the gradient of each reading's forecast by the field's weights, with the gains held fixed.

    Its shape is (rows, measured, variables * terms).
    """
    _, _, _, _, gains, ratios, monomials, propagators = found
    rows, measured, size = gains.shape
    _, substeps, terms = monomials.shape
    count = size * terms
    out = np.empty((rows, measured, count))
    now = np.empty((size, count))
    after = np.empty((size, count))
    step = np.empty((size, size))
    for row in range(rows):
        if row == 0 or ratios[row - 1] == np.inf:
            for variable in range(size):
                for weight in range(count):
                    now[variable, weight] = 0.0
        for column in range(measured):
            for weight in range(count):
                out[row, column, weight] = now[column, weight]
            for variable in range(size):
                gain = gains[row, column, variable]
                for weight in range(count):
                    now[variable, weight] -= gain * out[row, column, weight]
        for substep in range(substeps):
            half = propagators[row, substep]
            multiply(half, half, step)
            for variable in range(size):
                for other in range(size):
                    carried = half[variable, other] / substeps
                    for term in range(terms):
                        after[variable, other * terms + term] = carried * monomials[row, substep, term]
                for other in range(size):
                    slope = step[variable, other]
                    for weight in range(count):
                        after[variable, weight] += slope * now[other, weight]
            now, after = after, now
    return out
