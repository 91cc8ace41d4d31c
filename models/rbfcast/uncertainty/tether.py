"""What keeps a long path on the attractor."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers, spread_evenly
from rbfcast.forecasters.recursion import Course
from rbfcast.networks.kernels import nearest
from rbfcast.series.lags import Taps

STAGE = 64  # steps that are rolled at a time
_ROWS, _ANCHORS, _LAGS = 10_000, 1500, 8
_SLACK, _PARTS = 1.5, 8  # times as far as any state of the series lies from those of its other parts
_STALLED = 0.3  # of the least that the series has moved in a stage


@dataclass(frozen=True, eq=False)
class Tether:
    """A network knows nothing of states that the series never came near, and may stall or run away there.

    A stage that ends in such a state gives way to what the series itself did from the nearest state to its start.
    """

    values: Floats  # the end of the series, as the dynamics see it
    taps: Taps
    radius: float
    least_travel: float

    @classmethod
    def of(cls, values: Floats, reach: int) -> "Tether | None":
        if len(values := values[-_ROWS:].copy()) < 2 * (reach + STAGE):
            return None
        ages, columns = np.unique(np.linspace(1, reach, _LAGS).round().astype(np.int64)), np.arange(values.shape[1])
        loose = cls(values, Taps(columns.repeat(len(ages)), np.tile(ages, len(columns))), np.inf, 0)
        apart = []
        for times in np.array_split(np.arange(reach, len(values) + 1), _PARTS):
            others = loose._anchors[(loose._times < times[0]) | (loose._times > times[-1])]
            apart.append(_closest(loose._states(times), others)[1].max())
        stages = np.lib.stride_tricks.sliding_window_view(values / loose._sizes, STAGE, axis=0)[::4]
        return cls(
            values, loose.taps, _SLACK * float(max(apart)), _STALLED * float(np.ptp(stages, axis=2).max(1).min())
        )

    def advance(self, course: Course, shocks: Floats | None, given: Floats | None = None) -> tuple[Floats, Flags]:
        """The course's next stage, of shape (origins, STAGE, variables), and which paths had to be brought back."""
        before, reach = course.pasts[:, 0], self.taps.reach
        future = np.full((1, STAGE, self.values.shape[1]), np.nan)
        if given is not None:
            future[:, : given.shape[1]] = given
        paths = course.advance(future, shocks)
        strayed = self._nearest(course.pasts[:, 0])[1] > self.radius
        stalled = (np.ptp(paths, axis=1) / self._sizes).max(axis=1) < self.least_travel
        if len(lost := np.flatnonzero(strayed | stalled)):
            starts = self._times[self._nearest(np.nan_to_num(before[lost]))[0]]
            paths, course.pasts = paths.copy(), course.pasts.copy()
            paths[lost] = self.values[starts[:, None] + np.arange(STAGE)]
            course.pasts[lost, :, -reach:] = self.values[starts[:, None] + np.arange(STAGE - reach, STAGE)][:, None]
        return paths, strayed | stalled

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


def _closest(points: Floats, others: Floats) -> tuple[Integers, Floats]:
    owners = nearest(np.ascontiguousarray(points), np.ascontiguousarray(others.T), np.ones(len(others)))
    return owners, np.linalg.norm(points - others[owners], axis=1)
