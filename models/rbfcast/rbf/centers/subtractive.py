"""Chiu's subtractive clustering, which gives k-means its number of centers and their starting places."""

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.options import FitOptions
from rbfcast.rbf.centers.placement import MOST_UNASKED_CENTERS
from rbfcast.rbf.kernels import GAUSSIAN, activate, activation_matrix

# Zhang and Hu, section 5.1.
RADIUS = 0.3
SQUASH = 0.7
STOP_RATIO = 0.275

_BLOCK = 32  # points whose densities are summed at once
_MAX_POINTS = 1000  # densities cost the square of this. Where they need not set the count, half as many will do


def subtractive_centers(points: Floats, *, radius: float, squash: float, stop_ratio: float, most: int) -> Floats:
    """Return the points that subtractive clustering picks as centers; shape (centers, dimensions).

    Take the densest point, subtract its influence, and repeat until the best density has fallen enough.

    Density is sum_j exp(-4 |x - x_j|² / radius²); influence is the same with squash * radius.
    """
    points = np.ascontiguousarray(points)
    density = np.zeros(len(points))
    rates = np.full(len(points), -4 / radius**2)
    ones = np.ones(len(points))
    columns = np.ascontiguousarray(points.T)
    for start in range(0, len(points), _BLOCK):
        # Each pair is weighed once, for both its points: a block of them against itself and all the later ones.
        block = points[start : start + _BLOCK]
        later = np.ascontiguousarray(columns[:, start:])
        responses = activation_matrix(block, later, rates[start:], GAUSSIAN, False, False)
        density[start : start + _BLOCK] += responses @ ones[start:]
        density[start + _BLOCK :] += (ones[: len(block)] @ responses)[_BLOCK:]
    influence = np.empty(len(points))
    rates = np.full(len(points), -4 / (squash * radius) ** 2)
    least_density = stop_ratio * density.max()
    chosen: list[int] = []
    while len(chosen) < most and density[best := int(density.argmax())] > least_density:
        chosen.append(best)
        activate(points[best], columns, rates, GAUSSIAN, influence)
        density -= density[best] * influence
    return points[chosen]


def starting_centers(points: Floats, options: FitOptions) -> Floats:
    """Return the starting centers for k-means, by subtractive clustering under the user's options.

    Where `centers` asks for more than the paper's constants yield, those that the user left free give way.
    """
    sample_size = max(_MAX_POINTS // 2, 2 * options.centers) if options.centers else _MAX_POINTS
    points = np.ascontiguousarray(points[spread_evenly(len(points), sample_size)])
    radius = options.radius or RADIUS
    stop_ratio = options.stop_ratio or STOP_RATIO
    for _ in range(8):
        centers = subtractive_centers(
            points,
            radius=radius,
            squash=options.squash or SQUASH,
            stop_ratio=stop_ratio,
            most=options.centers or MOST_UNASKED_CENTERS,
        )
        if options.centers in (None, len(centers)) or (options.radius and options.stop_ratio):
            break
        # One dense spot, such as a rest state, dwarfs the others at any radius: so the ratio falls too.
        radius = options.radius or 0.7 * radius
        stop_ratio = options.stop_ratio or 0.4 * stop_ratio
    return centers
