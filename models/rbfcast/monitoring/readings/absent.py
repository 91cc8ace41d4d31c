"""Readings of a series whose absent rows are zeros."""

from dataclasses import replace

import numpy as np

from rbfcast.core.errors import counted
from rbfcast.core.notices import Notice
from rbfcast.monitoring.readings.batch import ReadingBatch


def with_skipped_as_zero(batch: ReadingBatch, points: int, targets: int) -> ReadingBatch:
    """Return the batch and then a 0 for each step that it skips, in a series that has had `points` steps."""
    skipped = np.setdiff1d(np.arange(points, batch.end), batch.positions)
    if not len(skipped):
        return batch
    zeros = np.full((len(skipped), batch.values.shape[1]), np.nan)
    zeros[:, :targets] = 0
    repeated = batch.in_repeated_hour
    return replace(
        batch,
        positions=np.append(batch.positions, skipped),
        values=np.vstack([batch.values, zeros]),
        in_repeated_hour=None if repeated is None else np.append(repeated, np.zeros(len(skipped), bool)),
        notices=(*batch.notices, Notice("absent_as_zero", f"Took {counted(len(skipped), 'step')} with no row for 0.")),
    )
