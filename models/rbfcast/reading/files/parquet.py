"""The table of a Parquet file, read within the limit on unpacked size."""

import io
from typing import Any

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.checks import check_size, check_unpacked
from rbfcast.reading.frames import frame_table
from rbfcast.reading.table import Table

_DELTA_TEXT_ENCODINGS = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"}


def parquet_table(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    """Return the table of a Parquet file, without its columns of lists."""
    from pyarrow import parquet

    try:
        metadata = parquet.read_metadata(io.BytesIO(data))
        groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
        fields = [metadata.schema.column(n) for n in range(metadata.num_columns)]
        rows = sum(group.num_rows for group in groups)
        check_size(rows, len(fields), limits)
        check_unpacked(sum(group.total_byte_size for group in groups), limits)
        check_unpacked(rows * sum(max(field.length, 0) for field in fields), limits)
        # Lists are left out and texts stay a dictionary: either could unpack to any size.
        flat_paths = [field.path for field in fields if not field.max_repetition_level]
        # Arrow cannot keep delta-encoded text as a dictionary, so that is measured first.
        chunks = [group.column(n) for group in groups for n in range(len(fields))]
        deltas = [
            chunk
            for chunk in chunks
            if chunk.path_in_schema in flat_paths and _DELTA_TEXT_ENCODINGS & {*chunk.encodings}
        ]
        delta_paths = {chunk.path_in_schema for chunk in deltas}
        # Without pre_buffer, no thread of Arrow's holds Python's bytes, which could abort the process as it exits.
        file = parquet.ParquetFile(
            io.BytesIO(data), read_dictionary=sorted({*flat_paths} - delta_paths), pre_buffer=False
        )
        if deltas:
            _check_decoded_size(file, deltas, limits)
        return frame_table(file.read(flat_paths, use_threads=False).to_pandas(use_threads=False), options, limits)
    except InputError:
        raise
    except Exception as error:  # from Arrow, or from pandas' reading of its own notes in the file
        raise InputError("the Parquet file is damaged or cut short; save it again", "unreadable_file") from error


def _check_decoded_size(file: Any, chunks: list[Any], limits: Limits) -> None:
    """Decode these column chunks in batches that fit the limit even if each row repeats a whole chunk."""
    paths = sorted({chunk.path_in_schema for chunk in chunks})
    longest_row = len(paths) * max(1, *(chunk.total_uncompressed_size for chunk in chunks))
    batch_rows = max(limits.unpacked_bytes // longest_row, 1)
    size = 0
    for batch in file.iter_batches(batch_rows, columns=paths, use_threads=False):
        size += batch.get_total_buffer_size()
        check_unpacked(size, limits)
