"""How a panel's observations are stored: by series and page, so that a request reads and writes only its own.

A series that has had readings has these pages, each followed by its CRC-32:

- `HEAD`, which every reading rewrites, with what has changed in the detectors since their page was written.
- `STATE`: the rest of its monitor's state, which routine readings leave as it is.
- `MEMBER`, if that has replaced the one in the shards.
- `DETECTORS`, as a patch on words of 0.
- From 0 on, its rows as little-endian doubles. Blank rows at a page's end, and blank pages, are left out.

The page `HEAD` of the item `PANEL` lists the series that have joined.
"""

import struct
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.errors import ModelFileError
from rbfcast.core.schema import Schema
from rbfcast.monitoring.anomalies.packed import WORDS, Words, apply_patch, patch_between
from rbfcast.monitoring.rows import PAGE_ROWS, Rows, row_width

DETECTORS, MEMBER, STATE, HEAD = range(-4, 0)
PANEL = ""  # which is no series' id

Span = tuple[str, int, int]
"""An item, its first page that is wanted, and the page after the last."""
Pages = dict[int, bytes]
PageChanges = dict[tuple[str, int], bytes | None]
"""The new contents of pages by item and number, with None for those that go."""

_NUMBERS = struct.Struct("<3qd2?2i")
_CHECKSUM_BYTES = 4
_LONGEST_PATCH = 512  # words. A longer one is merged into the detectors' page


class PageSource(Protocol):
    def read(self, spans: Iterable[Span]) -> Mapping[str, Pages]:
        """Return by item those of these pages that exist."""


class Head(NamedTuple):
    """What changes with every reading of a series."""

    points: int
    read: int  # see `MonitorState`
    extent: int  # the page after its last
    end: float  # the time of its last step, or NaN
    is_stale: bool
    exists: bool  # False once a series that joined has been taken back
    axis: bytes  # a record of its calendar at its last step, and its numbering
    routine: bytes  # a record of its `RoutineFit` and any local member, if its next readings may be routine
    patch: bytes

    @property
    def size(self) -> int:
        """About how many bytes its page has."""
        return len(self.axis) + len(self.routine) + len(self.patch)

    def to_page(self) -> bytes:
        numbers = _NUMBERS.pack(*self[:6], len(self.axis), len(self.routine))
        return sealed(b"".join([numbers, self.axis, self.routine, self.patch]))

    @classmethod
    def from_page(cls, page: bytes) -> "Head":
        data = bytes(unsealed(page))
        points, read, extent, end, is_stale, exists, axis_size, routine_size = _NUMBERS.unpack_from(data)
        middle = _NUMBERS.size + axis_size
        last = middle + routine_size
        return cls(
            points, read, extent, end, is_stale, exists, data[_NUMBERS.size : middle], data[middle:last], data[last:]
        )


def sealed(data: bytes) -> bytes:
    """Return the data with its checksum."""
    return data + zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")


def unsealed(page: bytes) -> memoryview:
    """Return a page's data, after checking it against its checksum."""
    data = memoryview(page)[:-_CHECKSUM_BYTES]
    if zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little") != page[-_CHECKSUM_BYTES:]:
        raise ModelFileError("the panel's stored observations do not match their checksum; restore a backup")
    return data


def rows_in(schema: Schema, pages: Pages) -> list[Rows]:
    """Decode the pages of rows among these."""
    width = row_width(schema)
    return [
        Rows(number * PAGE_ROWS, np.frombuffer(unsealed(page), "<f8").reshape(-1, width), schema.targets)
        for number, page in pages.items()
        if number >= 0
    ]


def table_in(pages: Pages, numbers: range, end: int, width: int) -> Floats | None:
    """Return the read-only rows of the pages with these numbers, which end at position `end`; None if some lack."""
    data = b"".join([unsealed(pages[number]) for number in numbers if number in pages])
    table = np.frombuffer(data, "<f8").reshape(-1, width)
    return table if len(table) == end - numbers.start * PAGE_ROWS else None


def page_of(rows: Rows, number: int) -> bytes | None:
    """Return one page of the rows, which must have all that it holds; or None if it is blank."""
    first = number * PAGE_ROWS
    table = rows.between(first, first + PAGE_ROWS).table
    if not len(filled := np.flatnonzero(~np.isnan(table))):
        return None
    return sealed(table[: filled[-1] // table.shape[1] + 1].astype("<f8").tobytes())


class StoredDetectors:
    """The packed detectors of a series' targets, end to end, as its page and its head's patch make them."""

    def __init__(self, targets: int, page: bytes | None, patch: bytes) -> None:
        self._on_page = np.zeros(targets * WORDS, np.int32)
        if page is not None:
            apply_patch(self._on_page, _words(unsealed(page)))
        self.words = self._on_page.copy()
        apply_patch(self.words, _words(patch))

    def changes_to(self, words: Words) -> tuple[bytes | None, bytes]:
        """Return the new page, or None if it stays, and the head's patch, that store these words instead."""
        patch = patch_between(self._on_page, words)
        if len(patch) <= _LONGEST_PATCH:
            return None, patch.tobytes()
        return sealed(patch_between(np.zeros_like(words), words).tobytes()), b""


def _words(data: bytes | memoryview) -> Words:
    return np.frombuffer(data, np.int32)
