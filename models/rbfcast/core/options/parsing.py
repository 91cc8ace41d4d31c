"""Checking a user's flat options, and sorting them into those of fitting and of reading."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import ValidationError, WithJsonSchema

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options.fields import Options
from rbfcast.core.options.fitting import FitOptions
from rbfcast.core.options.limits import MAX_TEXT
from rbfcast.core.options.reading import ROLE_OPTIONS, ReadOptions


def given_schema(*kinds: type[Options]) -> dict[str, Any]:
    """Return a JSON schema of the options' types alone, as a stored option may lie outside a later release's limits."""

    def types(schema: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in schema:
            kinds = [types(variant) for variant in schema["anyOf"] if variant.get("type") != "null"]
            return kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        return {"type": schema["type"]} | ({"items": types(schema["items"])} if "items" in schema else {})

    fields = {name: field for kind in kinds for name, field in kind.model_json_schema()["properties"].items()}
    described = {name: types(field) | {"description": field["description"]} for name, field in fields.items()}
    return {"type": "object", "properties": described}


GivenOptions = Annotated[dict[str, Any], WithJsonSchema(given_schema(FitOptions, ReadOptions))]

_Kind = TypeVar("_Kind", bound=Options)


def parse_options(given: Mapping[str, Any]) -> tuple[FitOptions, ReadOptions]:
    """Check a user's flat options, whether JSON values or the strings of a query. None means left out."""
    known = [*FitOptions.model_fields, *ReadOptions.model_fields]
    for name in given:
        if name not in known:
            close = get_close_matches(name[:40], known, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"the options are {', '.join(known)}"
            raise InputError(f"unknown option {quoted(name)}; {remedy}", "unknown_option")
        _check_option_text(name, given[name])
    fit_options = validated(FitOptions, given)
    read_options = validated(ReadOptions, given)
    for name, value in read_options:  # Numbers may have become text.
        if value is not None:
            _check_option_text(name, value)
    if fit_options.season and (fit_options.width or fit_options.width_scale):
        name = "width" if fit_options.width else "width_scale"
        raise InputError(
            f"{name} asks for the papers' networks, which have no season; give only one of the two",
            "conflicting_options",
        )
    if fit_options.season and read_options.run_column:
        raise InputError(
            "runs share no clock, so they have no season; leave it out, as a cycle is learnt within each run",
            "conflicting_options",
        )
    return fit_options, read_options


def stored_options(stored: Mapping[str, Any]) -> FitOptions:
    """Return the fit options of a stored model, which a release that refused less may have accepted.

    The reading options have done their work by then, and are ignored.
    """
    return validated(FitOptions, stored)


def _check_option_text(name: str, value: object) -> None:
    """Check an option's text. Fifty names may well be longer than the limit, so each of those counts alone."""
    for text in value if name in ROLE_OPTIONS and isinstance(value, list | tuple) else [value]:
        check_text(name, text)


def check_text(name: str, value: object, code: str = "invalid_option") -> None:
    """Refuse text that is too long or is not valid Unicode, since it is stored and listed with the model.

    It is checked here and not in the option classes, which also read stored options.
    """
    items = value if isinstance(value, list | tuple) else [value]
    text = "".join([item for item in items if isinstance(item, str)])
    if len(text) > MAX_TEXT:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {MAX_TEXT:,}, so shorten it", code)
    if not text.isascii() and (half := re.search("[\ud800-\udfff]", text)):
        raise InputError(f"{name} holds {half[0]!r}, which is half of a character; send valid Unicode", code)


def validated(kind: type[_Kind], given: Mapping[str, Any]) -> _Kind:
    """Return the `given` options that belong to `kind`, or raise `InputError` for the first that is wrong."""
    relevant = {name: value for name, value in given.items() if name in kind.model_fields and value is not None}
    try:
        return kind.model_validate(relevant)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if not fault["loc"]:
            raise InputError(reason, "conflicting_options") from None
        message = f"{fault['loc'][0]} is {quoted(fault['input'])}; it {reason}"
        if not reason.startswith("should"):
            message = message.replace("; it ", ": ", 1)
        raise InputError(message, "invalid_option") from None
