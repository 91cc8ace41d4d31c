"""Comparing the later history of a pooled series with the rows that it was fitted on."""

from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import figure, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MIN_POINTS
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.global_model import PooledFit
from rbfcast.learners.direct.profile import window_rows
from rbfcast.preprocessing.cleaning.history_cleaner import CHECKED_ROWS
from rbfcast.uncertainty.residual_scale import ResidualScale, rolling_mae

_OUTSIDE = 0.5  # training ranges beyond that range. The local model follows a trend that goes less far
_LAST_VALUES = 3  # that must all lie outside
_MOST_WIDENING = 30.0
_SCALE_MEMORY = 30.0  # rows after which a change counts 1/e as much in the local model's scale


class HistoryCheck(NamedTuple):
    """The warnings about a history, and the factor by which each target's intervals are widened for them."""

    warnings: tuple[Notice, ...] = ()
    widening: tuple[float, ...] = ()


def check_history(history: Series, trained: Series, fit: PooledFit) -> HistoryCheck:
    """Look for a stuck value, for changes far larger than in training, and for a level that training never had."""
    if len(trained) < MIN_POINTS:
        return HistoryCheck()
    schema = history.schema
    warnings, widening = [], []
    for target, profile in enumerate(fit.profiles):
        of = f" of {quoted(schema.variables[target].name)}" if len(schema.variables) > 1 else ""
        rows = window_rows(profile.periods)
        learnt, sent = (series.values[-rows:, target] for series in (trained, history))
        low, high = learnt.min(), learnt.max()
        extent = high - low or abs(high) or 1.0
        lag = round(profile.periods[0]) if profile.periods and 2 * profile.periods[0] < len(learnt) else 1
        changes = _changes(learnt, lag) / extent
        recent = _changes(sent[-CHECKED_ROWS - lag :], lag) / extent
        scale, rough = None, np.nan
        # The scale takes long to learn, and finds nothing in readings that move, and no more than they have before.
        if sent[-1] == sent[-2:][0] or not _is_calm(recent, changes):
            rough = float(rolling_mae(recent)[-1]) if len(recent) else np.nan
            usual = rolling_mae(changes)
            scale = ResidualScale.of(usual, usual, learnt)
        widening.append(1.0)
        may_rest = fit.whole[target] or profile.intermittent or schema.predicted < len(schema.variables)
        if scale and not may_rest and (frozen := scale.frozen(sent)):
            widening[-1] = float(min(np.exp(min(frozen, 200) / _SCALE_MEMORY), _MOST_WIDENING))
            message = (
                f"The last {frozen + 1:,} readings{of} are equal, which the training series never was for so long. If "
                "the sensor is stuck the forecast is wrong, so the intervals are kept from narrowing."
            )
            warnings.append(Notice("history_stuck", message))
        elif scale and scale.alarming(rough):
            message = (
                f"The last readings{of} change {figure(rough / scale.typical, 2)} times as much as those of the "
                "fit. Check that the history is in order; if the series changed, fit it again."
            )
            warnings.append(Notice("history_unlike_training", message))
        last = sent[-_LAST_VALUES:]
        if last.min() > high + _OUTSIDE * extent or last.max() < low - _OUTSIDE * extent:
            message = (
                f"The history's last values{of} span {last.min():g} to {last.max():g}, and the series was fitted on "
                f"{low:g} to {high:g}. Fit it again."
            )
            warnings.append(Notice("history_outside_training", message))
    return HistoryCheck(tuple(warnings), tuple(widening) if warnings else ())


def _is_calm(recent: Floats, learnt: Floats) -> bool:
    """Return whether these changes are no larger than as many in a row have been before."""
    totals = learnt.cumsum()
    return len(recent) == CHECKED_ROWS and bool((totals[len(recent) :] - totals[: -len(recent)] >= recent.sum()).any())


def _changes(values: Floats, lag: int) -> Floats:
    return np.asarray(np.abs(values[lag:] - values[:-lag]))
