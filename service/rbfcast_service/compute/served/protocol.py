"""What the handlers ask of a model, whether it has one series or many."""

from typing import Any, Protocol, TypeVar

from rbfcast.core.arrays import Integers
from rbfcast.core.reports.live_accuracy import LiveAccuracy, PanelLiveAccuracy
from rbfcast.core.reports.monitoring import Anomalies, Observed, TakenBack
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.core.reports.panel import PanelObserved
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.data import FittedPanel
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast_service.schemas.accuracy import AccuracyQuery
from rbfcast_service.schemas.feed import Cut, FeedUpdate, IdempotencyRecord
from rbfcast_service.schemas.models import PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery, TakeBackQuery

Readings = TypeVar("Readings")


class ServedModel(Protocol[Readings]):
    """A stored model with its observations. A query's `item` or `id` selects among a panel's series."""

    def forecast(self, query: PredictQuery, series: Any, timestamps: Any, future: Any) -> Forecast | PanelForecast:
        """Forecast from the last observation, or from the end of `series`."""

    def history(self, query: SeriesQuery) -> tuple[Series, Integers | None]:
        """Return a series with its observations, and the outliers that the fit removed."""

    def model(self, item: str | None) -> Model:
        """Return the model of a series. It need not have the series' observations."""

    def anomalies(self, query: AnomaliesQuery) -> Anomalies:
        """List a series' anomalies."""

    def live_accuracy(self, query: AccuracyQuery) -> LiveAccuracy | PanelLiveAccuracy:
        """Return the one-step errors on the observations."""

    def diagnostics(self, delay: int | None) -> dict[str, Any]:
        """Return the fields of `Diagnostics`."""

    def networks(self, item: str | None) -> list[ExportedNetwork]:
        """Return the networks of the model, or of one of its series."""

    def fitted(self) -> FittedModel | FittedPanel:
        """Return the model's data with the latest observations, as `update` in the library would have left it."""

    def read(self, series: Any, timestamps: Any) -> tuple[Readings, IdempotencyRecord]:
        """Read a request's readings, and return them with the record by which a retry is known."""

    def observe(self, readings: Readings) -> tuple[Observed | PanelObserved, FeedUpdate]:
        """Take readings. Return the answer, and what is to be written."""

    def observed_before(self, readings: Readings, earlier: IdempotencyRecord) -> Observed | PanelObserved:
        """Rebuild the answer to readings that were taken already."""

    def take_back(self, query: TakeBackQuery) -> tuple[TakenBack, Cut | None]:
        """Remove readings. Return the answer, and what is to be written, if anything."""

    def inherit(self, points: int) -> FeedUpdate:
        """Take the readings, up to `points`, that the predecessor of this refit was given meanwhile."""
