"""What may be asked of a forecast beside its values, intervals and paths."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, cast, get_args

from rbfcast.core.errors import InputError, counted, listed, quoted
from rbfcast.core.options.limits import (
    MAX_ANSWER,
    MAX_DRAWN_STEPS,
    MAX_ID_COLUMNS,
    MAX_MAGNITUDE,
    MAX_NAME,
    MAX_QUANTILES,
)

PointKind = Literal["median", "mean"]
CalendarPeriod = Literal["week", "month", "quarter", "year"]
Total = int | CalendarPeriod
TOTALS = f"a whole number of steps from 1 to {MAX_DRAWN_STEPS:,}, or week, month, quarter or year"
ALL = "all"  # in `by`: the grand total


class QuestionKeywords(TypedDict, total=False):
    """The questions as keyword arguments of `predict`."""

    point: PointKind | None
    quantile: float | Iterable[float] | None
    total: Total | None
    above: float | None
    below: float | None
    by: str | Iterable[str] | None
    explain: bool | None
    hold_inputs: bool | None


@dataclass(frozen=True)
class Questions:
    """Checked questions. It is false if there are none."""

    point: PointKind | None = None
    quantile: tuple[float, ...] = ()
    total: Total | None = None
    above: float | None = None
    below: float | None = None
    by: tuple[str, ...] = ()
    explain: bool = False
    hold_inputs: bool = False

    @classmethod
    def of(cls, **given: Any) -> "Questions":
        """Check the keywords of `QuestionKeywords`. Raises `InputError` for a value that cannot be used."""
        if not given:
            return NO_QUESTIONS
        if unknown := given.keys() - QuestionKeywords.__annotations__.keys():
            raise TypeError(f"predict() got an unexpected keyword argument {min(unknown)!r}")
        point: Any = given.get("point")
        if point is not None and point not in get_args(PointKind):
            raise _invalid("point", point, "median or mean")
        total = _total(given.get("total"))
        explain = _flag("explain", given.get("explain"))
        hold_inputs = _flag("hold_inputs", given.get("hold_inputs"))
        above, below = _threshold("above", given.get("above")), _threshold("below", given.get("below"))
        if above is not None and below is not None and below > above:
            raise _invalid("below", below, f"at most {above:g}, which is above")
        quantiles, by = _quantiles(given.get("quantile")), _columns(given.get("by"))
        return cls(point, quantiles, total, above, below, by, explain, hold_inputs) or NO_QUESTIONS

    def __bool__(self) -> bool:
        return self is not NO_QUESTIONS and self != NO_QUESTIONS

    def given(self) -> dict[str, Any]:
        """Return the questions that were asked, as the fields of `/predict`."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        asked = {name: value for name, value in values.items() if value != getattr(NO_QUESTIONS, name)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asked.items()}

    @property
    def has_calendar_total(self) -> bool:
        """Whether the totals are of weeks, months, quarters or years."""
        return isinstance(self.total, str)

    @property
    def aligns_series(self) -> bool:
        """Whether the answers about a panel's series all begin after the latest value of any."""
        return bool(self.by) or self.has_calendar_total

    @property
    def least_horizon(self) -> int:
        """The steps that one total takes, as far as that is known without dates."""
        return self.total if isinstance(self.total, int) else 1

    @property
    def has_sums(self) -> bool:
        """Whether the answer is of sums over steps or series."""
        return self.total not in (None, 1) or bool(self.by)

    @property
    def has_limit(self) -> bool:
        """Whether the chance of a crossing is asked for."""
        return self.above is not None or self.below is not None

    @property
    def needs_draws(self) -> bool:
        """Whether the answer depends on how steps or series move together."""
        return self.has_sums or self.has_limit

    @property
    def point_kind(self) -> PointKind | None:
        """What `forecast` is to be; None for the model's own choice."""
        return self.point or ("mean" if self.total or self.by else None)

    def for_means(self) -> "Questions | None":
        """Return the questions that give only the means of the same answer; None if it is of means already."""
        if self.point_kind == "mean":
            return None
        return Questions("mean", total=self.total, by=self.by, hold_inputs=self.hold_inputs)

    def check_keys(self, key_names: Sequence[str] | None) -> None:
        """Refuse a `by` that names no id column of a panel. A single model has None."""
        if self.by and key_names is None:
            raise InputError("the model has one series, so there are no groups; leave out by", "not_a_panel")
        choices = [*(key_names or ()), ALL]
        if unknown := [name for name in self.by if name not in choices]:
            raise _invalid("by", unknown[0], f"one of {listed(choices, len(choices))}")

    def check_size(self, horizon: int, series: int = 1, inputs: int = 0) -> None:
        """Refuse a horizon that has no whole total, or too much work. `series` counts each target of each."""
        if horizon < self.least_horizon:
            raise _invalid("total", self.total, f"at most the horizon, which is {horizon:,}")
        if self.needs_draws and horizon > MAX_DRAWN_STEPS:
            raise InputError(
                f"horizon is {horizon:,}; with total, by, above or below the limit is {MAX_DRAWN_STEPS:,}",
                "forecast_too_large",
            )
        each = 1 + len(self.quantile) + (2 * inputs + 4 if self.explain else 0)
        if (size := horizon * series * each) > MAX_ANSWER:
            raise InputError(
                f"these questions about {counted(horizon, 'step')} of {series:,} series take {size:,} numbers; the "
                f"limit is {MAX_ANSWER:,}, so ask for fewer steps, quantiles or series",
                "forecast_too_large",
            )


NO_QUESTIONS = Questions()


def _total(value: Any) -> Total | None:
    if value is None:
        return None
    if isinstance(value, str) and value in get_args(CalendarPeriod):
        return cast(CalendarPeriod, value)
    if not (_is_number(value, Integral) and 1 <= value <= MAX_DRAWN_STEPS):
        raise _invalid("total", value, TOTALS)
    return int(value)


def _invalid(name: str, value: object, wanted: str) -> InputError:
    return InputError(f"{name} is {quoted(value)}; give {wanted}", "invalid_option")


def _is_number(value: object, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | None):
        raise _invalid(name, value, "true or false")
    return bool(value)


def _threshold(name: str, value: Any) -> float | None:
    if value is not None and not (_is_number(value) and abs(value) <= MAX_MAGNITUDE):
        raise _invalid(name, value, f"a number within ±{MAX_MAGNITUDE:g}")
    return None if value is None else float(value)


def _as_list(name: str, value: Any, most: int) -> list[Any]:
    if value is None:
        return []
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if len(values) > most:
        raise InputError(f"{name} has {len(values):,} values; give at most {most}", "invalid_option")
    return values


def _quantiles(value: Any) -> tuple[float, ...]:
    chances = _as_list("quantile", value, MAX_QUANTILES)
    for chance in chances:
        if not (_is_number(chance) and 0 < chance < 1):
            raise _invalid("quantile", chance, "a number between 0 and 1, such as 0.95")
    return tuple(sorted({float(chance) for chance in chances}))


def _columns(value: Any) -> tuple[str, ...]:
    names = _as_list("by", value, MAX_ID_COLUMNS + 1)
    for name in names:
        if not (isinstance(name, str) and 0 < len(name) <= MAX_NAME):
            raise _invalid("by", name, f"the name of an id column, or {ALL}")
    return tuple(dict.fromkeys(names))
