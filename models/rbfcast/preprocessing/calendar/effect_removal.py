"""Taking each variable's calendar effects out of its past, and putting them into its forecast."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import WEEK
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.adjustment import Adjustment, future_positions, past_positions
from rbfcast.preprocessing.calendar.effects import CalendarEffects

_LEAST_FACTOR = 0.5  # dividing by less would magnify the noise, and a day of closing tells nothing of the level
_BLOCK = 2048  # positions whose effects are worked out together, and kept
_LONG_STEP_BLOCK = 64  # the same, where a step is longer than a day
_KEPT_BLOCKS = 64


@dataclass(frozen=True, eq=False)
class EffectRemoval(Adjustment):
    """Subtracts the effects, or divides by them. What a deep dip took away is made up from the week before."""

    effects: tuple[CalendarEffects | None, ...]  # of each predicted variable

    @classmethod
    def of(cls, series: Series) -> "EffectRemoval | None":
        """Return the adjustment if some predicted variable has calendar effects of its own."""
        if series.calendar is None:
            return None
        predicted = series.schema.predicted
        inputs = range(predicted, series.schema.sent)
        effects = tuple(CalendarEffects.of([series.select((column, *inputs))]) for column in range(predicted))
        return cls(series.calendar, series.end, effects) if any(effects) else None

    @property
    def has_holidays(self) -> bool:
        """Whether some effect is that of a public holiday, or of the days around one."""
        return any(effect.feature.needs_holidays for effects in self.effects if effects for effect in effects.effects)

    def without_holidays(self) -> "EffectRemoval":
        """Return the adjustment without those effects."""
        return replace(self, effects=tuple(effects and effects.without_holidays() for effects in self.effects))

    @cached_property
    def memory(self) -> int:
        if not self.calendar.within_day:
            return 1
        if self.calendar.unit == "microsecond":
            return WEEK // self.calendar.step
        return len(self.calendar.slots)

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        if batch.phases:
            return batch
        past = batch.past.copy()
        # The rows before a series repeat its first, and so have that one's date.
        positions = np.maximum(
            past_positions(batch, batch.known), (batch.origins - batch.known + batch.absent)[:, None]
        )
        for column, effects in self._affected():
            sizes = self._sizes(effects, positions)
            if effects.multiplies:
                past[..., column] = self._divided(past[..., column], np.exp(sizes))
            else:
                past[..., column] -= sizes
        return replace(batch, past=past)

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        return paths if batch.phases else self._with_effects(paths, future_positions(batch))

    def restore(self, rows: Floats, batch: ForecastBatch, count: int) -> Floats:
        return rows if batch.phases else self._with_effects(rows, past_positions(batch, count))

    def _affected(self) -> list[tuple[int, CalendarEffects]]:
        return [(column, effects) for column, effects in enumerate(self.effects) if effects]

    def _with_effects(self, values: Floats, positions: Integers) -> Floats:
        values = values.copy()
        for column, effects in self._affected():
            sizes = self._sizes(effects, positions)
            if effects.multiplies:
                values[..., column] *= np.exp(sizes)
            else:
                values[..., column] += sizes
        return values

    def _divided(self, values: Floats, factors: Floats) -> Floats:
        """Return `values` (origins, time) as they would have been without these factors."""
        usual = values / factors
        is_deep = factors < _LEAST_FACTOR
        if not is_deep.any():
            return usual
        # The first week has none before it, and borrows the mean of the ordinary rows.
        ordinary = np.sum(usual * ~is_deep, axis=1, keepdims=True) / np.sum(~is_deep, axis=1, keepdims=True).clip(1)
        week = self.memory
        for start in np.unique(np.flatnonzero(is_deep.any(axis=0)) // week) * week:
            rows = np.arange(start, min(start + week, values.shape[1]))
            before = usual[:, rows - week] if start else ordinary
            made_up = values[:, rows] + (1 - factors[:, rows]) * before
            usual[:, rows] = np.where(is_deep[:, rows], made_up, usual[:, rows])
        return usual

    def _sizes(self, effects: CalendarEffects, positions: Integers) -> Floats:
        """Return the sum of one variable's effects at these positions."""
        if not positions.size:
            return np.zeros(positions.shape)
        size = _BLOCK if self.calendar.within_day else _LONG_STEP_BLOCK
        starts = range(int(positions.min()) // size * size, int(positions.max()) + 1, size)
        if len(starts) > _KEPT_BLOCKS:
            return effects.at(self.calendar, self.steps_at(positions))
        blocks = []
        for start in starts:
            if (block := self._blocks.get((effects, start))) is None:
                block = effects.at(self.calendar, self.steps_at(start + np.arange(size)))
            if len(self._blocks) < _KEPT_BLOCKS:
                self._blocks[effects, start] = block
            blocks.append(block)
        return np.concatenate(blocks)[positions - starts.start]

    @cached_property
    def _blocks(self) -> dict[tuple[CalendarEffects, int], Floats]:
        return {}
