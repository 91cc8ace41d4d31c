"""The first stage of a forecast: removing outliers and level shifts from the history that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import is_
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.preprocessing.cleaning.input_spikes import InputSpikes
from rbfcast.preprocessing.cleaning.level_shifts import remove_shifts
from rbfcast.preprocessing.cleaning.outlier_detector import OutlierDetector

CHECKED_ROWS = 24  # at the end of a past, which have a whole state before them among those that it reads
_MAX_EXPLAINED_SIZE = 100  # standard deviations; no input spike explains a reading beyond this


class CleanedBatch(NamedTuple):
    """A batch of pasts after cleaning. Where a step changed nothing, its result is the same object as before it."""

    cleaned: ForecastBatch  # with outliers as gaps, and gaps filled by the detectors' estimates
    shift_adjusted: ForecastBatch  # and with the rows before a level shift moved by it


@dataclass(frozen=True, eq=False)
class HistoryCleaner:
    """Removes outliers and level shifts from a past. With no detectors it changes no value."""

    detectors: tuple[OutlierDetector | None, ...] = ()  # of each predicted variable
    events: InputSpikes | None = None  # of the inputs

    @property
    def memory(self) -> int:
        """How many rows it reads before those that the forecaster does."""
        if not self.detectors:
            return 0
        return max([CHECKED_ROWS, *(detector.memory for detector in self.detectors if detector)])

    def clean(self, batch: ForecastBatch) -> CleanedBatch:
        """Clean every row of each past."""
        watched = ((detector, batch.past[..., column]) for column, detector in enumerate(self.detectors) if detector)
        is_clean = batch.observed.all() and all(detector.content(values) for detector, values in watched)
        if is_clean or not self.detectors:
            return CleanedBatch(batch, batch)
        exists = (np.arange(batch.known) >= batch.absent[:, None])[..., None]
        past, real = remove_outliers(self.detectors, self.events, batch.past, batch.observed & exists)
        # The rows before the series repeat its first, which may have changed.
        rows = np.maximum(np.arange(batch.known), batch.absent[:, None])[..., None]
        cleaned = replace(batch, past=np.take_along_axis(past, rows, axis=1), observed=real | ~exists)
        if (shifted := on_last_level(self.detectors, past)) is past:
            return CleanedBatch(cleaned, cleaned)
        return CleanedBatch(cleaned, replace(cleaned, past=np.take_along_axis(shifted, rows, axis=1)))


def remove_outliers(
    detectors: Sequence[OutlierDetector | None], events: InputSpikes | None, values: Floats, observed: Flags
) -> tuple[Floats, Flags]:
    """Return `values` (batch, time, variables) with outliers and gaps replaced, and flags for those that were kept.

    The same array comes back if every value was observed and none is an outlier.
    """
    changed = values
    kept = observed.copy()
    for column, detector in enumerate(detectors):
        if detector is None:
            continue
        cleaned, kept[..., column] = detector.screen(values[..., column], observed[..., column])
        if events and (rejected := observed[..., column] & ~kept[..., column]).any():
            # No event explains a reading that is many times further out than any other.
            sizes = np.abs(detector.standardized(values[..., column]))
            explained = rejected & events.explain(values) & (sizes < _MAX_EXPLAINED_SIZE * detector.spread)
            cleaned = np.where(explained, values[..., column], cleaned)
            kept[..., column] = kept[..., column] | explained
        if not kept[..., column].all():
            changed = values.copy() if changed is values else changed
            # Most long gaps are the rows before a series, which take its first value in all pasts at once.
            first = np.isnan(cleaned).argmin(axis=1, keepdims=True)
            cleaned = np.where(np.arange(cleaned.shape[1]) < first, np.take_along_axis(cleaned, first, 1), cleaned)
            for row in np.flatnonzero(np.isnan(cleaned).any(axis=1)):
                known = ~np.isnan(cleaned[row, :, None])
                cleaned[row] = (
                    interpolate_gaps(cleaned[row, :, None], known)[:, 0] if known.any() else values[row, :, column]
                )
            changed[..., column] = cleaned
    return changed, kept


def on_last_level(detectors: Sequence[OutlierDetector | None], values: Floats) -> Floats:
    """Return `values` (batch, time, variables) with the rows before each level shift moved to the last level.

    The same array comes back if nothing has shifted.
    """
    columns = [values[..., column] for column in range(values.shape[2])]
    moved = [*map(remove_shifts, detectors, columns), *columns[len(detectors) :]]
    return values if all(map(is_, moved, columns)) else np.stack(moved, axis=-1)
