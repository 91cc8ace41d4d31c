"""How a model has done on its observations: plain dicts, typed once for the library and for OpenAPI."""

from typing import NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)

USUAL_LEVELS = (80.0, 95.0)
MAX_PERIODS = 1000
MAX_SUMMED_SERIES = 1000  # of a panel whose accuracy is given as a whole


@with_config(_DESCRIBED)
class LiveCoverage(TypedDict):
    level: float
    """The percent that the interval should hold."""
    covered: float | None
    """The percent that it held."""


@with_config(_DESCRIBED)
class LiveErrors(TypedDict):
    """The one-step errors of some readings. With no readings, they are `null`."""

    readings: int
    mae: float | None
    rmse: float | None
    bias: float | None
    """The mean of the forecast less the reading."""
    naive_mae: float | None
    """Of repeating the value `naive_period` steps back."""
    versus_naive: float | None
    """The error over naive's, on the readings that have both; `null` where naive is exact."""
    coverage: list[LiveCoverage]


@with_config(_DESCRIBED)
class LivePeriod(LiveErrors):
    start: int
    """The first position."""
    end: int
    """That after the last."""
    timestamp: str | None
    """Of the start."""


@with_config(_DESCRIBED)
class FirstStepBacktest(TypedDict):
    """The backtest's errors one step ahead. Those of a pooled series are its panel's, at its own scale."""

    mae: float
    naive_mae: float
    naive_period: int


@with_config(_DESCRIBED)
class TargetLiveAccuracy(TypedDict):
    variable: str | None
    backtest: FirstStepBacktest
    live: LiveErrors
    periods: list[LivePeriod]
    """Oldest first."""


@with_config(_DESCRIBED)
class LiveAccuracy(TargetLiveAccuracy):
    start: int
    """The first position that was looked at."""
    end: int
    """That after the last."""
    stale: bool
    variables: NotRequired[list[TargetLiveAccuracy]]
    """Each target's, where there are several. The fields beside this are the first's."""


@with_config(_DESCRIBED)
class ItemLiveAccuracy(TypedDict):
    """One series, in its own units."""

    id: str
    stale: bool
    backtest: FirstStepBacktest
    live: LiveErrors


@with_config(_DESCRIBED)
class PanelLiveAccuracy(TypedDict):
    """The first target of all series together, with errors in units of each one's mean change from step to step."""

    backtest: FirstStepBacktest
    live: LiveErrors
    items: list[ItemLiveAccuracy]
    """The series that have readings, the worst beside its backtest first."""
