"""The distribution of the steps that follow one past."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from rbfcast.arrays import Floats, Integers
from rbfcast.forecasters.anatomy import System, unguarded
from rbfcast.series.schema import Schema
from rbfcast.uncertainty.climate import Settling
from rbfcast.uncertainty.scores import MEDIAN, quantiles, rung_weights
from rbfcast.uncertainty.start import Fit, Start
from rbfcast.uncertainty.tether import STAGE
from rbfcast.uncertainty.uncertainty import Doubt, Uncertainty

PAIRS = 24  # of paths behind a swarm's quantiles
_MOST_KEPT = 200_000  # values whose tables are kept; more are worked out again, one target at a time


class Spread(NamedTuple):
    """Of one target."""

    center: Floats  # (steps,): the median or, for a count, the mean
    table: Floats  # (rungs, steps)


@dataclass(frozen=True, eq=False)
class Distribution:
    """Near its start it is a swarm of paths, or else bands around the free run. Far from it, it is the climate.

    Nothing is computed until it is asked for, and no step depends on how many follow.
    """

    uncertainty: Uncertainty
    start: Start
    schema: Schema
    helpers: tuple[int, ...] = ()  # the other variables that the forecast depends on
    pairs: int = PAIRS

    @property
    def steps(self) -> int:
        return self.start.scenario.steps

    @cached_property
    def fits(self) -> list[Fit]:
        return self.start.fits(self.uncertainty.doubts, self.schema)

    @cached_property
    def free_run(self) -> Floats:
        """The forecaster's own recursion; shape (steps, targets)."""
        paths = unguarded(self.start.served).roll(self.start.leveled)
        return np.asarray(self.start.restrained(paths[..., : self.schema.targets])[0])

    @cached_property
    def forecast(self) -> Floats:
        targets = range(self.schema.targets)
        if self.uncertainty.point == "free_run" or not any(map(self._settling, targets)):
            return self.free_run
        return np.column_stack([self.spread(target).center for target in targets])

    def spread(self, target: int) -> Spread:
        if target in self._spreads:
            return self._spreads[target]
        spread = self._swarmed[target] if self._system else self._banded(target, self.free_run[:, target])
        if settling := self._settling(target):
            usual = Spread(*settling.climate.at(self._positions(self.steps), self.start.scenario.phases))
            spread = settled(spread, usual, settling.shares(spread.table, usual.table, self.fits[target].alarming))
            # A forecast near the record may pass it, by as much as a first step may be off.
            center, first = spread.center, spread.table[:, :1] - spread.center[0]
            near = center + first.clip(max=0), center + first.clip(0)
            spread = Spread(center, settling.climate.within_record(spread.table, *near))
        if self.steps * self.schema.targets <= _MOST_KEPT:
            self._spreads[target] = spread
        return spread

    def paths(self, count: int) -> Floats:
        """Of shape (paths, steps, targets), the free run first. A model of format 1 has no other."""
        errors, targets = self.uncertainty.errors, range(self.schema.targets)
        if errors is None or (count == 1 and not (self._system and self.uncertainty.point == "center")):
            return self.free_run[None]
        if not self._system:
            scores = np.array([errors.scores(path, self.steps) for path in range(1, count)])
            drawn = [quantiles(self.spread(target).table, scores[..., target]) for target in targets]
            return np.concatenate([self.free_run[None], np.stack(drawn, axis=-1)])
        paths = np.concatenate([*self._stages(count // 2)], axis=1)[:count, : self.steps]
        for number, path in enumerate(paths[1:], 1):
            scores = np.random.default_rng([1, number]).normal(size=path.shape)
            for target in targets:
                path[:, target] += quantiles(self._noise(target), scores[:, target, None])[:, 0]
        if self.uncertainty.point == "free_run":
            paths[0] = self.free_run
        return paths

    def _banded(self, target: int, path: Floats) -> Spread:
        bands, fit = self.uncertainty.doubts[target].bands, self.fits[target]
        offsets = bands.offsets(np.arange(1, len(path) + 1) + self._lateness(target))
        return Spread(path, bands.around(path, offsets * fit.widening))

    @cached_property
    def _swarmed(self) -> list[Spread]:
        """Rolled only until every target has settled; the last step then stands in for the rest."""
        weights, tables, free, due = rung_weights(2 * self.pairs), [], [], 1.0
        for stage in self._stages(self.pairs):
            free.append(stage[0])
            tables.append(np.einsum("rp,pst->rst", weights, np.sort(stage[1:] - stage[0], axis=0)))
            if len(free) >= due:
                due *= 1.3
                if all(map(self._has_settled, *zip(*enumerate(self._with_noise(free, tables)), strict=True))):
                    break
        held = np.arange(self.steps).clip(max=len(free) * STAGE - 1)
        return [Spread(center[held], table[:, held]) for center, table in self._with_noise(free, tables)]

    def _with_noise(self, free: list[Floats], tables: list[Floats]) -> Iterator[Spread]:
        """From the stages of the free run, and of the paths' quantiles as measured from it."""
        for target, (path, table) in enumerate(
            zip(np.vstack(free).T, np.moveaxis(np.hstack(tables), 2, 0), strict=True)
        ):
            reaches, noise = table - table[MEDIAN], self._noise(target)
            # Within the paths' own sampling error, the free run is the better estimate of their median.
            center = path + np.clip(0, table[MEDIAN - 1], table[MEDIAN + 1])
            table = path + table[MEDIAN] + np.sign(reaches + noise) * np.hypot(reaches, noise)
            if self._lateness(target):  # which the paths know nothing of
                late = self._banded(target, center).table
                table = np.vstack(
                    [np.minimum(table, late)[:MEDIAN], table[MEDIAN], np.maximum(table, late)[MEDIAN + 1 :]]
                )
            yield Spread(center, table)

    def _has_settled(self, target: int, spread: Spread) -> bool:
        settling = self._settling(target)
        assert settling is not None
        usual = settling.climate.at(self._positions(len(spread.center)), {})[1]
        return bool(settling.shares(spread.table, usual, self.fits[target].alarming)[-1] == 1)

    def _stages(self, pairs: int) -> Iterator[Floats]:
        """Of the targets, as many as the steps need."""
        system, swarm = self._system, self.uncertainty.swarm
        assert system is not None and swarm is not None
        widening = max(fit.widening for fit in self.fits)
        stages = swarm.stages(system.dynamics, system.enter(self.start.leveled), pairs, widening)
        for stage in islice(stages, -(-self.steps // STAGE)):
            yield system.leave(stage, len(self.schema.variables))[..., : self.schema.targets]

    def _noise(self, target: int) -> Floats:
        """Of shape (rungs, 1)."""
        assert self.uncertainty.swarm is not None
        return np.asarray(self.uncertainty.swarm.noise[target, :, None] * self.fits[target].widening)

    def _lateness(self, target: int) -> int:
        return max(int(self.start.unread[[target, *self.helpers]].max()), self.fits[target].frozen)

    def _settling(self, target: int) -> Settling | None:
        return None if self.start.foreign(target) else self.uncertainty.doubts[target].settling

    def _positions(self, steps: int) -> Integers:
        return np.asarray(self.start.scenario.origins[0] + np.arange(steps))

    @cached_property
    def _system(self) -> System | None:
        """If there is a swarm, and the past is one that its networks know."""
        if self.uncertainty.swarm and all(map(self._settling, range(self.schema.targets))):
            return System.within(unguarded(self.start.served))
        return None

    @cached_property
    def _spreads(self) -> dict[int, Spread]:
        return {}


def settled(own: Spread, usual: Spread, shares: Floats) -> Spread:
    """Quantile by quantile, so that they still nest."""
    return Spread(
        *(np.where(shares == 1, far, near + shares * (far - near)) for near, far in zip(own, usual, strict=True))
    )


def settled_centers(paths: Floats, positions: Integers, widening: Floats, doubt: Doubt) -> Floats:
    """The forecasts of one target with no swarm, from free runs of (windows, steps) and each one's widening."""
    if doubt.settling is None:
        return paths
    offsets, centers = doubt.bands.offsets(np.arange(1, paths.shape[1] + 1)), []
    for path, places, factor in zip(paths, positions, widening, strict=True):
        own = Spread(path, doubt.bands.around(path, offsets * factor))
        usual = Spread(*doubt.settling.climate.at(places, {}))
        centers.append(settled(own, usual, doubt.settling.shares(own.table, usual.table, False)).center)
    return np.array(centers)
