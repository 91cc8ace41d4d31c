"""Inputs that mark events, such as promotions. People leave them blank where there is none, so a blank is 0."""

import re
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, distinct
from rbfcast.core.errors import counted, listed
from rbfcast.core.notices import Notice
from rbfcast.core.schema import Schema, Source, spans
from rbfcast.reading.values.categories import means_none

_EVENT_NAME = re.compile("promo|discount|offer|campaign|coupon|event", re.IGNORECASE)
_MOST_LEVELS = 20  # of a discount. Rain and sunshine are mostly 0 too, but have more
_LASTING = 10  # rows for which a switch, unlike an event, stays on at a time


def with_flags_named(schema: Schema, values: Floats) -> Schema:
    """Return the schema with a record of which inputs mark events in the rows that have a target."""
    inputs = [(source, columns) for source, columns in spans(schema.sources) if source.role == "input"]
    if not inputs:
        return schema
    past = values[~np.isnan(values[:, : schema.targets]).all(axis=1)]
    names = [source.name for source, columns in inputs if _marks_events(source, past[:, columns.start])]
    return replace(schema, reading={**schema.reading, "flags": names}) if names else schema


def history_without_blanks(values: Floats, schema: Schema) -> tuple[Floats, list[Notice]]:
    """Return a history with 0 for each blank flag, and a notice of that.

    A row with no target is a gap as a whole, and a logged switch may have lost a few readings.
    """
    if not schema.flag_columns or not np.isnan(values[:, schema.flag_columns]).any():
        return values, []
    is_blank = np.zeros(values.shape, bool)
    for column in schema.flag_columns:
        if not _is_logged_switch(values[:, column]):
            is_blank[:, column] = np.isnan(values[:, column])
    is_blank[np.isnan(values[:, : schema.targets]).all(axis=1)] = False
    return _as_zero(values, is_blank, schema.sources)


def plan_without_blanks(values: Floats, schema: Schema, is_sent: Flags | bool = True) -> tuple[Floats, list[Notice]]:
    """Return the inputs of a plan with 0 for each blank flag among the cells that were sent, and a notice of that."""
    is_flag = np.isin(schema.predicted + np.arange(values.shape[1]), schema.flag_columns)
    return _as_zero(values, np.isnan(values) & is_flag & is_sent, schema.inputs)


def _as_zero(values: Floats, is_blank: Flags, sources: list[Source]) -> tuple[Floats, list[Notice]]:
    if not is_blank.any():
        return values, []
    names = listed(source.name for source, columns in spans(sources) if is_blank[:, columns].any())
    message = f"Took a blank in {names} for none, in {counted(int(is_blank.any(axis=1).sum()), 'row')}."
    return np.where(is_blank, 0, values), [Notice("blanks_as_zero", message)]


def _marks_events(source: Source, values: Floats) -> bool:
    """Return whether an input is 0 or 1, or is mostly nothing, as a discount is."""
    if source.categories:
        return means_none(source.categories[0])
    levels = distinct(values[~np.isnan(values)])
    if not 0 < len(levels) <= _MOST_LEVELS or levels[0] < 0:
        return False
    is_blank = np.isnan(values)
    if np.isin(levels, (0, 1)).all():
        return bool(levels[0] == 0 or is_blank.any())
    # With no 0 among them, the values might be a price that is written only where it changes.
    can_be_none = levels[0] == 0 or _EVENT_NAME.search(source.name or "")
    return bool(can_be_none and np.mean(is_blank | (values == 0)) > 0.5)


def _is_logged_switch(values: Floats) -> bool:
    """Return whether its zeros are written out far more often than it is blank, and it stays on for long."""
    is_on = values[~np.isnan(values)] != 0
    spells = int((np.diff(is_on.astype(np.int8), prepend=0) == 1).sum())
    return bool(2 * np.isnan(values).sum() < (~is_on).sum() and is_on.sum() >= _LASTING * max(spells, 1))
