"""Coordinate search: improve one setting of a candidate at a time, and score no candidate twice.

A family of learners declares its space as dimensions, each a `Ladder` to climb or a `Choice` to try. Its schedule
is the order in which to visit them. `Search` follows a schedule, and a `Shortlist` picks the best that it scored.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

Candidate = TypeVar("Candidate", bound=Hashable)


class Margin(NamedTuple):
    """A threshold that is set by another score: a multiple of it, plus an offset."""

    ratio: float = 1.0
    offset: float = 0.0

    def threshold(self, score: float) -> float:
        return self.ratio * score + self.offset


@dataclass(frozen=True)
class Ladder(Generic[Candidate]):
    """An ordered dimension. It is climbed upward, or else downward, for as long as the score improves."""

    variants: Callable[[Candidate], Sequence[Candidate]]  # of the current candidate, which must be among them

    def improve(self, current: Candidate, score: Callable[[Candidate], float]) -> Candidate:
        rungs = self.variants(current)
        start = rungs.index(current)
        for direction in (rungs[start + 1 :], rungs[:start][::-1]):
            best = current
            for rung in direction:
                if not score(best) > score(rung):
                    break
                best = rung
            if best is not current:
                return best
        return current


@dataclass(frozen=True)
class Choice(Generic[Candidate]):
    """An unordered dimension. Every variant is tried, and the best is taken if it improves the score."""

    variants: Callable[[Candidate], Sequence[Candidate]]

    def improve(self, current: Candidate, score: Callable[[Candidate], float]) -> Candidate:
        return min([current, *self.variants(current)], key=score)


Dimension = Ladder[Candidate] | Choice[Candidate]


def vary(name: str, values: Iterable[Any]) -> Callable[[Any], list[Any]]:
    """Return a function that copies a dataclass once for each of these values of one field."""
    settings = list(values)
    return lambda candidate: [replace(candidate, **{name: value}) for value in settings]


class Search(Generic[Candidate]):
    """Minimizes a loss. `scores` holds that of every candidate so far, in the order in which they were tried."""

    def __init__(self, loss: Callable[[Candidate], float]) -> None:
        self._loss = loss
        self.scores: dict[Candidate, float] = {}

    def score(self, candidate: Candidate) -> float:
        if candidate not in self.scores:
            self.scores[candidate] = self._loss(candidate)
        return self.scores[candidate]

    def rank(self, candidates: Sequence[Candidate], progress: Callable[[float], None] | None = None) -> list[Candidate]:
        """Score all of these candidates, and return them best first. `progress` is told the fraction done."""
        for done, candidate in enumerate(candidates):
            if progress:
                progress(done / len(candidates))
            self.score(candidate)
        return sorted(candidates, key=self.score)

    def run(
        self,
        start: Candidate,
        schedule: Sequence[Dimension[Candidate]],
        progress: Callable[[float], None] | None = None,
    ) -> Candidate:
        """Improve a candidate along each dimension in turn, and return where that ends."""
        best = start
        for done, dimension in enumerate(schedule):
            if progress:
                progress(done / len(schedule))
            best = dimension.improve(best, self.score)
        return best


class Shortlist(NamedTuple):
    """Which of the scored candidates go on."""

    size: int | None = None  # at most
    margin: Margin = Margin(offset=math.inf)  # from the best score

    def pick(self, scores: Mapping[Candidate, float], among: Iterable[Candidate] | None = None) -> list[Candidate]:
        """Return the best candidates, best first."""
        ranked = sorted(scores if among is None else among, key=scores.__getitem__)[: self.size]
        return [candidate for candidate in ranked if scores[candidate] <= self.margin.threshold(scores[ranked[0]])]
