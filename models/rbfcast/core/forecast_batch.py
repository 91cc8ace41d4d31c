"""The input of a forecaster: all that a forecast may know."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.series import Series

Phases = Mapping[float, int]
"""For each period, the steps to add to a position to find its place in that season."""


@dataclass(frozen=True, eq=False)
class ForecastBatch:
    """A batch of pasts, each with what is given of its future. A forecaster sees this, and never the series."""

    past: Floats  # (origins, time, variables)
    observed: Flags  # of the same shape
    absent: Integers  # for each origin, how many of the oldest rows lie before its run and repeat its first
    future: Floats  # (origins, steps, variables): what is given, as the inputs are; NaN is to be predicted
    origins: Integers  # the position of each first step, counted as in the training series
    phases: Phases = field(default_factory=dict)  # for a past whose position is unknown
    shocks: Floats | None = None  # (origins, steps, predicted), added to each step in the predictor's own scale

    @classmethod
    def at(cls, series: Series, origins: Integers, memory: int, steps: int) -> "ForecastBatch":
        """Return the `memory` rows before each origin, and the inputs of the `steps` from it.

        Past the end of the run, the inputs keep their last values.
        """
        firsts, ends = series.run_around(origins - 1)
        rows = np.maximum(origins[:, None] + np.arange(-memory, 0), firsts[:, None])
        predicted = series.schema.predicted
        past = series.before(origins, memory)
        observed = series.observed.take(rows, axis=0, mode="clip")
        future = np.full((len(origins), steps, series.values.shape[1]), np.nan)
        if predicted < future.shape[2]:
            ahead = np.minimum(origins[:, None] + np.arange(steps), ends[:, None] - 1)
            future[..., predicted:] = series.values[ahead, predicted:]
        return cls(past, observed, (memory - origins + firsts).clip(0), future, origins + series.start)

    @classmethod
    def at_end(cls, series: Series, memory: int, steps: int) -> "ForecastBatch":
        """Return `at` for the one origin that follows the series."""
        if memory > len(series) or series.joins or not series.observed[-1].all():
            return cls.at(series, np.array([len(series)]), memory, steps)
        future = np.full((1, steps, series.values.shape[1]), np.nan)
        future[..., series.schema.predicted :] = series.values[-1, series.schema.predicted :]
        rows = slice(len(series) - memory, None)
        past, observed = series.values[None, rows].copy(), series.observed[None, rows].copy()
        return cls(past, observed, np.zeros(1, np.int64), future, np.array([series.end]))

    @classmethod
    def at_ends(cls, series: Sequence[Series], memory: int, steps: int) -> "ForecastBatch":
        """Return the ends of several series that each end in a whole row, with nothing given of their futures."""
        lengths = np.minimum([len(member) for member in series], memory)
        known = int(lengths.max())
        rows = (np.cumsum(lengths) - known)[:, None] + np.maximum(np.arange(known), known - lengths[:, None])
        past = np.concatenate([member.values[-memory:] for member in series])[rows]
        observed = np.concatenate([member.observed[-memory:] for member in series])[rows]
        future = np.full((len(series), steps, past.shape[2]), np.nan)
        return cls(past, observed, known - lengths, future, np.array([member.end for member in series]))

    @property
    def known(self) -> int:
        """The number of rows in each past."""
        return int(self.past.shape[1])

    @property
    def steps(self) -> int:
        """The number of rows in each future."""
        return int(self.future.shape[1])

    def recent(self, memory: int) -> "ForecastBatch":
        """Return the batch with only the last `memory` rows of each past."""
        if (skipped := self.known - memory) <= 0:
            return self
        past, observed = self.past[:, skipped:], self.observed[:, skipped:]
        return replace(self, past=past, observed=observed, absent=np.maximum(self.absent - skipped, 0))

    def one(self, row: int) -> "ForecastBatch":
        """Return the batch of one of its origins."""
        rows = slice(row, row + 1)
        return ForecastBatch(
            self.past[rows], self.observed[rows], self.absent[rows], self.future[rows], self.origins[rows], self.phases
        )

    def rewound(self, count: int) -> "ForecastBatch":
        """Return the batch as it was `count` rows earlier, with those rows as its future."""
        past = self.past[:, :-count]
        observed = self.observed[:, :-count]
        future = self.past[:, -count:]
        return replace(self, past=past, observed=observed, future=future, origins=self.origins - count)

    def before_gap(self, chosen: Flags, count: int) -> "ForecastBatch":
        """Return the chosen origins `count` rows earlier, with as long a past, and the first variable to predict."""
        rows = (np.arange(self.known) - count).clip(0)
        past = self.past[chosen]
        future = past[:, -count:].copy()
        observed = self.observed[chosen][:, rows]
        future[..., 0] = np.nan
        absent = np.minimum(self.absent[chosen] + count, self.known - 1)
        return ForecastBatch(past[:, rows], observed, absent, future, self.origins[chosen] - count, self.phases)

    def mapped(self, function: Callable[[Floats], Floats]) -> "ForecastBatch":
        """Return the batch with `function` applied to its pasts and futures."""
        return replace(self, past=function(self.past), future=function(self.future))
