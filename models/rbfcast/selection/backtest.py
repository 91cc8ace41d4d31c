"""The rolling-origin backtest: train on the past, forecast from many later origins, compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from rbfcast.arrays import Flags, Floats, Integers, spread_evenly
from rbfcast.committee import Committee, combine
from rbfcast.member import Member

_WINDOWS = 48
_FOLDS = 8


Progress = Callable[[float, str], None]
"""Told the fraction done and the stage."""


class Candidate(Protocol):
    """A way to train a member. Candidates are hashable, and equal ones train equal members."""

    @property
    def dynamic(self) -> bool:
        """Whether it models the series as a deterministic system.

        Such candidates move in lockstep, and are trained once in a backtest: they are costly, and the law
        that they learn does not age. The others are trained again as the origin advances.
        """

    def train(self, values: Floats, observed: Flags) -> Member: ...


@dataclass(frozen=True, eq=False)
class Backtest:
    values: Floats
    observed: Flags
    origins: Integers  # where each window's first step lies, in order
    horizon: int
    _members: dict[tuple[Candidate, int], Member] = field(default_factory=dict)
    _forecasts: dict[tuple[Candidate, ...], Floats] = field(default_factory=dict)

    @classmethod
    def plan(cls, values: Floats, observed: Flags, horizon: int, least_training: int) -> "Backtest":
        """Hold out the last quarter, or up to half if the horizon needs it. Late windows may be cut short."""
        real = np.flatnonzero(observed)
        held = min(max(min(len(real) // 4, 2000), 2 * horizon, min(4 * horizon, 120)), len(real) // 2)
        cut = max(int(real[-held]), least_training)
        # An origin follows a real value, since a filled one was interpolated from what comes after it.
        starts = real[(real >= cut - 1) & (real < len(values) - 1)] + 1
        starts = starts if len(starts) else real[-1:]
        horizon = min(horizon, len(values) - int(starts[0]))
        starts = starts[: max(np.searchsorted(starts, len(values) - horizon // 3), 1)]
        starts = starts[observed[starts]] if observed[starts].any() else starts
        return cls(values, observed, starts[spread_evenly(len(starts), _WINDOWS)], horizon)

    @property
    def cut(self) -> int:
        """Every candidate can train on at least the values before this."""
        return int(self.origins[0])

    @property
    def held(self) -> int:
        return len(self.values) - self.cut

    def resized(self, horizon: int, windows: int = _WINDOWS) -> "Backtest":
        """A backtest of another size that shares this one's trained members."""
        origins = self.origins[np.unique(np.linspace(0, len(self.origins) - 1, windows).astype(int))]
        return replace(self, origins=origins, horizon=min(horizon, self.held), _forecasts={})

    def recent(self, count: int) -> "Backtest":
        """The same windows, on the last `count` observed values only."""
        if (start := int(np.flatnonzero(self.observed)[-count:][0])) == 0:
            return self
        return Backtest(self.values[start:], self.observed[start:], self.origins - start, self.horizon)

    def separate_windows(self, length: int) -> list[int]:
        """The first window, and each that starts after the last one kept has gone `length` steps."""
        kept = [0]
        for window, origin in enumerate(self.origins):
            if origin >= self.origins[kept[-1]] + length:
                kept.append(window)
        return kept

    @cached_property
    def truth(self) -> Floats:
        """Shape (windows, horizon); NaN where a value was filled or lies beyond the end."""
        real = np.append(np.where(self.observed, self.values, np.nan)[self.cut :], np.full(self.horizon, np.nan))
        return real.take(np.add.outer(self.origins - self.cut, np.arange(self.horizon)))

    def member(self, candidate: Candidate, cut: int | None = None) -> Member:
        key = candidate, cut or self.cut
        if key not in self._members:
            self._members[key] = candidate.train(self.values[: key[1]], self.observed[: key[1]])
        return self._members[key]

    def forecasts(self, candidates: Sequence[Candidate]) -> Floats:
        """What the committee of these candidates forecast in each window."""
        dynamic = all(candidate.dynamic for candidate in candidates)
        if not dynamic and len(candidates) > 1:
            return combine([self.forecasts([candidate]) for candidate in candidates])
        key = tuple(candidates)
        if key not in self._forecasts:
            parts = []
            for origins in np.array_split(self.origins, 1 if dynamic else min(_FOLDS, len(self.origins))):
                committee = Committee(tuple(self.member(one, int(origins[0])) for one in candidates))
                parts.append(committee.forecast(self.values, self.observed, origins, self.horizon))
            self._forecasts[key] = np.concatenate(parts)
        return self._forecasts[key]

    def errors(self, *candidates: Candidate) -> Floats:
        return self.forecasts(candidates) - self.truth


@dataclass(frozen=True, eq=False)
class Choice:
    """The chosen candidates, and the committee that they make on the whole series."""

    candidates: tuple[Candidate, ...]
    committee: Committee


def divergence(errors: Floats, lost: float = np.inf) -> float:
    """The mean log of the worst error so far: it rewards staying close for long, on every scale of error.

    An error above `lost` counts as that, so that a vague network does not win by what follows the loss.
    """
    worst = np.fmax.accumulate(np.abs(errors), axis=1)[~np.isnan(errors)]
    return float(np.log(worst.clip(max=lost) + 1e-15).mean())


def mean_error(errors: Floats) -> float:
    """The mean absolute error, with recent windows counting more."""
    known = ~np.isnan(errors)
    weights = known / known.sum(axis=1, keepdims=True).clip(1) * np.exp(np.linspace(-1.5, 0, len(errors)))[:, None]
    return float(np.average(np.abs(np.nan_to_num(errors)), weights=weights))
