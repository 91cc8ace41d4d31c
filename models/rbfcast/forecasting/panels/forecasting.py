"""A request for a panel's forecasts: which series, from which history, and under which plans."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, check_answer_size, checked_horizon, checked_levels, checked_paths
from rbfcast.core.options.limits import MAX_NEW_ITEMS
from rbfcast.core.schema import Schema
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.new_history import checked_history
from rbfcast.forecasting.panels.batches import forecast_together, is_plain
from rbfcast.forecasting.panels.data import PanelInput, PanelSeries, PanelShared, Shard
from rbfcast.forecasting.panels.ends import ended_early
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.panels.history_checks import HistoryCheck, check_history
from rbfcast.forecasting.panels.members import as_sent, first_observation, is_new_item, pooled
from rbfcast.forecasting.panels.new_items import NewItems
from rbfcast.forecasting.panels.shard_index import ShardIndex, chosen
from rbfcast.reading.long_form import read_long_history
from rbfcast.reading.plans import Plan
from rbfcast.reading.times.alignment import history_on_model_clock

_UNCHECKED = HistoryCheck()


def forecast_panel(
    index: ShardIndex, limits: Limits, horizon: int | None, level: Any, id: Any, series: Any, future: Any, paths: int
) -> PanelForecast:
    """`Panel.predict`, which describes the arguments."""
    shared, levels, count = index.fitted.shared, checked_levels(level), checked_paths(paths)
    schema, is_new = shared.schema, series is not None
    horizon = None if horizon is None else checked_horizon(horizon, limits.horizon)
    history = _read_history(shared, series, limits) if is_new else None
    plans, new_items = _Plans(schema, future, limits), NewItems(index)
    known = dict.fromkeys(history.ids) if history else index.homes
    unseen = dict.fromkeys(name for name in plans.numbers if name not in known and new_items.has_peers(name))
    if is_new:  # A plan may cover more of the panel's series than the history does.
        unseen = {name: None for name in unseen if name not in index.homes}
    if future is not None and not (schema.inputs or unseen):
        raise _no_inputs_error()
    ids = chosen(id, {**known, **unseen} if unseen else known)
    check_answer_size(horizon or 1, schema.targets, len(levels), count, len(ids))

    failed, ready = dict[str, Notice](), dict[str, tuple[PanelSeries, FutureInputs]]()
    if not is_new:  # A misspelt id would lose its plan.
        chosen([name for name in plans.numbers if name not in unseen], index.homes)
    seen = [name for name in ids if name not in unseen]
    members = _starting_from(index, history, seen) if history else index.current(seen)
    for member in (*members, *(PanelSeries(name) for name in ids if name in unseen)):
        if member.error and not is_new_item(member):
            failed[member.id] = member.error
            continue
        with _failing_alone(member.id, failed):
            plan = plans.of(member.id)
            past = member.series if is_new or not _has_model(member) else index.models.latest(member)
            past = past or new_items.blank_history(member.id, plan)
            ready[member.id] = member, FutureInputs.of(past, plan if schema.inputs else None, is_new)
    if horizon is None:
        planned = [future_inputs.planned for _, future_inputs in ready.values() if is_new or future is not None]
        horizon = min(min(filter(None, planned), default=shared.horizon), limits.horizon)
        check_answer_size(horizon, schema.targets, len(levels), count, len(ids))

    items, together = dict[str, Forecast](), {} if count else _plain_forecasts(index, ready, horizon, levels)
    borrowing = [name for name, (member, _) in ready.items() if not _has_model(member)]
    for name in borrowing[MAX_NEW_ITEMS:]:
        message = f"one forecast takes at most {MAX_NEW_ITEMS} new items; ask for this one with id"
        failed[name] = Notice("too_many_new_items", message)
    stored = dict(zip(ready, index.members(ready), strict=True)) if is_new else {}
    for name, (member, future_inputs) in ready.items():
        if name in failed:
            continue
        try:
            if not _has_model(member):
                items[name] = new_items.forecast(name, future_inputs, horizon, levels, count)
                continue
            check = _checked_history(member, stored.get(name, member))
            forecast = None if check.widening else together.get(name)
            forecast = forecast or index.models.forecast(member, future_inputs, horizon, levels, count, check.widening)
        except InputError as error:
            failed[name] = Notice(error.code, str(error))
            continue
        warnings = [*index.models.warnings(member), *check.warnings]
        if is_new and not member.fitted:
            warnings += future_inputs.history.repairs
        elif not is_new and member.series and not schema.absent_is_zero:
            warnings += ended_early(member.series, index.usual_end, shared.horizon)
        items[name] = replace(forecast, warnings=(*forecast.warnings, *warnings)) if warnings else forecast
    if not items and (ready or is_new or future is not None):  # It is the request that is at fault.
        failure = failed[name := next(iter(ready), ids[0])]
        raise InputError(f"series {quoted(name)}: {failure.message}", failure.code)
    return PanelForecast(horizon, items, {name: failed[name] for name in ids if name in failed}, schema.key_names)


def _has_model(member: PanelSeries) -> bool:
    return bool(member.pooled or member.fitted)


def _checked_history(member: PanelSeries, stored: PanelSeries) -> HistoryCheck:
    """Check a pooled series that has new history or observations against the rows that the fit had of it."""
    if (member is stored and member.log is None) or not (member.pooled and member.series and stored.series):
        return _UNCHECKED
    rows = first_observation(stored) - stored.series.start
    return check_history(member.series, stored.series.head(rows), member.pooled) if rows > 0 else _UNCHECKED


def _no_inputs_error() -> InputError:
    return InputError("the model has no inputs to plan; leave out future, or fit with inputs", "no_inputs")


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
        if future is not None and not schema.inputs and len(schema.key_names) < 2:
            raise _no_inputs_error()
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
        table = replace(table, stamps=history_on_model_clock(table.stamps, shared.calendar))
    return table.with_absent_rows(limits) if shared.schema.absent_is_zero and table.stamps else table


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
