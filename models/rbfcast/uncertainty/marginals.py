"""The distribution of each step of many series, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.quantile_table import SIGNED_Z_GRID, between
from rbfcast.uncertainty.error_process import ErrorProcess

_EVEN_SCORES = ndtri((np.arange(200) + 0.5) / 200)  # the mean of the quantiles at these is the distribution's
_CHUNK = 1000  # steps whose moments are worked out together


@dataclass(frozen=True, eq=False)
class TargetDistribution:
    """The steps ahead of one target of one series. They move together as `errors` says, or else as `paths` do."""

    table: Floats  # (quantiles, steps), at `SIGNED_Z_GRID`
    limits: Floats  # (2, steps), between which every value is held
    is_whole: bool
    is_mean: bool  # whether the model's forecast is the mean, and not the median
    errors: ErrorProcess | None = None  # of this target alone
    paths: Floats | None = None  # (paths, steps)

    @classmethod
    def of_paths(cls, paths: Floats, is_mean: bool = False) -> "TargetDistribution":
        """Return the distribution that sample paths (paths, steps) show."""
        table = np.quantile(paths, ndtr(SIGNED_Z_GRID), axis=0)
        return cls(table, table[[0, -1]], not (paths % 1).any(), is_mean, paths=paths)

    def after(self, steps: int) -> "TargetDistribution":
        """Return a copy without the first steps."""
        paths = None if self.paths is None else self.paths[:, steps:].copy()
        return replace(self, table=self.table[:, steps:].copy(), limits=self.limits[:, steps:].copy(), paths=paths)


@dataclass(frozen=True, eq=False)
class Marginals:
    """Each array has the series as its first axis, and then the steps."""

    forecasts: Floats  # the models' own
    tables: Floats  # (series, steps, quantiles)
    limits: Floats  # (series, steps, 2)
    are_whole: Flags  # (series, 1), and so is the last
    are_means: Flags

    @classmethod
    def of(cls, forecasts: Sequence[Floats], each: Sequence[TargetDistribution]) -> "Marginals":
        return cls(
            np.array(forecasts),
            np.ascontiguousarray([distribution.table.T for distribution in each]),
            np.ascontiguousarray([distribution.limits.T for distribution in each]),
            np.array([[distribution.is_whole] for distribution in each]),
            np.array([[distribution.is_mean] for distribution in each]),
        )

    def quantiles(self, chances: Sequence[float]) -> Floats:
        """Return shape (chances, series, steps). Those of counts are whole."""
        values = self.tables @ _interpolation(ndtri(np.array(chances, float)))
        values = np.moveaxis(values.clip(self.limits[..., :1], self.limits[..., 1:]), -1, 0)
        return np.where(self.are_whole, np.rint(values), values)

    @property
    def medians(self) -> Floats:
        return np.where(self.are_means, self.quantiles([0.5])[0], self.forecasts)

    @property
    def means(self) -> Floats:
        return np.where(self.are_means, self.forecasts, self._moments[0])

    @property
    def slopes(self) -> Floats:
        """The covariance of each drawn value with its normal score."""
        return np.asarray(self._moments[1] * self.rescaling[0])

    @cached_property
    def rescaling(self) -> tuple[Floats, Floats]:
        """The factor and the offset that give drawn values the model's own mean, where it forecasts that."""
        means = self._moments[0]
        is_scaled = self.are_means & (means > 0)
        is_flat = self.are_means & ~is_scaled
        factors = np.divide(self.forecasts, means, out=np.where(is_flat, 0.0, 1.0), where=is_scaled)
        return factors, np.where(is_flat, self.forecasts, 0.0)

    @cached_property
    def _moments(self) -> Floats:
        """The mean of each table within its limits, and its covariance with the normal score; (2, series, steps)."""
        tables, limits = self.tables.reshape(-1, len(SIGNED_Z_GRID)), self.limits.reshape(-1, 2)
        interpolation = _interpolation(_EVEN_SCORES)
        weights = np.column_stack([np.ones(len(_EVEN_SCORES)), _EVEN_SCORES]) / len(_EVEN_SCORES)
        moments = tables @ (interpolation @ weights)
        limited = np.flatnonzero((tables.min(axis=1) < limits[:, 0]) | (tables.max(axis=1) > limits[:, 1]))
        for start in range(0, len(limited), _CHUNK):
            rows = limited[start : start + _CHUNK]
            moments[rows] = (tables[rows] @ interpolation).clip(limits[rows, :1], limits[rows, 1:]) @ weights
        return np.asarray(moments.T.reshape(2, *self.forecasts.shape))


def _interpolation(scores: Floats) -> Floats:
    """Return the matrix (quantiles, scores) that interpolates a table at these normal scores."""
    return between(np.eye(len(SIGNED_Z_GRID)), SIGNED_Z_GRID, scores).T
