"""A forecast, the same whether it came from a model in this process or from a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.calendar import Calendar
from rbfcast.core.libraries import pd
from rbfcast.core.notices import Notice
from rbfcast.core.options import checked_chart_path
from rbfcast.core.series import Series
from rbfcast.forecasting.presentation.chart import DRAWN_PATHS, PlotData, PlotHistory, draw
from rbfcast.forecasting.presentation.handover import Line, Sheet, handover_sheets, period_names
from rbfcast.forecasting.presentation.picture import write_picture
from rbfcast.forecasting.presentation.result_table import ResultTable

if TYPE_CHECKING:
    from rbfcast.uncertainty.marginals import TargetDistribution

Summary = Callable[[], Sequence[tuple[str, str]]]
"""Gives the summary of the model that made a forecast."""


@dataclass(frozen=True, eq=False)
class Interval:
    """Bounds that are meant to hold `level` percent of the values, step by step."""

    level: float
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Quantile:
    """Values that each step is meant to stay at or under, with the chance `quantile`."""

    quantile: float
    values: Floats


@dataclass(frozen=True, eq=False)
class Crossing:
    """The chance of having gone above one limit, or below another, by each step."""

    above: float | None
    below: float | None
    chance: Floats
    first: str | int | None  # the time, or else the step, at which that is first a half or more

    @property
    def threshold(self) -> float | None:
        """The limit, if there is only one."""
        if self.above is None:
            return self.below
        return self.above if self.below is None else None

    def to_dict(self) -> dict[str, Any]:
        limits = {"threshold": self.threshold, "above": self.above, "below": self.below}
        return {**limits, "chance": self.chance.tolist(), "first": self.first}


@dataclass(frozen=True, eq=False)
class Target:
    """The steps ahead of one variable."""

    name: str | None
    forecast: Floats
    intervals: tuple[Interval, ...] = ()
    paths: Floats | None = None
    quantiles: tuple[Quantile, ...] = ()
    crossing: Crossing | None = None
    components: dict[str, Floats] = field(default_factory=dict)
    distribution: "TargetDistribution | None" = None  # only until the questions about it are answered

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Target":
        bands = [
            Interval(band["level"], np.array(band["lower"]), np.array(band["upper"])) for band in fields["intervals"]
        ]
        paths = np.array(fields["paths"]) if fields.get("paths") else None
        quantiles = tuple(Quantile(row["quantile"], np.array(row["values"])) for row in fields.get("quantiles", ()))
        crossing = None
        if passed := fields.get("crossing"):
            crossing = Crossing(passed["above"], passed["below"], np.array(passed["chance"]), passed["first"])
        components = {name: np.array(values) for name, values in fields.get("components", {}).items()}
        return cls(
            fields.get("name"), np.array(fields["forecast"]), tuple(bands), paths, quantiles, crossing, components
        )

    def to_dict(self) -> dict[str, Any]:
        bands = [
            {"level": band.level, "lower": band.lower.tolist(), "upper": band.upper.tolist()} for band in self.intervals
        ]
        paths = {} if self.paths is None else {"paths": self.paths.tolist()}
        return {"name": self.name, "forecast": self.forecast.tolist(), "intervals": bands, **paths, **self.answers()}

    def answers(self) -> dict[str, Any]:
        """Return the JSON fields that answer questions."""
        answers = dict[str, Any]()
        if self.quantiles:
            answers["quantiles"] = [{"quantile": row.quantile, "values": row.values.tolist()} for row in self.quantiles]
        if self.crossing:
            answers["crossing"] = self.crossing.to_dict()
        if self.components:
            answers["components"] = {name: values.tolist() for name, values in self.components.items()}
        return answers


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The steps ahead, as `Model.predict` and the client give them.

    Attributes:
        forecast: A value for each step.
        timestamps: Their times in ISO 8601, if the history had dates.
        intervals: One for each level that was asked, narrowest first.
        warnings: Reasons for doubt, each with a `code` and a `message`.
        variables: Where there are several targets, each one's `name`, `forecast`, `intervals` and `paths`. The other
            fields are then the first's.
        paths: Sample paths of shape (paths, steps), if any were asked for.
        quantiles: One for each that was asked, with its `quantile` and `values`.
        crossing: With `above` or `below`: the `threshold`, the `chance` by each step, and the `first` likely time.
        components: With `explain`: values by name, which add up to `forecast`.

    Example:
        >>> import rbfcast
        >>> print(rbfcast.fit([3.5] * 30).predict(2, level=80).to_csv(), end="")
        step,forecast,lower_80,upper_80
        1,3.5,3.5,3.5
        2,3.5,3.5,3.5
    """

    forecast: Floats
    timestamps: list[str] | None = None
    intervals: tuple[Interval, ...] = ()
    warnings: tuple[Notice, ...] = ()
    backdrops: Callable[[], Sequence[PlotHistory]] | None = None  # of each target; called only to plot
    variables: tuple[Target, ...] = ()
    paths: Floats | None = None
    quantiles: tuple[Quantile, ...] = ()
    crossing: Crossing | None = None
    components: dict[str, Floats] = field(default_factory=dict)
    distribution: "TargetDistribution | None" = None
    summary: Summary = tuple  # called only for a workbook
    as_means: "Callable[[], Forecast] | None" = None  # the same with point=mean, unless it is that; also for a workbook

    @classmethod
    def from_dict(
        cls, fields: dict[str, Any], backdrops: Callable[[], Sequence[PlotHistory]] | None = None
    ) -> "Forecast":
        targets = [*map(Target.from_dict, fields.get("variables") or [fields])]
        warnings = tuple(Notice(warning["code"], warning["message"]) for warning in fields["warnings"])
        return cls(targets[0].forecast, fields["timestamps"], (), warnings, backdrops).with_targets(targets)

    def with_targets(self, targets: Sequence[Target]) -> "Forecast":
        """Return the forecast with these targets in place of its own."""
        first = targets[0]
        return Forecast(
            first.forecast,
            self.timestamps,
            first.intervals,
            self.warnings,
            self.backdrops,
            tuple(targets) if len(targets) > 1 else (),
            first.paths,
            first.quantiles,
            first.crossing,
            first.components,
            first.distribution,
            self.summary,
            self.as_means,
        )

    def __repr__(self) -> str:
        return "\n".join(
            [self.to_frame().to_string(max_rows=12), *(f"Warning: {warning.message}" for warning in self.warnings)]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)  # the backdrops are a closure, which cannot be pickled

    def _repr_html_(self) -> str:
        warnings = "".join(f"<p>Warning: {escape(warning.message)}</p>" for warning in self.warnings)
        return self.to_frame().to_html(max_rows=12) + warnings

    @property
    def horizon(self) -> int:
        return len(self.forecast)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `/predict`'s JSON answer."""
        targets = [target.to_dict() for target in self.targets]
        return {
            "horizon": self.horizon,
            "forecast": targets[0]["forecast"][:],
            "timestamps": self.timestamps,
            "intervals": targets[0]["intervals"][:],
            "warnings": [{"code": warning.code, "message": warning.message} for warning in self.warnings],
            **({} if self.paths is None else {"paths": targets[0]["paths"][:]}),
            **{name: targets[0][name] for name in ("quantiles", "crossing", "components") if name in targets[0]},
            **({"variables": targets} if self.variables else {}),
        }

    def table(self) -> ResultTable:
        """Return the steps with their warnings, ready to be written in any format."""
        return ResultTable(self.columns(), {0: self.warnings} if self.warnings else {}, sheets=self._sheets)

    def lines(self, labels: dict[str, str | None], is_sum: bool = False) -> list[Line]:
        """Return each target as a row of a workbook's sheets by period."""
        periods = period_names(self.timestamps, self.horizon)
        return [
            Line(labels | ({"variable": target.name} if self.variables else {}), periods, target.forecast, is_sum)
            for target in self.targets
        ]

    def _sheets(self) -> dict[str, Sheet]:
        as_means = self.as_means or (lambda: self)
        return handover_sheets(self.lines({}), lambda: as_means().lines({}), self.summary())

    def to_csv(self) -> str:
        """Return CSV with a row for each step. With several targets, columns end in their names: `lower_80_x`.

        Any warnings are in the first row of a last column, `warnings`.
        """
        return self.table().to_csv()

    def to_xlsx(self) -> bytes:
        """Return that table as an Excel workbook, with sheets of its total, its accuracy and any warnings."""
        return self.table().to_xlsx()

    def to_frame(self) -> "pd.DataFrame":
        """Return the steps, indexed by time if there are timestamps (in UTC if they have offsets), else by step.

        The warnings are in its `attrs["warnings"]`.
        """
        return self.table().to_frame().set_index("step" if self.timestamps is None else "timestamp")

    def plot(self) -> Any:
        """A plotly figure of the recent history, the forecast and its intervals, with a panel for each target."""
        return draw(self.scenes())

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Write that chart as PNG, SVG, PDF or a self-contained HTML page, going by the name's suffix."""
        save_scenes(self.scenes(), path)

    @property
    def targets(self) -> tuple[Target, ...]:
        """Each target's steps, whether there is one or several."""
        answers = self.quantiles, self.crossing, self.components, self.distribution
        return self.variables or (Target(None, self.forecast, self.intervals, self.paths, *answers),)

    def scenes(self) -> list[PlotData]:
        """Return what the chart shows of each target."""
        ahead: Sequence[str | int] = self.timestamps or [*range(1, self.horizon + 1)]
        scenes = [
            PlotData(
                target.forecast,
                ahead,
                [(band.level, band.lower, band.upper) for band in target.intervals],
                name=target.name,
                paths=() if target.paths is None else tuple(target.paths[:DRAWN_PATHS]),
            )
            for target in self.targets
        ]
        histories = self.backdrops() if self.backdrops else ()
        return list(map(PlotData.before, scenes, histories)) if histories else scenes

    def columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"step": list(range(1, self.horizon + 1))}
        if self.timestamps is not None:
            columns["timestamp"] = self.timestamps
        for target in self.targets:
            suffix = f"_{target.name}" if self.variables else ""
            columns[f"forecast{suffix}"] = target.forecast.tolist()
            for band in target.intervals:
                columns[f"lower_{band.level}{suffix}"] = band.lower.tolist()
                columns[f"upper_{band.level}{suffix}"] = band.upper.tolist()
            for row in target.quantiles:
                columns[f"quantile_{row.quantile}{suffix}"] = row.values.tolist()
            if target.crossing:
                columns[f"chance{suffix}"] = target.crossing.chance.tolist()
            for name, values in target.components.items():
                columns[f"component_{name}{suffix}"] = values.tolist()
            for number, path in enumerate(() if target.paths is None else target.paths, 1):
                columns[f"path_{number}{suffix}"] = path.tolist()
        return columns


def save_scenes(plots: Sequence[PlotData], path: str | PathLike[str]) -> None:
    if (target := checked_chart_path(path)).suffix.lower().startswith(".htm"):
        draw(plots).write_html(target, config={"displaylogo": False})
    else:
        write_picture(plots, target)


def timestamps_after(history: Series, horizon: int) -> list[str] | None:
    """Return the times of the steps that follow a history and its trailing gaps, if it has dates that reach so far."""
    texts = history.calendar and _timestamps(history.calendar, history.trailing, horizon)
    return list(texts) if texts else None


@lru_cache(maxsize=16)
def _timestamps(calendar: Calendar, trailing: int, horizon: int) -> list[str] | None:
    """Return the times of a forecast. The series of a panel mostly share them."""
    return calendar.timestamps(np.arange(1, horizon + 1) + trailing)
