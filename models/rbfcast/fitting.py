"""`fit`: from a series to a model."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from rbfcast.data.reading import read_values
from rbfcast.data.series import Series
from rbfcast.embedding import Embedding
from rbfcast.errors import InputError
from rbfcast.forecast import Forecast
from rbfcast.model import Model
from rbfcast.options import MIN_POINTS, FitOptions, parse_options
from rbfcast.selection.backtest import Backtest, score
from rbfcast.selection.search import search

Progress = Callable[[float, str], None]


def fit(series: Any, *, progress: Progress | None = None, **options: Any) -> Model:
    """Fit a list, an array or a pandas Series. The options are those of `POST /fit`."""
    fit_options, read_options = parse_options(options)
    return fit_series(read_values(series, None, read_options), fit_options, progress)


def predict(model: Model, horizon: int | None = None, level: Iterable[float] = (), *, series: Any = None) -> Forecast:
    """The same as `model.predict`."""
    return model.predict(horizon, level, series=series)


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


def fit_series(series: Series, options: FitOptions, progress: Progress | None = None) -> Model:
    check(series, options)
    started, tell = time.perf_counter(), progress or (lambda fraction, stage: None)
    offset, scale = float(series.values.min()), float(np.ptp(series.values))
    values = (series.values - offset) / (scale or 1)
    horizon = options.horizon or max(min(len(series) // 10, 100), options.lead or 1)
    backtest = Backtest.plan(values, series.observed, horizon, _reach(options) + 2)
    methods = ("ioc_gb", "kohonen_ols") if options.method == "auto" else (options.method,)
    with threadpool_limits(1):
        found = []
        for done, method in enumerate(methods):
            tell(0.9 * done / len(methods), "searching")
            trial = options.model_copy(update={"method": method})
            found.append(search(trial, backtest, lambda part: tell(0.9 * (done + part) / len(methods), "searching")))
        member, errors = min(found, key=lambda pair: score(pair[1]))
    report = {
        "networks": [member.describe()],
        "backtest": {
            "horizon": backtest.horizon,
            "windows": len(backtest.origins),
            "mae": float(np.nanmean(np.abs(errors))) * scale,
            "rmse": float(np.sqrt(np.nanmean(errors**2))) * scale,
        },
        "fit_seconds": round(time.perf_counter() - started, 3),
    }
    minimum = options.minimum
    if minimum is None and offset >= 0 and (options.maximum or 0) >= 0:
        minimum = 0.0
    return Model(member, offset, scale, minimum, options.maximum, series.tail(member.memory), horizon, report)


def warm_up() -> None:
    """Compile the kernels, or load them from numba's cache, so that no user's request waits for it."""
    fit(np.sin(np.arange(30.0)), dimension=2, delay=1, centers=3, refine=False).predict()
