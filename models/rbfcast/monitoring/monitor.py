"""Scoring readings against a fitted model's one-step forecasts, and calibrating that on the training series."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.learners.pipeline import Pipeline
from rbfcast.monitoring.anomalies.detector import Detector, Stretch, highest_scores
from rbfcast.monitoring.anomalies.events import pause_for
from rbfcast.monitoring.anomalies.stretches import stretches_of
from rbfcast.monitoring.anomalies.views import LOOKBACK
from rbfcast.monitoring.drift import DriftDetector
from rbfcast.monitoring.level_band import LevelBand
from rbfcast.monitoring.one_step_filter import OneStepFilter
from rbfcast.monitoring.rows import Rows
from rbfcast.monitoring.state import MonitorState, Thresholds
from rbfcast.uncertainty.interval_model import IntervalModel
from rbfcast.uncertainty.residual_scale import rolling_mae

_OUTLIER_QUANTILE, _OUTLIER_FACTOR = 0.995, 1.6  # of the errors in training, and the limit for outliers over it
_OUTLIER_MEANS = 5  # the least limit for outliers, in mean errors, as few rows give a poor quantile
_GLARING = 4  # times that limit
_RECURRING = 8  # spikes in training, from which their size is usual
_LEAST_LIMIT = 2.5e-3  # of the range, however exact the model
_MEMORIZED = 2  # the optimism beyond which errors in training say nothing of the size of rare ones
_TAIL_FACTOR = 16  # the limit is then at least so many times the largest rolling mean error
_HELD_SHARE, _MOST_HELD = 4, 2000  # about the rows on which the residual scale was measured


@dataclass(frozen=True, eq=False, kw_only=True)
class Monitor:
    """Compares readings with one-step forecasts, and scores how rare they are. A `MonitorState` has its readings."""

    pipeline: Pipeline
    intervals: IntervalModel
    history: Series  # the end of the training series
    outliers: Integers  # the position and the column of each training value that the fit removed
    begins: int  # the first position after any idle start
    first_step_errors: tuple[float, ...]  # each target's mean absolute error in the backtest, if it had one of its own
    threshold: float  # the score of an anomaly
    rejects_outliers: bool  # whether an outlier is replaced by its forecast
    scans: dict[int, Floats] = field(default_factory=dict)  # the scores of parts of the training series, by start

    @property
    def schema(self) -> Schema:
        return self.history.schema

    @cached_property
    def one_step_filter(self) -> OneStepFilter:
        return OneStepFilter(self.pipeline, self.schema, tuple(target.bands for target in self.intervals.by_target))

    def trained(self) -> MonitorState:
        """Return the state at the end of the training series, with thresholds calibrated on the rows held of it."""
        training = self._training
        one_step_filter = self.one_step_filter
        rows, first = self.opening_rows(training)
        no_limit = np.full(rows.targets, np.inf)
        rows.sent[~self._inliers] = np.nan
        one_step_filter.track(rows, first, rows.end, no_limit)
        usual, optimism, least = np.array([self._error_scales(rows, target) for target in range(rows.targets)]).T
        limits = np.maximum([*map(_outlier_limit, (rows.misses * optimism).T)], least)
        reject_limit = limits if self.rejects_outliers else no_limit
        drift = DriftDetector.of(self.errors(rows) * optimism, usual)
        was_removed = (self._inliers != training.observed).any(axis=1)
        has_outlier = (np.abs(rows.misses) > reject_limit).any(axis=1) | was_removed
        if has_outlier.any():
            rows.sent[:] = _rows_of(training).sent
            one_step_filter.track(rows, max(rows.start + int(has_outlier.argmax()), first), rows.end, reject_limit)
        glaring = np.maximum(_GLARING * limits, [*map(_recurring_error, rows.misses.T)])
        level_band = None if one_step_filter.is_driven else LevelBand.of(rows.cleaned[:, : rows.targets])
        thresholds = Thresholds(drift, limits, reject_limit, glaring, optimism, level_band)
        known = self._with_earlier_regime(rows)
        learnt = [Detector.of(stretch) for stretch in self.stretches(thresholds, known, known.start, known.end)]
        rows.scores[:] = highest_scores([scores for _, scores in learnt])[-len(rows) :]
        return MonitorState(
            rows=rows,
            thresholds=thresholds,
            detectors=tuple(detector for detector, _ in learnt),
            pause=pause_for(training.end - first),
            first=rows.start,
            points=rows.end,
            read=rows.end,
            calendar=training.calendar,
            numbering=training.numbering,
        )

    def opening_rows(self, series: Series) -> tuple[Rows, int]:
        """Return the rows of a part of the training series, and the first position with enough history to track.

        Until then, only an outlier that the fit removed has a residual, which is its distance from its neighbors.
        """
        rows = _rows_of(series)
        rows.cleaned[:] = interpolate_gaps(series.values, _inliers_of(self.outliers, series))
        early = rows.between(rows.start, rows.start + self.one_step_filter.one_step.least_history)
        residuals = self.one_step_filter.scaled(early.sent) - self.one_step_filter.scaled(early.cleaned)
        early.misses[:] = np.where(early.rejected, residuals, np.nan)
        return rows, early.end

    def stretches(self, thresholds: Thresholds, rows: Rows, start: int, end: int) -> list[Stretch]:
        """Return each target's readings at positions that have been tracked, as its detector takes them."""
        rows = rows.between(start - 2 * LOOKBACK, end)  # as a run of gaps may begin before a window does
        errors = rows.misses / thresholds.outlier_limits
        errors[: max(self.history.end - rows.start, 0)] *= thresholds.optimism
        glaring = rows.rejected & (np.abs(rows.misses) > thresholds.glaring)
        return stretches_of(self.one_step_filter, rows, errors, glaring, start)

    def errors(self, rows: Rows) -> Floats:
        """Return each target's absolute scaled one-step errors; NaN for a missing, rejected or unscored reading."""
        errors = np.abs(self.one_step_filter.scaled(rows.sent) - self.one_step_filter.scaled(rows.expected))
        return np.where(rows.rejected | np.isnan(rows.misses), np.nan, errors)

    def _with_earlier_regime(self, rows: Rows) -> Rows:
        """Return the training rows after those that a refit left out, so that it does not forget what it has seen."""
        if not self.history.changed:  # What a first fit leaves out is an idle start, which says nothing of the rest.
            return rows
        return Rows.gathered(self.schema, self.history.start, rows.end, [_rows_of(self.history), rows])

    def _error_scales(self, rows: Rows, target: int) -> tuple[float, float, float]:
        """One target's mean error in the backtest, its optimism, and its least limit for outliers."""
        uncertainty = self.intervals.by_target[target]
        scale = uncertainty.residual_scale
        if not self.first_step_errors:  # Its network learnt from so many series that it cannot know this one by heart.
            misses = np.abs(rows.misses[:, target])
            return float(np.nansum(misses) / max(np.isfinite(misses).sum(), 1)), 1, _LEAST_LIMIT
        usual = scale.typical if scale else self.first_step_errors[target] / (uncertainty.bands.scale.extent or 1)
        rolling = rolling_mae(np.abs(rows.misses[-min(len(rows) // _HELD_SHARE, _MOST_HELD) :, target]))
        optimism = 1.0 if np.isnan(rolling).all() else usual / float(np.nanmedian(rolling))
        if optimism > _MEMORIZED:
            return usual, 1, max(_TAIL_FACTOR * (scale.limit if scale else usual), _LEAST_LIMIT)
        # Without a residual scale, the backtest's few first steps are too rough a measure.
        return usual, max(optimism, 1) if scale else 1, _LEAST_LIMIT

    @cached_property
    def _training(self) -> Series:
        return self.history.tail(self.history.end - self.begins)

    @cached_property
    def _inliers(self) -> Flags:
        return _inliers_of(self.outliers, self._training)


def _outlier_limit(residuals: Floats) -> float:
    """Return the size beyond which a residual is an outlier: 4.5 standard deviations, if these are Gaussian."""
    errors = np.abs(residuals[~np.isnan(residuals)])
    if not len(errors):
        return 0
    return float(max(_OUTLIER_FACTOR * np.quantile(errors, _OUTLIER_QUANTILE), _OUTLIER_MEANS * errors.mean()))


def _recurring_error(residuals: Floats) -> float:
    """Return twice the size of residual that the training series keeps showing, with its outliers."""
    errors = np.sort(np.abs(np.nan_to_num(residuals)))
    return 2 * float(errors[-_RECURRING:].min())


def _inliers_of(outliers: Integers, series: Series) -> Flags:
    """Flag the values that were observed and are not among the outliers."""
    inliers = series.observed.copy()
    positions, columns = outliers.T
    inside = (positions >= series.start) & (positions < series.end)
    inliers[positions[inside] - series.start, columns[inside]] = False
    return inliers


def _rows_of(series: Series) -> Rows:
    rows = Rows.blank(series.schema, series.start, series.end)
    rows.sent[:] = np.where(series.observed, series.values, np.nan)
    rows.cleaned[:] = series.values
    return rows
