"""Parsing a JSON body strictly, and within the limits on its size."""

import json
import re
from contextlib import suppress
from typing import Any, NoReturn

from pydantic_core import from_json

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options import Limits

_KEY_END = re.compile(rb'"\s*:')  # Every key ends so. A match within a string only costs the slower parser's time.


def parse_object(body: bytes, limits: Limits) -> dict[str, Any]:
    """Return a body's JSON object. One that is too large or too deep is refused before it is parsed."""
    from rbfcast.reading.checks import check_cells, too_long_error
    from rbfcast.reading.files.json_limits import check_json

    items = body.count(b",")
    if re.search(rb'"(series|future)"\s*:\s*\{', body):
        check_cells(items, limits)
    elif items > 2 * limits.points + 1000:  # values and their timestamps
        raise too_long_error(items, limits, "the body's items")
    check_json(body, limits)
    return decode_object(body)


def decode_object(body: bytes) -> dict[str, Any]:
    """Return a small body's JSON object. NaN and a repeated key are refused."""
    with suppress(ValueError):
        document = from_json(body, allow_inf_nan=False)  # six times as fast on numbers, but blind to a repeated key
        if isinstance(document, dict) and _key_count(document) == len(_KEY_END.findall(body)):
            return document
    try:
        document = json.loads(body, parse_constant=_refuse_constant, object_pairs_hook=_unique_keys)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"the body is not valid JSON: {error}") from error
    if not isinstance(document, dict):
        raise InputError(f'the body is {quoted(document)}; it should be an object, as in {{"series": [...]}}')
    return document


def _key_count(document: dict[str, Any]) -> int:
    """Return the number of keys in an object and in the objects that are its values."""
    return len(document) + sum(len(value) for value in document.values() if isinstance(value, dict))


def _refuse_constant(literal: str) -> NoReturn:
    raise InputError(f"the body holds {literal}, which is not a JSON number; write null for a missing value")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"the body gives {quoted(key)} twice; keep one")
        fields[key] = value
    return fields
