"""`fit`: from a series to a model."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from rbfcast.assessment import assessed
from rbfcast.blas import one_thread
from rbfcast.cleaning.start import without_idle_start
from rbfcast.fitted import Fitted
from rbfcast.forecast import Forecast
from rbfcast.forecasters.committee import Committee
from rbfcast.learners.base import Learner
from rbfcast.learners.damped_trend import DampedTrend
from rbfcast.learners.ground import Ground
from rbfcast.learners.kernel_network import DenoisingNetwork
from rbfcast.learners.paper_network import PaperNetwork
from rbfcast.learners.plant import Plant
from rbfcast.model import Model
from rbfcast.options import MIN_POINTS, FitOptions, parse_options
from rbfcast.reading.reader import read
from rbfcast.requirements import check, default_horizon, least_rows
from rbfcast.selection.auto import choose_committee
from rbfcast.selection.papers import choose_network
from rbfcast.selection.trials import Progress, Trials
from rbfcast.series.lags import Embedding
from rbfcast.series.scenario import Scenario
from rbfcast.series.series import Series

_SMALL = FitOptions(dimension=2, centers=3, refine=False, width_scale=1)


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
    paths: int = 0,
) -> Forecast:
    """The same as `Model.predict`, which describes the arguments.

    Example:
        >>> import rbfcast
        >>> rbfcast.predict(rbfcast.fit([3.5] * 30), horizon=2).forecast.tolist()
        [3.5, 3.5]
    """
    return model.predict(horizon, level, series=series, timestamps=timestamps, future=future, paths=paths)


def fit_series(series: Series, options: FitOptions, progress: Progress | None = None) -> Model:
    check(series, options)
    with one_thread():
        return Model(_fit(series, options, progress or (lambda fraction, stage: None)))


def _fit(sent: Series, options: FitOptions, progress: Progress) -> Fitted:
    started, series = time.perf_counter(), sent
    if options.outliers != "keep":
        series = without_idle_start(sent, int(max(MIN_POINTS, 2 * max([least_rows(options), *(options.season or ())]))))
    horizon = default_horizon(sent, options)
    trials = Trials.planned(series, options, horizon, least_rows(options) + 2)
    auto = options.method == "auto"
    choice = choose_committee(trials, progress) if auto else choose_network(trials, options, progress)
    fitted = assessed(sent, trials, choice, horizon, progress)
    fitted.report["fit_seconds"] = round(time.perf_counter() - started, 3)
    return fitted


def warm_up() -> None:
    """Compile the kernels that most fits need, or load them from numba's cache, so that no request waits for it."""
    papers = [PaperNetwork(_SMALL).varied(method=method) for method in ("ioc_gb", "kohonen_ols")]
    _exercise([*papers, DenoisingNetwork(Embedding(2), 5, 40, ridge=1e-3), DampedTrend(1)])


def warm_up_rare() -> None:
    """The same for the others. Unless this is called, the first fit that needs one compiles it, in a second or so."""
    _exercise([PaperNetwork(_SMALL).varied(method="ran"), Plant(1, 1, 1, steps=1)])


def _exercise(learners: list[Learner]) -> None:
    series = Series(np.sin(np.arange(40.0))[:, None] / 2 + 0.5, np.ones((40, 1), bool))
    Ground.of(series, _SMALL)
    committee = Committee(tuple(learner.learn(series) for learner in learners))
    committee.roll(Scenario.at(series, np.array([40]), committee.memory, 2))
