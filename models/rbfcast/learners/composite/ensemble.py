"""Several forecasters as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rbfcast.core.arrays import Floats
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.recursion import trimmed_mean


@dataclass(frozen=True, eq=False)
class Ensemble(Forecaster):
    """The interquartile mean, step by step, of forecasters that each continue from their own forecasts."""

    members: tuple[Forecaster, ...]
    votes: tuple[int, ...] = ()  # how many times each member counts; by default, once

    def roll(self, batch: ForecastBatch) -> Floats:
        return self._combine([member.roll(batch.recent(member.memory)) for member in self.members])

    def hindcast(self, batch: ForecastBatch, count: int) -> Floats:
        return self._combine([member.hindcast(batch.recent(member.memory + count), count) for member in self.members])

    def _combine(self, paths: list[Floats]) -> Floats:
        if self.votes:
            paths = [path for path, votes in zip(paths, self.votes, strict=True) for _ in range(votes)]
        return trimmed_mean(paths)

    def quantiles(self, batch: ForecastBatch, target: int) -> Floats | None:
        tables = (member.quantiles(batch, target) for member in self.members)
        return next((table for table in tables if table is not None), None)

    def describe(self) -> list[NetworkReport]:
        if not self.votes:
            return [network for member in self.members for network in member.describe()]
        voters = zip(self.members, self.votes, strict=True)
        return [network | {"votes": votes} for member, votes in voters for network in member.describe()]

    @cached_property
    def memory(self) -> int:
        return max(member.memory for member in self.members)

    @property
    def least_history(self) -> int:
        return max(member.least_history for member in self.members)

    @property
    def nbytes(self) -> int:
        return sum(member.nbytes for member in self.members)

    @property
    def reads(self) -> frozenset[int]:
        return frozenset().union(*(member.reads for member in self.members))

    @cached_property
    def one_step_model(self) -> Forecaster:
        return replace(self, members=tuple(member.one_step_model for member in self.members))

    def find_phases(self, batch: ForecastBatch) -> Phases:
        return next((phases for member in self.members if (phases := member.find_phases(batch))), {})

    def without_events(self) -> Forecaster:
        return replace(self, members=tuple(member.without_events() for member in self.members))

    def event_shares(self, batch: ForecastBatch, target: int) -> dict[str, Floats]:
        return next((shares for member in self.members if (shares := member.event_shares(batch, target))), {})


def combined(members: Sequence[Forecaster]) -> Forecaster:
    """Return the members as one forecaster: in lockstep if all are `Dynamics` on one scale, else as an `Ensemble`.

    A member that is listed several times has as many votes.
    """
    votes = Counter(members)
    if len(votes) == 1:
        return members[0]
    transformed = [member for member in members if isinstance(member, Transformed)]
    if len(transformed) == len(members) and len({member.transform for member in transformed}) == 1:
        return Transformed(combined([member.inner for member in transformed]), transformed[0].transform)
    dynamics = [member for member in members if isinstance(member, Dynamics)]
    if len(dynamics) == len(members):
        transitions = tuple(transition for member in dynamics for transition in member.transitions)
        return Dynamics(transitions, dynamics[0].recursion_limits)
    if len(votes) == len(members):
        return Ensemble(tuple(members))
    return Ensemble(tuple(votes), tuple(votes.values()))
