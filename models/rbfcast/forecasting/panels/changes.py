"""What one request changes in a panel: pages of its series, and the totals over them all."""

import json
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from rbfcast.forecasting.panels.data import FittedPanel, HeldPages, PanelState
from rbfcast.forecasting.panels.index import PanelIndex
from rbfcast.forecasting.panels.pages import HEAD, PANEL, Head, PageChanges, Pages, PageSource, Span, sealed
from rbfcast.forecasting.panels.routine import routine_record
from rbfcast.forecasting.panels.series_feed import SeriesFeed, StoredSeries


@dataclass(frozen=True)
class _Overlay:
    """A `PageSource` with further pages that are not stored yet."""

    stored: PageSource
    added: HeldPages

    def read(self, spans: Iterable[Span]) -> dict[str, Pages]:
        spans = list(spans)
        stored, added = self.stored.read(spans), self.added.read(spans)
        return {item: stored.get(item, {}) | added.get(item, {}) for item in {*stored, *added}}


class PanelChanges:
    """Collects the changes to a panel's series, each of which may change once."""

    def __init__(self, index: PanelIndex) -> None:
        self.index = index
        self._pages: PageChanges = {}
        self.heads: dict[str, Head] = {}  # of the series that have changed
        self._points = 0
        self._stale = 0
        self._bytes = 0
        self._ends = Counter[float]()
        self._joined = list[str]()
        self._left = set[str]()

    def add(self, name: str, before: Head, after: Head, old: Pages, new: dict[int, bytes | None]) -> None:
        """Record that a series' head has changed, and that `new` pages replace the `old`."""
        self.heads[name] = after
        self._points += after.points - before.points
        self._stale += int(after.is_stale) - int(before.is_stale)
        if not math.isnan(before.end):
            self._ends[before.end] -= 1
        if not math.isnan(after.end):
            self._ends[after.end] += 1
        if after.exists and not before.exists:
            self._joined.append(name)
        if before.exists and not after.exists:
            self._left.add(name)
        self._bytes += after.size - before.size
        for number, page in new.items():
            self._pages[name, number] = page
            if number != HEAD:
                self._bytes += len(page or b"") - len(old.get(number, b""))

    def store(self, stored: StoredSeries, feed: SeriesFeed) -> None:
        """Record that a series is now as `feed` has it."""
        head, pages = stored.changes_to(feed, routine_record(feed, self.index.models))
        self.add(feed.member.id, stored.summary(), head, stored.pages, pages)

    def continued(self) -> "PanelChanges":
        """Return a collector that has these changes, and whose `index` shows them. They must remove no page."""
        if not self._pages:
            return self
        source = _Overlay(self.index.source, HeldPages().changed_by(self._pages))
        later = PanelChanges(PanelIndex(replace(self.index.fitted, state=self.state()), self.index.shards, source))
        later._pages = self.pages()
        return later

    def state(self) -> PanelState:
        """Return the panel's state after the changes."""
        state = self.index.fitted.state
        return replace(
            state,
            points=state.points + self._points,
            stale_series=state.stale_series + self._stale,
            stale_in_shards=tuple(name for name in state.stale_in_shards if name not in self.heads),
            ends=state.ends.changed_by(self._ends),
            page_bytes=state.page_bytes + self._bytes,
        )

    def pages(self) -> PageChanges:
        """Return the pages that have changed."""
        if not (self._joined or self._left):
            return self._pages
        joined, left = self.index.ids.changes
        left = left | {name for name in self._left if name in self.index.shards.numbers}
        joined = [name for name in joined if name not in self._left] + self._joined
        return self._pages | {(PANEL, HEAD): sealed(json.dumps([joined, sorted(left)]).encode())}

    def applied(self) -> FittedPanel:
        """Return a panel that holds its own pages, after the changes."""
        fitted = self.index.fitted
        return replace(fitted, state=self.state(), pages=fitted.pages.changed_by(self.pages()))
