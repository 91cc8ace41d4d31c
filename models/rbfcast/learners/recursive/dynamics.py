"""Networks that model a series as a deterministic system."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import PackedEnsemble, RecursionLimits, Rollout
from rbfcast.rbf.denoising import NoiseModel

_FILTERED_ROWS = 100  # before the state, denoised and filled; older ones say next to nothing under chaos
_FIRST_RATIO_FACTOR = 100  # on the noise ratio, in a robust filter's first pass
_MAX_DISTANCE = 100  # standard deviations out, where a network has nothing to say of noise


@dataclass(frozen=True, eq=False)
class TransitionModel:
    """A one-step map, which takes the past as it was observed."""

    predictor: Predictor

    def __post_init__(self) -> None:
        if self.predictor.rows != 1:
            raise ValueError("a transition model must predict one row")

    def view(self, past: Floats) -> Floats:
        """Return one past, of shape (time, variables), as this model starts from it."""
        return past

    def leftover_noise(self, view: Floats, draws: Floats) -> Floats:
        """Return the noise that filtering would leave in the view; shape (draws, time, variables).

        `draws` holds samples of the noise, with shape (draws, 2, time, variables).
        """
        return np.zeros_like(draws[:, 0])

    def describe(self) -> NetworkReport:
        """Return the network's entry in the report."""
        return self.predictor.about | {"denoised": False}


@dataclass(frozen=True, eq=False)
class DenoisedTransitionModel(TransitionModel):
    """A one-step map that first takes the likeliest observation noise out of the past (see `rbf.denoising`)."""

    noise_ratio: float

    def view(self, past: Floats) -> Floats:
        """Return the past with its last rows denoised by Gauss-Newton, or unchanged where the network is lost."""
        predictor = self.predictor
        reach = self.predictor.taps.reach
        predicted = slice(self.predictor.predicted)
        recent = past[-reach - _FILTERED_ROWS :]
        if len(recent) <= reach or (np.abs(recent - predictor.offset) > _MAX_DISTANCE * predictor.scale).any():
            return past
        sizes = predictor.scale[predicted] / predictor.scale[0]
        times = np.arange(reach, len(recent))
        filtered = past.copy()
        noise = np.zeros(recent.shape)
        path = filtered[-len(recent) :]
        ratios = self._first_ratios(len(times))
        for passes in count(1):
            slopes = predictor.slopes(path)
            state_noise = predictor.taps.states(noise, times)[:, None]
            carried = (slopes * state_noise).sum(axis=2)
            residuals = (recent[reach:, predicted] - predictor.one_step(path)) / sizes - carried
            model = NoiseModel(predictor.taps, slopes, ratios)
            noise[:, predicted] = model.noise(residuals)
            if not np.abs(noise).max() < _MAX_DISTANCE * predictor.scale[0]:  # the network is lost here
                return past
            path[:, predicted] = recent[:, predicted] - noise[:, predicted] * sizes
            if self._is_done(passes, ratios):
                break
            ratios = np.maximum(self.noise_ratio, model.estimate_ratios(residuals, noise[:, predicted]))
        return filtered

    def _first_ratios(self, steps: int) -> Floats:
        return np.full(steps, self.noise_ratio)

    def _is_done(self, passes: int, ratios: Floats) -> bool:
        return True

    def leftover_noise(self, view: Floats, draws: Floats) -> Floats:
        """Return what the filter leaves of each draw, whose halves are the noise and the network's own error."""
        predictor = self.predictor
        reach = self.predictor.taps.reach
        leftover = draws[:, 0] / self.predictor.scale
        if len(view) <= reach:
            return draws[:, 0]
        slopes = predictor.slopes(view)
        times = np.arange(reach, len(view))
        model = NoiseModel(predictor.taps, slopes, self.noise_ratio)
        for noise, model_error in zip(leftover, draws[:, 1, reach:] / predictor.scale, strict=True):
            carried = (slopes * predictor.taps.states(noise, times)[:, None]).sum(axis=2)
            noise -= model.noise(noise[reach:] - carried + np.sqrt(self.noise_ratio) * model_error)
        return np.asarray(leftover * predictor.scale)

    def describe(self) -> NetworkReport:
        return self.predictor.about | {"denoised": True}


@dataclass(frozen=True, eq=False)
class RobustTransitionModel(DenoisedTransitionModel):
    """Denoises in several reweighted passes, each of which linearizes the network about the last one's path.

    One step that the network has wrong would bend the whole path, so the first pass trusts it little, and later ones
    trust each step only as far as it held. Such a step earns one more pass.
    """

    passes: int

    def _first_ratios(self, steps: int) -> Floats:
        return np.full(steps, self.noise_ratio * _FIRST_RATIO_FACTOR)

    def _is_done(self, passes: int, ratios: Floats) -> bool:
        return passes > self.passes or (passes == self.passes and ratios.max() < _FIRST_RATIO_FACTOR * self.noise_ratio)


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
        """STAND-IN: return the values (time, variables) without their noise, with gaps filled by the dynamics."""
        reach = self.least_history
        path = values.copy()
        for row in np.flatnonzero(~observed[reach:].all(axis=1)) + reach:
            past = self.transitions[0].view(path[:row])[-reach:]
            path[row] = self.transitions[0].predictor.one_step(np.vstack([past, path[row]]))[-1]
        result = path.copy()
        for first in range(0, len(path), 40):
            result[first : first + 40] = self.transitions[0].view(path[: first + 70])[first : first + 40]
        return result

    def start(self, batch: ForecastBatch) -> Rollout:
        """Return a rollout from each model's view of the pasts, with recent gaps left for it to fill."""
        batch = batch.recent(self.memory)
        reach = self.least_history
        pasts = np.repeat(batch.past[:, None], len(self.transitions), axis=1)
        for member, transition in enumerate(self.transitions):
            for origin, first in enumerate(batch.absent):
                pasts[origin, member, first:] = transition.view(batch.past[origin, first:])
        if not batch.observed.all():
            gaps = ~batch.observed & (np.arange(batch.known) >= reach + batch.absent[:, None])[..., None]
            gaps[..., self.transitions[0].predictor.predicted :] = False
            np.copyto(pasts, np.nan, where=gaps[:, None])
        return self.team.start(pasts, batch)

    @cached_property
    def one_step_model(self) -> Forecaster:
        return Dynamics((TransitionModel(self.transitions[0].predictor),), self.recursion_limits)

    def describe(self) -> list[NetworkReport]:
        return [transition.describe() for transition in self.transitions]

    @property
    def memory(self) -> int:
        return self.least_history + _FILTERED_ROWS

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
