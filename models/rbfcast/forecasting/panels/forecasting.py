"""A request for a panel's forecasts: which series, from which history, and under which plans."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, check_answer_size, checked_horizon, checked_levels, checked_paths
from rbfcast.core.schema import Schema
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.new_history import checked_history
from rbfcast.forecasting.panels.batches import forecast_together, is_plain
from rbfcast.forecasting.panels.data import PanelInput, PanelSeries, PanelShared, Shard
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.panels.members import as_sent, pooled
from rbfcast.forecasting.panels.shard_index import ShardIndex, chosen
from rbfcast.reading.long_form import read_long_history
from rbfcast.reading.plans import Plan
from rbfcast.reading.times.alignment import history_on_model_clock


def forecast_panel(
    index: ShardIndex, limits: Limits, horizon: int | None, level: Any, id: Any, series: Any, future: Any, paths: int
) -> PanelForecast:
    """`Panel.predict`, which describes the arguments."""
    shared, levels, count = index.fitted.shared, checked_levels(level), checked_paths(paths)
    schema, is_new = shared.schema, series is not None
    horizon = None if horizon is None else checked_horizon(horizon, limits.horizon)
    history = _read_history(shared, series, limits) if is_new else None
    ids = chosen(id, dict.fromkeys(history.ids) if history else index.homes)
    check_answer_size(horizon or 1, schema.targets, len(levels), count, len(ids))

    plans, failed = _Plans(schema, future, limits), dict[str, Notice]()
    ready = dict[str, tuple[PanelSeries, FutureInputs]]()
    if not is_new:
        chosen(list(plans.numbers), index.homes)  # A misspelt id would lose its plan.
    for member in _starting_from(index, history, ids) if history else index.members(ids):
        if member.error:
            failed[member.id] = member.error
            continue
        with _failing_alone(member.id, failed):
            past = member.series if is_new else index.models.latest(member)
            assert past is not None
            ready[member.id] = member, FutureInputs.of(past, plans.of(member.id), is_new)
    if horizon is None:
        planned = [future_inputs.planned for _, future_inputs in ready.values() if is_new or future is not None]
        horizon = min(min(filter(None, planned), default=shared.horizon), limits.horizon)
        check_answer_size(horizon, schema.targets, len(levels), count, len(ids))

    items, together = dict[str, Forecast](), {} if count else _plain_forecasts(index, ready, horizon, levels)
    for name, (member, future_inputs) in ready.items():
        try:
            forecast = together.get(name) or index.models.model(member).predict_checked(
                future_inputs, horizon, levels, count
            )
        except InputError as error:
            failed[name] = Notice(error.code, str(error))
        else:
            repairs = future_inputs.history.repairs if is_new and not member.fitted else ()
            if warnings := (*index.models.warnings(member), *repairs):
                forecast = replace(forecast, warnings=(*forecast.warnings, *warnings))
            items[name] = forecast
    if not items and (ready or is_new or future is not None):  # It is the request that is at fault.
        failure = failed[name := next(iter(ready), ids[0])]
        raise InputError(f"series {quoted(name)}: {failure.message}", failure.code)
    return PanelForecast(horizon, items, {name: failed[name] for name in ids if name in failed})


def _plain_forecasts(
    index: ShardIndex, ready: dict[str, tuple[PanelSeries, FutureInputs]], horizon: int, levels: list[float]
) -> dict[str, Forecast]:
    plain = []
    for member, future_inputs in ready.values():
        if is_plain(member, horizon) and not future_inputs.history.trailing:
            with suppress(InputError):  # Its model will give the error.
                inputs, notices = future_inputs.inputs(horizon)
                if not notices:
                    plain.append((member, inputs))
    return forecast_together(index.fitted, plain, horizon, levels)


class _Plans:
    """A series that has none keeps the rows that ended its history."""

    def __init__(self, schema: Schema, future: Any, limits: Limits) -> None:
        if future is not None and not schema.inputs:
            raise InputError("the model has no inputs to plan; leave out future, or fit with inputs", "no_inputs")
        self._table = None if future is None else read_long_history(schema, schema.inputs, future, "future", limits)
        self.numbers = {name: number for number, name in enumerate(self._table.ids if self._table else ())}

    def of(self, name: str) -> Plan | None:
        if self._table is None or name not in self.numbers:
            return None
        readings = self._table.readings(self.numbers[name])
        if (stamps := readings.stamps) and not stamps.dated:
            return Plan(readings.values[stamps.wall.argsort(kind="stable")])
        return Plan(readings.values, stamps)


def _read_history(shared: PanelShared, source: Any, limits: Limits) -> PanelInput:
    if isinstance(source, Shard):  # It has been read.
        return source
    table = replace(
        read_long_history(shared.schema, shared.schema.sources, source, "series", limits), calendar=shared.calendar
    )
    if table.stamps is not None and table.stamps.dated and shared.calendar is not None:
        return replace(table, stamps=history_on_model_clock(table.stamps, shared.calendar))
    return table


def _starting_from(index: ShardIndex, history: PanelInput, ids: list[str]) -> Iterator[PanelSeries]:
    """A series that has networks of its own goes on with those."""
    shared, numbers = index.fitted.shared, {name: number for number, name in enumerate(history.ids)}
    for name, known in zip(ids, index.members(ids), strict=True):
        member, failed = as_sent(history, numbers[name]), dict[str, Notice]()
        if not (member.series and (fitted := known.fitted)):
            yield pooled(member, shared)
            continue
        with _failing_alone(name, failed):
            member = PanelSeries(name, checked_history(fitted, member.series), fitted=fitted)
        yield replace(member, error=failed.get(name))


@contextmanager
def _failing_alone(name: str, failed: dict[str, Notice]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        failed[name] = Notice(error.code, str(error))
