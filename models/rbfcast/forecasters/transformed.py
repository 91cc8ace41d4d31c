"""A forecaster that works on another scale."""

from dataclasses import dataclass

from rbfcast.arrays import Floats
from rbfcast.forecasters.base import Wrapper
from rbfcast.report import NetworkReport
from rbfcast.series.scenario import Scenario
from rbfcast.series.transforms import Power, Transform


@dataclass(frozen=True, eq=False)
class Transformed(Wrapper):
    transform: Transform

    def enter(self, scenario: Scenario) -> Scenario:
        return scenario.mapped(self.transform.forward)

    def leave(self, paths: Floats, scenario: Scenario) -> Floats:
        return self.transform.inverse(paths)

    def describe(self) -> list[NetworkReport]:
        if isinstance(self.transform, Power):
            return [network | {"transform": self.transform.name} for network in self.inner.describe()]
        return self.inner.describe()
