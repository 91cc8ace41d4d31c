"""The options as typed keyword arguments, so that an editor can complete and check them.

`FitOptions`, `ReadOptions` and `BacktestOptions` describe and validate each.
"""

from collections.abc import Sequence
from typing import Literal

from typing_extensions import TypedDict

from rbfcast.core.options.fitting import Method

Column = str | int  # a name, or a position from 1


class FitKeywords(TypedDict, total=False):
    method: Method
    horizon: int | None
    dimension: int | None
    delay: int | None
    lead: int | None
    centers: int | None
    width: float | None
    width_scale: float | None
    refine: bool | None
    season: float | Sequence[float] | None
    minimum: float | None
    maximum: float | None
    outliers: Literal["set_aside", "keep"] | None
    false_alarms: float | None
    auto_refit: bool | None
    seed: int | None

    radius: float | None
    squash: float | None
    stop_ratio: float | None
    prototypes: int | None
    learning_rate: float | None
    epochs: int | None
    error_goal: float | None
    error_threshold: float | None
    distance_max: float | None
    distance_min: float | None
    distance_decay: float | None
    overlap: float | None

    column: Column | Sequence[Column] | None
    inputs: Column | Sequence[Column] | None
    covariates: Column | Sequence[Column] | None
    holidays: str | None
    time_column: Column | None
    id_column: Column | Sequence[Column] | None
    absent: Literal["zero", "gap"] | None
    run_column: Column | None
    frequency: str | float | None
    aggregate: Literal["mean", "sum"] | None
    layout: Literal["table", "rows"] | None
    missing: str | float | Sequence[str | float] | None
    sentinels: bool | None
    decimal: Literal[".", ","] | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    sheet: str | None
    encoding: str | None


class BacktestKeywords(FitKeywords, total=False):
    windows: int | None
    step: int | None
    retrain: bool | int | None
    compare: Column | None
    level: float | Sequence[float] | None
