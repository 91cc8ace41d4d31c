"""The data for plots of a series and of a model, downsampled and ready for JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats, Integers, distinct, spread_evenly
from rbfcast.core.embedding import decorrelation_time
from rbfcast.core.schema import HOLIDAYS, Source, spans
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.presentation.chart import DRAWN_HISTORY
from rbfcast.forecasting.presentation.summary import summarize
from rbfcast.learners.composite.column_subset import ColumnSubset
from rbfcast.learners.composite.ensemble import Ensemble
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.forecaster import Forecaster, Wrapper
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.preprocessing.transforms import Rescale, Transform
from rbfcast.reading.values.categories import decode_columns

_MOST_CENTERS = 400


def series_view(
    series: Series,
    aside: Integers | None,
    start: int = 0,
    end: int | None = None,
    points: int | None = None,
    smoothed: Floats | None = None,
) -> dict[str, Any]:
    """Return the values from `start` up to `end`; if they are more than `points`, the extremes of each stretch.

    `aside` has the position and the column of each outlier, and `smoothed` the targets from `start` up to `end`.
    """
    span = slice(max(start - series.start, 0), end and max(end - series.start, 0))
    schema = series.schema
    positions = np.arange(len(series))[span]
    first = span.start
    if points is not None and len(positions) > points:
        shown = series.values[span, : schema.targets].T
        positions = positions[0] + distinct(
            np.concatenate([_extremes(target, points // len(shown)) for target in shown])
        )
    aside = np.empty((0, 2), np.int64) if aside is None else aside
    steps = positions + 1 - len(series)

    def repaired(column: int) -> dict[str, Any]:
        return {
            "filled": (series.start + positions[~series.observed[positions, column]]).tolist(),
            "set_aside": np.intersect1d(aside[aside[:, 1] == column, 0], series.start + positions).tolist(),
        }

    def estimated(column: int) -> dict[str, Any]:
        if smoothed is None or column >= schema.targets:
            return {}
        return {"smoothed": smoothed[positions - first, column].tolist()}

    view = {
        "series": series.values[positions, 0].tolist(),
        "timestamps": (series.calendar.timestamps(steps) if len(steps) else []) if series.calendar else None,
        "positions": None if len(positions) == series.end else (series.start + positions).tolist(),
        **repaired(0),
        **estimated(0),
        "trailing_gaps": series.trailing,
        **_run_starts(series),
    }
    if len(schema.variables) > 1:
        sources = list(schema.sources)
        if schema.holidays:
            sources.append(Source(HOLIDAYS.name, HOLIDAYS.role))
        values = decode_columns(sources, series.values[positions])
        future = {} if series.future is None else decode_columns(schema.inputs, series.future)
        view["variables"] = [
            {
                "name": source.name,
                "role": source.role,
                "series": values[str(source.name)],
                "future": future.get(str(source.name)),
            }
            | repaired(columns.start)
            | estimated(columns.start)
            for source, columns in spans(sources)
        ]
    return view


def _run_starts(series: Series) -> dict[str, list[int]]:
    """Return the field with each run's first position in the series, if it has several."""
    return {"runs": [series.start, *series.joins]} if series.joins else {}


def _extremes(values: Floats, points: int) -> Integers:
    size = -(-len(values) // max(points // 2 - 1, 1))
    table = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(table)) * size
    return distinct(
        np.concatenate([[0, len(values) - 1], starts + table.argmin(axis=1), starts + table.argmax(axis=1)])
    )


def model_view(fitted: FittedModel, delay: int | None = None) -> dict[str, Any]:
    """The summary, some of the backtest's forecasts, and the attractor as pairs (x(t - delay), x(t))."""
    schema = fitted.history.schema
    targets = [_target_view(fitted, target, delay) for target in range(schema.targets)]
    named = [{"name": variable.name, **view} for variable, view in zip(schema.variables, targets, strict=False)]
    return {
        "summary": [{"topic": topic, "text": text} for topic, text in summarize(fitted.input, fitted.report)],
        **_run_starts(fitted.history),
        **targets[0],
    } | ({"variables": named} if len(named) > 1 else {})


def _target_view(fitted: FittedModel, target: int, delay: int | None) -> dict[str, Any]:
    history = fitted.history
    windows = []
    for start, forecast in zip(fitted.window_starts.tolist(), fitted.window_forecasts, strict=True):
        run_end = history.start + int(history.run_around(np.array([start - history.start]))[1][0])
        steps = np.arange(start + 1, run_end + 1)[: len(forecast)] - history.end
        stamps = history.calendar.timestamps(steps) if history.calendar else None
        windows.append({"start": start, "forecast": forecast[: len(steps), target].tolist(), "timestamps": stamps})
    delay, centers = _centers(fitted, target, delay)
    return {
        "windows": windows,
        "attractor": {
            "delay": delay,
            "values": history.values[-DRAWN_HISTORY:, target].tolist(),
            "centers": centers.tolist(),
        },
    }


def _centers(fitted: FittedModel, target: int, delay: int | None) -> tuple[int, Floats]:
    """The delay, by default one that unfolds the attractor, and the first dynamic network's centers as seen at it."""
    values = fitted.history.values[-DRAWN_HISTORY:, [target]]
    wanted = delay or min(max(decorrelation_time(Rescale.to_unit_range(values).forward(values)[:, 0]) // 2, 1), 25)
    radial = [pair for pair in _transition_predictors(fitted.forecaster, ()) if pair[0].network.units.shape != "flat"]
    if not radial:
        return wanted, np.empty((0, 2))
    predictor, transforms = radial[0]
    network = predictor.network
    of_target = predictor.taps.columns == target
    centers = network.units.centers[spread_evenly(len(network.units), _MOST_CENTERS)]
    # A center is a stretch of a path: its state, and the value that the network gives it next.
    states = centers @ np.linalg.pinv(predictor.projection)
    paths = np.column_stack([network(centers)[:, target], states[:, of_target]])
    ages = np.append(0, predictor.taps.ages[of_target])
    delay = delay or min(wanted, int(ages[-1]))
    newest = ages[1] if ages[1] + delay <= ages[-1] else 0
    pairs = np.array([np.interp([newest + delay, newest], ages, path, right=np.nan) for path in paths])
    pairs = pairs[..., None] * predictor.scale + predictor.offset
    for transform in transforms[::-1]:
        pairs = transform.inverse(pairs)
    # Refinement may move a wide unit far away, which would leave the attractor a dot in the picture.
    low, high = fitted.limits.low[target], fitted.limits.high[target]
    near = np.abs(pairs[..., target] - (low + high) / 2) <= high - low
    return delay, pairs[near.all(axis=1), :, target]


def _transition_predictors(
    forecaster: Forecaster, transforms: tuple[Transform, ...]
) -> Iterator[tuple[Predictor, tuple[Transform, ...]]]:
    """The dynamic networks that see every variable, each with the transforms around it, outermost first."""
    if isinstance(forecaster, Dynamics):
        yield from ((transition.predictor, transforms) for transition in forecaster.transitions)
    elif isinstance(forecaster, Ensemble):
        for member in forecaster.members:
            yield from _transition_predictors(member, transforms)
    elif isinstance(forecaster, Transformed):
        yield from _transition_predictors(forecaster.inner, (*transforms, forecaster.transform))
    elif isinstance(forecaster, Wrapper) and not isinstance(forecaster, ColumnSubset):
        yield from _transition_predictors(forecaster.inner, transforms)
