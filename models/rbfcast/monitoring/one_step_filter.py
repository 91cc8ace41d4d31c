"""Following a feed with one-step forecasts, each from earlier values alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import width
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.limits import UNFAMILIAR
from rbfcast.learners.pipeline import Pipeline
from rbfcast.monitoring.rows import Rows, recent_sums, run_lengths, spans_of
from rbfcast.selection.rolling_origin import free_runs
from rbfcast.uncertainty.empirical_intervals import GUESS
from rbfcast.uncertainty.error_quantiles import ErrorQuantiles

_OUTLIER_WINDOW = 200  # rows
_MAX_OUTLIERS = 40  # with more in that window, it is the series that has changed
_FAR_BETTER = 2  # times closer
_MIN_STRIDE = 16  # rows forecast at once after a stand-in, which voids the later ones
_MAX_STRIDE = 2048
_ROLLED_GAP = 3  # rows from which a gap is crossed in one run
_LONGEST_GUESS = 256  # rows; a longer one is no worse
_DISTURBANCE = 4  # times its own length, for which a run of stand-ins still disturbs the forecasts


@dataclass(frozen=True, eq=False)
class OneStepFilter:
    """Forecasts each reading from those before it, and puts the forecast in the place of a gap or an outlier."""

    pipeline: Pipeline
    schema: Schema
    bands: tuple[ErrorQuantiles, ...]

    @cached_property
    def one_step(self) -> Forecaster:
        """The cheap model that makes the one-step forecasts."""
        return self.pipeline.forecaster.one_step_model

    @property
    def is_driven(self) -> bool:
        """Whether the model reads inputs, which may bring about any level and shape."""
        return max(self.one_step.reads, default=0) >= self.schema.predicted

    @property
    def context(self) -> int:
        """How many rows before a reading bear on what is said of it, and on a forecast after it."""
        return self.pipeline.memory + 2 * _LONGEST_GUESS

    def scaled(self, values: Floats) -> Floats:
        """Return each target on the scale of its error quantiles; shape (rows, targets)."""
        return np.column_stack(
            [quantiles.scale.forward(values[:, target]) for target, quantiles in enumerate(self.bands)]
        )

    def track(self, rows: Rows, start: int, end: int, wild: Floats) -> None:
        """Write the cleaned values, forecasts and residuals of these positions into `rows`.

        The rows before them must have theirs. A reading is rejected if its residual is beyond its target's `wild`.
        """
        span = rows.between(start - 1, end)
        targets = self.schema.targets
        span.cleaned[1:] = span.sent[1:]
        latest = np.maximum.accumulate(np.arange(len(span))[:, None] * ~np.isnan(span.cleaned), axis=0)
        span.cleaned[:] = np.take_along_axis(span.cleaned, latest, axis=0)
        blanks = run_lengths(np.flip(np.isnan(span.sent[:, :targets]).all(axis=1)))[::-1]
        # A missing reading needs a stand-in, so nothing after it is forecast with it.
        complete = run_lengths(np.flip(~np.isnan(span.sent[:, :targets]).any(axis=1)))[::-1]
        stride = _MAX_STRIDE
        while start < end:
            if (gap := int(blanks[start - span.start])) >= _ROLLED_GAP:
                self._cross_gap(rows.between(start - self.one_step.memory, start + gap), gap)
                start += gap
                continue
            count = min(stride, end - start, int(complete[start - span.start]) + 1)
            done = self._advance(rows.between(start - self.context, start + count), count, wild)
            start += done
            stride = min(4 * stride, _MAX_STRIDE) if done == count else _MIN_STRIDE

    def is_undisturbed(self, rows: Rows, wild: Floats) -> bool:
        """Return whether readings after these rows, if they are no outliers, are judged by plain one-step forecasts.

        They are not while the series is too short, or while stand-ins or untried inputs bear on how an error counts.
        """
        rows = rows.between(rows.end - self.context, rows.end)
        if len(rows) < self.one_step.least_history or (rows.cleaned[-1] != rows.sent[-1]).any():
            return False
        factors = self._error_factors(rows)
        if (rows.cleaned == rows.sent).all():
            return bool((factors[-1] == 1).all())
        residuals = self._residuals(rows, self._hindcast(rows, rows.cleaned, 1), factors)
        return bool((factors[-1] == 1).all() and (np.abs(residuals) <= wild).all())

    def _cross_gap(self, rows: Rows, count: int) -> None:
        """Fill the last `count` rows, which have no reading, with one free run."""
        path = free_runs(self.one_step, self._series(rows), np.array([len(rows) - count]), count)[0]
        rows.expected[-count:] = rows.cleaned[-count:, : rows.targets] = self.pipeline.limits.clip(path)
        rows.misses[-count:] = np.nan

    def _advance(self, rows: Rows, count: int, outlier_limits: Floats) -> int:
        """Filter the last `count` rows, up to the first that needs a stand-in. Return how many were done."""
        new = rows.between(rows.end - count, rows.end)
        new.expected[:], new.misses[:], explained = self._forecasts(rows, count, outlier_limits)
        new.misses[: max(self.one_step.least_history - (new.start - rows.start), 0)] = np.nan  # at a series' start
        outliers = np.abs(rows.misses[-count - _OUTLIER_WINDOW :]) > outlier_limits
        isolated = recent_sums(outliers.max(axis=1), _OUTLIER_WINDOW)[-count:, None] <= _MAX_OUTLIERS
        replaced = np.isnan(new.sent[:, : rows.targets]) | (outliers[-count:] & isolated & ~explained)
        if not replaced.any():
            return count
        row = int(replaced.any(axis=1).argmax())
        np.copyto(new.cleaned[row, : rows.targets], new.expected[row], where=replaced[row])
        return row + 1

    def _forecasts(self, rows: Rows, count: int, outlier_limits: Floats) -> tuple[Floats, Floats, Flags]:
        """Return the forecasts and residuals of the last `count` rows, and which readings rejected ones explain.

        Stand-ins for readings that were right lead the forecasts astray, and so get the next readings rejected too.
        So where a reading is an outlier, and the rejected ones foretell it far better than their stand-ins do, it is
        judged by their forecast, and the next is forecast from them. Straight after a rejected reading it keeps
        its large residual, which tells later forecasts not to ignore that one.
        """
        factors = self._error_factors(rows)
        before = rows.between(rows.end - count - 1 - self.one_step.memory, rows.end - count)
        if not before.rejected.any():
            expected = self._hindcast(rows, rows.cleaned, count)
            return expected, self._residuals(rows, expected, factors), np.zeros(expected.shape, bool)
        expected = self._hindcast(rows, rows.cleaned, count + 1)
        residuals = self._residuals(rows, expected, factors)
        astray = np.abs(residuals) > outlier_limits
        explained = np.zeros(astray.shape, bool)
        if astray.any():
            as_sent = self._hindcast(rows, np.where(np.isnan(rows.sent), rows.cleaned, rows.sent), count + 1)
            residuals_as_sent = self._residuals(rows, as_sent, factors)
            astray &= _FAR_BETTER * np.abs(residuals_as_sent) < np.abs(residuals)
            explained = astray & (np.abs(residuals_as_sent) <= outlier_limits)
            np.copyto(expected[1:], as_sent[1:], where=astray[:-1])
            astray[1] &= ~before.rejected[-1]
            np.copyto(residuals, residuals_as_sent, where=astray)
        return expected[1:], residuals[1:], explained[1:]

    def _hindcast(self, rows: Rows, values: Floats, count: int) -> Floats:
        """Return the one-step forecasts of the last `count` rows, from `values` in the place of the cleaned ones."""
        series = replace(self._series(rows), values=values)
        batch = ForecastBatch.at(series, np.array([len(rows)]), self.one_step.memory + count, 0)
        return self.pipeline.limits.clip(self.one_step.hindcast(batch, count)[0, :, : rows.targets])

    def _residuals(self, rows: Rows, expected: Floats, factors: Floats) -> Floats:
        count = len(expected)
        return (self.scaled(rows.sent[-count:]) - self.scaled(expected)) / factors[-count:]

    def _error_factors(self, rows: Rows) -> Floats:
        """Return how many times the usual error each row may have, after stand-ins and under untried inputs.

        Where an input is missing, any error may be its doing, and for a while after.
        """
        runs = run_lengths((rows.cleaned != rows.sent)[:, self._read].any(axis=1)).clip(max=_LONGEST_GUESS)
        late = np.append(0, runs[:-1])
        reach = self.one_step.least_history
        for _, end in spans_of(runs > 0):
            after = late[end : end + min(reach, _DISTURBANCE * (runs[end - 1] + 1))]
            np.maximum(after, runs[end - 1], out=after)
        factors = self._growth[late] if runs.any() else np.ones((len(rows), rows.targets))
        if inputs := [column for column in self._read if column >= self.schema.predicted]:
            beyond = self.pipeline.limits.excess(rows.cleaned)[:, inputs].max(axis=1)
            if beyond.max() > UNFAMILIAR:
                padded = np.pad(beyond * (beyond > UNFAMILIAR), (_LONGEST_GUESS - 1, 0))
                lately = np.lib.stride_tricks.sliding_window_view(padded, _LONGEST_GUESS).max(axis=1)
                factors = np.hypot(factors, GUESS * lately[:, None] / self._widths[0])
            for first, end in spans_of(np.isnan(rows.sent[:, inputs]).max(axis=1)):
                factors[first : end + min(self.one_step.memory, _DISTURBANCE * (end - first + 2))] = np.nan
        return np.asarray(factors)

    def _series(self, rows: Rows) -> Series:
        return Series(rows.cleaned, np.ones(rows.cleaned.shape, bool), self.schema, start=rows.start)

    @cached_property
    def _read(self) -> list[int]:
        return sorted({*self.one_step.reads, *range(self.schema.targets)})

    @cached_property
    def _widths(self) -> Floats:
        """Half of each target's 80% interval, by the number of stand-ins before a reading; shape (steps, targets)."""
        steps = np.arange(1, _LONGEST_GUESS + 2)
        return np.column_stack([width(quantiles.offsets(steps)) / 2 + 1e-16 for quantiles in self.bands])

    @cached_property
    def _growth(self) -> Floats:
        """The error's growth after stand-ins: twice the intervals', as the jump back to readings upsets it too."""
        return np.asarray(2 * self._widths / self._widths[0] - 1)
