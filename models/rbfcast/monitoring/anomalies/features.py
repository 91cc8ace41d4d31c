"""Anomaly features of a reading: its one-step error, recent errors, matrix-profile distances, and unusual calm."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.monitoring.anomalies.matrix_profile import MatrixProfile
from rbfcast.monitoring.anomalies.tail import ExponentialTail, block_maxima
from rbfcast.monitoring.one_step_filter import OneStepFilter
from rbfcast.monitoring.rows import Rows, recent_sums, run_lengths

_ERROR_WINDOWS = (1, 16)  # rows over which the errors' root mean square is taken
_DRIVEN_WINDOWS = (1, 4, 16, 64)  # the same, where there are no matrix profiles
_CALM_WINDOW = 64  # rows over which a lack of movement is measured
_SHAPES = (16, False), (64, False), (32, True), (128, True)  # each matrix profile's window, and if it is z-normalized
_WINDOWS_TO_LEARN = 10  # a window is used only if the training series holds this many of it
_SHAPE_ROWS = 10_000  # that the matrix profiles search, for all targets together
_LEAST_SHAPE_ROWS = 1500  # for each target
_SHORT_GUESS = 3  # filled values in a row that leave a shape as it is
_STILL = 1e-3  # standard deviations a step
_LEAST_OF_SHAPES = 0.003  # the least tail scale of a matrix-profile distance, in standard deviations
_LEAST_OF_CALM = 0.02  # the least tail scale of calm, as a share
_LEAST_SHARE = 0.05  # the least tail scale, over the threshold's height above the median: rounded values' peaks tie
LOOKBACK = 128  # rows before a reading that its features need


@dataclass(frozen=True, eq=False)
class AnomalyFeatures:
    """Computes the features by which readings are scored.

    Inputs may bring about any shape, so a model that reads some goes by its errors alone.
    """

    one_step_filter: OneStepFilter
    error_windows: tuple[int, ...]
    shapes: tuple[tuple[MatrixProfile, ...], ...]  # of each target
    usual: Floats  # the mean and the standard deviation of each target, in its range

    @classmethod
    def of(cls, one_step_filter: OneStepFilter, learnt: Floats, end: int) -> "AnomalyFeatures":
        """Learn them from the cleaned values of the training series, which end at the position `end`."""
        schema = one_step_filter.schema
        values = _in_unit_range(one_step_filter, learnt)
        usual = np.array([values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1)])
        values = ((values - usual[0]) / usual[1])[-max(_SHAPE_ROWS // schema.targets, _LEAST_SHAPE_ROWS) :]
        driven = max(one_step_filter.one_step.reads, default=0) >= schema.predicted
        longest = len(values) // _WINDOWS_TO_LEARN
        kinds = [kind for kind in _SHAPES if kind[0] <= longest and not driven]
        shapes = tuple(
            tuple(MatrixProfile.of(column.copy(), end - len(column), *kind) for kind in kinds) for column in values.T
        )
        windows = tuple(
            window for window in (_ERROR_WINDOWS if kinds else _DRIVEN_WINDOWS) if window <= max(longest, 1)
        )
        return cls(one_step_filter, windows, shapes, usual)

    def at(self, rows: Rows, start: int, end: int, glaring: Floats) -> Floats:
        """Return the features of these positions; shape (rows, targets, features), and NaN where one cannot be had.

        The first is the reading's own error. A reading that was rejected with a residual beyond `glaring` has that, and
        is no part of any pattern.
        """
        rows = rows.between(start - LOOKBACK, end)
        by_target = []
        hidden = rows.rejected & (np.abs(rows.misses) > glaring)
        sent = rows.sent[:, : rows.targets]
        residuals = np.where(hidden, np.nan, rows.misses)
        absent = hidden | np.isnan(sent)
        values = _in_unit_range(self.one_step_filter, np.where(absent, rows.cleaned[:, : rows.targets], sent))
        # A day of 23 or 25 hours has a new shape, and is no fault.
        clock_changes = self.one_step_filter.one_step.clock_changes(np.arange(rows.start, rows.end))
        for target, shapes in enumerate(self.shapes):
            features = [np.abs(rows.misses[:, target])]
            features += [_root_mean_square(residuals[:, target], window) for window in self.error_windows]
            standardized = (values[:, target] - self.usual[0, target]) / self.usual[1, target]
            guessed = (run_lengths(absent[:, target]) > _SHORT_GUESS) | clock_changes
            for profile in shapes:
                first = max(start - rows.start - profile.window + 1, 0)
                distances = np.full(len(rows), np.nan)
                distances[first + profile.window - 1 :] = profile.distances(standardized[first:], rows.start + first)
                features.append(np.where(recent_sums(guessed, profile.window) > 0, np.nan, distances))
            if shapes:
                window = min(_CALM_WINDOW, shapes[-1].window)
                calm = -np.log(_root_mean_square(np.diff(standardized, prepend=np.nan), window) + _STILL)
                features.append(np.where(recent_sums(guessed, window) > 0, np.nan, calm))
            by_target.append(np.where(np.isnan(sent[:, [target]]), np.nan, np.column_stack(features))[start - end :])
        return np.stack(by_target, axis=1)

    def least_scales(self, of_errors: Floats) -> Floats:
        """Return each feature's least tail scale, below which differences mean nothing; shape (targets, features)."""
        count = 1 + len(self.error_windows)
        shapes = len(self.shapes[0])
        of_patterns = [_LEAST_OF_SHAPES] * shapes
        if shapes:
            of_patterns.append(_LEAST_OF_CALM)
        return np.array([[scale] * count + of_patterns for scale in of_errors])


@dataclass(frozen=True, eq=False)
class FeatureScaler:
    """Standardizes each feature by its tail. Each array has the shape (targets, features)."""

    medians: Floats
    thresholds: Floats  # the thresholds at which their tails begin
    scales: Floats

    @classmethod
    def of(cls, features: Floats, block: int, least_scales: Floats) -> "FeatureScaler":
        """Fit a tail to the block maxima of each feature, from `features` of shape (rows, targets, features)."""
        scaler = np.empty((3, *least_scales.shape))
        for target, feature in np.ndindex(least_scales.shape):
            values = features[:, target, feature]
            least = float(least_scales[target, feature])
            values = values if not np.isnan(values).all() else np.zeros(block)
            median = float(np.nanmedian(values))
            tail = ExponentialTail.of(block_maxima(values, block), block, least)
            scaler[:, target, feature] = median, tail.foot, max(tail.scale, _LEAST_SHARE * (tail.foot - median))
        return cls(*scaler)

    def signs(self, features: Floats) -> Floats:
        """Return two statistics, in tail scales: a target's own error, and the mean of its other features.

        The shape is (rows, 2), and each is the largest over the targets. One feature alone is often far out on a
        stochastic series, and several seldom are.
        """
        heights = (np.where(np.isnan(features), self.medians, features) - self.thresholds) / self.scales
        statistics = np.stack([heights[..., 0], heights[..., 1:].mean(axis=2)], axis=-1)
        return np.asarray(
            np.fmax.reduce(np.where(np.isnan(features).all(axis=2, keepdims=True), np.nan, statistics), axis=1)
        )


def _in_unit_range(one_step_filter: OneStepFilter, values: Floats) -> Floats:
    """Return the targets scaled by their ranges.

    A logarithm, which may suit the errors, would make shapes of the troughs alone.
    """
    return np.hstack(
        [quantiles.scale.rescale.forward(values[:, [target]]) for target, quantiles in enumerate(one_step_filter.bands)]
    )


def _root_mean_square(values: Floats, window: int) -> Floats:
    """Return that of the last `window` values at each place, or NaN where over half of them are NaN."""
    counts = recent_sums(~np.isnan(values), window)
    return np.sqrt(recent_sums(np.nan_to_num(values) ** 2, window) / np.where(2 * counts >= window, counts, np.nan))
