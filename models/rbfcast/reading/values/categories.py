"""A variable's cells as numbers, where they may be text: flags, and the categories of an input."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.errors import InputError, listed, nearest, quoted
from rbfcast.core.options import MAX_CATEGORIES
from rbfcast.core.schema import Source, spans
from rbfcast.reading.columns import NumberColumn, factorize, usual_kind
from rbfcast.reading.table import Table, fold_name

# Fewer than among numbers: "none" and "-" are what people call the absence of a promotion or a fault.
_BLANKS = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null"))
_FLAGS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_NONE = frozenset(("", "0", "no", "false", "none", "-"))
_MOST_GAPS = 0.3  # a column with more blanks names events, and is blank where there is none


def is_text(table: Table, column: int) -> bool:
    """Return whether a column holds words, such as flags or categories."""
    source = table.columns[column]
    return source.kind == "text" and usual_kind(source.sample) == "text"


def means_none(label: str) -> bool:
    """Return whether a category is the absence of an event."""
    return _category_key(label) in _NONE


def filled_rows(table: Table, column: int) -> Flags:
    """Flag the rows in which a column has a value."""
    if not is_text(table, column):
        return ~np.isnan(table.numbers(column))
    codes, labels = _factorize_labels(table, column)
    return np.array([bool(label) for label in labels])[codes]


def find_categories(table: Table, column: int, rows: Flags) -> tuple[str, ...]:
    """Return a column's categories in these rows, the commonest first; none if it holds numbers or flags.

    The category "" stands for blanks.
    """
    if not is_text(table, column) and not _are_ticks(table.numbers(column)[rows]):
        return ()
    codes, labels = _factorize_labels(table, column)
    counts = Counter[str]()
    spellings = dict[str, str]()
    for label, count in zip(labels, np.bincount(codes[rows], minlength=len(labels)).tolist(), strict=True):
        if count:
            counts[spellings.setdefault(_category_key(label), label)] += count
    if counts[""] <= _MOST_GAPS * counts.total() and len(counts.keys() - {""}) > 1:
        del counts[""]
    if spellings.keys() - {""} <= _FLAGS.keys() and not counts[""]:
        return ()
    if len(counts) > MAX_CATEGORIES:
        raise InputError(
            f"column {table.label(column)} has {len(counts):,} different texts; an input may have up to "
            f"{MAX_CATEGORIES}, so group them or leave it out",
            "too_many_categories",
        )
    return tuple(sorted(counts, key=lambda label: (-counts[label], label)))


def encode_column(table: Table, column: int, source: Source) -> Floats:
    """Return a column as numbers of shape (rows, the source's columns), with NaN for a gap.

    Categories become indicator columns (dummy coding).
    """
    if not source.categories:
        return _numbers_or_flags(table, column)[:, None]
    codes, labels = _factorize_labels(table, column)
    known = {_category_key(category): rank for rank, category in enumerate(source.categories)}
    if "" in known:  # A plan may spell out what the history left blank.
        known = dict.fromkeys(_NONE, known[""]) | known
    for code, label in enumerate(labels):
        if label and _category_key(label) not in known:
            near = nearest(label, source.categories)
            hint = f"; did you mean {quoted(near)}?" if near else ""
            raise InputError(
                f"{table.place(int((codes == code).argmax()))} of {quoted(source.name)} is {quoted(label)}, which the "
                f"training series never has; it has {listed(source.categories, MAX_CATEGORIES)}{hint}",
                "unknown_category",
            )
    marks = np.eye(len(source.categories))[:, -len(source.variables) :]
    rows = np.vstack([marks, np.full(marks.shape[1], np.nan)])
    return rows[np.array([known.get(_category_key(label), -1) for label in labels], np.int64)[codes]]


def decode_columns(sources: Sequence[Source], values: Floats) -> dict[str, list[Any]]:
    """Return a list for each source, ready for JSON. A step that mixes categories is given its commonest."""
    lists = {}
    for source, columns in spans(sources):
        source_values = values[:, columns]
        items = source_values[:, 0].tolist()
        if source.categories:
            shares = np.column_stack([1 - source_values.sum(axis=1), source_values])[:, -len(source.categories) :]
            items = [source.categories[rank] for rank in shares.argmax(axis=1).tolist()]
        gaps = np.isnan(source_values[:, 0]).tolist()
        lists[str(source.name)] = [None if gap else item for item, gap in zip(items, gaps, strict=True)]
    return lists


def _are_ticks(numbers: Floats) -> bool:
    """Return whether there is a 1 where something happened, and otherwise a blank."""
    return bool(np.isnan(numbers).mean() > _MOST_GAPS and set(numbers[~np.isnan(numbers)].tolist()) == {1})


def _numbers_or_flags(table: Table, column: int) -> Floats:
    """Return a column as floats, with true and yes as 1, and false and no as 0."""
    if is_text(table, column):
        codes, labels = _factorize_labels(table, column)
        if all(_category_key(label) in _FLAGS for label in labels if label):
            return np.array([_FLAGS.get(_category_key(label), np.nan) for label in labels])[codes]
    return table.numbers(column)


def _category_key(label: str) -> str:
    """Return a key that is the same for all the ways in which one category gets typed."""
    return fold_name(label).rstrip(".") or label


def _factorize_labels(table: Table, column: int) -> tuple[Integers, list[str]]:
    """Return the index of each row's label, and the column's different labels, tidied and empty where blank."""
    source = table.columns[column]
    markers = table.options.missing or ()
    codes, cells = factorize(source)
    texts = [cell.removesuffix(".0") if isinstance(source, NumberColumn) else " ".join(cell.split()) for cell in cells]
    return codes, ["" if text.casefold() in _BLANKS or text in markers else text for text in texts]
