"""The rows of many series, each of which is put on its own steps only when it is needed."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.core.options import FILE_OPTIONS, Limits, ReadOptions
from rbfcast.core.reports.fit import InputReport
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series, variable_reports
from rbfcast.reading.absent import with_absent_rows
from rbfcast.reading.history import recorded_options
from rbfcast.reading.picking import Readings
from rbfcast.reading.repeats import with_transactions_marked
from rbfcast.reading.shared_steps import SharedSteps
from rbfcast.reading.times.stamps import Stamps


@dataclass(frozen=True, eq=False)
class LongTable:
    """The readings of many series, stored one series after another."""

    ids: tuple[str, ...]
    bounds: Integers  # the first row of each, and the end
    values: Floats  # (rows, columns), with NaN for a gap
    stamps: Stamps | None
    schema: Schema
    repairs: tuple[Notice, ...] = ()
    faults: Mapping[str, str] = field(default_factory=dict)  # why a series has no rows
    calendar: Calendar | None = None  # a usual one, which the short ones are likely to keep
    compared: Floats | None = None  # each row's forecast by the user, for a backtest
    rereadings: tuple[tuple[tuple[int, ...], "LongTable"], ...] = ()  # see `Series`

    @property
    def lengths(self) -> Integers:
        """The number of rows of each series."""
        return np.diff(self.bounds)

    def readings(self, number: int) -> Readings:
        """Return the readings of the series at this position, or raise its fault."""
        if fault := self.faults.get(self.ids[number]):
            raise InputError(fault, "invalid_value")
        rows = np.arange(self.bounds[number], self.bounds[number + 1])
        compared = None if self.compared is None else self.compared[rows]
        return Readings(self.values[rows], self.stamps and self.stamps.take(rows), self.schema, (), compared)

    def with_absent_rows(self, limits: Limits) -> "LongTable":
        """Return the table with a 0 for each step that has no row, if that is what its absent rows mean."""
        sent = Readings(self.values, self.stamps, self.schema, self.repairs, self.compared)
        filled, bounds = with_absent_rows(sent, self.bounds, self._options, limits, self.calendar)
        return replace(
            self,
            bounds=bounds,
            values=filled.values,
            stamps=filled.stamps,
            schema=filled.schema,
            repairs=filled.repairs,
            compared=filled.compared,
        )

    def with_transactions_marked(self) -> "LongTable":
        """Return the table with a schema that says to add up the rows of one time, if they are transactions."""
        sent = Readings(self.values, self.stamps, self.schema, self.repairs)
        marked = with_transactions_marked(sent, self.bounds, self._options)
        return replace(self, schema=marked.schema, repairs=marked.repairs)

    def series(self, number: int) -> Series:
        """Return the series at this position, evenly spaced, without the repairs that the whole table reports."""
        series = self._steps.series(self.readings(number))
        if not series.repairs:
            return series
        reported = {repair.code for repair in self.stamps.repairs} if self.stamps else set()
        return replace(series, repairs=tuple(repair for repair in series.repairs if repair.code not in reported))

    def take(self, numbers: Integers) -> "LongTable":
        """Return a table of the series at these positions."""
        ids = tuple(self.ids[number] for number in numbers)
        lengths = self.lengths[numbers]
        bounds = np.append(0, np.cumsum(lengths))
        rows = np.arange(bounds[-1]) + np.repeat(self.bounds[numbers] - bounds[:-1], lengths)
        stamps = self.stamps and self.stamps.take(rows)
        faults = {name: self.faults[name] for name in self.faults.keys() & ids}
        compared = None if self.compared is None else self.compared[rows]
        return replace(
            self, ids=ids, bounds=bounds, values=self.values[rows], stamps=stamps, faults=faults, compared=compared
        )

    def summary(self) -> InputReport:
        """Return the input report of the whole table."""
        stamps = self.stamps
        observed = ~np.isnan(self.values)
        ends: Sequence[str | None] = [None, None]
        if stamps and self.calendar and len(rows := np.flatnonzero(observed[:, 0])):
            extremes = stamps.take(rows[[stamps.instants[rows].argmin(), stamps.instants[rows].argmax()]])
            ends = extremes.short_texts()
        digest = hashlib.sha256(ascii(self.ids).encode() + self.bounds.tobytes() + self.values.tobytes())
        report = InputReport(
            points=len(self.values),
            observed=int(observed[:, 0].sum()),
            column=self.schema.variables[0].name,
            frequency=self.calendar.frequency if self.calendar and ends[0] else None,
            start=ends[0],
            end=ends[1],
            fingerprint=digest.hexdigest()[:16],
            repairs=[asdict(repair) for repair in (*self.repairs, *(stamps.repairs if stamps else ()))],
            reading=dict(self.schema.reading),
            series=len(self.ids),
        )
        if len(self.schema.variables) > 1:
            report["variables"] = variable_reports(self.schema, observed)
        return report

    @cached_property
    def _steps(self) -> SharedSteps:
        return SharedSteps(self._options, self.calendar)

    @cached_property
    def _options(self) -> ReadOptions:
        return recorded_options(self.schema, *FILE_OPTIONS)
