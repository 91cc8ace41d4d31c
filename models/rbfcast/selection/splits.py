"""Where a backtest's forecasts start. This depends on a series' length and gaps, and never on its values."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Integers, spread_evenly

WINDOWS = 48
FOLDS = 8
_FAR_STEPS = 200
_MOST_HELD = 2000  # rows, unless the horizon needs more: beyond this, errors are known well enough
_WANTED_HELD = 120  # rows; up to here, four horizons are held out even if that is over a quarter


@dataclass(frozen=True, eq=False)
class Splits:
    """Windows of `horizon` steps in a series of `length` rows. Late ones may be cut short by its end."""

    origins: Integers  # the row of each window's first step, in order
    horizon: int
    length: int
    folds: int = FOLDS  # how often the learner is trained as the origin advances

    @classmethod
    def plan(cls, scored: Flags, horizon: int, least_training: int) -> "Splits":
        """Hold out the last quarter of the `scored` rows, or up to half if the horizon needs it."""
        real, length = np.flatnonzero(scored), len(scored)
        held = min(max(min(len(real) // 4, _MOST_HELD), 2 * horizon, min(4 * horizon, _WANTED_HELD)), len(real) // 2)
        cut = max(int(real[-held]), least_training)
        # An origin follows a real value, as a user's forecast does.
        starts = real[(real >= cut - 1) & (real < length - 1)] + 1
        starts = starts if len(starts) else real[-1:]
        horizon = min(horizon, length - int(starts[0]))
        starts = starts[: max(np.searchsorted(starts, length - horizon // 3), 1)]
        starts = starts[scored[starts]] if scored[starts].any() else starts
        return cls(starts[spread_evenly(len(starts), WINDOWS)], horizon, length)

    @property
    def cut(self) -> int:
        """No row before this is scored."""
        return int(self.origins[0])

    @property
    def held(self) -> int:
        return self.length - self.cut

    @property
    def reach(self) -> int:
        """The most steps that enough windows can show."""
        return self.held * 2 // 3

    @property
    def far_horizon(self) -> int:
        """The steps at which errors are measured, since a forecast may be asked to go past the horizon."""
        return max(self.horizon, min(self.reach, _FAR_STEPS))

    @property
    def rows(self) -> Integers:
        """The row of each step of each window."""
        return self.origins[:, None] + np.arange(self.horizon)

    def resized(self, horizon: int, windows: int = WINDOWS) -> "Splits":
        origins = self.origins[np.unique(np.linspace(0, len(self.origins) - 1, windows).astype(int))]
        return replace(self, origins=origins, horizon=min(horizon, self.held))

    def by_fold(self) -> list[Integers]:
        """The origins in groups. Each group's forecasts come from training on the rows before its first."""
        return np.array_split(self.origins, min(self.folds, len(self.origins)))

    def separate_windows(self, length: int) -> list[int]:
        """The first window, and each that starts after the last one kept has gone `length` steps."""
        kept = [0]
        for window, origin in enumerate(self.origins):
            if origin >= self.origins[kept[-1]] + length:
                kept.append(window)
        return kept
