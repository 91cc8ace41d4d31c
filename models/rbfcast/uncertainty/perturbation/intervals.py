"""Prediction intervals from the quantiles of a perturbation ensemble."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.quantile_table import MEDIAN, TYPICAL, QuantileTable, harrell_davis_weights, quantiles, width
from rbfcast.learners.recursive.autonomous import AutonomousDynamics
from rbfcast.uncertainty.climatology import ClimatologyBlend
from rbfcast.uncertainty.draws import RandomStream
from rbfcast.uncertainty.empirical_intervals import DISBELIEF
from rbfcast.uncertainty.forecast_origin import ForecastOrigin, HistoryDiagnostics
from rbfcast.uncertainty.interval_model import IntervalModel
from rbfcast.uncertainty.perturbation.attractor_guard import STAGE
from rbfcast.uncertainty.perturbation.ensemble import PerturbationEnsemble

_LOST_WIDENING = 3  # a past that widens the start so many times says nothing of how long the forecast is useful
_CHECK_SPACING = 1.3  # the stages grow by this factor between checks of whether the climatology has taken over
_MOST_WIDENING = 30  # of the noise by the ratio of recent errors to the usual ones; beyond it their size counts
_NEAR = 0.1  # of the range: a path that has always been this near the free run follows it
_FOLLOWING = (0.0, 0.08)  # the shares of such paths between which the forecast goes over from their median to it


class _Stage(NamedTuple):
    free_run: Floats  # (steps, targets)
    table: Floats  # (quantiles, steps, targets), about the free run
    following: Floats  # (steps, targets): the share of the paths that follow it


class _Spread(NamedTuple):
    quantiles: QuantileTable
    leaving: Floats


@dataclass(frozen=True, eq=False)
class EnsembleIntervals:
    """The quantiles and sample paths of one forecast, from a perturbation ensemble."""

    interval_model: IntervalModel
    start: ForecastOrigin
    diagnoses: list[HistoryDiagnostics]
    system: AutonomousDynamics
    perturbation: PerturbationEnsemble
    blends: list[ClimatologyBlend]
    pairs: int  # of paths behind the quantiles

    def lost(self, target: int) -> bool:
        """Return whether the model fits this target's history too poorly for its useful steps to apply."""
        diagnosis = self.diagnoses[target]
        return (
            self.is_unseen
            or diagnosis.alarming
            or self._widenings[target] > _LOST_WIDENING * max(diagnosis.widening, 1)
        )

    @property
    def is_unseen(self) -> bool:
        """Whether the history ends in a state that is like none of the training series."""
        return self._novelty > 0

    def spread(self, target: int) -> QuantileTable:
        """Return a target's quantiles at every step, before they are blended into the climatology."""
        return self._spreads[target].quantiles

    def leaving(self, target: int) -> Floats:
        """Return how far the forecast has left the free run at every step, from 0 to 1."""
        return self._spreads[target].leaving

    def paths(self, count: int) -> Floats:
        """Return the ensemble's paths with observation noise; shape (count, steps, targets). They need no blending."""
        perturbation = replace(
            self.perturbation,
            surrogates=tuple(surrogate.faithful(self.system.dynamics) for surrogate in self.perturbation.surrogates),
        )
        stream = self.interval_model.stream
        stages = list(self._stages(perturbation, count // 2, stream))
        paths = np.concatenate(stages, axis=1)[:count, : self.start.batch.steps]
        for number, path in enumerate(paths[1:], 1):
            scores = stream.generator(1, number).normal(size=path.shape)
            for target, (noise, blend) in enumerate(zip(self._noises, self.blends, strict=True)):
                low, high = blend.climatology.low, blend.climatology.high
                noisy = path[:, target] + quantiles(noise, scores[:, target, None])[:, 0]
                path[:, target] = noisy.clip(np.minimum(low, path[:, target]), np.maximum(high, path[:, target]))
        if self.interval_model.point == "free_run":
            paths[0] = self.start.free_run
        return paths

    @cached_property
    def _spreads(self) -> list[_Spread]:
        """Each target's quantiles. Once the climatology has taken over for all, the last step is repeated."""
        weights = harrell_davis_weights(2 * self.pairs)
        near = _NEAR * np.array([blend.climatology.high - blend.climatology.low for blend in self.blends])
        following = np.ones((2 * self.pairs, 1, len(near)), bool)
        stages = []
        due = 1.0
        stream = RandomStream()  # No quantile depends on a series' id.
        for stage in self._stages(self.perturbation, self.pairs, stream):
            offsets = stage[1:] - stage[0]
            following = following[:, -1:] & np.logical_and.accumulate(np.abs(offsets) < near, axis=1)
            table = np.einsum("rp,pst->rst", weights, np.sort(offsets, axis=0))
            stages.append(_Stage(stage[0], table, following.mean(axis=0)))
            if due <= len(stages) < self._stage_count:
                due *= _CHECK_SPACING
                if all(self._is_fully_blended(at, spread) for at, spread in enumerate(self._with_noise(stages))):
                    break
        held = np.arange(self.start.batch.steps).clip(max=len(stages) * STAGE - 1)
        return [
            _Spread(QuantileTable(center[held], table[:, held]), leaving[held])
            for (center, table), leaving in self._with_noise(stages)
        ]

    def _with_noise(self, stages: list[_Stage]) -> Iterator[_Spread]:
        """Yield each target's center, and its quantiles with noise added."""
        joined = _Stage(*(np.concatenate(parts, axis=-2) for parts in zip(*stages, strict=True)))
        for target, noise in enumerate(self._noises):
            path, table, following = (part[..., target] for part in joined)
            offsets = table - table[MEDIAN]
            # The free run is the forecast while it is the likeliest path. Later the paths' median is, unless the free
            # run lies within their sampling error of it.
            leaving = np.interp(following, _FOLLOWING, (1, 0))
            center = path + leaving * np.clip(0, table[MEDIAN - 1], table[MEDIAN + 1])
            noisy = path + table[MEDIAN] + np.sign(offsets + noise) * np.hypot(offsets, noise)
            yield _Spread(QuantileTable(center, noisy), leaving)

    def _is_fully_blended(self, target: int, spread: _Spread) -> bool:
        blend = self.blends[target]
        usual = blend.climatology.at(self.start.positions(len(spread.leaving)), {})
        return bool(blend.shares(spread.quantiles, usual, self.lost(target), spread.leaving)[-1] == 1)

    def _stages(self, perturbation: PerturbationEnsemble, pairs: int, stream: RandomStream) -> Iterator[Floats]:
        """Yield the targets' stages in the user's units, as many as the steps need."""
        start = self.start
        deviations = [blend.climatology.deviation for blend in self.blends]
        # However small the usual perturbation, a past is as doubtful as its own errors are large.
        least = max(
            diagnosis.excess / deviation for diagnosis, deviation in zip(self.diagnoses, deviations, strict=True)
        )
        perturbation_sd = max(perturbation.perturbation_sd * max(self._widenings), least, self._novelty)
        stages = perturbation.stages(self.system.dynamics, self._batch, pairs, perturbation_sd, stream)
        for stage in islice(stages, self._stage_count):
            yield self.system.leave(stage, len(start.schema.variables))[..., : start.schema.targets]

    @property
    def _stage_count(self) -> int:
        return math.ceil(self.start.batch.steps / STAGE)

    @cached_property
    def _batch(self) -> ForecastBatch:
        """The past as the dynamics see it."""
        return self.system.enter(self.start.shift_adjusted)

    @cached_property
    def _novelty(self) -> float:
        past = self._batch.past
        if not self._batch.observed[:, -self.system.dynamics.least_history :].all():
            rollout = self.system.dynamics.start(self._batch)
            rollout.advance(self._batch.future[:, :0])  # fills the gaps
            past = rollout.pasts[:, 0]
        rows = max(self._batch.known - int(self._batch.absent[0]), self.perturbation.guard.taps.reach)
        return float(self.perturbation.guard.novelty(past[:, -rows:])[0])

    @cached_property
    def _widenings(self) -> list[float]:
        """The factor on each target's noise, from the diagnostics of its history.

        Rows without a reading count by how much the errors grow over as many steps.
        """
        factors = []
        for uncertainty, diagnosis, noise in zip(
            self.interval_model.by_target, self.diagnoses, self.perturbation.noise, strict=True
        ):
            first, late = width(uncertainty.bands.offsets(np.array([1, 1 + diagnosis.late])))
            needed = diagnosis.excess * uncertainty.bands.scale.extent * 2 * TYPICAL / width(noise)
            # The noise of an exact model is far wider than its typical error, so their ratio would overshoot.
            fitted = max(min(diagnosis.widening, _MOST_WIDENING), needed)
            factors.append(float(fitted * late / first * (DISBELIEF if diagnosis.surprise else 1)))
        return factors

    @cached_property
    def _noises(self) -> list[Floats]:
        """Each target's widened noise quantiles, of shape (quantiles, 1)."""
        return [noise[:, None] * factor for noise, factor in zip(self.perturbation.noise, self._widenings, strict=True)]
