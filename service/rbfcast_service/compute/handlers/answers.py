"""The bodies of the answers that take a model or a series to compute."""

from typing import Literal

from pydantic_core import from_json, to_json

from rbfcast.core.collector import paused_gc
from rbfcast_service.compute.intake.forecasts import forecast_data
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.models import Diagnostics, PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery
from rbfcast_service.schemas.panels import PAGE_VALUES, ItemsQuery
from rbfcast_service.schemas.text import encodable

Format = Literal["json", "csv", "xlsx"]


@paused_gc()  # The objects of a large panel are all freed at the end, before any collection has swept them.
def forecast(stored: StoredModel, query: PredictQuery, raw_request: RawRequest | None, format: Format) -> bytes:
    result = stored.served().forecast(query, *forecast_data(raw_request, stored.limits))
    if format == "xlsx":
        return result.to_xlsx()
    return result.to_csv().encode() if format == "csv" else to_json({"model": stored.id, **result.to_dict()})


def series(stored: StoredModel, query: SeriesQuery, has_outliers: bool) -> bytes:
    from rbfcast.forecasting.presentation.views import series_view
    from rbfcast.forecasting.study.smoothing import smoothed

    if stored.is_panel or stored.feed.journal or has_outliers or query.smoothed:
        history, outliers = stored.served().history(query)
    else:  # The model has nothing to add, and its fit need not even have ended.
        history, outliers = stored.training_series(), None
    estimates = None
    if query.smoothed:
        estimates = smoothed(stored.served().model(query.item).fitted, history, query.start, query.end)
    return to_json(series_view(history, outliers, query.start, query.end, query.points, estimates))


def dynamics(stored: StoredModel, item: str | None) -> bytes:
    return to_json({"model": stored.id, **stored.served().model(item).dynamics()})


def anomalies(stored: StoredModel, query: AnomaliesQuery, replaced_by: str | None) -> bytes:
    return to_json({"model": stored.id, "replaced_by": replaced_by, **stored.served().anomalies(query)})


def items(stored: StoredModel, query: ItemsQuery) -> bytes:
    from rbfcast.forecasting.presentation.views import series_view
    from rbfcast_service.compute.served.panel import ServedPanel

    panel = ServedPanel(stored)
    found, total = panel.items(query.search, query.after, query.after + query.limit)
    page = []
    values = 0
    for item in found:
        page.append(dict(item))
        if query.history and item["points"]:
            series, outliers = panel.history(SeriesQuery(item=item["id"]))
            page[-1]["history"] = series_view(series, outliers)
            values += series.values.size
        if values >= PAGE_VALUES:
            break
    end = query.after + len(page)
    return to_json({"items": page, "total": total, "next": end if end < total else None})


def diagnostics(stored: StoredModel, delay: int | None) -> bytes:
    return to_json(Diagnostics.model_validate(encodable(stored.served().diagnostics(delay))), inf_nan_mode="null")


def networks(stored: StoredModel, item: str | None) -> bytes:
    return to_json({"model": stored.id, "networks": encodable(stored.served().networks(item))})


def model_file(stored: StoredModel) -> bytes:
    from rbfcast.forecasting.persistence.files import dump

    return dump(stored.served().fitted())


def backtest_table(result: bytes) -> bytes:
    from rbfcast.forecasting.backtesting.result import Backtest

    return Backtest(from_json(result)).to_csv().encode()


def backtest_workbook(result: bytes) -> bytes:
    from rbfcast.forecasting.backtesting.result import Backtest

    return Backtest(from_json(result)).to_xlsx()
