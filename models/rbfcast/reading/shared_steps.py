"""Putting many series on even steps, where those with the same times and gaps are put there once."""

from dataclasses import dataclass, field, replace

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.series import Series
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import to_even_series, with_markers_as_gaps

_MOST_EXAMPLES = 200
_LIMITS = Limits()


@dataclass(frozen=True, eq=False)
class SharedSteps:
    """Does what `to_even_series` does for the series of one table. It keeps examples whose rows needed no change."""

    options: ReadOptions
    calendar: Calendar | None  # that the times are likely to keep
    _examples: dict[tuple[bytes, ...], Series] = field(default_factory=dict)

    def series(self, readings: Readings) -> Series:
        """Return the readings as an evenly spaced series."""
        layout = _layout(readings)
        example = self._examples.get(layout)
        if example and not with_markers_as_gaps(readings, self.options).repairs:
            return _like(example, readings)
        series = to_even_series(readings, self.options, _LIMITS, self.calendar)
        if len(self._examples) < _MOST_EXAMPLES and self._is_unchanged(series, readings):
            self._examples[layout] = series
        return series

    def _is_unchanged(self, series: Series, readings: Readings) -> bool:
        """Return whether each row became one step, in the same order, as it then does whatever its values."""
        of_table = readings.stamps.repairs if readings.stamps else ()
        if self.options.frequency is not None or readings.compared is not None or series.repairs != of_table:
            return False
        rows = len(series) + (0 if series.future is None else len(series.future))
        if rows != len(readings.values) or not series.observed.all():
            return False
        planned = readings.values[len(series) :, series.schema.predicted :]
        if series.future is not None and not np.array_equal(series.future, planned, equal_nan=True):
            return False
        stamps = readings.stamps
        return stamps is None or bool(stamps.known.all() and (np.diff(stamps.instants) > 0).all())


def _layout(readings: Readings) -> tuple[bytes, ...]:
    """Return all that decides on which steps the rows fall."""
    stamps = readings.stamps
    times = (stamps.wall, stamps.offsets, stamps.numbers) if stamps else ()
    return np.isnan(readings.values).tobytes(), *[column.tobytes() for column in times if column is not None]


def _like(example: Series, readings: Readings) -> Series:
    """Return the example with the values of these readings."""
    values = example.values.copy()  # with any holidays
    values[:, : readings.values.shape[1]] = readings.values[: len(values)]
    future = None if example.future is None else readings.values[len(values) :, example.schema.predicted :].copy()
    return replace(example, values=values, observed=example.observed.copy(), future=future)
