"""Networks that are solved and evaluated in double-double arithmetic.

Wide units on noise-free samples interpolate best with a ridge far below what float64 can resolve. Their weights are
then huge and cancel, so the responses, the weights and their sum all need the extra digits. Inputs stay floats.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.rbf.kernels import SHAPES, on_grid, precise_kernel_matrix, precise_outputs
from rbfcast.rbf.network import Network, Units, by_finite_differences
from rbfcast.rbf.precise_cholesky import factorize, substitute

PRECISE_SHAPES = ("rational", "multiquadric")  # that need no exponential
_NUDGE = 1e-7  # of the finite differences


@dataclass(frozen=True, eq=False)
class PreciseNetwork(Network):
    """A network each of whose weights is the sum of its entries in `weights` and in `low_weights`."""

    low_weights: Floats

    def __post_init__(self) -> None:
        if self.low_weights.shape != self.weights.shape or self.units.shape not in PRECISE_SHAPES:
            raise ValueError("a precise network's parts do not fit together")

    @classmethod
    def interpolating(cls, units: Units, targets: Floats, ridge: float) -> "PreciseNetwork":
        """Return the kernel ridge regression of `targets` on the centers. The ridge is raised if rounding needs it."""
        units = replace(units, centers=np.ascontiguousarray(on_grid(units.centers)))
        while not factorize(factor := precise_kernel_matrix(units.centers, *_layout(units)), ridge):
            if (ridge := 100 * ridge) > 1:
                raise ValueError("the centers are not finite")
        weights = np.zeros((targets.shape[1], 2, len(units)))
        weights[:, 0] = targets.T
        for pairs in weights:
            substitute(factor, pairs)
        return cls(units, weights[:, 0].T.copy(), weights[:, 1].T.copy())

    def __call__(self, inputs: Floats) -> Floats:
        return precise_outputs(np.ascontiguousarray(inputs), *_layout(self.units), self.pairs)

    def linearized(self, inputs: Floats) -> tuple[Floats, Floats]:
        return by_finite_differences(self, inputs, np.full(inputs.shape[1], _NUDGE))

    @cached_property
    def pairs(self) -> Floats:
        """The weights as compiled code reads them; shape (outputs, 2, units)."""
        return np.ascontiguousarray(np.stack([self.weights.T, self.low_weights.T], axis=1))


def _layout(units: Units) -> tuple[Floats, Floats, int, bool]:
    return np.ascontiguousarray(units.centers.T), units.rates, SHAPES.index(units.shape), units.odd
