"""Finding a panel's series by id, each with its observations, at a cost that does not grow with the panel."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, TypeVar

from rbfcast.core.collector import paused_gc
from rbfcast.core.errors import InputError, listed, nearest, quoted
from rbfcast.core.options import MAX_HORIZON
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries, Shard
from rbfcast.forecasting.panels.ends import steps_until, with_zeros
from rbfcast.forecasting.panels.kept_fits import pages_for_kept_fit, with_kept_fit
from rbfcast.forecasting.panels.members import HELD_ROWS, described, first_observation, points_of, pooled
from rbfcast.forecasting.panels.pages import DETECTORS, HEAD, MEMBER, PANEL, Head, Pages, PageSource, unsealed
from rbfcast.forecasting.panels.series_feed import SeriesFeed, StoredSeries, member_in
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.forecasting.panels.shards import Shards
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.rows import PAGE_ROWS, Rows, page_after
from rbfcast.reading.ids import id_texts

CHUNK_SERIES = 250  # whose pages are in memory at once
MOST_SUGGESTIONS = 10  # new ids in one request for which a likely old one is looked for
_SUGGESTED = 2000  # ids that are searched for a likely one

_Item = TypeVar("_Item")


def chosen(id: Any, known: Collection[str]) -> list[str]:
    """Return the ids that are asked for: one, several, or all for None. An unknown id is refused."""
    if id is None or not (wanted := id_texts(id)):
        return list(known)
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"there is no series {listed(unknown)}{suggestion(unknown[0], known)}", "unknown_series")
    return wanted


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the "did you mean" ending of a message about an unknown id, or "" if no other id is close."""
    near = nearest(name, (other for other in islice(known, _SUGGESTED) if other != name))
    return f"; did you mean {quoted(near)}?" if near else ""


def in_chunks(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    """Yield the items, as many at a time as may have their pages in memory."""
    return (items[start : start + CHUNK_SERIES] for start in range(0, len(items), CHUNK_SERIES))


class PanelIds(Collection[str]):
    """The ids of a panel's series: in the table's order, and then those that joined. It keeps the heads it reads."""

    def __init__(self, shards: Shards, source: PageSource) -> None:
        self._shards = shards
        self._source = source
        self._heads = dict[str, Head | None]()

    def __contains__(self, name: object) -> bool:
        assert isinstance(name, str)
        if self._shards.is_from_fit(name):
            return True
        (head,) = self.heads([name])
        return name in self._shards.numbers if head is None else head.exists

    def __iter__(self) -> Iterator[str]:
        joined, left = self.changes
        return chain((name for name in self._shards.numbers if name not in left), joined)

    def __len__(self) -> int:
        joined, left = self.changes
        return len(self._shards.numbers) + len(joined) - len(left)

    @cached_property
    def changes(self) -> tuple[list[str], set[str]]:
        """The ids that have joined those in the shards, in order, and the ones there that have left."""
        page = self._source.read([(PANEL, HEAD, 0)]).get(PANEL, {}).get(HEAD)
        joined, left = json.loads(bytes(unsealed(page))) if page else ([], [])
        return joined, set(left)

    def look_up(self, names: Iterable[str]) -> None:
        """Find out at once whether each of these is among the ids."""
        self.heads([name for name in names if not self._shards.is_from_fit(name)])

    def heads(self, names: Sequence[str]) -> list[Head | None]:
        """Return the head of each of these series, or None if it has had no readings."""
        if unread := [name for name in names if name not in self._heads]:
            found = self._source.read([(name, HEAD, 0) for name in unread if name != PANEL])
            self._heads |= {name: Head.from_page(found[name][HEAD]) if name in found else None for name in unread}
        return [self._heads[name] for name in names]


class PanelIndex:
    """A panel's series in one state: as the shards have them, with the observations in the pages of `source`."""

    def __init__(self, fitted: FittedPanel, shards: Shards | None = None, source: PageSource | None = None) -> None:
        self.fitted = fitted
        self.shards = shards or Shards(fitted)
        self.source = source or fitted.pages
        self.ids = PanelIds(self.shards, self.source)
        self.models = SeriesModels(fitted)

    def as_stored(self, ids: tuple[str, ...]) -> tuple[str, ...]:
        """Return the ids as the panel spells them: an accented letter may be one character or two."""

        def spellings(name: str) -> tuple[str, ...]:
            return name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)

        def stored(name: str) -> str:
            return name if name.isascii() else next((each for each in spellings(name) if each in self.ids), name)

        self.ids.look_up(spelling for name in ids if not name.isascii() for spelling in spellings(name))
        respelt = tuple(map(stored, ids))
        return respelt if len(set(respelt)) == len(ids) else ids

    def matching(self, text: str | None) -> list[str]:
        return [name for name in self.ids if (text or "").casefold() in name.casefold()]

    def stored(self, names: Sequence[str], with_detectors: bool = True) -> list[StoredSeries]:
        """Return these series without their rows. One with a new id is empty."""
        schema = self.fitted.shared.schema
        return [StoredSeries.from_pages(*pair, schema) for pair in self._as_fitted(names, with_detectors)]

    def with_rows(
        self, stored: Sequence[StoredSeries], wanted: Callable[[StoredSeries], tuple[int, int | None]]
    ) -> list[StoredSeries]:
        """Give each series that has a state the rows between the positions that are `wanted`, or up to its last."""
        spans = {}
        for series in stored:
            if series.head and series.feed.state:
                start, end = wanted(series)
                last = series.head.extent if end is None else page_after(end)
                spans[series.feed.member.id] = max(start, 0) // PAGE_ROWS, last
        found = self.source.read([(name, *span) for name, span in spans.items()])
        schema = self.fitted.shared.schema
        return [
            series.with_rows(schema, *spans[name], found.get(name, {})) if name in spans else series
            for series, name in ((series, series.feed.member.id) for series in stored)
        ]

    def member(self, id: object, rows: int = HELD_ROWS) -> PanelSeries:
        """Return one series with at least its latest `rows`. An unknown id is refused."""
        return next(map(self._latest, self._feeds(chosen([id], self.ids), rows, True)))

    def monitored(self, ids: Iterable[str]) -> Iterator[PanelSeries]:
        """Yield these series with the scores and the one-step forecasts of their latest rows."""
        return map(self._latest, self._feeds(list(ids), HELD_ROWS, False))

    def members(self, ids: Iterable[str]) -> list[PanelSeries]:
        """Return these series, to describe or to forecast. One with a new id is empty."""
        return [member for chunk in in_chunks(list(ids)) for member in self._members(chunk)]

    def current(self, ids: Iterable[str]) -> list[PanelSeries]:
        """Return `members`, where absent rows are zeros with those up to the panel's latest reading.

        These zeros are not stored, so the rows of one step may come in any number of batches.
        """
        members = self.members(ids)
        return [*map(self._run_to_end, members)] if self.fitted.shared.schema.absent_is_zero else members

    def gathered(self) -> Shard:
        """Return all the series with their observations and without their fits, as the input of a refit."""
        members = []
        digest = hashlib.sha256()
        for feed in self._feeds(list(self.ids), None, False):
            member = replace(feed.member, series=feed.series(), pooled=None, fitted=None)
            if series := member.series:
                if count := self._absent_steps(member):
                    series = with_zeros(series, count)
                digest.update(ascii(member.id).encode() + series.values.tobytes())
                member = replace(member, series=series, averaged=feed.state.averaged if feed.state else member.averaged)
            members.append(replace(member, first_observation=points_of(member)))
        read = self.fitted.input
        about = read | {
            "points": sum(map(points_of, members)),
            "observed": sum(int(member.series.observed[:, 0].sum()) for member in members if member.series),
            "series": len(members),
            "end": max(filter(None, (described(member, ())["end"] for member in members)), default=None),
            "fingerprint": digest.hexdigest()[: len(read["fingerprint"])],
            "repairs": [],
        }
        return Shard(tuple(members), about, self.fitted.shared.calendar)

    def _as_fitted(self, names: Sequence[str], with_detectors: bool) -> list[tuple[PanelSeries, Pages]]:
        """Return each of these series as its model was made, and its pages but for those of its rows."""
        found = self.source.read([(name, DETECTORS if with_detectors else MEMBER, 0) for name in names])
        in_shards = self.shards.get([name for name in names if MEMBER not in found.get(name, ())])
        pages = [found.get(name, {}) for name in names]
        return [(member_in(each) or in_shards[name], each) for name, each in zip(names, pages, strict=True)]

    @paused_gc()
    def _members(self, names: Sequence[str]) -> list[PanelSeries]:
        schema = self.fitted.shared.schema
        fitted = self._as_fitted(names, schema.absent_is_zero)
        fed = [(member, Head.from_page(pages[HEAD])) for member, pages in fitted if HEAD in pages]
        found = self._with_kept_fits(fed)
        found |= {member.id: self.models.with_model(member) for member, pages in fitted if HEAD not in pages}
        others = [StoredSeries.from_pages(member, pages, schema) for member, pages in fitted if member.id not in found]
        for series in self.with_rows(others, partial(_latest_rows, HELD_ROWS)):
            member = self._latest(series.feed)
            if state := member.monitor_state:  # A pooled series is forecast without its monitor's rows.
                no_rows = Rows.blank(schema, state.points, state.points)
                member = replace(member, monitor_state=replace(state, rows=no_rows))
            found[member.id] = member
        return [found[name] for name in names]

    def _with_kept_fits(self, fed: list[tuple[PanelSeries, Head]]) -> dict[str, PanelSeries]:
        """Return by id those of these series whose stored fit still serves, with their latest rows."""
        shared = self.fitted.shared
        wanted = [(*pair, numbers) for pair in fed if (numbers := pages_for_kept_fit(*pair, shared))]
        pages = self.source.read([(member.id, numbers.start, numbers.stop) for member, _, numbers in wanted])
        latest = (
            with_kept_fit(member, head, pages.get(member.id, {}), numbers, shared) for member, head, numbers in wanted
        )
        return {member.id: member for member in latest if member}

    def _feeds(self, names: Sequence[str], rows: int | None, with_detectors: bool) -> Iterator[SeriesFeed]:
        """Yield these series with at least their latest `rows` up to the last reading, or with all."""
        # Only networks of a series' own take the zeros of absent rows as readings.
        with_detectors = with_detectors or self.fitted.shared.schema.absent_is_zero
        for chunk in in_chunks(names):
            stored = self.with_rows(self.stored(chunk, with_detectors), partial(_latest_rows, rows))
            yield from (series.feed for series in stored)

    def _latest(self, feed: SeriesFeed) -> PanelSeries:
        """Return a series as its latest rows make it. A pooled one is fitted to them."""
        member = feed.member
        if (state := feed.state) is None:
            return self.models.with_model(member)
        state = replace(state, first=max(state.first, state.rows.start))
        latest = replace(member, series=feed.series(), training=member.series)
        if member.fitted:
            return replace(latest, fitted=replace(member.fitted, monitor_state=state))
        return replace(pooled(latest, self.fitted.shared, member.pooled), monitor_state=state)

    def _absent_steps(self, member: PanelSeries) -> int:
        """Return how many steps with no row, which mean 0, lie between a series' end and the panel's."""
        if member.series is None or not self.fitted.shared.schema.absent_is_zero:
            return 0
        return min(max(steps_until(member.series, self.fitted.state.ends.latest), 0), MAX_HORIZON)

    def _run_to_end(self, member: PanelSeries) -> PanelSeries:
        if member.series is None or not (count := self._absent_steps(member)):
            return member
        series = with_zeros(member.series, count)
        longer = replace(member, series=series, first_observation=first_observation(member))
        if member.fitted is None:
            return pooled(longer, self.fitted.shared, member.pooled)
        zeros = series.values[points_of(member) - series.start :, : series.schema.sent]
        model = self.models.model(member).taking(ReadingBatch.following(points_of(member), zeros))
        return replace(longer, fitted=model.fitted)


def _latest_rows(count: int | None, series: StoredSeries) -> tuple[int, None]:
    """Return the span of so many rows up to a series' last reading, or of all."""
    assert series.head is not None
    return 0 if count is None else series.head.read - count, None
