"""The search for an ensemble that models a series as a deterministic system."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.search import Search, Shortlist
from rbfcast.learners.base import Learner
from rbfcast.learners.deterministic import kernel_space
from rbfcast.learners.deterministic.alternatives import classic_networks, equations, polynomial_maps
from rbfcast.learners.deterministic.kernel_network import DenoisingNetwork, KernelNetwork
from rbfcast.learners.deterministic.kernel_space import KernelSpace, is_noisy
from rbfcast.learners.deterministic.polynomial_ode import PolynomialOde
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Progress, Scores, SelectionResult, stage
from rbfcast.selection.metrics import error_growth
from rbfcast.selection.ranking import selection_from

_TUNING, _EQUATIONS = "tuning the networks", "looking for equations of motion"


class DeterministicSearch:
    """Tunes a kernel network by the log of its worst error so far, and then lets other families compete with it."""

    def __init__(self, validator: CrossValidator) -> None:
        self._space = KernelSpace(validator.training, validator.options)
        steps = int(np.clip(policy.SEARCH_TURNS * self._space.time_scale, *policy.SEARCH_STEPS))
        validator = validator.by_log_max_error(lost=policy.LOST * validator.deviation)
        self._begin(validator, max(steps, validator.options.lead or 1), policy.SEARCH_WINDOWS)

    @property
    def horizon(self) -> int:
        return self._validator.splits.horizon

    @property
    def scores(self) -> Scores:
        """The score of every network that was tried in the search's last backtest."""
        return self._search.scores

    def probes(self) -> list[KernelNetwork]:
        """Return the best small network for each level of noise, best first."""
        best = [self._search.rank(group)[0] for group in self._space.probes()]
        return self._search.rank(best)

    def select(self, probe: KernelNetwork, progress: Progress) -> SelectionResult:
        """Search on from a probe, and return the ensemble of the best networks."""
        space = self._space
        if self._shows_noise(probe):
            handicap = policy.PLAIN_HANDICAP if space.variables == 1 else 0
            self._begin(self._validator, self._steps(probe, policy.NOISY_STEPS), policy.SEARCH_WINDOWS, handicap)
            best = self._tune_rough(replace(probe, ridge=max(probe.ridge, kernel_space.PROBE_RIDGES[1])), progress)
        else:
            self._begin(self._validator, self._steps(probe, policy.CLEAN_STEPS), policy.CLEAN_WINDOWS)
            best = self._tune_clean(probe, progress)
        progress(0.7, "trying other networks")
        self._try_papers(best)

        shortlist = policy.CLEAN
        if is_noisy(best):
            shortlist = policy.NOISY if space.variables == 1 else policy.NOISY_SYSTEM
        pick = partial(_best_in_lockstep, shortlist)
        finalists = [network for network in pick(self.scores) if isinstance(network, KernelNetwork)]
        self._search.rank(
            space.enlarged(finalists[: policy.ENLARGED]), stage(progress, 0.7, 0.8, "growing the networks")
        )
        return selection_from(self._validator, self.scores, pick, self._loss)

    def _shows_noise(self, probe: KernelNetwork) -> bool:
        """Return whether no probe predicts the next step almost exactly, and less ridge does not help one at full size.

        To a small network, what it has too few samples to follow looks like noise.
        """
        if min(map(self._first_error, self.scores)) < policy.LEAST_NOISE * self._validator.deviation:
            return False
        exact, ridged = (self._space.full_size(replace(probe, ridge=ridge)) for ridge in kernel_space.PROBE_RIDGES[:2])
        return bool(np.log(self._first_error(ridged) / self._first_error(exact)) < policy.CLOSER)

    def _steps(self, probe: KernelNetwork, least: int) -> int:
        """Return the steps to backtest. Far fewer will do for a system that is lost at once, and more would blur it."""
        worst = np.fmax.accumulate(self._validator.errors(probe), axis=1)
        lasting = float(np.median((~(worst >= policy.LOST * self._validator.deviation)).sum(axis=1)))
        usual = max(self.horizon, least)
        if lasting >= self.horizon:
            return usual
        return min(usual, max(int(policy.OUTLASTING * (lasting + 1)), self._validator.options.lead or 1))

    def _first_error(self, network: Learner) -> float:
        return float(np.nanmedian(self._validator.errors(network)[:, 0]))

    def _begin(self, validator: CrossValidator, steps: int, windows: int, plain_handicap: float = 0) -> None:
        """Start afresh with a backtest of so many steps."""
        self._validator = validator.resized(steps, windows)
        self._plain_handicap = plain_handicap
        self._usual_growth = np.inf
        self._search = Search[Any](lambda network: self._loss(network, self._validator.errors(network)))

    def _try_equations(self, network: KernelNetwork) -> bool:
        """Try differential equations while they come near. Return whether one is the law, which no network betters."""
        rival = self._search.score(network)
        hopeless = min(self.scores.values()) + (policy.NOISY_HOPELESS if is_noisy(network) else policy.CLEAN_HOPELESS)
        best = np.inf
        for ode in equations(self._space, network):
            score = self._search.score(ode)
            if ode.is_law and score < rival + policy.CLEAR_GAIN:
                return score < rival - policy.CLEAR_GAIN
            if (best := min(best, score)) > hopeless or (ode.is_law and not is_noisy(network)):
                break
        return False

    def _tune_clean(self, probe: KernelNetwork, progress: Progress) -> KernelNetwork:
        """Tune a plain network on a subset, try its rivals, and tune it on all samples unless they are far ahead."""
        space = self._space
        search = self._search
        if self._validator.score(probe) < policy.CLOSE:
            self._usual_growth = error_growth(self._validator.errors(probe))
        start = space.plain_start(probe)
        schedule = space.schedule(kernel_space.SMALL_SCHEDULE)
        if len(space.series) <= start.samples:  # The subset is all there is, which leaves time for a second round.
            start = search.run(space.full_size(start), schedule)
        small: KernelNetwork = search.run(start, schedule, stage(progress, 0.15, 0.35, _TUNING))
        search.rank(polynomial_maps(space, small))
        precise = space.precise(small, wider=True) if self._is_near_best(small, policy.PRECISION_GAIN) else None
        if precise and self._is_clearly_better(precise, small):
            search.run(precise, space.schedule(kernel_space.PRECISE_SCHEDULE))
        if min(self.scores.values()) > policy.NEARLY_EXACT:
            progress(0.4, _EQUATIONS)
            self._try_equations(small)
        if not self._is_near_best(small, policy.SIZE_GAIN):
            return small
        schedule = space.schedule(kernel_space.FULL_SCHEDULE)
        tuned: KernelNetwork = search.run(space.full_size(small), schedule, stage(progress, 0.5, 0.7, _TUNING))
        precise = space.precise(tuned, wider=False)
        if precise and self._is_clearly_better(tuned, replace(tuned, ridge=kernel_space.RIDGES[1])):
            search.score(precise)
        return tuned

    def _is_clearly_better(self, network: Learner, rival: Learner) -> bool:
        return self._search.score(network) < self._search.score(rival) - policy.CLEAR_GAIN

    def _is_near_best(self, network: Learner, margin: float) -> bool:
        return self._search.score(network) < min(self.scores.values()) + margin

    def _tune_rough(self, probe: KernelNetwork, progress: Progress) -> KernelNetwork:
        """Look for a law. Failing that, tune a denoising network or a plain one on all samples, whichever leads."""
        space = self._space
        search = self._search
        progress(0.15, _EQUATIONS)
        if self._try_equations(space.small_fit(probe)):
            return space.plain_start(probe)
        best: KernelNetwork = search.run(space.full_size(probe), space.schedule(["ridge"]))
        start = space.denoising_start(probe)
        if space.can_denoise(probe) and (space.variables > 1 or search.score(start) < search.score(best)):
            best = search.rank([best, *self._tune_denoising(start, probe, stage(progress, 0.25, 0.6, _TUNING))])[0]
        if not isinstance(best, DenoisingNetwork):
            best = search.run(best, space.schedule(kernel_space.SMALL_SCHEDULE), stage(progress, 0.6, 0.7, _TUNING))
        search.rank(polynomial_maps(space, best))
        return best

    def _tune_denoising(
        self, start: KernelNetwork, probe: KernelNetwork, progress: Callable[[float], None]
    ) -> list[KernelNetwork]:
        """Return a tuned denoising network and, for one variable, unlike ones around it."""
        space = self._space
        if space.variables > 1:
            return [self._search.run(start, space.schedule(kernel_space.DENOISING_SYSTEM_SCHEDULE), progress)]
        tuned = self._search.run(start, space.schedule(kernel_space.DENOISING_SCHEDULE), progress)
        return [tuned, *space.unlike_networks(tuned, probe)]

    def _try_papers(self, tuned: KernelNetwork) -> None:
        """Try the papers' networks, and refine those that come near enough to the best for that to matter."""
        for network in classic_networks(self._space, tuned.embedding):
            if self._is_near_best(network, policy.REFINING_GAIN) and self._space.options.refine is None:
                self._search.score(network.varied(refine=None))

    def _loss(self, network: Learner, errors: Floats) -> float:
        handicap = 0 if isinstance(network, DenoisingNetwork | PolynomialOde) else self._plain_handicap
        # Errors that start tiny may hide an instability for longer than any window, but not how fast they grow.
        if (excess := error_growth(errors) - self._usual_growth - policy.CHANCE_GROWTH) > 0:
            handicap += policy.GROWTH_CHARGE * excess
        return self._validator.metric.score(errors) + handicap


def _best_in_lockstep(shortlist: Shortlist, scores: Scores) -> list[Learner]:
    """Return the best of the candidates that can move in lockstep with the winner, each at its best size."""
    ranked = sorted(scores, key=scores.__getitem__)
    by_settings: dict[Learner, Learner] = {}
    for learner in ranked:
        if _lockstep_group(learner) == _lockstep_group(ranked[0]):
            by_settings.setdefault(
                replace(learner, centers=0, samples=0, ridge=0) if isinstance(learner, KernelNetwork) else learner,
                learner,
            )
    return shortlist.pick(scores, by_settings.values())


def _lockstep_group(learner: Learner) -> Hashable:
    """Return what a group shares: its power transform. A differential equation has a state of its own, and no group."""
    if isinstance(learner, PolynomialOde):
        return learner
    return learner.exponent if isinstance(learner, KernelNetwork) else 1
