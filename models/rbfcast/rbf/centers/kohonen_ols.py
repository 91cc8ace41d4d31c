"""Zheng's method: a Kohonen network proposes centers, and orthogonal least squares (OLS) selects from them.

1. Draw some samples at random as prototypes.
2. Train them by competitive learning: Kohonen's self-organizing map, in which only the winner moves.
3. Select centers of one fixed width from the prototypes by OLS.

These are the steps of the paper's section 4. Its winner is the prototype with the largest inner product; here it is the
nearest one.
"""

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled, spread_evenly
from rbfcast.core.options import FitOptions
from rbfcast.rbf.centers.ols import select_from
from rbfcast.rbf.centers.placement import Placement
from rbfcast.rbf.kernels import squared_distances

# Zheng, sections 3 and 5.1.
PROTOTYPES = 50
FIRST_RATE = 0.3
LAST_RATE = 0.01

EPOCHS = 5

_MAX_SAMPLES = 10_000


@compiled
def compete(points: Floats, columns: Floats, order: Integers, rates: Floats) -> None:
    """Train the prototypes in place, by winner-takes-all learning: w += rate * (x - w) for the w nearest to x.

    `columns` holds the prototypes, with shape (dimensions, prototypes). Turn t presents `points[order[t]]` at
    `rates[t]`.
    """
    squares = np.empty(columns.shape[1])
    ranks = squares.view(np.int64)  # Squares rise with their bits, and the least of integers is found by vector units.
    for turn in range(len(order)):
        point = points[order[turn]]
        squared_distances(point, columns, squares)
        least = ranks[0]
        for column in range(len(ranks)):
            least = min(least, ranks[column])
        winner = len(ranks)
        for column in range(len(ranks)):
            winner = min(winner, column if ranks[column] == least else len(ranks))
        for axis in range(len(point)):
            columns[axis, winner] += rates[turn] * (point[axis] - columns[axis, winner])


def train_prototypes(inputs: Floats, options: FitOptions, random: np.random.Generator) -> Floats:
    """Return the Kohonen network's prototypes; shape (prototypes, dimensions).

    The learning rate falls geometrically, unless the user gives one.
    """
    count = min(options.prototypes or max(PROTOTYPES, 2 * (options.centers or 0)), len(inputs))
    points = np.ascontiguousarray(inputs[spread_evenly(len(inputs), max(_MAX_SAMPLES, 2 * count))])
    columns = np.ascontiguousarray(points[random.choice(len(points), count, replace=False)].T)
    order = np.concatenate([random.permutation(len(points)) for _ in range(options.epochs or EPOCHS)])
    fall = 0.0 if options.learning_rate else np.log(LAST_RATE / FIRST_RATE)
    rates = (options.learning_rate or FIRST_RATE) * np.exp(np.arange(len(order)) * (fall / max(len(order) - 1, 1)))
    compete(points, columns, order, rates)
    return columns.T


def place(inputs: Floats, targets: Floats, options: FitOptions, random: np.random.Generator) -> Placement:
    """Place the units at those of the trained prototypes that OLS selects."""
    return select_from(train_prototypes(inputs, options, random), inputs, targets, options)
