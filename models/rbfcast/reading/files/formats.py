"""From a file's bytes to its table. The format is told by the content, never by a name."""

import io
import math
from dataclasses import replace

import numpy as np

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.checks import check_cells, check_unpacked
from rbfcast.reading.files.archives import ZIP_MARK, unpack
from rbfcast.reading.files.clean_files import clean_table
from rbfcast.reading.files.layout import find_table
from rbfcast.reading.files.parquet import parquet_table
from rbfcast.reading.files.prometheus import prometheus_table
from rbfcast.reading.files.rows import text_rows
from rbfcast.reading.files.text import EncodedFile, as_utf8
from rbfcast.reading.files.workbooks import workbook_rows
from rbfcast.reading.frames import array_table
from rbfcast.reading.table import Table
from rbfcast.reading.values.packed_cells import to_text

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an xls or encrypted workbook",
    b"\x89HDF": "HDF5 or netCDF",
    b"CDF\x01": "netCDF",
    b"MATLAB 5": "a MATLAB file",
    b"ARROW1": "a Feather file",
    b"SQLite format": "a database",
    b"%PDF-": "a PDF",
    b"7z\xbc\xaf": "a 7z archive",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}


def file_table(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    """Return the table of a file in any known format, unpacking the file first if need be."""
    if isinstance(data, EncodedFile):
        options = options.model_copy(update={"encoding": data.encoding})
    data, member = unpack(data, options.sheet, limits)
    if member is None:
        return _unpacked_table(data, options, limits)
    if options.sheet in (member, member.rpartition("/")[2]):
        options = options.model_copy(update={"sheet": None})
    table = _unpacked_table(data, options, limits)
    return replace(
        table, repairs=(Notice("file_chosen", f"Read {quoted(member, 80)} from the archive."), *table.repairs)
    )


def _unpacked_table(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    if data.startswith(ZIP_MARK):
        return find_table(workbook_rows(data, options, limits), options)
    if options.sheet:
        raise InputError(
            f"sheet is {quoted(options.sheet)}, and the file holds no such sheet or file; leave it out",
            "invalid_option",
        )
    if data.startswith(b"\x93NUMPY"):
        return _npy_table(data, options, limits)
    if data.startswith(b"PAR1") and b"\0" in data:
        return parquet_table(data, options, limits)
    if other := next((name for mark, name in _OTHER_FORMATS.items() if data.startswith(mark)), None):
        raise InputError(f"the file is {other}; save it as CSV, xlsx or Parquet", "unreadable_file")
    data = as_utf8(data, options.encoding)
    if (table := clean_table(data, options, limits)) is not None:
        return table
    text = to_text(data)
    del data
    if (table := prometheus_table(text, options, limits)) is not None:
        return table
    return find_table(text_rows(text, options, limits), options)


def _npy_table(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    file = io.BytesIO(data)
    npy = np.lib.format
    try:
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = header(file)
        check_cells(math.prod(shape), limits)
        check_unpacked(math.prod(shape) * dtype.itemsize, limits)
        return array_table(np.load(io.BytesIO(data), allow_pickle=False), options, limits)
    except InputError:
        raise
    except Exception as error:  # NumPy passes on whatever Python's parser makes of a damaged header
        raise InputError(
            "the npy file is damaged, or holds Python objects; save an array of numbers", "unreadable_file"
        ) from error
