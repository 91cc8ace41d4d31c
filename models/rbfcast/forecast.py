"""A forecast, the same whether it came from a model in this process or from a server."""

import csv
import io
from dataclasses import dataclass
from typing import Any

from rbfcast.arrays import Floats


@dataclass(frozen=True, eq=False)
class Interval:
    level: float
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Caution:
    """A reason to doubt a forecast."""

    code: str
    message: str


@dataclass(frozen=True, eq=False)
class Forecast:
    forecast: Floats
    timestamps: list[str] | None = None
    intervals: tuple[Interval, ...] = ()
    warnings: tuple[Caution, ...] = ()

    @property
    def horizon(self) -> int:
        return len(self.forecast)

    def to_dict(self) -> dict[str, Any]:
        return {
            "horizon": self.horizon,
            "forecast": self.forecast.tolist(),
            "timestamps": self.timestamps,
            "intervals": [
                {"level": band.level, "lower": band.lower.tolist(), "upper": band.upper.tolist()}
                for band in self.intervals
            ],
            "warnings": [{"code": caution.code, "message": caution.message} for caution in self.warnings],
        }

    def to_csv(self) -> str:
        columns, text = self._columns(), io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
        return text.getvalue()

    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"step": list(range(1, self.horizon + 1))}
        if self.timestamps is not None:
            columns["timestamp"] = self.timestamps
        columns["forecast"] = self.forecast.tolist()
        for band in self.intervals:
            columns[f"lower_{band.level}"] = band.lower.tolist()
            columns[f"upper_{band.level}"] = band.upper.tolist()
        return columns
