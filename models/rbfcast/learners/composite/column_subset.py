"""Forecasters that each see some of the variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.schema import Schema
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.forecaster import Forecaster, Wrapper


@dataclass(frozen=True, eq=False)
class ColumnSubset(Wrapper):
    """A forecaster that sees only some columns. The others keep the values that the batch's future gives them."""

    columns: Integers  # those that are predicted first

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        columns = self.columns
        shocks = batch.shocks
        return replace(
            batch,
            past=batch.past.take(columns, axis=2),
            observed=batch.observed.take(columns, axis=2),
            future=batch.future.take(columns, axis=2),
            shocks=None if shocks is None else shocks[..., columns[columns < shocks.shape[2]]],
        )

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats | None:
        return super().quantiles(batch, self.columns.tolist().index(target))

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        columns = self.columns.tolist()
        return self.inner.event_shares(batch, columns.index(target)) if target in columns else {}

    @property
    def reads(self) -> frozenset[int]:
        return frozenset(self.columns[list(self.inner.reads)].tolist())

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        all_columns = np.broadcast_to(batch.future, (len(paths), *batch.future.shape[1:])).copy()
        all_columns[..., self.columns] = paths
        return all_columns


@dataclass(frozen=True, eq=False)
class PerTargetForecaster(Ensemble):
    """An ensemble with one member for each target, in order, which alone forecasts it."""

    def _combine(self, paths: list[Floats]) -> Floats:
        merged = paths[0].copy()
        for column, member_paths in enumerate(paths):
            merged[..., column] = member_paths[..., column]
        return merged

    def find_phases(self, batch: ForecastBatch) -> Phases:
        return {period: phase for member in self.members[::-1] for period, phase in member.find_phases(batch).items()}

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats | None:
        return self.members[target].quantiles(batch, target)

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        return self.members[target].event_shares(batch, target)


def all_targets(forecasters: Sequence[Forecaster], schema: Schema) -> Forecaster:
    """Return one forecaster, given one for each target that sees every column with that target's first."""
    if len(forecasters) == 1:
        return forecasters[0]
    orders = (np.array(schema.target_first(target)) for target in range(schema.targets))
    return PerTargetForecaster(tuple(map(ColumnSubset, forecasters, orders)))
