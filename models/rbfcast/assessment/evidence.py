"""What a test on rows that chose nothing gives a model."""

from dataclasses import dataclass

from rbfcast.arrays import Floats, Integers
from rbfcast.report import Accuracy
from rbfcast.uncertainty.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class Evidence:
    trust: list[Accuracy]  # of each target
    uncertainty: Uncertainty
    drawn_origins: Integers  # of a few recent windows that do not overlap
    drawn: Floats  # their forecasts; shape (windows, steps, targets)
