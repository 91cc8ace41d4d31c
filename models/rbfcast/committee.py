"""Several networks forecasting as one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers
from rbfcast.frames import Phases
from rbfcast.kernels import middles, roll
from rbfcast.member import Member

_MARGIN = 0.25  # how far outside the values it has seen, in ranges, a network may go


def combine(forecasts: list[Floats]) -> Floats:
    votes = np.stack(forecasts, axis=-1)
    return middles(votes.reshape(-1, len(forecasts))).reshape(votes.shape[:-1])


@dataclass(frozen=True, eq=False)
class Committee:
    """At each step the forecast is the mean of the middle half of the members' forecasts.

    If all are dynamic, they move in `lockstep`: each continues from that common value, which keeps a chaotic
    forecast on the attractor. Otherwise each continues from its own.
    """

    members: tuple[Member, ...]

    @property
    def lockstep(self) -> bool:
        return all(member.dynamic and member.frame.power == self.members[0].frame.power for member in self.members)

    @property
    def memory(self) -> int:
        """How many past values a forecast may read."""
        return max(member.memory for member in self.members)

    @property
    def least_history(self) -> int:
        return max(member.least_history or member.reach for member in self.members)

    def forecast(
        self, values: Floats, observed: Flags, origins: Integers, steps: int, phases: Phases | None = None
    ) -> Floats:
        """From the values before each origin, the `steps` that follow; shape (origins, steps)."""
        rolled = [self._roll(team, values, observed, origins, steps, phases or {}) for team in self._teams]
        return combine(rolled)

    @property
    def nbytes(self) -> int:
        """Held twice: as members, and packed for the recursion."""
        return 2 * sum(numbers.nbytes for _, _, numbers in self._teams)

    @cached_property
    def _teams(self) -> list[tuple[tuple[Member, ...], Integers, Floats]]:
        teams = []
        for members in [self.members] if self.lockstep else [(member,) for member in self.members]:
            layouts, numbers = zip(*(member.packed() for member in members), strict=True)
            teams.append((members, np.array(layouts), np.concatenate(numbers)))
        return teams

    def _roll(
        self,
        team: tuple[tuple[Member, ...], Integers, Floats],
        values: Floats,
        observed: Flags,
        origins: Integers,
        steps: int,
        phases: Phases,
    ) -> Floats:
        members, layouts, numbers = team
        first, reach = members[0], max(member.reach for member in members)
        known = max(member.memory for member in members)
        positions = origins[:, None] + np.arange(-known, 0)
        absent = positions < 0
        histories = first.frame.enter(values[positions.clip(0)], positions, phases)
        if absent.any():
            histories = np.where(absent, histories.mean(axis=1, where=~absent, keepdims=True), histories)

        paths = np.full((len(origins), len(members), known + steps), np.nan)
        paths[:, :, :known] = histories[:, None]
        for voter, member in enumerate(members):
            if member.noise_ratio:
                for row, start in enumerate(absent.sum(axis=1)):
                    paths[row, voter, start:known] = member.filtered(histories[row, start:])
        if first.dynamic:  # the networks fill recent gaps better than a straight line does
            gaps = ~observed[positions.clip(0)] & (positions >= reach) & (np.arange(known) >= reach)
            np.copyto(paths[:, :, :known], np.nan, where=gaps[:, None])

        span = first.high - first.low
        low, high = histories.min(axis=1).clip(max=first.low), histories.max(axis=1).clip(first.high)
        limits = np.column_stack([low, high]) + np.outer(high - low, [-_MARGIN, _MARGIN])
        roll(paths, known, layouts, numbers, limits, first.growth * span)
        return first.frame.leave(paths[:, 0, known:], origins[:, None] + np.arange(steps), phases)
