"""The chosen ensemble, and what every way to evaluate it needs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.reports.fit import Accuracy
from rbfcast.core.series import Series
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.pipeline import Pipeline
from rbfcast.preprocessing.cleaning.history_cleaner import CHECKED_ROWS
from rbfcast.preprocessing.seasons.periods import find_periods
from rbfcast.selection.accuracy import accuracy
from rbfcast.selection.cross_validation import CrossValidator, SelectionResult
from rbfcast.selection.prepared_data import PreparedData
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.uncertainty.error_quantiles import ErrorScale
from rbfcast.uncertainty.residual_scale import ResidualScale, recent_errors, rolling_mae

_DRAWN_STEPS = 1000  # of a backtest window in a chart
_RESIDUAL_ROWS = (100, 2000)  # the last rows whose one-step errors are measured, at least and at most
_RESIDUAL_CELLS = 400_000  # values in the pasts of all those rows


@dataclass(frozen=True, eq=False)
class EvaluationContext:
    """The result of model selection, with the data and the final fit that evaluating it needs."""

    validator: CrossValidator
    choice: SelectionResult
    horizon: int

    @cached_property
    def prepared(self) -> PreparedData:
        """The whole series, cleaned and scaled."""
        return self.validator.fit_cache.prepared(self.validator.splits.length)

    @cached_property
    def pipeline(self) -> Pipeline:
        """The chosen ensemble, fitted to the whole series."""
        return self.validator.pipeline_learner(*self.choice.candidates).learn(self.validator.fit_cache.whole)

    @cached_property
    def shift_adjusted(self) -> Series:
        """The series without outliers, on its last level and in the user's units."""
        return replace(self.prepared.cleaned, values=self.prepared.rescale.inverse(self.prepared.series.values))

    @cached_property
    def deviations(self) -> Floats:
        """Each variable's standard deviation, in the user's units."""
        return np.asarray(self.prepared.series.values.std(axis=0) * self.prepared.rescale.scale)

    @property
    def targets(self) -> range:
        """The columns of the targets."""
        return range(self.prepared.series.schema.targets)

    @property
    def drawn_steps(self) -> int:
        """How many steps of a backtest window a chart shows."""
        return min(self.horizon, _DRAWN_STEPS)

    def head(self, validator: CrossValidator) -> Pipeline:
        """Return the candidates that were tried, fitted to the rows before those that `validator` holds out."""
        return validator.pipeline_learner(*self.choice.tried).learn(
            validator.fit_cache.whole.head(validator.splits.cut)
        )

    def trust(self, tested: FoldForecasts, learnt: slice) -> list[Accuracy]:
        """Return each target's accuracy in a backtest whose models were trained on the rows `learnt`."""
        cleaned = self.prepared.cleaned
        return [accuracy(tested, cleaned, learnt, target, self.horizon, self._periods) for target in self.targets]

    @cached_property
    def _periods(self) -> tuple[float, ...]:
        """Those of the baselines. A paper's method is held to the same ones as `auto`, though it looks for none."""
        options, series = self.validator.options, self.prepared.series
        return (
            series.periods if options.method == "auto" or options.season is not None else find_periods(series).periods
        )

    def residual_scales(
        self, validator: CrossValidator, scales: list[ErrorScale]
    ) -> tuple[list[ResidualScale | None], Floats]:
        """Return each target's residual scale on the held-out rows, and the rolling MAE (targets, windows).

        The MAE is that of the one-step errors just before each of the validator's windows.
        """
        splits = validator.splits
        series = self.shift_adjusted
        one_step = self.pipeline.forecaster.one_step_model
        most = _RESIDUAL_CELLS // (self.pipeline.memory * series.values.shape[1])
        rows = np.arange(len(series))[one_step.least_history :][-int(np.clip(most, *_RESIDUAL_ROWS)) :]
        held = rows[rows >= splits.cut - CHECKED_ROWS]
        if not len(held):
            return [None] * len(scales), np.full((len(scales), len(splits.origins)), np.nan)

        def maes(model: Forecaster, at_rows: Integers) -> Floats:
            return np.array([*map(rolling_mae, recent_errors(model, series, at_rows, {}, scales).T)])

        training_mae = maes(one_step, rows)
        held_out_mae = maes(self.head(validator).forecaster.one_step_model, held)
        held_out_mae[:, held < splits.cut + CHECKED_ROWS // 4] = np.nan  # errors in training may be none
        training_mae[:, : min(CHECKED_ROWS, len(rows)) - 1] = np.nan  # of fewer rows than a history's
        real = [series.values[series.observed[:, target], target] for target in self.targets]
        before_windows = held_out_mae[:, (splits.origins - 1 - held[0]).clip(0)]
        return [*map(ResidualScale.of, held_out_mae, training_mae, real)], before_windows
