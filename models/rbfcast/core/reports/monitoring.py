"""What is answered of readings and anomalies: plain dicts, typed once for the library and for OpenAPI."""

from typing import NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from rbfcast.core.reports.fit import NoticeFields

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)


@with_config(_DESCRIBED)
class Anomaly(TypedDict):
    """An event. Positions count from 0 over the training series and its observations."""

    start: int
    end: int
    """Included."""
    timestamp: str | None
    """Of the start."""
    score: float
    """Its highest. A score of s comes by chance once in 10^s readings."""


@with_config(_DESCRIBED)
class TargetExpected(TypedDict):
    name: str
    expected: list[float | None]


@with_config(_DESCRIBED)
class Observed(TypedDict):
    """Each list has an entry for each reading, in the order sent."""

    points: int
    """The series' new length."""
    positions: list[int]
    expected: list[float | None]
    """The one-step forecast, from earlier values alone."""
    scores: list[float | None]
    """`null` for a gap."""
    anomalies: list[Anomaly]
    """Those that these readings began or extended."""
    stale: bool
    """Whether live errors have outgrown the backtest's for some time, or a steady level has drifted."""
    corrected: int
    """How many stored values these readings replaced."""
    skipped: int
    """How many steps they left as gaps."""
    warnings: list[NoticeFields]
    """Every repair and assumption, and what was replaced or skipped."""
    variables: NotRequired[list[TargetExpected]]
    """Each target's, where there are several."""


@with_config(_DESCRIBED)
class TakenBack(TypedDict):
    points: int
    """The series' new length, or that of all a panel's series together."""
    removed: int
    """How many steps had readings that are now gone."""
    warnings: list[NoticeFields]


@with_config(_DESCRIBED)
class Anomalies(TypedDict):
    start: int
    """The first position that was looked at."""
    end: int
    """That after the last."""
    anomalies: list[Anomaly]
    """Those that reach into these positions, oldest first."""
    scores: list[float | None] | None
    """If asked for: one for each position from `start`, and `null` where there is none."""
