"""Finding the table among a file's rows: past titles and preambles, below its header, above its footer."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from rbfcast.core.arrays import Flags, Integers, spread_evenly
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import ReadOptions
from rbfcast.reading.checks import MOST_COLUMNS
from rbfcast.reading.columns import SAMPLE, Kind, TextColumn, cell_kind, filled_sample, usual_kind
from rbfcast.reading.files.blanks import with_blank_lines
from rbfcast.reading.files.headers import HEADER_ROWS, block_length, check_row_names, find_headers, is_comment
from rbfcast.reading.files.packed_rows import PackedRows
from rbfcast.reading.files.rows import Row, Rows, cell_at, filled_width, is_filled
from rbfcast.reading.files.separators import WHITESPACE
from rbfcast.reading.files.totals import summary_rows
from rbfcast.reading.ids import id_positions
from rbfcast.reading.table import Table
from rbfcast.reading.values.numbers import is_missing, is_number
from rbfcast.reading.wide import transposed

_TOTAL = r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|suma|gesamt|mean|average|итого|всего|合计|总计|小计)"
_SUMMARY = re.compile(rf"\s*([\w/-]+ ){{0,2}}{_TOTAL}:?( [\w/-]+){{0,3}}:?\s*", re.IGNORECASE)
_MISTYPED = re.compile(r"\s*[<>~]?[-+.]?\d[^\sa-z]*([a-z][^\sa-z]*){0,2}\s*", re.IGNORECASE)  # data, to be refused
# The bytes that a blank cell or a comment may begin with. Those above 127 begin Unicode's spaces.
_MAY_BE_NO_CONTENT = np.isin(np.arange(256), [*range(33), *b",#%/`", 0xC2, 0xE1, 0xE2, 0xE3])
_MOST_SEARCHED = 20_000  # rows, for totals among them


@dataclass(frozen=True, eq=False)
class _Shape:
    """What the table's rows are like, going by a sample."""

    sample: list[Row]
    usual: int  # cells in most rows
    kinds: list[Kind]
    markers: Collection[str]
    ids: Collection[int]  # the columns that name series, whose cells may look like anything

    @classmethod
    def of(cls, rows: Sequence[Row], markers: Collection[str], ids: Collection[int]) -> "_Shape":
        """Return the shape that a sample of these rows shows."""
        sample = [rows[position][:MOST_COLUMNS] for position in spread_evenly(len(rows), SAMPLE)]
        sample = [row for row in sample if any(cell_kind(cell) != "text" for cell in row)]
        if not sample:
            raise InputError("the file holds no numbers; send a table with a column of values", "empty_series")
        widths = sorted(map(filled_width, sample))
        usual = Counter(map(filled_width, sample)).most_common(1)[0][0]
        outliers = max(len(sample) // 50, 1) if len(sample) > 3 else 0
        width = max(usual, widths[-1 - outliers])
        kinds: list[Kind] = [
            "text" if n in ids else usual_kind(_filled_cells(sample, n, markers)) for n in range(width)
        ]
        return cls(sample, usual, kinds, markers, ids)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.kinds)

    @cached_property
    def typed(self) -> list[int]:
        """The columns that are not text. The first is the one that tells data from other rows."""
        order = ("date", "number", "clock")
        return [column for kind in order for column in range(self.width) if self.kinds[column] == kind] or [0]

    @cached_property
    def _key_has_gaps(self) -> bool:
        return any(not cell_at(row, self.typed[0]) for row in self.sample[1:-1])

    def is_data(self, row: Row) -> bool:
        """Return whether a row is data, and not a title, a total or a footer."""
        key, *others = self.typed
        cell = cell_at(row, key)
        if self.is_summary(row):
            return False
        if not is_missing(cell, self.markers):
            return cell_kind(cell) == self.kinds[key] or bool(_MISTYPED.fullmatch(cell))
        if self.kinds[key] == "number":  # a gap, if this column could be the values
            return bool(cell) or not others or self._key_has_gaps
        # A date that is written only where it changes.
        return self._key_has_gaps and len(others) > 1 and all(cell_kind(cell_at(row, n)) != "text" for n in others[:2])

    def is_summary(self, row: Row) -> bool:
        """Return whether a row has a total in the place of a time or a label, unless that is the usual label."""
        key = self.typed[0]
        totals = [
            n for n, cell in enumerate(row[:3]) if not cell[-3:].isdigit() or " " in cell if _SUMMARY.fullmatch(cell)
        ]
        if (
            not totals
            or set(totals) <= set(self.ids)
            or (self.kinds[key] == "date" and key not in totals and cell_kind(cell_at(row, key)) == "date")
        ):
            return False
        return totals[0] not in self._labelled_as_totals

    def summaries(self, rows: PackedRows) -> Flags:
        """Flag the rows that `is_summary` holds for."""
        flags = np.zeros(len(rows), bool)
        for column in range(3):
            codes, shapes = rows.column(column).shapes()
            flags |= np.array([bool(_SUMMARY.fullmatch(shape)) for shape in shapes], bool)[codes]
        flags[flags] = [self.is_summary(row) for row in rows.take(np.flatnonzero(flags))]
        return flags

    @cached_property
    def _labelled_as_totals(self) -> list[int]:
        counts = (sum(bool(_SUMMARY.fullmatch(cell_at(row, n))) for row in self.sample) for n in range(3))
        return [column for column, count in enumerate(counts) if count > max(0.4 * len(self.sample), 1)]


def find_table(source: Rows, options: ReadOptions) -> Table:
    """Return the table among a file's rows, with a notice for what was skipped."""
    all_rows = PackedRows.of(source.rows)
    lines = content_lines(all_rows)
    if options.layout != "rows" and (turned := transposed(all_rows, lines)) is not None:
        repair = Notice("transposed", "Read the values along the row.")
        source = Rows(turned, source.separator, (*source.repairs, repair))
        all_rows = PackedRows.of(turned)
        lines = content_lines(all_rows)
    markers = options.missing or ()
    rows = all_rows.take(lines)
    if 0 in (ids := id_positions(rows, options)) and rows and (more := _lines_with_comment_ids(all_rows, lines)):
        lines = np.sort(np.append(lines, more))
        rows = all_rows.take(lines)
    if not any(map(str.isdecimal, options.id_names)) and _is_id_list(rows, ids):
        columns = _columns(rows[1:], ["text"] * filled_width(rows[0]), [rows[0]], ())
        return Table(columns, lines[1:] + 1, options, source.repairs, source.separator)
    block = 0 if options.layout == "rows" else block_length(rows, markers)
    rows = rows[block:]
    lines = lines[block:]
    shape = _Shape.of(rows, markers, ids)
    first, last = _data_extent(rows, shape, source.separator, titled=block > 0)
    above = [row for row in all_rows[: lines[first]] if is_filled(row)]
    _refuse_scale(above)
    headers = find_headers(above, shape.width, source.separator)
    skipped_above = len(above) - 1 if headers else len(above)
    repairs = [*source.repairs, *_skipped_lines_notice(skipped_above, rows[last + 1 :], source.separator)]

    lines = _drop_headers_and_totals(all_rows, lines[first : last + 1], above, shape)
    if options.layout == "rows":
        return _row_by_row_table(all_rows, source.separator, lines, options, repairs)
    if headers:
        check_row_names(above, headers[0], all_rows.take(lines[spread_evenly(len(lines), SAMPLE)]), source.separator)
    if shape.kinds[shape.typed[0]] == "number" and (count := summary_rows(all_rows, lines, shape.typed[:3], markers)):
        message = f"Skipped the end from row {lines[-count] + 1} on, which holds the total of the values above."
        repairs.append(Notice("lines_skipped", message))
        lines = lines[:-count]
    kinds = list(shape.kinds)
    if headers and source.separator != WHITESPACE:  # There a header may be several words.
        # The last columns may be named and yet blank in most rows, as one of holidays is.
        if shape.width == 1 and filled_width(above[-1][: len(rows[first])]) > 1:  # The names were joined as a title.
            headers = [above[-1]]
        kinds += ["empty"] * (min(filled_width(headers[0]), MOST_COLUMNS) - shape.width)
    if source.separator is not None:
        most = max([shape.width, *map(filled_width, headers)])
        _check_widths(all_rows, lines, most, shape.usual if source.separator == WHITESPACE else 0)
    if shape.width == 1:
        lines, notices = with_blank_lines(all_rows, lines, markers)
        repairs += notices
    if inside := int(lines[-1] - lines[0]) + 1 - len(lines):
        advice = "; if empty rows are missing values, give missing as an empty text" if shape.width == 1 else ""
        skipped = counted(inside, "empty, comment, total or header row")
        repairs.append(Notice("rows_skipped", f"Skipped {skipped} inside the table{advice}."))
    rows = all_rows.take(lines)
    columns = _columns(rows, kinds, headers, markers)
    preamble = "\n".join(" ".join(row) for row in above[-100:])
    return Table(columns, lines + 1, options, tuple(repairs), source.separator, preamble)


def _is_id_list(rows: Sequence[Row], ids: Collection[int]) -> bool:
    """Return whether the rows are a header and then ids with no number or time beside them, as new items are."""
    if not ids or len(rows) < 2 or filled_width(rows[0]) <= max(ids):
        return False
    others = (cell for row in rows for position, cell in enumerate(row) if position not in ids and cell.strip())
    return all(cell_kind(cell) == "text" for cell in others)


def content_lines(all_rows: PackedRows) -> Integers:
    """Return the positions of the rows that are neither empty nor comments. Most show that by their first byte."""
    firsts = all_rows.column(0)
    is_content = ~_MAY_BE_NO_CONTENT.take(firsts.first_bytes())
    doubtful = np.flatnonzero(~is_content & (all_rows.widths > 0))
    if len(doubtful) > SAMPLE:  # The first column may be padded, or empty.
        codes, shapes = firsts.take(doubtful).shapes()
        is_content[doubtful] = np.array([bool(re.match(r"\s*[^\s,#%/`]", shape)) for shape in shapes])[codes]
        seconds = all_rows.take(doubtful).column(1)
        is_content[doubtful] |= (firsts.sizes[doubtful] == 0) & ~_MAY_BE_NO_CONTENT[seconds.first_bytes()]
        doubtful = doubtful[~is_content[doubtful]]
    is_content[doubtful] = [is_filled(row) and not is_comment(row) for row in all_rows.take(doubtful)]
    return np.flatnonzero(is_content)


def _lines_with_comment_ids(all_rows: PackedRows, content: Integers) -> list[int]:
    """Return the positions of the rows of series whose ids begin as a comment does, such as #12."""
    is_candidate = (all_rows.widths == all_rows.widths[content[-1]]) & (all_rows.widths > 1)
    is_candidate[: content[0]] = False
    is_candidate[content] = False
    rows = ((n, all_rows[n]) for n in np.flatnonzero(is_candidate).tolist())
    return [n for n, row in rows if is_comment(row) and any(map(is_number, row[1:]))]


def _filled_cells(rows: Sequence[Row], column: int, markers: Collection[str]) -> list[str]:
    return [cell for row in rows if not is_missing(cell := cell_at(row, column), markers)]


def _data_extent(rows: Sequence[Row], shape: _Shape, separator: str | None, titled: bool) -> tuple[int, int]:
    """Return the positions of the first row of data and the last."""

    def is_data(position: int) -> bool:
        hedged = shape.width == 1 and re.fullmatch(r"[a-z.]{1,7} [-+]?\d+[.,]\d+", cell_at(rows[position], 0))
        return shape.is_data(rows[position]) or bool(hedged and (position or titled))  # "about 3.5" below a header

    def starts(position: int) -> bool:
        row = rows[position]
        if not is_data(position) or (separator == WHITESPACE and 2 * len(row) <= shape.usual):
            return False
        whole = shape.width == 1 or filled_width(row) >= shape.usual > 1
        return whole or position + 1 == len(rows) or is_data(position + 1)

    first = next(filter(starts, range(len(rows))), None)
    if first is None:
        raise InputError("the file holds no table of numbers; send one value a row", "unreadable_file")
    return first, next(filter(is_data, range(len(rows) - 1, -1, -1)))


def _refuse_scale(above: list[Row]) -> None:
    """Refuse numbers below a common scale factor, such as MATLAB's "1.0e+03 *"."""
    for text in (" ".join(row).strip() for row in above):
        if re.fullmatch(r"1\.0+e[-+]\d+\s*\*", text):
            raise InputError(
                f"the line {quoted(text)} scales the numbers below it; save them in full", "unreadable_file"
            )


def _skipped_lines_notice(above: int, below: Sequence[Row], separator: str | None) -> list[Notice]:
    parts = [f"{counted(above, 'line')} above the table"] if above else []
    if below:
        parts.append(f"{counted(len(below), 'line')} below it, from {quoted((separator or ' ').join(below[0]))} on")
    return [Notice("lines_skipped", f"Skipped {' and '.join(parts)}.")] if parts else []


def _drop_headers_and_totals(all_rows: PackedRows, lines: Integers, above: list[Row], shape: _Shape) -> Integers:
    """Return the lines without repeated headers and totals.

    Joined files repeat their header, and reports have a total after each year.
    """
    for header in set(above[-HEADER_ROWS:]) - {all_rows[lines[0]]}:
        if (is_header := all_rows.take(lines).equal(header)).any():
            lines = lines[~is_header]
    if len(lines) < _MOST_SEARCHED or any(map(shape.is_summary, shape.sample)):
        return lines[~shape.summaries(all_rows.take(lines))]
    return lines


def _check_widths(all_rows: PackedRows, lines: Integers, most: int, least: int) -> None:
    """Refuse a row with too many or too few cells.

    A stray separator, or an empty cell between spaces, would shift a row's values into other columns.
    """
    widths = all_rows.take(lines).widths
    is_doubtful = (widths < least) | (widths > most)
    with_one_more = np.flatnonzero((widths == most + 1) & (widths >= least))  # as where a separator ends every line
    is_doubtful[with_one_more] = all_rows.take(lines[with_one_more]).column(most).sizes > 0
    for line in lines[is_doubtful].tolist():
        row = all_rows[line]
        spilled = len(row) > most and any(map(is_number, row[most:]))
        if spilled or (len(row) < least > 2 and line < lines[-3:][0]):
            raise InputError(
                f"row {line + 1} has {len(row)} cells and the others have {least or most}; mend it, writing NA for a "
                "missing value, or give layout=rows to read every number",
                "ragged_table",
            )


def _columns(rows: PackedRows, kinds: Sequence[Kind], headers: list[Row], markers: Collection[str]) -> list[TextColumn]:
    sampled = rows.take(spread_evenly(len(rows), SAMPLE))
    columns = []
    for position, kind in enumerate(kinds):
        cells = cache(partial(rows.column, position))
        sample = filled_sample(sampled.column(position), markers) or filled_sample(cells(), markers)
        is_known = kind == "number" or (kind != "empty" and sample)
        names = tuple(cell_at(header, position) for header in headers)
        columns.append(TextColumn(cells, sample, kind if is_known else usual_kind(sample), names=names))
    return columns


def _row_by_row_table(
    all_rows: PackedRows, separator: str | None, lines: Integers, options: ReadOptions, repairs: list[Notice]
) -> Table:
    """Return a table of one column that holds every cell, row by row."""
    rows = all_rows.take(lines)
    counts = np.fromiter(map(filled_width, rows), np.int64, len(rows))
    positions = np.arange(counts.sum()) + np.repeat(rows.firsts - (np.cumsum(counts) - counts), counts)
    single = PackedRows(rows.cells, positions, np.ones(len(positions), np.int64))
    columns = _columns(single, ["number"], [], options.missing or ())
    return Table(columns, np.repeat(lines + 1, counts), options, tuple(repairs), separator)
