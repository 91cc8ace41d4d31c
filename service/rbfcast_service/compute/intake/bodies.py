"""The data in a request's body, whether that is JSON, a form or a file."""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits, ReadOptions
from rbfcast_service.compute.intake.fields import grouped, merged, of_query, validated
from rbfcast_service.compute.intake.json_bodies import parse_object
from rbfcast_service.compute.intake.raw_request import RawRequest, charset_of, checked_encoding
from rbfcast_service.errors import MalformedBodyError
from rbfcast_service.schemas.models import Waiting

Read = TypeVar("Read")
Reader = Callable[[Any, Any, ReadOptions, Limits, int | None], Read]

# JSON that is a data file and no request: records, or an answer of Prometheus.
_JSON_FILE = re.compile(rb'\s*(\[\s*\{|\{\s*"(status"\s*:\s*"(success|error)"|resultType"|data"\s*:\s*\{\s*"result))')


@dataclass(frozen=True)
class Values:
    """The data of a JSON body, not yet checked."""

    series: Any
    timestamps: Any

    def read(self, read: "Reader[Read]", options: ReadOptions, limits: Limits, horizon: int | None) -> Read:
        return read(*self.lists(), options, limits, horizon)

    def lists(self) -> tuple[list[Any] | dict[str, Any], list[Any] | None]:
        """Return the series and its timestamps. Text is refused, as the library would take it for a file's path."""
        if self.series is None:
            raise InputError('series is required: send {"series": [1.5, 2.0, ...]}, oldest first')
        if not isinstance(self.series, list | dict):
            raise InputError(
                f"series is {quoted(self.series)}; it should be a list, oldest first, or an object of lists"
            )
        if not isinstance(self.timestamps, list | None):
            raise InputError(f"timestamps is {quoted(self.timestamps)}; it should be a list, oldest first")
        return self.series, self.timestamps


@dataclass(frozen=True)
class File:
    """An uploaded data file, not yet read."""

    data: bytes
    media_type: str = ""
    charset: str | None = None

    def content(self) -> bytes:
        """Return the file for a model that is already fitted, with its charset if it has one."""
        from rbfcast.reading.files.text import EncodedFile

        self._check_filled()
        if self.charset is None:
            return self.data
        return EncodedFile.of(self.data, checked_encoding(self.charset))

    def _check_filled(self) -> None:
        if not self.data:
            raise InputError("the data is empty; send a JSON body, or a file as in -F file=@data.csv")

    def read(self, read: "Reader[Read]", options: ReadOptions, limits: Limits, horizon: int | None) -> Read:
        self._check_filled()
        try:
            return read(self.data, None, options, limits, horizon)
        except InputError as error:
            if self.media_type == "application/x-www-form-urlencoded" and not re.search(rb"\n|^\s*\{", self.data):
                raise InputError(f"{error} (curl's -d drops line ends; use --data-binary @FILE)") from error
            raise


def data_and_fields(raw_request: RawRequest, limits: Limits) -> tuple[Values | File, dict[str, Any]]:
    """Return a request's data, and every other field of its body and its query."""
    raw_request = raw_request.unpacked(limits)
    media_type = raw_request.media_type
    source: Values | File
    if media_type == "application/json" and not _JSON_FILE.match(raw_request.body):
        source, body = split_values(parse_object(raw_request.json_body(), limits))
    elif media_type == "multipart/form-data":
        files, body = asyncio.run(read_form(raw_request, "file"))
        if "file" not in files:
            raise InputError("the form has 0 fields named 'file'; send one, as in -F file=@data.csv")
        source = files["file"]
    else:
        source, body = File(raw_request.body, media_type, raw_request.charset), {}
    return source, merged(of_query(raw_request.query), body)


def observations_in(raw_request: RawRequest, limits: Limits) -> tuple[Any, Any]:
    """Return a request's readings and their timestamps, as the library takes them."""
    source, fields = data_and_fields(raw_request, limits)
    validated(Waiting, fields)
    if isinstance(source, File):
        return source.content(), None
    is_scalar = isinstance(source.series, int | float)
    times = [source.timestamps] if isinstance(source.timestamps, str | int | float) else source.timestamps
    return Values([source.series] if is_scalar else source.series, times).lists()


def split_values(fields: dict[str, Any]) -> tuple[Values, dict[str, Any]]:
    """Take the series and its timestamps out of a JSON body's fields, and return both parts."""
    return Values(fields.pop("series", None), fields.pop("timestamps", None)), fields


async def read_form(raw_request: RawRequest, *names: str) -> tuple[dict[str, File], dict[str, Any]]:
    """Return a multipart form's files of these names, and its other fields."""

    async def whole() -> AsyncGenerator[bytes, None]:
        yield raw_request.body

    parser = MultiPartParser(Headers({"content-type": raw_request.content_type}), whole(), max_files=2, max_fields=200)
    parser.spool_max_size = 0  # Never to a temporary file: the disk may be full or read-only.
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise MalformedBodyError(f"the form is malformed: {error.message}") from None
    others = [(key, value) for key, value in form.multi_items() if key not in names]
    files = {}
    if misplaced := [key for key, value in others if not isinstance(value, str)]:
        raise InputError(f"the form has a file in {quoted(misplaced[0])}; the field must be named 'file'")
    for name in names:
        if len(uploads := form.getlist(name)) > 1:
            raise InputError(f"the form has {len(uploads)} fields named {name!r}; send one, as in -F {name}=@data.csv")
        for upload in uploads:
            if isinstance(upload, str):
                raise InputError(
                    f"{name} is the text {quoted(upload)}, not an upload; mind the @ in -F {name}=@data.csv"
                )
            with upload.file as file:
                files[name] = File(file.read(), charset=charset_of(upload.content_type or ""))
    return files, grouped(others)
