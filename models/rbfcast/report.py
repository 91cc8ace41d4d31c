"""What was read and what was fitted. These are plain dicts, typed once for the library and for OpenAPI."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, TypeAdapter, WithJsonSchema, with_config
from typing_extensions import TypedDict

from rbfcast.notices import Notice

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)

NoticeFields = Annotated[dict[str, str], WithJsonSchema(TypeAdapter(Notice).json_schema())]


@with_config(_DESCRIBED)
class InputReport(TypedDict):
    """What was read, and how it was repaired."""

    points: int
    """Steps from the first value to the last, filled gaps included."""
    observed: int
    """Real values."""
    column: str | None
    frequency: str | None
    """The step, as a pandas alias."""
    start: str | None
    end: str | None
    fingerprint: str
    """The same for the same values and gaps."""
    repairs: list[NoticeFields]
    reading: NotRequired[dict[str, Any]]
    """The reading options, given or decided, and the `unused` columns. New history is read by them."""


@with_config(_DESCRIBED | ConfigDict(extra="allow"))
class NetworkReport(TypedDict):
    """One network. Its learner's own settings stand beside these fields."""

    method: str
    dimension: int
    """Past values of a variable in a state."""
    delay: int
    """Steps between them."""
    lead: int
    """Steps from the newest of them to the first that is predicted."""
    centers: int
    basis: NotRequired[str]
    """The shape of the hidden units, where there are any."""
    transform: NotRequired[str | None]
    """`sqrt` or `log`."""
    seasons: NotRequired[list[int | float]]
    """The periods that were taken out before it saw the series."""
    denoised: NotRequired[bool]
    """Whether each history is filtered through it before a forecast."""


@with_config(_DESCRIBED)
class BacktestReport(TypedDict):
    """Errors on held-out values, in the series' units."""

    horizon: int
    """The steps that `mae`, `rmse` and `versus_naive` cover."""
    windows: int
    mae: float
    rmse: float
    versus_naive: float | None
    """`mae` over naive's; null where naive is exact."""
    naive_period: int
    """Naive repeats the value this many steps back."""
    mae_by_step: list[float]
    naive_mae_by_step: list[float]


@with_config(_DESCRIBED)
class Accuracy(TypedDict):
    """How far ahead one variable can be trusted."""

    backtest: BacktestReport
    useful_steps: int
    """The steps before the error rises to that of a baseline."""
    useful_steps_is_lower_bound: bool
    """The backtest ended first."""


@with_config(_DESCRIBED)
class Lyapunov(TypedDict):
    """The largest Lyapunov exponent."""

    per_step: float
    spread: float
    """Its standard error."""


@with_config(_DESCRIBED)
class RankedCandidate(TypedDict):
    network: NetworkReport
    """As it was trained for the backtest."""
    score: float
    """Lower is better."""
    chosen: bool


@with_config(_DESCRIBED)
class Screen(TypedDict):
    """The error of RBF networks over that of the best linear model."""

    pilots: float
    """Of a few small networks."""
    tuned: float | None
    """Of the tuned committee; null if the pilots settled the matter."""


@with_config(_DESCRIBED)
class Selection(TypedDict):
    """The evidence for the choice."""

    treated_as: Literal["deterministic", "measured"]
    screen: Screen | None
    """Null where the options or a short series left nothing to screen."""
    score: Literal["divergence", "mean_error"]
    """What the candidates were ranked by, with errors in units of the series' range."""
    tried: int
    """How many candidates were ranked."""
    ranking: list[RankedCandidate]
    """The chosen ones and the closest of the others, best first."""


@with_config(_DESCRIBED)
class Report(Accuracy):
    """What was chosen, and how it did in the backtest."""

    networks: list[NetworkReport]
    seasons: list[int | float]
    """The periods that the networks use."""
    lyapunov: Lyapunov | None
    """Null unless the model explains the series as deterministic."""
    selection: NotRequired[Selection]
    """Absent from models that were stored in format 1."""
    fit_seconds: float
