"""Candidates on trial, and the choice that comes of it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.evaluation.backtest import Backtest, backtest
from rbfcast.evaluation.splits import WINDOWS, Splits
from rbfcast.learners.base import Learner
from rbfcast.learners.served import Served, Workshop
from rbfcast.metrics import magnitudes
from rbfcast.options import FitOptions
from rbfcast.report import NetworkReport, RankedCandidate, Score, Screen, Selection
from rbfcast.selection import policy
from rbfcast.series.series import Series

Progress = Callable[[float, str], None]
"""Told the fraction done and the stage."""


def within(progress: Progress, start: float, end: float) -> Progress:
    """For a part of the work, which counts its own progress from 0 to 1."""
    return lambda fraction, stage: progress(start + fraction * (end - start), stage)


@dataclass(frozen=True, eq=False)
class Choice:
    candidates: tuple[Learner, ...]
    evidence: Selection


@dataclass(frozen=True, eq=False)
class Trials:
    """Backtests candidates as they would be served, and remembers their errors."""

    workshop: Workshop
    splits: Splits
    _errors: dict[tuple[Learner, ...], Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, series: Series, options: FitOptions, splits: Splits) -> "Trials":
        return cls(Workshop(series, options, splits.cut), splits)

    @classmethod
    def planned(cls, series: Series, options: FitOptions, horizon: int, least_training: int) -> "Trials":
        """A short seasonal series keeps enough rows for training that the season can be seen in them."""
        workshop = Workshop(series, options, len(series))
        whole = workshop.ground(len(series)).series
        wanted = min(policy.TRAINING_CYCLES * min(whole.periods, default=0), policy.MOST_TRAINING * len(series))
        horizon, most = min(horizon, policy.LONGEST_WINDOW), policy.MOST_STEPS
        if series.schema.predicted < series.values.shape[1]:
            longest = max(len(series) // policy.SIMULATED_SHARE, policy.SHORT_WINDOW)
            horizon, most = min(horizon, longest), policy.MOST_SIMULATED_STEPS
        splits = Splits.plan(whole.scored, horizon, max(least_training, math.ceil(wanted)))
        splits = splits.resized(splits.horizon, min(max(most // splits.horizon, policy.LEAST_WINDOWS), WINDOWS))
        return cls(replace(workshop, settled=splits.cut), splits)

    @property
    def options(self) -> FitOptions:
        return self.workshop.options

    @property
    def training(self) -> Series:
        """The rows that are never scored, as candidates see them. Nothing else may shape a candidate."""
        return self.workshop.ground(self.splits.cut).series

    @property
    def deviation(self) -> float:
        """The typical standard deviation of a target in training, in the units of `errors`."""
        whole, training = self.workshop.ground(self.splits.length), self.workshop.ground(self.splits.cut)
        deviations = training.series.values.std(axis=0) * training.rescale.divisor / whole.rescale.divisor
        return float(np.sqrt(np.mean(deviations[: whole.series.schema.targets] ** 2)))

    def resized(self, horizon: int, *windows: int) -> "Trials":
        """Trials of another size, which share this one's trained candidates."""
        return Trials(self.workshop, self.splits.resized(horizon, *windows))

    def select(self, columns: tuple[int, ...]) -> "Trials":
        """The same windows for the first of these variables alone."""
        whole = self.workshop.whole
        if columns == tuple(range(whole.values.shape[1])) and whole.schema.targets == 1:
            return self
        return Trials.of(whole.select(columns), self.options, self.splits)

    def recent(self, count: int) -> "Trials":
        """The same windows, with at most `count` scored rows before them."""
        whole, splits = self.workshop.whole, self.splits
        if (skipped := int(whole.scored[: splits.cut].nonzero()[0][-count:][0])) == 0:
            return self
        moved = replace(splits, origins=splits.origins - skipped, length=splits.length - skipped)
        return Trials.of(whole.tail(moved.length), self.options, moved)

    def served(self, *candidates: Learner) -> Served:
        return Served(candidates, self.workshop)

    def backtest(self, *candidates: Learner, shown: Series | None = None) -> Backtest:
        """Readings that the whole series shows to be faults are not scored, nor rows whose inputs are guesses."""
        whole = self.workshop.whole
        tested = backtest(self.served(*candidates), whole, self.splits, shown)
        truth = self.workshop.ground(len(whole)).believed.truth(self.splits.origins, self.splits.horizon)
        rows = self.splits.origins[:, None] + np.arange(self.splits.horizon)
        given = whole.observed[:, whole.schema.predicted :].all(axis=1).take(rows, mode="clip")
        if given.mean(axis=0).min() >= 0.5:
            truth = np.where(given[..., None], truth, np.nan)
        return tested if np.isnan(truth).all(axis=(0, 1)).any() else replace(tested, truth=truth)

    def errors(self, *candidates: Learner) -> Floats:
        """Of their committee, in units of the series' range; shape (windows, steps)."""
        if candidates not in self._errors:
            whole = self.workshop.whole
            errors = self.backtest(*candidates).errors
            ranges = self.workshop.ground(len(whole)).rescale.divisor
            self._errors[candidates] = magnitudes(errors / ranges[: errors.shape[2]])
        return self._errors[candidates]

    def describe(self, candidate: Learner) -> NetworkReport:
        """The candidate as it was last trained in the backtest."""
        return self.workshop.member(candidate, int(self.splits.by_fold()[-1][0])).describe()[0]

    def choice(
        self,
        chosen: list[Learner],
        scores: Mapping[Learner, float],
        score: Score,
        screen: Screen | None = None,
    ) -> Choice:
        ranked = sorted(scores, key=scores.__getitem__)
        others = [one for one in ranked if one not in chosen][: max(policy.RANKING - len(chosen), 0)]
        others += {self.describe(one)["method"]: one for one in ranked[::-1]}.values()
        evidence = Selection(
            treated_as="deterministic" if score == "divergence" else "measured",
            screen=screen,
            score=score,
            tried=len(scores),
            ranking=[
                RankedCandidate(network=self.describe(one), score=scores[one], chosen=one in chosen)
                for one in ranked
                if one in chosen or one in others
            ],
        )
        return Choice(tuple(chosen), evidence)
