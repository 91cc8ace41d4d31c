"""The compiled recursion: networks, or a vector field, that are fed their own forecasts.

Both fill the NaNs of `paths` (origin, member, time, variable). `limits` (origin, 3, predicted) are the lowest and the
highest value, and how much both open with each step after the first `known` rows. `shocks` (origin, step, predicted)
are added to as many of those steps as they have.
"""

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled
from rbfcast.rbf import double_double
from rbfcast.rbf.kernels import dot, interquartile_mean, respond, respond_precisely
from rbfcast.rbf.vector_field import VectorField, runge_kutta


@compiled
def _is_unknown(paths: Floats, origin: int, time: int, predicted: int) -> bool:
    unknown = False
    for column in range(predicted):
        unknown |= np.isnan(paths[origin, 0, time, column])
    return unknown


@compiled
def _write(
    paths: Floats, origin: int, row: int, column: int, value: float, known: int, limits: Floats, shocks: Floats
) -> None:
    """Put a forecast into every member's path, with its shock and within its limits."""
    slack = limits[origin, 2, column] * max(row + 1 - known, 0)
    if 0 <= row - known < shocks.shape[1]:
        value += shocks[origin, row - known, column]
    if not value >= limits[origin, 0, column] - slack:  # NaN too
        value = limits[origin, 0, column] - slack
    for member in range(paths.shape[1]):
        paths[origin, member, row, column] = min(value, limits[origin, 1, column] + slack)


@compiled
def roll(
    paths: Floats, known: int, layouts: Integers, taps: Integers, numbers: Floats, limits: Floats, shocks: Floats
) -> None:
    """Forecast with the networks' interquartile mean. They are given as `Predictor.packed` lays them out."""
    origins, members, length, variables = paths.shape
    predicted = limits.shape[2]
    outputs = layouts[0, 5]
    most = 0
    for member in range(members):
        most = max(most, layouts[member, 0], layouts[member, 1], layouts[member, 2])
    state, point = np.empty(most), np.empty(most)
    hidden, spare = np.empty(2 * most), np.empty(2 * most)
    predictions = np.empty((outputs, members))
    cells = paths.reshape(origins, members, length * variables)
    for origin in range(origins):
        for time in range(length):
            if not _is_unknown(paths, origin, time, predicted):
                continue
            at = tap = 0
            for member in range(members):
                size, rank, count, shape, odd, _, precise = layouts[member]
                for entry in range(size):
                    value = cells[origin, member, time * variables + taps[tap + entry]]
                    state[entry] = (value - numbers[at + entry]) / numbers[at + size + entry]
                at = at + 2 * size
                tap = tap + size
                for axis in range(rank):
                    point[axis] = dot(state[:size], numbers[at : at + size])
                    at = at + size
                columns = numbers[at : at + rank * count].reshape(rank, count)
                at = at + rank * count
                rates = numbers[at : at + count]
                at = at + count
                if precise:
                    pairs = hidden[: 2 * count].reshape(2, count)
                    spare_pairs = spare[: 2 * count].reshape(2, count)
                    respond_precisely(point[:rank], columns, rates, shape, odd != 0, pairs, spare_pairs)
                else:
                    respond(point[:rank], columns, rates, shape, odd != 0, hidden[:count], spare)
                for output in range(outputs):
                    if precise:
                        weights = numbers[at : at + 2 * count].reshape(2, count)
                        total = double_double.dot(pairs, weights, spare_pairs).high
                        at = at + 2 * count
                    else:
                        total = dot(hidden[:count], numbers[at : at + count])
                        at = at + count
                    total += dot(state[:size], numbers[at : at + size]) + numbers[at + size]
                    predictions[output, member] = total * numbers[at + size + 1] + numbers[at + size + 2]
                    at = at + size + 3
            for output in range(min(outputs, (length - time) * predicted)):
                row = time + output // predicted
                column = output % predicted
                if np.isnan(paths[origin, 0, row, column]):
                    _write(paths, origin, row, column, interquartile_mean(predictions[output]), known, limits, shocks)


@compiled
def integrate(
    paths: Floats, known: int, field: VectorField, offset: Floats, scale: Floats, limits: Floats, shocks: Floats
) -> None:
    """Forecast by integrating a vector field, whose states are (value - offset) / scale."""
    size, terms = field.weights.shape
    state = np.empty(size)
    monomials = np.empty(terms)
    work = np.empty((3, terms))
    for origin in range(len(paths)):
        for time in range(1, paths.shape[2]):
            if not _is_unknown(paths, origin, time, size):
                continue
            for column in range(size):
                state[column] = (paths[origin, 0, time - 1, column] - offset[column]) / scale[column]
            for _ in range(field.substeps):
                runge_kutta(field, state, monomials, work)
            for column in range(size):
                if np.isnan(paths[origin, 0, time, column]):
                    _write(
                        paths,
                        origin,
                        time,
                        column,
                        state[column] * scale[column] + offset[column],
                        known,
                        limits,
                        shocks,
                    )
