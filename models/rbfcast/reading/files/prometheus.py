"""The answers of Prometheus' `query_range` and `query`. Several series are a long table, with labels as its ids."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.collector import paused_gc
from rbfcast.core.errors import InputError, counted, listed, quoted
from rbfcast.core.keys import joined_id
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_NAME, Limits, ReadOptions
from rbfcast.core.options.limits import MAX_ID_COLUMNS, MAX_SERIES
from rbfcast.reading.checks import check_size
from rbfcast.reading.files.json_limits import check_json
from rbfcast.reading.files.layout import find_table
from rbfcast.reading.files.rows import Rows
from rbfcast.reading.frames import frame_table
from rbfcast.reading.ids import id_text, too_many_series_error
from rbfcast.reading.table import Table
from rbfcast.reading.values.cells import TypedNumber

NO_LABEL = "(none)"  # the key of a series that lacks a label

_TIME, _VALUE = "timestamp", "value"
_MARK = re.compile(r'"(resultType|errorType)"\s*:')
_MOST_LABELS = 200  # different names in one answer

Labels = dict[str, str]


@paused_gc()
def prometheus_table(text: str, options: ReadOptions, limits: Limits) -> Table | None:
    """Return the table of an answer of Prometheus, or None if the text is something else."""
    if not (re.match(r"\s*\{", text) and _MARK.search(text)):
        return None
    check_json(text.encode(), limits)
    try:
        document = json.loads(text, parse_int=str, parse_float=TypedNumber, parse_constant=str)
    except ValueError:
        return None
    if (results := _results(document)) is None:
        return None
    labels, samples = zip(*map(_labels_and_samples, results), strict=True)
    if not any(samples):
        raise _no_series_error()
    if len(results) > 1 or options.id_names:
        return _long_table(labels, samples, options, limits)
    pairs = [(time, "NaN" if value.endswith("Inf") else value) for time, value in samples[0]]
    table = find_table(Rows(pairs), options)
    infinite = sum(value.endswith("Inf") for _, value in samples[0])
    return replace(table, repairs=(*table.repairs, *_infinity_notice(infinite)))


def _results(document: dict[str, Any]) -> list[Any] | None:
    """Return the answer's series, or None if the document is no answer. One that has no series is refused."""
    if document.get("status") == "error" and "errorType" in document:
        raise InputError(f"this is an error of Prometheus: {quoted(document.get('error'), 200)}", "unreadable_file")
    data = document.get("data", document)
    if not isinstance(data, dict) or data.get("resultType") not in ("matrix", "vector"):
        return None
    results = data.get("result")
    if not isinstance(results, list) or not results:
        raise _no_series_error()
    if len(results) > MAX_SERIES:
        raise too_many_series_error(len(results))
    return results


def _labels_and_samples(result: Any) -> tuple[Labels, list[list[str]]]:
    """Return one series' labels, and its pairs of a time and a value. All numbers are still text."""
    match result:
        case {"values": list(samples)}:
            pass
        case {"value": sample}:
            samples = [sample]
        case _:
            raise _malformed("a series has no values; of a histogram, query its count, its sum or a quantile")
    labels = result.get("metric", {})
    if not isinstance(labels, dict) or not all(isinstance(value, str) for value in labels.values()):
        raise _malformed("a series' metric is not an object of labels")
    for sample in samples:
        if not (
            type(sample) is list and len(sample) == 2 and isinstance(sample[0], str) and isinstance(sample[1], str)
        ):
            raise _malformed(f"{quoted(sample)} is not a pair of a time and a value")
    return {name: text for name, value in labels.items() if (text := id_text(value))}, samples


def _long_table(
    labels: Sequence[Labels], samples: Sequence[list[list[str]]], options: ReadOptions, limits: Limits
) -> Table:
    """Return a table of the id labels, `timestamp` and `value`, whose options name those labels as its ids."""
    labels = [{_column_name(name): value for name, value in series.items()} for series in labels]
    names = _id_labels(labels, options)
    counts = [*map(len, samples)]
    check_size(sum(counts), len(names) + 2, limits)
    try:
        times, values = np.array([sample for series in samples for sample in series], float).reshape(-1, 2).T
        milliseconds = np.round(times * 1000).clip(-1e14, 1e14)
    except ValueError as error:
        raise _malformed(f"a sample is not a number ({quoted(str(error), 80)})") from None
    columns: dict[str, Any] = {
        name: np.repeat(np.array([series.get(name, NO_LABEL) for series in labels], object), counts) for name in names
    }
    columns[_TIME] = pd.to_datetime(milliseconds, unit="ms", utc=True)
    columns[_VALUE] = np.where(np.isinf(values), np.nan, values)
    defaults: dict[str, Any] = {"absent": options.absent or "gap"}  # A scrape that failed is no zero.
    if not (options.has_no_ids or options.run_column):
        defaults["id_column"] = tuple(names)
    frame = pd.DataFrame(columns)
    repairs = _infinity_notice(int(np.isinf(values).sum()))
    # A ratio of two idle counters is NaN throughout, and such a series could not join a panel.
    series_of_row = np.repeat(np.arange(len(counts)), counts)
    has_values = np.bincount(series_of_row, np.isfinite(values), len(counts)) > 0
    if has_values.any() and not has_values.all():
        frame = frame[has_values[series_of_row]].reset_index(drop=True)
        repairs += (Notice("empty_series_dropped", f"Left out {(~has_values).sum():,} series with no finite value."),)
    table = frame_table(frame, options.model_copy(update=defaults), limits)
    return replace(table, repairs=repairs, row_word="sample")


def _column_name(label: str) -> str:
    return f"label_{label}" if label in (_TIME, _VALUE) else label


def _id_labels(labels: Sequence[Labels], options: ReadOptions) -> list[str]:
    """Return the labels that become columns: those that the options name, or else all, or as many as fit in an id."""
    present = sorted({name for series in labels for name in series})
    if len(present) > _MOST_LABELS:
        raise _malformed(f"it has {len(present):,} different labels, and the limit is {_MOST_LABELS}")
    given = (options.run_column,) if options.run_column else options.id_names
    if names := [name.strip() for text in given for name in text.split(",")]:
        if not set(names) & set(present):
            raise InputError(f"the series have no label {listed(names)}; they have {listed(present)}", "unknown_column")
    else:
        names = present if _fit_in_ids(labels, present) else _telling_labels(labels, present)
    if _count_ids(labels, names) < len(labels):
        raise InputError(
            f"the labels {listed(names)} do not tell the answer's {len(labels):,} series apart; name more of "
            f"{listed(present)} as id_column at the fit, or aggregate in the query, as with sum by",
            "repeated_times",
        )
    return names


def _fit_in_ids(labels: Sequence[Labels], names: list[str]) -> bool:
    ids = (joined_id([series.get(name, NO_LABEL) for name in names]) for series in labels)
    return len(names) <= MAX_ID_COLUMNS and all(len(text) < MAX_NAME for text in ids)


def _telling_labels(labels: Sequence[Labels], names: list[str]) -> list[str]:
    """Return few labels that tell the series apart, by adding the shortest that tells more of them apart."""
    chosen: list[str] = []
    count = 1
    for name in sorted(names, key=lambda name: max(len(series.get(name, "")) for series in labels)):
        if count < len(labels) and (finer := _count_ids(labels, [*chosen, name])) > count:
            chosen.append(name)
            count = finer
    return sorted(chosen)


def _count_ids(labels: Sequence[Labels], names: list[str]) -> int:
    return len({tuple(series.get(name, NO_LABEL) for name in names) for series in labels})


def _infinity_notice(count: int) -> tuple[Notice, ...]:
    return (Notice("infinite_values", f"Read {counted(count, 'infinite value')} as missing."),) if count else ()


def _no_series_error() -> InputError:
    return InputError("Prometheus' answer has no series; check the query and its times", "empty_series")


def _malformed(reason: str) -> InputError:
    return InputError(f"Prometheus' answer cannot be read: {reason}", "unreadable_file")
