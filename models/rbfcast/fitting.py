"""`fit`: from a series to a model."""

import time
from collections.abc import Iterable
from dataclasses import asdict
from functools import reduce
from typing import Any

import numpy as np

from rbfcast.blas import one_thread
from rbfcast.cleaning.accounts import set_aside, set_aside_notices
from rbfcast.cleaning.start import without_idle_start
from rbfcast.evaluation.accuracy import accuracy, explains
from rbfcast.evaluation.lyapunov import largest_exponent
from rbfcast.fitted import Fitted
from rbfcast.forecast import Forecast
from rbfcast.forecasters.base import Forecaster
from rbfcast.forecasters.committee import Committee, cores
from rbfcast.forecasters.dynamics import Dynamics
from rbfcast.learners.base import Learner
from rbfcast.learners.damped_trend import DampedTrend
from rbfcast.learners.ground import Ground
from rbfcast.learners.kernel_network import DenoisingNetwork
from rbfcast.learners.paper_network import PaperNetwork
from rbfcast.model import Model
from rbfcast.networks.centers.training import METHODS
from rbfcast.options import MIN_POINTS, FitOptions, parse_options
from rbfcast.presentation.chart import DRAWN_HISTORY
from rbfcast.reading.reader import read
from rbfcast.report import Lyapunov, Report
from rbfcast.requirements import check, least_rows, option_notices
from rbfcast.selection.auto import choose_committee
from rbfcast.selection.papers import choose_network
from rbfcast.selection.trials import Progress, Trials
from rbfcast.series.lags import Embedding
from rbfcast.series.scenario import Scenario
from rbfcast.series.series import Series
from rbfcast.uncertainty.calibration import calibrate

_DEFAULT_HORIZON = 100  # steps, or a tenth of the series
# How far the served learner's backtest looks, if two thirds of the held-out rows reach that far.
_DYNAMIC_STEPS, _MEASURED_STEPS = 1000, 200
_DRAWN_STEPS = 1000  # of a backtest's window


def fit(series: Any, *, timestamps: Any = None, progress: Progress | None = None, **options: Any) -> Model:
    """Read a series, choose networks for it by backtest, and train them.

    Args:
        series: Values, oldest first, as a list, an array or a pandas Series; None and NaN are gaps. Or a DataFrame,
            `{name: list}`, an array of time by variable, or a data file as a path, bytes or an open file.
        timestamps: One for each value, where the series does not bring its own.
        progress: Called with the fraction done and the stage.
        **options: Those of `POST /fit`, such as `horizon`, `column` or `inputs`. What is left out is chosen.

    Raises:
        InputError: The series or an option cannot be used. The message gives the cause and the remedy.

    Example:
        >>> import rbfcast
        >>> model = rbfcast.fit([1, 5, 2, 8] * 20, horizon=4)
        >>> model.predict().forecast.round(3).tolist()
        [1.0, 5.0, 2.0, 8.0]
    """
    fit_options, read_options = parse_options(options)
    return fit_series(read(series, timestamps, read_options, horizon=fit_options.horizon), fit_options, progress)


def predict(
    model: Model,
    horizon: int | None = None,
    level: Iterable[float] = (),
    *,
    series: Any = None,
    timestamps: Any = None,
    future: Any = None,
) -> Forecast:
    """The same as `Model.predict`, which describes the arguments.

    Example:
        >>> import rbfcast
        >>> rbfcast.predict(rbfcast.fit([3.5] * 30), horizon=2).forecast.tolist()
        [3.5, 3.5]
    """
    return model.predict(horizon, level, series=series, timestamps=timestamps, future=future)


def fit_series(series: Series, options: FitOptions, progress: Progress | None = None) -> Model:
    check(series, options)
    with one_thread():
        return Model(_fit(series, options, progress or (lambda fraction, stage: None)))


def _fit(sent: Series, options: FitOptions, progress: Progress) -> Fitted:
    started, series = time.perf_counter(), sent
    if options.outliers != "keep":
        series = without_idle_start(sent, int(max(MIN_POINTS, 2 * max([least_rows(options), *(options.season or ())]))))
    horizon = options.horizon or sent.planned or max(min(len(sent) // 10, _DEFAULT_HORIZON), options.lead or 1)
    trials = Trials.planned(series, options, horizon, least_rows(options) + 2)
    splits = trials.splits
    choice = (
        choose_committee(trials, progress) if options.method == "auto" else choose_network(trials, options, progress)
    )

    progress(0.85, "training")
    learner, ground = trials.served(*choice.candidates), trials.workshop.ground(len(series))
    forecaster, believed = learner.learn(series), ground.believed

    progress(0.95, "measuring how far it sees")
    steps = min(splits.held * 2 // 3, _DYNAMIC_STEPS if learner.dynamic else _MEASURED_STEPS)
    tested = trials.resized(max(splits.horizon, steps)).backtest(*choice.candidates)
    trust = accuracy(tested, believed, 0, horizon, ground.series.periods)
    deviation = ground.rescale.scale[0] * float(ground.series.values[:, 0].std())
    deterministic = learner.dynamic and explains(trust["backtest"], deviation)
    length = min(horizon, tested.splits.horizon, _DRAWN_STEPS)
    drawn, networks = tested.splits.separate_windows(length), forecaster.describe()
    read, aside = sent.summary(), set_aside(series, believed, ground.sentries)
    read["repairs"] += [asdict(notice) for notice in (*set_aside_notices(aside), *option_notices(options))]
    return Fitted(
        forecaster=forecaster,
        bands=tuple(calibrate(tested, believed, target, deterministic) for target in range(series.schema.targets)),
        history=sent.tail(max(forecaster.memory, DRAWN_HISTORY)).copy(),
        input=read,
        set_aside=np.argwhere(series.observed & ~believed.observed) + np.array([series.start, 0]),
        window_starts=tested.splits.origins[drawn] + series.start,
        window_forecasts=tested.forecasts[drawn, :length],
        horizon=horizon,
        report=Report(
            networks=networks,
            **trust,
            seasons=sorted({period for network in networks for period in network.get("seasons", ())}),
            lyapunov=_exponent(forecaster, believed) if deterministic else None,
            selection=choice.evidence,
            set_aside=aside,
            fit_seconds=round(time.perf_counter() - started, 3),
        ),
    )


def _exponent(forecaster: Forecaster, series: Series) -> Lyapunov | None:
    dynamics, transforms = next(cores(forecaster))
    assert isinstance(dynamics, Dynamics)
    return largest_exponent(
        dynamics, reduce(lambda seen, transform: seen.mapped(transform.forward), transforms, series)
    )


def warm_up() -> None:
    """Compile the kernels, or load them from numba's cache, so that no user's request waits for it."""
    series = Series(np.sin(np.arange(40.0))[:, None] / 2 + 0.5, np.ones((40, 1), bool))
    small = FitOptions(dimension=2, centers=3, refine=False, width_scale=1)
    learners: list[Learner] = [PaperNetwork(small).varied(method=method) for method in METHODS]
    learners.append(DenoisingNetwork(Embedding(2), 5, 40, ridge=1e-3))
    learners.append(DampedTrend(1))
    Ground.of(series, small)
    committee = Committee(tuple(learner.learn(series) for learner in learners))
    committee.roll(Scenario.at(series, np.array([40]), committee.memory, 2))
