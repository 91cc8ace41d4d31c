"""What a look at a table finds. These are plain dicts, typed once for the library and for OpenAPI."""

from typing import Any, Literal

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)

ColumnRole = Literal["target", "covariate", "input", "time", "id", "run"]


@with_config(_DESCRIBED)
class PreviewColumn(TypedDict):
    name: str | None
    reference: str
    """What names it in an option: its header if that is unique, or else its position from 1."""
    kind: Literal["number", "date", "clock", "text", "empty"]
    role: ColumnRole | None
    """What a fit with these options would take it for."""
    cells: list[str]
    """Those of the rows that are shown."""


@with_config(_DESCRIBED)
class Question(TypedDict):
    """The refusal that a fit would get, as in a problem document."""

    code: str
    detail: str
    choices: list[dict[str, Any]]


@with_config(_DESCRIBED)
class Preview(TypedDict):
    """A table's columns, with its first and last rows."""

    rows: int
    shown: list[int]
    """The rows that `cells` are from, counted from 0."""
    columns: list[PreviewColumn]
    more_columns: int
    """Those that are left out."""
    unfolded: bool
    """Whether it has a column for each month or the like, and is shown as the one series that this makes."""
    question: Question | None
    """Why the roles could not be settled."""
