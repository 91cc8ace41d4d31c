"""A panel's series as they were fitted. They are stored in shards, from which any one is read with only a few others.

A shard is a mark, the number of its blocks, the first series and the offset of each block and of the end, and the
blocks. A block is some series as `persistence.columns` stores them, under zlib.
"""

import struct
import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np

from rbfcast.core.errors import ModelFileError
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries
from rbfcast.forecasting.persistence.columns import dump_columns, load_columns
from rbfcast.forecasting.persistence.files import load_format_2_shard

SHARD_SERIES = 500
_MARK = b"blks"
_HEADER = struct.Struct("<4sq")
_BLOCK_VALUES = 6000  # Larger blocks are read faster as a whole, and slower for one series.
_LEAST_VALUES = 60  # that a series counts for, as it has more than its values


def dump_shard(members: Sequence[PanelSeries]) -> bytes:
    """Return these series as a shard."""
    blocks = list(_in_blocks(members))
    packed = [zlib.compress(dump_columns(block), 1) for block in blocks]
    firsts = accumulate(map(len, blocks), initial=0)
    offsets = accumulate(map(len, packed), initial=_HEADER.size + 16 * (len(blocks) + 1))
    return b"".join([_HEADER.pack(_MARK, len(blocks)), np.array([*firsts, *offsets], "<i8").tobytes(), *packed])


def read_members(shard: bytes, places: Sequence[int]) -> list[PanelSeries]:
    """Return the series at these places in a shard."""
    _, count = _HEADER.unpack_from(shard)
    firsts, offsets = np.frombuffer(shard, "<i8", 2 * (count + 1), _HEADER.size).reshape(2, -1).tolist()
    by_block = defaultdict[int, list[int]](list)
    for place in places:
        by_block[bisect_right(firsts, place) - 1].append(place)
    found = dict[int, PanelSeries]()
    for block, wanted in by_block.items():
        try:
            data = zlib.decompress(shard[offsets[block] : offsets[block + 1]])
        except zlib.error as error:
            raise ModelFileError("a series of the panel is damaged; restore it from a backup or fit again") from error
        found.update(zip(wanted, load_columns(data, [place - firsts[block] for place in wanted]), strict=True))
    return [found[place] for place in places]


def _in_blocks(members: Sequence[PanelSeries]) -> Iterator[Sequence[PanelSeries]]:
    first, size = 0, 0
    for end, member in enumerate(members, 1):
        size += max(member.series.values.size if member.series else 0, _LEAST_VALUES)
        if size >= _BLOCK_VALUES or end == len(members):
            yield members[first:end]
            first, size = end, 0


@lru_cache(maxsize=4)
def format_2_members(shard: bytes) -> dict[str, PanelSeries]:
    """Return by id the series of a shard that release 0.2 wrote, which can only be read whole."""
    return {member.id: member for member in load_format_2_shard(shard)}


class Shards:
    """Finds the series in a panel's shards by id. Updates change none, so one of these serves all later states."""

    def __init__(self, fitted: FittedPanel) -> None:
        self._fitted = fitted

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each series' place among all, by id and in that order."""
        state = self._fitted.state
        numbers = {name: number for number, name in enumerate((*self._fitted.ids, *state.added_to_shards))}
        for name in state.removed_from_shards:
            del numbers[name]
        return numbers

    def is_from_fit(self, name: str) -> bool:
        """Return whether the fit had this series, which then cannot leave the panel."""
        return self.numbers.get(name, len(self._fitted.ids)) < len(self._fitted.ids)

    def get(self, names: Sequence[str]) -> dict[str, PanelSeries]:
        """Return the series with these ids. One that no shard has is empty."""
        found = dict[str, PanelSeries]()
        by_shard = defaultdict[int, list[str]](list)
        for name in names:
            if (number := self.numbers.get(name)) is None:
                found[name] = PanelSeries(name)
            else:
                by_shard[self._homes[number]].append(name)
        for home, wanted in by_shard.items():
            shard = self._fitted.parts[home]
            if shard.startswith(_MARK):
                places = [self._places[self.numbers[name]] for name in wanted]
                found.update(zip(wanted, read_members(shard, places), strict=True))
            else:
                members = format_2_members(shard)
                found.update({name: members[name] for name in wanted})
        return found

    @cached_property
    def _homes(self) -> list[int]:
        """Each series' shard. Those that release 0.2 added fill further ones."""
        homes = self._fitted.homes
        added = homes.max() + 1 + np.arange(len(self._fitted.state.added_to_shards)) // SHARD_SERIES
        return list(np.append(homes, added).tolist())

    @cached_property
    def _places(self) -> list[int]:
        """Each series' place in its shard."""
        homes = self._fitted.homes
        order = np.argsort(homes, kind="stable")
        places = np.empty(len(homes), np.int64)
        places[order] = np.arange(len(homes)) - np.searchsorted(homes[order], homes[order])
        return list(places.tolist())
