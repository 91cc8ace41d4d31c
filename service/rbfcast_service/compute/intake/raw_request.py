"""A request as plain data, with its media type, its charset and its compression."""

from dataclasses import dataclass, replace
from email.message import Message
from typing import Any

from rbfcast.core.options import Limits, parse_options


@dataclass(frozen=True)
class RawRequest:
    """A request as it came."""

    query: bytes
    content_type: str
    body: bytes

    @property
    def media_type(self) -> str:
        return self.content_type.partition(";")[0].strip().lower()

    @property
    def charset(self) -> str | None:
        return charset_of(self.content_type)

    def unpacked(self, limits: Limits) -> "RawRequest":
        """Return the request with a gzipped body unpacked. Its content shows that, with Content-Encoding or without."""
        if not self.body.startswith(b"\x1f\x8b"):
            return self
        from rbfcast.reading.files.archives import gunzip

        return replace(self, body=gunzip(self.body, limits))

    def json_body(self) -> bytes:
        """Return the body in an encoding that JSON allows."""
        if self.charset is None or self.charset.startswith("utf"):
            return self.body
        from rbfcast.reading.files.text import as_utf8

        return as_utf8(self.body, checked_encoding(self.charset))


def with_charset(fields: dict[str, Any], charset: str | None) -> dict[str, Any]:
    """Return the options, with a file's charset as `encoding` unless they give one."""
    return fields if charset is None else {"encoding": charset} | fields


def charset_of(content_type: str) -> str | None:
    """Return the charset that a Content-Type names, if any."""
    if "charset" not in content_type.lower():
        return None
    header = Message()
    header["content-type"] = content_type
    charset = header.get_content_charset()
    return None if charset in ("", "binary", "unknown-8bit") else charset  # as file(1) says where it knows none


def checked_encoding(charset: str) -> str:
    """Return the charset, or raise an `InputError` if no such encoding is known."""
    parse_options({"encoding": charset})
    return charset
