"""From a text file's bytes to its text in UTF-8."""

import codecs
from typing import Self

from rbfcast.core.errors import InputError
from rbfcast.core.libraries import chardet
from rbfcast.reading.values.packed_cells import to_bytes

_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030".split()  # noqa: SIM905


class EncodedFile(bytes):
    """A file's content with the encoding that its sender declared, which overrules that of a model's first file."""

    encoding: str

    @classmethod
    def of(cls, data: bytes, encoding: str) -> Self:
        """Return the data marked with its encoding."""
        file = cls(data)
        file.encoding = encoding
        return file


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """Return text of this encoding, or else of the one that the whole file suggests, in UTF-8. No byte is replaced."""
    if codecs.lookup(encoding or "utf-8").name == "utf-8" and data.isascii() and b"\0" not in data:
        return data
    encoding = encoding or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
    try:
        text = data.decode(encoding or "utf-8").rstrip("\0")  # loggers pad their files
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        if encoding is None:
            raise _not_text_error(line, "bytes that are no characters") from None
        raise InputError(
            f"line {line:,} is not {encoding} text; give the file's encoding, such as cp1252, as encoding or as the "
            "charset of its Content-Type, or save it as UTF-8",
            "unreadable_file",
        ) from None
    if "\0" in text:
        raise _not_text_error(text.count("\n", 0, text.index("\0")) + 1, "a NUL byte")
    return to_bytes(text.replace("\ufeff", ""))  # Files that were joined have a byte order mark each.


def _not_text_error(line: int, fault: str) -> InputError:
    return InputError(
        f"the file is not text or another known format, as line {line:,} holds {fault}; save it as CSV",
        "unreadable_file",
    )
