"""Taking back the observations of one series of a panel."""

from dataclasses import replace

import numpy as np

from rbfcast.core.notices import Notice
from rbfcast.forecasting.panels.data import LOG_POSITION, PanelSeries
from rbfcast.forecasting.panels.members import RESTARTED, first_observation, pooled
from rbfcast.forecasting.panels.placing import place_of, rows_of, series_at
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.monitoring.readings.erasing import erase, first_erased
from rbfcast.reading.times.stamps import Stamps


def cut(member: PanelSeries, start: int | Stamps | None, models: SeriesModels) -> tuple[PanelSeries, int]:
    """Return the series without its observations from `start` on (all, for None), and how many steps had readings."""
    if (series := member.series) is None or member.log is None:
        return member, 0
    place = place_of(series)
    trained = first_observation(member)
    if member.fitted:
        trained = max(trained, member.fitted.history.end + member.fitted.history.trailing)
    if start is None or (trained == 0 and not isinstance(start, int) and place.position_from(start) < 0):
        start = trained
    position = first_erased(place, start, trained)
    rows = rows_of(series, 0)
    if position >= place.points:
        return member, 0
    points, removed = erase(rows, 0, series.schema, place, position, trained)
    if np.isnan(rows[:, : series.schema.targets]).all():
        was_unread = any(repair.code == RESTARTED for repair in series.repairs)
        error = Notice("empty_series", "its rows at the fit could not be read, and its observations were taken back")
        return PanelSeries(member.id, error=error if was_unread else None, plan=member.plan), removed
    log = member.log[member.log[:, LOG_POSITION] < points]
    after = replace(
        member,
        series=series_at(replace(place, points=points), rows, series),
        log=log if len(log) else None,
        averaged=None if member.averaged is None else member.averaged[member.averaged[:, 0] < points],
    )
    if member.fitted or (member.monitor_state and points >= member.trained):
        return models.keeping(after, models.model(member).take_back(points)), removed
    return pooled(after, models.panel.shared), removed
