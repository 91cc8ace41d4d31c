"""All that a fit leaves behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.reports.fit import Accuracy, InputReport, Report
from rbfcast.core.series import Series
from rbfcast.forecasting.archive import Archive
from rbfcast.learners.pipeline import Pipeline
from rbfcast.monitoring.anomalies.events import threshold_for
from rbfcast.monitoring.continued import history_of
from rbfcast.monitoring.monitor import Monitor
from rbfcast.monitoring.state import MonitorState
from rbfcast.uncertainty.interval_model import IntervalModel

_HELD_ROWS, _HELD_CELLS = (2000, 10_000), 100_000


def held_rows(series: Series) -> int:
    """How many of the latest rows a model keeps: to draw, and to compare readings with."""
    return min(max(_HELD_CELLS // series.values.shape[1], _HELD_ROWS[0]), _HELD_ROWS[1])


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(Pipeline):
    """The data of a model: the cleaner, the forecaster and the limits of its pipeline, and the stages after them."""

    intervals: IntervalModel
    history: Series  # the end of the training series
    input: InputReport  # of the whole of it
    set_aside: Integers  # the position and the column of each reading that was taken for a fault
    window_starts: Integers  # a few of the backtest's windows, to draw
    window_forecasts: Floats  # (windows, steps, targets)
    horizon: int
    report: Report
    options: Mapping[str, Any] = field(default_factory=dict)  # those that were given; format 1 has none
    monitor_state: MonitorState | None = None  # once it has been given readings
    archive: Archive | None = None  # once it has more rows than it holds at hand

    @cached_property
    def latest(self) -> Series:
        """What a forecast continues, unless it is given another history."""
        if self.monitor_state is None:
            return self.history
        return history_of(self.monitor_state, self.history, self.memory).with_joins(self.history.joins)

    @property
    def first_learnt(self) -> int:
        """The first position that the fit learnt from, after any idle start."""
        removed = self.report.get("set_aside")
        return removed["start"] if removed else 0

    @property
    def first_observation(self) -> int:
        """The position after the rows of the fit."""
        return self.history.end

    @cached_property
    def used_columns(self) -> list[int]:
        """All but those of the inputs and covariates that the model leaves out."""
        unused = {variable["name"] for variable in self.report.get("contributions", ()) if not variable["used"]}
        return [
            column
            for column, variable in enumerate(self.history.schema.variables)
            if variable.role == "target" or (variable.source or variable.name) not in unused
        ]

    def monitor(self) -> Monitor:
        """Make the stage that follows the model's feed. It holds no readings: those are in `monitor_state`."""
        accuracies: Sequence[Accuracy] = self.report.get("variables") or [self.report]
        return Monitor(
            pipeline=Pipeline(cleaner=self.cleaner, forecaster=self.forecaster, limits=self.limits),
            intervals=self.intervals,
            history=self.history,
            outliers=self.set_aside,
            begins=max([self.first_learnt, *self.history.joins[-1:]]),  # A feed continues the last run.
            first_step_errors=tuple(accuracy["backtest"]["mae_by_step"][0] for accuracy in accuracies),
            threshold=threshold_for(self.options.get("false_alarms")),
            rejects_outliers=self.options.get("outliers") != "keep",
        )
