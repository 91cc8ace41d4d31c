"""Splitting a text into lines, and lines into cells."""

import csv
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from rbfcast.core.arrays import Flags, Integers
from rbfcast.reading.files.packed_rows import PackedRows, Row
from rbfcast.reading.files.separators import WHITESPACE
from rbfcast.reading.values.packed_cells import Bytes, Cells

_NEWLINE = ord("\n")
_QUOTE = ord('"')
_BLOCK = 2**18  # bytes
_MOST_SPANNED = 20  # lines, by one row
_WORD = re.compile(r'"([^"]*)"|([^ \t]+)')
_IS_SOLID = bytes(not (code < 128 and chr(code).isspace()) for code in range(256))


def count_bytes(data: bytes, wanted: bytes) -> list[int]:
    """Return how often each wanted byte is in the data, several times as fast as `bytes.count`."""
    blocks = _blocks(np.frombuffer(data, np.uint8))
    return [sum(int(np.count_nonzero(block == byte)) for block in blocks) if byte in data else 0 for byte in wanted]


def lines_of(data: bytes) -> Cells:
    """Return the lines of a text in UTF-8, whatever ends them. In their buffer, each is followed by a line feed."""
    if b"\r" in data:
        data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data += b"\n"
    ends = _offsets_of(np.frombuffer(data, np.uint8), _NEWLINE)
    return Cells(data, _starts_after(ends), ends)


def split(lines: Cells, separator: str) -> PackedRows:
    """Split the lines that `lines_of` gave, with one row for each. A quoted cell that spans lines leaves empty rows."""
    rows, is_irregular = _split_at_spaces(lines) if separator == WHITESPACE else _split_at(lines, separator)
    numbers: list[int] = []
    others: list[Row] = []
    for number, line in zip(np.flatnonzero(is_irregular).tolist(), lines.take(is_irregular), strict=True):
        if not numbers or number > numbers[-1]:
            following = lines[number + 1 : number + _MOST_SPANNED] if line.count('"') % 2 else ()
            row, spanned = split_line(line, separator, following)
            others += [row, *[()] * (spanned - 1)]
            numbers += range(number, number + spanned)
    return rows.replaced(numbers, others)


def split_line(line: str, separator: str, following: Sequence[str] = ()) -> tuple[Row, int]:
    """Return the cells of a line, and how many lines they span. An open quote may go on in the `following` ones."""
    if separator == WHITESPACE:
        if line.isascii() and '"' not in line:
            return tuple(line.split()), 1
        return tuple(inner or word for inner, word in _WORD.findall(line)), 1
    if len(parts := line.split('"')) % 2 and separator not in "".join(parts[1::2]) and '"""' not in line:
        return tuple("".join(parts).split(separator)) if line else (), 1
    # A quoted cell may span a few lines, but an unclosed quote in a title must not swallow the table.
    reader = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    try:
        ahead = reader([line, *following], strict=True)
        return tuple(next(ahead)), ahead.line_num
    except csv.Error:
        return tuple(next(reader([line]))), 1


def _split_at(lines: Cells, separator: str) -> tuple[PackedRows, Flags]:
    """Split all lines at once. Flag those that need `split_line`, as they have a quote that is not around a cell."""
    data = np.frombuffer(lines.data, np.uint8)
    ends = _offsets_of(data, ord(separator), _NEWLINE)
    is_irregular = np.zeros(len(lines), bool)
    if _QUOTE not in lines.data:
        starts = _starts_after(ends)
    else:
        quotes, is_irregular = _paired_quotes(lines, data, separator)
        is_quoted = (np.searchsorted(quotes, ends) & 1).astype(bool)
        quoted_separators = ends[is_quoted]
        ends = ends[~is_quoted]
        starts = _starts_after(ends)
        if len(quoted_separators):  # `csv` drops the spaces in front of such a line's cells, and limits their size.
            is_doubtful = _lines_with(lines, starts[data[starts] == ord(" ")]) | (lines.sizes > csv.field_size_limit())
            is_irregular |= is_doubtful & _lines_with(lines, quoted_separators)
    firsts = _starts_after(np.flatnonzero(data[ends] == _NEWLINE))
    widths = np.diff(firsts, append=len(ends))
    widths[lines.starts == lines.ends] = 0
    if _QUOTE in lines.data:
        has_quotes = (data[starts] == _QUOTE) & (ends - starts > 1)
        starts += has_quotes
        ends -= has_quotes
    return PackedRows(Cells(lines.data, starts, ends), firsts, widths), is_irregular


def _paired_quotes(lines: Cells, data: Bytes, separator: str) -> tuple[Integers, Flags]:
    """Return where the quotes that pair up are, and flag the lines with one that does not enclose a whole cell."""
    quotes = _offsets_of(data, _QUOTE)
    counts = np.diff(np.searchsorted(quotes, lines.ends), prepend=0)
    is_odd = (counts & 1).astype(bool)
    if is_odd.any():
        quotes = quotes[~np.repeat(is_odd, counts)]
    opening = quotes[::2]
    neighbors = data[opening - 1], data[quotes[1::2] + 1]  # The very last byte ends a line too.
    encloses = np.all([(neighbor == ord(separator)) | (neighbor == _NEWLINE) for neighbor in neighbors], axis=0)
    return quotes, is_odd | _lines_with(lines, opening[~encloses])


def _split_at_spaces(lines: Cells) -> tuple[PackedRows, Flags]:
    """Split all lines at once. Flag those that need `split_line`, as they have a quote or are not ASCII."""
    data = np.frombuffer(lines.data, np.uint8)
    edges = np.flatnonzero(np.diff(np.frombuffer(lines.data.translate(_IS_SOLID), bool), prepend=False))
    cells = Cells(lines.data, edges[::2], edges[1::2])
    firsts = np.searchsorted(cells.starts, lines.starts)
    is_irregular = _lines_with(lines, np.flatnonzero((data == _QUOTE) | (data > 127)))
    return PackedRows(cells, firsts, np.diff(firsts, append=len(cells))), is_irregular


def _blocks(data: Bytes) -> list[Bytes]:
    """Return the data in blocks, which stay in the processor's cache and need no flags for the whole file."""
    return [data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK)]


def _offsets_of(data: Bytes, first: int, *others: int) -> Integers:
    """Return where these bytes are."""
    offsets = []
    for number, block in enumerate(_blocks(data)):
        is_found = block == first
        for other in others:
            is_found |= block == other
        offsets.append(np.flatnonzero(is_found) + number * _BLOCK)
    return np.concatenate(offsets)


def _lines_with(lines: Cells, offsets: Integers) -> Flags:
    """Flag the lines that hold these bytes."""
    flags = np.zeros(len(lines), bool)
    flags[np.searchsorted(lines.ends, offsets)] = True
    return flags


def _starts_after(ends: Integers) -> Integers:
    """Return where each of some adjoining stretches starts: at 0, and then one past the end of the one before."""
    starts = np.zeros(len(ends), np.int64)
    np.add(ends[:-1], 1, out=starts[1:])
    return starts
