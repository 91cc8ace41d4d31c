"""A forecaster that sees a target with the effect of its inputs taken out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.learners.forecaster import Wrapper
from rbfcast.preprocessing.filters import smoothed
from rbfcast.preprocessing.seasons.profiles import Season
from rbfcast.rbf.metric_learning import MetricNetwork

_FORGOTTEN = 4  # time constants after which a smoothed value has forgotten its start


@dataclass(frozen=True)
class LaggedInput:
    """An input, delayed and smoothed."""

    column: int
    delay: int = 0
    smoothing: float = 1.0  # the time constant in steps; 1 is none

    def of(self, values: Floats) -> Floats:
        """Return the lagged input, of shape (…, time), from `values` of shape (…, time, variables).

        Before the first row, the input is as in that row.
        """
        delayed = values[..., np.maximum(np.arange(values.shape[-2]) - self.delay, 0), self.column]
        if self.smoothing == 1:
            return delayed
        return np.asarray(smoothed((delayed - delayed[..., :1]).T, 1 / self.smoothing).T + delayed[..., :1])


@dataclass(frozen=True, eq=False)
class ExogenousFeatures:
    """The regressors known ahead of any step: lagged inputs, the seasonal profile, and Fourier terms."""

    echoes: tuple[LaggedInput, ...]
    usual: Season | None
    periods: tuple[float, ...]

    def at(self, values: Floats, positions: Integers, phases: Phases) -> Floats:
        """Return the features, with a cosine and a sine for each period; shape (…, time, features)."""
        columns = [lagged.of(values) for lagged in self.echoes]
        shift = phases.get(self.usual.period, 0) if self.usual else 0
        if self.usual:
            columns.append(self.usual.at(positions + shift))
        for period in self.periods:
            angles = 2 * np.pi * (positions + shift) / period
            columns += [np.cos(angles), np.sin(angles)]
        return np.stack(columns, axis=-1) if columns else np.empty((*positions.shape, 0))


@dataclass(frozen=True, eq=False)
class ExogenousModel:
    """The inputs' fitted effect on a target."""

    circumstances: ExogenousFeatures
    network: MetricNetwork

    @cached_property
    def memory(self) -> int:
        """How many rows it reads before one."""
        return max(int(lagged.delay + _FORGOTTEN * (lagged.smoothing - 1)) for lagged in self.circumstances.echoes)

    @property
    def columns(self) -> list[int]:
        """The columns of the inputs that it reads."""
        return sorted({lagged.column for lagged in self.circumstances.echoes})

    def at(self, values: Floats, positions: Integers, phases: Phases) -> Floats:
        """Return the effect at each position, from `values` of shape (…, time, variables); shape (…, time, outputs)."""
        features = self.circumstances.at(values, positions, phases)
        return self.network(features.reshape(positions.size, -1)).reshape(*positions.shape, -1)


@dataclass(frozen=True, eq=False)
class ExogenousForecaster(Wrapper):
    """Subtracts the inputs' fitted effect from the first variable, forecasts the remainder, and adds it back."""

    response: ExogenousModel

    def roll(self, batch: ForecastBatch) -> Floats:
        remainder, effect = self._less_effect(batch.recent(self.memory))
        paths = self.inner.roll(remainder)
        paths[..., 0] += effect[:, remainder.known :]
        return paths

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        remainder, effect = self._less_effect(batch.recent(self.memory + count))
        rows = self.inner.hindcast(remainder, count)
        rows[..., 0] += effect[:, remainder.known - count : remainder.known]
        return rows

    def _less_effect(self, batch: ForecastBatch) -> tuple[ForecastBatch, Floats]:
        """Return the batch less the effect, and the effect; shape (origins, past and future rows)."""
        values = np.concatenate([batch.past, batch.future], axis=1)
        positions = batch.origins[:, None] + np.arange(-batch.known, batch.steps)
        effect = self.response.at(values, positions, batch.phases)[..., 0]
        past = batch.past.copy()
        past[..., 0] -= effect[:, : batch.known]
        return _where_known(replace(batch, past=past), self.response.columns), effect

    def describe(self) -> list[NetworkReport]:
        features = self.response.circumstances
        periods = {period for period in features.periods if 2 * period not in features.periods}
        if features.usual:
            periods.add(features.usual.period)
        seasons = [int(period) if period % 1 == 0 else period for period in periods]
        centers = len(self.response.network.network.units)
        return [
            network | {"seasons": sorted({*network["seasons"], *seasons}), "response_centers": centers}
            for network in self.inner.describe()
        ]

    @cached_property
    def memory(self) -> int:
        return self.inner.memory + self.response.memory

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self.response.network.nbytes

    @property
    def reads(self) -> frozenset[int]:
        return self.inner.reads | set(self.response.columns)

    def find_phases(self, batch: ForecastBatch) -> Phases:
        if (usual := self.response.circumstances.usual) is None:
            return {}
        recent = batch.past[0, batch.absent[0] :, 0]
        shift = usual.best_phase(recent) + len(recent) - int(batch.origins[0])
        return dict.fromkeys((usual.period, *self.response.circumstances.periods), shift)


def _where_known(batch: ForecastBatch, inputs: list[int]) -> ForecastBatch:
    """Return the batch with a gap in the target wherever one of these inputs was missing.

    The remainder is unknown there, and the effect of a filled input would pass for a new level.
    """
    if (known := batch.observed[..., inputs].all(axis=2)).all():
        return batch
    observed, past = batch.observed.copy(), batch.past.copy()
    observed[..., 0] &= known
    past[..., :1] = [*map(interpolate_gaps, past[..., :1], observed[..., :1])]
    return replace(batch, past=past, observed=observed)
