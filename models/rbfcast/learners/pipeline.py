"""The three stages that every forecast passes, in a backtest as in service: cleaner, forecaster and limits."""

from dataclasses import dataclass
from functools import cached_property

from rbfcast.core.arrays import Floats
from rbfcast.core.forecast_batch import ForecastBatch, Phases
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.limits import ForecastLimits
from rbfcast.preprocessing.calendar.cleaner import CalendarCleaner
from rbfcast.preprocessing.cleaning.history_cleaner import HistoryCleaner


@dataclass(frozen=True, eq=False, kw_only=True)
class Pipeline:
    """Cleans the history, forecasts from it, and limits the forecast, all in the user's units."""

    cleaner: HistoryCleaner
    forecaster: Forecaster
    limits: ForecastLimits

    @cached_property
    def memory(self) -> int:
        """How many past rows a forecast may read."""
        return self.forecaster.memory + self.cleaner.memory

    @property
    def uses_dates(self) -> bool:
        """Whether a forecast depends on where its past lies in time."""
        return self.forecaster.uses_dates or isinstance(self.cleaner, CalendarCleaner)

    def roll(self, batch: ForecastBatch) -> Floats:
        """Forecast from each past of the batch; shape (origins, steps, variables)."""
        batch = batch.recent(self.memory)
        paths = self.forecaster.roll(self.cleaner.clean(batch).shift_adjusted)
        return self.limits.clip(self.limits.limit_growth(paths, batch))

    def find_phases(self, batch: ForecastBatch) -> Phases:
        """Find where one past with no dates stands in each season, by its shape."""
        return self.forecaster.find_phases(self.cleaner.clean(batch.recent(self.memory)).shift_adjusted)
