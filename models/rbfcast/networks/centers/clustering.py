"""K-means in which each cluster may weigh distances by a penalty of its own."""

from collections.abc import Callable

import numpy as np

from rbfcast.arrays import Floats, Integers, compiled, spread_evenly
from rbfcast.networks.kernels import nearest

Penalize = Callable[[Floats, Floats], Floats]
"""Each cluster's penalty, from the centers and the mean distance of each one's points."""

_ROUNDS = 25  # changing penalties can make the assignment cycle instead of settling
_SAMPLE = 10_000


def cluster(points: Floats, centers: Floats, penalize: Penalize | None = None) -> tuple[Floats, Floats]:
    """Lloyd's rounds: a point joins the center with the least penalty * distance². Empty clusters go.

    Returns the centers and their penalties.
    """
    points = np.ascontiguousarray(points[spread_evenly(len(points), max(_SAMPLE, 5 * len(centers)))])
    penalties, settled = np.ones(len(centers)), 1e-4 * points.var(axis=0).mean()
    for _ in range(_ROUNDS):
        before, owners = centers, nearest(points, np.ascontiguousarray(centers.T), penalties)
        centers, scatter = _recenter(points, owners, len(centers))
        penalties = np.ones(len(centers)) if penalize is None else penalize(centers, scatter)
        if len(centers) == len(before) and np.sum((centers - before) ** 2) <= settled:
            break
    return centers, penalties


@compiled
def _recenter(points: Floats, owners: Integers, count: int) -> tuple[Floats, Floats]:
    """The mean of each cluster that has points, and their mean distance from it."""
    centers, sizes, scatter = np.zeros((count, points.shape[1])), np.zeros(count), np.zeros(count)
    for row, owner in enumerate(owners):
        sizes[owner] += 1
        for axis in range(points.shape[1]):
            centers[owner, axis] += points[row, axis]
    centers /= np.maximum(sizes, 1.0).reshape(count, 1)
    for row, owner in enumerate(owners):
        square = 0.0
        for axis in range(points.shape[1]):
            square += (points[row, axis] - centers[owner, axis]) ** 2
        scatter[owner] += np.sqrt(square) / sizes[owner]
    return centers[sizes > 0], scatter[sizes > 0]
