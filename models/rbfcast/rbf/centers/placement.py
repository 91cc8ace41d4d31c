"""The signature that every method shares, and the rules for widths that several use."""

from collections.abc import Callable

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.core.options import FitOptions
from rbfcast.rbf.kernels import squared_distances
from rbfcast.rbf.network import Units

Placement = Callable[[float], Units]
"""A method's hidden layer for a given factor on its widths. Under OLS the width decides the centers too."""

Place = Callable[[Floats, Floats, FitOptions, np.random.Generator], Placement]
"""A method: from inputs (samples, dimension) and targets (samples, outputs), both scaled to [0, 1]."""

MOST_UNASKED_CENTERS = 300  # where a method's own stopping rule decides, as in many dimensions it may never stop


def scaled(centers: Floats, widths: Floats | float, options: FitOptions) -> Placement:
    """Return a placement with fixed centers, whose factor multiplies `widths`, or the user's `width` if given."""
    base_widths = np.full(len(centers), widths if options.width is None else options.width)
    return lambda factor: Units(centers, base_widths * factor)


def neighbor_widths(centers: Floats) -> Floats:
    """Return each center's mean distance to its two nearest neighbors; shape (centers,)."""
    if len(centers) == 1:
        return np.ones(1)
    widths: Floats = np.sort(distance_matrix(centers), axis=1)[:, 1:3].mean(axis=1)
    return widths.clip(1e-3)


def distance_matrix(centers: Floats) -> Floats:
    """Return the Euclidean distance between each two centers; shape (centers, centers)."""
    return np.sqrt(_squared_distance_matrix(np.ascontiguousarray(centers), np.ascontiguousarray(centers.T)))


@compiled
def _squared_distance_matrix(points: Floats, columns: Floats) -> Floats:
    squares = np.empty((len(points), len(points)))
    for row in range(len(points)):
        squared_distances(points[row], columns, squares[row])
    return squares
