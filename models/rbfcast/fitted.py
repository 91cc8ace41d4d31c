"""All that a fit leaves behind."""

from dataclasses import dataclass

from rbfcast.arrays import Floats, Integers
from rbfcast.forecasters.bounded import Bounded
from rbfcast.report import InputReport, Report
from rbfcast.series.series import Series
from rbfcast.uncertainty.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False, kw_only=True)
class Fitted:
    """The data of a model, which is what is stored and what is drawn."""

    forecaster: Bounded
    uncertainty: Uncertainty
    history: Series  # the end of the training series
    input: InputReport  # of the whole of it
    set_aside: Integers  # the position and the column of each reading that was taken for a fault
    window_starts: Integers  # a few of the backtest's windows, to draw
    window_forecasts: Floats  # (windows, steps, targets)
    horizon: int
    report: Report
