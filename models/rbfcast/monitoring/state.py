"""All that a model remembers of its feed. Apart from the rows, its size does not grow."""

from dataclasses import dataclass

from rbfcast.core.arrays import Floats
from rbfcast.core.calendar import Calendar
from rbfcast.core.numbering import Numbering
from rbfcast.monitoring.anomalies.detector import Detector
from rbfcast.monitoring.anomalies.events import Event
from rbfcast.monitoring.drift import DriftDetector
from rbfcast.monitoring.level_band import LevelBand
from rbfcast.monitoring.rows import Rows


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The outlier and drift thresholds that were calibrated on the training series."""

    drift: DriftDetector
    outlier_limits: Floats  # the residual of each target beyond which a reading is an outlier
    wild: Floats  # that beyond which it is rejected: the same, or infinite if outliers are kept
    glaring: Floats  # that beyond which a rejected reading is a glitch, and is not learnt as normal
    optimism: Floats  # each target's out-of-sample error over its in-sample error
    level_band: LevelBand | None = None  # none where inputs set the level, and in a state of format 2


@dataclass(frozen=True, eq=False, kw_only=True)
class MonitorState:
    """The recent rows, scores and drift of a feed. Positions count from the first row of the training series."""

    rows: Rows  # those that are at hand. Any from `points` on hold only inputs that are planned
    thresholds: Thresholds
    detectors: tuple[Detector, ...]  # of each target. A state of format 2 has none until its next reading
    pause: int  # how far apart two alarms are still one event
    first: int  # no earlier row is tracked
    points: int  # the position of the next reading
    read: int  # that after the last row with a target
    calendar: Calendar | None  # at the end of the training series, on the clock of the latest reading
    numbering: Numbering | None = None  # through the latest reading
    averaged: Floats | None = None  # see `Merged`
    stale_since: int | None = None  # the position from which the errors have grown, or the level has drifted
    last_event: Event | None = None
    wait: int = 0  # readings before `auto_refit` may renew the model

    @property
    def stale(self) -> bool:
        return self.stale_since is not None
