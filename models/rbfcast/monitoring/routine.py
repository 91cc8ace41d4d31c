"""Scoring routine readings in one kernel, at a small share of the cost of `update_state`, with the same results.

Readings are routine if they are of one target with any inputs, follow the last with no gap, are no outliers, raise no
alarm and leave the model as stale as it was. Nearly all of a fleet's are.
"""

from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, compiled
from rbfcast.monitoring.anomalies.packed import Words, learn_in_place
from rbfcast.monitoring.anomalies.stretches import stretch_vectors
from rbfcast.monitoring.anomalies.views import LOOKBACK
from rbfcast.monitoring.drift import RECOVERED, latest_error
from rbfcast.monitoring.level_band import has_left
from rbfcast.monitoring.monitor import Monitor
from rbfcast.monitoring.state import MonitorState

SCORE, EXPECTED, MISS, SENT, CLEANED, COLUMNS = range(6)  # of the `Rows` of one target. Those of any inputs follow


class RoutineLimits(NamedTuple):
    """The numbers of a monitor and of its thresholds that routine readings need."""

    low: float  # with `extent`, the scale of the errors
    extent: float
    outlier_limit: float
    wild: float
    glaring: float
    drift_part: float
    drift_limit: float
    threshold: float
    first_live: float  # the position after the training series
    center: float  # with `reach`, the `LevelBand`
    reach: float
    is_driven: float  # 1 if the model reads inputs

    @classmethod
    def of(cls, monitor: Monitor, state: MonitorState) -> "RoutineLimits":
        """Gather them, of a monitor whose errors have a linear scale and no optimism, as a pooled series' has."""
        thresholds = state.thresholds
        rescale = monitor.one_step_filter.bands[0].scale.rescale
        band = thresholds.level_band
        numbers = (
            rescale.offset[0],
            rescale.scale[0],
            thresholds.outlier_limits[0],
            thresholds.wild[0],
            thresholds.glaring[0],
            thresholds.drift.part,
            thresholds.drift.limits[0],
            monitor.threshold,
            monitor.history.end,
            band.centers[0] if band else 0,
            band.reaches[0] if band else np.inf,
            monitor.one_step_filter.is_driven,
        )
        return cls(*map(float, numbers))


@compiled
def score_routine(table: Floats, count: int, start: int, was_stale: bool, limits: Floats, detector: Words) -> bool:
    """Finish the last `count` rows, from position `start`, which have their readings and forecasts.

    `limits` are a `RoutineLimits`. Return False if the readings are not routine; the rows and the detector are then
    spoilt.
    """
    low, extent, outlier_limit, wild, glaring, drift_part, drift_limit, threshold = limits[:8]
    first_live, center, reach, is_driven = limits[8:]
    first_new = len(table) - count
    for row in table[first_new:]:
        row[CLEANED] = row[SENT]
        row[MISS] = _residual(row, low, extent)
        if not abs(row[MISS]) <= wild:
            return False

    recent = table[max(first_new - 2 * LOOKBACK, 0) :]
    sent = np.empty(len(recent))
    stand_ins = np.empty(len(recent))
    errors = np.empty(len(recent))
    hidden = np.full(len(recent), False)
    for at, row in enumerate(recent):
        errors[at] = row[MISS] / outlier_limit
        sent[at] = errors[at] / 2 if is_driven else (row[SENT] - low) / extent
        stand_ins[at] = 0 if is_driven else (row[CLEANED] - low) / extent
        hidden[at] = row[SENT] != row[CLEANED] and abs(row[MISS]) > glaring
    vectors = stretch_vectors(sent, stand_ins, errors, hidden, np.full(len(recent), False), count)
    for at, score in enumerate(learn_in_place(detector, vectors, start)):
        table[first_new + at, SCORE] = score
        if score >= threshold:
            return False

    live_rows = start + count - int(first_live)
    live = table[max(len(table) - live_rows, 0) :]
    if has_left(live[:, CLEANED].copy(), center, reach, was_stale):
        return was_stale
    shares = np.full(len(live), np.nan)
    for at, row in enumerate(live):
        if row[SENT] == row[CLEANED] and not np.isnan(row[MISS]):
            shares[at] = abs(_residual(row, low, extent)) / drift_limit
    share = latest_error(shares, int(drift_part))
    if np.isnan(share):  # Errors that are too few change nothing, unless there are more before these rows.
        return live_rows <= len(table)
    return bool((share > (RECOVERED if was_stale else 1)) == was_stale)


@compiled
def _residual(row: Floats, low: float, extent: float) -> float:
    return float((row[SENT] - low) / extent - (row[EXPECTED] - low) / extent)
