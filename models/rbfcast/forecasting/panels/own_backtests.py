"""A small backtest of each pooled series, for the warning that it is forecast worse than by a naive rule."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import figure
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.notices import Notice
from rbfcast.forecasting.panels.data import PanelSeries, PanelShared
from rbfcast.learners.direct.forecaster import forecaster_of
from rbfcast.learners.direct.profile import Profiles

_WINDOWS, _MOST_STEPS = 3, 4  # one after the other, up to the series' end
_BATCH_SERIES = 100
_CLEARLY_WORSE = 1.5  # times the naive error, which so few values seldom show by chance


def with_own_backtests(members: list[PanelSeries], shared: PanelShared) -> list[PanelSeries]:
    """Return the series with `versus_naive`, for those that the shared network alone forecasts and are long enough."""
    steps = min(shared.horizon, _MOST_STEPS)
    groups = defaultdict[tuple[object, ...], list[PanelSeries]](list)
    for member in members:
        series, fit = member.series, member.pooled
        if not (series and fit) or fit.adjustments or fit.members or len(fit.profiles) > 1:
            continue
        if len(series) >= 2 * _WINDOWS * _MOST_STEPS and series.observed[-_WINDOWS * steps - 1 :].all():
            groups[fit.profiles[0].periods, fit.profiles[0].rows].append(member)
    ratios = dict[str, float]()
    for group in groups.values():
        for start in range(0, len(group), _BATCH_SERIES):
            part = group[start : start + _BATCH_SERIES]
            ratios.update(zip([member.id for member in part], _ratios(part, shared, steps).tolist(), strict=True))
    return [replace(member, versus_naive=_rounded(ratios.get(member.id, np.nan))) for member in members]


def own_backtest_warnings(member: PanelSeries) -> list[Notice]:
    """Return a warning if a pooled series did clearly worse than a naive forecast in its own backtest."""
    if member.versus_naive is None or member.versus_naive < _CLEARLY_WORSE:
        return []
    message = (
        f"On the last values of this series the error was {figure(member.versus_naive, 2)} times that of repeating the "
        "last value or season."
    )
    return [Notice("worse_than_naive", message)]


def _rounded(ratio: float) -> float | None:
    return round(ratio, 3) if np.isfinite(ratio) else None


def _ratios(members: list[PanelSeries], shared: PanelShared, steps: int) -> Floats:
    """Return each series' root mean squared error over the lower one of naive and seasonal naive; NaN if that is 0."""
    series = [member.series for member in members if member.series]
    profiles = Profiles.of([member.pooled.profiles[0] for member in members if member.pooled])
    network = shared.global_models[0].network.without_quantiles
    forecaster = forecaster_of(network, profiles.each[0], shared.schema.predicted)
    batch = ForecastBatch.at_ends(series, forecaster.memory + _WINDOWS * steps, 0)
    origins = batch.known - steps * np.arange(1, _WINDOWS + 1)
    rows = origins[:, None] + np.arange(steps)
    sizes = profiles.sizes[:, :, 0]
    values = batch.past[..., 0] / sizes
    center = forecaster.outputs_within(batch, profiles, np.tile(origins, (len(series), 1)), np.arange(steps)).center
    forecasts = center.reshape(len(series), *rows.shape) / sizes[..., None]

    def error(paths: Floats) -> Floats:
        return np.asarray(np.sqrt(np.square(paths - values[:, rows]).mean(axis=(1, 2))))

    lags = [1, *map(round, profiles.each[0].periods)]
    repeated = [(rows - lag * (np.arange(steps) // lag + 1)).clip(0) for lag in lags]
    naive = np.min([error(values[:, earlier]) for earlier in repeated], axis=0)
    return np.asarray(error(forecasts) / np.where(naive > 1e-9, naive, np.nan))
