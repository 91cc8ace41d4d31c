"""The fitted model and its forecast."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.committee import Member
from rbfcast.data.reading import read_values
from rbfcast.data.series import Series
from rbfcast.errors import InputError
from rbfcast.forecast import Forecast
from rbfcast.options import checked_horizon, checked_levels


@dataclass(frozen=True, eq=False)
class Model:
    member: Member
    offset: float  # the networks see (value - offset) / scale
    scale: float
    minimum: float | None
    maximum: float | None
    history: Series  # the end of the training series
    horizon: int
    report: dict[str, Any]
    _rolled: list[Floats] = field(default_factory=lambda: [np.empty(0)], init=False, repr=False)

    @property
    def nbytes(self) -> int:
        return self.member.network.units.centers.nbytes + self.history.values.nbytes

    def is_ready(self, horizon: int | None) -> bool:
        """Whether the forecast from the end of the training series is already computed this far."""
        return (horizon or self.horizon) <= len(self._rolled[0])

    def predict(
        self, horizon: int | None = None, level: float | Iterable[float] | None = (), *, series: Any = None
    ) -> Forecast:
        """Forecast from the end of the training series, or from the end of `series` without refitting."""
        horizon = self.horizon if horizon is None else checked_horizon(horizon)
        if checked_levels(level):
            raise InputError("this model has no intervals; leave out level", "invalid_option")
        if series is not None:
            return Forecast(self._roll(series if isinstance(series, Series) else read_values(series), horizon))
        rolled = self._rolled[0]
        if len(rolled) < horizon:
            rolled = self._rolled[0] = self._roll(self.history, horizon)
        return Forecast(rolled[:horizon].copy())

    def save(self, path: str | PathLike[str]) -> None:
        from rbfcast.persistence import save

        save(self, path)

    def _roll(self, series: Series, steps: int) -> Floats:
        if len(series) < self.member.memory:
            raise InputError(
                f"series has {len(series)} values; this model needs at least the last {self.member.memory}",
                "series_too_short",
            )
        history = (series.values[None, -self.member.memory :] - self.offset) / (self.scale or 1)
        path = self.member.forecast(history, series.trailing + steps)[0, series.trailing :]
        return np.clip(path * self.scale + self.offset, self.minimum, self.maximum)
