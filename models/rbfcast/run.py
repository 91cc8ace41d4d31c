"""One roll of a model from one history, from which the forecast and its intervals are read."""

from dataclasses import dataclass

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.continuation import believed, scenario_for
from rbfcast.fitted import Fitted
from rbfcast.series.scenario import Scenario
from rbfcast.series.series import Series

_INTERVAL_ROOM = 3  # a bound may stray this many times as far from the values seen as a forecast may
_DOUBT = 2  # times as far as usual that an interval reaches toward a last reading which was not believed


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

    def sides(self, level: float) -> list[Floats]:
        sides, steps = [self.free.copy(), self.free.copy()], np.arange(1, self.scenario.steps + 1)
        for target, bands in enumerate(self.fitted.bands):
            real, path = self.believed.observed[:, target], self.free[0, :, target]
            unread = int(np.append(real[::-1], True).argmax())  # the forecast starts this much further back
            surprise = self.history.values[-1, target] - self.believed.values[-1, target]
            for side, bound, sign in zip(sides, bands.around(path, steps + unread, level), (-1, 1), strict=True):
                side[0, :, target] = bound
                if self.history.observed[-1, target] and sign * surprise > 0:
                    # A series that never varied has no interval to widen.
                    side[0, :, target] = path + (_DOUBT * (bound - path) if bands.rescale.scale[0] else surprise)
        return [self._shown(self.fitted.forecaster.inner.leave(side, self.scenario, _INTERVAL_ROOM)) for side in sides]

    def _shown(self, paths: Floats) -> Floats:
        return self.fitted.forecaster.leave(paths, self.scenario)[
            0, self.history.trailing :, : len(self.fitted.bands)
        ].copy()
