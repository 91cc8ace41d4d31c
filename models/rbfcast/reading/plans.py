"""Reading `future`: the inputs that a user plans or expects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import InputError, counted, listed, nearest, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits
from rbfcast.core.schema import Schema, spans
from rbfcast.reading.checks import check_magnitude, check_size
from rbfcast.reading.flags import plan_without_blanks
from rbfcast.reading.frames import checked_list
from rbfcast.reading.history import pick_with_fit_options
from rbfcast.reading.picking import locate_columns, timing_of, values_of
from rbfcast.reading.reader import without_markers
from rbfcast.reading.sources import NamedLists, Tabular, as_tabular, flat
from rbfcast.reading.table import Table, fold_name
from rbfcast.reading.times.stamps import Stamps


@dataclass(frozen=True, eq=False)
class Plan:
    """The future values of a model's inputs."""

    values: Floats  # (rows, the inputs' columns) in the order sent, with NaN for a gap
    stamps: Stamps | None = None
    repairs: tuple[Notice, ...] = ()


def read_plan(schema: Schema, source: Any, limits: Limits) -> Plan:
    """Read `future` from named lists, a table or a file. The values of a lone input need no name."""
    if not schema.inputs:
        aside = ", and its holidays follow from the dates" if schema.holidays else ""
        raise InputError(f"the model has no inputs to plan{aside}; leave out future, or fit with inputs", "no_inputs")
    plan = pick_with_fit_options(
        schema, _plan_source(schema, source, limits), limits, lambda table: _plan_from_table(table, schema, limits)
    )
    is_sent = np.ones(plan.values.shape, bool)
    if isinstance(source, Mapping):  # A short list is a short plan.
        lengths = {fold_name(str(name)): len(values) for name, values in source.items()}
        for variable, columns in spans(schema.inputs):
            is_sent[lengths.get(fold_name(str(variable.name)), len(is_sent)) :, columns] = False
    values, notices = plan_without_blanks(plan.values, schema, is_sent)
    return replace(plan, values=values, repairs=(*plan.repairs, *notices))


def check_equal_lengths(source: Any) -> None:
    """Refuse a plan whose named lists differ in length. Call it after `read_plan`, if the plan sets the horizon."""
    lengths = {name: len(values) for name, values in source.items()} if isinstance(source, Mapping) else {}
    if len(set(lengths.values())) > 1:
        short = min(lengths, key=lengths.__getitem__)
        long = max(lengths, key=lengths.__getitem__)
        raise InputError(
            f"future has {counted(lengths[short], 'value')} of {quoted(short)} and {lengths[long]:,} of "
            f"{quoted(long)}; send as many of each, or give horizon",
            "unequal_lengths",
        )


def _plan_source(schema: Schema, source: Any, limits: Limits) -> Tabular:
    """Return `future` in a form that a table is made from, with short lists padded by gaps."""
    if isinstance(source, Mapping):
        lists = {name: checked_list(name, values) for name, values in source.items()}
        rows = max(map(len, lists.values()), default=0)
        check_size(rows, len(lists), limits)
        if not rows:
            raise InputError(f"future is empty; send the values of {_input_names(schema)}", "future_too_short")
        # Each needs only to reach the horizon.
        return NamedLists(
            {
                name: items if len(items) == rows else [*items, *[None] * (rows - len(items))]
                for name, items in lists.items()
            }
        )
    if (data := as_tabular(source, None)) is not None:
        return data
    if len(schema.inputs) > 1:
        raise InputError(
            f"future is one list; send one for each of {_input_names(schema)}, by name", "missing_variable"
        )
    return _plan_source(schema, {schema.inputs[0].name: flat(source)}, limits)


def _plan_from_table(table: Table, schema: Schema, limits: Limits) -> Plan:
    inputs = schema.inputs
    data = [n for n, column in enumerate(table.columns) if not column.is_index]
    nameless = len(data) == len(inputs) and not any(table.columns[column].name for column in data)
    columns = data if nameless else locate_columns(table, inputs, "future")
    timing = timing_of(table, set(columns))
    if table.form == "object":
        _refuse_unknown_inputs(table, schema, set(data) - set(columns) - timing.columns)
    values = values_of(table, columns, inputs, timing.axis, limits)
    repairs = list(table.repairs)
    if table.form != "object":  # a value that is typed in is meant, however far off
        values, notices = without_markers(values, inputs, table.options)
        repairs += notices
    for source, span in spans(inputs):
        check_magnitude(values[:, span.start], source.name)
    stamps = timing.stamps
    return Plan(values, stamps if stamps and stamps.dated else None, tuple(repairs))


def _refuse_unknown_inputs(table: Table, schema: Schema, others: set[int]) -> None:
    """Refuse a plan for something that is no input, which would otherwise be ignored silently."""
    if others:
        name = table.columns[min(others)].name or ""
        near = nearest(name, (source.name for source in schema.inputs))
        hint = f"; did you mean {quoted(near)}?" if near else ""
        raise InputError(
            f"future has {quoted(name)}, which is not an input; the model's are {_input_names(schema)}{hint}",
            "unknown_column",
        )


def _input_names(schema: Schema) -> str:
    return listed(source.name for source in schema.inputs)
