"""What is answered of the series of a panel: plain dicts, typed once for the library and for OpenAPI."""

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from rbfcast.core.reports.fit import NoticeFields
from rbfcast.core.reports.monitoring import Anomalies, Observed

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)


class Failure(TypedDict):
    code: str
    message: str


@with_config(_DESCRIBED)
class Item(TypedDict):
    """One series."""

    id: str
    keys: dict[str, str]
    """Its value in each id column."""
    points: int
    """With its observations."""
    start: str | None
    end: str | None
    own_networks: bool
    """Whether it was fitted as it would have been alone."""
    versus_naive: float | None
    """Its error in its own backtest, over that of repeating the last value or season; null if it is too short."""
    repairs: list[NoticeFields]
    error: Failure | None
    """Why it has no forecast."""


class ItemObserved(Observed):
    id: str


@with_config(_DESCRIBED)
class PanelObserved(TypedDict):
    points: int
    """Of all the series together."""
    stale: bool
    """Whether any is."""
    corrected: int
    skipped: int
    warnings: list[NoticeFields]
    """The table's repairs, and which series have warnings of their own."""
    items: list[ItemObserved]
    """The series that were given readings."""


class ItemAnomalies(Anomalies):
    id: str


class PanelAnomalies(TypedDict):
    items: list[ItemAnomalies]
