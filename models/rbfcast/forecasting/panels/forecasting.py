"""A request for a panel's forecasts: which series, from which history, and under which plans."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, check_answer_size, checked_horizon, checked_levels, checked_paths
from rbfcast.core.options.limits import MAX_NEW_ITEMS
from rbfcast.core.options.questions import NO_QUESTIONS, Questions
from rbfcast.core.schema import Schema
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.new_history import checked_history
from rbfcast.forecasting.panels.batches import forecast_together, is_plain
from rbfcast.forecasting.panels.data import PanelInput, PanelSeries, PanelShared, Shard
from rbfcast.forecasting.panels.ends import ended_early
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.panels.groups import Grouping, Ready, answer_panel, steps_behind
from rbfcast.forecasting.panels.history_checks import HistoryCheck, check_history
from rbfcast.forecasting.panels.index import PanelIndex, chosen
from rbfcast.forecasting.panels.members import as_sent, first_observation, is_new_item, points_of, pooled
from rbfcast.forecasting.panels.new_items import NewItems
from rbfcast.forecasting.questions.answers import Answerer
from rbfcast.forecasting.questions.periods import Periods
from rbfcast.reading.ids import id_texts
from rbfcast.reading.long_form import read_long_history
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.plans import Plan
from rbfcast.reading.times.alignment import history_on_model_clock

_UNCHECKED = HistoryCheck()


def forecast_panel(
    index: PanelIndex,
    limits: Limits,
    horizon: int | None,
    level: Any,
    id: Any,
    series: Any,
    future: Any,
    paths: int,
    questions: Questions = NO_QUESTIONS,
) -> PanelForecast:
    """`Panel.predict`, which describes the arguments."""
    shared, levels, count = index.fitted.shared, checked_levels(level), checked_paths(paths)
    schema, is_new = shared.schema, series is not None
    questions.check_keys(schema.key_names)
    horizon = None if horizon is None else checked_horizon(horizon, limits.horizon)
    history = _read_history(shared, series, limits) if is_new else None
    plans, new_items = _Plans(schema, future, limits), NewItems(index, questions)
    index.ids.look_up([*plans.numbers, *(() if id is None else id_texts(id))])
    known: Collection[str] = dict.fromkeys(history.ids) if history else index.ids
    unseen = dict.fromkeys(name for name in plans.numbers if name not in known and new_items.has_peers(name))
    if is_new:  # A plan may cover more of the panel's series than the history does.
        unseen = {name: None for name in unseen if name not in index.ids}
    elif planned_ids := [name for name in plans.numbers if name not in unseen]:  # A misspelt id would lose its plan.
        chosen(planned_ids, index.ids)
    if future is not None and not (schema.inputs or unseen):
        raise _no_inputs_error()
    ids = chosen(id, dict.fromkeys([*known, *unseen]) if unseen else known)
    grouping = Grouping(questions.by, schema.key_names, ids)
    answers = len(set(grouping.group_of.values()))

    def check_size(steps: int, periods: int) -> None:
        check_answer_size(periods, schema.targets, len(levels), count, answers)
        questions.check_size(steps, schema.targets * len(ids), len(schema.inputs))

    least = horizon or questions.least_horizon
    check_size(least, 1 if questions.has_calendar_total else least // questions.least_horizon)

    failed, ready = dict[str, Notice](), dict[str, tuple[PanelSeries, FutureInputs]]()
    seen = [name for name in ids if name not in unseen]
    members = _starting_from(index, history, seen) if history else index.current(seen)
    for member in (*members, *(PanelSeries(name) for name in ids if name in unseen)):
        if member.error and not is_new_item(member):
            failed[member.id] = member.error
            continue
        with _failing_alone(member.id, failed):
            plan = plans.of(member.id)
            if plan is None and member.plan and not (member.series and member.series.future is not None):
                plan = _plan_in(member.plan, 0) if member.plan.stamps or not member.series else None
            past = member.series if is_new or not _has_model(member) else index.models.latest(member)
            past = past or new_items.blank_history(member.id, plan)
            ahead = FutureInputs.of(past, plan if schema.inputs else None, is_new)
            ready[member.id] = member, replace(ahead, holds=True) if questions.hold_inputs else ahead
    borrowing = [name for name, (member, _) in ready.items() if not _has_model(member)]
    for name in borrowing[MAX_NEW_ITEMS:]:
        message = f"one forecast takes at most {MAX_NEW_ITEMS} new items; ask for this one with id"
        failed[name] = Notice("too_many_new_items", message)
    behind = {name: 0 for name in ready if name not in failed}
    if questions.aligns_series:
        behind = steps_behind({name: ready[name][1].history for name in behind}, shared, failed)
    is_default = horizon is None
    if horizon is None:
        planned = [ready[name][1].planned for name in behind if is_new or future is not None]
        horizon = min(min(filter(None, planned), default=shared.horizon), limits.horizon)
        # The plan of a series that ends before the others of a sum reaches less far beyond their end.
        reaches = [ready[name][1].planned - delay for name, delay in behind.items() if delay]
        horizon = min([horizon, *(steps for steps in reaches if steps > 0)])
    latest = next((ready[name][1].history for name, delay in behind.items() if not delay), None)
    periods = Periods.of(questions.total if latest else None, latest, horizon, is_default)  # None if all have failed
    horizon = checked_horizon(periods.horizon, limits.horizon)
    check_size(horizon, periods.count)

    forecaster = _Forecaster(index, new_items, ready, failed, is_new, levels, count, questions)
    if questions:
        answerer = Answerer(questions, periods, levels, count, len(behind), schema.targets)
        if questions.has_sums:  # They have intervals and paths of their own.
            forecaster = replace(forecaster, levels=[], count=0)
        items = answer_panel(ready, behind, forecaster.forecasts, shared, grouping, questions, answerer)
    else:
        items = forecaster.forecasts(list(behind), horizon)
    if not items and (ready or is_new or future is not None):  # It is the request that is at fault.
        failure = failed[name := next(iter(ready), ids[0])]
        raise InputError(f"series {quoted(name)}: {failure.message}", failure.code)
    failed = {name: failed[name] for name in ids if name in failed}
    if questions.by:
        items = grouping.with_failures(items, list(failed))
    forecast = PanelForecast(periods.count, items, failed, grouping.key_names, grouping.grand_total)
    if not (means := questions.for_means()):
        return forecast

    def as_means() -> PanelForecast:
        forecasts = replace(forecaster, levels=[], count=0, questions=means).forecasts
        answerer = Answerer(means, periods, [], 0, len(behind), schema.targets)
        return replace(forecast, items=answer_panel(ready, behind, forecasts, shared, grouping, means, answerer))

    return replace(forecast, as_means=as_means)


@dataclass(frozen=True, eq=False)
class _Forecaster:
    """Forecasts the series of one request, each in the way that suits it."""

    index: PanelIndex
    new_items: NewItems
    ready: Ready
    failed: dict[str, Notice]  # to which it adds
    is_new: bool  # whether the request brought the history
    levels: list[float]
    count: int  # of paths
    questions: Questions

    def forecasts(self, ids: Sequence[str], horizon: int) -> dict[str, Forecast]:
        """Return the forecasts of these series, but for those that fail."""
        together = {} if self.count else self._plain_forecasts(ids, horizon)
        stored = dict(zip(ids, self.index.members(ids), strict=True)) if self.is_new else {}
        items = {}
        for name in ids:
            try:
                items[name] = self._forecast(name, horizon, together.get(name), stored.get(name))
            except InputError as error:
                self.failed[name] = Notice(error.code, str(error))
        return items

    def _forecast(self, name: str, horizon: int, plain: Forecast | None, stored: PanelSeries | None) -> Forecast:
        index, shared = self.index, self.index.fitted.shared
        member, future_inputs = self.ready[name]
        if not _has_model(member):
            return self.new_items.forecast(name, future_inputs, horizon, self.levels, self.count)
        check = _checked_history(member, stored or member)
        forecast = plain
        if forecast is None or check.widening:
            forecast = index.models.forecast(
                member, future_inputs, horizon, self.levels, self.count, check.widening, self.questions
            )
        warnings = [*index.models.warnings(member), *check.warnings]
        if self.is_new and not member.fitted:
            warnings += future_inputs.history.repairs
        elif not self.is_new and member.series and not shared.schema.absent_is_zero:
            warnings += ended_early(member.series, self._usual_end, shared.horizon)
        return replace(forecast, warnings=(*forecast.warnings, *warnings)) if warnings else forecast

    @cached_property
    def _usual_end(self) -> float | None:
        return self.index.fitted.state.ends.median(len(self.index.fitted.ids))

    def _plain_forecasts(self, ids: Sequence[str], horizon: int) -> dict[str, Forecast]:
        plain, notices = [], dict[str, list[Notice]]()
        for member, future_inputs in map(self.ready.__getitem__, ids):
            if is_plain(member, self.questions) and not future_inputs.history.trailing:
                with suppress(InputError):  # Its model will give the error.
                    inputs, notices[member.id] = future_inputs.inputs(horizon)
                    plain.append((member, inputs))
        forecasts = forecast_together(self.index.fitted, plain, horizon, self.levels, self.questions)
        return {
            name: replace(forecast, warnings=(*forecast.warnings, *notices[name])) if notices[name] else forecast
            for name, forecast in forecasts.items()
        }


def _has_model(member: PanelSeries) -> bool:
    return bool(member.pooled or member.fitted)


def _checked_history(member: PanelSeries, stored: PanelSeries) -> HistoryCheck:
    """Check a pooled series that has new history or observations against the rows that the fit had of it."""
    has_observations = first_observation(stored) < points_of(stored) or stored.training is not None
    if (member is stored and not has_observations) or not (member.pooled and member.series and stored.series):
        return _UNCHECKED
    trained = stored.training or stored.series
    rows = first_observation(stored) - trained.start
    return check_history(member.series, trained.head(rows), member.pooled) if rows > 0 else _UNCHECKED


def _no_inputs_error() -> InputError:
    return InputError("the model has no inputs to plan; leave out future, or fit with inputs", "no_inputs")


class _Plans:
    """A series that has none keeps the rows that ended its history."""

    def __init__(self, schema: Schema, future: Any, limits: Limits) -> None:
        self._table = None if future is None else read_long_history(schema, schema.inputs, future, "future", limits)
        self.numbers = {name: number for number, name in enumerate(self._table.ids if self._table else ())}

    def of(self, name: str) -> Plan | None:
        if self._table is None or name not in self.numbers:
            return None
        return _plan_in(self._table, self.numbers[name])


def _plan_in(table: LongTable, number: int) -> Plan:
    readings = table.readings(number)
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
    if shared.schema.absent_is_zero and table.stamps:
        table = table.with_absent_rows(limits)
    return table.with_transactions_marked()


def _starting_from(index: PanelIndex, history: PanelInput, ids: list[str]) -> Iterator[PanelSeries]:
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
