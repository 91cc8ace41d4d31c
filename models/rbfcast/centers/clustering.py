"""K-means in which each cluster may weigh distances by a penalty of its own."""

from collections.abc import Callable

import numpy as np

from rbfcast.arrays import Floats, spread_evenly
from rbfcast.kernels import nearest

Penalize = Callable[[Floats, Floats], Floats]
"""Each cluster's penalty, from the centers and the mean distance of each one's points."""

_ROUNDS = 30  # changing penalties can make the assignment cycle instead of settling
_SAMPLE = 10_000


def cluster(points: Floats, centers: Floats, penalize: Penalize | None = None) -> tuple[Floats, Floats]:
    """Lloyd's rounds: a point joins the center with the least penalty * distance². Empty clusters go.

    Returns the centers and their penalties.
    """
    points = np.ascontiguousarray(points[spread_evenly(len(points), max(_SAMPLE, 5 * len(centers)))])
    penalties, settled = np.ones(len(centers)), 1e-4 * points.var(axis=0).mean()
    for _ in range(_ROUNDS):
        owners, _ = nearest(points, np.ascontiguousarray(centers.T), penalties)
        sizes = np.bincount(owners, minlength=len(centers))
        owners, sizes = (np.cumsum(sizes > 0) - 1)[owners], sizes[sizes > 0]
        before = centers
        centers = np.column_stack([np.bincount(owners, axis) for axis in points.T]) / sizes[:, None]
        penalties = np.ones(len(centers))
        if penalize is not None:
            offsets = points - centers[owners]
            scatter = np.bincount(owners, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))) / sizes
            penalties = penalize(centers, scatter)
        if len(centers) == len(before) and np.sum((centers - before) ** 2) <= settled:
            break
    return centers, penalties
