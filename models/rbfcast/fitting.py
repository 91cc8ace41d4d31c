"""`fit`: from a series to a model."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from rbfcast.blas import one_thread
from rbfcast.centers.kohonen_ols import EPOCHS
from rbfcast.centers.training import METHODS, MOST_UNITS
from rbfcast.committee import Committee
from rbfcast.data.reading import read
from rbfcast.data.series import Series
from rbfcast.embedding import Embedding
from rbfcast.errors import InputError
from rbfcast.forecast import Forecast
from rbfcast.model import Model
from rbfcast.options import MIN_POINTS, FitOptions, Limits, checked_horizon, parse_options
from rbfcast.selection.auto import choose_committee
from rbfcast.selection.backtest import Backtest, Candidate, Progress
from rbfcast.selection.intervals import calibrate
from rbfcast.selection.kernel_networks import KernelNetwork
from rbfcast.selection.lyapunov import largest_exponent
from rbfcast.selection.paper_networks import PaperNetwork, choose_network
from rbfcast.selection.report import backtest_report
from rbfcast.selection.seasons import detect_seasons

_KEPT_HISTORY = 2000  # values that a model keeps, to draw behind its forecast


def fit(series: Any, *, timestamps: Any = None, progress: Progress | None = None, **options: Any) -> Model:
    """Fit a list, an array, a pandas Series or DataFrame, or a data file. The options are those of `POST /fit`."""
    fit_options, read_options = parse_options(options)
    return fit_series(read(series, timestamps, read_options), fit_options, progress)


def predict(
    model: Model, horizon: int | None = None, level: Iterable[float] = (), *, series: Any = None, timestamps: Any = None
) -> Forecast:
    """The same as `model.predict`."""
    return model.predict(horizon, level, series=series, timestamps=timestamps)


def _reach(options: FitOptions) -> int:
    return Embedding(options.dimension or (2 if options.delay else 1), options.delay or 1).span + (options.lead or 1)


def check(series: Series, options: FitOptions) -> None:
    """Refuse whatever can be refused without fitting."""
    need, have = max(MIN_POINTS, 2 * _reach(options)), int(series.observed.sum())
    if have < need:
        given = [f"{name} {value}" for name in ("dimension", "delay", "lead") if (value := getattr(options, name))]
        cause, remedy = (" with ".join(given), " or lower those") if need > MIN_POINTS else ("a fit", "")
        raise InputError(
            f"series has {have} values; {cause} needs at least {need}, so send more{remedy}",
            "series_too_short",
        )
    if options.season and len(series) < 2 * (period := max(options.season)):
        raise InputError(
            f"series has {len(series)} values; season {period:g} needs at least {np.ceil(2 * period):.0f}, so send "
            "more or leave it out",
            "series_too_short",
        )


def check_cost(series: Series, options: FitOptions, limits: Limits) -> None:
    """Refuse options that would hold a shared machine for too long. The estimate is good to a factor of ten."""
    checked_horizon(options.horizon or 1, limits.horizon)
    rows, dimension = min(len(series), 20_000), options.dimension or 24
    centers, prototypes = min(options.centers or 120, MOST_UNITS, rows), 0
    if options.method == "kohonen_ols":
        prototypes = min(options.prototypes or 2 * centers, rows)
    competing = prototypes * (dimension * (options.epochs or EPOCHS) + 2 * centers)
    if (work := rows * (centers * (centers + dimension) + competing)) > limits.work:
        costly = [
            f"{name} {value}"
            for name in ("centers", "dimension", "prototypes", "epochs")
            if (value := getattr(options, name))
        ]
        raise InputError(
            f"{', '.join(costly) or 'a fit'} on {len(series):,} values would take about {work:.0e} multiplications a "
            f"network; the limit is {limits.work:.0e}, so lower them",
            "fit_too_costly",
        )


def fit_series(series: Series, options: FitOptions, progress: Progress | None = None) -> Model:
    check(series, options)
    with one_thread():
        return _fit(series, options, progress or (lambda fraction, stage: None))


def _fit(series: Series, options: FitOptions, progress: Progress) -> Model:
    started, offset, scale = time.perf_counter(), float(series.values.min()), float(np.ptp(series.values))
    values, zero = (series.values - offset) / (scale or 1), -offset / (scale or 1)
    expected = series.calendar.cycles if series.calendar else []
    seasons = detect_seasons(values, expected) if options.season is None else tuple(sorted(set(options.season)))
    horizon = options.horizon or max(min(len(series) // 10, 100), options.lead or 1)
    backtest = Backtest.plan(values, series.observed, horizon, _reach(options) + 2)
    if options.method == "auto":
        choice = choose_committee(options, backtest, zero, seasons, progress)
    else:
        choice = choose_network(options, backtest, progress)

    progress(0.95, "measuring how far it sees")
    committee, minimum = choice.committee, options.minimum
    if minimum is None and offset >= 0 and (options.maximum or 0) >= 0:
        minimum = 0.0
    backtest = backtest.resized(max(backtest.horizon, min(backtest.held * 2 // 3, 1000 if committee.lockstep else 200)))
    low, high = (None if bound is None else (bound - offset) / (scale or 1) for bound in (minimum, options.maximum))
    forecasts = np.clip(backtest.forecasts(choice.candidates), low, high)
    trust = backtest_report(backtest, forecasts, horizon, seasons, scale)
    deterministic = committee.lockstep and _explains(trust["backtest"], scale * float(values.std()))
    length = min(horizon, backtest.horizon, 1000)
    shown = backtest.separate_windows(length)
    used = {season.period for member in committee.members for season in member.frame.seasons}
    report = {
        "networks": [member.describe() for member in committee.members],
        **trust,
        "seasons": [int(period) if period % 1 == 0 else period for period in sorted(used)],
        "lyapunov": largest_exponent(committee, values, series.observed) if deterministic else None,
    }
    return Model(
        committee=committee,
        bands=calibrate(backtest, forecasts, zero, deterministic),
        offset=offset,
        scale=scale,
        minimum=minimum,
        maximum=options.maximum,
        history=series.tail(max(committee.memory, _KEPT_HISTORY)),
        input=series.summary(),
        backtest_starts=backtest.origins[shown],
        backtest_forecasts=forecasts[shown, :length] * scale + offset,
        horizon=horizon,
        report=report | {"fit_seconds": round(time.perf_counter() - started, 3)},
    )


def _explains(backtest: dict[str, Any], deviation: float) -> bool:
    """Whether the first steps are forecast far better than by both the mean and the last value."""
    ours, naive = np.array(backtest["mae_by_step"][:30]), np.array(backtest["naive_mae_by_step"][:30])
    return bool(ours[0] < 0.15 * deviation and (ours < 0.25 * naive).any())


def warm_up() -> None:
    """Compile the kernels, or load them from numba's cache, so that no user's request waits for it."""
    values, observed = np.sin(np.arange(40.0)) / 2 + 0.5, np.ones(40, bool)
    small = FitOptions(dimension=2, centers=3, refine=False, width_scale=1)
    papers = [PaperNetwork(small).varied(method=method) for method in METHODS]
    candidates: list[Candidate] = [*papers, KernelNetwork(Embedding(2), 1, 5, 40, ridge=1e-3, denoise=True)]
    Committee(tuple(one.train(values, observed) for one in candidates)).forecast(values, observed, np.array([40]), 2)
