"""A request's named fields, whether from its query, its form or its JSON."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError

from rbfcast.core.errors import InputError, quoted
from rbfcast_service.schemas.models import Fields

Checked = TypeVar("Checked", bound=Fields)


def of_query(query: bytes) -> dict[str, Any]:
    """Return the fields of a query string."""
    return grouped(parse_qsl(query.decode("latin-1"), keep_blank_values=True))


def grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return each key's value, or the list of its values if it is repeated."""
    groups: dict[str, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in groups.items()}


def merged(query: dict[str, Any], body: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the query and the body together. Refuse one that differs between them."""
    for key in query.keys() & body.keys():
        if body[key] is not None and str(query[key]) != str(body[key]):
            raise InputError(
                f"{key} is {quoted(query[key])} in the query but {quoted(body[key])} in the body; keep one"
            )
    return body | query


def validated(kind: type[Checked], fields: dict[str, Any]) -> Checked:
    """Return the fields as this request model, or raise an `InputError` that says what is wrong."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise InputError(explain(error.errors()), "invalid_request") from None


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Return the first five of pydantic's validation errors as one plain message."""
    sentences = []
    for fault in faults[:5]:
        field = [part for part in fault["loc"] if isinstance(part, str)][-1:] or ["the request"]
        if fault["type"] == "missing":
            sentences.append(f"{field[0]} is required")
        elif fault["type"] == "extra_forbidden":
            sentences.append(f"{quoted(field[0])} is not a field of this request; /docs lists them")
        elif fault["type"] == "string_pattern_mismatch":
            sentences.append(f"{field[0]} is {quoted(fault['input'])}: it should hold no control characters")
        else:
            rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            sentences.append(f"{field[0]} is {quoted(fault['input'])}: {rule}")
    return "; ".join(sentences)
