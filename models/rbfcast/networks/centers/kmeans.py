"""IC-E, Zhang and Hu's baseline: Euclidean k-means on the inputs alone."""

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.networks.centers.clustering import cluster
from rbfcast.networks.centers.placement import Placement, neighbor_widths, scaled
from rbfcast.networks.centers.subtractive import starting_centers
from rbfcast.options import FitOptions


def place(inputs: Floats, _targets: Floats, options: FitOptions, _: np.random.Generator) -> Placement:
    centers, _penalties = cluster(inputs, starting_centers(inputs, options))
    return scaled(centers, neighbor_widths(centers), options)
