"""A series as the rest of the library sees it: evenly spaced, oldest first, with its gaps filled."""

import hashlib
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import TypeVar, cast

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.core.gaps import observed_lengths
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering
from rbfcast.core.reports.fit import InputReport, VariableReport
from rbfcast.core.schema import HOLIDAYS, Schema, spans

_Made = TypeVar("_Made")

_STATE_SHARE = 4  # a state spans one part in this many of a typical run, so that a new run can be continued early
_SHORT_STATE = 4  # rows that it may span anyway, up to half of the run


@dataclass(frozen=True, eq=False)
class Series:
    """Values of shape (time, variables), whose columns the schema names.

    It may hold several runs of one system, end to end. No past, truth or state reaches across a join between two.
    """

    values: Floats
    observed: Flags  # of the same shape; False where a value was filled
    schema: Schema = field(default_factory=Schema)
    calendar: Calendar | None = None
    trailing: int = 0  # gaps sent after the last real value, which a forecast rolls through
    repairs: tuple[Notice, ...] = ()
    start: int = 0  # the first row's position in the series that this was cut from
    zero: Floats | None = None  # where each variable's true zero lies, once the values have been rescaled
    periods: tuple[float, ...] = ()  # of its seasons, once they have been looked for
    future: Floats | None = None  # the inputs that were sent for the steps after the last row, with NaN for gaps
    counted: tuple[bool, ...] = ()  # whether each target was found to be intermittent, so that its mean is wanted
    changed: int = 0  # the position from which a model of the earlier rows went stale on it, if one did
    numbering: Numbering | None = None  # where its times are plain numbers
    inherited_holidays: str | None = None  # the country of the series that these columns were selected from
    joins: tuple[int, ...] = ()  # the position of the first row of each run but the first
    compared: Floats | None = None  # the user's own forecast of the first target in each row, for a backtest to score
    rereadings: tuple[
        tuple[tuple[int, ...], "Series"], ...
    ] = ()  # a backtest's windows, and the series as read by then

    def __post_init__(self) -> None:
        if not self.values.shape == self.observed.shape == (len(self.values), len(self.schema.variables)):
            raise ValueError("a series has a column of values and of flags for each variable")

    def __len__(self) -> int:
        return len(self.values)

    @property
    def end(self) -> int:
        """The position after the last row."""
        return self.start + len(self)

    @cached_property
    def run_edges(self) -> Integers:
        """The first row of each run, and then the number of rows."""
        return np.asarray(np.array([self.start, *self.joins, self.end]) - self.start)

    def run_around(self, rows: Integers) -> tuple[Integers, Integers]:
        """Return the first row of the run that each row lies in, and the row after that run's last."""
        runs = np.searchsorted(self.run_edges[1:-1], rows, side="right")
        return self.run_edges[runs], self.run_edges[runs + 1]

    @property
    def rows_into_run(self) -> Integers:
        """How many rows of its own run lie before each row; shape (time,)."""
        return np.asarray(np.arange(len(self)) - self.run_edges[:-1].repeat(np.diff(self.run_edges)))

    @property
    def typical_run(self) -> int:
        """The length of a typical run: half of the rows lie in runs at least as long. Of one run, its length."""
        lengths = np.sort(np.diff(self.run_edges))
        return int(lengths[np.searchsorted(np.cumsum(lengths), len(self) / 2)])

    @property
    def longest_state(self) -> int:
        """How many rows the runs leave a state to span. Without joins there is no limit but the length."""
        if not self.joins:
            return len(self)
        return max(self.typical_run // _STATE_SHARE, min(self.typical_run // 2, _SHORT_STATE), 1)

    def with_joins(self, joins: tuple[int, ...]) -> "Series":
        """Return the series with those of these joins that lie within it."""
        return replace(self, joins=joins[bisect_right(joins, self.start) : bisect_left(joins, self.end)])

    def runs(self) -> list["Series"]:
        """Return each run as a series of its own, which keeps its positions."""
        if not self.joins:
            return [self]
        return [self.between(first, end) for first, end in pairwise(self.run_edges.tolist())]

    def last_run(self) -> "Series":
        """Return the run that a forecast continues."""
        return self.tail(self.end - self.joins[-1]) if self.joins else self

    def longest_run(self) -> "Series":
        """Return the longest run, or the latest of several such."""
        return max(reversed(self.runs()), key=len)

    def between(self, first: int, end: int) -> "Series":
        """Return the rows from `first` up to `end`, which keep their positions."""
        return self.tail(len(self) - first).head(end - first)

    @property
    def planned(self) -> int:
        """How many steps of the future every input reaches."""
        return 0 if self.future is None else int(observed_lengths(self.future).min())

    @property
    def scored(self) -> Flags:
        """Whether some target was observed in each row; shape (time,)."""
        return np.asarray(self.observed[:, : self.schema.targets].any(axis=1))

    def observed_with(self, inputs: list[int]) -> Flags:
        """Return whether the first target and these inputs were observed in each row; shape (time,).

        If that leaves under half of the target's rows, filled inputs are accepted too.
        """
        real = self.observed[:, 0]
        known = self.observed[:, [0, *inputs]].all(axis=1)
        return np.asarray(known if 2 * known.sum() >= real.sum() else real)

    @property
    def zeros(self) -> Floats:
        """Where each variable's true zero lies on the scale of `values`."""
        return np.zeros(self.values.shape[1]) if self.zero is None else self.zero

    @property
    def deviations(self) -> Floats:
        """Each variable's standard deviation, or 1 if it is constant."""
        return np.array([column.std() or 1.0 for column in self.values.T])

    @property
    def holidays(self) -> str | None:
        """The country or region whose holidays may move the series, whether or not it has their column."""
        return self.schema.holidays or self.inherited_holidays

    @property
    def counts(self) -> bool:
        """Whether every target is a small count, or otherwise intermittent."""
        return bool(self.counted) and all(self.counted)

    def select(self, columns: tuple[int, ...]) -> "Series":
        """Return these columns, with the first as the one target. Any other target becomes a covariate."""
        indices = list(columns)
        first, *others = (self.schema.variables[column] for column in columns)
        variables = (
            replace(first, role="target"),
            *(replace(other, role="covariate") if other.role == "target" else other for other in others),
        )
        return replace(
            self,
            values=self.values.take(indices, axis=1),
            observed=self.observed.take(indices, axis=1),
            schema=Schema(variables),
            future=None,
            zero=self.zeros[indices],
            counted=self.counted[columns[0] : columns[0] + 1],
            inherited_holidays=self.holidays,
        )

    def cached(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        """Return `make()`, cached under `key` for all learners. It must depend on this series and the key alone."""
        if key not in self._made:
            self._made[key] = make()
        return cast(_Made, self._made[key])

    @cached_property
    def _made(self) -> dict[Hashable, object]:
        return {}

    def mapped(self, function: Callable[[Floats], Floats]) -> "Series":
        """Return the series on another scale, with `function` applied to its values and its zeros."""
        return replace(self, values=function(self.values), zero=function(self.zeros))

    def truth(self, origins: Integers, steps: int) -> Floats:
        """Return the targets from each origin on; shape (origins, steps, targets). NaN if filled or past the run."""
        rows = np.add.outer(origins, np.arange(steps))
        _, ends = self.run_around(origins - 1)
        targets = slice(self.schema.targets)
        real = self.observed.take(rows, axis=0, mode="clip")[..., targets] & (rows < ends[:, None])[..., None]
        return np.where(real, self.values.take(rows, axis=0, mode="clip")[..., targets], np.nan)

    def timestamps(self) -> list[str] | None:
        """Return each row's time in ISO 8601, or None if the series has no dates."""
        return self.calendar.timestamps(np.arange(1 - len(self), 1)) if self.calendar else None

    def before(self, origins: Integers, count: int) -> Floats:
        """Return the `count` rows before each origin as they were known then; shape (origins, count, variables).

        A stand-in leans toward the next real value, so those after the last real one are level with it instead.
        Rows before the run repeat its first.
        """
        firsts = self.run_around(origins - 1)[0][:, None]
        rows = np.maximum(origins[:, None] + np.arange(-count, 0), firsts)
        values = self.values.take(rows, axis=0, mode="clip")
        for column in np.flatnonzero(~self.observed[origins - 1].all(axis=0)):
            real = np.append(-1, np.flatnonzero(self.observed[:, column]))
            last = real[np.searchsorted(real, origins) - 1, None]
            held = np.where(last < firsts, self.zeros[column], self.values[last, column])
            values[..., column] = np.where((rows > last) | (last < firsts), held, values[..., column])
        return np.asarray(values)

    def head(self, count: int) -> "Series":
        """Return the series as it stood after `count` rows. Nothing in it tells of the later ones."""
        if count >= len(self):
            return self
        observed = self.observed[:count]
        calendar = self.calendar and self.calendar.moved(count - len(self))
        joins = self.joins[: bisect_left(self.joins, self.start + count)]
        values = self.values[:count]
        if not observed[-1].all():
            first = joins[-1] - self.start if joins else 0
            values = np.vstack([values[:first], self.before(np.array([count]), count - first)[0]])
        return replace(self, values=values, observed=observed, calendar=calendar, trailing=0, future=None, joins=joins)

    def tail(self, count: int) -> "Series":
        """Return the last `count` rows, which keep their positions."""
        skipped = max(len(self) - count, 0)
        start = self.start + skipped
        joins = self.joins[bisect_right(self.joins, start) :]
        return replace(self, values=self.values[skipped:], observed=self.observed[skipped:], start=start, joins=joins)

    def copy(self) -> "Series":
        """Return a copy that does not keep alive the series that this was cut from."""
        return replace(self, values=self.values.copy(), observed=self.observed.copy())

    def summary(self) -> InputReport:
        """Return the report of what was read."""
        ends = self.calendar.timestamps(np.array([1 - len(self), 0])) if self.calendar else None
        content = self.values.tobytes() + self.observed.tobytes() + np.array(self.joins, np.int64).tobytes()
        report = InputReport(
            points=self.end,
            observed=int(self.observed[:, 0].sum()),
            column=self.schema.variables[0].name,
            frequency=self.calendar.frequency if self.calendar else None,
            start=ends[0] if ends else None,
            end=ends[1] if ends else None,
            fingerprint=hashlib.sha256(content).hexdigest()[:16],
            repairs=[asdict(repair) for repair in self.repairs],
            reading=dict(self.schema.reading),
        )
        if self.joins:
            report["runs"] = len(self.joins) + 1
        if len(self.schema.variables) > 1:
            report["variables"] = variable_reports(self.schema, self.observed)
            report["future"] = self.planned
        return report


def variable_reports(schema: Schema, observed: Flags) -> list[VariableReport]:
    """Return the name, role and number of observed values of each variable as the user sends it."""
    reports = []
    for source, columns in spans(schema.sources):
        reports.append(
            VariableReport(name=source.name, role=source.role, observed=int(observed[:, columns.start].sum()))
        )
        if source.categories:
            reports[-1]["categories"] = list(source.categories)
    if schema.holidays:
        reports.append(VariableReport(name=HOLIDAYS.name, role="input", observed=len(observed)))
    return reports
