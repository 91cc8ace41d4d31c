"""What there is to draw of a series and a model, thinned and ready for JSON."""

from typing import Any

import numpy as np

from rbfcast.arrays import Floats, Integers, distinct, spread_evenly
from rbfcast.fitted import Fitted
from rbfcast.forecasters.committee import cores
from rbfcast.forecasters.dynamics import Dynamics
from rbfcast.presentation.summary import summarize
from rbfcast.series.lags import decorrelation_time
from rbfcast.series.series import Series
from rbfcast.series.transforms import Rescale

_MOST_CENTERS = 400


def series_view(
    series: Series, fitted: Fitted | None, start: int = 0, end: int | None = None, points: int | None = None
) -> dict[str, Any]:
    """The values from `start` up to `end`. Where they are more than `points`, the extremes of each stretch."""
    positions = np.arange(len(series))[start:end]
    if points is not None and len(positions) > points:
        positions = positions[0] + _extremes(series.values[start:end, 0], points)
    aside = fitted.set_aside if fitted else np.empty((0, 2), np.int64)
    steps = positions + 1 - len(series)
    return {
        "series": series.values[positions, 0].tolist(),
        "timestamps": (series.calendar.timestamps(steps) if len(steps) else []) if series.calendar else None,
        "positions": None if len(positions) == len(series) else positions.tolist(),
        "filled": positions[~series.observed[positions, 0]].tolist(),
        "set_aside": np.intersect1d(aside[aside[:, 1] == 0, 0], positions).tolist(),
        "trailing_gaps": series.trailing,
    }


def _extremes(values: Floats, points: int) -> Integers:
    size = -(-len(values) // max(points // 2 - 1, 1))
    table = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(table)) * size
    return distinct(
        np.concatenate([[0, len(values) - 1], starts + table.argmin(axis=1), starts + table.argmax(axis=1)])
    )


def model_view(fitted: Fitted, delay: int | None = None) -> dict[str, Any]:
    """The summary, some of the backtest's forecasts, and the attractor as pairs (x(t - delay), x(t))."""
    history, windows = fitted.history, []
    for start, forecast in zip(fitted.window_starts.tolist(), fitted.window_forecasts, strict=True):
        steps = np.arange(start + 1 - history.end, 1)[: len(forecast)]
        stamps = history.calendar.timestamps(steps) if history.calendar else None
        windows.append({"start": start, "forecast": forecast[: len(steps), 0].tolist(), "timestamps": stamps})
    delay, centers = _centers(fitted, delay)
    return {
        "summary": [{"topic": topic, "text": text} for topic, text in summarize(fitted.input, fitted.report)],
        "windows": windows,
        "attractor": {"delay": delay, "values": history.values[:, 0].tolist(), "centers": centers.tolist()},
    }


def _centers(fitted: Fitted, delay: int | None) -> tuple[int, Floats]:
    """The delay, by default one that unfolds the attractor, and the first dynamic network's centers as seen at it."""
    values, seen = fitted.history.values, fitted.forecaster.inner
    wanted = delay or min(max(decorrelation_time(Rescale.to_unit_range(values).forward(values)[:, 0]) // 2, 1), 25)
    radial = [
        (law.predictor, transforms)
        for core, transforms in cores(fitted.forecaster)
        if isinstance(core, Dynamics)
        for law in core.laws
        if law.predictor.network.units.shape != "flat"
    ]
    if not radial:
        return wanted, np.empty((0, 2))
    predictor, transforms = radial[0]
    network, own = predictor.network, predictor.taps.columns == 0
    centers = network.units.centers[spread_evenly(len(network.units), _MOST_CENTERS)]
    # A center is a stretch of a path: its state, and the value that the network gives it next.
    states = centers @ np.linalg.pinv(predictor.projection)
    paths, ages = np.column_stack([network(centers)[:, 0], states[:, own]]), np.append(0, predictor.taps.ages[own])
    delay = delay or min(wanted, int(ages[-1]))
    newest = ages[1] if ages[1] + delay <= ages[-1] else 0
    pairs = np.array([np.interp([newest + delay, newest], ages, path, right=np.nan) for path in paths])
    pairs = pairs[..., None] * predictor.scale + predictor.offset
    for transform in transforms[::-1]:
        pairs = transform.inverse(pairs)
    # Refinement may move a wide unit far away, which would leave the attractor a dot in the picture.
    near = np.abs(pairs[..., 0] - (seen.low[0] + seen.high[0]) / 2) <= seen.high[0] - seen.low[0]
    return delay, pairs[near.all(axis=1), :, 0]
