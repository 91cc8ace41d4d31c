"""The Gaussian network: f(x) = sum_j w_j exp(-|x - v_j|² / (2 sigma_j²))."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Floats, spread_evenly
from rbfcast.kernels import gaussian_matrix

_CHUNK_CELLS = 2_000_000  # of a design matrix held at once
_RIDGES = 10.0 ** np.arange(-14, -1)  # relative to the Gram matrix's largest eigenvalue


@dataclass(frozen=True, eq=False)
class Units:
    """A hidden layer: centers of shape (units, inputs) and widths of shape (units,)."""

    centers: Floats
    widths: Floats

    def __post_init__(self) -> None:
        if self.centers.ndim != 2 or self.widths.shape != (len(self.centers),):
            raise ValueError("each center needs one width")

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def rates(self) -> Floats:
        return -0.5 / self.widths**2

    def activations(self, inputs: Floats) -> Floats:
        """The design matrix, of shape (samples, units)."""
        return gaussian_matrix(np.ascontiguousarray(inputs), np.ascontiguousarray(self.centers.T), self.rates)

    def chunks(self, samples: int) -> list[slice]:
        """Row ranges whose design matrices are small enough to hold."""
        rows = max(_CHUNK_CELLS // max(len(self), 1), 256)
        return [slice(start, start + rows) for start in range(0, samples, rows)]


@dataclass(frozen=True, eq=False)
class Network:
    units: Units
    weights: Floats

    def __call__(self, inputs: Floats) -> Floats:
        parts = [self.units.activations(inputs[rows]) @ self.weights for rows in self.units.chunks(len(inputs))]
        return np.concatenate(parts)


def solve_weights(units: Units, inputs: Floats, targets: Floats) -> tuple[Network, float]:
    """Ridge regression of the targets on the units, with the ridge that is best by leave-one-out.

    Returns the network and its leave-one-out mean squared error. Memory does not grow with the samples.
    """
    gram, moments = np.zeros((len(units), len(units))), np.zeros(len(units))
    for rows in units.chunks(len(inputs)):
        design = units.activations(inputs[rows])
        gram += design.T @ design
        moments += targets[rows] @ design
    eigenvalues, vectors = np.linalg.eigh(gram)
    inverses = 1 / (np.maximum(eigenvalues, 0)[:, None] + _RIDGES * max(eigenvalues[-1], 1e-12))
    rotated_weights = inverses * (moments @ vectors)[:, None]

    judges = spread_evenly(len(inputs), 3000)
    rotated = units.activations(inputs[judges]) @ vectors
    leverages = np.minimum(rotated**2 @ inverses, 1 - 1e-9)
    errors = np.mean(((targets[judges, None] - rotated @ rotated_weights) / (1 - leverages)) ** 2, axis=0)
    best = errors.argmin()
    return Network(units, vectors @ rotated_weights[:, best]), float(errors[best])
