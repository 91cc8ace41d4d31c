"""One roll of a model from one history, from which the forecast and its intervals are read."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rbfcast.arrays import Floats, Integers
from rbfcast.continuation import believed, scenario_for, used_columns
from rbfcast.fitted import Fitted
from rbfcast.series.scenario import Scenario
from rbfcast.series.series import Series

_INTERVAL_ROOM = 3  # a bound may stray this many times as far from the values seen as a forecast may
_DOUBT = 2  # times as far as usual that an interval reaches toward a last reading which was not believed
_GUESS = 0.25  # of a target's range: the deviation that an input adds for each range that it goes beyond its own


@dataclass(frozen=True, eq=False)
class Run:
    fitted: Fitted
    history: Series
    believed: Series  # the end of the history as the model takes it
    scenario: Scenario
    free: Floats  # the path short of its bounds, since an interval lies around that and is then bounded too

    @classmethod
    def of(cls, fitted: Fitted, history: Series, inputs: Floats) -> "Run":
        """`inputs` has a row for each trailing gap and each step, even where it has no columns."""
        scenario = scenario_for(fitted, history, len(inputs))
        scenario.future[0, :, history.schema.predicted :] = inputs
        return cls(fitted, history, believed(fitted, history), scenario, fitted.forecaster.inner.roll(scenario))

    @property
    def horizon(self) -> int:
        return self.scenario.steps - self.history.trailing

    @property
    def forecast(self) -> Floats:
        """Shape (horizon, targets), as are the sides of an interval."""
        return self._shown(self.free)

    @property
    def unread(self) -> Integers:
        """The rows since each variable's last real value. A forecast starts that much further back."""
        observed = self.believed.observed
        return np.asarray(np.vstack([observed[::-1], np.ones(observed.shape[1], bool)]).argmax(axis=0))

    def sides(self, level: float) -> list[Floats]:
        sides, steps = [self.free.copy(), self.free.copy()], np.arange(1, self.scenario.steps + 1)
        used, restrained = used_columns(self.fitted), self.fitted.forecaster.inner
        guessed = _GUESS * ndtri(0.5 + level / 200) * restrained.beyond(self.scenario)[0][:, used].max(axis=1)
        helpers = [column for column in used if column >= len(self.fitted.bands)]
        for target, bands in enumerate(self.fitted.bands):
            path, late = self.free[0, :, target], int(self.unread[[target, *helpers]].max())
            surprise = self.history.values[-1, target] - self.believed.values[-1, target]
            for side, bound, sign in zip(sides, bands.around(path, steps + late, level), (-1, 1), strict=True):
                if self.history.observed[-1, target] and sign * surprise > 0:
                    # A series that never varied has no interval to widen.
                    bound = path + (_DOUBT * (bound - path) if bands.rescale.scale[0] else surprise)
                side[0, :, target] = bound + sign * guessed * bands.rescale.scale[0]
        return [self._shown(self.fitted.forecaster.inner.leave(side, self.scenario, _INTERVAL_ROOM)) for side in sides]

    def _shown(self, paths: Floats) -> Floats:
        return self.fitted.forecaster.leave(paths, self.scenario)[
            0, self.history.trailing :, : len(self.fitted.bands)
        ].copy()
