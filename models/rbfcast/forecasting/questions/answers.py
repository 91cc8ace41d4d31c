"""Answering questions from the joint distribution of the forecasts of one series or many."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options.questions import Questions
from rbfcast.forecasting.forecast import Crossing, Forecast, Interval, Quantile, Target
from rbfcast.forecasting.questions.components import Components, with_base
from rbfcast.forecasting.questions.periods import Periods
from rbfcast.uncertainty.joint import JointDistribution, Shocks, draws_for
from rbfcast.uncertainty.marginals import Marginals

_BLOCK_VALUES = 40_000  # steps of all the series of a block, each with its table of quantiles
_BLOCK_DRAWS = 3_000_000  # of all the groups of a block


class Member(NamedTuple):
    """One series' forecast, whose targets have their distributions."""

    id: str
    group: str  # the id of the answer that it is a part of
    forecast: Forecast
    shared: tuple[str, ...] = ()  # the names of the shocks that it shares with other series


@dataclass(eq=False)
class _Sum:
    """One target of some series, added up so far. Each array has the steps of the answer as its last axis."""

    point: Floats
    draws: Floats | None  # (draws, steps)
    components: Components

    def plus(self, other: "_Sum") -> "_Sum":
        components = dict(self.components)
        for name, values in other.components.items():
            components[name] = components.get(name, 0) + values
        draws = None if self.draws is None or other.draws is None else self.draws + other.draws
        return _Sum(self.point + other.point, draws, components)


@dataclass(eq=False)
class _Group:
    """Some series, added up so far."""

    first: Forecast
    sums: list[_Sum]  # of each target
    warned: Counter[str] = field(default_factory=Counter)  # how many series have each warning
    examples: dict[str, tuple[str, Notice]] = field(default_factory=dict)  # the first of them, and its warning
    size: int = 0

    def plus(self, other: "_Group") -> "_Group":
        sums = [mine.plus(theirs) for mine, theirs in zip(self.sums, other.sums, strict=True)]
        examples = other.examples | self.examples
        return _Group(self.first, sums, self.warned + other.warned, examples, self.size + other.size)

    def warnings(self) -> Iterator[Notice]:
        """Yield one warning of each kind that its series have."""
        for code, (name, notice) in self.examples.items():
            which = f"For {self.warned[code]:,} of its {self.size:,} series, such as {quoted(name)}: "
            yield notice if self.warned[code] == self.size == 1 else Notice(code, which + notice.message)


class Answerer:
    """Turns the forecasts of a request into its answers, a block of series at a time."""

    def __init__(
        self, questions: Questions, periods: Periods, levels: list[float], paths: int, series: int = 1, targets: int = 1
    ) -> None:
        self._questions, self._levels, self._paths = questions, levels, paths
        self._periods = periods
        self.steps = periods.steps
        """How many steps each member's forecast must have."""
        self._targets = targets
        self._draws = draws_for(self.steps, series * targets) if questions.needs_draws else 0
        self._joint = JointDistribution(self.steps, self._draws) if self._draws else None

    def blocks(self, groups: Sequence[str]) -> Iterator[slice]:
        """Split series with these groups, in which equal ones are neighbors, into blocks that take little memory."""
        most_series = max(_BLOCK_VALUES // (self.steps * self._targets), 1)
        most_groups = max(_BLOCK_DRAWS // max(self._draws * self._periods.count * self._targets, 1), 1)
        numbers = _numbered(groups)
        start = 0
        while start < len(groups):
            end = min(start + most_series, int(np.searchsorted(numbers, numbers[start] + most_groups)))
            yield slice(start, end)
            start = end

    def answers(
        self, blocks: Iterable[Sequence[Member]], shares: Sequence[Floats], grand_total: str | None = None
    ) -> dict[str, Forecast]:
        """Return the answer for each group, and for all of them together under the id `grand_total`.

        `shares` has, for each target, the share of a series' error variance that each of its shared shocks has.
        """
        answers = dict[str, Forecast]()
        unfinished = dict[str, _Group]()
        everything = None
        for members in filter(None, blocks):
            marginals = [_marginals(members, target) for target in range(self._targets)]
            groups = self._added_up(members, marginals, shares)
            if grand_total is not None:
                for group in groups.values():
                    everything = everything.plus(group) if everything else group
            if not self._questions.has_sums:
                answers |= self._of_steps(groups, marginals)
                continue
            for name, group in groups.items():
                unfinished[name] = unfinished[name].plus(group) if name in unfinished else group
            answers |= {name: self._of_sums(unfinished.pop(name)) for name in list(unfinished)[:-1]}
        if grand_total is not None and everything:
            unfinished[grand_total] = everything
        return answers | {name: self._of_sums(group) for name, group in unfinished.items()}

    def answer(self, forecast: Forecast) -> Forecast:
        """Return the answer for a lone series."""
        return self.answers([[Member("", "", forecast)]], [np.empty(0)] * self._targets)[""]

    def _added_up(
        self, members: Sequence[Member], marginals: list[Marginals], shares: Sequence[Floats]
    ) -> dict[str, _Group]:
        numbers = _numbered([member.group for member in members])
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        by_target = [
            self._sums(members, target, marginals[target], shares[target], numbers) for target in range(self._targets)
        ]
        groups = {
            members[start].group: _Group(members[start].forecast, list(sums))
            for start, sums in zip(starts.tolist(), zip(*by_target, strict=True), strict=True)
        }
        for member in members if self._questions.by else ():
            group = groups[member.group]
            group.size += 1
            for code, notice in {notice.code: notice for notice in member.forecast.warnings}.items():
                group.warned[code] += 1
                group.examples.setdefault(code, (member.id, notice))
        return groups

    def _sums(
        self, members: Sequence[Member], target: int, marginals: Marginals, shares: Floats, numbers: Integers
    ) -> list[_Sum]:
        """Return one target's sum for each group of a block."""
        questions, edges, count = self._questions, self._periods.edges, int(numbers[-1]) + 1
        targets = [member.forecast.targets[target] for member in members]

        def added(values: Floats | list[Floats], rows: list[int] | slice = slice(None)) -> Floats:
            sums = np.zeros((count, self.steps))
            np.add.at(sums, numbers[rows], values)
            return np.add.reduceat(sums, edges[:-1], axis=1)

        points = marginals.forecasts
        if questions.point_kind:
            points = marginals.means if questions.point_kind == "mean" else marginals.medians
        sums = [_Sum(point, None, {}) for point in added(points)]
        if self._joint:
            used = np.flatnonzero(shares).tolist()
            names = [[f"series {member.id}", *(member.shared[shock] for shock in used)] for member in members]
            shocks = Shocks(np.append(1 - shares.sum(), shares[used]), names)
            each = [part.distribution for part in targets if part.distribution]
            for total, draws in zip(sums, self._joint.sums(each, marginals, shocks, numbers, edges), strict=True):
                total.draws = draws
        rows_by_name = dict[str, list[int]]()
        for row, part in enumerate(targets):
            for name in part.components:
                rows_by_name.setdefault(name, []).append(row)
        for name, rows in rows_by_name.items():
            values = added([targets[row].components[name] for row in rows], rows)
            for number in set(numbers[rows].tolist()):
                sums[number].components[name] = values[number]
        return sums

    def _of_steps(self, groups: dict[str, _Group], marginals: list[Marginals]) -> dict[str, Forecast]:
        """Return the answers for single steps of single series, which keep their own intervals and paths."""
        quantiles = [each.quantiles(self._questions.quantile) for each in marginals]
        answers = {}
        for row, (name, group) in enumerate(groups.items()):
            parts = zip(group.first.targets, group.sums, quantiles, strict=True)
            targets = [
                self._answered(part, total, values[:, row], group.first.timestamps) for part, total, values in parts
            ]
            answers[name] = group.first.with_targets(targets)
        return answers

    def _of_sums(self, group: _Group) -> Forecast:
        """Return the answer for sums, which is read from their draws."""
        questions, first = self._questions, group.first
        timestamps = first.timestamps and [first.timestamps[step] for step in self._periods.edges[:-1]]
        sides = [0.5 + sign * level / 200 for level in self._levels for sign in (-1, 1)]
        ranks = np.ceil(np.array([0.5, *sides, *questions.quantile]) * self._draws).astype(np.int64) - 1
        targets = []
        for part, total in zip(first.targets, group.sums, strict=True):
            draws = total.draws
            assert draws is not None
            median, *values = np.sort(draws.T)[:, ranks].T
            if questions.point_kind == "median":
                total = replace(total, point=median)
            intervals = tuple(map(Interval, self._levels, values[: len(sides) : 2], values[1 : len(sides) : 2]))
            paths = np.vstack([total.point, draws[: self._paths - 1]]) if self._paths else None
            summed = Target(part.name, total.point, intervals, paths)
            targets.append(self._answered(summed, total, values[len(sides) :], timestamps))
        warnings = (*(group.warnings() if questions.by else first.warnings), *self._periods.warnings())
        return Forecast(targets[0].forecast, timestamps, (), warnings).with_targets(targets)

    def _answered(
        self, target: Target, total: _Sum, quantiles: Iterable[Floats], timestamps: list[str] | None
    ) -> Target:
        questions = self._questions
        return Target(
            target.name,
            total.point,
            target.intervals,
            target.paths,
            tuple(map(Quantile, questions.quantile, quantiles)),
            _crossing(total.draws, questions, timestamps) if total.draws is not None and questions.has_limit else None,
            with_base(total.components, total.point) if questions.explain else {},
        )


def _numbered(groups: Sequence[str]) -> Integers:
    """Return the number of each group, in the order in which they first come."""
    numbers = dict[str, int]()
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups], np.int64)


def _marginals(members: Sequence[Member], target: int) -> Marginals:
    targets = [member.forecast.targets[target] for member in members]
    each = [part.distribution for part in targets if part.distribution]
    return Marginals.of([part.forecast for part in targets], each)


def _crossing(draws: Floats, questions: Questions, timestamps: list[str] | None) -> Crossing:
    """Return the share of the draws (draws, steps) that have passed a limit by each step."""
    above = np.inf if questions.above is None else questions.above
    below = -np.inf if questions.below is None else questions.below
    chance = np.logical_or.accumulate((draws > above) | (draws < below), axis=1).mean(axis=0)
    first: str | int | None = None
    if len(likely := np.flatnonzero(chance >= 0.5)):
        first = timestamps[likely[0]] if timestamps else int(likely[0]) + 1
    return Crossing(questions.above, questions.below, chance, first)
