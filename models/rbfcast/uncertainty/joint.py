"""The joint distribution of many steps of many series: a Gaussian copula over their own quantiles.

A series' normal score is a weighted sum of shocks: its own, and some that it shares with others. Each shock follows the
series' `ErrorProcess` from step to step. One pool of shock paths is drawn for a request, and each named shock goes
through that pool in an order of its own, so a draw costs no random number and depends on no other series.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rbfcast.core.arrays import Flags, Floats, Integers, compiled
from rbfcast.core.quantile_table import SIGNED_Z_GRID
from rbfcast.uncertainty.draws import RandomStream
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.marginals import Marginals, TargetDistribution

# Primes, so that every stride goes through the whole pool, and any two orders are independent.
_DRAWS, _FEWER_DRAWS = 2003, 1009
_MANY_STEPS, _MANY_VALUES = 1000, 500_000  # beyond either there are fewer draws
_CHUNK = 256  # paths, or steps, of the pool that are worked on together
_WANDERING = ErrorProcess(np.ones((1, 1)), np.ones((1, 1)))
_FARTHEST = float(SIGNED_Z_GRID[-1]) - 0.01
_CELLS = 100  # for each unit of a normal score. Every score of the grid lies on the edge of one
_ROW_OF_CELL = np.searchsorted(SIGNED_Z_GRID, (np.arange(1800) + 0.5) / _CELLS + SIGNED_Z_GRID[0]) - 1
_INVERSE_WIDTHS = 1 / np.diff(SIGNED_Z_GRID)


def draws_for(steps: int, series: int) -> int:
    """Return how many paths stand for the joint distribution of so many steps and series."""
    return _DRAWS if steps <= _MANY_STEPS and steps * series <= _MANY_VALUES else _FEWER_DRAWS


@dataclass(frozen=True, eq=False)
class Shocks:
    """What the errors of some series are made of. Shocks with one name are the same shock."""

    shares: Floats  # (shocks,): of the variance, which add up to 1
    names: Sequence[Sequence[str]]  # of each series' shocks; its own is the first


class JointDistribution:
    """Draws sums over steps and series, for one request."""

    def __init__(self, steps: int, draws: int) -> None:
        self._steps, self._draws = steps, draws
        self._roundings = RandomStream().generator(0).random((draws, steps))
        self._latest = dict[ErrorProcess, Floats]()  # the pool that was last used

    def sums(
        self,
        each: Sequence[TargetDistribution],
        marginals: Marginals,
        shocks: Shocks,
        groups: Integers,
        edges: Integers,
    ) -> Floats:
        """Return draws of each group's sum over the steps between each two `edges`; shape (groups, draws, periods)."""
        sums = np.zeros((int(groups.max()) + 1, self._draws, len(edges) - 1))
        weights, orders = np.sqrt(shocks.shares), self._orders(shocks.names)
        by_process = defaultdict[ErrorProcess, list[int]](list)
        for row, distribution in enumerate(each):
            if distribution.paths is None:
                by_process[distribution.errors or _WANDERING].append(row)
                continue
            paths = self._coupled(distribution.paths, distribution.errors or _WANDERING, weights, orders[row])
            sums[groups[row]] += np.add.reduceat(paths, edges[:-1], axis=1)
        limits = np.concatenate([marginals.limits, np.stack(marginals.rescaling, axis=-1)], axis=-1)
        for process, rows in by_process.items():
            series = marginals.tables[rows], limits[rows], marginals.are_whole[rows, 0], orders[rows], groups[rows]
            _add_draws(*series, weights, self._pool(process), self._roundings, edges, sums)
        return sums

    def _orders(self, names: Sequence[Sequence[str]]) -> Integers:
        """Return the first row and the stride by which each shock goes through the pool; shape (series, shocks, 2)."""
        digests = b"".join(_digest(name) for shocks in names for name in shocks)
        numbers = np.frombuffer(digests, "<u4").astype(np.int64).reshape(len(names), -1, 2)
        return np.asarray(numbers % [self._draws, self._draws - 1] + [0, 1])

    def _pool(self, process: ErrorProcess) -> Floats:
        """Return paths of normal scores (draws, steps), which are evenly spread at each step: a Latin hypercube."""
        if process in self._latest:
            return self._latest[process]
        self._latest.clear()
        pool = np.empty((self._draws, self._steps))
        for start in range(0, self._draws, _CHUNK):
            paths = pool[start : start + _CHUNK]
            paths[:] = process.scores(len(paths), self._steps, RandomStream(f"pool {start}"))[..., 0]
        even = ndtri((np.arange(self._draws) + 0.5) / self._draws)
        for start in range(0, self._steps, _CHUNK):
            steps = pool[:, start : start + _CHUNK]
            np.put_along_axis(steps, steps.argsort(axis=0), even[:, None], axis=0)
        self._latest[process] = pool
        return pool

    def _coupled(self, paths: Floats, process: ErrorProcess, weights: Floats, orders: Integers) -> Floats:
        """Return a series' own paths, one for each draw, in such an order that their totals rank as its shocks do."""
        rows = (orders[:, :1] + orders[:, 1:] * np.arange(self._draws)) % self._draws
        ranks = (weights @ self._pool(process).sum(axis=1)[rows]).argsort().argsort()
        return np.asarray(paths[paths.sum(axis=1).argsort(kind="stable")[ranks * len(paths) // self._draws]])


def compile_draws() -> None:
    """Compile the kernel that draws, or load it from numba's cache."""
    each = [TargetDistribution(SIGNED_Z_GRID[:, None], SIGNED_Z_GRID[[0, -1], None], False, False)]
    shocks = Shocks(np.ones(1), [[""]])
    JointDistribution(1, 2).sums(each, Marginals.of([np.zeros(1)], each), shocks, np.zeros(1, np.int64), np.arange(2))


def _digest(name: str) -> bytes:
    return hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()


@compiled
def _add_draws(
    tables: Floats,
    limits: Floats,
    are_whole: Flags,
    orders: Integers,
    groups: Integers,
    weights: Floats,
    pool: Floats,
    roundings: Floats,
    edges: Integers,
    sums: Floats,
) -> None:
    """Add each series' draws to its group's sums. `limits` has each step's bounds, and then its factor and offset."""
    draws, steps = pool.shape
    scores, rows = np.empty(steps), np.empty(len(weights), np.int64)
    for series in range(len(tables)):
        group, is_whole = groups[series], are_whole[series]
        for shock in range(len(weights)):
            rows[shock] = orders[series, shock, 0]
        for draw in range(draws):
            for step in range(steps):
                scores[step] = 0.0
            for shock in range(len(weights)):
                row = rows[shock] + orders[series, shock, 1]
                rows[shock] = row = row - draws if row >= draws else row
                weight = weights[shock]
                for step in range(steps):
                    scores[step] += weight * pool[row, step]
            for period in range(sums.shape[2]):
                total = 0.0
                for step in range(edges[period], edges[period + 1]):
                    score = min(max(scores[step], -_FARTHEST), _FARTHEST)
                    knot = _ROW_OF_CELL[int((score - SIGNED_Z_GRID[0]) * _CELLS)]
                    low, high = tables[series, step, knot], tables[series, step, knot + 1]
                    value = low + (score - SIGNED_Z_GRID[knot]) * _INVERSE_WIDTHS[knot] * (high - low)
                    value = min(max(value, limits[series, step, 0]), limits[series, step, 1])
                    value = value * limits[series, step, 2] + limits[series, step, 3]
                    if is_whole:  # Rounded up as often as its fraction says, so that a rare count keeps its mean.
                        value = np.floor(value + roundings[rows[0], step])
                    total += value
                sums[group, draw, period] += total
