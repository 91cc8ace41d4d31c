"""From a request's bytes to checked input. The parsing runs off the event loop: a body may be large."""

import asyncio
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NoReturn, TypeVar

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import QueryParams

from rbfcast.data.json_limits import check_json
from rbfcast.data.reading import read_file, read_values
from rbfcast.data.series import Series, too_long
from rbfcast.errors import InputError, quoted
from rbfcast.fitting import check, check_cost
from rbfcast.options import Limits, ReadOptions, check_text, parse_options
from rbfcast.persistence import dump_series
from rbfcast_service.schemas import Fields, FitControls, PredictQuery
from rbfcast_service.store.models import Submission
from rbfcast_service.text import texts

Checked = TypeVar("Checked", bound=Fields)


@dataclass(frozen=True)
class Values:
    """The data of a JSON body, not yet checked."""

    series: Any
    timestamps: Any

    def read(self, options: ReadOptions, limits: Limits) -> Series:
        return read_values(*self.lists(), options, limits)

    def lists(self) -> tuple[list[Any], list[Any] | None]:
        if self.series is None:
            raise InputError('series is required: send {"series": [1.5, 2.0, ...]}, oldest first')
        for name, value in (("series", self.series), ("timestamps", self.timestamps)):
            if value is not None and not isinstance(value, list):
                raise InputError(f"{name} is {quoted(value)}; it should be a list, oldest first")
        return self.series, self.timestamps


@dataclass(frozen=True)
class File:
    data: bytes
    media_type: str = ""

    def read(self, options: ReadOptions, limits: Limits) -> Series:
        if not self.data:
            raise InputError("the data is empty; send a JSON body, or a file as in -F file=@data.csv")
        try:
            return read_file(self.data, options, limits)
        except InputError as error:
            if self.media_type == "application/x-www-form-urlencoded" and not re.search(rb"\n|^\s*\{", self.data):
                raise InputError(f"{error} (curl's -d drops line ends; use --data-binary @FILE)") from error
            raise


async def read_fit(request: Request, limits: Limits) -> tuple[Submission, float]:
    """The fit that is asked for, and how long to wait for it."""
    query = _grouped(request.query_params.multi_items())
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    source: Values | File
    if media_type == "application/json" and not re.match(rb"\s*\[\s*\{", await request.body()):  # records are a file
        source, body = await _read_json(request, limits)
    elif media_type == "multipart/form-data":
        source, body = await _read_form(request)
    else:
        source, body = File(await request.body(), media_type), {}
    fields = _merged(query, body)
    controls = _validated(FitControls, {key: fields.pop(key) for key in FitControls.model_fields if key in fields})
    fit_options, read_options = parse_options(fields)

    def prepare() -> Submission:
        series = source.read(read_options, limits)
        check(series, fit_options)
        check_cost(series, fit_options, limits)
        options = fit_options.given() | read_options.model_dump(mode="json", exclude_defaults=True)
        summary = series.summary()
        for name, part in (options | summary).items():  # All that is listed with the model, a file's headers too.
            for text in texts(part):
                check_text(f"the {name}", text, "invalid_input")
        return Submission(controls.name, options, summary, dump_series(series))

    return await asyncio.to_thread(prepare), controls.wait


def idempotency(key: str | None, submission: Submission) -> tuple[str, str] | None:
    """The key, and a fingerprint of what was asked: not of the bytes, as a form's boundary changes on each retry."""
    if key is None:
        return None
    asked = json.dumps([submission.name, submission.options], sort_keys=True).encode()
    return key, hashlib.sha256(asked + submission.series).hexdigest()


@lru_cache(maxsize=256)
def read_predict_query(query: bytes) -> PredictQuery:
    """Clients repeat their queries, and checking one costs as much as the rest of a warm request."""
    return _validated(PredictQuery, _grouped(QueryParams(query).multi_items()))


async def read_predict(request: Request, limits: Limits) -> tuple[PredictQuery, Values | None]:
    """What to forecast, and the new history if there is one."""
    values, body = await _read_json(request, limits)
    query = _validated(PredictQuery, _merged(_grouped(request.query_params.multi_items()), body))
    return query, None if values.series is None and values.timestamps is None else values


async def _read_json(request: Request, limits: Limits) -> tuple[Values, dict[str, Any]]:
    fields = await asyncio.to_thread(_parse_object, await request.body(), limits)
    values = Values(fields.pop("series", None), fields.pop("timestamps", None))
    return values, fields


async def _read_form(request: Request) -> tuple[File, dict[str, Any]]:
    async with request.form(max_files=2, max_fields=200) as form:
        uploads = form.getlist("file")
        others = [(key, value) for key, value in form.multi_items() if key != "file"]
        misplaced = [key for key, value in others if not isinstance(value, str)]
        if misplaced:
            raise InputError(f"the form has a file in {quoted(misplaced[0])}; the field must be named 'file'")
        if len(uploads) != 1:
            raise InputError(f"the form has {len(uploads)} fields named 'file'; send one, as in -F file=@data.csv")
        if isinstance(uploads[0], str):
            raise InputError(f"file is the text {quoted(uploads[0])}, not an upload; mind the @ in -F file=@data.csv")
        return File(await uploads[0].read()), _grouped(others)


def _parse_object(body: bytes, limits: Limits) -> dict[str, Any]:
    if (items := body.count(b",")) > 2 * limits.points + 1000:  # values and their timestamps
        raise too_long(items, limits, "the body's items")
    check_json(body, limits)
    try:
        document = json.loads(body, parse_constant=_refuse_constant, object_pairs_hook=_unique_keys)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise InputError(f'the body is {quoted(document)}; it should be an object, as in {{"series": [...]}}')
    return document


def _refuse_constant(literal: str) -> NoReturn:
    raise InputError(f"the body holds {literal}, which is not a JSON number; write null for a missing value")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"the body gives {quoted(key)} twice; keep one")
        fields[key] = value
    return fields


def _grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A key's value, or the list of them if it is repeated."""
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in groups.items()}


def _merged(query: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
    for key in query.keys() & body.keys():
        if body[key] is not None and str(query[key]) != str(body[key]):
            raise InputError(
                f"{key} is {quoted(query[key])} in the query but {quoted(body[key])} in the body; keep one"
            )
    return body | query


def _validated(kind: type[Checked], fields: dict[str, Any]) -> Checked:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error
