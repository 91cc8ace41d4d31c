"""The signature that every method shares, and the rules for widths that several use."""

from collections.abc import Callable

import numpy as np

from rbfcast.core.arrays import Floats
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
    columns = np.ascontiguousarray(centers.T)
    squares = np.empty((len(centers), len(centers)))
    for center, row in zip(np.ascontiguousarray(centers), squares, strict=True):
        squared_distances(center, columns, row)
    widths: Floats = np.sqrt(np.sort(squares, axis=1)[:, 1:3]).mean(axis=1)
    return widths.clip(1e-3)
