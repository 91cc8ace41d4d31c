"""Small objects as bytes, without a file's container, for where thousands are read in one request.

A record is a line of JSON, with the format's number, the manifest and the size of each array, and then the arrays.
Whoever stores one adds a checksum.
"""

import json
from typing import Any

from rbfcast.core.errors import ModelFileError
from rbfcast.forecasting.persistence import format_3
from rbfcast.forecasting.persistence.container import Arrays

_FORMAT = 3


def dump_record(value: Any) -> bytes:
    """Return the bytes of anything that the newest format can hold."""
    arrays = Arrays([])
    return join_record(format_3.encode(value, arrays), arrays)


def load_record(data: bytes) -> Any:
    """Return what `dump_record` was given."""
    return format_3.decode(*split_record(data))


def join_record(manifest: Any, arrays: Arrays) -> bytes:
    """Return the bytes of a manifest and its arrays."""
    line = json.dumps([_FORMAT, manifest, [*map(len, arrays.contents)]], separators=(",", ":"))
    return b"".join([line.encode(), b"\n", *arrays.contents])


def split_record(data: bytes) -> tuple[Any, Arrays]:
    """Return what `join_record` was given."""
    start = data.index(b"\n") + 1
    version, manifest, sizes = json.loads(data[:start].decode())
    if version > _FORMAT:
        raise ModelFileError(f"a newer rbfcast stored this series, in format {version}; upgrade", "unsupported_format")
    contents = []
    for size in sizes:
        contents.append(data[start : start + size])
        start += size
    return manifest, Arrays(contents)
