"""A series as calendar effects are learnt from it: by the day or longer, and in units of its own size."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import DAY
from rbfcast.core.series import Series

_RECENT_DAYS = 3653  # of daily values; habits change
_RECENT_STEPS = 600  # of longer ones
_LEAST_FREEDOM = 12
_COMPLETE = 0.9  # of a day's readings, which must have been observed
_CLOSED = 0.9  # the share of zeros from which a weekday is one of closing
_YEAR = 365.25  # days
_HARMONICS = 4  # of the year, that count as its smooth season
_ROUNDS = 3  # in which a panel's levels and its index are estimated in turn


@dataclass(frozen=True, eq=False)
class Totals:
    """The means of the days, or the longer steps, that were observed."""

    first: Integers  # the first day of each, since 1970
    after: Integers  # the day after its last
    values: Floats  # in units of `size`
    inputs: Floats  # (rows, inputs)
    size: float  # the mean absolute value

    @classmethod
    def of(cls, series: Series) -> "Totals":
        """Return those of a dated series' first column, without the weekdays on which it is always zero."""
        calendar = series.calendar
        assert calendar is not None
        first, after = calendar.day_spans(np.arange(1 - len(series), 1), calendar.ends_weeks)
        observed = series.observed[:, 0]
        table = series.values[:, [0, *range(series.schema.predicted, series.schema.sent)]]
        kept = observed & (np.arange(len(series)) >= len(series) - _RECENT_STEPS)
        if calendar.within_day:
            starts = np.flatnonzero(np.diff(first, prepend=first[0] - 1) > 0)
            steps = np.diff(starts, append=len(series))
            counts = np.add.reduceat(observed, starts, dtype=np.int64)
            table = np.add.reduceat(table * observed[:, None], starts) / counts.clip(1)[:, None]
            first = first[starts]
            after = after[starts]
            kept = (counts >= _COMPLETE * steps) & (first > first[-1] - _RECENT_DAYS)
            if calendar.unit == "microsecond" and DAY % calendar.step == 0:
                kept &= steps == DAY // calendar.step  # a change of the clocks alone would set a day's mean apart
            kept[kept] = ~_on_closed_weekday(first[kept], table[kept, 0])
        size = float(np.abs(table[kept, 0]).sum() / max(kept.sum(), 1))
        return cls(first[kept], after[kept], table[kept, 0] / (size or 1), table[kept, 1:], size)

    @classmethod
    def pooled(cls, members: Sequence["Totals"]) -> "Totals":
        """Return the index of several series: their mean, each on its own level, so that one may begin or end."""
        if len(members) == 1:
            return members[0]
        days = np.concatenate([member.first for member in members])
        first, sources, rows = np.unique(days, return_index=True, return_inverse=True)
        owners = np.repeat(np.arange(len(members)), [len(member.first) for member in members])
        values = np.concatenate([member.values for member in members])
        counts = np.bincount(rows)
        index = np.bincount(rows, values) / counts
        for _ in range(_ROUNDS):
            levels = np.bincount(owners, np.abs(values)) / np.bincount(owners, np.abs(index[rows])).clip(1e-12)
            index = np.bincount(rows, values) / np.bincount(rows, levels[owners])
        inputs = np.concatenate([member.inputs for member in members])
        means = np.zeros((len(first), inputs.shape[1]))
        np.add.at(means, rows, inputs / counts[rows, None])
        after = np.concatenate([member.after for member in members])[sources]
        return cls(first, after, index, means, 1.0)

    @cached_property
    def step_days(self) -> float:
        """The mean number of days in a row."""
        return float(np.mean(self.after - self.first))

    @cached_property
    def nuisance(self) -> Floats:
        """An orthonormal basis (rows, columns) of what a model's other parts account for: line, seasons and inputs."""
        middles = (self.first + self.after) / 2
        columns = [np.ones((len(middles), 1)), middles[:, None] - middles[0], self.inputs]
        if self.step_days == 1:
            columns.append(np.eye(7)[self.first % 7])
        if self.step_days > 10:
            parts = max(round(_YEAR / self.step_days), 1)
            columns.append(np.eye(parts)[(middles % _YEAR * parts / _YEAR).astype(np.int64)])
        elif middles[-1] - middles[0] > _YEAR:
            angles = np.outer(2 * np.pi * middles / _YEAR, np.arange(1, _HARMONICS + 1))
            columns += [np.cos(angles), np.sin(angles)]
        return orthonormal(np.hstack(columns))

    @property
    def is_enough(self) -> bool:
        """Whether the seasons and the inputs leave enough rows to judge an effect by."""
        return self.size > 0 and len(self.values) >= self.nuisance.shape[1] + _LEAST_FREEDOM


def orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis of the columns, which may depend on one another."""
    columns = columns / (np.abs(columns).max(axis=0) + 1e-300)
    squares, directions = np.linalg.eigh(columns.T @ columns)
    kept = squares > 1e-10 * squares[-1]
    return np.asarray(columns @ (directions[:, kept] / np.sqrt(squares[kept])))


def _on_closed_weekday(days: Integers, values: Floats) -> Flags:
    """Flag the days of any weekday that is nearly always zero, unless most other days are zero too."""
    weekdays = days % 7
    is_closed = (np.bincount(weekdays, values == 0) >= _CLOSED * np.bincount(weekdays))[weekdays]
    if is_closed.all() or np.mean(values[~is_closed] == 0) > 0.5:
        return np.zeros(len(days), bool)
    return np.asarray(is_closed)
