"""Where a backtest's forecasts start. This depends on a series' length, gaps and runs, and never on its values."""

from dataclasses import dataclass, replace

import numpy as np

from rbfcast.core.arrays import Flags, Integers, spread_evenly
from rbfcast.core.series import Series

WINDOWS = 48
FOLDS = 8
_FAR_STEPS = 200
_MOST_HELD = 2000  # rows, unless the horizon needs more: beyond this, errors are known well enough
_WANTED_HELD = 120  # rows; up to here, four horizons are held out even if that is over a quarter
_WHOLE_RUNS = (
    1 / 3,
    2 / 3,
)  # runs that are held out whole have at least this of the wanted rows, at most that of all


@dataclass(frozen=True, eq=False)
class Splits:
    """Windows of `horizon` steps in a series of `length` rows. Late ones may be cut short by its end."""

    origins: Integers  # the row of each window's first step, in order
    horizon: int
    length: int
    folds: int = FOLDS  # how often the learner is trained as the origin advances
    lead_in: int = 0  # held-out rows before the first origin, which start its run
    longest: int | None = None  # the most steps that the runs leave to a window

    @classmethod
    def of(cls, series: Series, horizon: int, least_training: int, least_past: int = 1) -> "Splits":
        """Plan the windows of a series. Of several runs the last are held out, whole unless they are very unequal.

        A window then starts at least `least_past` rows into its run.
        """
        if not series.joins:
            return cls.plan(series.scored, horizon, least_training)
        # Inputs may act from a run's first rows on, and what they drive can start from any history.
        is_driven = series.schema.predicted < len(series.schema.variables)
        past = least_past if is_driven else max(series.longest_state, least_past)
        scored = series.scored
        starts = np.flatnonzero(scored & (series.rows_into_run >= past))
        wanted = max(_rows_to_hold(len(starts), min(horizon, series.typical_run)), 1)
        joins = series.run_edges[1:-1]
        held = len(starts) - np.searchsorted(starts, joins)
        suits = (held >= _WHOLE_RUNS[0] * wanted) & (held <= _WHOLE_RUNS[1] * len(starts)) & (joins >= least_training)
        if suits.any():
            cut = int(joins[suits][np.abs(held[suits] - wanted).argmin()])
        else:
            cut = min(max(int(starts[-wanted]), least_training), int(starts[-1]))
        starts = starts[starts >= cut]
        starts = starts[scored[starts - 1]] if scored[starts - 1].any() else starts
        left = series.run_around(starts)[1] - starts
        starts = starts[left >= min(horizon, left.max()) // 3]
        origins = starts[spread_evenly(len(starts), WINDOWS)]
        longest = int((series.run_around(origins)[1] - origins).max())
        return cls(origins, min(horizon, longest), len(series), lead_in=int(origins[0]) - cut, longest=longest)

    @classmethod
    def plan(cls, scored: Flags, horizon: int, least_training: int) -> "Splits":
        """Hold out the last quarter of the `scored` rows, or up to half if the horizon needs it."""
        real, length = np.flatnonzero(scored), len(scored)
        held = _rows_to_hold(len(real), horizon)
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
        return int(self.origins[0]) - self.lead_in

    @property
    def held(self) -> int:
        return self.length - self.cut

    @property
    def reach(self) -> int:
        """The most steps that enough windows can show."""
        return min(self.held * 2 // 3, self.longest or self.held)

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
        return replace(self, origins=origins, horizon=min(horizon, self.longest or self.held))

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


def _rows_to_hold(rows: int, horizon: int) -> int:
    """Return a quarter of the rows, or up to half if the horizon needs it."""
    return min(max(min(rows // 4, _MOST_HELD), 2 * horizon, min(4 * horizon, _WANTED_HELD)), rows // 2)
