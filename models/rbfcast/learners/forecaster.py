"""The interface of every fitted forecaster, and the base class of those that wrap another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.reports.fit import NetworkReport


class Forecaster(ABC):
    """A fitted, immutable model. The same batch always gives the same paths, and no step depends on later ones."""

    @abstractmethod
    def roll(self, batch: ForecastBatch) -> Floats:
        """Forecast from each past: the batch's future with its blanks filled; shape (origins, steps, variables)."""

    @abstractmethod
    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        """The one-step forecast of each of the last `count` rows of one past, shaped as `roll` gives as many steps.

        It is what `roll` gives from each row's own past, at a fraction of the cost, but takes every row as it is.
        """

    @abstractmethod
    def describe(self) -> list[NetworkReport]:
        """Return a report of each network inside."""

    @property
    @abstractmethod
    def memory(self) -> int:
        """How many past rows a forecast may read. A batch holds at least as many."""

    @property
    @abstractmethod
    def least_history(self) -> int:
        """How many of those must exist."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """About how much memory it holds."""

    @property
    @abstractmethod
    def reads(self) -> frozenset[int]:
        """The variables that a forecast may depend on."""

    @property
    def one_step_model(self) -> "Forecaster":
        """A version that is quick to start from many pasts: any dynamics are cut to their best map, with no filter."""
        return self

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats | None:
        """Return a target's own quantiles after one past, if it has any; shape (1 + quantiles, steps, variables).

        The first row is the point forecast that they belong to, and the others are at `SIGNED_Z_GRID`.
        """
        return None

    def find_phases(self, batch: ForecastBatch) -> Phases:
        """Where one past with no dates stands in each season, by its shape."""
        return {}

    @cached_property
    def uses_dates(self) -> bool:
        """Whether a forecast depends on where its past lies in time."""
        return any(network.get("seasons") for network in self.describe())

    def clock_changes(self, positions: Integers) -> Flags:
        """Flag the positions at which a local clock that the forecast follows is put forward or back."""
        return np.zeros(positions.shape, bool)

    def without_events(self) -> "Forecaster":
        """Return a version that reads a past as this one does, and foresees no holiday or other calendar event."""
        return self

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        """Return by name each event's share of what `without_events` leaves out; shape (origins, steps)."""
        return {}


@dataclass(frozen=True, eq=False)
class Wrapper(Forecaster):
    """Changes what goes into another forecaster, or what comes out of it."""

    inner: Forecaster

    def enter(self, batch: ForecastBatch) -> ForecastBatch:
        """Transform a batch on its way to the inner forecaster."""
        return batch

    def leave(self, paths: Floats, batch: ForecastBatch) -> Floats:
        """Transform the inner forecaster's paths back. `batch` is the one from before `enter`."""
        return paths

    def roll(self, batch: ForecastBatch) -> Floats:
        return self.leave(self.inner.roll(self.enter(batch)), batch)

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        return self.leave(self.inner.hindcast(self.enter(batch), count), batch.rewound(count))

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats | None:
        table = self.inner.quantiles(self.enter(batch), target)
        return None if table is None else self.leave(table, batch)

    def describe(self) -> list[NetworkReport]:
        return self.inner.describe()

    @property
    def memory(self) -> int:
        return self.inner.memory

    @property
    def least_history(self) -> int:
        return self.inner.least_history

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes

    @property
    def reads(self) -> frozenset[int]:
        return self.inner.reads

    @cached_property
    def one_step_model(self) -> Forecaster:
        return replace(self, inner=self.inner.one_step_model)

    def find_phases(self, batch: ForecastBatch) -> Phases:
        return self.inner.find_phases(self.enter(batch))

    @cached_property
    def uses_dates(self) -> bool:
        return self.inner.uses_dates or any(network.get("seasons") for network in self.describe())

    def clock_changes(self, positions: Integers) -> Flags:
        return self.inner.clock_changes(positions)

    def without_events(self) -> Forecaster:
        return replace(self, inner=self.inner.without_events())

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        return self.inner.event_shares(batch, target)
