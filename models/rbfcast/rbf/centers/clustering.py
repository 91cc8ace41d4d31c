"""K-means clustering in which each cluster may multiply its squared distances by a penalty."""

from collections.abc import Callable

import numpy as np

from rbfcast.core.arrays import Floats, Integers, compiled, spread_evenly
from rbfcast.rbf.kernels import squared_distances

Penalize = Callable[[Floats, Floats], Floats]
"""Maps the centers, and each cluster's mean distance from its center, to one penalty per cluster."""

_MAX_ITERATIONS = 25  # changing penalties can make the assignment cycle instead of settling
_MAX_POINTS = 10_000


def cluster(points: Floats, centers: Floats, penalize: Penalize | None = None) -> tuple[Floats, Floats]:
    """Return the centers, of shape (clusters, dimensions), and their penalties, starting from `centers`.

    Lloyd's algorithm: a point joins the center with the least penalty * distance². Empty clusters are dropped.
    """
    points = np.ascontiguousarray(points[spread_evenly(len(points), max(_MAX_POINTS, 5 * len(centers)))])
    columns = np.ascontiguousarray(points.T)
    centers = np.ascontiguousarray(centers)
    penalties = np.ones(len(centers))
    tolerance = 1e-4 * columns.var(axis=1).mean()
    labels = np.empty(len(points), np.int64)
    for _ in range(_MAX_ITERATIONS):
        previous = centers
        _assign(columns, centers, penalties, labels)
        sizes = np.bincount(labels, minlength=len(centers))
        scatter = np.zeros(len(centers))
        centers = np.zeros(centers.shape)
        _recenter(points, labels, sizes, centers, scatter)
        if np.count_nonzero(sizes) < len(sizes):
            centers, scatter = centers[sizes > 0], scatter[sizes > 0]
        penalties = np.ones(len(centers)) if penalize is None else penalize(centers, scatter)
        if len(centers) == len(previous) and np.vdot(moves := centers - previous, moves) <= tolerance:
            break
    return centers, penalties


@compiled
def _assign(columns: Floats, centers: Floats, penalties: Floats, labels: Integers) -> None:
    """Fill `labels` with the center that has the least penalty * distance², for each point in `columns`.

    The inner loops run over the points, which are many enough to fill the processor's vector units.
    """
    squares = np.empty(len(labels))
    least = np.empty(len(labels))
    for row in range(len(labels)):
        labels[row] = 0
        least[row] = np.inf
    for label in range(len(centers)):
        squared_distances(centers[label], columns, squares)
        penalty = penalties[label]
        for row in range(len(labels)):
            cost = squares[row] * penalty
            labels[row] = label if cost < least[row] else labels[row]
            least[row] = min(least[row], cost)


@compiled
def _recenter(points: Floats, labels: Integers, sizes: Integers, centers: Floats, scatter: Floats) -> None:
    """Fill `centers` with each cluster's mean, and `scatter` with its mean distance from that. Both start at 0."""
    for row in range(len(labels)):
        label = np.uint64(labels[row])  # An unsigned index needs no test for counting from the end.
        for axis in range(points.shape[1]):
            centers[label, axis] += points[row, axis]
    for cluster_number in range(len(sizes)):
        for axis in range(points.shape[1]):
            centers[cluster_number, axis] /= max(sizes[cluster_number], 1)
    for row in range(len(labels)):
        square = 0.0
        label = np.uint64(labels[row])
        for axis in range(points.shape[1]):
            square += (points[row, axis] - centers[label, axis]) ** 2
        scatter[label] += np.sqrt(square) / sizes[label]
