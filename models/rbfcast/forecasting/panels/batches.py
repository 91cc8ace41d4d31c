"""Forecasting many pooled series in one batch, which takes a tenth of the time of their models one by one.

It serves the series that call for no special care and no warning of their own. The others go to their models.
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.collector import paused_gc
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options.questions import Questions
from rbfcast.core.series import Series
from rbfcast.forecasting.forecast import Forecast, Interval, timestamps_after
from rbfcast.forecasting.forecast_result import INTERVAL_ROOM, interval_bounds
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries
from rbfcast.forecasting.panels.global_model import PooledFit
from rbfcast.forecasting.panels.members import is_stale
from rbfcast.forecasting.presentation.chart import plot_histories
from rbfcast.forecasting.questions.components import Causes, Components, components_of
from rbfcast.forecasting.warnings import report_warnings
from rbfcast.learners.direct.forecaster import DirectForecaster, forecaster_of
from rbfcast.learners.direct.profile import Profiles
from rbfcast.learners.limits import UNFAMILIAR, ForecastLimits
from rbfcast.uncertainty.marginals import TargetDistribution

_BATCH_VALUES = 200_000  # of the pasts and the steps ahead of one batch

_Member = tuple[str, Series, PooledFit, Floats]  # with its inputs for the steps ahead


def is_plain(member: PanelSeries, questions: Questions) -> bool:
    """Return whether a pooled series has one target with no adjustment, and ends in a whole row."""
    series, fit = member.series, member.pooled
    if series is None or fit is None or series.trailing or is_stale(member):
        return False
    if fit.adjustments or len(fit.profiles) > 1 or (fit.members and questions.explain):
        return False
    return all(series.observed[-1].tolist())


def forecast_together(
    panel: FittedPanel,
    members: list[tuple[PanelSeries, Floats]],
    horizon: int,
    levels: list[float],
    questions: Questions,
) -> dict[str, Forecast]:
    """Return by id what the models of plain series would forecast under these inputs, unless they would warn of it."""
    groups = defaultdict[tuple[object, ...], list[_Member]](list)
    for member, inputs in members:
        assert member.series and member.pooled
        calendar = member.series.calendar
        step = calendar and (calendar.unit, calendar.step)  # by which its seasons are named
        profile = member.pooled.profiles[0]
        groups[profile.periods, profile.rows, step].append((member.id, member.series, member.pooled, inputs))
    forecasts = dict[str, Forecast]()
    for group in groups.values():
        size = max(_BATCH_VALUES // (min(max(len(series) for _, series, _, _ in group), 2500) + 10 * horizon), 1)
        for start in range(0, len(group), size):
            forecasts |= _forecast(panel, group[start : start + size], horizon, levels, questions)
    return forecasts


@paused_gc()
def _forecast(
    panel: FittedPanel, members: list[_Member], horizon: int, levels: list[float], questions: Questions
) -> dict[str, Forecast]:
    ids, series, fits, inputs = zip(*members, strict=True)
    network = panel.shared.global_models[0].network
    if not (levels or questions):
        network = network.without_quantiles
    forecaster = forecaster_of(network, fits[0].profiles[0], series[0].schema.predicted)
    batch = ForecastBatch.at_ends(series, forecaster.memory, horizon)
    batch.future[..., forecaster.predicted :] = inputs
    limits = ForecastLimits.stacked([fit.limits for fit in fits])
    profiles = Profiles.of([fit.profiles[0] for fit in fits])
    center, table = forecaster.forecast_as(batch, profiles)
    least_history = np.full(len(ids), forecaster.least_history)
    paths = center[..., None].copy()
    for row, fit in enumerate(fits):
        if fit.members and (local := fit.members[0]):
            paths[row] += local.roll(ForecastBatch.at_end(series[row], local.memory, horizon))[0, :, :1]
            paths[row] /= 2
            least_history[row] = max(least_history[row], local.least_history)
    paths = limits.limit_growth(paths, batch)
    bounds = np.empty((2, 0, *center.shape))
    table += paths[..., 0] - center
    if levels:
        are_whole = np.repeat([fit.whole[0] for fit in fits], horizon)
        bounds = interval_bounds(table.reshape(len(table), -1), paths.ravel(), levels, are_whole)
        bounds = limits.clip(limits.limit_growth(bounds.reshape(2, -1, *paths.shape), batch, INTERVAL_ROOM))[..., 0]
    paths = limits.clip(paths)
    warnings = report_warnings(panel.report, horizon)
    is_short = batch.known - batch.absent < least_history
    rows = np.flatnonzero(~(_needs_warning(limits, batch, paths) | is_short)).tolist()
    centers = list(paths[..., 0])
    intervals = [[*map(partial(Interval, level), *sides)] for level, *sides in zip(levels, *bounds, strict=True)]
    forecasts = {}
    for row in rows:
        if (timestamps := timestamps_after(series[row], horizon)) or not series[row].calendar:
            forecasts[ids[row]] = Forecast(
                centers[row],
                timestamps,
                tuple([each[row] for each in intervals]),
                warnings,
                partial(plot_histories, series[row], panel.report),
            )
    if not questions:
        return forecasts
    ends = limits.clip(limits.limit_growth(table[[0, -1], ..., None], batch, INTERVAL_ROOM))[..., 0]
    error_classes = panel.shared.global_models[0].errors
    parts = _components(forecaster, batch, profiles, limits, series[0]) if questions.explain else {}
    for row in (row for row in rows if ids[row] in forecasts):
        is_mean, errors = profiles.each[row].intermittent, error_classes.process_of(series[row].values[:, 0])
        forecasts[ids[row]] = replace(
            forecasts[ids[row]],
            distribution=TargetDistribution(table[:, row], ends[:, row], fits[row].whole[0], is_mean, errors),
            components={name: values[row] for name, values in parts.items()},
        )
    return forecasts


def _components(
    forecaster: DirectForecaster, batch: ForecastBatch, profiles: Profiles, limits: ForecastLimits, example: Series
) -> Components:
    def roll(forecaster: DirectForecaster, batch: ForecastBatch) -> Floats:
        return limits.clip(limits.limit_growth(forecaster.forecast_as(batch, profiles).center[..., None], batch))

    causes = Causes(forecaster.profile.periods, forecaster.event_shares_as(batch, profiles))
    rolls = partial(roll, forecaster), partial(roll, forecaster.without_events())
    return components_of(batch, example, *rolls, [causes])[0]


def _needs_warning(limits: ForecastLimits, batch: ForecastBatch, paths: Floats) -> Flags:
    """Flag the series that end out of bounds, are forecast below zero for the first time, or have untried inputs."""
    last = batch.past[:, -1:, :1]
    is_outside = (limits.clip(last) != last) | ((limits.low[..., :1] >= 0) & (paths < 0))
    return np.asarray(is_outside.any(axis=(1, 2)) | (limits.excess(batch.future) > UNFAMILIAR).any(axis=(1, 2)))
