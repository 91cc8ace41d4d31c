"""The few facts about one series that the direct network needs to see it like any other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.forecast_batch import Phases
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.series import Series
from rbfcast.learners.direct.structural_zeros import Flag, StructuralZeros

_WINDOW_ROWS = 300, 2500  # at least and at most
_SHORT_CYCLES, _LONG_CYCLES = 40, 6  # of the first period and of the longest, that a window spans
_PROFILED_ROWS = 8000  # the latest ones
_ABOVE_ZERO = 0.02  # of the median: a series that keeps above this may change in proportion
_ADDITIVE_EVIDENCE = 3.0  # in log-likelihood, for changes not to be in proportion, since most are


@lru_cache(maxsize=256)
def window_rows(periods: tuple[float, ...]) -> int:
    """Return how many rows before an origin the local model reads."""
    longest = max(periods, default=0)
    wanted = max(_SHORT_CYCLES * min(periods, default=0), _LONG_CYCLES * longest, _WINDOW_ROWS[0])
    return int(max(min(wanted, _WINDOW_ROWS[1]), min(2.5 * longest, 10 * _WINDOW_ROWS[1])))


@dataclass(frozen=True, eq=False)
class SeriesProfile:
    """Of a series whose columns are one target, then any covariates and inputs."""

    periods: tuple[float, ...]  # at most two, the shorter first
    zero: float
    sizes: tuple[float, ...]  # that each column is divided by; the target, once its true zero is taken off
    relative: bool  # whether seasons and effects multiply
    amount: float  # of an intermittent series, the mean of the values that are not zero, over its size; otherwise 0
    offset: int | None = 0  # from its positions to those of the shared seasons; None if they do not share its dates
    closures: StructuralZeros | None = None
    begins: int | None = None  # the position after an idle start
    outliers: tuple[int, ...] = ()  # their positions
    gains: tuple[float, ...] = ()  # on the first regressors, which are shared, as series with its keys answer to them
    least_rows: int = 0  # of its window

    @classmethod
    def of(
        cls, series: Series, shared_sizes: Floats | None = None, shared_flags: tuple[Flag, ...] = ()
    ) -> "SeriesProfile":
        """Profile a series whose `periods` and `counted` are known.

        Each other column goes by its own mean size, as a price should, but where `shared_sizes` gives a number.
        """
        recent = series.tail(_PROFILED_ROWS) if len(series) > _PROFILED_ROWS else series
        zero = float(series.zeros[0])
        values, real = recent.values[:, 0] - zero, recent.observed[:, 0]
        periods = _with_shorter_cycle(series)
        period = next((int(period) for period in periods if period % 1 == 0), 1)
        inputs = recent.values[:, series.schema.predicted :]
        closures = StructuralZeros.of(values, real, inputs, period, series.end)
        if shared_flags:
            closures = closures.with_flags(shared_flags, values[real], inputs[real])
        if closures:
            real = real & ~closures.at(np.arange(recent.start, recent.end), inputs)
        sizes = np.abs(recent.values).sum(axis=0) / len(values)
        if shared_sizes is not None:
            sizes = np.where(np.isnan(shared_sizes), sizes, shared_sizes)
        sizes[0] = np.abs(values).sum() / len(values)
        sizes[sizes == 0] = 1
        relative = not series.counts and _changes_in_proportion(values[real] / sizes[0], period)
        amount = float(np.abs(values).sum() / sizes[0] / max(np.count_nonzero(values), 1)) if series.counts else 0.0
        return cls(periods, zero, tuple(sizes.tolist()), relative, amount, closures=closures or None)

    @property
    def intermittent(self) -> bool:
        """Whether its mean is to be forecast, and not its median."""
        return self.amount > 0

    @property
    def rows(self) -> int:
        """How many rows before an origin its local model reads."""
        return max(window_rows(self.periods), self.least_rows)

    @cached_property
    def stacked(self) -> "Profiles":
        return Profiles.of([self])

    def closed(self, positions: Integers, inputs: Floats, phases: Phases) -> Flags:
        """Flag the positions at which the series is sure to be zero."""
        if self.closures is None:
            return np.zeros(positions.shape, bool)
        return self.closures.at(positions + phases.get(self.closures.period, 0), inputs)

    def scaled(self, values: Floats) -> Floats:
        """Return values of shape (time, variables) in the network's units."""
        shifted = values.astype(float)
        shifted[:, 0] -= self.zero
        return np.asarray(shifted / self.sizes)

    def training_series(self, series: Series, rows: int | None = None) -> Series:
        """Return the series, or its last `rows`, in the network's units and on its positions. Closed rows are gaps."""
        if self.begins is not None:
            rows = min(rows or len(series), series.end - self.begins)
        if rows is not None and rows < len(series):
            series = series.tail(rows)
        values, observed = self.scaled(series.values), series.observed
        if self.closures:
            observed = observed.copy()
            inputs = series.values[:, series.schema.predicted :]
            observed[self.closed(np.arange(series.start, series.end), inputs, {}), 0] = False
            values = interpolate_gaps(values, observed)
        return replace(series, values=values, observed=observed, zero=None, start=series.start + (self.offset or 0))


class Profiles(NamedTuple):
    """Several profiles as arrays, with a row for each. Those of one profile broadcast against any number of pasts."""

    each: Sequence[SeriesProfile]
    zeros: Floats  # (profiles, 1, variables), and so are the sizes
    sizes: Floats
    periods: Floats  # (profiles, 2), with 0 for none
    kinds: Floats  # (profiles, 2): `relative` and `amount`
    offsets: Integers  # (profiles, 1), and so is the last
    are_dated: Flags

    @classmethod
    def of(cls, profiles: Sequence[SeriesProfile]) -> "Profiles":
        sizes = np.array([profile.sizes for profile in profiles])[:, None]
        zeros = np.zeros(sizes.shape)
        zeros[:, 0, 0] = [profile.zero for profile in profiles]
        periods = np.array([(*profile.periods, 0, 0)[:2] for profile in profiles], float)
        kinds = np.array([(profile.relative, profile.amount) for profile in profiles], float)
        offsets = np.array([[profile.offset or 0] for profile in profiles])
        return cls(
            profiles,
            zeros,
            sizes,
            periods,
            kinds,
            offsets,
            np.array([[profile.offset is not None] for profile in profiles]),
        )


def _with_shorter_cycle(series: Series) -> tuple[float, ...]:
    """Return up to two periods. A week of hours brings the day with it, whose profile has seven times the evidence."""
    cycles = series.calendar.cycles if series.calendar else []
    inner = [cycle for cycle in cycles if any(period % cycle == 0 for period in series.periods)]
    return tuple(sorted({*series.periods, *inner})[:2])


def _changes_in_proportion(values: Floats, lag: int) -> bool:
    """Return whether the values are positive, and their changes not clearly more even than their logarithms' are."""
    ordered = np.sort(values)
    if len(values) < 2 or ordered[0] <= max(_ABOVE_ZERO * ordered[len(values) // 2], 0):
        return False
    lag = lag if len(values) > 2 * lag else 1
    logs = np.log(values)
    plain, relative = (np.abs(scale[lag:] - scale[:-lag]).sum() + 1e-300 for scale in (values, logs))
    return bool(len(values) * np.log(relative / plain) + logs.sum() <= _ADDITIVE_EVIDENCE)
