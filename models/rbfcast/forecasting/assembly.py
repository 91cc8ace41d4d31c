"""From a choice to all that a fit leaves behind: the trained forecaster, its intervals and its report."""

from dataclasses import asdict, replace

import numpy as np

from rbfcast.core.reports.fit import Report, TargetReport
from rbfcast.core.series import Series
from rbfcast.forecasting.dead_times import with_dead_times
from rbfcast.forecasting.fitted import FittedModel, held_rows
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.preprocessing.cleaning.report import set_aside, set_aside_notices
from rbfcast.preprocessing.traits import transient
from rbfcast.selection.accuracy import explains
from rbfcast.selection.contributions import contributions
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult
from rbfcast.selection.requirements import option_notices
from rbfcast.uncertainty.evaluation.context import EvaluationContext
from rbfcast.uncertainty.evaluation.initial_holdout import evaluate_on_initial_holdout
from rbfcast.uncertainty.evaluation.nested_cv import evaluate_by_nested_cv
from rbfcast.uncertainty.input_combinations import input_groups
from rbfcast.uncertainty.lyapunov import largest_exponent


def assemble_model(
    sent: Series, validator: CrossValidator, choice: SelectionResult, horizon: int, progress: Progress
) -> FittedModel:
    """The trials' series is the one that was `sent`, less any idle start."""
    progress(0.85, "training")
    context, series = EvaluationContext(validator, choice, horizon), validator.fit_cache.whole
    pipeline, cleaned, targets = context.pipeline, context.prepared.cleaned, context.targets

    progress(0.9, "measuring how far it sees")
    system = AutonomousDynamics.within(pipeline.forecaster)
    # What drifts, grows or dies away has no attractor to come back to, and the start of a run is no holdout.
    still = (
        system
        and not series.joins
        and not system.dynamics.recursion_limits.growth
        and not any(map(transient, context.prepared.series.values.T[targets]))
    )
    evidence = (evaluate_on_initial_holdout(context) if still else None) or evaluate_by_nested_cv(context)
    trust, networks = evidence.trust, pipeline.forecaster.describe()
    read, aside = sent.summary(), set_aside(series, cleaned, context.prepared.detectors)
    read["repairs"] += [
        asdict(notice) for notice in (*set_aside_notices(aside, sent), *option_notices(validator.options))
    ]
    lawful = explains(trust[0]["backtest"], context.deviations[0])
    exponent = None
    if system and lawful:
        exponent = largest_exponent(
            system.dynamics, system.attractor(context.shift_adjusted), evidence.interval_model.perturbation
        )
    report: Report = {
        "networks": networks,
        "backtest": trust[0]["backtest"],
        "useful_steps": trust[0]["useful_steps"],
        "useful_steps_is_lower_bound": trust[0]["useful_steps_is_lower_bound"],
        "matched_by": trust[0]["matched_by"],
        "seasons": sorted({period for network in networks for period in network.get("seasons", ())}),
        "lyapunov": exponent,
        "selection": choice.evidence,
        "set_aside": aside,
        "fit_seconds": 0,
    }
    if len(targets) > 1:
        report["variables"] = [TargetReport(name=sent.schema.variables[at].name, **trust[at]) for at in targets]
    if len(targets) < len(sent.schema.variables):
        report["contributions"] = contributions(validator, choice.candidates)
    fitted = FittedModel(
        cleaner=pipeline.cleaner,
        forecaster=pipeline.forecaster,
        limits=pipeline.limits,
        intervals=replace(evidence.interval_model, input_groups=input_groups(series, report.get("contributions", ()))),
        history=sent.tail(max(pipeline.memory, held_rows(sent))).copy(),
        input=read,
        set_aside=np.argwhere(series.observed & ~cleaned.observed) + np.array([series.start, 0]),
        window_starts=evidence.drawn_origins + series.start,
        window_forecasts=evidence.drawn,
        horizon=horizon,
        report=report,
        options=validator.options.given(),
    )
    return with_dead_times(fitted) if all(candidate.dynamic for candidate in choice.candidates) else fitted
