"""The effect of inputs on a measured target: Gaussian units and a linear part on the circumstances of each step."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve

from rbfcast.arrays import Floats, spread_evenly
from rbfcast.forecasters.base import Forecaster
from rbfcast.forecasters.explained import Circumstances, Echo, Explained, Response
from rbfcast.learners.base import Learner
from rbfcast.learners.subsets import Using
from rbfcast.networks.kernels import farthest_first
from rbfcast.networks.network import Network, Units
from rbfcast.series.filters import smoothed
from rbfcast.series.gaps import bridge
from rbfcast.series.seasons import Season, estimate_season
from rbfcast.series.series import Series

_ROWS, _ROWS_PER_CENTER = 6000, 6  # the latest ones
_BLOCKS = 5  # of rows, each held out in turn
_RIDGES = (0.01, 0.1, 1, 10, 1e4)  # on the units; the last leaves only the linear part
_LINEAR_RIDGE = 1e-3
_LEVEL_SHARE = 0.9  # of the recent level that is taken out before fitting; the rest still tells of slow effects
_REACH = 2.5  # mean residuals, beyond which a residual's size no longer counts
_USUAL_MEMORY = 20  # cycles
_YEAR_CYCLES = 1.2  # of a calendar's longest period, before the place in it can be learnt from


@dataclass(frozen=True)
class Effect:
    """A way to fit a response. Each scale is per standard deviation, and 0 leaves a circumstance to the linear part."""

    echoes: tuple[tuple[Echo, float], ...]
    clock: tuple[float, ...]  # the scales of the usual value, the shortest period and the year
    level: float  # steps over which the target's own level wanders. The fit looks past that
    centers: int
    memory: float = np.inf  # the share of the rows after which a row counts 1/e as much

    def fit(self, series: Series) -> tuple[Response, float]:
        """The response, and its error on rows that were held out."""
        series = series.tail(_ROWS)
        circumstances, scales = self._circumstances(series)
        known = circumstances.at(series.values, np.arange(series.start, series.end), {})
        center, deviations = known.mean(axis=0), np.where(np.ptp(known, axis=0) > 1e-9, known.std(axis=0), np.inf)
        known = (known - center) / deviations
        points = np.ascontiguousarray((known * scales)[:, scales > 0])
        units = self._units(points)
        table = np.column_stack([units.activations(points), known, np.ones(len(known)), series.values[:, 0]])
        table[:, :-2] -= table[:, :-2].mean(axis=0)
        table[:, -1] -= table[:, -1].mean()
        table[1:] -= _LEVEL_SHARE * smoothed(table[:-1], 1 / self.level)
        table *= np.exp(np.linspace(-0.5 / self.memory, 0, len(table)))[:, None]
        real = series.observed[:, [0, *(echo.column for echo, _ in self.echoes)]].all(axis=1)
        table = table[real if real.sum() >= 2 * _BLOCKS else slice(None)]
        weights, error = _cross_validated(table[:, :-1], table[:, -1], units.activations(units.centers))
        network = Network(units, weights[: len(units), None])
        return Response(
            circumstances, center, scales / deviations, network, weights[len(units) : -1] / deviations
        ), error

    def _circumstances(self, series: Series) -> tuple[Circumstances, Floats]:
        scales, periods, usual = [scale for _, scale in self.echoes], list[float](), None
        cycles = series.calendar.cycles if series.calendar else []
        year = [cycle for cycle in cycles[-1:] if _YEAR_CYCLES * cycle <= len(series) and cycle > 50]
        if short := [period for period in series.periods if period <= len(series) / 2 and period not in year]:
            usual = series.remembered("usual", lambda: _usual(series, short[-1]))
            scales += [self.clock[0], self.clock[1], self.clock[1], 0, 0]
            periods += [short[0], short[0] / 2]
        scales += [self.clock[2]] * 2 * len(year)
        return Circumstances(tuple(echo for echo, _ in self.echoes), usual, (*periods, *year)), np.array(scales, float)

    def _units(self, points: Floats) -> Units:
        count = min(self.centers, len(points) // _ROWS_PER_CENTER + 1) if points.shape[1] else 1
        # Half cover the rare circumstances, such as holidays, and half follow the density.
        rare = farthest_first(np.ascontiguousarray(points.T), (count + 1) // 2)
        centers = np.unique(points[np.append(rare, spread_evenly(len(points), count // 2))], axis=0)
        return Units(centers, np.ones(len(centers)), "rational")


class Fitting(Hashable, Protocol):
    def fit(self, series: Series) -> tuple[Response, float]: ...


@dataclass(frozen=True)
class Explaining(Learner):
    """The inner learner gets what the inputs leave unexplained, and no inputs."""

    inner: Learner
    effect: Fitting

    def learn(self, series: Series) -> Forecaster:
        response, rest = series.remembered(self.effect, lambda: self._split(series))
        return Explained(Using(self.inner, tuple(range(series.schema.predicted))).learn(rest), response)

    def _split(self, series: Series) -> tuple[Response, Series]:
        response, rest = self.effect.fit(series)[0], series.values.copy()
        rest[:, 0] -= response.at(rest, np.arange(series.start, series.end), {})
        observed = series.observed.copy()
        observed[:, 0] = series.informed(response.columns)
        return response, replace(series, values=bridge(rest, observed), observed=observed)


def _usual(series: Series, period: float) -> Season:
    season = estimate_season(series.values[:, 0], series.observed[:, 0], period, _USUAL_MEMORY)
    return replace(season, start=season.start + series.start)


def _cross_validated(design: Floats, targets: Floats, kernel: Floats) -> tuple[Floats, float]:
    """Kernel ridge on the first columns and a light ridge on the rest, the first chosen on held-out blocks."""
    blocks = [slice(part[0], part[-1] + 1) for part in np.array_split(np.arange(len(design)), _BLOCKS) if len(part)]
    grams, moments = (np.array([design[rows].T @ right[rows] for rows in blocks]) for right in (design, targets))
    gram, others = grams.sum(axis=0), np.eye(design.shape[1] - len(kernel))

    def penalty(ridge: float) -> Floats:
        return np.asarray(
            block_diag(ridge * kernel + 1e-7 * np.eye(len(kernel)), (1 + _LINEAR_RIDGE * len(design)) * others / 10)
        )

    errors: dict[float, float] = {}

    def error(ridge: float) -> float:
        if ridge not in errors:
            fits = np.linalg.solve(gram - grams + penalty(ridge), (moments.sum(axis=0) - moments)[..., None])[..., 0]
            misses = [np.abs(targets[rows] - design[rows] @ fit) for rows, fit in zip(blocks, fits, strict=True)]
            errors[ridge] = float(np.concatenate(misses).mean())
        return errors[ridge]

    at = 1
    for step in (1, -1):
        while 0 <= at + step < len(_RIDGES) and error(_RIDGES[at + step]) < error(_RIDGES[at]):
            at += step
    factor, work = cho_factor(gram + penalty(_RIDGES[at]), check_finite=False), targets
    for _ in range(3):
        weights = cho_solve(factor, work @ design)
        limit = _REACH * np.abs(residual := targets - design @ weights).mean()
        work = targets - residual + residual.clip(-limit, limit)
    return weights, error(_RIDGES[at])
