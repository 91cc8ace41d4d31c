"""Cleaning a history with its calendar taken out, so that no holiday or change of the clocks passes for a fault."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.adjustment import Adjustment, as_batch
from rbfcast.preprocessing.cleaning.history_cleaner import CleanedBatch, HistoryCleaner


@dataclass(frozen=True, eq=False)
class CalendarCleaner(HistoryCleaner):
    """A cleaner whose detectors were trained on the adjusted series."""

    adjustments: tuple[Adjustment, ...] = ()

    def clean(self, batch: ForecastBatch) -> CleanedBatch:
        if not self.detectors:
            return CleanedBatch(batch, batch)
        stages = _stages(self.adjustments, batch)
        cleaned, shift_adjusted = super().clean(stages[-1])
        restored = _restored(self.adjustments, cleaned, stages)
        if shift_adjusted is cleaned:
            return CleanedBatch(restored, restored)
        return CleanedBatch(restored, _restored(self.adjustments, shift_adjusted, stages))


def restored_series(adjustments: Sequence[Adjustment], changed: Series, series: Series) -> Series:
    """Return the series with the changes that were made to its adjusted form."""
    restored = _restored(adjustments, as_batch(changed), _stages(adjustments, as_batch(series)))
    return replace(series, values=restored.past[0], observed=restored.observed[0])


def _stages(adjustments: Sequence[Adjustment], batch: ForecastBatch) -> list[ForecastBatch]:
    """Return the batch, and what it has become after each adjustment."""
    stages = [batch]
    for adjustment in adjustments:
        stages.append(adjustment.enter(stages[-1]))
    return stages


def _restored(adjustments: Sequence[Adjustment], changed: ForecastBatch, stages: list[ForecastBatch]) -> ForecastBatch:
    """Return the first stage with the changes that were made to the last. Other values stay exactly as they were."""
    if changed is stages[-1]:
        return stages[0]
    past = changed.past
    is_changed = past != stages[-1].past
    is_rejected = stages[-1].observed & ~changed.observed
    for adjustment, batch in zip(adjustments[::-1], stages[-2::-1], strict=True):
        past = adjustment.restore(past, batch, batch.known)
        is_changed = adjustment.restore_flags(is_changed, batch)
        is_rejected = adjustment.restore_flags(is_rejected, batch)
    batch = stages[0]
    return replace(batch, past=np.where(is_changed, past, batch.past), observed=batch.observed & ~is_rejected)
