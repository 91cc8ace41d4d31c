"""A forecaster that sees a series with its calendar taken out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.learners.event_shares import shares_of_events
from rbfcast.learners.forecaster import Forecaster, Wrapper
from rbfcast.preprocessing.calendar.adjustment import Adjustment, future_positions
from rbfcast.preprocessing.calendar.counter import ResettingCounter
from rbfcast.preprocessing.calendar.effect_removal import EffectRemoval


@dataclass(frozen=True, eq=False)
class CalendarAdjusted(Wrapper):
    """Applies one adjustment to a past, forecasts the result, and undoes it on the paths."""

    adjustment: Adjustment

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        return self.adjustment.enter(batch)

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        return self.adjustment.leave(paths, batch)

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats | None:
        if isinstance(self.adjustment, ResettingCounter):  # The quantiles of increments do not add up to a total's.
            return None
        return super().quantiles(batch, target)

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        rows = self.inner.hindcast(self.enter(batch), self.adjustment.rows_for(batch, count))
        return self.adjustment.restore(rows, batch, count)

    @cached_property
    def memory(self) -> int:
        return self.inner.memory + self.adjustment.memory

    @cached_property
    def uses_dates(self) -> bool:
        return True

    def clock_changes(self, positions: Integers) -> Flags:
        return self.adjustment.clock_changes(positions) | self.inner.clock_changes(positions)

    def without_events(self) -> Forecaster:
        if isinstance(self.adjustment, EffectRemoval):
            return _PastAdjusted(self.inner.without_events(), self.adjustment)
        return super().without_events()

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        removal = self.adjustment
        if isinstance(removal, EffectRemoval) and not batch.phases and (effects := removal.effects[target]):
            return shares_of_events(effects, removal.calendar, removal.steps_at(future_positions(batch)))
        return super().event_shares(batch, target)


class _PastAdjusted(CalendarAdjusted):
    """Adjusts a past, and leaves the paths adjusted."""

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        return paths


def with_calendar(forecaster: Forecaster, adjustments: Sequence[Adjustment]) -> Forecaster:
    """Return the forecaster of a series, given that of what these adjustments, in order, make of it."""
    for adjustment in reversed(adjustments):
        forecaster = CalendarAdjusted(forecaster, adjustment)
    return forecaster
