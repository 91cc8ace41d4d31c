"""One series of a panel with its observations: reading it from its pages, and writing it back."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.numbering import Numbering
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import PanelSeries
from rbfcast.forecasting.panels.ends import time_at_end
from rbfcast.forecasting.panels.members import is_stale
from rbfcast.forecasting.panels.pages import (
    DETECTORS,
    HEAD,
    MEMBER,
    STATE,
    Head,
    Pages,
    StoredDetectors,
    page_of,
    rows_in,
    sealed,
    unsealed,
)
from rbfcast.forecasting.panels.placing import place_of, rows_of, series_at
from rbfcast.forecasting.persistence.records import dump_record, load_record
from rbfcast.monitoring.anomalies.packed import pack, unpack
from rbfcast.monitoring.readings.placing import FeedAxis
from rbfcast.monitoring.rows import PAGE_ROWS, Rows, page_after
from rbfcast.monitoring.state import MonitorState


@dataclass(frozen=True, eq=False)
class SeriesFeed:
    """A series as its model was made, and that model's state since. Without a state, the member has every reading."""

    member: PanelSeries
    state: MonitorState | None = None  # with the rows at hand, which begin where a page does

    @property
    def place(self) -> FeedAxis | None:
        """Its time axis, unless it has no rows."""
        if self.state is None:
            return place_of(self.member.series) if self.member.series else None
        return FeedAxis(self.state.calendar, _trained(self.member), self.state.points, self.state.numbering)

    def series(self) -> Series | None:
        """Return the series with its observations, from the first row at hand."""
        training = self.member.series
        if self.state is None or training is None or (place := self.place) is None:
            return training
        rows = self.state.rows
        end = max(rows.end, place.points)
        values = rows_of(training, end, rows.start)[: end - rows.start]
        untracked = rows.between(rows.start, self.state.first)
        np.copyto(values[: len(untracked)], untracked.sent, where=~np.isnan(untracked.sent))
        values[len(untracked) : len(rows)] = rows.sent[len(untracked) :]
        return series_at(place, values, training, rows.start)

    def with_rows_from(self, first: int) -> "SeriesFeed":
        """Return the feed with blank rows before those at hand, back to the page of this position."""
        if (state := self.state) is None:
            return self
        first = min(max(first, 0), state.rows.start) // PAGE_ROWS * PAGE_ROWS
        assert self.member.series is not None
        rows = Rows.gathered(self.member.series.schema, first, state.rows.end, [state.rows])
        return replace(self, state=replace(state, rows=rows))


@dataclass(frozen=True, eq=False)
class StoredSeries:
    """A series as it was read, with the pages that a change is compared with."""

    feed: SeriesFeed
    head: Head | None = None
    pages: Pages = field(default_factory=dict)
    detectors: StoredDetectors | None = None

    @classmethod
    def from_pages(cls, member: PanelSeries, pages: Pages, schema: Schema) -> "StoredSeries":
        """Decode a series but for its rows. `member` is that of the page `MEMBER`, or else of the shards."""
        if HEAD not in pages:
            return cls(SeriesFeed(member))
        head = Head.from_page(pages[HEAD])
        if STATE not in pages:
            return cls(SeriesFeed(member), head, pages)
        axis = axis_in(head)
        state = replace(
            load_record(bytes(unsealed(pages[STATE]))),
            points=head.points,
            read=head.read,
            calendar=axis.calendar and axis.calendar.moved(_trained(member) - head.points),
            numbering=axis.numbering,
        )
        if DETECTORS not in pages:
            return cls(SeriesFeed(member, state), head, pages)
        detectors = StoredDetectors(schema.targets, pages[DETECTORS], head.patch)
        state = replace(state, detectors=tuple(map(unpack, detectors.words.reshape(schema.targets, -1))))
        return cls(SeriesFeed(member, state), head, pages, detectors)

    def with_rows(self, schema: Schema, first: int, end: int, pages: Pages) -> "StoredSeries":
        """Return the series with its rows, of the pages from `first` up to `end`."""
        assert self.feed.state is not None
        rows = Rows.gathered(schema, first * PAGE_ROWS, end * PAGE_ROWS, rows_in(schema, pages))
        feed = replace(self.feed, state=replace(self.feed.state, rows=rows))
        return replace(self, feed=feed, pages=self.pages | pages)

    def summary(self) -> Head:
        """Return its head, or the one that it would have if it has had no readings."""
        return self.head or _head_of(self.feed)._replace(is_stale=False)

    def changes_to(self, feed: SeriesFeed, routine: bytes) -> tuple[Head, dict[int, bytes | None]]:
        """Return the head of the changed series, and the pages that differ, with None for those that go."""
        head = _head_of(feed)._replace(routine=routine)
        extent = self.head.extent if self.head else 0
        pages = dict[int, bytes | None]()
        if feed.member is not self.feed.member:
            pages[MEMBER] = sealed(dump_record(feed.member))
        if (state := feed.state) is None:
            gone = [STATE, DETECTORS, *range(extent)] if STATE in self.pages else []
            return head, pages | dict.fromkeys(gone) | {HEAD: head.to_page()}
        rows = state.rows
        pages |= {number: None for number in self.pages if number >= 0}
        pages |= {number: page_of(rows, number) for number in range(rows.start // PAGE_ROWS, page_after(rows.end))}
        rest = replace(state, rows=Rows(0, rows.table[:0], rows.targets), detectors=(), calendar=None, numbering=None)
        pages[STATE] = sealed(dump_record(replace(rest, points=0, read=0)))
        words = np.concatenate([*map(pack, state.detectors)])
        page, patch = (self.detectors or StoredDetectors(rows.targets, None, b"")).changes_to(words)
        if page is not None or DETECTORS not in self.pages:
            pages[DETECTORS] = page or sealed(b"")
        head = head._replace(extent=max(extent, page_after(rows.end)), patch=patch)
        pages[HEAD] = head.to_page()
        return head, {number: page for number, page in pages.items() if page != self.pages.get(number)}


def member_in(pages: Pages) -> PanelSeries | None:
    """Return the member that has replaced the one in the shards, if any."""
    return load_record(bytes(unsealed(pages[MEMBER]))) if MEMBER in pages else None


def axis_in(head: Head) -> FeedAxis:
    """Return the time axis of a series that has rows."""
    calendar, numbering = _decoded_axis(head.axis)
    return FeedAxis(calendar, head.points, head.points, numbering)


def axis_record(place: FeedAxis) -> bytes:
    """Return the `axis` of a head. Series that end at the same time have the same."""
    return dump_record((place.calendar and place.calendar.moved(place.points - place.anchor), place.numbering))


@lru_cache(maxsize=256)
def _decoded_axis(record: bytes) -> tuple[Calendar | None, Numbering | None]:
    calendar, numbering = load_record(record)
    return calendar, numbering


def _head_of(feed: SeriesFeed) -> Head:
    member = feed.member
    place = feed.place or FeedAxis(None, 0, 0)
    end = time_at_end(place)
    return Head(
        points=place.points,
        read=feed.state.read if feed.state else place.points,
        extent=0,
        end=np.nan if end is None else end,
        is_stale=feed.state.stale if feed.state else is_stale(member),
        exists=bool(member.series or member.error),
        axis=axis_record(place),
        routine=b"",
        patch=b"",
    )


def _trained(member: PanelSeries) -> int:
    """Return the position after the rows that a series' model was made from."""
    if member.fitted:
        return member.fitted.history.end
    assert member.series is not None
    return member.series.end
