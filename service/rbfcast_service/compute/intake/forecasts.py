"""Reading a request for a forecast, with any history and future that it brings."""

import asyncio
import re
from contextlib import suppress
from typing import Any, Literal

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits
from rbfcast_service.compute.intake.bodies import File, read_form, split_values
from rbfcast_service.compute.intake.fields import merged, of_query, validated
from rbfcast_service.compute.intake.json_bodies import decode_object, parse_object
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.schemas.models import PredictQuery

Given = Literal["history", "future"] | None  # "history" may come with a future


def read_predict(raw_request: RawRequest, limits: Limits) -> tuple[PredictQuery, Given]:
    """Return a forecast request's options, and whether its body has history or a future."""
    return _predict_query(raw_request.query, _predict_fields(raw_request, limits))


def glance_at_predict(raw_request: RawRequest) -> tuple[PredictQuery, Given] | None:
    """A quick `read_predict` of a small and valid JSON body, or else None. The forecast checks any data in full."""
    if raw_request.charset in (None, "utf-8") and raw_request.media_type != "multipart/form-data":
        with suppress(InputError, RecursionError):
            return _predict_query(raw_request.query, decode_object(raw_request.body))
    return None


def forecast_data(raw_request: RawRequest | None, limits: Limits) -> tuple[Any, Any, Any]:
    """The series, its timestamps and the future, as the library takes them. Text would be taken for a file's path."""
    values, fields = split_values({} if raw_request is None else _predict_fields(raw_request, limits))
    if not isinstance(future := fields.get("future"), dict | bytes | None):
        raise InputError(f'future is {quoted(future)}; it should be an object of lists, as in {{"valve": [0.2, 0.4]}}')
    if isinstance(values.series, bytes | None) and values.timestamps is None:
        return values.series, None, future
    return *values.lists(), future


def _predict_fields(raw_request: RawRequest, limits: Limits) -> dict[str, Any]:
    """Return a forecast request's fields as those of a JSON body. Data files stand in for `series` and `future`."""
    raw_request = raw_request.unpacked(limits)
    if raw_request.media_type == "multipart/form-data":
        files, fields = asyncio.run(read_form(raw_request, "file", "future"))
        return fields | {"series" if name == "file" else name: file.content() for name, file in files.items()}
    if raw_request.media_type == "application/json" or re.match(rb"\s*(\{|$)", raw_request.body):
        return parse_object(raw_request.json_body(), limits)
    return {"series": File(raw_request.body, charset=raw_request.charset).content()}


def _predict_query(query: bytes, document: dict[str, Any]) -> tuple[PredictQuery, Given]:
    values, fields = split_values(document)
    given: Given = None if fields.pop("future", None) is None else "future"
    given = given if values.series is None and values.timestamps is None else "history"
    return validated(PredictQuery, merged(of_query(query), fields)), given
