"""The rows of a JSON document: records, columns or pairs, however deep they lie."""

import json
import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from rbfcast.core.collector import paused_gc
from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits
from rbfcast.reading.checks import check_cells
from rbfcast.reading.files.packed_rows import PackedRows
from rbfcast.reading.times.dates import is_date
from rbfcast.reading.values.cells import TypedNumber

_FEW = 10  # items: a shorter list, deep in a document, is taken to describe the data


@paused_gc()
def json_rows(text: str, limits: Limits) -> PackedRows:
    """Return the rows of a JSON or JSON Lines document. Records get a header row."""
    try:
        if re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text):  # one record a line
            text = "[" + ",".join(filter(str.strip, text.split("\n"))) + "]"
        document = json.loads(text, parse_int=str, parse_float=TypedNumber, parse_constant=str)
    except ValueError as error:
        raise InputError(f"the file looks like JSON, but is not valid: {error}", "unreadable_file") from None
    items = _plain_items(document, limits)
    if items is None:
        items = _nested_items(document)
    if set(map(type, items)) == {dict}:
        return _record_rows(items, limits)
    rows = [item if isinstance(item, list) else [item] for item in items]
    return PackedRows.of_cells(_texts([*chain.from_iterable(rows)]), np.fromiter(map(len, rows), np.int64, len(rows)))


def _record_rows(records: list[dict[str, Any]], limits: Limits) -> PackedRows:
    """Return a header with every name that any record has, and a row for each record."""
    if dict in map(type, chain.from_iterable(map(dict.values, records))):
        records = [dict(_flat_fields(record)) for record in records]
    names = list(dict.fromkeys(chain.from_iterable(records)))
    check_cells(len(names) * len(records), limits)
    columns = [map(dict.get, records, repeat(name)) for name in names]
    cells = [*names, *chain.from_iterable(zip(*columns, strict=True))]
    return PackedRows.of_cells(_texts(cells), np.full(len(records) + 1, len(names)))


def _texts(values: list[Any]) -> list[str]:
    """Return the values of cells as text."""
    return [value if isinstance(value, str) else _cell_text(value) for value in values]


def _cell_text(value: object) -> str:
    if value is None:
        return "null"
    return "…" if _is_container(value) else str(value)


def _is_container(value: object) -> bool:
    return isinstance(value, list | dict)


def _flat_fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield a record's fields, with those of nested records under dotted names."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat_fields(value, f"{prefix}{name[:100]}.")
        else:
            yield prefix + name, value


def _plain_items(document: Any, limits: Limits) -> list[Any] | None:
    """Return the items of a document that is itself the table, or wraps only that; otherwise None."""
    if isinstance(document, list):
        return None if _holds_long_lists(document) else document
    lists = [value for value in document.values() if isinstance(value, list)]
    if len(lists) == 1 and lists[0] and _is_container(lists[0][0]) and not _holds_long_lists(lists[0]):
        return lists[0]
    names = [key for key in document if key != "name"]
    if len(lists) == len(names) and len(set(map(len, lists))) == 1 and not any(map(_is_container, lists[0][:1])):
        if not any(isinstance(cell, list) for column in lists for cell in column[:1]):
            return [names, *map(list, zip(*lists, strict=True))]
    elif document and all(
        isinstance(entry, dict) and not any(map(_is_container, entry.values())) for entry in document.values()
    ):
        if is_date(next(iter(document))) or len(document) > max(_FEW, *map(len, document.values())):
            return _keyed_rows(document)
        labels = dict.fromkeys(label for column in document.values() for label in column)  # as pandas writes it
        check_cells(len(labels) * len(document), limits)
        return [
            ["index", *document],
            *([label, *(entry.get(label) for entry in document.values())] for label in labels),
        ]
    elif not any(map(_is_container, document.values())):
        return _keyed_rows(document)
    return None


def _keyed_rows(mapping: dict[str, Any]) -> list[Any]:
    """Return a row for each entry of a mapping, with the key first."""
    return [{"index": key, **value} if isinstance(value, dict) else [key, value] for key, value in mapping.items()]


def _holds_long_lists(items: list[Any]) -> bool:
    """Return whether these are not records but holders of long lists, as in an answer with a list of results."""
    if len(items) < _FEW and any(isinstance(item, list) and any(map(_is_container, item)) for item in items):
        return True
    return bool(items) and isinstance(items[0], dict) and any(True for _ in _long_sequences(items[0], ""))


def _long_sequences(node: Any, name: str) -> Iterator[tuple[str, list[Any]]]:
    """Yield every long list, and every long mapping by date, with the key that it stands under."""
    if isinstance(node, dict):
        if len(node) >= _FEW and is_date(next(iter(node))):
            yield name, _keyed_rows(node)
        else:
            for key, value in node.items():
                yield from _long_sequences(value, key)
    elif isinstance(node, list):
        if len(node) >= _FEW and not _holds_long_lists(node):
            yield name, node
        else:
            for item in node:
                yield from _long_sequences(item, name)


def _nested_items(document: Any) -> list[Any]:
    """Return the items of the one table that lies deeper in a document, or refuse the document."""
    sequences = [pair for pair in _long_sequences(document, "") if pair[0] != "columns"]
    longest = max((len(items) for _, items in sequences), default=0)
    tables = [items for _, items in sequences if _is_container(items[0]) and 10 * len(items) > longest]
    columns = [(name, items) for name, items in sequences if not _is_container(items[0]) and len(items) == longest]
    if len(tables) > 1:
        raise InputError(f"the JSON holds {len(tables):,} series; a model takes one, so send only it", "several_series")
    if tables and isinstance(tables[0][0], list):  # rows, whose names and labels may stand apart
        names = next(_values_under(document, "columns"), None)
        header = [names] if isinstance(names, list) and not any(map(_is_container, names)) else []
        if len(columns) == 1 and len(tables[0]) == longest:
            body = ([label, *row] for label, row in zip(columns[0][1], tables[0], strict=True) if _is_container(row))
            return [*([columns[0][0], *row] for row in header), *body]
        return header + tables[0]
    if tables:
        return tables[0]
    # A request's body, sent as a file, would lose its options.
    if columns and not (isinstance(document, dict) and isinstance(document.get("series"), list) and len(columns) < 3):
        return [[name for name, _ in columns], *map(list, zip(*(items for _, items in columns), strict=True))]
    keys = f" with the keys {', '.join(map(quoted, list(document)[:5]))}" if isinstance(document, dict) else ""
    raise InputError(
        f"the JSON{keys} holds neither records nor columns; send a list of records, or send a request as "
        "'Content-Type: application/json'",
        "unreadable_file",
    )


def _values_under(node: Any, key: str) -> Iterator[Any]:
    """Yield the values under this key, searching only through short lists and mappings."""
    if isinstance(node, dict) and key in node:
        yield node[key]
    elif _is_container(node) and len(node) < _FEW:
        for child in node.values() if isinstance(node, dict) else node:
            yield from _values_under(child, key)
