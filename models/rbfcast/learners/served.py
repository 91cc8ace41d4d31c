"""Candidates as they are served: together, in the user's units and within bounds."""

from dataclasses import dataclass, field, replace

import numpy as np

from rbfcast.forecasters.base import Forecaster
from rbfcast.forecasters.bounded import Bounded, Restrained
from rbfcast.forecasters.committee import together
from rbfcast.forecasters.transformed import Transformed
from rbfcast.learners.base import Learner
from rbfcast.options import FitOptions
from rbfcast.series.periods import detect_periods
from rbfcast.series.series import Series
from rbfcast.series.transforms import Rescale


@dataclass(frozen=True, eq=False)
class Ground:
    """A training series as candidates see it: from 0 to 1, and with its periods found."""

    series: Series
    rescale: Rescale

    @classmethod
    def of(cls, series: Series, options: FitOptions) -> "Ground":
        rescale = Rescale.to_unit_range(series.values)
        scaled, periods = series.mapped(rescale.forward), tuple(sorted(set(options.season or ())))
        if options.season is None and options.method == "auto":
            periods = detect_periods(scaled.values[:, 0], series.calendar.cycles if series.calendar else ())
        return cls(replace(scaled, periods=periods), rescale)

    def bounded(self, forecaster: Forecaster, options: FitOptions) -> Bounded:
        """A target that has never been negative is taken to have a floor at 0, unless the user sets bounds."""
        low, targets = np.array(self.rescale.offset), slice(self.series.schema.targets)
        minimum, maximum = np.full(len(low), -np.inf), np.full(len(low), np.inf)
        if options.maximum is not None:
            maximum[targets] = options.maximum
        floor = np.where((low >= 0) & (maximum >= 0), 0, -np.inf)
        minimum[targets] = floor[targets] if options.minimum is None else options.minimum
        return Bounded(Restrained(forecaster, low, low + self.rescale.scale, len(self.series)), minimum, maximum)


@dataclass(frozen=True, eq=False)
class Workshop:
    """Trains candidates on the beginnings of one series, and remembers each result.

    Short of the whole series, a dynamic candidate learns from the first `settled` rows alone.
    """

    whole: Series
    options: FitOptions
    settled: int
    _grounds: dict[int, Ground] = field(default_factory=dict)
    _members: dict[tuple[Learner, int], Forecaster] = field(default_factory=dict)

    def ground(self, rows: int) -> Ground:
        if rows not in self._grounds:
            self._grounds[rows] = Ground.of(self.whole.head(rows), self.options)
        return self._grounds[rows]

    def member(self, candidate: Learner, rows: int) -> Forecaster:
        if candidate.dynamic and rows < len(self.whole):
            rows = min(rows, self.settled)
        if (candidate, rows) not in self._members:
            ground = self.ground(rows)
            self._members[candidate, rows] = Transformed(candidate.learn(ground.series), ground.rescale)
        return self._members[candidate, rows]


@dataclass(frozen=True)
class Served(Learner):
    """The one learner that is both backtested and trained for the model. It takes its workshop's series or a head."""

    candidates: tuple[Learner, ...]
    workshop: Workshop

    def learn(self, series: Series) -> Bounded:
        members = [self.workshop.member(candidate, len(series)) for candidate in self.candidates]
        return self.workshop.ground(len(series)).bounded(together(members), self.workshop.options)

    @property
    def dynamic(self) -> bool:
        return all(candidate.dynamic for candidate in self.candidates)
