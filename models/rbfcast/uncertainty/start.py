"""One past as a served forecaster takes it, and how well it fits."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rbfcast.arrays import Floats, Integers
from rbfcast.forecasters.anatomy import probe_of
from rbfcast.forecasters.bounded import Bounded
from rbfcast.forecasters.wary import CHECKED_ROWS, Wary
from rbfcast.series.scenario import Scenario
from rbfcast.series.schema import Schema
from rbfcast.series.series import Series
from rbfcast.uncertainty.bands import Scale
from rbfcast.uncertainty.gauge import recent_errors, roughness
from rbfcast.uncertainty.uncertainty import Doubt

OUTSIDE = 0.1  # ranges beyond the training range at which a history is unfamiliar


class Fit(NamedTuple):
    """Of the last rows of one target."""

    ratio: float = 1  # their errors over the backtest's
    widening: float = 1
    alarming: bool = False
    frozen: int = 0  # readings that repeat the one before, where that is unheard of


@dataclass(frozen=True, eq=False)
class Start:
    served: Bounded
    scenario: Scenario
    believed: Scenario  # with wild readings as gaps
    leveled: Scenario  # and on its last level

    @classmethod
    def of(cls, served: Bounded, scenario: Scenario) -> "Start":
        wary = served.inner.inner
        return cls(served, scenario, *(wary.sift(scenario) if isinstance(wary, Wary) else (scenario, scenario)))

    @property
    def shifted(self) -> bool:
        return self.leveled is not self.believed

    @cached_property
    def unread(self) -> Integers:
        """The rows since each variable's last real value. A forecast starts that much further back."""
        observed = self.believed.observed[0, self.believed.absent[0] :]
        return np.asarray(np.vstack([observed[::-1], np.ones(observed.shape[1], bool)]).argmax(axis=0))

    def foreign(self, target: int) -> bool:
        """Whether it has left for a level that the training series never had."""
        seen, recent = self.served.inner, self.believed.past[0, -CHECKED_ROWS:, target]
        margin = OUTSIDE * (seen.high[target] - seen.low[target])
        return self.shifted or recent.min() < seen.low[target] - margin or recent.max() > seen.high[target] + margin

    def restrained(self, paths: Floats, room: float = 1) -> Floats:
        """For paths of the targets, with the steps and the targets as their last axes."""
        return self.served.inner.leave(paths, self.scenario, room)

    def roughness(self, scales: list[Scale], schema: Schema) -> list[float]:
        """Of each target's last rows; NaN where the past is too short to tell."""
        past, probe = self.leveled, probe_of(self.served)
        if (first := max(int(past.absent[0]) + probe.least_history, past.known - CHECKED_ROWS)) >= past.known:
            return [np.nan] * len(scales)
        series = Series(past.past[0], past.observed[0], schema, start=int(past.origins[0]) - past.known)
        errors = recent_errors(probe, series, np.arange(first, past.known), past.phases, scales)
        return [float(roughness(own)[-1]) for own in errors.T]

    def fits(self, doubts: tuple[Doubt, ...], schema: Schema) -> list[Fit]:
        fits = [Fit()] * len(doubts)
        if not any(doubt.gauge for doubt in doubts):
            return fits
        sent = self.scenario.past[0, self.scenario.absent[0] :]
        undriven = schema.predicted == len(schema.variables)  # under steady inputs, a plant may well keep still
        for target, rough in enumerate(self.roughness([doubt.bands.scale for doubt in doubts], schema)):
            if gauge := doubts[target].gauge:
                widening, frozen = float(gauge.widening(np.array(rough))), undriven * gauge.frozen(sent[:, target])
                fits[target] = Fit(rough / gauge.typical, widening, gauge.alarming(rough), frozen)
        return fits
