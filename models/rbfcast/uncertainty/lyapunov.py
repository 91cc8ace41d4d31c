"""The largest Lyapunov exponent of fitted dynamics."""

from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats
from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.reports.dynamics import shows_chaos
from rbfcast.core.reports.fit import Lyapunov
from rbfcast.core.series import Series
from rbfcast.learners.deterministic.kernel_network import KernelNetwork
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.uncertainty.perturbation.attractor_guard import STAGE, AttractorGuard, GuardedRollout
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble
from rbfcast.uncertainty.perturbation.surrogates import surrogates_of

_MAX_TANGENT_SIZE = 1000  # values in a perturbation; carrying one costs the square of this
_MODELS = 3  # of the ensemble's best
_RUNS = 6  # of each model
_BURN_IN = 2  # stages before a perturbation has found its direction
_STAGES = (9, 40)  # of a run, at least and at most
_WORK = 1e7  # responses of a unit in all
_MAX_STRAY_SHARE = 0.08  # of its stages: a model that leaves the attractor more often does not know it
_MAX_LOG_SD_GAP = 0.15  # between the logarithms of a model's deviation and the series'
_SMOOTH_ROWS = 3000  # that the smoother network of `_inflated` learns from
_SMOOTH_ERROR = 0.03  # its mean error, in deviations, below which it fits the series
_SMOOTH_SHARE = 0.6  # of the exponent: if it stretches less than this, the exponent is inflated


class FreeRuns(NamedTuple):
    """The paths of one network that is fed its own outputs, from several states of the series."""

    predictor: Predictor
    paths: Floats  # (runs, past rows + stages * STAGE, variables), with as many past rows as the predictor reads
    usable: Flags  # (runs, stages): those after the burn-in that kept to the attractor, as did the one before

    def rates(self) -> Floats:
        """Return the largest exponent along each run that has a usable stage."""
        by_stage = self._by_stage(1)[..., 0]
        counts = self.usable.sum(axis=1)
        return np.asarray((by_stage * self.usable).sum(axis=1)[counts > 0] / counts[counts > 0])

    def spectrum(self, count: int) -> Floats:
        """Return the network's `count` largest exponents over all usable stages; none if there is no such."""
        return np.asarray(self._by_stage(count)[self.usable].mean(axis=0)) if self.usable.any() else np.empty(0)

    def stretches(self) -> list[Floats]:
        """Return each unbroken stretch of usable stages; shape (time, variables)."""
        stretches = []
        for path, usable in zip(self.paths[:, self.predictor.taps.reach :], self.usable, strict=True):
            edges = np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)
            stretches += [path[first * STAGE : end * STAGE] for first, end in edges]
        return stretches

    def _by_stage(self, count: int) -> Floats:
        """Return the growth rates of so many tangent vectors; shape (runs, stages, count)."""
        growth = log_growth(self.predictor, self.paths, count)
        return np.asarray(growth.reshape(*self.usable.shape, STAGE, count).mean(axis=2))


def largest_exponent(dynamics: Dynamics, series: Series, perturbation: PerturbationEnsemble | None) -> Lyapunov | None:
    """Return the largest exponent per step, with its standard error; None unless the networks show chaos by it."""
    runs = free_runs(dynamics, series, perturbation)
    exponent = mean_exponent(runs)
    if exponent is None or not shows_chaos(exponent, rows_followed(runs, series)):
        return None
    return None if _inflated(exponent, dynamics.transitions[0].predictor, series) else exponent


def free_runs(dynamics: Dynamics, series: Series, perturbation: PerturbationEnsemble | None) -> list[FreeRuns]:
    """Return the free runs of those of the best few networks, or of their small copies, that behave like the series."""
    guard = perturbation.guard if perturbation else AttractorGuard.of(series.values, dynamics.least_history)
    if guard is None or dynamics.least_history * series.values.shape[1] > _MAX_TANGENT_SIZE:
        return []
    surrogates = perturbation.surrogates if perturbation else surrogates_of(dynamics, series)
    members = [surrogate.faithful(dynamics).dynamics for surrogate in surrogates[:_MODELS]]
    layers = [member.transitions[0].predictor.network.units for member in members]
    units = sum(2 * len(layer) if layer.odd else len(layer) for layer in layers)
    # Runs far longer than the series would only measure the networks' own error more exactly.
    stages = int(np.clip(min(_WORK / (_RUNS * (units + 1)), 2 * len(series)) / STAGE, *_STAGES)) + _BURN_IN
    return [runs for member in members if (runs := _runs_of(member, series, guard, stages))]


def mean_exponent(runs: list[FreeRuns]) -> Lyapunov | None:
    """Return the largest exponent along these runs, with its standard error; None if too few are usable.

    Benettin's method: a tangent vector is carried along each network's own free runs, and renormalized at each step.
    Along the observed series instead, directions off the attractor can show exponents that the system does not have.
    """
    rates = np.concatenate([np.empty(0), *(member.rates() for member in runs)])
    if len(rates) < _RUNS:
        return None
    return Lyapunov(per_step=float(rates.mean()), spread=float(rates.std(ddof=1) / np.sqrt(len(rates))))


def rows_followed(runs: list[FreeRuns], series: Series) -> int:
    """Return the rows over which an exponent was seen to act: those of the series, or of a free run if fewer."""
    return min(len(series), runs[0].paths.shape[1])


def _runs_of(dynamics: Dynamics, series: Series, guard: AttractorGuard, stages: int) -> FreeRuns | None:
    """Return the free runs of one network; None if it does not behave like the series."""
    starts = np.flatnonzero(series.rows_into_run >= guard.taps.reach - 1) + 1
    origins = starts[np.linspace(0, len(starts) - 1, _RUNS + 1)[1:].astype(int)]
    batch = ForecastBatch.at(series, origins, max(dynamics.memory, guard.taps.reach), 0)
    rollout = dynamics.start(batch)
    rollout.advance(np.empty((1, 0, series.values.shape[1])))  # fills the gaps
    # The guard's states are as long as the ensemble's longest, which may be more than this network reads.
    rollout.pasts = np.concatenate([batch.past[:, None, : -rollout.pasts.shape[2]], rollout.pasts], axis=2)
    start = rollout.pasts[:, 0, -dynamics.least_history :]
    guarded = GuardedRollout(guard, rollout)
    parts, strayed = zip(*(guarded.advance() for _ in range(stages)), strict=True)
    paths = np.concatenate([start, *parts], axis=1)
    lost = np.transpose(strayed)
    if (
        lost.mean() > _MAX_STRAY_SHARE
        or abs(np.log(paths[..., 0].std() / series.values[:, 0].std() + 1e-12)) > _MAX_LOG_SD_GAP
    ):
        return None
    usable = ~(lost | np.roll(lost, 1, axis=1))
    usable[:, :_BURN_IN] = False
    return FreeRuns(dynamics.transitions[0].predictor, paths, usable)


def _inflated(exponent: Lyapunov, predictor: Predictor, series: Series) -> bool:
    """Whether a smoother network on a longer window fits the series with far less stretching.

    With one variable, a window too short to tell the states apart makes a network rough, which passes for chaos.
    """
    embedding = Embedding(2 * predictor.about["dimension"], predictor.about["delay"], predictor.about["lead"])
    series = series.tail(_SMOOTH_ROWS)
    run = series.longest_run()
    if predictor.predicted > 1 or len(run) < 10 * (embedding.span + embedding.lead):
        return False
    learner = KernelNetwork(embedding, 400, _SMOOTH_ROWS, sharpness=1, fading=2.5, rank=12, ridge=2e-3)
    smooth = learner.predictor(series)
    errors = (smooth.one_step(run.values) - run.values[smooth.taps.reach :]) / series.deviations
    rate = log_growth(smooth, run.values[None], 1)[0, smooth.taps.reach :].mean()
    return bool(np.abs(errors).mean() < _SMOOTH_ERROR and rate < _SMOOTH_SHARE * exponent["per_step"])


def log_growth(predictor: Predictor, paths: Floats, count: int) -> Floats:
    """Return the log of the factor by which each step lengthens `count` tangent vectors; shape (runs, steps, count).

    The vectors are made orthonormal again at each step (Gram-Schmidt), so the k-th grows by the k-th exponent.
    """
    variables = paths.shape[2]
    taps = predictor.taps
    slopes = np.array([predictor.slopes(path) for path in paths])  # in scaled units, as the perturbation is
    width = taps.reach * variables
    offsets = taps.offsets(variables)
    lengths = np.empty((*slopes.shape[:2], count))
    tangents = np.zeros((len(paths), width + slopes.shape[1] * variables, count))
    tangents[:, :width] = np.cos(np.outer(np.arange(width), np.arange(1, count + 1)))
    for step, at in enumerate(range(width, tangents.shape[1], variables)):
        tangents[:, at : at + variables] = slopes[:, step] @ tangents[:, at + offsets]
        window = tangents[:, at + variables - width : at + variables]
        for rank in range(count):
            vector = window[..., rank]
            for earlier in range(rank):
                vector -= (vector * window[..., earlier]).sum(axis=1, keepdims=True) * window[..., earlier]
            length = np.sqrt((vector * vector).sum(axis=1, keepdims=True)) + 1e-150
            vector /= length
            lengths[:, step, rank] = length[:, 0]
    return np.log(lengths)
