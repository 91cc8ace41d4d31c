"""Keeping long paths on the attractor: detecting those that leave it, and resetting them by the method of analogs."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, spread_evenly
from rbfcast.core.embedding import Taps
from rbfcast.learners.recursive.autonomous import ATTRACTOR_ROWS
from rbfcast.learners.recursive.recursion import Rollout
from rbfcast.rbf.kernels import nearest

STAGE = 64  # steps that are rolled at a time
_ANCHORS = 1500  # states of the series that a path is compared with
_LAGS = 8  # of each variable in such a state
_PARTS = 8  # into which the series is split to set the radius
_SLACK = 1.5  # the radius, over the farthest that any state lies from those of the other parts
_UNUSUAL, _NOTICEABLE = 1.5, 0.03  # an unseen state is so many times as far as nearly all, and so many deviations more
_RETURN = 2  # a stray path is taken up from where it was last this many times nearer than the radius
_RUNAWAY = 3  # times the radius
_STALLED = 0.3  # of the least that the series has moved in a stage
_STRETCH = 16  # stages over which standard deviations are compared
_LEEWAY = 1.05  # the factor by which a path's may pass the least or the most of the series'
_MAX_ODD_STRETCHES = 3  # in a row, at which a path is taken to be caught in a cycle of its own


@dataclass(frozen=True, eq=False)
class AttractorGuard:
    """Detects paths that have left the attractor, and finds what the series did from the nearest state.

    A network knows nothing of states that the series never came near, and may stall, run away or go round in a cycle of
    its own there.
    """

    values: Floats  # the end of the series, as the dynamics see it
    taps: Taps
    radius: float
    least_travel: float
    least_spread: float
    most_spread: float
    familiar: float = np.inf  # the distance from the series within which a state is like its own

    @classmethod
    def of(cls, values: Floats, reach: int) -> "AttractorGuard | None":
        """Learn the thresholds from `values` (time, variables), for states of `reach` rows; None if too short."""
        if len(values := values[-ATTRACTOR_ROWS:].copy()) < 2 * (reach + STAGE):
            return None
        ages = np.unique(np.linspace(1, reach, _LAGS).round().astype(np.int64))
        columns = np.arange(values.shape[1])
        unbounded = cls(values, Taps(columns.repeat(len(ages)), np.tile(ages, len(columns))), np.inf, 0, 0, np.inf)
        distances = []
        for times in np.array_split(np.arange(reach, len(values) + 1), _PARTS):
            others = unbounded._anchors[(unbounded._times < times[0]) | (unbounded._times > times[-1])]
            distances.append(_closest(unbounded._states(times), others)[1])
        stages = np.lib.stride_tricks.sliding_window_view(values / unbounded._sizes, STAGE, axis=0)[::4]
        travel = float(np.ptp(stages, axis=2).max(axis=1).min())
        stretches = np.lib.stride_tricks.sliding_window_view(values[:, 0], min(_STRETCH * STAGE, len(values) // 2))
        spreads = stretches[::STAGE].std(axis=1)
        least = float(spreads.min()) / _LEEWAY
        most = float(spreads.max()) * _LEEWAY
        apart = np.concatenate(distances)
        familiar = _UNUSUAL * float(np.quantile(apart, 0.98)) + _NOTICEABLE * np.sqrt(len(unbounded.taps))
        return cls(values, unbounded.taps, _SLACK * float(apart.max()), _STALLED * travel, least, most, float(familiar))

    def astray(self, pasts: Floats, paths: Floats) -> Flags:
        """Return whether each path's stage has stalled, or ends in a state that is like none of the series."""
        return np.asarray(self._stalled(paths) | (self._nearest(pasts)[1] > self.radius))

    def novelty(self, pasts: Floats) -> Floats:
        """Return how many deviations each past's state lies from the series; 0 if it is like the series' own."""
        distances = self._nearest(pasts)[1]
        is_unseen = distances > self.familiar
        if pasts.shape[1] >= STAGE and self.familiar < np.inf:
            is_unseen |= self._stalled(pasts[:, -STAGE:])
        return np.where(is_unseen, distances / np.sqrt(len(self.taps)), 0)

    def for_a_law(self) -> "AttractorGuard":
        """Return the guard of equations that hold off the attractor too, which minds only states that are far out."""
        return replace(self, radius=_RUNAWAY * self.radius, least_travel=0.0, familiar=_RUNAWAY * self.familiar)

    def unlike(self, paths: Floats) -> Integers:
        """Return 1 or -1 for each path whose first variable spreads more or less than the series ever did, else 0."""
        spreads = paths[..., 0].std(axis=1)
        return np.asarray((spreads > self.most_spread).astype(np.int64) - (spreads < self.least_spread))

    def brought_back(self, path: Floats) -> tuple[Floats, Floats]:
        """Return a stray stage with what the series did in place of its end, and the past that it then goes on from.

        `path` is a state and the stage after it. It is kept for as long as it stays well within the radius.
        """
        reach = self.taps.reach
        states = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(path), reach, axis=0).transpose(0, 2, 1)
        neighbors, distances = self._nearest(states)
        kept = 0
        if distances.max() > self.radius:
            near = np.flatnonzero(distances[: np.argmax(distances > self.radius)] < self.radius / _RETURN)
            kept = int(near.max(initial=0))
        start = self._times[neighbors[kept]]
        end = start + STAGE - kept
        return np.vstack([path[reach : reach + kept], self.values[start:end]]), self.values[end - reach : end]

    def _stalled(self, stages: Floats) -> Flags:
        return np.asarray((np.ptp(stages, axis=1) / self._sizes).max(axis=1) < self.least_travel)

    def _nearest(self, pasts: Floats) -> tuple[Integers, Floats]:
        ends = pasts[:, pasts.shape[1] - self.taps.ages, self.taps.columns] / self._sizes[self.taps.columns]
        return _closest(ends, self._anchors)

    def _states(self, times: Integers) -> Floats:
        return self.taps.states(self.values / self._sizes, times)

    @cached_property
    def _sizes(self) -> Floats:
        return np.where(np.ptp(self.values, axis=0) > 0, self.values.std(axis=0), 1)

    @cached_property
    def _times(self) -> Integers:
        return self.taps.reach + spread_evenly(len(self.values) - self.taps.reach - STAGE + 1, _ANCHORS)

    @cached_property
    def _anchors(self) -> Floats:
        return np.asfortranarray(self._states(self._times))


class GuardedRollout:
    """A rollout whose stray stages end as the series did, from the nearest state to where they strayed."""

    def __init__(self, guard: AttractorGuard, rollout: Rollout) -> None:
        self._guard = guard
        self._rollout = rollout
        self._stretch: list[Floats] = []
        # For each path, how many stretches in a row were unlike the series, with their sign.
        self._odd_stretches = np.zeros(len(rollout.pasts), np.int64)

    def advance(self, shocks: Floats | None = None, given: Floats | None = None) -> tuple[Floats, Flags]:
        """Return the next stage, of shape (origins, STAGE, variables), and which paths had to be brought back."""
        guard = self._guard
        rollout = self._rollout
        before = self._rollout.pasts[:, 0]
        future = np.full((1, STAGE, before.shape[2]), np.nan)
        if given is not None:
            future[:, : given.shape[1]] = given
        paths = rollout.advance(future, shocks)
        lost = guard.astray(rollout.pasts[:, 0], paths)
        self._stretch.append(paths)
        if len(self._stretch) == _STRETCH:
            unlike = guard.unlike(np.concatenate(self._stretch, axis=1))
            self._stretch = []
            self._odd_stretches = np.where(unlike * self._odd_stretches > 0, self._odd_stretches + unlike, unlike)
            lost |= np.abs(self._odd_stretches) >= _MAX_ODD_STRETCHES
        if lost.any():
            paths = paths.copy()
            rollout.pasts = rollout.pasts.copy()
            reach = guard.taps.reach
            for at in np.flatnonzero(lost):
                paths[at], rollout.pasts[at, :, -reach:] = guard.brought_back(np.vstack([before[at, -reach:], paths[at]]))
        return paths, lost


def _closest(points: Floats, others: Floats) -> tuple[Integers, Floats]:
    """Return the index of each point's nearest neighbor among `others`, and the distance to it."""
    indices = nearest(np.ascontiguousarray(points), np.ascontiguousarray(others.T), np.ones(len(others)))
    return indices, np.linalg.norm(points - others[indices], axis=1)
