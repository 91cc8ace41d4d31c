"""Nested cross-validation: each block is forecast by the ensemble that the other blocks would choose."""

from dataclasses import replace

import numpy as np

from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.preprocessing.calendar.local_clock import LocalClock
from rbfcast.preprocessing.traits import is_whole
from rbfcast.selection.accuracy import explains, steps_ahead_of
from rbfcast.selection.cross_validation import CrossValidator, SelectionResult
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.selection.splits import FOLDS
from rbfcast.uncertainty.calibration import box_cox_scale, calibrate, plain_scale
from rbfcast.uncertainty.climatology import Climatology, ClimatologyBlend
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.error_quantiles import ErrorScale
from rbfcast.uncertainty.evaluation.context import EvaluationContext
from rbfcast.uncertainty.evaluation.result import Evaluation
from rbfcast.uncertainty.evaluation.stretch import quantile_stretches
from rbfcast.uncertainty.interval_model import IntervalModel, TargetUncertainty

_MAX_STEPS = 1500  # of a few windows, while the model is still useful


def evaluate_by_nested_cv(context: EvaluationContext) -> Evaluation:
    """Return the accuracy and the intervals that the out-of-block errors give."""
    validator = context.validator
    cleaned = context.prepared.cleaned
    training_rows = slice(validator.splits.cut)
    reach = validator.splits.reach
    tested = _backtest(validator.resized(validator.splits.far_horizon), context.choice)
    accuracies = context.trust(tested, training_rows)
    still_useful = any(accuracy["useful_steps_is_lower_bound"] for accuracy in accuracies)
    if tested.splits.horizon < min(reach, _MAX_STEPS) and still_useful:
        tested = _extended(tested, validator, context.choice, min(reach, _MAX_STEPS))
        accuracies = context.trust(tested, training_rows)

    autonomous = AutonomousDynamics.within(context.pipeline.forecaster) is not None
    deterministic = [
        autonomous and explains(accuracies[at]["backtest"], context.deviations[at]) for at in context.targets
    ]
    scales = [
        plain_scale(cleaned, at) if deterministic[at] else box_cox_scale(tested, cleaned, at) for at in context.targets
    ]
    residual_scales, maes = context.residual_scales(validator.on(tested.splits), scales)
    stretches = quantile_stretches(context, tested)
    by_target = []
    errors = []
    forecasts = tested.forecasts.copy()
    for target, scale, residual_scale in zip(context.targets, scales, residual_scales, strict=True):
        widening = residual_scale.widening(maes[target])[:, None] if residual_scale else np.ones((len(forecasts), 1))
        errors.append(scale.forward(tested.truth[..., target]) - scale.forward(forecasts[..., target]))
        attractor = cleaned.values[:, target] if deterministic[target] else None
        error_quantiles = calibrate(errors[-1] / widening, tested.splits.held, scale, attractor)
        blend, earlier = _blends(context, tested, target, scale)
        counted = context.prepared.series.counted[target]
        whole = counted and is_whole(cleaned.values[cleaned.observed[:, target], target])
        by_target.append(TargetUncertainty(error_quantiles, residual_scale, blend, whole, stretches[target], counted))
        if earlier and context.choice.point == "center":
            positions = tested.splits.rows + cleaned.start
            forecasts[..., target] = earlier.centers(forecasts[..., target], positions, error_quantiles, widening)

    tested = replace(tested, forecasts=context.pipeline.limits.clip(forecasts))
    length = min(context.drawn_steps, validator.splits.horizon)
    drawn = tested.splits.separate_windows(length)
    process = ErrorProcess.of(np.stack(errors, -1), tested.splits.held)
    return Evaluation(
        [
            unblended | {"backtest": served["backtest"]}
            for unblended, served in zip(accuracies, context.trust(tested, training_rows), strict=True)
        ],
        IntervalModel(tuple(by_target), process, None, context.choice.point),
        tested.splits.origins[drawn],
        tested.forecasts[drawn, :length],
    )


def _backtest(validator: CrossValidator, choice: SelectionResult) -> FoldForecasts:
    """Return each block's forecasts by the ensemble that was chosen without it."""
    ensembles = choice.out_of_block
    tests = {ensemble: validator.backtest(*ensemble) for ensemble in dict.fromkeys(ensembles)}
    forecasts = np.choose(validator.blocks[..., None], [tests[ensemble].forecasts for ensemble in ensembles])
    return replace(tests[ensembles[0]], forecasts=forecasts)


def _extended(near: FoldForecasts, validator: CrossValidator, choice: SelectionResult, steps: int) -> FoldForecasts:
    """Return the backtest with a few windows run on, starting with those that the candidates were trained for."""
    splits = replace(near.splits, horizon=steps)
    firsts = np.array([origins[0] for origins in replace(splits, folds=FOLDS).by_fold()])
    far = _backtest(validator.on(replace(splits, origins=firsts)), choice)
    return near.extended(np.searchsorted(splits.origins, firsts), far.forecasts, far.truth)


def _blends(
    context: EvaluationContext, tested: FoldForecasts, target: int, scale: ErrorScale
) -> tuple[ClimatologyBlend | None, ...]:
    """Return the blends to the climatology of the whole series, and to that of the rows before the backtest.

    The second times both. There is none where inputs or dates move the series, which no one
    distribution then describes.
    """
    series = context.shift_adjusted
    splits = tested.splits
    counted = context.prepared.series.counted[target]
    adjustments = context.prepared.adjustments
    clock = next((adjustment for adjustment in adjustments if isinstance(adjustment, LocalClock)), None)
    has_dates = any(adjustment is not clock for adjustment in adjustments)
    if has_dates or max(context.pipeline.forecaster.reads, default=0) >= series.schema.predicted:
        return None, None
    periods = tuple(
        {period for network in context.pipeline.forecaster.describe() for period in network.get("seasons", ())}
    )
    scale = scale if periods and not counted else plain_scale(series, target)
    whole = Climatology.of(series, target, scale, periods, counted, clock)
    earlier = Climatology.of(series.head(splits.cut), target, scale, periods, counted, clock)
    if whole is None or earlier is None:
        return ClimatologyBlend(whole, splits.horizon, True) if whole else None, None
    usual = earlier.at(splits.rows.ravel() + series.start, {})[0].reshape(splits.rows.shape)
    climatology_errors = usual - tested.truth[..., target]
    useful = steps_ahead_of(tested.errors[..., target] / scale.extent, climatology_errors / scale.extent)
    outlasted = useful == splits.horizon
    return ClimatologyBlend(whole, useful, outlasted), ClimatologyBlend(earlier, useful, outlasted)
