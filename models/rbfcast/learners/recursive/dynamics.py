"""Networks that model a series as a deterministic system."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.recursion import PackedEnsemble, RecursionLimits, Rollout, trimmed_mean
from rbfcast.learners.recursive.transitions import FILTERED_ROWS, TransitionModel

_SMOOTHERS = 3  # of the best networks, whose estimates of a whole series are averaged
_SHORT_GAP = 2  # rows, across which a stand-in that leans on later readings is better than a forecast from noisy ones


@dataclass(frozen=True, eq=False)
class Dynamics(Forecaster):
    """One-step maps in lockstep. Each continues from their interquartile mean, which keeps a path on the attractor.

    They also fill the recent gaps of a past, which they do better than a straight line.
    """

    transitions: tuple[TransitionModel, ...]
    recursion_limits: RecursionLimits

    def roll(self, batch: ForecastBatch) -> Floats:
        return self.start(batch).advance(batch.future, batch.shocks)

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        return self.recursion_limits.hindcast(
            [transition.predictor for transition in self.transitions], batch.past[0], count
        )

    def smoothed(self, values: Floats, observed: Flags) -> Floats:
        """Return one run (time, variables) without its noise, and with its gaps filled by the dynamics."""
        origins = np.zeros(1, np.int64)
        batch = ForecastBatch(values[None], observed[None], origins, np.empty((1, 0, values.shape[1])), origins)
        (filled,) = self._first_guesses(batch)
        return trimmed_mean([transition.smoothed(filled, observed) for transition in self.transitions[:_SMOOTHERS]])

    def start(self, batch: ForecastBatch) -> Rollout:
        """Return a rollout from each model's view of the pasts. It fills the gaps that no filter has fitted."""
        batch = batch.recent(self.memory)
        gaps = self._gaps(batch)
        past = batch.past
        ends = np.full(len(past), batch.known)
        if gaps.any() and self.transitions[0].fits_gaps:
            past = self._first_guesses(batch)
            trailing = np.logical_and.accumulate(gaps[:, ::-1, : self._predicted].all(axis=2), axis=1)[:, ::-1]
            gaps &= trailing[..., None]
            ends -= trailing.sum(axis=1)
        pasts = np.repeat(past[:, None], len(self.transitions), axis=1)
        for origin, rows in enumerate(map(slice, batch.absent, ends)):
            for member, transition in enumerate(self.transitions):
                pasts[origin, member, rows] = transition.view(past[origin, rows], batch.observed[origin, rows])
        np.copyto(pasts, np.nan, where=gaps[:, None])
        return self.team.start(pasts, batch)

    def _gaps(self, batch: ForecastBatch) -> Flags:
        """Flag the missing values that the dynamics can forecast, as they have a state before them."""
        gaps = ~batch.observed & (np.arange(batch.known) >= self.least_history + batch.absent[:, None])[..., None]
        gaps[..., self._predicted :] = False
        return np.asarray(gaps)

    def _first_guesses(self, batch: ForecastBatch) -> Floats:
        """Return the pasts with all but short gaps forecast from the rows before, for a filter to start from."""
        from scipy.ndimage import binary_opening  # slow to import

        gaps = binary_opening(self._gaps(batch), np.ones((1, _SHORT_GAP + 1, 1), bool))
        if not gaps.any():
            return batch.past
        pasts = np.repeat(np.where(gaps, np.nan, batch.past)[:, None], len(self.transitions), axis=1)
        rollout = self.team.start(pasts, batch)
        rollout.advance(batch.future[:, :0])
        return rollout.pasts[:, 0]

    @property
    def _predicted(self) -> int:
        return self.transitions[0].predictor.predicted

    @cached_property
    def one_step_model(self) -> Forecaster:
        return Dynamics((TransitionModel(self.transitions[0].predictor),), self.recursion_limits)

    def describe(self) -> list[NetworkReport]:
        return [transition.describe() for transition in self.transitions]

    @property
    def memory(self) -> int:
        return self.least_history + FILTERED_ROWS

    @cached_property
    def least_history(self) -> int:
        return max(transition.predictor.taps.reach for transition in self.transitions)

    @property
    def nbytes(self) -> int:
        return 2 * sum(transition.predictor.nbytes for transition in self.transitions)  # they are held packed too

    @property
    def reads(self) -> frozenset[int]:
        return frozenset().union(*(transition.predictor.reads for transition in self.transitions))

    @cached_property
    def team(self) -> PackedEnsemble:
        """The predictors, packed for the compiled recursion."""
        return PackedEnsemble([transition.predictor for transition in self.transitions], self.recursion_limits)
