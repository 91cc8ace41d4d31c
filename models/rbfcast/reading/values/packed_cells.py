"""Many cells of text in one buffer, so that a million of them need no Python object each."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.libraries import pa, pc
from rbfcast.reading.values.cells import TypedNumber

Bytes = NDArray[np.uint8]

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_MARKS = {".": bytes.maketrans(b"", b""), ",": bytes.maketrans(b",.", b".,"), ".,": bytes.maketrans(b",", b".")}
_PLAIN_SHAPE = re.compile(r"[-+]?(0+\.?0*|\.0+)([eE][-+]?0+)?")
_LONG = 64  # characters in the mean, from which it pays to look for cells that are one object
_FEW = 16  # cells, which Python is done with before Arrow has started
_FEW_BEFORE_IMPORT = 5000  # the same where Arrow has yet to be imported, which brings in pandas too
_BATCH = 1024  # cells that are decoded at once


def to_bytes(text: str) -> bytes:
    """Return text as cells hold it. JSON and Python allow half a surrogate pair, which must get as far as a message."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    """Return the text that `to_bytes` made these bytes of."""
    return data.decode("utf-8", "surrogatepass")


def shape_of(text: str) -> str:
    """Return the text with 0 for each of the digits 0 to 9."""
    return _translated_text(text, _DIGITS_AS_ZEROS)


def byte_span(text: str, start: int, end: int) -> tuple[int, int]:
    """Return where a slice of a text lies among its bytes."""
    return len(to_bytes(text[:start])), len(to_bytes(text[:end]))


@dataclass(frozen=True, eq=False)
class Cells(Sequence[str]):
    """A sequence of texts, each a span of one UTF-8 buffer. Any two spans are the same or do not overlap.

    A cell's shape is its text with 0 for every digit. A column has few shapes, and what a pattern such as that of a
    date finds in a shape holds for all the cells that have it.
    """

    data: bytes
    starts: Integers
    ends: Integers
    typed: Flags | None = None  # which cells are a `TypedNumber`, if any is
    shared: Mapping[tuple[int, int], str] | None = None  # by span, long texts of which many cells must get no copies

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Cells":
        """Return these texts as cells."""
        if isinstance(texts, Cells):
            return texts
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        if sizes.sum() > _LONG * len(texts):  # A workbook may hold one long text in every row.
            _, firsts, codes = np.unique([id(text) for text in texts], return_index=True, return_inverse=True)
            if len(firsts) < len(texts):
                different = [texts[first] for first in firsts.tolist()]
                cells = cls.of(different)
                spans = zip(cells.starts.tolist(), cells.ends.tolist(), strict=True)
                return replace(cells, shared=dict(zip(spans, different, strict=True))).take(codes)
        data = to_bytes("".join(texts))
        if len(data) > sizes.sum():
            sizes = np.fromiter(map(len, map(to_bytes, texts)), np.int64, len(texts))
        typed = np.fromiter(map(isinstance, texts, repeat(TypedNumber)), bool, len(texts))
        ends = np.cumsum(sizes)
        return cls(data, ends - sizes, ends, typed if typed.any() else None)

    @classmethod
    def blank(cls, count: int) -> "Cells":
        """Return so many empty cells."""
        zeros = np.broadcast_to(np.int64(0), count)
        return cls(b"", zeros, zeros)

    @classmethod
    def of_arrow(cls, array: Any) -> "Cells":
        """Return the cells of an Arrow array of large strings or large binaries that has no nulls."""
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        return cls(data[bounds[0] : bounds[-1]].to_pybytes(), bounds[:-1] - bounds[0], bounds[1:] - bounds[0])

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, where: int) -> str: ...
    @overload
    def __getitem__(self, where: slice) -> list[str]: ...
    def __getitem__(self, where: int | slice) -> str | list[str]:
        if not isinstance(where, slice):
            position = range(len(self))[where]
            return self[position : position + 1][0]
        data = self.data
        spans = zip(self.starts[where].tolist(), self.ends[where].tolist(), strict=True)
        if self.shared is not None:
            return [self.shared.get(span, "") for span in spans]
        texts = [data[start:end].decode("utf-8", "surrogatepass") for start, end in spans]
        if self.typed is None:
            return texts
        return [TypedNumber(text) if typed else text for text, typed in zip(texts, self.typed[where], strict=True)]

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    @property
    def sizes(self) -> Integers:
        """The number of bytes of each cell."""
        return self.ends - self.starts

    def take(self, positions: Integers | Flags | slice) -> "Cells":
        """Return the cells at these positions."""
        typed = None if self.typed is None else self.typed[positions]
        return Cells(self.data, self.starts[positions], self.ends[positions], typed, self.shared)

    def parts(self, spans: Integers, codes: Integers) -> "Cells":
        """Return the part of each cell between two byte offsets: those in the row of `spans` that its code picks."""
        if len(spans) == 1:
            return Cells(self.data, self.starts + spans[0, 0], self.starts + spans[0, 1])
        return Cells(self.data, self.starts + spans[:, 0][codes], self.starts + spans[:, 1][codes])

    def followed_by(self, other: "Cells") -> "Cells":
        """Return these cells and then the other ones."""
        typed = None
        if self.typed is not None or other.typed is not None:
            flags = [np.zeros(len(part), bool) if part.typed is None else part.typed for part in (self, other)]
            typed = np.concatenate(flags)
        starts = np.append(self.starts, other.starts + len(self.data))
        return Cells(self.data + other.data, starts, np.append(self.ends, other.ends + len(self.data)), typed)

    def replaced(self, positions: Integers, other: "Cells") -> "Cells":
        """Return the cells with the other ones at these positions."""
        sources = np.arange(len(self))
        sources[positions] = len(self) + np.arange(len(other))
        return self.followed_by(other).take(sources)

    def first_bytes(self) -> Bytes:
        """Return the first byte of each cell, and 0 for an empty one."""
        firsts = np.frombuffer(self.data or b"\0", np.uint8).take(self.starts, mode="clip")
        firsts[self.ends == self.starts] = 0
        return firsts

    def contain(self, text: str) -> Flags:
        """Flag the cells that contain this text."""
        if self._are_few():
            return np.array([text in cell for cell in self[:]], bool)
        array, places = self._packed()
        if to_bytes(text) not in array.buffers()[2].to_pybytes():
            return np.zeros(len(self), bool)
        return np.asarray(pc.match_substring(array, text).to_numpy(zero_copy_only=False)[places])

    def factorize(self) -> tuple[Integers, "Cells"]:
        """Return each cell's index among the different cells, and those in the order in which they first appear."""
        return self._factorized

    @cached_property
    def _factorized(self) -> tuple[Integers, "Cells"]:
        if self._are_few():
            codes, texts = _factorize_few(self[:])
            return codes, Cells.of(texts)
        if np.array_equal(self.starts, self.ends):  # as the times of day of plain dates are
            return np.zeros(len(self), np.int64), self.take(slice(1))
        return _factorize(*self._packed())

    def shapes(self) -> tuple[Integers, list[str]]:
        """Return each cell's index among the different shapes, and those in the order in which they first appear."""
        if self._are_few():
            return _factorize_few([shape_of(text) for text in self[:]])
        array, places = self._packed()
        codes, shapes = _factorize(_translated(array, _DIGITS_AS_ZEROS), places)
        return codes, list(shapes)

    def floats(self, decimal_marks: str = ".") -> Floats:
        """Return what `float` makes of each cell. What it refuses or has an underscore is NaN, and infinity may be.

        Of the point and the comma, those in `decimal_marks` are read as a point, and any other is refused.
        """
        marks = _MARKS[decimal_marks]
        if self._are_few():
            return np.array([_float(_translated_text(text, marks)) for text in self[:]], float)
        array, places = self._packed()
        if decimal_marks != ".":
            array = _translated(array, marks)
        with suppress(pa.ArrowInvalid):
            _cast(array[:: len(array) // 100 + 1])  # To refuse a cell takes far longer than to read it.
            return _cast(array)[places]
        codes, shapes = _factorize(_translated(array, _DIGITS_AS_ZEROS), slice(None))
        is_plain = np.array([bool(_PLAIN_SHAPE.fullmatch(shape)) for shape in shapes])
        is_padded = ~is_plain & np.array([math.isfinite(_float(shape)) for shape in shapes])
        values = np.full(len(array), np.nan)
        values[is_plain[codes]] = _cast(array.filter(is_plain[codes]))
        values[is_padded[codes]] = list(map(float, Cells.of_arrow(array.filter(is_padded[codes]))))
        return values[places]

    def digits(self) -> Floats:
        """Return the whole number that each cell's digits make, with all else left out. Each must have a digit."""
        array, places = self._packed()
        cells = Cells.of_arrow(array)
        data = np.frombuffer(cells.data, np.uint8)
        is_digit = (data >= ord("0")) & (data <= ord("9"))
        bounds = np.append(0, np.cumsum(np.add.reduceat(is_digit, cells.starts, dtype=np.int64)))
        return _cast(_arrow(bounds, data[is_digit]))[places]

    def _are_few(self) -> bool:
        """Return whether Python would be quicker with these cells than Arrow."""
        return len(self) <= (_FEW if "pyarrow" in sys.modules else _FEW_BEFORE_IMPORT)

    def _packed(self) -> tuple[Any, Integers | slice]:
        """Return an Arrow array that has each span once, and where each cell is in it."""
        starts = self.starts
        ends = self.ends
        places: Integers | slice = slice(None)
        if (starts[1:] < ends[:-1]).any():
            # An empty cell may start where the next one does.
            _, firsts, places = np.unique(starts + ends, return_index=True, return_inverse=True)
            starts = starts[firsts]
            ends = ends[firsts]
        size = int(ends[0] - starts[0])
        if size and (ends - starts == size).all():  # as dates are, which NumPy then copies as whole items
            spans = np.ndarray(len(self.data) - size + 1, f"V{size}", self.data, strides=1)
            return _arrow(np.arange(0, (len(starts) + 1) * size, size), spans[starts].view(np.uint8)), places
        # Arrow's strings follow one another, so whatever lies between two cells is a string too, and is left out.
        bounds = np.zeros(2 * len(starts) + 1, np.int64)
        bounds[1::2] = starts
        bounds[2::2] = ends
        # Arrow's own pool would keep the memory afterwards.
        odd = np.arange(1, len(bounds), 2)
        return pc.take(_arrow(bounds, self.data), odd, memory_pool=pa.system_memory_pool()), places


def _arrow(bounds: Integers, data: bytes | Bytes) -> Any:
    """Return the Arrow array of the strings between these offsets, without a copy."""
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, [None, pa.py_buffer(bounds), pa.py_buffer(data)])


def _cast(array: Any) -> Floats:
    """Return an Arrow array of plain numbers as floats, or raise `ArrowInvalid`."""
    return np.array(pc.cast(array, pa.float64(), memory_pool=pa.system_memory_pool()).to_numpy())


def _translated(array: Any, table: bytes) -> Any:
    """Return a whole Arrow array with its bytes replaced, as by `bytes.translate`."""
    _, offsets, data = array.buffers()
    return _arrow(np.frombuffer(offsets, np.int64, len(array) + 1), data.to_pybytes().translate(table))


def _translated_text(text: str, table: bytes) -> str:
    return to_text(to_bytes(text).translate(table))


def _factorize_few(texts: list[str]) -> tuple[Integers, list[str]]:
    codes = dict[str, int]()
    return np.array([codes.setdefault(text, len(codes)) for text in texts], np.int64), list(codes)


def _factorize(array: Any, places: Integers | slice) -> tuple[Integers, Cells]:
    encoded = pc.dictionary_encode(array, memory_pool=pa.system_memory_pool())
    codes = encoded.indices.to_numpy()[places]
    different = Cells.of_arrow(encoded.dictionary)
    if not isinstance(places, slice):  # The array has the cells in another order.
        reordered = pa.array(codes).dictionary_encode()
        codes = reordered.indices.to_numpy()
        different = different.take(reordered.dictionary.to_numpy())
    return codes.astype(np.int64), different


def _float(text: str) -> float:
    try:
        return math.nan if "_" in text else float(text)
    except ValueError:
        return math.nan
