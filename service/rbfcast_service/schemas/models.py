"""What goes over the wire. The options of a fit are the library's own, in `rbfcast.core.options`."""

from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from rbfcast.core.notices import Notice
from rbfcast.core.options import MAX_HORIZON, MAX_LEVELS, MAX_PATHS, NOT_BOOLEAN, GivenOptions
from rbfcast.core.options.limits import MAX_DRAWN_STEPS, MAX_ID_COLUMNS, MAX_QUANTILES, MAX_SMOOTHED
from rbfcast.core.options.questions import TOTALS, CalendarPeriod, PointKind, QuestionKeywords, Questions
from rbfcast.core.reports.dynamics import DynamicsReport
from rbfcast.core.reports.fit import InputReport, Report
from rbfcast.core.reports.networks import ExportedNetwork

Status = Literal["queued", "running", "succeeded", "failed"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
MAX_WAIT = 60


def _one_fault(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Refuse a wrong `total` in one sentence, and not in one for each of its types."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"it should be {TOTALS}") from None


Total = Annotated[
    Annotated[int, Field(ge=1, le=MAX_DRAWN_STEPS), NOT_BOOLEAN] | CalendarPeriod, WrapValidator(_one_fault)
]


def _as_list(value: object) -> object:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
ItemId = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
Level = Annotated[float, Field(ge=1, lt=100), NOT_BOOLEAN]
Chance = Annotated[float, Field(gt=0, lt=1), NOT_BOOLEAN]
Horizon = Annotated[int, Field(ge=1, le=MAX_HORIZON), NOT_BOOLEAN]


Lists = dict[str, list[float | str | bool | None]]


def _omitted_if_empty(description: str) -> Any:
    """Return a list field that an answer leaves out where it is empty."""
    return Field(default=[], description=description, exclude_if=lambda items: not items)


class Fields(BaseModel):
    """A request's fields. An unknown one is refused, since it is most likely a misspelt one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Document(BaseModel):
    """A body, or a part of one. Its validator is built at its first use, as many only describe a route."""

    model_config = ConfigDict(defer_build=True)


class Waiting(Fields):
    wait: Annotated[float, Field(ge=0, le=MAX_WAIT), NOT_BOOLEAN] = Field(
        default=0, description="Seconds to hold the answer while the fit is unfinished."
    )


class JobControls(Waiting):
    name: Label | None = Field(
        default=None, description="A label. Wherever a model is asked for, it means its newest succeeded fit."
    )


class FitControls(JobControls):
    keep: Annotated[int, Field(ge=1, le=1_000_000), NOT_BOOLEAN] | None = Field(
        default=None, description="Once it succeeds, delete the name's fits that are older than so many succeeded ones."
    )


class PredictQuery(Waiting):
    model: Label = Field(description="A model's id or name.", examples=["demo"])
    horizon: Horizon | None = Field(default=None, description="Steps to forecast. Default: as planned, or the fit's.")
    level: Annotated[list[Level], Field(max_length=MAX_LEVELS), BeforeValidator(_as_list)] = Field(
        default=[], description="Coverage of each prediction interval, in percent."
    )
    paths: Annotated[int, Field(ge=0, le=MAX_PATHS), NOT_BOOLEAN] = Field(
        default=0, description="Also give this many sample paths. The first is the free run with no shocks."
    )
    id: Annotated[list[ItemId], Field(max_length=1000), BeforeValidator(_as_list)] = Field(
        default=[], description="Of a model with many series: only these."
    )
    point: PointKind | None = Field(
        default=None, description="What `forecast` is. Default: the model's own, or the mean with `total` or `by`."
    )
    quantile: Annotated[list[Chance], Field(max_length=MAX_QUANTILES), BeforeValidator(_as_list)] = Field(
        default=[], description="Also give these quantiles, each between 0 and 1."
    )
    total: Total | None = Field(
        default=None,
        description="Make each step of the answer the sum of so many steps, or of a whole period of the calendar.",
    )
    above: Annotated[float, NOT_BOOLEAN] | None = Field(
        default=None, description="Also give the chance of having gone above this value by each step."
    )
    below: Annotated[float, NOT_BOOLEAN] | None = Field(default=None, description="The same, for going below it.")
    by: Annotated[list[Label], Field(max_length=MAX_ID_COLUMNS + 1), BeforeValidator(_as_list)] = Field(
        default=[], description="Of a model with many series: their sums by these id columns, or `all`."
    )
    explain: bool = Field(default=False, description="Also give components that add up to the forecast.")
    hold_inputs: bool = Field(default=False, description="Where an input's plan ends too soon, keep its last value.")

    @cached_property
    def questions(self) -> Questions:
        """The fields that ask about the forecast's distribution. Raises `InputError` if they conflict."""
        return Questions.of(**{name: getattr(self, name) for name in QuestionKeywords.__annotations__})

    @cached_property
    def cache_key(self) -> str:
        """The fields that shape a model's answer, as text, whose hash is worked out only once."""
        return self.model_dump_json(exclude={"model", "wait"}, exclude_defaults=True)


class PageQuery(Fields):
    limit: int = Field(default=50, ge=1, le=1000, description="The most models to return.")
    after: int | None = Field(default=None, ge=0, lt=2**63, description="The `next` of the previous page.")


class ModelQuery(PageQuery):
    name: Label | None = Field(default=None, description="Only the fits of exactly this name.")
    status: Status | None = None
    search: Label | None = Field(default=None, description="Text in the name, in any case, or the start of the id.")


class SeriesData(Document):
    series: list[float | None] | Lists = Field(
        description="Numbers, oldest first, or equally long lists by name. `null` is a gap."
    )
    timestamps: list[str] | None = Field(default=None, description="ISO 8601, one for each value.")


class FutureData(Document):
    future: Lists | None = Field(default=None, description="Each input's values, for at least `horizon` steps.")


class Repaired(Document):
    filled: list[int] = Field(description="The positions among those given that were gaps.")
    set_aside: list[int] = Field(description="The positions among those given that the fit took for faults.")
    smoothed: list[float] = _omitted_if_empty("Of a target, if asked for: each value without its noise.")


class StoredVariable(Repaired):
    name: str | None
    role: Literal["target", "covariate", "input"]
    series: list[float] | list[str] = Field(description="Oldest first; a text input's are its categories.")
    future: list[float | str | None] | None = Field(description="An input's values after the last target, if sent.")


class StoredSeries(Repaired):
    series: list[float] = Field(description="Oldest first.")
    timestamps: list[str] | None = Field(description="ISO 8601, one for each value.")
    positions: list[int] | None = Field(description="Of each value, from 0. `null` where all are given.")
    trailing_gaps: int = Field(description="Gaps after the last value, which a forecast rolls through.")
    runs: list[int] = _omitted_if_empty("Where there are several: the position at which each begins.")
    variables: list[StoredVariable] = _omitted_if_empty(
        "Where there are several. The fields beside it are the first's."
    )


class ItemQuery(Fields):
    item: ItemId | None = Field(default=None, description="Of a model with many series: the id of one.")


class SeriesQuery(ItemQuery):
    start: int = Field(default=0, ge=0, lt=2**31, description="The first position, from 0.")
    end: int | None = Field(default=None, ge=0, lt=2**31, description="The position after the last.")
    points: int | None = Field(default=None, ge=4, lt=2**31, description="Thin to this many, keeping the extremes.")
    smoothed: bool = Field(
        default=False, description=f"Also estimate the values without their noise: up to {MAX_SMOOTHED:,} at a time."
    )


class DiagnosticsQuery(Fields):
    delay: int | None = Field(default=None, ge=1, le=1000, description="The attractor's delay. Default: chosen.")


class Topic(Document):
    topic: str
    text: str


class Window(Document):
    start: int = Field(description="The position of its first step, from 0.")
    forecast: list[float]
    timestamps: list[str] | None


class Attractor(Document):
    delay: int
    values: list[float] = Field(description="The end of the series.")
    centers: list[tuple[float, float]] = Field(description="Of the first dynamic network, as (x(t - delay), x(t)).")


class TargetDiagnostics(Document):
    name: str
    windows: list[Window]
    attractor: Attractor


class Diagnostics(Document):
    summary: list[Topic] = Field(description="The input and the report in plain words.")
    windows: list[Window] = Field(description="Forecasts of the backtest that do not overlap.")
    attractor: Attractor
    runs: list[int] = _omitted_if_empty("Where the rows that the model holds have several: each one's first position.")
    variables: list[TargetDiagnostics] = _omitted_if_empty("Each target's, where there are several.")


class Networks(Document):
    model: str = Field(description="The id of the model that answered.")
    networks: list[ExportedNetwork] = Field(description="The predictors, as in `report.networks`, then any responses.")


class ModelDynamics(DynamicsReport):
    """What kind of system a model's series comes from."""

    model: Annotated[str, Field(description="The id of the model that answered.")]


class Progress(Document):
    fraction: float = Field(description="From 0 to 1.")
    stage: str


class Live(Document):
    points: int = Field(description="The length of the series with its observations.")
    stale: bool = Field(description="Whether live errors have outgrown the backtest's, or a steady level has drifted.")
    revision: int = Field(default=0, description="Rises whenever readings are added, corrected or taken back.")


class ModelRecord(Document):
    """A fit, from the moment it is accepted."""

    id: str
    name: str | None
    status: Status = Field(description="`succeeded` and `failed` never change.")
    created_at: datetime
    finished_at: datetime | None
    progress: Progress
    options: GivenOptions = Field(description="The method, and the options that the request gave.")
    input: InputReport = Field(description="What was read, and how it was repaired.")
    report: Report | None = Field(description="What was chosen, and how it did in the backtest.")
    error: Notice | None = Field(description="Why the fit failed.")
    warnings: list[Notice] = Field(default=[], description="Of observations that it leaves behind, or deletes.")
    live: Live | None = Field(default=None, description="Its feed, once it has one.")
    refit_of: str | None = Field(default=None, description="The model whose series and observations it was fitted on.")
    replaced_by: str | None = Field(default=None, description="The refit that has taken over its feed.")

    @property
    def is_panel(self) -> bool:
        """Whether the model has many series."""
        return "series" in self.input


class ModelPage(Document):
    items: list[ModelRecord]
    next: int | None = Field(description="Pass as `after` for the next page. `null` on the last.")


class Interval(Document):
    level: float
    lower: list[float]
    upper: list[float]


class Quantile(Document):
    quantile: float
    values: list[float]


class Crossing(Document):
    threshold: float | None = Field(description="The limit. `null` if both `above` and `below` were given.")
    above: float | None
    below: float | None
    chance: list[float] = Field(description="Of having passed a limit by each step.")
    first: str | int | None = Field(description="The first time, or else step, at which that is a half or more.")


class Answers(Document):
    quantiles: list[Quantile] = _omitted_if_empty("Those that were asked for.")
    crossing: Crossing | None = Field(default=None, description="With `above` or `below`.")
    components: dict[str, list[float]] = Field(default={}, description="With `explain`. They add up to `forecast`.")


class TargetPrediction(Answers):
    name: str
    forecast: list[float]
    intervals: list[Interval]
    paths: list[list[float]] = _omitted_if_empty("Sample paths, if any were asked for.")


class SeriesPrediction(Answers):
    forecast: list[float]
    timestamps: list[str] | None
    intervals: list[Interval]
    warnings: list[Notice]
    paths: list[list[float]] = _omitted_if_empty("Sample paths, if any were asked for.")
    variables: list[TargetPrediction] = _omitted_if_empty("Each target's, where there are several.")


class Prediction(SeriesPrediction):
    model: str = Field(description="The id of the model that answered.")
    horizon: int


class Health(Document):
    status: Literal["ok"] = "ok"
    version: str
    workers: int = Field(description="Fit slots of all live worker processes.")
    queued: int = Field(description="Fits that wait for a slot.")
    running: int


class Problem(Document):
    """An error, as in RFC 9457."""

    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The value, the limit and the remedy.")
    choices: list[dict[str, Any]] | None = Field(
        default=None, description="Where a file is ambiguous: each reading's `name`, beside the option that picks it."
    )
