"""Looking inside a nest of forecasters."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.forecasters.base import Forecaster, Wrapper
from rbfcast.forecasters.bounded import Bounded
from rbfcast.forecasters.committee import Committee
from rbfcast.forecasters.dynamics import Dynamics, Law
from rbfcast.forecasters.selected import Selected
from rbfcast.forecasters.transformed import Transformed
from rbfcast.forecasters.wary import Wary
from rbfcast.series.scenario import Scenario
from rbfcast.series.series import Series

_probes: WeakKeyDictionary[Bounded, Forecaster] = WeakKeyDictionary()


def guard_of(served: Bounded) -> Wary | None:
    """The part that screens a past, which a model of format 1 lacks."""
    return inner if isinstance(inner := served.inner.inner, Wary) else None


def unguarded(served: Bounded) -> Forecaster:
    """What forecasts, inside the parts that screen its past and bound its paths."""
    return (guard_of(served) or served.inner).inner


def probe_of(served: Bounded) -> Forecaster:
    """With any dynamics cut to their best law and no filter, which makes it quick to start from many pasts."""
    if served not in _probes:
        _probes[served] = _lightened(unguarded(served))
    return _probes[served]


def _lightened(forecaster: Forecaster) -> Forecaster:
    if isinstance(forecaster, Dynamics):
        return Dynamics((Law(forecaster.laws[0].predictor),), forecaster.corridor)
    if isinstance(forecaster, Committee):
        return replace(forecaster, members=tuple(map(_lightened, forecaster.members)))
    return replace(forecaster, inner=_lightened(forecaster.inner)) if isinstance(forecaster, Wrapper) else forecaster


@dataclass(frozen=True, eq=False)
class System:
    """Dynamics that no input drives, and the changes of scale and of columns around them, outermost first."""

    dynamics: Dynamics
    around: tuple[Transformed | Selected, ...]

    @classmethod
    def within(cls, forecaster: Forecaster) -> "System | None":
        around = []
        while not isinstance(forecaster, Dynamics):
            if isinstance(forecaster, Transformed | Selected):
                around.append(forecaster)
                forecaster = forecaster.inner
            elif isinstance(forecaster, Committee) and len(forecaster.members) == 1:
                forecaster = forecaster.members[0]
            else:
                return None
        predictor = forecaster.laws[0].predictor
        return cls(forecaster, tuple(around)) if predictor.predicted == len(predictor.offset) else None

    def view(self, series: Series) -> Series:
        """As the dynamics see it."""
        for part in self.around:
            if isinstance(part, Selected):
                series = series.select(tuple(part.columns.tolist()))
            else:
                series = series.mapped(part.transform.forward)
        return series

    def enter(self, scenario: Scenario) -> Scenario:
        for part in self.around:
            scenario = part.enter(scenario)
        return scenario

    def leave(self, paths: Floats, variables: int) -> Floats:
        """Back in the user's units, with as many columns as the series has. Those of the targets are filled."""
        for part in self.around[::-1]:
            if isinstance(part, Selected):
                own, paths = paths, np.zeros((*paths.shape[:-1], variables))
                paths[..., part.columns] = own
            else:
                paths = part.transform.inverse(paths)
        return paths
