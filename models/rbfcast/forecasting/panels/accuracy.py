"""A panel's one-step errors on its observations: those of one series, or of all together."""

from rbfcast.core.errors import InputError
from rbfcast.core.reports.live_accuracy import MAX_SUMMED_SERIES, LiveAccuracy, PanelLiveAccuracy
from rbfcast.forecasting.live_accuracy import Levels, live_accuracy, panel_live_accuracy
from rbfcast.forecasting.panels.index import PanelIndex


def live_accuracy_of(
    index: PanelIndex, level: Levels, window: int | None, id: object
) -> LiveAccuracy | PanelLiveAccuracy:
    """Return the accuracy of the series with this id, or of the whole panel for None."""
    models = index.models
    if id is not None:
        return live_accuracy(models.model(index.member(id)).fitted, level, window)
    if window is not None:
        raise InputError("window applies to one series; name it, or leave window out", "invalid_option")
    if (count := len(index.ids)) > MAX_SUMMED_SERIES:
        raise InputError(
            f"the panel has {count:,} series, and the limit is {MAX_SUMMED_SERIES:,} at a time; name one",
            "request_too_costly",
        )
    members = (member for member in index.monitored(index.ids) if not member.error)
    fits = ((member.id, models.model(member).fitted) for member in members)
    return panel_live_accuracy(index.fitted.report, fits, level)
