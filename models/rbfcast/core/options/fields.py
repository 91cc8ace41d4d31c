"""The kinds of value that options take. Each may come as JSON or as the text of a query."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, WithJsonSchema

from rbfcast.core.options.limits import MAX_POINTS, MAX_VARIABLES


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _split_numbers(value: Any) -> object:
    """Return a list from one value, several, or text such as "24,168"; empty text and "[]" mean none."""
    if value is None:
        return None
    items = list(value) if isinstance(value, list | tuple) else [value]
    parts = [item.strip("[] ").replace(",", " ").split() if isinstance(item, str) else [item] for item in items]
    return [part for group in parts for part in group]


def _as_texts(value: Any) -> object:
    if value is None:
        return None
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, Real) else item for item in items]


def _label(value: object) -> object:
    return str(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


def _names(value: Any) -> object:
    """Return a list from one name or position, or several; "[]" means none. A comma may be part of a name."""
    items = value.tolist() if hasattr(value, "tolist") else value  # such as a frame's columns
    items = items if isinstance(items, list | tuple) else [items]
    if len(items) > MAX_VARIABLES:
        raise ValueError(f"should name at most {MAX_VARIABLES} variables")
    return None if value is None else [_label(item) for item in items if item not in ("", "[]")]


def _name_or_list(names: tuple[str, ...]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def as_names(stored: str | Sequence[str] | None) -> tuple[str, ...]:
    """Return the names in a `NameOrNames`, which is stored as text where it has just one."""
    return (stored,) if isinstance(stored, str) else tuple(stored or ())


NOT_BOOLEAN = BeforeValidator(_not_boolean)
Whole = Annotated[int | None, NOT_BOOLEAN]
Number = Annotated[float | None, NOT_BOOLEAN]
Period = Annotated[float, Field(ge=2, le=MAX_POINTS), NOT_BOOLEAN]
Label = Annotated[str | None, BeforeValidator(_label)]
Periods = Annotated[tuple[Period, ...] | None, BeforeValidator(_split_numbers)]
Markers = Annotated[tuple[str, ...] | None, BeforeValidator(_as_texts)]
_LIST = {"type": "array", "items": {"type": "string"}, "maxItems": MAX_VARIABLES}
Names = Annotated[tuple[str, ...] | None, BeforeValidator(_names), WithJsonSchema({"anyOf": [_LIST, {"type": "null"}]})]
NameOrNames = Annotated[
    Names,
    PlainSerializer(_name_or_list, when_used="json-unless-none"),
    WithJsonSchema({"anyOf": [{"type": "string"}, _LIST, {"type": "null"}]}),
]


class Options(BaseModel):
    """The base class of option sets: immutable, with no unknown names and no infinite or NaN values."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
