"""Forecasts whose intervals are read from sample paths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.forecasting.forecast import Forecast, Interval, Target

DRAWS = 400  # paths from which intervals are read


def drawn_target(name: str | None, center: Floats, draws: Floats, levels: Sequence[float], count: int) -> Target:
    """Return a target with the intervals of the draws (paths, steps), and `count` paths that begin with `center`."""
    intervals = []
    for level in levels:
        chances = [0.5 - level / 200, 0.5 + level / 200]
        lower, upper = np.quantile(draws[: DRAWS - 1], chances, axis=0, method="nearest")
        intervals.append(Interval(level, np.minimum(lower, center), np.maximum(upper, center)))
    return Target(name, center, tuple(intervals), np.vstack([center, draws[: count - 1]]) if count else None)


def with_targets(forecast: Forecast, targets: Sequence[Target]) -> Forecast:
    """Return the forecast with these targets in place of its own."""
    first = targets[0]
    variables = tuple(targets) if len(targets) > 1 else ()
    return replace(forecast, forecast=first.forecast, intervals=first.intervals, paths=first.paths, variables=variables)
