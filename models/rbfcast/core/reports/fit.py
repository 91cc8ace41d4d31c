"""What was read and what was fitted. These are plain dicts, typed once for the library and for OpenAPI."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import ConfigDict, TypeAdapter, WithJsonSchema, with_config
from typing_extensions import TypedDict

from rbfcast.core.notices import Notice

_DESCRIBED = ConfigDict(use_attribute_docstrings=True)

Score = Literal["divergence", "mean_error", "root_mean_square"]
Point = Literal["center", "free_run"]
"""What is given as the forecast: the middle of its distribution, or the plain recursion."""
Baseline = Literal["naive", "mean", "median", "seasonal_mean"]
NoticeFields = Annotated[dict[str, str], WithJsonSchema(TypeAdapter(Notice).json_schema())]


@with_config(_DESCRIBED)
class VariableReport(TypedDict):
    """One of several variables that were read."""

    name: str | None
    role: Literal["target", "covariate", "input"]
    observed: int
    """Real values."""
    categories: NotRequired[list[str]]
    """Of a text input, the commonest first."""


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
    """The reading options, given or decided, the `unused` columns, the `parts` of the time, and the `codes` for a gap.

    New history is read by them.
    """
    variables: NotRequired[list[VariableReport]]
    """Where there are several. `observed` and `column` are the first's."""
    future: NotRequired[int]
    """Beside `variables`: the steps after the last target for which every input was sent."""
    runs: NotRequired[int]
    """How many runs of one system the series holds, where there are several. Positions count through them all."""
    series: NotRequired[int]
    """How many a panel has. Its other counts are of them all, and its `frequency` is the usual one."""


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
    sharpness: NotRequired[float]
    """Kernel networks: how narrow the units are beside the spread of the states."""
    ridge: NotRequired[float]
    symmetric: NotRequired[bool]
    level_free: NotRequired[bool]
    """Whether it sees only the shape of a state, so that a drifting level does not matter."""
    degree: NotRequired[int]
    """Of a flat basis."""
    flow_degree: NotRequired[int]
    """Of the polynomial, where the network gives the velocity of a differential equation."""
    hidden_variables: NotRequired[int]
    """That such an equation has beside the measured ones."""
    law: NotRequired[bool]
    """Whether such an equation follows the series with next to no process noise, or only approximates it."""
    width: NotRequired[float]
    """The papers' networks: the median sigma, in units of the series' range."""
    width_scale: NotRequired[int | float]
    input_lags: NotRequired[int]
    """Plants: the values of each input in a state, from its dead time on."""
    integrating: NotRequired[bool]
    response_centers: NotRequired[int]
    """The units of the network that gives the inputs' effect."""
    outputs: NotRequired[int]
    """Measured series: the steps that one state predicts."""
    anchor: NotRequired[str]
    """What an autoregression measures from: the `median` or the `last` value."""
    family: NotRequired[str]
    """`ets`, `theta`, `damped` or `rate`, which are smoothings averaged over their constants; or `sinusoids`."""
    votes: NotRequired[int]
    """Measured series: how many times its forecast counts in the committee's."""
    smoothing: NotRequired[int | float]
    drift: NotRequired[int | float]
    """The share of the overall slope that continues."""
    damping: NotRequired[float]
    """The factor on the recent slope from one step to the next."""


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
    wape: NotRequired[float]
    """The absolute errors over the actual values, both summed. Absent where values may be negative."""
    accurate_cycle: NotRequired[bool]
    """True where `wape` is at most 0.1, and the useful steps end only because the seasonal mean is as accurate."""


@with_config(_DESCRIBED)
class Accuracy(TypedDict):
    """How far ahead one variable can be trusted."""

    backtest: BacktestReport
    useful_steps: int
    """The steps before the error rises to that of a baseline."""
    useful_steps_is_lower_bound: bool
    """The backtest ended first."""
    matched_by: NotRequired[Baseline | None]
    """The best baseline just after the useful steps. Absent from models that were stored in format 1."""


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
    """Whether it went on to be trained on the whole series."""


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
    score: Score
    """What the candidates were ranked by, with errors in units of the series' range."""
    tried: int
    """How many candidates were ranked."""
    ranking: list[RankedCandidate]
    """The chosen ones, the best of each method and the closest of the others, best first."""


@with_config(_DESCRIBED)
class Reading(TypedDict):
    variable: str | None
    position: int
    """From 0, as in `/series`."""
    timestamp: str | None
    value: float
    expected: float
    """What stood in for it."""


@with_config(_DESCRIBED)
class SetAside(TypedDict):
    """What was not learnt from. `outliers=keep` believes it all."""

    start: int
    """Rows at the start, before the series got going or settled."""
    count: int
    """Readings after those that were taken for faults."""
    readings: list[Reading]
    """The last 50 of them."""
    shifts: list[int]
    """The positions at which the level changed for good. Earlier rows were moved to the new level."""


@with_config(_DESCRIBED)
class TargetReport(Accuracy):
    name: str | None


@with_config(_DESCRIBED)
class Contribution(TypedDict):
    """What an input or a covariate gave."""

    name: str | None
    role: Literal["input", "covariate"]
    used: bool
    """False if the model leaves it out."""
    gain: float
    """The share of the backtest's error that its true values remove, beside its mean, in the same model."""
    dead_time: NotRequired[int]
    """Plants: the steps from a change of the input until the model's output clearly answers; 0 is the same row."""


@with_config(_DESCRIBED)
class InputEffect(TypedDict):
    """How the forecasts of a panel's pooled series answer to one input, on average."""

    name: str
    """The input, or `input=category` for a text, against its commonest category."""
    variable: str | None
    """The target."""
    kind: Literal["lift", "elasticity"]
    """An input that is always above 0 has an elasticity: the percent by which the target changes for 1% more."""
    change: float | None
    """The rise of the input that a lift is for: 1 for a flag."""
    value: float
    """In the step of the change. A lift of 0.8 is 80% more."""
    total: float
    """With what follows in the next 7 steps, such as a dip after an offer."""


@with_config(_DESCRIBED)
class PanelReport(TypedDict):
    """How a panel's series were fitted. Its backtest is in units of each one's mean change from step to step."""

    pooled: int
    """Those that the shared network forecasts."""
    own: int
    """Those with networks of their own."""
    failed: int
    new: NotRequired[int]
    """Those with a value or two, which are forecast from the series that share their keys, or from all."""
    effects: NotRequired[list[InputEffect]]
    network_share: float
    """The share that is kept of the shared network's correction to each series' local model."""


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
    set_aside: NotRequired[SetAside]
    """Absent from those too."""
    variables: NotRequired[list[TargetReport]]
    """Each target's accuracy, where there are several. The fields beside this are the first's."""
    contributions: NotRequired[list[Contribution]]
    """Where there are inputs or covariates."""
    panel: NotRequired[PanelReport]
    fit_seconds: float
