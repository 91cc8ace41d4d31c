"""The Gaussian network: f(x) = sum_j w_j exp(-|x - v_j|² / (2 sigma_j²))."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, compiled, spread_evenly
from rbfcast.rbf.kernels import MOST_DEGREE, SHAPES, activate, activation_matrix, activations_and_falloffs

_CHUNK_CELLS = 2_000_000  # of a design matrix held at once
_BLOCK_ROWS = 1024  # of one that is built unit by unit, and passed over once
_CACHED_ROWS = 128  # of one that is passed over several times, so that it stays in the processor's cache
_RIDGES = 10.0 ** np.arange(-14, -1)  # relative to the Gram matrix's largest eigenvalue


@dataclass(frozen=True, eq=False)
class Units:
    """A hidden layer: centers of shape (units, inputs) and widths of shape (units,).

    With q = |x - v|² / (2 width²), a unit's `shape` is one of:

    - `gaussian`: exp(-q);
    - `rational`: (1 + q/4)^-4, and `multiquadric`: (1 + 2q)^-1/2. Both are mixtures of Gaussians of many
      widths, so they follow dynamics that are sharp in one place and smooth in another;
    - `flat`: a monomial, whose exponents stand in the place of the center. Gaussians tend to these as they
      widen, long after their own matrix has drowned in rounding error.

    An `odd` unit responds with k(x) - k(-x), which builds in a sign symmetry.
    """

    centers: Floats
    widths: Floats
    shape: str = "gaussian"
    odd: bool = False

    def __post_init__(self) -> None:
        if self.centers.ndim != 2 or self.widths.shape != (len(self.centers),) or self.shape not in SHAPES:
            raise ValueError("each center needs one width and a known shape")
        if self.shape == "flat" and not ((self.centers >= 0) & (self.centers <= MOST_DEGREE)).all():
            raise ValueError("an exponent is out of range")

    def __len__(self) -> int:
        return len(self.widths)

    @property
    def rates(self) -> Floats:
        """The factor -1 / (2 width²) on each unit's squared distance."""
        return -0.5 / self.widths**2

    def activations(self, inputs: Floats, *, lower: bool = False) -> Floats:
        """Return the design matrix, of shape (samples, units). `lower` skips the upper triangle of a symmetric one."""
        points = np.ascontiguousarray(inputs)
        columns = np.ascontiguousarray(self.centers.T)
        return activation_matrix(points, columns, self.rates, SHAPES.index(self.shape), self.odd, lower)

    def chunks(self, samples: int) -> list[slice]:
        """Return row ranges whose design matrices are small enough to hold in memory."""
        rows = max(_CHUNK_CELLS // max(len(self), 1), 256)
        return [slice(start, start + rows) for start in range(0, samples, rows)]


@dataclass(frozen=True, eq=False)
class Network:
    """An RBF network: its hidden units, and their weights of shape (units, outputs)."""

    units: Units
    weights: Floats

    def __call__(self, inputs: Floats) -> Floats:
        """Map inputs of shape (samples, inputs) to outputs of shape (samples, outputs)."""
        parts = [self.units.activations(inputs[rows]) @ self.weights for rows in self.units.chunks(len(inputs))]
        return np.concatenate(parts)

    def in_blocks(self, inputs: Floats) -> Floats:
        """Return the outputs of very many samples, in blocks whose responses stay in the processor's cache."""
        blocks = (inputs[start : start + _BLOCK_ROWS] for start in range(0, len(inputs), _BLOCK_ROWS))
        return np.concatenate([activations_by_unit(self.units, block).T @ self.weights for block in blocks])

    def slopes(self, inputs: Floats) -> Floats:
        """Return the gradient of each output at each input; shape (samples, outputs, inputs)."""
        return self.linearized(inputs)[1]

    def linearized(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Return the outputs and the `slopes`, from one pass over the units."""
        units = self.units
        if units.shape == "flat" or not len(units):
            return self(inputs), self._monomial_slopes(inputs)
        augmented = np.column_stack([units.centers, np.ones(len(units))])
        scaled_weights = self.weights / units.widths[:, None] ** 2
        weighted_centers = (augmented[:, None] * scaled_weights[:, :, None]).reshape(len(units), -1)
        layer = np.ascontiguousarray(units.centers.T), units.rates, SHAPES.index(units.shape)
        outputs = np.zeros((len(inputs), self.weights.shape[1]))
        slopes = np.zeros((*outputs.shape, inputs.shape[1]))
        for rows in (slice(start, start + _CACHED_ROWS) for start in range(0, len(inputs), _CACHED_ROWS)):
            for sign in (1, -1) if units.odd else (1,):
                points = np.ascontiguousarray(sign * inputs[rows])
                responses, falloffs = activations_and_falloffs(points, *layer)
                outputs[rows] += sign * (responses @ self.weights)
                sums = (falloffs @ weighted_centers).reshape(len(points), outputs.shape[1], -1)
                slopes[rows] += sums[..., :-1] - sums[..., -1:] * points[:, None]
        return outputs, slopes

    def _monomial_slopes(self, inputs: Floats) -> Floats:
        """Return the `slopes` of flat units, whose centers are their exponents."""
        exponents = self.units.centers
        slopes = np.zeros((len(inputs), self.weights.shape[1], inputs.shape[1]))
        for axis, lowering in enumerate(np.eye(exponents.shape[1])):
            lowered = replace(self.units, centers=(exponents - lowering).clip(0))
            slopes[..., axis] = lowered.activations(inputs) @ (self.weights * exponents[:, [axis]])
        return slopes


def by_finite_differences(
    function: Callable[[Floats], Floats], inputs: Floats, nudges: Floats
) -> tuple[Floats, Floats]:
    """Return a function's outputs and its slopes, with each column of the inputs nudged by so much."""
    outputs = function(inputs)
    changes = [function(inputs + nudge) - outputs for nudge in np.diag(nudges)]
    return outputs, np.stack(changes, axis=-1) / nudges


def activations_by_unit(units: Units, inputs: Floats) -> Floats:
    """Return the transposed design matrix, of shape (units, samples).

    Where samples far outnumber the units, loops over the samples fill the processor's vector units better.
    """
    if units.shape == "flat" or units.odd or len(inputs) < 4 * len(units):
        return units.activations(inputs).T
    centers = np.ascontiguousarray(units.centers)
    return _activate_by_unit(centers, units.rates, np.ascontiguousarray(inputs.T), SHAPES.index(units.shape))


@compiled
def _activate_by_unit(centers: Floats, rates: Floats, columns: Floats, shape: int) -> Floats:
    responses = np.empty((len(centers), columns.shape[1]))
    same_rates = np.empty(columns.shape[1])
    for unit in range(len(centers)):
        for sample in range(len(same_rates)):
            same_rates[sample] = rates[unit]
        activate(centers[unit], columns, same_rates, shape, responses[unit])
    return responses


def solve_weights(units: Units, inputs: Floats, targets: Floats) -> tuple[Network, float]:
    """Return the network with the best weights for these units, and its leave-one-out mean squared error.

    Each column of targets gets a ridge regression, with the ridge that is best by leave-one-out. Memory does not grow
    with the samples.
    """
    gram = np.zeros((len(units), len(units)))
    moments = np.zeros((targets.shape[1], len(units)))
    for rows in units.chunks(len(inputs)):
        design = activations_by_unit(units, inputs[rows]).T
        gram += design.T @ design
        moments += targets[rows].T @ design
    eigenvalues, vectors = np.linalg.eigh(gram)
    inverses = 1 / (np.maximum(eigenvalues, 0)[:, None] + _RIDGES * max(eigenvalues[-1], 1e-12))

    scored_rows = spread_evenly(len(inputs), 3000)
    if len(scored_rows) < len(inputs) or len(design) < len(inputs):
        design = activations_by_unit(units, inputs[scored_rows]).T
    rotated = vectors.T @ design.T
    freedoms = 1 - np.minimum(inverses.T @ rotated**2, 1 - 1e-9)  # 1 less the leverage, by ridge and sample
    weights = []
    least_errors = []
    for target, moment in zip(targets[scored_rows].T, moments, strict=True):
        rotated_weights = inverses * (moment @ vectors)[:, None]
        misses = rotated_weights.T @ rotated
        misses -= target
        misses /= freedoms
        errors = np.einsum("ij,ij->i", misses, misses) / len(target)
        weights.append(vectors @ rotated_weights[:, errors.argmin()])
        least_errors.append(errors.min())
    return Network(units, np.column_stack(weights)), float(np.mean(least_errors))
