"""From a choice to all that a fit leaves behind: the trained forecaster, its intervals and its report."""

from dataclasses import asdict

import numpy as np

from rbfcast.cleaning.accounts import set_aside, set_aside_notices
from rbfcast.evaluation.accuracy import accuracy, explains
from rbfcast.evaluation.lyapunov import largest_exponent
from rbfcast.fitted import Fitted
from rbfcast.forecasters.base import Forecaster, Wrapper
from rbfcast.forecasters.committee import Committee
from rbfcast.forecasters.dynamics import Dynamics
from rbfcast.forecasters.selected import Selected
from rbfcast.forecasters.transformed import Transformed
from rbfcast.presentation.chart import DRAWN_HISTORY
from rbfcast.report import Lyapunov, Report, TargetReport
from rbfcast.requirements import option_notices
from rbfcast.selection.contributions import contributions
from rbfcast.selection.trials import Choice, Progress, Trials
from rbfcast.series.series import Series
from rbfcast.uncertainty.calibration import calibrate

# How far the served learner's backtest looks, if two thirds of the held-out rows reach that far.
_DYNAMIC_STEPS, _MEASURED_STEPS = 1000, 200
_DRAWN_STEPS = 1000  # of a backtest's window


def assessed(sent: Series, trials: Trials, choice: Choice, horizon: int, progress: Progress) -> Fitted:
    """The trials' series is the one that was `sent`, less any idle start."""
    progress(0.85, "training")
    series, splits, targets = trials.workshop.whole, trials.splits, range(sent.schema.targets)
    learner, ground = trials.served(*choice.candidates), trials.workshop.ground(len(series))
    forecaster, believed = learner.learn(series), ground.believed

    progress(0.95, "measuring how far it sees")
    steps = min(splits.held * 2 // 3, _DYNAMIC_STEPS if learner.dynamic else _MEASURED_STEPS)
    tested = trials.resized(max(splits.horizon, steps)).backtest(*choice.candidates)
    trust = [accuracy(tested, believed, target, horizon, ground.series.periods) for target in targets]
    deviations = ground.series.values.std(axis=0) * ground.rescale.scale
    autonomous = _dynamics(forecaster, believed)
    lawful = [bool(autonomous) and explains(trust[target]["backtest"], deviations[target]) for target in targets]
    length = min(horizon, tested.splits.horizon, _DRAWN_STEPS)
    drawn, networks = tested.splits.separate_windows(length), forecaster.describe()
    read, aside = sent.summary(), set_aside(series, believed, ground.sentries)
    read["repairs"] += [asdict(notice) for notice in (*set_aside_notices(aside), *option_notices(trials.options))]
    exponent: Lyapunov | None = largest_exponent(*autonomous) if autonomous and lawful[0] else None
    report: Report = {
        "networks": networks,
        "backtest": trust[0]["backtest"],
        "useful_steps": trust[0]["useful_steps"],
        "useful_steps_is_lower_bound": trust[0]["useful_steps_is_lower_bound"],
        "seasons": sorted({period for network in networks for period in network.get("seasons", ())}),
        "lyapunov": exponent,
        "selection": choice.evidence,
        "set_aside": aside,
        "fit_seconds": 0,
    }
    if len(targets) > 1:
        report["variables"] = [TargetReport(name=sent.schema.variables[at].name, **trust[at]) for at in targets]
    if len(targets) < len(sent.schema.variables):
        report["contributions"] = contributions(trials, choice.candidates)
    return Fitted(
        forecaster=forecaster,
        bands=tuple(calibrate(tested, believed, target, lawful[target]) for target in targets),
        history=sent.tail(max(forecaster.memory, DRAWN_HISTORY)).copy(),
        input=read,
        set_aside=np.argwhere(series.observed & ~believed.observed) + np.array([series.start, 0]),
        window_starts=tested.splits.origins[drawn] + series.start,
        window_forecasts=tested.forecasts[drawn, :length],
        horizon=horizon,
        report=report,
    )


def _dynamics(forecaster: Forecaster, series: Series) -> tuple[Dynamics, Series] | None:
    """If the forecaster is a system that no input drives: that, and the series as it sees it."""
    if isinstance(forecaster, Dynamics):
        return (forecaster, series) if series.schema.predicted == series.values.shape[1] else None
    if isinstance(forecaster, Committee):
        return _dynamics(forecaster.members[0], series) if len(forecaster.members) == 1 else None
    if isinstance(forecaster, Transformed):
        series = series.mapped(forecaster.transform.forward)
    if isinstance(forecaster, Selected):
        series = series.select(tuple(forecaster.columns.tolist()))
    return _dynamics(forecaster.inner, series) if isinstance(forecaster, Wrapper) else None
