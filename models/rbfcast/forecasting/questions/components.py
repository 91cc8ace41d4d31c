"""The parts of a forecast, found by forecasting again with some causes left out. This works for any forecaster.

Inputs are put at their usual values, and calendar events are removed. The seasons are what then still repeats.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.cycles import season_name
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.series import Series

BASE = "base"

Components = dict[str, Floats]
Roll = Callable[[ForecastBatch], Floats]
"""Forecasts a batch; shape (origins, steps, targets)."""


class Causes(NamedTuple):
    """What moves one target, beside the inputs."""

    periods: Sequence[float]
    event_shares: Mapping[str, Floats]  # see `Forecaster.event_shares`


def components_of(
    batch: ForecastBatch, example: Series, roll: Roll, roll_without_events: Roll, causes: Sequence[Causes]
) -> list[Components]:
    """Return each target's components by name, as (origins, steps). `base` is left out: it is the rest of a forecast.

    `example` has the schema and the step of the batch's series.
    """
    schema, frequency = example.schema, example.calendar.frequency if example.calendar else None
    usual = _with_usual_inputs(batch, schema.predicted)
    longest = max((period for target in causes for period in target.periods), default=0)
    plain = roll_without_events(_lengthened(usual, 3 * int(np.ceil(longest)) // 2 + 2 if longest else 0))
    has_events = any(target.event_shares for target in causes)
    with_events = roll(usual) if has_events else plain[:, : batch.steps]
    columns = dict[str, list[int]]()
    for column, variable in enumerate(schema.variables[schema.predicted :], schema.predicted):
        columns.setdefault(str(variable.source or variable.name), []).append(column)
    inputs = _input_effects(batch, usual, with_events, roll, columns)
    found = []
    for target, (periods, event_shares) in enumerate(causes):
        parts = Components()
        for period, season in _seasons(plain[..., target], periods, batch.steps).items():
            name = season_name(period, frequency)
            parts[name] = parts.get(name, 0) + season
        events = with_events[..., target] - plain[:, : batch.steps, target]
        for name, effect in inputs.items():
            is_taken = name == BASE or name in parts or name in event_shares
            parts[f"{name} (input)" if is_taken else name] = effect[..., target]
        found.append(parts | {name: share * events for name, share in event_shares.items()})
    return found


def with_base(parts: Components, forecast: Floats) -> Components:
    """Return the components after `base`, which makes them add up to the forecast."""
    return {BASE: forecast - sum(parts.values(), np.zeros(len(forecast))), **parts}


def _with_usual_inputs(batch: ForecastBatch, first_input: int) -> ForecastBatch:
    """Return the batch with each input held at its median in that past, which is 0 for a flag that is seldom set."""
    is_real = np.arange(batch.known)[:, None] >= batch.absent[:, None, None]
    ordered = np.sort(np.where(is_real, batch.past[..., first_input:], np.inf), axis=1)
    future = batch.future.copy()
    future[..., first_input:] = ordered[np.arange(len(future)), (batch.known - batch.absent - 1) // 2][:, None]
    return replace(batch, future=future)


def _lengthened(batch: ForecastBatch, steps: int) -> ForecastBatch:
    return replace(batch, future=np.pad(batch.future, ((0, 0), (0, steps), (0, 0)), "edge"))


def _input_effects(
    batch: ForecastBatch, usual: ForecastBatch, start: Floats, roll: Roll, columns: Mapping[str, list[int]]
) -> Components:
    """Return what each input's plan adds to `start`, as the plans are put in one after the other.

    The mean over two opposite orders shares an interaction evenly. For up to two inputs it is the Shapley value.
    """
    if not columns:
        return {}
    end = roll(batch)
    effects = {name: np.zeros(start.shape) for name in columns}
    for order in (list(columns), list(columns)[::-1]):
        future, before = usual.future, start
        for name in order:
            future = future.copy()
            future[..., columns[name]] = batch.future[..., columns[name]]
            after = end if name == order[-1] else roll(replace(batch, future=future))
            effects[name] += (after - before) / 2
            before = after
    return effects


def _seasons(paths: Floats, periods: Sequence[float], steps: int) -> dict[float, Floats]:
    """Return each period's season in the first `steps` of paths (origins, steps), by classical decomposition.

    A step's season is read one cycle later, where the moving average is whole and the history's last swing has faded.
    """
    seasons = {}
    for period in sorted(periods):
        trend = _moving_average(paths, period)
        seasons[period] = _at(paths - trend, np.arange(steps, dtype=np.float64) + period)
        paths = trend
    return seasons


def _moving_average(paths: Floats, period: float) -> Floats:
    """Return the centered mean over one period, which is held where it would reach beyond either end."""
    sums = np.pad(paths.cumsum(axis=1), ((0, 0), (1, 0)))
    starts = (np.arange(paths.shape[1]) + 0.5 - period / 2).clip(0, paths.shape[1] - period)
    return (_at(sums, starts + period) - _at(sums, starts)) / period


def _at(paths: Floats, times: Floats) -> Floats:
    """Interpolate paths (origins, steps) linearly at these times."""
    rows = np.minimum(times.astype(np.int64), paths.shape[1] - 2)
    return np.asarray(paths[:, rows] + (times - rows) * (paths[:, rows + 1] - paths[:, rows]))
