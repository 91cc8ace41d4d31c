"""Giving a refitted panel the readings that its predecessor took meanwhile.

They are merged by position, so those that the refit already has change nothing.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.options.limits import MAX_FEED
from rbfcast.core.schema import Schema
from rbfcast.forecasting.panels import feeding
from rbfcast.forecasting.panels.changes import PanelChanges
from rbfcast.forecasting.panels.data import PanelSeries
from rbfcast.forecasting.panels.index import PanelIds, PanelIndex, in_chunks
from rbfcast.forecasting.panels.members import points_of
from rbfcast.forecasting.panels.pages import HEAD, MEMBER, PANEL, Head, Pages, PageSource, rows_in
from rbfcast.forecasting.panels.placing import place_of, rows_of
from rbfcast.forecasting.panels.series_feed import SeriesFeed, axis_in, member_in
from rbfcast.forecasting.panels.shards import format_2_members
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.monitoring.rows import Rows


class _Inherited(NamedTuple):
    """The rows of a predecessor's series that may have changed, and its time axis."""

    place: FeedAxis
    positions: Integers
    values: Floats


def inherit(index: PanelIndex, changed: PageSource, items: Iterable[str]) -> PanelChanges:
    """Take the readings in the predecessor's pages that have `changed`, which are those of these items."""
    schema = index.fitted.shared.schema
    changes = PanelChanges(index)
    # Release 0.2 stored a feed as whole shards.
    shards = changed.read([(PANEL, 0, MAX_FEED)]).get(PANEL, {})
    in_shards = {
        name: member
        for number in sorted(shards)
        for name, member in format_2_members(shards[number]).items()
        if member.log is not None
    }
    joined = PanelIds(index.shards, changed).changes[0]
    items = set(items) - {PANEL}
    names = list(dict.fromkeys([*in_shards, *(name for name in joined if name in items), *sorted(items)]))
    for chunk in in_chunks(names):
        pages = changed.read([(name, MEMBER, MAX_FEED) for name in chunk])
        for name, stored in zip(chunk, index.stored(chunk), strict=True):
            inherited = _inherited(pages.get(name, {}), in_shards.get(name), schema)
            if inherited and (feed := _with_inherited(stored.feed, inherited, index)):
                changes.store(stored, feed)
    return changes


def _inherited(pages: Pages, in_shard: PanelSeries | None, schema: Schema) -> _Inherited | None:
    """Gather a series' rows from its pages, and from its member where that holds readings; None if it has none."""
    member = member_in(pages) or in_shard
    parts = rows_in(schema, pages)
    if member and member.series:
        sent = rows_of(member.series, 0)
        parts.insert(0, Rows.blank(schema, 0, len(sent)))
        parts[0].sent[:] = sent
    if HEAD in pages:
        place = axis_in(Head.from_page(pages[HEAD]))
    elif member and member.series:
        place = place_of(member.series)
    else:
        return None
    if not place.points:
        return None
    rows = Rows.gathered(
        schema, min((part.start for part in parts), default=0), max((part.end for part in parts), default=0), parts
    )
    values = rows.sent[:, : schema.sent]
    values[max(place.points - rows.start, 0) :, : schema.predicted] = np.nan
    is_real = ~np.isnan(values).all(axis=1)
    return _Inherited(place, rows.start + np.flatnonzero(is_real), values[is_real])


def _with_inherited(feed: SeriesFeed, inherited: _Inherited, index: PanelIndex) -> SeriesFeed | None:
    """Return a series of the refit with these rows, or None if it has them all."""
    member = feed.member
    axis, positions, values = inherited
    offset = axis.calendar.offset if axis.calendar else None
    batch = ReadingBatch(positions=positions, values=values, end=axis.points, offset=offset)
    place = FeedAxis(axis.calendar, axis.anchor, points_of(member), axis.numbering)
    after, merged = feeding.with_readings(member, place, batch, index.fitted.shared)
    if not len(merged.changed) and axis.points <= points_of(member):
        return None
    if member.fitted:
        return feeding.take(feed, place, batch, index.models).feed
    return SeriesFeed(after)  # Its next reading gives it a state, from all its rows.
