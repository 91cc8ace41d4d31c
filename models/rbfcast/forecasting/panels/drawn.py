"""Forecasts whose intervals are read from sample paths."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.forecasting.forecast import Interval, Target
from rbfcast.uncertainty.marginals import TargetDistribution

DRAWS = 400  # paths from which intervals are read


def drawn_target(name: str | None, center: Floats, draws: Floats, levels: Sequence[float], count: int) -> Target:
    """Return a target with the intervals of the draws (paths, steps), and `count` paths that begin with `center`."""
    intervals = []
    for level in levels:
        chances = [0.5 - level / 200, 0.5 + level / 200]
        lower, upper = np.quantile(draws[: DRAWS - 1], chances, axis=0, method="nearest")
        intervals.append(Interval(level, np.minimum(lower, center), np.maximum(upper, center)))
    return Target(name, center, tuple(intervals), np.vstack([center, draws[: count - 1]]) if count else None)


def with_draws(target: Target, draws: Floats, is_mean: bool = False) -> Target:
    """Return the target with the distribution of the draws (paths, steps), from which questions are answered."""
    return replace(target, distribution=TargetDistribution.of_paths(draws[: DRAWS - 1], is_mean))
