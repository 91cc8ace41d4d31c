"""Many like objects as bytes, stored field by field, so that their common structure is written and read once.

The bytes are a record of `records.py`, whose manifest is a tree of columns. Each column is a list that begins with its
kind:

- `same`: one value of format 3, which every row has.
- `each`: a list of such values.
- `arrays`: the rows' arrays end to end along their first axis, and where each begins.
- `tuple`: a column for each place.
- `record`: a kind of format 3, and a column for each of its fields.
- `mixed`: for each row the number of a column, and those columns.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np

from rbfcast.forecasting.persistence.container import Arrays
from rbfcast.forecasting.persistence.format_3 import SCHEMA, decode, encode
from rbfcast.forecasting.persistence.records import join_record, split_record

_KIND_NAMES = {made_by: kind for kind, (made_by, _) in SCHEMA.items()}

_Column = list[Any]


def dump_columns(values: Sequence[Any]) -> bytes:
    """Return the bytes of one or more values that the newest format can hold."""
    arrays = Arrays([])
    return join_record(_column_of(values, arrays), arrays)


def load_columns(data: bytes, rows: Sequence[int]) -> list[Any]:
    """Return the values that `dump_columns` was given at these positions. They share the parts that are equal."""
    column, arrays = split_record(data)
    return _values_in(column, rows, arrays)


def _column_of(values: Sequence[Any], arrays: Arrays) -> _Column:
    first = values[0]
    if all(value is first for value in values):
        return ["same", encode(first, arrays)]
    layouts = [*map(_layout, values)]
    if len(distinct := list(dict.fromkeys(layouts))) > 1:
        numbers = [*map(distinct.index, layouts)]
        groups = [list[Any]() for _ in distinct]
        for number, value in zip(numbers, values, strict=True):
            groups[number].append(value)
        return ["mixed", numbers, [_column_of(group, arrays) for group in groups]]
    if isinstance(first, np.ndarray) and first.ndim:
        return ["arrays", arrays.add(np.concatenate(values)), [*accumulate(map(len, values), initial=0)]]
    if kind := _KIND_NAMES.get(type(first)):
        names = SCHEMA[kind][1]
        fields = {stored: _column_of([*map(attrgetter(name), values)], arrays) for stored, name in names.items()}
        if all(column[0] == "same" for column in fields.values()):
            return ["same", {"kind": kind} | {stored: column[1] for stored, column in fields.items()}]
        return ["record", kind, fields]
    if isinstance(first, tuple):
        places = [_column_of(items, arrays) for items in zip(*values, strict=True)]
        if all(column[0] == "same" for column in places):
            return ["same", [column[1] for column in places]]
        return ["tuple", places]
    encoded = [encode(value, arrays) for value in values]
    return ["same", encoded[0]] if encoded.count(encoded[0]) == len(encoded) else ["each", encoded]


def _layout(value: Any) -> object:
    """Return what values must have in common to be one column."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind, value.ndim, value.shape[1:]
    if isinstance(value, tuple):
        return type(value), len(value)
    return type(value)


def _values_in(column: _Column, rows: Sequence[int], arrays: Arrays) -> list[Any]:
    match column:
        case ["same", value]:
            return [decode(value, arrays)] * len(rows)
        case ["each", values]:
            return list(decode([values[row] for row in rows], arrays))
        case ["arrays", reference, starts]:
            joined = arrays.get(reference)
            if len(rows) < len(starts) - 1:  # A view would keep the other rows in memory.
                return [joined[starts[row] : starts[row + 1]].copy() for row in rows]
            return [joined[starts[row] : starts[row + 1]] for row in rows]
        case ["tuple", places]:
            return list(zip(*[_values_in(place, rows, arrays) for place in places], strict=True))
        case ["record", kind, fields]:
            return _records_in(kind, fields, rows, arrays)
        case ["mixed", numbers, columns]:
            wanted = [list[int]() for _ in columns]
            for row in rows:
                wanted[numbers[row]].append(numbers[:row].count(numbers[row]))
            found = [iter(_values_in(*pair, arrays)) for pair in zip(columns, wanted, strict=True)]
            return [next(found[numbers[row]]) for row in rows]
    raise ValueError("an unknown kind of column")


def _records_in(kind: str, fields: dict[str, _Column], rows: Sequence[int], arrays: Arrays) -> list[Any]:
    made_by, names = SCHEMA[kind]
    shared, varying = {}, {}
    for stored, column in fields.items():
        if stored not in names:
            continue
        if column[0] == "same":
            shared[names[stored]] = decode(column[1], arrays)
        else:
            varying[names[stored]] = _values_in(column, rows, arrays)
    make = partial(made_by, **shared)
    return [make(**dict(zip(varying, parts, strict=True))) for parts in zip(*varying.values(), strict=True)]
