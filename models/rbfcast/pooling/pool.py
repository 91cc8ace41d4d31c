"""What a panel has learnt of one target, and what that makes of one series."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.networks.smoothing import COUNTS, ETS, THETA, reaches
from rbfcast.options import FitOptions
from rbfcast.pooling.decomposition import Decomposed, Frame, Habits, decompose
from rbfcast.pooling.network import PooledNetwork, states
from rbfcast.series.series import Series
from rbfcast.uncertainty.bands import Bands
from rbfcast.uncertainty.error_process import ErrorProcess

_COURSE = 24, 100  # steps that are worked out, at least and at most. Later ones go on as the last did
_ETS_SHARE = 0.55  # of the smoothing, beside Theta
_OWN_SPREAD = 10  # rows from which the size of a series' errors owes nothing to the panel's


class Votes(NamedTuple):
    """Of the rest of one series."""

    smoothed: Floats
    learnt: Floats  # beyond the network's leads, parallel to the smoothing
    spread: float  # the size of an error one step ahead
    gain: float  # the share of such an error that lasts

    @classmethod
    def of(cls, series: Decomposed, network: PooledNetwork | None, horizon: int) -> "Votes":
        rest, real, steps = series.rest, series.real, min(max(horizon, _COURSE[0]), _COURSE[1])
        family = COUNTS if series.counted else ETS
        chances, swept = family.fit(rest, real)
        smoothed = chances @ swept.level + reaches(family.settings, steps) @ (chances * swept.slope)
        if not series.counted:
            smoothed = _ETS_SHARE * smoothed + (1 - _ETS_SHARE) * THETA.forecast(rest, real, steps)
        learnt, (state, (step,)) = smoothed, states(rest, np.array([len(rest)]))
        if network and step > 1e-9 and not series.counted:
            apart = (own := rest[-1] + step * network(state)[0]) - smoothed[: len(own)]
            learnt = smoothed + apart.take(np.arange(steps), mode="clip")
        # The smoothing's errors cover the whole series, and the changes its recent part.
        missed = chances @ swept.near / max(real.sum() - 1, 1)
        spread = missed if series.counted else np.sqrt(missed * step)
        return cls(smoothed, learnt, float(spread * (spread > 1e-9)), float(chances @ family.settings[:2].sum(axis=0)))

    def blended(self, share: float) -> Floats:
        return self.smoothed + share * (self.learnt - self.smoothed)

    def spread_beside(self, usual: float, rows: int) -> float:
        return self.spread + max(1 - rows / _OWN_SPREAD, 0) * max(usual - self.spread, 0)


def widths(spread: float, gain: float, steps: int) -> Floats:
    """The size of a smoothing's error at each lead."""
    return np.asarray(spread * np.sqrt(1 + gain**2 * np.arange(steps)))


@dataclass(frozen=True, eq=False)
class Prospect:
    """All that a forecast needs of one target of one series."""

    frame: Frame
    course: Floats  # of the rest
    slope: float  # after that
    spread: float
    gain: float
    floored: bool
    aside: tuple[int, ...]

    def rest(self, steps: int) -> Floats:
        if steps <= len(self.course):
            return self.course[:steps]
        return np.append(self.course, self.course[-1] + self.slope * np.arange(1, steps - len(self.course) + 1))


@dataclass(frozen=True, eq=False)
class Pool:
    habits: Habits
    network: PooledNetwork | None
    share: float  # the network's, in a forecast
    spread: float  # a usual one
    bands: Bands  # of errors in units of their `widths`
    errors: ErrorProcess

    def prospect(self, series: Series, options: FitOptions, horizon: int) -> Prospect:
        """`series` has the one target, and then its inputs."""
        parts = decompose(series, self.habits, options)
        votes = Votes.of(parts, self.network, horizon)
        slope, spread = (
            float(votes.smoothed[-1] - votes.smoothed[-2]),
            votes.spread_beside(self.spread, len(parts.rest)),
        )
        return Prospect(parts.frame, votes.blended(self.share), slope, spread, votes.gain, parts.floored, parts.aside)
