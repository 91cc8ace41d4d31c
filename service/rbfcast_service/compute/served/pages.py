"""Storing a monitor's state as pages, and loading it. A page is its rows as little-endian doubles, under zlib."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Flags
from rbfcast.core.errors import ModelFileError
from rbfcast.core.options.limits import MAX_FEED
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.persistence.files import dump, load_monitor_state
from rbfcast.monitoring.rows import PAGE_ROWS, Rows, page_after
from rbfcast.monitoring.state import MonitorState
from rbfcast.monitoring.updating import wants_refit
from rbfcast_service.compute.questions import ask
from rbfcast_service.errors import ModelDamagedError
from rbfcast_service.schemas.events import NO_ITEM
from rbfcast_service.schemas.feed import FeedSlice, FeedUpdate, Page, PagesWanted


def head_of(model: Model, feed_slice: FeedSlice) -> MonitorState:
    """Return the feed's stored state, which has no rows; or the model's initial state, if none is stored."""
    try:
        return model.monitor_state if feed_slice.journal is None else load_monitor_state(feed_slice.journal)
    except ModelFileError as error:
        raise _damaged() from error


def parts_of(model: Model, pages: Mapping[int, bytes]) -> list[Rows]:
    """Decode pages into rows."""
    targets = model.monitor.schema.targets
    try:
        tables = {number: np.frombuffer(zlib.decompress(data), "<f8") for number, data in pages.items()}
    except zlib.error as error:
        raise _damaged() from error
    return [Rows(number * PAGE_ROWS, table.reshape(PAGE_ROWS, -1), targets) for number, table in tables.items()]


def stored_pages(first: int = 0, end: int | None = None, inherited: bool = False) -> dict[int, bytes]:
    """Ask for the pages from `first` up to `end`, or to the last."""
    found: dict[str, dict[int, bytes]] = ask(
        PagesWanted([(NO_ITEM, first, MAX_FEED if end is None else end)], inherited)
    )
    return found.get(NO_ITEM, {})


def parts_between(model: Model, feed_slice: FeedSlice, start: int, end: int | None) -> list[Rows]:
    """Decode the pages with the rows from `start` to `end`, or to the last. Ask for them if the slice lacks any."""
    first = max(start, 0) // PAGE_ROWS
    after = end and page_after(end)
    if first < feed_slice.first or (feed_slice.end is not None and (after is None or after > feed_slice.end)):
        return parts_of(model, stored_pages(first, after))
    return parts_of(model, feed_slice.pages)


def covering(model: Model, head: MonitorState, feed_slice: FeedSlice, start: int, end: int | None) -> MonitorState:
    """Return the state with its rows from `start` to `end`, or to the last, widened to whole pages."""
    if feed_slice.journal is None:
        parts = [head.rows]
        start = min(start, head.rows.start)
    else:
        parts = parts_between(model, feed_slice, start, end)
    if feed_slice.journal is None or not end:
        end = max([head.points, end or 0, *(part.end for part in parts)])
    first = max(start, 0) // PAGE_ROWS * PAGE_ROWS
    return replace(head, rows=Rows.gathered(model.monitor.schema, first, page_after(end) * PAGE_ROWS, parts))


def entry_of(model: Model, feed_slice: FeedSlice, state: MonitorState, written: Flags) -> FeedUpdate:
    """Return the state with the pages of the `written` rows. A feed's first entry has its initial rows too."""
    monitor = model.monitor
    rows = state.rows
    if feed_slice.journal is None:
        written = ~np.isnan(rows.table).min(axis=1)
    numbers: Iterable[int] = np.flatnonzero(written.reshape(-1, PAGE_ROWS).any(axis=1)).tolist()
    parts = (rows.between(rows.start + number * PAGE_ROWS, rows.start + (number + 1) * PAGE_ROWS) for number in numbers)
    return FeedUpdate(
        dump(replace(state, rows=rows.between(0, 0))),
        [
            Page(
                part.start // PAGE_ROWS,
                zlib.compress(part.table.astype("<f8").tobytes(), 1),
                bool((part.scores >= monitor.threshold).any()),
            )
            for part in parts
        ],
        state.points,
        state.stale,
        max(state.points - monitor.one_step_filter.context, 0) // PAGE_ROWS,
        wants_refit(monitor, state),
    )


def _damaged() -> ModelDamagedError:
    return ModelDamagedError("the model's stored observations do not match their checksum; restore a backup")
