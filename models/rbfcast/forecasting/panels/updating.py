"""Giving a panel a long table of readings. All are taken, or none."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice, as_fields
from rbfcast.core.options import Limits
from rbfcast.core.options.limits import MAX_PANEL_READINGS, MAX_SERIES
from rbfcast.core.reports.panel import ItemObserved, PanelObserved
from rbfcast.forecasting.panels import feeding
from rbfcast.forecasting.panels.changes import PanelChanges
from rbfcast.forecasting.panels.data import LOG_BATCH, LOG_EXPECTED, LOG_POSITION, LOG_SCORE, PanelState
from rbfcast.forecasting.panels.index import MOST_SUGGESTIONS, PanelIndex, in_chunks, suggestion
from rbfcast.forecasting.panels.members import naming, points_of
from rbfcast.forecasting.panels.placing import first_place
from rbfcast.forecasting.panels.routine import may_be_routine, take_routine
from rbfcast.forecasting.panels.series_feed import SeriesFeed, StoredSeries
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.erasing import already_taken_back
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.reading.checks import check_cells
from rbfcast.reading.ids import too_many_series_error
from rbfcast.reading.long_form import read_long_history
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.observations import clean_readings, wrap_scalars
from rbfcast.reading.transport import floats_to_json


def read_readings(index: PanelIndex, source: Any, limits: Limits) -> LongTable:
    schema = index.fitted.shared.schema
    table = read_long_history(schema, schema.sources, wrap_scalars(source, None)[0], "series", limits)
    if len(table.values) > MAX_PANEL_READINGS:
        raise InputError(
            f"the table has {len(table.values):,} readings; the limit is {MAX_PANEL_READINGS:,} at a time, so send "
            "them in parts",
            "series_too_long",
        )
    return replace(
        table,
        ids=index.as_stored(table.ids),
        faults=dict(zip(index.as_stored(tuple(table.faults)), table.faults.values(), strict=True)),
    )


def update_panel(index: PanelIndex, table: LongTable, limits: Limits) -> tuple[PanelChanges, PanelObserved]:
    """Return what these readings change in the panel, and each series' scores, anomalies and warnings."""
    shared = index.fitted.shared
    index.ids.heads(table.ids)
    new = {name: rank for rank, name in enumerate(name for name in table.ids if name not in index.ids)}
    if new and (count := len(index.ids) + len(new)) > MAX_SERIES:
        raise too_many_series_error(count)
    repairs = list(table.repairs)
    if table.stamps is not None and shared.calendar is not None:
        repairs += table.stamps.repairs
    changes = _with_states(index, table.ids).continued()
    index = changes.index
    items = dict[str, ItemObserved]()
    for taken in take_routine(index, table, limits):
        changes.add(taken.item["id"], taken.before, taken.after, taken.old, taken.new)
        items[taken.item["id"]] = taken.item
    of_table = as_fields(repairs)
    for numbers in in_chunks([number for number, name in enumerate(table.ids) if name not in items]):
        for stored, place, batch in _aligned(index, table, numbers, limits):
            with naming(name := stored.feed.member.id):
                fed = feeding.take(stored.feed, place, batch, index.models)
            changes.store(stored, fed.feed)
            warnings = [warning for warning in fed.item["warnings"] if warning not in of_table]
            if name in new:
                hint = suggestion(name, index.ids) if new[name] < MOST_SUGGESTIONS else ""
                message = f"It is new to the panel{hint or '.'} To remove it, take back its readings with no start."
                warnings.insert(0, {"code": "new_series", "message": message})
            fed.item["warnings"] = warnings
            items[name] = fed.item
    state = changes.state()
    check_cells(state.points * len(shared.schema.variables), limits)
    return changes, _answer(state, [items[name] for name in table.ids], repairs)


def lengths_before(index: PanelIndex, table: LongTable) -> list[int]:
    """Return the length of each of the table's series, which `answered_again` needs to place its readings."""
    heads = index.ids.heads(table.ids)
    lengths = {name: head.points for name, head in zip(table.ids, heads, strict=True) if head}
    for names in in_chunks([name for name in table.ids if name not in lengths]):
        lengths |= {name: points_of(member) for name, member in index.shards.get(names).items()}
    return [lengths[name] for name in table.ids]


def answered_again(index: PanelIndex, table: LongTable, lengths: Sequence[int], limits: Limits) -> PanelObserved:
    """Rebuild the answer to readings that were taken when their series had these lengths."""
    items = []
    for numbers in in_chunks(range(len(table.ids))):
        for stored, _, batch in _aligned(index, table, numbers, limits, lengths):
            if batch.end > stored.summary().points:
                raise already_taken_back()
            items.append(feeding.answer(_scored(stored.feed, index), batch, batch.positions, index.models))
            items[-1].update({"skipped": 0, "warnings": []})
    return _answer(index.fitted.state, items, [])


def answered_from_logs(index: PanelIndex, ids: Sequence[str], batch_number: int) -> PanelObserved:
    """Rebuild the answer to a batch that release 0.2 took, from the logs that it kept."""
    items = []
    for stored in index.stored(ids, with_detectors=False):
        log = stored.feed.member.log
        rows = np.empty((0, LOG_EXPECTED)) if log is None else log[log[:, LOG_BATCH] == batch_number]
        positions = rows[:, LOG_POSITION].astype(np.int64)
        if not len(rows) or np.isfinite(rows[positions >= stored.summary().points, LOG_SCORE]).any():
            raise already_taken_back()
        (stored,) = index.with_rows([stored], lambda _: (0, None))
        batch = ReadingBatch(positions=positions, values=rows[:, :0], end=0)
        item = feeding.answer(_scored(stored.feed, index), batch, positions, index.models)
        expected = [*map(floats_to_json, rows[:, LOG_EXPECTED:].T)]
        item.update({"scores": floats_to_json(rows[:, LOG_SCORE]), "expected": expected[0]})
        for variable, values in zip(item.get("variables", ()), expected, strict=False):
            variable["expected"] = values
        items.append(item)
    return _answer(index.fitted.state, items, [])


def _with_states(index: PanelIndex, ids: Sequence[str]) -> PanelChanges:
    """Give a state to each of these series that has none, if that may make its very first readings routine."""
    changes = PanelChanges(index)
    schema = index.fitted.shared.schema
    stateless = [name for name, head in zip(ids, index.ids.heads(ids), strict=True) if not (head and head.extent)]
    for names in in_chunks(stateless):
        for stored in index.stored(names):
            member = index.models.with_model(stored.feed.member)
            if may_be_routine(member, schema):
                feed = feeding.started(replace(stored.feed, member=member), index.models, points_of(member))
                changes.store(stored, feed)
    return changes


def _scored(feed: SeriesFeed, index: PanelIndex) -> SeriesFeed:
    """Return a series with a state, if it has a model. After a refit it has none until its next reading."""
    return feed if feed.member.error else feeding.started(feed, index.models, 0)


def _aligned(
    index: PanelIndex, table: LongTable, numbers: Sequence[int], limits: Limits, lengths: Sequence[int] = ()
) -> list[tuple[StoredSeries, FeedAxis, ReadingBatch]]:
    """Return these series of the table with the rows that their readings bear on, their time axes, and the readings.

    These are aligned as when the series had the `lengths`, if any are given.
    """
    shared = index.fitted.shared
    stored = index.stored([table.ids[number] for number in numbers])
    places = []
    batches = {}
    for number, series in zip(numbers, stored, strict=True):
        member = series.feed.member
        with naming(member.id):
            readings = clean_readings(replace(table.readings(number), schema=(member.series or shared).schema))
            place = series.feed.place or first_place(readings, shared)
            places.append(replace(place, points=lengths[number]) if lengths else place)
            batch = batches[member.id] = places[-1].batch(readings, limits)
            if batch.end > limits.points:
                raise InputError(f"that makes {batch.end:,} values; the limit is {limits.points:,}", "series_too_long")

    def wanted(series: StoredSeries) -> tuple[int, int | None]:
        return feeding.rows_needed(series.feed, batches[series.feed.member.id], index.models)

    return list(zip(index.with_rows(stored, wanted), places, batches.values(), strict=True))


def _answer(state: PanelState, items: list[ItemObserved], repairs: list[Notice]) -> PanelObserved:
    """Build an update's answer, with a summary warning for each code, so that a caller need not read every item."""
    by_code = dict[str, list[str]]()
    for item in items:
        for warning in item["warnings"]:
            by_code.setdefault(warning["code"], []).append(f"{quoted(item['id'])}: {warning['message']}")
    summaries = [
        Notice(code, f"In {len(texts):,} series, such as {texts[0]}" if texts[1:] else f"Series {texts[0]}")
        for code, texts in by_code.items()
    ]
    return PanelObserved(
        points=state.points,
        stale=state.is_stale,
        corrected=sum(item["corrected"] for item in items),
        skipped=sum(item["skipped"] for item in items),
        warnings=as_fields([*repairs, *summaries]),
        items=items,
    )
