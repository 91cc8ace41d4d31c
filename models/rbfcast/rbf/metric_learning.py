"""RBF networks on a learnt metric, for noisy data with many features of which few matter.

The metric comes from the average gradient outer product, as in Radhakrishnan and others' recursive feature machines:
fit, stretch the directions in which the fit changes, and fit again. Ridges are chosen on held-out blocks of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.search import Ladder, Search
from rbfcast.rbf.network import Network, Units

BLOCKS = 4  # of consecutive rows, each held out in turn
_RANK = 16  # directions that the units see in the end
_UNSEEN = 0.05  # the share of the metric that is spread evenly, so that no direction is lost for good
_ROWS_PER_UNIT = 30
_SLOPE_ROWS = 2000
_RIDGES = tuple(4.0 ** np.arange(-4, 9))  # on the units. Those on the linear part are multiples of a least one
_TURNS = 4  # of reweighting toward the least absolute error
_MANY_SAMPLES = 4096  # from which a network is faster in blocks


@dataclass(frozen=True, eq=False)
class MetricNetwork:
    """Maps features x to network(s @ projection) + s @ linear[:-1] + linear[-1], where s = x - center."""

    center: Floats
    projection: Floats
    network: Network
    linear: Floats

    def __call__(self, features: Floats) -> Floats:
        """Map (samples, features) to (samples, outputs)."""
        centered = features - self.center
        hidden = self.network.in_blocks if len(features) >= _MANY_SAMPLES else self.network
        return np.asarray(hidden(centered @ self.projection) + centered @ self.linear[:-1] + self.linear[-1])

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.projection, self.network.units.centers, self.network.weights))


class Samples(NamedTuple):
    """Training rows, in an order in which those that depend on one another lie together."""

    features: Floats
    targets: Floats
    weights: Floats
    radial: int  # how many of the first features the units see. The linear part sees all
    row_filter: Callable[[Floats], Floats] = np.asarray  # linear, down the rows: what it removes is not fitted


class Ridges(NamedTuple):
    units: float
    linear: float


@dataclass(frozen=True, eq=False)
class Regression:
    """The samples under one hidden layer, ready for ridge regression on any targets."""

    samples: Samples
    center: Floats
    deviations: Floats
    projection: Floats
    units: Units

    @classmethod
    def of(cls, samples: Samples, standardized_projection: Floats, most_units: int) -> "Regression":
        """Place the units on sampled rows, each as wide as the projected rows are spread."""
        features = samples.features
        center, deviations = features.mean(axis=0), features.std(axis=0)
        deviations[deviations < 1e-6] = np.inf
        projection = standardized_projection / deviations[:, None]
        rows = spread_evenly(len(features), min(most_units, len(features) // _ROWS_PER_UNIT + 1))
        centers = (features[rows] - center) @ projection
        width = np.sqrt((centers**2).sum(axis=1).mean()) + 1e-6
        return cls(samples, center, deviations, projection, Units(centers, np.full(len(rows), width), "rational"))

    @cached_property
    def blocks(self) -> list[slice]:
        edges = np.linspace(0, len(self.samples.targets), BLOCKS + 1).astype(int)
        return [slice(start, end) for start, end in pairwise(edges)]

    @cached_property
    def roots(self) -> Floats:
        """The square root of each row's weight, by which the design is multiplied; shape (rows, 1)."""
        return np.asarray(np.sqrt(self.samples.weights / self.samples.weights.mean())[:, None])

    @cached_property
    def design(self) -> Any:
        """Each row's units, standardized features and a constant, filtered and weighted, in single precision."""
        features, count = self.samples.features, len(self.units)
        design = np.ones((len(features), count + features.shape[1] + 1), np.float32)
        for rows in self.units.chunks(len(features)):
            centered = features[rows] - self.center
            design[rows, :count] = self.units.activations(centered @ self.projection)
            design[rows, count:-1] = centered / self.deviations
        design = self.samples.row_filter(design).astype(np.float32, copy=False)
        design *= self.roots.astype(np.float32)
        return design

    @cached_property
    def grams(self) -> Floats:
        """The Gram matrix without each block, and last that of all rows. In single precision it may be indefinite."""
        blocks = (self.design[rows].astype(float) for rows in self.blocks)
        parts = np.array([block.T @ block for block in blocks])
        whole = parts.sum(axis=0)
        return np.array([*(whole - parts), whole])

    def penalty(self, ridges: Ridges) -> Floats:
        """Return kernel ridge's penalty on the units, and a plain ridge on the rest."""
        count = len(self.units)
        penalty = np.diag(np.append(np.full(count, 1e-3 * ridges.units), np.full(len(self.center) + 1, ridges.linear)))
        penalty[:count, :count] += ridges.units * self._kernel
        return np.asarray(penalty + 1e-5 * np.diag(np.diag(self.grams[-1])))  # above single precision's rounding

    def factors(self, ridges: Ridges) -> list[Any]:
        """Return the Cholesky factor of each of `grams` with its penalty."""
        penalty = self.penalty(ridges)
        return [cho_factor(gram + penalty, lower=True, check_finite=False) for gram in self.grams]

    def moments(self, targets: Floats) -> Floats:
        """Return the design's weighted products with targets of shape (rows, columns)."""
        return np.asarray(self.design.T @ (targets * self.roots).astype(np.float32), float)

    def fitted(self, weights: Floats) -> Floats:
        """Return the outputs on the filtered rows; shape (rows, columns)."""
        return np.asarray(self.design @ weights.astype(np.float32) / (self.roots + 1e-30))

    def solve(self, targets: Floats, factors: list[Any]) -> Floats:
        """Return the weights without each block and with all rows, for targets with one column, or one for each."""
        included = np.ones((len(targets), BLOCKS + 1))
        for block, rows in enumerate(self.blocks):
            included[rows, block] = 0
        moments = self.moments(targets * included).T
        return np.column_stack([cho_solve(*pair, check_finite=False) for pair in zip(factors, moments, strict=True)])

    def held_out(self, by_block: Floats) -> Floats:
        """Pick from each row of (rows, blocks + 1) the column that did not learn from it."""
        return np.concatenate([by_block[rows, block] for block, rows in enumerate(self.blocks)])

    def best_ridges(self, start: Ridges, least_linear: float, loss: Callable[[Floats], float], aims: Floats) -> Ridges:
        """Return the ridges under which a least-squares fit to `aims` has the least `loss` of held-out outputs."""
        by_block = np.array(
            [self.design[rows].T @ (aims * self.roots)[rows, 0].astype(np.float32) for rows in self.blocks]
        )
        moments = by_block.sum(axis=0, dtype=float) - by_block

        def score(ridges: Ridges) -> float:
            penalty, outputs = self.penalty(ridges), []
            for gram, moment, rows in zip(self.grams, moments, self.blocks, strict=False):
                weights = cho_solve(cho_factor(gram + penalty, lower=True, check_finite=False), moment)
                outputs.append(self.design[rows] @ weights.astype(np.float32))
            return loss(np.concatenate(outputs) / (self.roots[:, 0] + 1e-30))

        on_linear = Ladder[Ridges](lambda now: [Ridges(now.units, least_linear * 256 * ridge) for ridge in _RIDGES])
        on_units = Ladder[Ridges](lambda now: [Ridges(ridge, now.linear) for ridge in _RIDGES])
        return Search(score).run(start, [on_linear, on_units, on_linear])

    def network(self, weights: Floats) -> MetricNetwork:
        """Return the network that has these weights, of shape (columns of the design, outputs)."""
        count = len(self.units)
        linear = weights[count:] / np.append(self.deviations, 1)[:, None]
        return MetricNetwork(self.center, self.projection, Network(self.units, weights[:count].copy()), linear)

    def learnt_projection(self, weights: Floats, rank: int) -> Floats:
        """Return the projection of standardized features that stretches the directions in which this fit changes."""
        radial, count = self.samples.radial, len(self.units)
        rows = self.samples.features[spread_evenly(len(self.samples.features), _SLOPE_ROWS)]
        slopes = Network(self.units, weights[:count, None]).slopes((rows - self.center) @ self.projection)[:, 0]
        varies = np.isfinite(self.deviations)
        slopes = slopes @ self.projection.T * np.where(varies, self.deviations, 0) + weights[count:-1]
        strengths, directions = np.linalg.eigh(slopes[:, :radial].T @ slopes[:, :radial])
        strengths = np.sqrt(strengths.clip(0)) + 1e-100
        projection = directions * np.sqrt(strengths / strengths.sum() + _UNSEEN / radial)
        return np.pad(projection[:, -rank:], ((0, len(self.center) - radial), (0, 0)))

    @cached_property
    def _kernel(self) -> Floats:
        return self.units.activations(self.units.centers)


class RobustFit(NamedTuple):
    regression: Regression
    ridges: Ridges
    weights: Floats  # (columns of the design, blocks + 1): without each block, and with all rows
    targets: Floats  # as filtered
    errors: Floats  # of each row: its target less the output that did not learn from it


def fit_robustly(samples: Samples, most_units: int, rounds: int, least_linear: float) -> RobustFit:
    """Learn the metric in so many `rounds`, and then fit about the median, under Huber's loss."""
    targets = samples.row_filter(samples.targets[:, None])

    def absolute_error(outputs: Floats) -> float:
        return float(samples.weights @ np.abs(targets[:, 0] - outputs))

    def winsorized(fitted: Floats, reach: float) -> Floats:
        """Return targets whose least-squares fit is one step from `fitted` toward the robust one."""
        residuals = targets - fitted
        limit = reach * np.average(np.abs(residuals[:, -1]), weights=samples.weights)
        return np.asarray(fitted + residuals.clip(-limit, limit) / min(reach, 1))

    projection = np.eye(samples.features.shape[1], samples.radial)
    ridges, aims = Ridges(1.0, least_linear * 256), winsorized(0 * targets, 2)
    for turn in range(rounds):
        regression = Regression.of(samples, projection, most_units // 2)
        if turn == 0:
            ridges = regression.best_ridges(ridges, least_linear, absolute_error, aims)
        penalty = regression.penalty(Ridges(min(ridges.units, 1), ridges.linear))
        weights = cho_solve(cho_factor(regression.grams[-1] + penalty), regression.moments(aims))
        aims = winsorized(regression.fitted(weights), 1.5)
        projection = regression.learnt_projection(weights[:, 0], _RANK)
    regression = Regression.of(samples, projection, most_units)
    ridges = regression.best_ridges(ridges, least_linear, absolute_error, aims)
    factors = regression.factors(ridges)
    for _ in range(_TURNS):
        weights = regression.solve(aims, factors)
        fitted = regression.fitted(weights)
        aims = winsorized(fitted, 0.55)
    return RobustFit(regression, ridges, weights, targets[:, 0], regression.held_out(targets - fitted))
