"""A model's networks as plain numbers. These are dicts, typed once for the library and for OpenAPI."""

from typing import Literal, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from rbfcast.core.reports.fit import NetworkReport

_DOCUMENTED = with_config(ConfigDict(use_attribute_docstrings=True))


@_DOCUMENTED
class Term(TypedDict):
    """A step of a variable's scaling, or an entry of a state. It has the fields that its formula names."""

    kind: Literal[
        "affine",
        "feature",
        "sqrt",
        "log",
        "season",
        "month",
        "calendar",
        "increments",
        "clock",
        "response",
        "value",
        "smoothed",
        "cos",
        "sin",
    ]
    formula: str
    """Of the value x at position t, which counts from 0 as in `/series`."""
    variable: NotRequired[int]
    """An index into the network's `variables`."""
    lag: NotRequired[int]
    """Steps before the first that is predicted."""
    smoothing: NotRequired[float]
    offset: NotRequired[float]
    scale: NotRequired[float]
    period: NotRequired[float]
    start: NotRequired[float]
    profile: NotRequired[list[float]]
    from_start: NotRequired[list[float]]
    from_end: NotRequired[list[float]]
    effects: NotRequired[dict[str, float]]
    """By the name of the days on which each acts."""
    zone: NotRequired[str]
    network: NotRequired[int]
    """An index into the model's networks."""


@_DOCUMENTED
class ScaledVariable(TypedDict):
    """A variable as one network sees it."""

    name: str | None
    """A text input has a variable `name=category` of 0 and 1 for each category but its first."""
    column: int | None
    """Its place among the model's variables, from 0: targets, then covariates, then inputs. Null if hidden."""
    scaling: list[Term]
    """From the user's units to the network's, in order. Undo them in reverse to read an output."""


@_DOCUMENTED
class Output(TypedDict):
    variable: int
    """An index into the network's `variables`."""
    step: int
    """0 is the position that the state's lags count back from."""
    formula: NotRequired[str]
    """What it is, where that is not the scaled value."""


@_DOCUMENTED
class ExportedNetwork(TypedDict):
    """All that it takes to compute one network's output."""

    role: Literal["predictor", "response"]
    """A predictor gives the next values. A response gives the inputs' effect, which a predictor's scaling takes out."""
    about: NetworkReport | None
    """A predictor's entry in `report.networks`."""
    formula: str
    """The output, from the fields below."""
    variables: list[ScaledVariable]
    state: list[Term]
    """What makes the state, from the scaled variables."""
    state_center: list[float]
    projection: list[list[float]]
    """State by the units' inputs."""
    basis: Literal["gaussian", "rational", "multiquadric", "flat"]
    odd: bool
    """Whether a unit responds with k(z) - k(-z), which builds in a sign symmetry."""
    centers: list[list[float]]
    """Units by their inputs; of a flat basis, the exponents. A linear model has no units."""
    widths: list[float]
    weights: list[list[float]]
    """Units by outputs."""
    low_weights: NotRequired[list[list[float]]]
    """Of a network in double-double arithmetic: what rounding left out of each weight."""
    linear: list[list[float]]
    """State by outputs."""
    bias: list[float]
    outputs: list[Output]
