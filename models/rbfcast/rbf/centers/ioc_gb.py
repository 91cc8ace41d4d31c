"""Zhang and Hu's IOC-GB: input-output clustering under a Gaussian-based distance.

1. Join each input to its targets, so that the clusters reflect both (section 3.2).
2. Find the number of clusters and their starting centers by subtractive clustering (section 3.1).
3. Run k-means under the distance sqrt(1 - exp(-beta_j |x - v_j|²)), with a penalty beta_j for each cluster.
4. Take the input part of each cluster's center v_j as a unit's center, and 1 / beta_j as its width (section 4).
"""

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.core.options import FitOptions
from rbfcast.rbf.centers.clustering import cluster
from rbfcast.rbf.centers.placement import Placement, scaled
from rbfcast.rbf.centers.subtractive import starting_centers
from rbfcast.rbf.kernels import squared_distances


def fisher_penalties(centers: Floats, scatter: Floats) -> Floats:
    """Return each cluster's penalty beta_j, from Fisher's separability ratio; shape (clusters,).

    beta_j = max over l of |v_j - v_l| / (s_j + s_l), divided by the number of centers (equations 11-13). The scatter
    s_j is the mean distance of a cluster's points from its center.

    A cluster of one point has no scatter, which would make the ratio infinite: it counts as an average one.
    """
    has_scatter = scatter > 1e-9
    scattered = np.count_nonzero(has_scatter)
    if len(centers) == 1 or not scattered:
        return np.ones(len(centers))
    if scattered < len(centers):
        scatter = np.where(has_scatter, scatter, scatter[has_scatter].mean())
    return _greatest_ratios(np.ascontiguousarray(centers), np.ascontiguousarray(centers.T), scatter) / len(centers)


@compiled
def _greatest_ratios(centers: Floats, columns: Floats, scatter: Floats) -> Floats:
    """Return each cluster's greatest separability ratio, which is never 0. `columns` are the centers, transposed."""
    squares = np.empty(len(centers))
    ratios = np.empty(len(centers))
    for cluster_number in range(len(ratios)):
        ratios[cluster_number] = 1e-9
    for other in range(len(centers)):
        squared_distances(centers[other], columns, squares)
        for cluster_number in range(len(ratios)):
            ratio = np.sqrt(squares[cluster_number]) / (scatter[cluster_number] + scatter[other])
            ratios[cluster_number] = max(ratios[cluster_number], ratio)
    return ratios


def place(inputs: Floats, targets: Floats, options: FitOptions, _: np.random.Generator) -> Placement:
    """Place the units by IOC-GB.

    The distance sqrt(1 - exp(-beta_j |x - v_j|²)) rises with beta_j |x - v_j|², so k-means compares that.
    """
    joined = np.column_stack([inputs, targets])
    centers, penalties = cluster(joined, starting_centers(joined, options), fisher_penalties)
    return scaled(centers[:, : inputs.shape[1]], 1 / penalties, options)
