"""Evaluating a time-invariant system on the first rows of its series, with networks trained on the rest.

No choice has seen an error there, and a window can run on to the end of the series. That it then passes over rows
which were learnt from helps it little: under chaos, a late error is an early one that has grown.
"""

from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series
from rbfcast.learners.pipeline import Pipeline
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.selection.accuracy import explains
from rbfcast.selection.cross_validation import CrossValidator
from rbfcast.selection.fit_cache import FitCache, PipelineLearner
from rbfcast.selection.rolling_origin import FoldForecasts, free_runs
from rbfcast.selection.splits import Splits
from rbfcast.uncertainty.calibration import calibrate, plain_scale
from rbfcast.uncertainty.climatology import Climatology, ClimatologyBlend
from rbfcast.uncertainty.error_process import ErrorProcess
from rbfcast.uncertainty.evaluation.context import EvaluationContext
from rbfcast.uncertainty.evaluation.perturbation import perturbation_ensemble_for
from rbfcast.uncertainty.evaluation.result import Evaluation
from rbfcast.uncertainty.evaluation.spread_calibration import SpreadCalibrator
from rbfcast.uncertainty.interval_model import IntervalModel, TargetUncertainty
from rbfcast.uncertainty.perturbation.attractor_guard import AttractorGuard
from rbfcast.uncertainty.residual_scale import ResidualScale

_WINDOWS = 32
_NEAR_STEPS = 64  # steps that every window goes
_MAX_STEPS = 3000  # steps that any window goes
_LEAST_LONG = 5  # windows that go further than the near steps
_LONG_STEPS = 8000  # in all the long windows together, if that allows more of them
_OUTLASTING = 3  # times the free run's useful steps, within which the forecast's useful steps end
_CHANGED = 30  # times the first step's error at the end of the series: the start then had other dynamics
_GROWN = 20  # times the first step's error: errors that stay below this need no perturbation ensemble
_NEGLIGIBLE = 1e-9  # of the deviation: nor do errors below this


def evaluate_on_initial_holdout(context: EvaluationContext) -> Evaluation | None:
    """Return the evaluation; None unless the networks explain the start of the series as they do its end."""
    validator = context.validator.latest()
    series = context.shift_adjusted
    whole = context.validator.fit_cache.whole
    held = validator.splits.held
    first = min(context.pipeline.memory, max(held // 3, context.pipeline.forecaster.least_history))
    starts = np.flatnonzero(series.scored[first:held] & series.scored[first - 1 : held - 1]) + first
    if len(starts) < _WINDOWS // 2 or not _looks_deterministic(context, validator):
        return None
    rest = whole.tail(len(whole) - held)
    training_rows = slice(held, None)
    learner = PipelineLearner(context.choice.candidates, FitCache(rest, validator.options, len(rest)))
    calibrator = SpreadCalibrator(learner.learn(rest), whole)
    starts = _familiar(calibrator.pipeline, series, starts[spread_evenly(len(starts), 2 * _WINDOWS)], len(rest))
    if len(starts) < _WINDOWS // 2:
        return None
    splits = Splits(starts[spread_evenly(len(starts), _WINDOWS)], min(_NEAR_STEPS, len(rest)), len(whole))
    truth = context.prepared.cleaned.truth(splits.origins, splits.horizon)
    near = FoldForecasts(splits, free_runs(calibrator.pipeline, whole, splits.origins, splits.horizon), truth)
    residual_scales, _ = context.residual_scales(validator, [plain_scale(series, target) for target in context.targets])
    if not _same_dynamics(context, near, training_rows, residual_scales):
        return None

    free, long = _extend_windows(context, calibrator, near, training_rows)
    accuracies = context.trust(free, training_rows)
    perturbation = None
    # A forecast outlasts its free run, so blending to climatology is off while its useful steps are measured.
    interval_model = _unblended_intervals(context, free, held, residual_scales)
    first_errors = near.errors[:, 0]
    sizes = np.array(accuracies[0]["backtest"]["mae_by_step"]) / context.deviations[0]
    chaotic = sizes.max() > np.clip(_GROWN * sizes[0], _NEGLIGIBLE, 0.5)
    untuned = None
    if chaotic:
        trained_on = series.tail(len(rest))
        untuned = perturbation_ensemble_for(calibrator.pipeline, trained_on, context.deviations, first_errors)
    if untuned:
        steps = max(accuracies[0]["useful_steps"], splits.horizon)
        tuned = calibrator.tuned(replace(interval_model, perturbation=untuned), free, long, steps)
        if context.choice.point == "center":
            centers = calibrator.forecasts(replace(interval_model, perturbation=tuned), free, long)
            accuracies = context.trust(centers, training_rows)
        if perturbation := perturbation_ensemble_for(context.pipeline, series, context.deviations, first_errors):
            perturbation = replace(
                perturbation,
                perturbation_sd=perturbation.perturbation_sd * tuned.perturbation_sd / untuned.perturbation_sd,
                perturbation_log_sd=tuned.perturbation_log_sd,
            )
    by_target = []
    for uncertainty, accuracy in zip(interval_model.by_target, accuracies, strict=True):
        blend = uncertainty.blend and ClimatologyBlend.after(accuracy, uncertainty.blend.climatology)
        by_target.append(replace(uncertainty, blend=blend))
    interval_model = replace(interval_model, by_target=tuple(by_target), perturbation=perturbation)
    return Evaluation(accuracies, interval_model, *_chart_windows(context, validator, interval_model))


def _familiar(pipeline: Pipeline, series: Series, origins: Integers, learnt: int) -> Integers:
    """Return the origins whose states are like those of the last `learnt` rows. From others, a forecast warns."""
    system = AutonomousDynamics.within(pipeline.forecaster)
    assert system is not None
    guard = AttractorGuard.of(system.attractor(series.tail(learnt)).values, system.dynamics.least_history)
    if guard is None:
        return origins
    pasts = system.enter(ForecastBatch.at(series, origins, pipeline.memory, 0)).past
    return np.asarray(origins[guard.novelty(pasts) == 0])


def _looks_deterministic(context: EvaluationContext, validator: CrossValidator) -> bool:
    """Return whether the series passed the screen for determinism, or the networks explain it in a backtest.

    A paper's method may be asked of any series, with no screen.
    """
    if context.choice.verdict.screen:
        return True
    first, *_ = context.trust(
        validator.resized(_NEAR_STEPS).backtest(*context.choice.tried), slice(validator.splits.cut)
    )
    return explains(first["backtest"], context.deviations[0])


def _same_dynamics(
    context: EvaluationContext, near: FoldForecasts, training_rows: slice, residual_scales: list[ResidualScale | None]
) -> bool:
    """Return whether every target is predicted about as well at the start of the series as at its end."""
    for target, accuracy, residual_scale in zip(
        context.targets, context.trust(near, training_rows), residual_scales, strict=True
    ):
        if not (residual_scale and explains(accuracy["backtest"], context.deviations[target])):
            return False
        typical = np.nanmedian(np.abs(near.errors[:, 0, target])) / np.ptp(context.shift_adjusted.values[:, target])
        if not typical <= _CHANGED * max(residual_scale.typical, _NEGLIGIBLE):
            return False
    return True


def _chart_windows(
    context: EvaluationContext, validator: CrossValidator, interval_model: IntervalModel
) -> tuple[Integers, Floats]:
    """Return the origins and forecasts of windows from the end of the series, which is what a chart shows."""
    whole = validator.fit_cache.whole
    recent = validator.splits.resized(context.drawn_steps)
    recent = replace(recent, origins=recent.origins[recent.separate_windows(recent.horizon)])
    drawn = free_runs(context.head(validator), whole, recent.origins, recent.horizon)
    for target, uncertainty in enumerate(interval_model.by_target):
        if uncertainty.blend and context.choice.point == "center":
            drawn[..., target] = uncertainty.blend.centers(
                drawn[..., target], recent.rows, uncertainty.bands, np.ones(len(drawn))
            )
    return recent.origins, drawn


def _extend_windows(
    context: EvaluationContext, calibrator: SpreadCalibrator, near: FoldForecasts, training_rows: slice
) -> tuple[FoldForecasts, Integers]:
    """Return the backtest with some windows run on until they are useless or the series ends, and their indices."""

    def lengthened(windows: Integers, steps: int) -> FoldForecasts:
        origins = near.splits.origins[windows]
        runs = free_runs(calibrator.pipeline, calibrator.series, origins, steps)
        return near.extended(windows, runs, context.prepared.cleaned.truth(origins, steps))

    windows = spread_evenly(len(near.forecasts), _LEAST_LONG)
    steps = near.splits.horizon
    farthest = max(min(near.splits.length - int(near.splits.origins[windows[1]]), _MAX_STEPS), steps)
    tested = lengthened(windows, farthest)
    useful = max(accuracy["useful_steps"] for accuracy in context.trust(tested, training_rows))
    if (steps := max(_OUTLASTING * useful, min(context.horizon, farthest), steps)) >= farthest:
        return tested, windows
    windows = spread_evenly(len(near.forecasts), max(_LONG_STEPS // steps, _LEAST_LONG))
    return lengthened(windows, steps), windows


def _unblended_intervals(
    context: EvaluationContext, free: FoldForecasts, held: int, residual_scales: list[ResidualScale | None]
) -> IntervalModel:
    """Return intervals calibrated on the free runs' errors, with the blend to climatology put off."""
    series = context.shift_adjusted
    by_target = []
    errors = -free.errors / [plain_scale(series, target).extent for target in context.targets]
    for target, residual_scale in enumerate(residual_scales):
        scale = plain_scale(series, target)
        error_quantiles = calibrate(errors[..., target], held, scale, series.values[:, target])
        blend = ClimatologyBlend(Climatology.of_attractor(series, target, scale), _MAX_STEPS, True)
        by_target.append(TargetUncertainty(error_quantiles, residual_scale, blend))
    return IntervalModel(tuple(by_target), ErrorProcess.of(errors, held), None, context.choice.point)
