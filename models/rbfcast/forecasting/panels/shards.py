"""A panel's series as they were fitted. They are stored in shards, from which any one is read without the others.

A shard is a mark, the number of its series, the offset of each and of the end, and each one's record under zlib. The
first record is the others' preset dictionary, since series repeat one another's descriptions.
"""

import struct
import zlib
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate

import numpy as np

from rbfcast.core.errors import ModelFileError
from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries
from rbfcast.forecasting.persistence.files import load_format_2_shard
from rbfcast.forecasting.persistence.records import dump_record, load_record

SHARD_SERIES = 500
_MARK = b"shrd"
_HEADER = struct.Struct("<4sq")
_OFFSETS = struct.Struct("<2q")
_DICTIONARY_BYTES = 4096


def dump_shard(members: Sequence[PanelSeries]) -> bytes:
    """Return these series as a shard."""
    first, *others = map(dump_record, members)
    packed = [zlib.compress(first, 1)]
    for record in others:
        compressor = zlib.compressobj(zdict=first[:_DICTIONARY_BYTES])
        packed.append(compressor.compress(record) + compressor.flush())
    offsets = np.array([*accumulate(map(len, packed), initial=_HEADER.size + 8 * (len(packed) + 1))], "<i8")
    return b"".join([_HEADER.pack(_MARK, len(packed)), offsets.tobytes(), *packed])


def read_member(shard: bytes, place: int) -> PanelSeries:
    """Return the series at this place in a shard."""
    try:
        record = _unpacked(shard, place, _dictionary(shard)) if place else _unpacked(shard, 0, b"")
    except zlib.error as error:
        raise ModelFileError("a series of the panel is damaged; restore it from a backup or fit again") from error
    member: PanelSeries = load_record(record)
    return member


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

    def get(self, name: str) -> PanelSeries:
        """Return the series with this id, or an empty one if no shard has it."""
        if (number := self.numbers.get(name)) is None:
            return PanelSeries(name)
        homes = self._fitted.homes
        if number < len(homes):
            shard = self._fitted.parts[homes[number]]
        else:
            shard = self._fitted.parts[homes.max() + 1 + (number - len(homes)) // SHARD_SERIES]
        if not shard.startswith(_MARK):
            return format_2_members(shard)[name]
        return read_member(shard, self._places[number])

    @cached_property
    def _places(self) -> list[int]:
        """Each series' place in its shard."""
        homes = self._fitted.homes
        order = np.argsort(homes, kind="stable")
        places = np.empty(len(homes), np.int64)
        places[order] = np.arange(len(homes)) - np.searchsorted(homes[order], homes[order])
        return list(places.tolist())


def _unpacked(shard: bytes, place: int, dictionary: bytes) -> bytes:
    start, end = _OFFSETS.unpack_from(shard, _HEADER.size + 8 * place)
    decompressor = zlib.decompressobj(zdict=dictionary)
    record = decompressor.decompress(shard[start:end])
    if not decompressor.eof:
        raise zlib.error("the record is cut short")
    return record


def _dictionary(shard: bytes) -> bytes:
    start, end = _OFFSETS.unpack_from(shard, _HEADER.size)
    return zlib.decompressobj().decompress(memoryview(shard)[start:end], _DICTIONARY_BYTES)
