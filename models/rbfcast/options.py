"""Every option, defined once for the library, the API and the command line."""

import codecs
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from rbfcast.errors import InputError, quoted

MIN_POINTS = 20
MAX_POINTS = 2_000_000
MAX_HORIZON = 10_000
MAX_LEVELS = 20
MAX_CENTERS = 2000  # the solves cost the cube of this, and Gaussians this many are numerically dependent
MAX_TEXT = 1000  # characters in one option, all of its items together
MAX_MAGNITUDE = 1e290  # leaves room for forecasts and bounds beyond the data to stay finite

Method = Literal["auto", "ioc_gb", "kohonen_ols", "kmeans", "ols", "ran"]


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _listed(value: Any) -> object:
    """One value, several, or text such as "24,168"; empty text and "[]" mean none."""
    if value is None:
        return None
    items = list(value) if isinstance(value, list | tuple) else [value]
    parts = [item.strip("[] ").replace(",", " ").split() if isinstance(item, str) else [item] for item in items]
    return [part for group in parts for part in group]


def _markers(value: Any) -> object:
    if value is None:
        return None
    items = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, Real) else item for item in items]


def _label(value: object) -> object:
    return str(value) if isinstance(value, Integral) and not isinstance(value, bool) else value


def _text_encoding(name: str | None) -> str | None:
    try:
        # These turn text into other text, some of them very slowly.
        if name is not None and re.search("idna|punycode|escape|undefined", codecs.lookup(name).name):
            raise LookupError
        b"a".decode(name or "utf-8", "replace")
    except (LookupError, ValueError):
        raise ValueError("should name a text encoding, such as utf-8, cp1252 or shift_jis") from None
    return name


NOT_BOOLEAN = BeforeValidator(_not_boolean)
Whole = Annotated[int | None, NOT_BOOLEAN]
Number = Annotated[float | None, NOT_BOOLEAN]
Period = Annotated[float, Field(ge=2, le=MAX_POINTS), NOT_BOOLEAN]
Label = Annotated[str | None, BeforeValidator(_label)]


@dataclass(frozen=True)
class Limits:
    """What is refused before any work is done on it."""

    points: int = MAX_POINTS
    unpacked_bytes: int = 256 * 2**20  # of a workbook or a compressed file
    json_depth: int = 16
    horizon: int = MAX_HORIZON
    work: float = 2e11  # multiplications in training one network, as estimated from the options


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ReadOptions(_Options):
    """How to get a series out of what the user has."""

    frequency: str | None = Field(
        None, max_length=40, description="Resample to this step: a pandas alias such as `15min`, `D` or `MS`."
    )
    aggregate: Literal["mean", "sum"] | None = Field(
        None, description="With `frequency`: `mean`, the default, or `sum`."
    )
    column: Label = Field(None, description="Files: the value column, by header or by position from 1.")
    time_column: Label = Field(None, description="Files: the time column, by header or position; `none` for row order.")
    layout: Literal["table", "rows"] | None = Field(None, description="Files: `rows` reads every number, row by row.")
    missing: Annotated[tuple[str, ...] | None, BeforeValidator(_markers)] = Field(
        None, max_length=100, description="Further markers of a missing value."
    )
    sentinels: bool | None = Field(None, description="Read far-off values such as -9999 as missing; on by default.")
    decimal: Literal[".", ","] | None = Field(None, description="Files: the decimal mark, where it is ambiguous.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(None, description="For dates such as 01/02/24.")
    sheet: Label = Field(None, description="A workbook's sheet or an archive's file, where there are several.")
    encoding: Annotated[str | None, Field(max_length=40), AfterValidator(_text_encoding)] = Field(
        None, description="Files: the text's encoding, such as `cp1252`, where the guess is wrong."
    )

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.aggregate and not self.frequency:
            raise ValueError(f"aggregate {self.aggregate} says how to resample; give frequency too, or leave it out")
        return self


FILE_OPTIONS = ("column", "time_column", "layout", "decimal", "sheet", "encoding")


class FitOptions(_Options):
    """What to fit. Whatever is left out is chosen; whatever is given is kept."""

    method: Method = Field("auto", description="How to fit; `auto` chooses by backtest.")
    horizon: Whole = Field(None, ge=1, le=MAX_HORIZON, description="How many steps ahead you care about.")
    dimension: Whole = Field(None, ge=1, le=500, description="Past values in a state (m).")
    delay: Whole = Field(None, ge=1, le=10_000, description="Steps between a state's values (tau).")
    lead: Whole = Field(
        None, ge=1, le=MAX_HORIZON, description="The network maps the state at t to the value at t + lead."
    )
    centers: Whole = Field(None, ge=1, le=MAX_CENTERS, description="Most hidden units in a network.")
    width: Number = Field(None, ge=1e-6, le=1e6, description="One fixed sigma, in units of the series' range.")
    width_scale: Number = Field(None, ge=1e-6, le=1e6, description="A factor on the method's own widths.")
    refine: bool | None = Field(None, description="Tune centers and widths by gradient; on by default.")
    season: Annotated[tuple[Period, ...] | None, BeforeValidator(_listed)] = Field(
        None, max_length=3, description="auto: the period or periods, in steps; `[]` for none."
    )
    minimum: Number = Field(
        None, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, description="Lower bound for forecasts and intervals."
    )
    maximum: Number = Field(
        None, ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE, description="Upper bound for forecasts and intervals."
    )
    outliers: Literal["set_aside", "keep"] | None = Field(
        None, description="`keep` believes every value; by default wild ones and an idle start are set aside."
    )
    seed: Whole = Field(None, ge=0, le=2**32 - 1, description="The same seed gives the same model; default 0.")

    radius: Number = Field(
        None, ge=1e-4, le=100, description="ioc_gb, kmeans: subtractive clustering's radius; default 0.3."
    )
    squash: Number = Field(
        None, ge=0.01, le=100, description="ioc_gb, kmeans: a center clears squash * radius; default 0.7."
    )
    stop_ratio: Number = Field(
        None,
        gt=0,
        lt=1,
        description="ioc_gb, kmeans: stop at this share of the first density; default 0.275.",
    )
    prototypes: Whole = Field(
        None, ge=1, le=20_000, description="kohonen_ols: prototypes to train; default 50, or twice `centers`."
    )
    learning_rate: Number = Field(
        None, gt=0, le=1, description="kohonen_ols: default falls from 0.3 to 0.01. ran: default 0.05."
    )
    epochs: Whole = Field(None, ge=1, le=1000, description="kohonen_ols: passes over the samples; default 5.")
    error_goal: Number = Field(
        None, ge=0, le=1, description="kohonen_ols, ols: stop at this mean squared error, in ranges squared."
    )
    error_threshold: Number = Field(
        None, ge=0, le=1, description="ran: a new unit needs an error above this; default 0.02."
    )
    distance_max: Number = Field(None, ge=1e-6, le=100, description="ran: the first distance threshold; default 0.7.")
    distance_min: Number = Field(None, ge=1e-6, le=100, description="ran: the last distance threshold; default 0.07.")
    distance_decay: Number = Field(
        None,
        gt=0,
        le=1,
        description="ran: the threshold's factor per sample; by default it falls over the pass.",
    )
    overlap: Number = Field(
        None,
        ge=0.01,
        le=100,
        description="ran: a new width over the distance to the nearest unit; default 0.87.",
    )

    def given(self) -> dict[str, Any]:
        """The method and the options that the user set, ready for JSON."""
        return self.model_dump(mode="json", exclude_none=True)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for name, methods in _USED_BY.items():
            if getattr(self, name) is not None and self.method not in methods:
                raise ValueError(
                    f"method {self.method} does not use {name}; leave it out, or use method {' or '.join(methods)}"
                )
        if self.width is not None and self.width_scale is not None:
            raise ValueError(
                f"width {self.width:g} fixes the widths and width_scale {self.width_scale:g} scales the "
                "method's own; give only one of them"
            )
        if self.season and (self.width or self.width_scale):
            name = "width" if self.width else "width_scale"
            raise ValueError(f"{name} asks for the papers' networks, which have no season; give only one of the two")
        for low, high in (("minimum", "maximum"), ("distance_min", "distance_max")):
            lower, upper = getattr(self, low), getattr(self, high)
            if lower is not None and upper is not None and lower > upper:
                raise ValueError(f"{low} {lower:g} is above {high} {upper:g}; swap them or leave one out")
        return self


_USED_BY: dict[str, tuple[Method, ...]] = {
    "season": ("auto",),
    **dict.fromkeys(("radius", "squash", "stop_ratio"), ("ioc_gb", "kmeans")),
    **dict.fromkeys(("prototypes", "epochs"), ("kohonen_ols",)),
    "learning_rate": ("kohonen_ols", "ran"),
    "error_goal": ("kohonen_ols", "ols"),
    **dict.fromkeys(("error_threshold", "distance_max", "distance_min", "distance_decay", "overlap"), ("ran",)),
}


def _given_schema() -> dict[str, Any]:
    """Each option's types alone: a stored option may lie outside the limits of a later release."""

    def types(schema: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in schema:
            kinds = [types(one) for one in schema["anyOf"] if one.get("type") != "null"]
            return kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        return {"type": schema["type"]} | ({"items": types(schema["items"])} if "items" in schema else {})

    fields = FitOptions.model_json_schema()["properties"] | ReadOptions.model_json_schema()["properties"]
    described = {name: types(field) | {"description": field["description"]} for name, field in fields.items()}
    return {"type": "object", "properties": described}


GivenOptions = Annotated[dict[str, Any], WithJsonSchema(_given_schema())]

_Kind = TypeVar("_Kind", bound=_Options)


def parse_options(given: Mapping[str, Any]) -> tuple[FitOptions, ReadOptions]:
    """Check a user's flat options, whether JSON values or the strings of a query. None means left out."""
    known = [*FitOptions.model_fields, *ReadOptions.model_fields]
    for name in given:
        if name not in known:
            close = get_close_matches(name[:40], known, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"the options are {', '.join(known)}"
            raise InputError(f"unknown option {quoted(name)}; {remedy}", "unknown_option")
        check_text(name, given[name])
    fit_options, read_options = _validated(FitOptions, given), _validated(ReadOptions, given)
    for name, value in read_options:  # Numbers may have become text.
        check_text(name, value)
    return fit_options, read_options


def check_text(name: str, value: object, code: str = "invalid_option") -> None:
    """Text is stored and listed with the model. Checked here, not in the classes, which also read stored options."""
    text = "".join(item for item in (value if isinstance(value, list | tuple) else [value]) if isinstance(item, str))
    if len(text) > MAX_TEXT:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {MAX_TEXT:,}, so shorten it", code)
    if half := re.search("[\ud800-\udfff]", text):
        raise InputError(f"{name} holds {half[0]!r}, which is half of a character; send valid Unicode", code)


def _validated(kind: type[_Kind], given: Mapping[str, Any]) -> _Kind:
    own = {name: value for name, value in given.items() if name in kind.model_fields and value is not None}
    try:
        return kind.model_validate(own)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if not fault["loc"]:
            raise InputError(reason, "conflicting_options") from None
        message = f"{fault['loc'][0]} is {quoted(fault['input'])}; it {reason}"
        if not reason.startswith("should"):
            message = message.replace("; it ", ": ", 1)
        raise InputError(message, "invalid_option") from None


def checked_horizon(horizon: object, most: int = MAX_HORIZON) -> int:
    if isinstance(horizon, bool) or not isinstance(horizon, Integral) or not 1 <= int(horizon) <= most:
        raise InputError(f"horizon is {quoted(horizon)}; give a whole number from 1 to {most}", "invalid_option")
    return int(horizon)


def checked_chart_path(path: str | PathLike[str]) -> Path:
    if (target := Path(path)).suffix.lower() not in (".png", ".svg", ".pdf", ".html", ".htm"):
        raise InputError(
            f"cannot draw a chart as {quoted(target.name, 200)}; end the name in .png, .svg, .pdf or .html",
            "invalid_option",
        )
    return target


def checked_levels(level: float | Iterable[float] | None) -> list[float]:
    """Distinct interval levels in percent, in rising order."""
    levels = [] if level is None else list(level) if isinstance(level, Iterable) else [level]
    if len(levels) > MAX_LEVELS:
        raise InputError(f"{len(levels)} levels were asked; ask for at most {MAX_LEVELS}", "invalid_option")
    for value in levels:
        if isinstance(value, bool) or not isinstance(value, Real) or not 1 <= value < 100:
            raise InputError(
                f"level is {quoted(value)}; give a percentage from 1 to below 100, such as 80",
                "invalid_option",
            )
    return sorted({int(value) if value == int(value) else float(value) for value in levels})
