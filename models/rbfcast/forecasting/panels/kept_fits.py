"""Reading a series whose readings are routine for a forecast, with the fit that is stored for those readings.

That fit is renewed each time the series has doubled. Keeping it in between spares a fit for every forecast, decoding
the monitor's state, and reading more rows than the forecast needs. Only a local member is fitted anew: its season and
its level are fixed, and so an old one forecasts a growing series far worse.
"""

from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import PanelSeries, PanelShared
from rbfcast.forecasting.panels.global_model import PooledFit, with_outliers
from rbfcast.forecasting.panels.local_member import fit_offer, rows_learnt
from rbfcast.forecasting.panels.pages import Head, Pages, table_in
from rbfcast.forecasting.panels.series_feed import axis_in
from rbfcast.forecasting.presentation.chart import DRAWN_HISTORY
from rbfcast.monitoring.routine import CLEANED, COLUMNS, SENT
from rbfcast.monitoring.rows import PAGE_ROWS, page_after
from rbfcast.preprocessing.traits import falls_through_zero, is_intermittent, is_whole


def pages_for_kept_fit(member: PanelSeries, head: Head, shared: PanelShared) -> range | None:
    """Return the pages that a series' forecast and its chart read, or None if it is to be fitted anew."""
    fit = member.pooled
    if not (head.routine and fit and fit.is_settled) or head.is_stale or fit.profiles[0].closures:
        return None
    if len(shared.schema.variables) > 1:  # Its forecast needs the plan and the checks of its inputs too.
        return None
    (profile,), (model,) = fit.profiles, shared.global_models
    rows = max(DRAWN_HISTORY, profile.rows, rows_learnt(profile) if model.offer else 0)
    return range(max(head.points - rows, 0) // PAGE_ROWS, page_after(head.points))


def with_kept_fit(
    member: PanelSeries, head: Head, pages: Pages, numbers: range, shared: PanelShared
) -> PanelSeries | None:
    """Return a series with the rows of the pages with these `numbers`, or None if those rows belie its fit."""
    fit, training = member.pooled, member.series
    assert fit and training
    table = table_in(pages, numbers, head.points, COLUMNS)
    if table is None or np.isnan(table[0, SENT]):
        return None
    values = table[:, SENT, None].copy()
    observed = ~np.isnan(values)
    real = values[observed]
    low, high = float(real.min()), float(real.max())
    if _is_belied(fit, real, low):
        return None
    axis = axis_in(head)
    series = Series(
        values if len(real) == len(values) else interpolate_gaps(values, observed),
        observed,
        training.schema,
        axis.calendar,
        repairs=training.repairs,
        start=head.points - len(values),
        numbering=axis.numbering,
    )
    (profile,), (model,), limits = fit.profiles, shared.global_models, fit.limits
    if profile.outliers or (table[:, SENT] != table[:, CLEANED]).any():  # Otherwise the monitor has found none.
        profile = with_outliers(profile, series, model.network.regressors, shared.options)
    if low < limits.low[0] or high > limits.high[0]:
        limits = replace(limits, low=np.minimum(limits.low, low), high=np.maximum(limits.high, high))
    local = fit_offer(model.offer, series, profile, shared.options, shared.horizon) if model.offer else None
    fit = PooledFit((profile,), limits, fit.whole, members=(local,) if local else ())
    return replace(member, series=series, training=training, pooled=fit)


def _is_belied(fit: PooledFit, real: Floats, low: float) -> bool:
    """Return whether these values, of which `low` is the least, are another kind of quantity than the fit found."""
    (profile,), limits = fit.profiles, fit.limits
    if low < limits.minimum[0] or (profile.relative and low <= 0) or (fit.whole[0] and not is_whole(real)):
        return True
    was_falling = low >= 0 and limits.minimum[0] == -np.inf  # and may have stopped short of zero
    if was_falling or (low < limits.low[0] and falls_through_zero(real)):
        return True
    return profile.intermittent != is_intermittent(real)
