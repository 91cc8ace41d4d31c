"""What a user's own backtest found. These are plain dicts, typed once for the library and for OpenAPI."""

from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, WithJsonSchema, with_config
from typing_extensions import TypedDict

from rbfcast.core.reports.fit import NoticeFields

_DOCUMENTED = with_config(ConfigDict(use_attribute_docstrings=True))


def _column(description: str, *types: str) -> dict[str, Any]:
    return {"type": "array", "items": {"type": list(types)}, "description": description}


_COLUMNS = {
    "id": _column("The series, where the table had many.", "string"),
    "cutoff": _column("The last step that was seen: ISO 8601, or a position from 0.", "string", "integer"),
    "ds": _column("The step that is forecast.", "string", "integer"),
    "variable": _column("Where there are several targets.", "string"),
    "y": _column("The true value; null for a gap.", "number", "null"),
    "forecast": _column("As `/predict` would have answered at the cutoff.", "number"),
    "compare": _column("Your own forecast, where `compare` named a column.", "number", "null"),
}
Table = Annotated[
    dict[str, list[Any]],
    WithJsonSchema(
        {
            "type": "object",
            "properties": _COLUMNS,
            "required": ["cutoff", "ds", "y", "forecast"],
            "additionalProperties": _column("The bounds of each level, such as `lower_80` and `upper_80`.", "number"),
        }
    ),
]


@_DOCUMENTED
class Coverage(TypedDict):
    level: int | float
    percent: float | None
    """Of the true values that lay within the bounds."""


@_DOCUMENTED
class ComparedScores(TypedDict):
    """Of the forecast in the column `compare`, on the rows that have it and a true value."""

    count: int
    mae: float | None
    wape: float | None
    bias: float | None
    model_wape: float | None
    """The model's on those same rows."""


@_DOCUMENTED
class Scores(TypedDict):
    """Errors in the series' units; null where every true value is a gap."""

    count: int
    """The true values that were scored."""
    mae: float | None
    rmse: float | None
    naive_mae: float | None
    """Of the last value before the cutoff."""
    seasonal_naive_mae: float | None
    """Of the last value at the same place in the period."""
    seasonal_mean_mae: float | None
    """Of the mean of all values at that place before the cutoff."""
    wape: NotRequired[float | None]
    """The sum of the absolute errors over that of the absolute true values: 0.2 is 20%. Null if those are all 0."""
    bias: NotRequired[float | None]
    """The sum of the errors over the same. Above 0, the forecast was too high."""
    naive_wape: NotRequired[float | None]
    naive_bias: NotRequired[float | None]
    seasonal_naive_wape: NotRequired[float | None]
    seasonal_naive_bias: NotRequired[float | None]
    seasonal_mean_wape: NotRequired[float | None]
    seasonal_mean_bias: NotRequired[float | None]
    compare: NotRequired[ComparedScores]
    coverage: list[Coverage]


@_DOCUMENTED
class LeadScores(Scores):
    lead: int
    """Steps after the cutoff, from 1."""


@_DOCUMENTED
class SeriesScores(Scores):
    id: str
    keys: dict[str, str]


@_DOCUMENTED
class GroupScores(Scores):
    """Over the rows of all series that have one value in an id column."""

    key: str


@_DOCUMENTED
class Breakdown(TypedDict):
    overall: Scores
    by_lead: list[LeadScores]
    by_series: NotRequired[list[SeriesScores]]
    """Of a panel."""
    by_key: NotRequired[dict[str, list[GroupScores]]]
    """By the name of each id column, where there are several."""


@_DOCUMENTED
class TargetScores(Breakdown):
    name: str | None


@_DOCUMENTED
class Cutoff(TypedDict):
    cutoff: str | int
    retrained: bool
    periods: list[int | float]
    """Of each target's seasonal baselines. Where no season was found it is 1, which makes them naive and the mean."""
    warnings: list[NoticeFields]
    """Those of this forecast."""
    rows: NotRequired[int]
    """How many of the table's rows are of this cutoff."""


@_DOCUMENTED
class BacktestResult(Breakdown):
    """Forecasts from past cutoffs, beside what then happened."""

    horizon: int
    step: int
    cutoffs: list[Cutoff]
    variables: NotRequired[list[TargetScores]]
    """Each target's scores, where there are several. The other scores are the first's."""
    table: Table
    """By column, with a row for each cutoff, series, target and lead, in that order."""
