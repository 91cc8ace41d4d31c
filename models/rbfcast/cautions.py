"""The reasons to doubt a forecast."""

import numpy as np

from rbfcast.cleaning.accounts import named, set_aside
from rbfcast.errors import counted
from rbfcast.fitted import Fitted
from rbfcast.notices import Notice
from rbfcast.presentation.summary import beats_naive
from rbfcast.series.series import Series

_OUTSIDE = 0.1  # ranges beyond the training range at which a history is unfamiliar


def cautions(fitted: Fitted, history: Series, believed: Series, horizon: int) -> tuple[Notice, ...]:
    """`believed` is the end of the history as the model takes it."""
    found, report = [], fitted.report
    if horizon + history.trailing > (useful := report["useful_steps"]):
        reason = (
            f"The backtest could check only {counted(useful, 'step')} ahead; later ones are untested."
            if report["useful_steps_is_lower_bound"]
            else f"In the backtest, beyond {counted(useful, 'step')} ahead the mean or naive did about as well."
        )
        found.append(Notice("beyond_useful_steps", reason))
    if history.calendar and history.calendar.timestamps(np.array([horizon])) is None:
        found.append(Notice("no_timestamps", "The forecast runs past the year 9999, so it has no timestamps."))
    if beats_naive(report) is False:
        reason = "In the backtest the model did not clearly do better than repeating the last value or season."
        found.append(Notice("no_better_than_naive", reason))
    if (aside := set_aside(history.tail(len(believed)), believed))["count"]:
        last = aside["readings"][-1]["position"] == history.end - 1
        doubt = " If the last begins a new level, this forecast is wrong, and the next readings will show it." * last
        found.append(Notice("set_aside", f"The forecast ignores {named(aside)}.{doubt}"))
    if history is not fitted.history:
        found += [*history.repairs, *_unfamiliar(fitted, believed)]
    return tuple(found)


def _unfamiliar(fitted: Fitted, history: Series) -> list[Notice]:
    seen, found = fitted.forecaster.inner, []
    for recent, low, high in zip(history.values[-seen.least_history :].T, seen.low, seen.high, strict=True):
        margin = _OUTSIDE * (high - low)
        if recent.min() < low - margin or recent.max() > high + margin:
            reason = (
                f"The history's last values span {recent.min():g} to {recent.max():g}, and the model was trained "
                f"on {low:g} to {high:g}. Fit it again."
            )
            found.append(Notice("history_outside_training", reason))
    return found
