"""A panel's forecasts from a server."""

from typing import Any

import pandas as pd
from pydantic_core import from_json

from rbfcast.core.errors import InputError
from rbfcast.core.options.questions import Questions
from rbfcast.forecasting.panels.forecast import PanelForecast
from rbfcast.forecasting.presentation.chart import PlotHistory
from rbfcast.reading.sources import NamedLists, Tabular, as_tabular
from rbfcast.reading.transport import as_file, lists_to_json
from rbfcast_service.client.connection import Connection


def panel_forecast(client: Connection, fields: dict[str, Any], history: Tabular | None, future: Any) -> PanelForecast:
    """Forecast a panel from new history or a plan. They go as files, which the server reads as at the fit."""
    tables = {"file": history, "future": as_tabular(future, None)}
    if future is not None and tables["future"] is None:
        raise InputError("the model has many series, so future must be a table with their ids", "missing_variable")
    files = {name: _file(table) for name, table in tables.items() if table is not None}
    answer = from_json(client.request("POST", "/predict", data=fields, files=files).content)
    return PanelForecast.from_dict(answer) if history is not None else with_plot_histories(client, answer, fields)


def has_sums(fields: dict[str, Any]) -> bool:
    """Return whether a request asks for sums, beside which a series' history would not be to scale."""
    return Questions.of(total=fields.get("total"), by=fields.get("by")).has_sums


def with_plot_histories(client: Connection, answer: dict[str, Any], fields: dict[str, Any]) -> PanelForecast:
    """Return the answer as a forecast that fetches a series' history when it is plotted."""
    if has_sums(fields):
        return PanelForecast.from_dict(answer)

    def plot_histories(item: str) -> list[PlotHistory]:
        past = client.request("GET", f"/models/{answer['model']}/series", params={"item": item}).json()
        shown = past.get("variables", [past])
        return [
            PlotHistory(variable["series"], past["timestamps"], past["trailing_gaps"], variable.get("name"), 2**31)
            for variable in shown
        ]

    return PanelForecast.from_dict(answer, plot_histories)


def _file(table: Tabular) -> bytes:
    if not isinstance(table, NamedLists):
        return as_file(table)
    plain = lists_to_json(table)
    return as_file(pd.DataFrame(plain.pop("series") | plain))
