"""The fitted model and its forecast."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np

from rbfcast.arrays import Floats, Integers
from rbfcast.bands import Bands
from rbfcast.chart import Backdrop
from rbfcast.committee import Committee
from rbfcast.data.calendar import DAY, Calendar, business_day_numbers
from rbfcast.data.reading import read
from rbfcast.data.series import Series
from rbfcast.errors import InputError, counted
from rbfcast.forecast import Caution, Forecast, Interval
from rbfcast.frames import Phases
from rbfcast.options import Limits, ReadOptions, checked_horizon, checked_levels
from rbfcast.summary import Described, beats_naive, summarize

_OUTSIDE = 0.1  # ranges beyond the training range at which a history is unfamiliar
_FARTHEST = 1e6  # ranges beyond it at which a history must be in other units


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Model(Described):
    committee: Committee
    bands: Bands
    offset: float  # the committee sees (value - offset) / scale, which spans 0 to 1 in training
    scale: float  # 0 for a constant series
    minimum: float | None
    maximum: float | None
    history: Series  # the end of the training series
    input: dict[str, Any]  # the summary of the whole of it
    backtest_starts: Integers  # a few of the backtest's windows, to draw
    backtest_forecasts: Floats
    horizon: int
    report: dict[str, Any]
    _rolled: list[Floats] = field(default_factory=lambda: [np.empty(0)], init=False, repr=False)

    def summary(self) -> list[tuple[str, str]]:
        """What was read and chosen, and how far to trust it, as pairs of a topic and a sentence."""
        return summarize(self.input, self.report)

    @property
    def points(self) -> int:
        return int(self.input["points"])

    @property
    def nbytes(self) -> int:
        """About how much memory the model holds, its report and cached forecast included."""
        return self.committee.nbytes + self.bands.reaches.nbytes + 2 * self.history.values.nbytes + 200_000

    def predict(
        self,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        series: Any = None,
        timestamps: Any = None,
    ) -> Forecast:
        """Forecast from the end of the training series, or from the end of `series` without refitting."""
        horizon, levels = self.horizon if horizon is None else checked_horizon(horizon), checked_levels(level)
        if series is None and timestamps is None:
            history, path = self.history, self._rolled[0]
            if len(path) < horizon:
                path = self._rolled[0] = self._roll(history, horizon)
        else:
            history = series if isinstance(series, Series) else self.read_history(series, timestamps)
            path = self._roll(history, horizon)
        path, intervals = path[:horizon], []
        for one in levels:
            sides = self.bands.around(path, np.arange(1, horizon + 1) + history.trailing, one)
            intervals.append(Interval(one, *(self._in_units(self._held(side, history, 3)) for side in sides)))
        stamps = history.calendar.timestamps(np.arange(1, horizon + 1)) if history.calendar else None

        def backdrop() -> Backdrop:
            past = history.tail(2000)
            return Backdrop(
                past.values.tolist(), past.timestamps(), past.trailing, self.history.column, self.report["useful_steps"]
            )

        return Forecast(self._in_units(path), stamps, tuple(intervals), self._cautions(history, horizon), backdrop)

    def read_history(self, series: Any, timestamps: Any = None, limits: Limits | None = None) -> Series:
        """Read new history as the training series was read, and check that the model can continue it."""
        options = ReadOptions.model_validate(self.history.reading)
        if timestamps is None and isinstance(series, list | tuple | np.ndarray):  # nothing to resample by
            options = options.model_copy(update={"frequency": None})
        history = read(series, timestamps, options, limits or Limits())
        if history.calendar and self.history.calendar:
            history = replace(history, calendar=_same_step(history.calendar, len(history), self.history.calendar))
        self._check(history)
        return history

    def save(self, path: str | PathLike[str]) -> None:
        from rbfcast.persistence import save

        save(self, path)

    def _scaled(self, values: Floats) -> Floats:
        return (values - self.offset) / (self.scale or 1)

    def _in_units(self, path: Floats) -> Floats:
        return np.clip(path * self.scale + self.offset, self.minimum, self.maximum)

    def _check(self, history: Series) -> None:
        if len(history) < (least := self.committee.least_history):
            raise InputError(
                f"series has {counted(len(history), 'value')}; this model needs at least the last {least}",
                "series_too_short",
            )
        recent = history.values[-self.committee.memory :]
        if self.scale and (distance := np.abs(recent - self.offset)).max() / _FARTHEST > self.scale:
            raise InputError(
                f"series holds {recent[distance.argmax()]:g}, and the model was trained on {self._range()}; "
                "send it in the same units, or fit it anew",
                "history_out_of_range",
            )

    def _range(self) -> str:
        return f"{self.offset:g} to {self.offset + self.scale:g}"

    def _roll(self, history: Series, steps: int) -> Floats:
        if not self.scale:
            return np.zeros(steps)
        recent = history.tail(len(self.history) + self.committee.memory)
        values, origin = self._scaled(recent.values), np.array([len(recent)])
        (path,) = self.committee.forecast(
            values, recent.observed, origin, history.trailing + steps, self._phases(recent)
        )
        return self._held(path[history.trailing :], history, 1)

    def _held(self, path: Floats, history: Series, room: float) -> Floats:
        """On a log scale a trend or an interval compounds. It may go on, but no faster than a steep line."""
        recent = self._scaled(history.values[-self.committee.memory :])
        low, high, ahead = min(recent.min(), 0), max(recent.max(), 1), np.arange(1, len(path) + 1) + history.trailing
        slack = room * (high - low) * (1 + 8 * ahead / min(self.points, 10_000))
        return np.asarray(path.clip(low - slack, high + slack))

    def _phases(self, history: Series) -> Phases:
        """Where the history stands in each season: by its dates or as the training series, else by its shape."""
        frames = [member.frame for member in self.committee.members if member.frame.seasons]
        if not frames:
            return {}
        overlap = min(len(history), len(self.history))
        if history.calendar and self.history.calendar:
            later = history.calendar.steps_after(self.history.calendar)
        elif np.array_equal(history.values[-overlap:], self.history.values[-overlap:]):
            later = 0
        else:
            return frames[0].best_phases(self._scaled(history.values))
        return {season.period: self.points + later - len(history) for season in frames[0].seasons}

    def _cautions(self, history: Series, horizon: int) -> tuple[Caution, ...]:
        cautions, useful = [], self.report["useful_steps"]
        if horizon + history.trailing > useful:
            reason = (
                f"The backtest could check only {counted(useful, 'step')} ahead; later ones are untested."
                if self.report["useful_steps_is_lower_bound"]
                else f"In the backtest, beyond {counted(useful, 'step')} ahead the mean or naive did about as well."
            )
            cautions.append(Caution("beyond_useful_steps", reason))
        if history.calendar and history.calendar.timestamps(np.array([horizon])) is None:
            cautions.append(Caution("no_timestamps", "The forecast runs past the year 9999, so it has no timestamps."))
        if beats_naive(self.report) is False:
            reason = "In the backtest the model did not clearly do better than repeating the last value or season."
            cautions.append(Caution("no_better_than_naive", reason))
        if history is not self.history:
            cautions += [Caution(repair.code, repair.message) for repair in history.repairs]
            recent = history.values[-self.committee.least_history :]
            margin = _OUTSIDE * self.scale
            if recent.min() < self.offset - margin or recent.max() > self.offset + self.scale + margin:
                reason = (
                    f"The history's last values span {recent.min():g} to {recent.max():g}, and the model was trained "
                    f"on {self._range()}. Fit it again."
                )
                cautions.append(Caution("history_outside_training", reason))
        return tuple(cautions)


def _same_step(calendar: Calendar, count: int, trained: Calendar) -> Calendar:
    if (
        trained.unit == "business_day"
        and calendar.frequency == "D"
        and count <= (calendar.last // DAY + 3) % 7 + 1 <= 5
    ):
        # Within one working week, days and business days look the same.
        last = int(business_day_numbers(np.array([calendar.last]))[0])
        return replace(calendar, unit=trained.unit, step=1, last=last, clock=calendar.last % DAY)
    if (calendar.unit, calendar.step) != (trained.unit, trained.step):
        raise InputError(
            f"the history's step is {calendar.frequency} and the model's is {trained.frequency}; send history at "
            "the model's step, or fit it anew",
            "step_mismatch",
        )
    return calendar
