"""The options that a backtest takes beside those of a fit."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool

from rbfcast.core.errors import InputError, quoted
from rbfcast.core.options.arguments import checked_levels
from rbfcast.core.options.fields import NOT_BOOLEAN, Label, Options, Whole
from rbfcast.core.options.fitting import FitOptions
from rbfcast.core.options.limits import MAX_LEVELS, MAX_POINTS
from rbfcast.core.options.parsing import check_text, parse_options, validated
from rbfcast.core.options.reading import ReadOptions

USUAL_WINDOWS = 5
MAX_WINDOWS = 1000
MAX_FITS = 100  # in one backtest
MAX_SERIES_FITS = 50_000  # of a panel: its series times its windows
MAX_FITTED_VALUES = 20_000_000  # of a panel: its values times its fits, as the job of each fit is stored with the table
MAX_CELLS = 2_000_000  # of its table
MAX_HISTORIES = 500_000_000  # values before the cutoffs, all windows together, which the baselines go through

_BOOLEANS = {"true": True, "false": False}


def _parse_retrain(value: Any) -> object:
    if isinstance(value, str):
        value = _BOOLEANS.get(value.lower(), int(value) if value.isdecimal() and len(value) < 10 else value)
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if not (value is None or isinstance(value, bool) or (isinstance(value, int) and 1 <= value <= MAX_WINDOWS)):
        raise ValueError(f"should be true, false or a number of cutoffs from 1 to {MAX_WINDOWS}")
    return value


def _as_list(value: Any) -> object:
    value = value.tolist() if hasattr(value, "tolist") else value
    if value == "[]":
        return []
    return [value] if isinstance(value, str | int | float) else value


Level = Annotated[float, Field(ge=1, lt=100), NOT_BOOLEAN]
Levels = Annotated[tuple[Level, ...], Field(max_length=MAX_LEVELS), BeforeValidator(_as_list)]


class BacktestOptions(Options):
    """Where the cutoffs lie, and what is done at each."""

    windows: Whole = Field(
        None, ge=1, le=MAX_WINDOWS, description="How many cutoffs; by default up to 5, in the later half."
    )
    step: Whole = Field(None, ge=1, le=MAX_POINTS, description="Steps between cutoffs; by default the horizon.")
    retrain: Annotated[StrictBool | int | None, BeforeValidator(_parse_retrain)] = Field(
        None, description="Fit at every cutoff (`true`, the default), at the first alone (`false`), or at every N-th."
    )
    level: Annotated[Levels, AfterValidator(lambda levels: tuple(sorted(set(levels))))] = Field(
        (), description="Coverage of each prediction interval, in percent."
    )
    compare: Label = Field(None, description="A column with your own forecast of the first target, to be scored too.")

    @property
    def levels(self) -> list[float]:
        """The levels as a forecast names them, with whole ones as integers."""
        return checked_levels(self.level)

    def given(self) -> dict[str, Any]:
        """Return the options that the user set, ready for JSON."""
        return self.model_dump(mode="json", exclude_defaults=True)


def parse_backtest_options(given: Mapping[str, Any]) -> tuple[BacktestOptions, FitOptions, ReadOptions]:
    """Check a user's flat options as `parse_options` does, with those of a backtest among them."""
    backtest_names = list(BacktestOptions.model_fields)
    others = {name: value for name, value in given.items() if name not in backtest_names}
    known = [*backtest_names, *FitOptions.model_fields, *ReadOptions.model_fields]
    unknown = next((name for name in others if name not in known), "")
    if (close := get_close_matches(unknown[:40], known, n=1)) and close[0] in backtest_names:
        raise InputError(f"unknown option {quoted(unknown)}; did you mean {close[0]}?", "unknown_option")
    check_text("compare", given.get("compare"))
    return validated(BacktestOptions, given), *parse_options(others)
