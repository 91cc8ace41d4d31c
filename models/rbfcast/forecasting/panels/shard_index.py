"""Finding a panel's series among its shards, and putting changed ones back."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from rbfcast.core.errors import InputError, listed, nearest, quoted
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries, PanelState, Shard
from rbfcast.forecasting.panels.ends import ends_of, steps_until, with_zeros
from rbfcast.forecasting.panels.members import described, first_observation, is_stale, last_batch, points_of, pooled
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.forecasting.persistence.files import dump_shard, load_shard
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.reading.ids import id_texts

PART_SERIES = 500
_SUGGESTED = 2000  # ids that are searched for a likely one


@lru_cache(maxsize=4)
def opened(part: bytes) -> dict[str, PanelSeries]:
    return {member.id: member for member in load_shard(part)}


def chosen(id: Any, known: Collection[str]) -> list[str]:
    """Return the ids that are asked for: one, several, or all for None. An unknown id is refused."""
    if id is None or not (wanted := id_texts(id)):
        return list(known)
    if unknown := [name for name in wanted if name not in known]:
        raise InputError(f"there is no series {listed(unknown)}{suggestion(unknown[0], known)}", "unknown_series")
    return wanted


def suggestion(name: str, known: Collection[str]) -> str:
    """Return the "did you mean" ending of a message about an unknown id, or "" if no id is close."""
    near = nearest(name, islice(known, _SUGGESTED))
    return f"; did you mean {quoted(near)}?" if near else ""


@dataclass(frozen=True, eq=False)
class ShardIndex:
    """Looks up a panel's series by id, and opens only the shards that hold them."""

    fitted: FittedPanel

    @cached_property
    def homes(self) -> dict[str, int]:
        """The shard number of each series, in the table's order."""
        removed = set(self.fitted.state.removed)
        if not removed:
            return self.every_home
        return {name: shard for name, shard in self.every_home.items() if name not in removed}

    @cached_property
    def every_home(self) -> dict[str, int]:
        """`homes`, including the series that were taken back, which keep their shards in case they come again."""
        return dict(zip(self.fitted.ids, self.fitted.homes.tolist(), strict=True)) | self._later(())

    def homes_of(self, ids: Collection[str]) -> dict[str, int]:
        """Return the shard number of each id. New ids are assigned theirs in this order."""
        later = self._later(name for name in ids if name not in self.every_home)
        return {name: later[name] if name in later else self.every_home[name] for name in ids}

    @cached_property
    def models(self) -> SeriesModels:
        return SeriesModels(self.fitted)

    def as_stored(self, ids: tuple[str, ...]) -> tuple[str, ...]:
        """Return the ids as the panel spells them: an accented letter may be one character or two."""

        def stored(name: str) -> str:
            spellings = name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)
            return next((spelling for spelling in spellings if spelling in self.homes), name)

        respelt = tuple(map(stored, ids))
        return respelt if len(set(respelt)) == len(ids) else ids

    def matching(self, text: str | None) -> list[str]:
        return [name for name in self.homes if (text or "").casefold() in name.casefold()]

    def get(self, name: str) -> PanelSeries:
        """Return the series with this id, or an empty one if the id is new."""
        if name not in self.homes:
            return PanelSeries(name)
        member = opened(self.fitted.parts[self.homes[name]])[name]
        if member.pooled or member.fitted or member.error:
            return member
        return pooled(member, self.fitted.shared)  # Format 2's pooled fits are dropped when it is read.

    def member(self, id: object) -> PanelSeries:
        return self.get(chosen([id], self.homes)[0])

    def members(self, ids: Iterable[str]) -> list[PanelSeries]:
        """Return the series in the order of `ids`, opening each shard once."""
        ids = list(ids)
        found = {name: self.get(name) for name in sorted(ids, key=lambda name: self.homes.get(name, 0))}
        return [found[name] for name in ids]

    def current(self, ids: Iterable[str]) -> list[PanelSeries]:
        """Return `members`, where absent rows are zeros with those up to the panel's latest reading.

        These zeros are not stored, so the rows of one step may come in any number of batches.
        """
        members = self.members(ids)
        return [*map(self._run_to_end, members)] if self.fitted.shared.schema.absent_is_zero else members

    def _run_to_end(self, member: PanelSeries) -> PanelSeries:
        if member.series is None or (count := steps_until(member.series, self.latest_end)) <= 0:
            return member
        series = with_zeros(member.series, count)
        longer = replace(member, series=series, first_observation=first_observation(member))
        if member.fitted is None:
            return pooled(longer, self.fitted.shared)
        zeros = series.values[points_of(member) - series.start :, : series.schema.sent]
        model = self.models.model(member).taking(ReadingBatch.following(points_of(member), zeros))
        return replace(longer, fitted=model.fitted)

    @cached_property
    def latest_end(self) -> float | None:
        """The time of the latest step of any series."""
        return max((ends[1] for ends in self.fitted.state.ends if ends), default=None)

    @cached_property
    def usual_end(self) -> float | None:
        """The time at which most series end."""
        sizes = Counter(self.homes.values())
        shards = enumerate(self.fitted.state.ends)
        medians = sorted(ends[0] for number, ends in shards if ends for _ in range(sizes[number]))
        return medians[len(medians) // 2] if medians else None

    def with_members(self, changed: list[PanelSeries]) -> FittedPanel:
        """The panel with these series in place of those that have their ids. One with nothing but an id is removed."""
        state = self.fitted.state
        homes = self.homes_of([member.id for member in changed])
        parts = dict(enumerate(self.fitted.parts))
        points = state.points
        shards = {number: dict(opened(parts[number])) if number in parts else {} for number in {*homes.values()}}
        for member in changed:
            shard = shards[homes[member.id]]
            points += points_of(member) - points_of(shard.get(member.id, PanelSeries(member.id)))
            shard[member.id] = member
        parts |= {number: dump_shard(shard.values()) for number, shard in shards.items()}
        stale = [name for name in state.stale if name not in homes]
        stale += [member.id for member in changed if is_stale(member)]
        added = (*state.added, *(name for name in homes if name not in self.every_home))
        removed = [name for name in state.removed if name not in homes]
        removed += [member.id for member in changed if not (member.series or member.error)]
        batches = max([state.batches, *map(last_batch, changed)])
        ordered = tuple(parts[number] for number in range(len(parts)))
        ends = dict(enumerate(state.ends)) | {number: ends_of(shard.values()) for number, shard in shards.items()}
        all_ends = tuple(ends.get(number, ()) for number in range(len(parts)))
        return replace(
            self.fitted,
            parts=ordered,
            state=PanelState(points, batches, added, tuple(stale), tuple(removed), state.wait, all_ends),
        )

    def gathered(self) -> Shard:
        """Return all the series with their observations and without their fits, as the input of a refit."""
        members = tuple(
            replace(member, pooled=None, fitted=None, monitor_state=None, first_observation=points_of(member))
            for member in self.current(self.homes)
        )
        read = self.fitted.input
        about = read | {
            "points": sum(map(points_of, members)),
            "observed": sum(int(member.series.observed[:, 0].sum()) for member in members if member.series),
            "series": len(members),
            "end": max(filter(None, (described(member, ())["end"] for member in members)), default=None),
            "fingerprint": hashlib.sha256(b"".join(self.fitted.parts)).hexdigest()[: len(read["fingerprint"])],
            "repairs": [],
        }
        return Shard(members, about, self.fitted.shared.calendar)

    def _later(self, new: Iterable[str]) -> dict[str, int]:
        """Return the shard numbers of the ids that updates added, which fill new shards."""
        first = int(self.fitted.homes.max()) + 1
        return {name: first + rank // PART_SERIES for rank, name in enumerate([*self.fitted.state.added, *new])}
