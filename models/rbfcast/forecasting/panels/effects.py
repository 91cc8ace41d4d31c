"""The effect of each input on a panel, found by forecasting some of its series with and without a change in it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.reports.fit import InputEffect
from rbfcast.core.schema import HOLIDAYS
from rbfcast.core.series import Series
from rbfcast.learners.direct.forecaster import DirectNetwork, forecaster_of
from rbfcast.learners.direct.profile import SeriesProfile

_TRIED_SERIES = 42
_STARTS = 7  # steps at which the series take turns to have the change, so that no one weekday decides
_FOLLOWED = 8  # steps, that of the change included
_TRIED_HOLIDAYS = 12  # the latest of each series, which are about a year's
_RATIO = 1.05  # by which an input is raised and lowered for its elasticity


class _Change(NamedTuple):
    """How one input is varied."""

    rise: float | None  # None for a change in proportion
    starts_at_zero: bool

    @classmethod
    def of(cls, values: Floats) -> "_Change":
        if values.min() > 0:
            return cls(None, False)
        if values.min() == 0 < values.max():
            return cls(float(np.median(values[values > 0])), True)
        return cls(float(values.std()), False)

    def usual(self, values: Floats) -> float:
        is_flag = self.starts_at_zero and np.median(values) == 0
        return 0.0 if is_flag else float(np.median(values))

    def low_and_high(self, usual: float) -> tuple[float, float]:
        if self.rise is None:
            return usual / _RATIO, usual * _RATIO
        return (0, self.rise) if self.starts_at_zero else (usual - self.rise / 2, usual + self.rise / 2)


def input_effects(
    series: Sequence[Series], profiles: Sequence[SeriesProfile], network: DirectNetwork
) -> list[InputEffect]:
    """Return the lift or the elasticity of each input. Each series has the target as its first column."""
    holidays = _holiday_effects(series, profiles, network) if series[0].schema.holidays else []
    return _planned_effects(series, profiles, network) + holidays


def _holiday_effects(
    series: Sequence[Series], profiles: Sequence[SeriesProfile], network: DirectNetwork
) -> list[InputEffect]:
    """Return the mean lift of a holiday, if there has been one.

    Holidays act through their dates as well as their column, so it is measured on real ones.
    """
    schema = series[0].schema
    events = network.regressors.effects.effects if network.regressors.effects else ()
    names = {event.name for event in events if event.feature.needs_holidays}
    base = 0.0
    lifts = np.zeros(_FOLLOWED)
    for number in spread_evenly(len(series), _TRIED_SERIES).tolist():
        member, profile = series[number], profiles[number]
        origins = 1 + np.flatnonzero(member.values[1:, -1])[-_TRIED_HOLIDAYS:]
        if not len(origins):
            continue
        forecaster = forecaster_of(network, profile, schema.predicted)
        batch = ForecastBatch.at(member, origins, min(forecaster.memory, len(member)), _FOLLOWED)
        ordinary = replace(batch, future=batch.future.copy())
        ordinary.future[:, 0, -1] = 0
        actual = forecaster.roll(batch)[..., 0]
        with_events = forecaster.roll(ordinary)[..., 0]
        of_events = with_events - forecaster.without_events().roll(ordinary)[..., 0]
        share = sum(part for name, part in forecaster.event_shares(batch, 0).items() if name in names)
        is_later_holiday = np.cumsum(ordinary.future[..., -1], axis=1) > 0
        lift = np.where(is_later_holiday, 0, actual - with_events + share * of_events)
        base += np.abs(actual - lift)[:, 0].sum() / profile.sizes[0]
        lifts += lift.sum(axis=0) / profile.sizes[0]
    if not base:
        return []
    return [
        InputEffect(
            name=str(HOLIDAYS.name),
            variable=schema.variables[0].name,
            kind="lift",
            change=1.0,
            value=round(float(lifts[0] / base), 4),
            total=round(float(lifts.sum() / base), 4),
        )
    ]


def _planned_effects(
    series: Sequence[Series], profiles: Sequence[SeriesProfile], network: DirectNetwork
) -> list[InputEffect]:
    """Return the effect of each input that the user plans."""
    schema = series[0].schema
    columns = range(schema.predicted, schema.sent)
    if not columns:
        return []
    changes = [_Change.of(np.concatenate([member.values[:, column] for member in series])) for column in columns]
    totals = np.zeros((len(columns), 2, _FOLLOWED))
    for turn, number in enumerate(spread_evenly(len(series), _TRIED_SERIES).tolist()):
        member, start = series[number], turn % _STARTS
        forecaster = forecaster_of(network, profiles[number], schema.predicted)
        origins = np.full(2 * len(columns), len(member))
        batch = ForecastBatch.at(member, origins, min(forecaster.memory, len(member)), start + _FOLLOWED)
        for row, (column, change) in enumerate(zip(columns, changes, strict=True)):
            usual = change.usual(batch.past[0, :, column])
            batch.future[..., column] = usual
            batch.future[2 * row : 2 * row + 2, start, column] = change.low_and_high(usual)
        totals += forecaster.roll(batch)[:, start:, 0].reshape(totals.shape) / profiles[number].sizes[0]
    effects = []
    for column, change, (low, high) in zip(columns, changes, totals, strict=True):
        base = abs(low[0]) if change.rise is not None else abs(low[0] + high[0]) * np.log(_RATIO)
        base = base or abs(high[0]) or 1.0
        effects.append(
            InputEffect(
                name=str(schema.variables[column].name),
                variable=schema.variables[0].name,
                kind="elasticity" if change.rise is None else "lift",
                change=change.rise,
                value=round(float((high[0] - low[0]) / base), 4),
                total=round(float((high - low).sum() / base), 4),
            )
        )
    return effects
