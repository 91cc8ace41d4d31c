"""Ensemble forecasting by perturbed initial conditions: paths from one past, which part at a state-dependent rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.special import ndtri

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.recursion import Rollout
from rbfcast.uncertainty.draws import RandomStream
from rbfcast.uncertainty.perturbation.attractor_guard import STAGE, AttractorGuard, GuardedRollout
from rbfcast.uncertainty.perturbation.surrogates import Surrogate

_MAX_PERTURBATION = 0.3  # standard deviations, beyond which a path is lost at once anyway


@dataclass(frozen=True, eq=False)
class PerturbationEnsemble:
    """Paths in antithetic pairs, so that their median is the unperturbed free run while they are close."""

    surrogates: tuple[Surrogate, ...]
    guard: AttractorGuard
    noise: Floats  # (targets, quantiles), in the user's units: what a reading adds to any path
    perturbation_sd: float  # the size of the noise in a past, in standard deviations of each variable
    # The deviation of its logarithm between pairs, as some pasts are far less well known than others.
    perturbation_log_sd: float

    @property
    def nbytes(self) -> int:
        """About how many bytes it takes in memory."""
        return 3 * self.guard.values.nbytes + sum(surrogate.dynamics.nbytes for surrogate in self.surrogates)

    def stages(
        self, dynamics: Dynamics, batch: ForecastBatch, pairs: int, perturbation_sd: float, stream: RandomStream
    ) -> Iterator[Floats]:
        """Yield stages without end, of shape (1 + 2 * pairs, STAGE, variables): the free run, then each path.

        The batch has one past. A path is the same however many others there are, and however far they go. Where the
        batch's future holds the free run already, that is not rolled again.
        """
        center = dynamics.start(batch)
        center.advance(batch.future[:, :0])  # fills the gaps
        recent = batch.recent(dynamics.memory)
        # The gaps at the very end have widened `perturbation_sd` already.
        observed = recent.observed[0] | np.logical_and.accumulate(~recent.observed[0, ::-1])[::-1]
        observed = observed[min(int(recent.absent[0]), len(observed) - center.team.reach) :]
        surrogates = len(self.surrogates)
        # Or else the same paths of every series in a panel would have the large perturbations.
        first_rank = stream.generator(3, 1).random() if stream.key else 0.5
        ranks = (np.arange(pairs) * 0.618034 + first_rank) % 1  # the golden ratio spreads any number of them evenly
        sizes = perturbation_sd * np.exp(self.perturbation_log_sd * ndtri(ranks))
        perturbations = sizes.clip(max=_MAX_PERTURBATION)[:, None, None] * self.guard.values.std(axis=0)
        randoms = [stream.generator(pair) for pair in range(pairs)]
        groups = [
            _SurrogatePaths(
                surrogate, self.guard, center, observed, perturbations[first::surrogates], randoms[first::surrogates]
            )
            for first, surrogate in enumerate(self.surrogates[:pairs])
        ]
        guarded = GuardedRollout(self.guard, center)
        for first_step in count(0, STAGE):
            before = center.pasts[0]
            stage = np.empty((1 + 2 * pairs, STAGE, batch.past.shape[2]))
            stage[0] = guarded.advance(None, batch.future[:, first_step : first_step + STAGE])[0][0]
            paths = stage[1:].reshape(pairs, 2, *stage.shape[1:])
            for first, group in enumerate(groups):
                paths[first::surrogates] = group.advance(before, stage[0])
            yield stage


class _SurrogatePaths:
    """The pairs of paths that one surrogate runs."""

    def __init__(
        self,
        surrogate: Surrogate,
        guard: AttractorGuard,
        center: Rollout,
        observed: Flags,
        perturbations: Floats,
        randoms: list[np.random.Generator],
    ) -> None:
        self._surrogate = surrogate
        self._randoms = randoms
        reach = center.team.reach
        observed = observed[-reach - surrogate.transition.perturbed_rows :]
        view = center.pasts[0, surrogate.member, -len(observed) :]
        draws = self._draws(2, *view.shape) * perturbations[:, None]
        leftover = surrogate.transition.leftover_noise(view, observed, draws)[:, -reach:]
        pasts = view[-reach:] + _antithetic(leftover)
        rollout = Rollout(surrogate.dynamics.team, pasts[:, None], center.limits.repeat(len(pasts), axis=0))
        self._rollout = GuardedRollout(guard, rollout)
        self._shocks = surrogate.transition.shock_share * perturbations / surrogate.transition.predictor.scale

    def advance(self, before: Floats, ahead: Floats) -> Floats:
        """Return the paths' next stage; shape (pairs, 2, STAGE, variables).

        `ahead` is the free run's next stage, and `before` holds each member's past before that.
        """
        path = np.vstack([before[self._surrogate.member, -self._surrogate.dynamics.least_history :], ahead])
        shocks = _antithetic(self._draws(*ahead.shape) * self._shocks) + self._surrogate.corrections(path)
        return self._rollout.advance(shocks)[0].reshape(-1, 2, *ahead.shape)

    def _draws(self, *shape: int) -> Floats:
        return np.array([random.normal(size=shape) for random in self._randoms])


def _antithetic(changes: Floats) -> Floats:
    """Return each change followed by its negative, along the first axis."""
    return np.stack([changes, -changes], axis=1).reshape(-1, *changes.shape[1:])
