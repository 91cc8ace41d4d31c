"""From a text file's bytes to its text."""

from typing import Self

from rbfcast.core.errors import InputError
from rbfcast.core.libraries import chardet

# With ASCII among them, a plain file is spared the loading of language models.
_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 gb18030".split()  # noqa: SIM905

_ASCII_EXAMINED = 200_000  # bytes of a file in which no later one could show another encoding


class EncodedFile(bytes):
    """A file's content with the encoding that its sender declared, which overrules that of a model's first file."""

    encoding: str

    @classmethod
    def of(cls, data: bytes, encoding: str) -> Self:
        """Return the data marked with its encoding."""
        file = cls(data)
        file.encoding = encoding
        return file


def decode_text(data: bytes, encoding: str | None) -> str:
    """Return the text in this encoding, or else in the one that the whole file suggests. No byte is replaced."""
    examined = _ASCII_EXAMINED if data.isascii() and b"\0" not in data else len(data) + 1
    encoding = encoding or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=examined)["encoding"]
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
    return text.lstrip("\ufeff")


def _not_text_error(line: int, fault: str) -> InputError:
    return InputError(
        f"the file is not text or another known format, as line {line:,} holds {fault}; save it as CSV",
        "unreadable_file",
    )
