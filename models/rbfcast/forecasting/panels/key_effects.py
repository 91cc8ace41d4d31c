"""What the series that share a key have in common: a model with a random effect for each value of each id column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats

_ROUNDS = 40
_LEAST_VARIANCE = 1e-12


@dataclass(frozen=True, eq=False)
class KeyEffects:
    """A figure of each series, such as the log of its level, as a mean plus an offset for each of its keys."""

    mean: float
    residual: float  # the variance that the keys leave
    variances: tuple[float, ...]  # of each id column's offsets
    offsets: tuple[Mapping[str, Sequence[float]], ...]  # by id column and value: the offset, and its own variance

    @classmethod
    def of(cls, keys: Sequence[Sequence[str]], figures: Floats, noise: Floats) -> "KeyEffects":
        """Fit the figures of the series with these keys, each measured with a variance of `noise`, by EM."""
        columns = [np.unique(column, return_inverse=True) for column in np.array(keys, object).T]
        residual = float(figures.var()) / (len(columns) + 1) + _LEAST_VARIANCE
        variances = [residual] * len(columns)
        offsets = [np.zeros(len(values)) for values, _ in columns]
        doubts = [np.zeros(len(values)) for values, _ in columns]
        mean = 0.0
        rest = figures.copy()
        for _ in range(_ROUNDS):
            weights = 1 / (residual + noise)
            shift = float(np.average(rest, weights=weights))
            mean += shift
            rest -= shift
            unknown = np.zeros(len(figures))
            for number, (_, codes) in enumerate(columns):
                rest += offsets[number][codes]
                doubts[number] = 1 / (np.bincount(codes, weights) + 1 / variances[number])
                offsets[number] = np.bincount(codes, weights * rest) * doubts[number]
                rest -= offsets[number][codes]
                variances[number] = float(np.mean(offsets[number] ** 2 + doubts[number])) + _LEAST_VARIANCE
                unknown += doubts[number][codes]
            kept = residual * weights
            residual = float(np.mean(kept**2 * (rest**2 + unknown) + kept * noise)) + _LEAST_VARIANCE
        tables = tuple(
            dict(zip(values.tolist(), np.column_stack([offset, doubt]).tolist(), strict=True))
            for (values, _), offset, doubt in zip(columns, offsets, doubts, strict=True)
        )
        return cls(mean, residual, tuple(variances), tables)

    def predict(self, keys: Sequence[str]) -> tuple[float, float]:
        """Return the figure to expect of a series with these keys, and its variance."""
        expected, variance = self.mean, self.residual
        for key, offsets, usual in zip(keys, self.offsets, self.variances, strict=True):
            offset, doubt = offsets.get(key, (0, usual * (1 + 1 / len(offsets))))
            expected += offset
            variance += doubt
        return expected, variance
