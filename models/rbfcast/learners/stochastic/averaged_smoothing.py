"""Exponential smoothing that is averaged over its constants, and so has next to nothing to choose."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.embedding import Embedding
from rbfcast.core.series import Series
from rbfcast.learners.base import MOST_ROWS, Learner, SearchContext
from rbfcast.learners.composite.padded import Padded
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.learners.stochastic.exponential_smoothing import FAMILIES, linear_form

OFFERED = ("ets", "damped")  # Theta is a baseline only
_LONGEST, _LEAST_HISTORY = 400, 10  # rows of a window, and how many of them must exist
_LIKELIEST = 16  # settings that are kept


def offers(context: SearchContext) -> list[Learner]:
    return [AveragedSmoothing(family, context.horizon) for family in OFFERED if has_own_window(context)]


def has_own_window(context: SearchContext) -> bool:
    """Return whether the user has left the state free, as smoothing needs."""
    given = context.window(1)
    return not context.options.dimension and given.delay == given.lead == 1


@dataclass(frozen=True)
class AveragedSmoothing(Learner):
    """Smooths each predicted variable by one of the `FAMILIES`. A small count always gets that for its rate."""

    family: str
    horizon: int

    def learn(self, series: Series) -> Forecaster:
        name = "rate" if series.counts else self.family
        family, recent, blocks = FAMILIES[name], series.longest_run().tail(_LONGEST), []
        for column in range(series.schema.predicted):
            values = recent.values[:, column]
            chances, _ = family.fit(values - recent.zeros[column], recent.observed[:, column])
            kept, rows = np.argsort(-chances, kind="stable")[:_LIKELIEST], min(self.horizon, MOST_ROWS)
            slopes = family.opening_slopes(values)[kept]
            forms = linear_form(family.settings[:, kept], slopes, len(values), family.opening_rows(len(values)), rows)
            blocks.append(np.tensordot(chances[kept] / chances[kept].sum(), forms, 1))
        return Padded(separately(blocks, series, family=name), min(len(recent), _LEAST_HISTORY))


def separately(blocks: list[Floats], series: Series, **settings: Any) -> Forecaster:
    """Return a forecaster of each predicted variable from its own past, by a block of (window and a constant, rows)."""
    window, rows = len(blocks[0]) - 1, blocks[0].shape[1]
    linear = np.zeros((window * series.values.shape[1] + 1, rows, len(blocks)))
    for column, block in enumerate(blocks):
        linear[column * window : (column + 1) * window, :, column], linear[-1, :, column] = block[:-1], block[-1]
    predictor = Predictor.of(
        "linear", series.schema, Embedding(window), linear=linear.reshape(len(linear), -1), outputs=rows, **settings
    )
    return Recursion(predictor, RecursionLimits.for_trends(series))
