"""The bodies of the answers that take a model or a series to compute."""

from pydantic_core import from_json, to_json

from rbfcast.core.options import Limits
from rbfcast_service.compute.handlers.feeding import continued_series
from rbfcast_service.compute.handlers.stored import StoredModel
from rbfcast_service.compute.intake.forecasts import forecast_data
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.schemas.feed import FeedSlice
from rbfcast_service.schemas.models import Diagnostics, PredictQuery, SeriesQuery
from rbfcast_service.schemas.text import encodable


def forecast(
    stored: StoredModel,
    feed_slice: FeedSlice,
    query: PredictQuery,
    raw_request: RawRequest | None,
    as_table: bool,
    limits: Limits,
) -> bytes:
    model = stored.fed(feed_slice)
    series, timestamps, future = forecast_data(raw_request, limits)
    result = model.predict_within(limits, query.horizon, query.level, series, timestamps, future, query.paths)
    return result.to_csv().encode() if as_table else to_json({"model": stored.id, **result.to_dict()})


def diagnostics(stored: StoredModel, delay: int | None) -> bytes:
    from rbfcast.forecasting.presentation.views import model_view

    return to_json(Diagnostics.model_validate(encodable(model_view(stored.open().fitted, delay))), inf_nan_mode="null")


def networks(stored: StoredModel) -> bytes:
    return to_json({"model": stored.id, "networks": encodable(stored.open().networks)})


def model_file(stored: StoredModel, feed_slice: FeedSlice) -> bytes:
    """Return the model's file with the latest observations, as `Model.update` would have left it."""
    from rbfcast.forecasting.fitted import held_rows
    from rbfcast.forecasting.persistence.files import dump

    return dump(stored.fed(feed_slice, held_rows(stored.open().fitted.history)).fitted)


def backtest_table(result: bytes) -> bytes:
    from rbfcast.forecasting.backtesting.result import Backtest

    return Backtest(from_json(result)).to_csv().encode()


def backtest_workbook(result: bytes) -> bytes:
    from rbfcast.forecasting.backtesting.result import Backtest

    return Backtest(from_json(result)).to_xlsx()


def forecast_workbook(answer: bytes) -> bytes:
    """Turn the JSON answer of `/predict`, for one series or a panel, into an Excel workbook."""
    from rbfcast.forecasting.forecast import Forecast
    from rbfcast.forecasting.panels.forecast import PanelForecast

    fields = from_json(answer)
    result = PanelForecast.from_dict(fields) if "items" in fields else Forecast.from_dict(fields)
    return result.to_xlsx()


def series(file: bytes, model: bytes | None, query: SeriesQuery) -> bytes:
    """Return the view of a stored series. The model's file is needed only if its fit removed outliers."""
    from rbfcast.forecasting.persistence.files import load_fitted, load_series
    from rbfcast.forecasting.presentation.views import series_view

    return to_json(
        series_view(
            load_series(file), load_fitted(model).set_aside if model else None, query.start, query.end, query.points
        )
    )


def fed_series(
    stored: StoredModel, feed_slice: FeedSlice, training: bytes, end: int | None, query: SeriesQuery, limits: Limits
) -> bytes:
    """Return the view of the training series with the observations that followed it."""
    from rbfcast.forecasting.presentation.views import series_view

    whole = continued_series(stored, feed_slice, training, end, limits)
    return to_json(series_view(whole, stored.open().fitted.set_aside, query.start, query.end, query.points))
