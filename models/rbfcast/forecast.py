"""A forecast, the same whether it came from a model in this process or from a server."""

import csv
import io
from collections.abc import Callable
from dataclasses import asdict, dataclass
from html import escape
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.arrays import Floats
from rbfcast.notices import Notice
from rbfcast.options import checked_chart_path
from rbfcast.presentation.chart import Backdrop, Scene, draw
from rbfcast.presentation.picture import write_picture


@dataclass(frozen=True, eq=False)
class Interval:
    """Bounds that are meant to hold `level` percent of the values, step by step."""

    level: float
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Forecast:
    """The steps ahead, as `Model.predict` and the client give them.

    Attributes:
        forecast: A value for each step.
        timestamps: Their times in ISO 8601, if the history had dates.
        intervals: One for each level that was asked, narrowest first.
        warnings: Reasons for doubt, each with a `code` and a `message`.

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
    backdrop: Callable[[], Backdrop] | None = None  # called only to plot

    @classmethod
    def from_dict(cls, fields: dict[str, Any], backdrop: Callable[[], Backdrop] | None = None) -> "Forecast":
        bands = [Interval(one["level"], np.array(one["lower"]), np.array(one["upper"])) for one in fields["intervals"]]
        cautions = [Notice(one["code"], one["message"]) for one in fields["warnings"]]
        return cls(np.array(fields["forecast"]), fields["timestamps"], tuple(bands), tuple(cautions), backdrop)

    def __repr__(self) -> str:
        return "\n".join(
            [self.to_frame().to_string(max_rows=12), *(f"Warning: {one.message}" for one in self.warnings)]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)  # the backdrop is a closure, which cannot be pickled

    def _repr_html_(self) -> str:
        cautions = "".join(f"<p>Warning: {escape(caution.message)}</p>" for caution in self.warnings)
        return self.to_frame().to_html(max_rows=12) + cautions

    @property
    def horizon(self) -> int:
        return len(self.forecast)

    def to_dict(self) -> dict[str, Any]:
        """As `/predict` answers in JSON."""
        return {
            "horizon": self.horizon,
            "forecast": self.forecast.tolist(),
            "timestamps": self.timestamps,
            "intervals": [
                {"level": band.level, "lower": band.lower.tolist(), "upper": band.upper.tolist()}
                for band in self.intervals
            ],
            "warnings": [asdict(caution) for caution in self.warnings],
        }

    def to_csv(self) -> str:
        """A row for each step."""
        columns, text = self._columns(), io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
        return text.getvalue()

    def to_frame(self) -> pd.DataFrame:
        """Indexed by time if there are timestamps (in UTC if they have offsets), else by step."""
        frame = pd.DataFrame(self._columns())
        if self.timestamps is None:
            return frame.set_index("step")
        with_offsets = pd.Timestamp(self.timestamps[0]).tz is not None
        frame["timestamp"] = pd.to_datetime(frame["timestamp"], format="ISO8601", utc=with_offsets)
        return frame.set_index("timestamp")

    def plot(self) -> Any:
        """A plotly figure of the recent history, the forecast and its intervals."""
        return draw(self._scene())

    def save_plot(self, path: str | PathLike[str]) -> None:
        """Write that chart as PNG, SVG, PDF or a self-contained HTML page, going by the name's suffix."""
        target = checked_chart_path(path)
        if target.suffix.lower().startswith(".htm"):
            self.plot().write_html(target, config={"displaylogo": False})
        else:
            write_picture(self._scene(), target)

    def _scene(self) -> Scene:
        bands = [(band.level, band.lower, band.upper) for band in self.intervals]
        scene = Scene(self.forecast, self.timestamps or [*range(1, self.horizon + 1)], bands)
        return scene.before(self.backdrop()) if self.backdrop else scene

    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"step": list(range(1, self.horizon + 1))}
        if self.timestamps is not None:
            columns["timestamp"] = self.timestamps
        columns["forecast"] = self.forecast.tolist()
        for band in self.intervals:
            columns[f"lower_{band.level}"] = band.lower.tolist()
            columns[f"upper_{band.level}"] = band.upper.tolist()
        return columns
