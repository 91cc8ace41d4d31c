"""The keys of a panel's series: its value in each id column. An id spells them out, so they are stored as the id."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from rbfcast.core.options.fields import as_names

_KEY = re.compile(r"(?:\\.|[^/\\])+")
_ESCAPED = re.compile(r"\\(.)")


def key_names(reading: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the names of a panel's id columns, from the record of how it was read."""
    return as_names(reading.get("id_column"))


def joined_id(values: Sequence[str]) -> str:
    """Return the id of these keys. Of several, a slash or a backslash within one gets a backslash before it."""
    if len(values) == 1:
        return values[0]
    return "/".join(value.replace("\\", "\\\\").replace("/", "\\/") for value in values)


def split_id(id: str) -> tuple[str, ...]:
    """Return the keys in an id that was joined from several."""
    if "\\" not in id:
        return tuple(id.split("/"))
    return tuple(_ESCAPED.sub(r"\1", value) for value in _KEY.findall(id))


def caseless(id: str) -> str:
    """Return an id in a form that is the same whatever its case and its Unicode form."""
    return unicodedata.normalize("NFC", id).casefold()


def keys_of(id: str, names: Sequence[str]) -> dict[str, str]:
    """Return a series' value in each of the id columns with these names."""
    if len(names) == 1:
        return {names[0]: id}
    return dict(zip(names, split_id(id), strict=False))
