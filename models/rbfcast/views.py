"""What there is to draw of a series and a model, thinned and ready for JSON."""

from typing import Any

import numpy as np

from rbfcast.arrays import Floats, Integers, distinct, spread_evenly
from rbfcast.data.series import Series
from rbfcast.embedding import decorrelation_time
from rbfcast.model import Model

_MOST_CENTERS = 400


def series_view(series: Series, start: int = 0, end: int | None = None, points: int | None = None) -> dict[str, Any]:
    """The values from `start` up to `end`. Where they are more than `points`, the extremes of each stretch."""
    positions = np.arange(len(series))[start:end]
    if points is not None and len(positions) > points:
        positions = positions[0] + _extremes(series.values[start:end], points)
    steps = positions + 1 - len(series)
    return {
        "series": series.values[positions].tolist(),
        "timestamps": (series.calendar.timestamps(steps) if len(steps) else []) if series.calendar else None,
        "positions": None if len(positions) == len(series) else positions.tolist(),
        "filled": positions[~series.observed[positions]].tolist(),
        "trailing_gaps": series.trailing,
    }


def _extremes(values: Floats, points: int) -> Integers:
    size = -(-len(values) // max(points // 2 - 1, 1))
    table = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    starts = np.arange(len(table)) * size
    return distinct(
        np.concatenate([[0, len(values) - 1], starts + table.argmin(axis=1), starts + table.argmax(axis=1)])
    )


def model_view(model: Model, delay: int | None = None) -> dict[str, Any]:
    """The summary, some of the backtest's forecasts, and the attractor as pairs (x(t - delay), x(t))."""
    calendar, windows = model.history.calendar, []
    for start, forecast in zip(model.backtest_starts.tolist(), model.backtest_forecasts, strict=True):
        steps = np.arange(start + 1 - model.points, 1)[: len(forecast)]
        stamps = calendar.timestamps(steps) if calendar else None
        windows.append({"start": start, "forecast": forecast[: len(steps)].tolist(), "timestamps": stamps})
    delay, centers = _centers(model, delay)
    summary = [{"topic": topic, "text": text} for topic, text in model.summary()]
    return {
        "summary": summary,
        "windows": windows,
        "attractor": {"delay": delay, "values": model.history.values.tolist(), "centers": centers.tolist()},
    }


def _centers(model: Model, delay: int | None) -> tuple[int, Floats]:
    """The delay, by default one that unfolds the attractor, and the first dynamic network's centers as seen at it."""
    wanted = delay or min(
        max(decorrelation_time((model.history.values - model.offset) / (model.scale or 1)) // 2, 1), 25
    )
    radial = [one for one in model.committee.members if one.dynamic and one.network.units.shape != "flat"]
    if not radial:
        return wanted, np.empty((0, 2))
    member = radial[0]
    centers = member.network.units.centers[spread_evenly(len(member.network.units), _MOST_CENTERS)]
    # A center is a stretch of a path: its state, and the value that the network gives it next.
    states = centers @ np.linalg.pinv(member.projection)
    paths, ages = np.column_stack([member.network(centers), states]), np.append(0, member.lead + member.embedding.lags)
    delay = delay or min(wanted, int(ages[-1]))
    newest = member.lead if member.lead + delay <= ages[-1] else 0
    pairs = np.array([np.interp([newest + delay, newest], ages, path, right=np.nan) for path in paths])
    # Refinement may move a wide unit far away, which would leave the attractor a dot in the picture.
    pairs = member.frame.power.inverse(pairs * member.scale + member.offset)
    return delay, pairs[(np.abs(pairs - 0.5) < 1).all(axis=1)] * model.scale + model.offset
