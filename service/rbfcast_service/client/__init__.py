"""A client for the HTTP API, whose models and forecasts work like the library's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from io import IOBase
from typing import Any, Unpack
from urllib.parse import quote

from pydantic_core import from_json

from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.core.options import (
    FitOptions,
    Limits,
    ReadOptions,
    checked_horizon,
    checked_levels,
    checked_paths,
    parse_options,
)
from rbfcast.core.options.backtesting import parse_backtest_options
from rbfcast.core.options.questions import QuestionKeywords, Questions
from rbfcast.core.schema import Schema
from rbfcast.forecasting.forecast import Forecast
from rbfcast.forecasting.future_inputs import FutureInputs
from rbfcast.forecasting.presentation.chart import DRAWN_HISTORY, PlotHistory, plot_histories, useful_steps
from rbfcast.reading.history import history_readings, read_like
from rbfcast.reading.ids import id_texts
from rbfcast.reading.plans import read_plan
from rbfcast.reading.run_lists import series_or_runs
from rbfcast.reading.sources import Tabular, as_tabular
from rbfcast.reading.transport import plan_to_json, readings_to_json, values_to_json
from rbfcast_service.client.backtests import RemoteBacktest
from rbfcast_service.client.connection import Connection, Progress, ServerError
from rbfcast_service.client.models import RemoteModel
from rbfcast_service.client.panels import has_sums, panel_forecast, with_plot_histories
from rbfcast_service.schemas.backtests import BacktestJob, BacktestRecord
from rbfcast_service.schemas.models import ModelRecord

__all__ = ["Client", "RemoteBacktest", "RemoteModel", "ServerError"]


class Client(Connection):
    """A client of an rbfcast server.

    `url` and `key` default to RBFCAST_SERVER and RBFCAST_API_KEY. A request that meets an outage or a full queue is
    sent again for up to `patience` seconds.
    """

    def fit(
        self,
        series: Any = None,
        *,
        timestamps: Any = None,
        runs: Sequence[Any] | None = None,
        name: str | None = None,
        keep: int | None = None,
        wait: bool = True,
        progress: Progress | None = None,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> RemoteModel:
        """Fit a model on the server, like `rbfcast.fit`. With `wait=False`, return as soon as it is queued."""
        series, options = series_or_runs(series, timestamps, runs, options)
        fit_options, read_options = parse_options(options)
        fields = _fields(fit_options, read_options, name) | ({} if keep is None else {"keep": keep})
        response = self.submit("/fit", series, timestamps, fields, idempotency_key)
        model = RemoteModel(self, ModelRecord.model_validate_json(response.content))
        return model.wait(progress) if wait else model

    def backtest(
        self,
        series: Any = None,
        *,
        timestamps: Any = None,
        runs: Sequence[Any] | None = None,
        name: str | None = None,
        wait: bool = True,
        progress: Progress | None = None,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> RemoteBacktest:
        """Backtest on the server, like `rbfcast.backtest`. With `wait=False`, return as soon as it is queued."""
        series, options = series_or_runs(series, timestamps, runs, options)
        backtest_options, fit_options, read_options = parse_backtest_options(options)
        fields = _fields(fit_options, read_options, name) | backtest_options.given()
        response = self.submit("/backtests", series, timestamps, fields, idempotency_key)
        backtest = RemoteBacktest(self, BacktestRecord.model_validate_json(response.content))
        return backtest.wait(progress) if wait else backtest

    def stored_backtest(self, backtest_id: str, wait: float = 0) -> RemoteBacktest:
        """Return the backtest with this id, after waiting up to `wait` seconds for it to end."""
        return RemoteBacktest.fetched(self, backtest_id, wait)

    def backtests(self) -> Iterator[RemoteBacktest]:
        """Iterate over the stored backtests, newest first. Each result is fetched when it is first used."""
        return (RemoteBacktest(self, BacktestJob.model_validate(item)) for item in self.listed("/backtests"))

    def model(self, reference: str, wait: float = 0) -> RemoteModel:
        """Return the model with this id, or the newest succeeded fit of this name."""
        response = self.request("GET", f"/models/{quote(reference, safe='')}", params={"wait": wait})
        return RemoteModel(self, ModelRecord.model_validate_json(response.content))

    def models(
        self, *, name: str | None = None, status: str | None = None, search: str | None = None
    ) -> Iterator[RemoteModel]:
        """Iterate over the stored models that match what is given, newest first."""
        items = self.listed("/models", name=name, status=status, search=search)
        return (RemoteModel(self, ModelRecord.model_validate(item)) for item in items)

    def anomalies(
        self, *, model: str | None = None, since: datetime | str | None = None, after: int | None = None
    ) -> Iterator[dict[str, Any]]:
        """Iterate over the anomalies of all models and their series, in the order in which they were raised.

        Args:
            model: Only those of this id or name, and of its refits.
            since: Only those raised from this time on. With no zone it is in UTC.
            after: The `number` of the last one seen. None that was raised since is missed.
        """
        moment = since.isoformat() if isinstance(since, datetime) else since
        return self.listed("/anomalies", model=model, since=moment, after=None if after is None else str(after))

    def predict(
        self,
        model: str,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        series: Any = None,
        timestamps: Any = None,
        future: Any = None,
        paths: int = 0,
        id: Any = None,
        **questions: Unpack[QuestionKeywords],
    ) -> Any:
        """Forecast with the model that has this id or name, like `Model.predict` or `Panel.predict`."""
        fields: dict[str, Any] = {"model": model, "level": checked_levels(level), "paths": checked_paths(paths)}
        asked = Questions.of(**questions)
        fields |= asked.given()
        if horizon is not None:
            fields["horizon"] = checked_horizon(horizon)
        if id is not None:
            fields["id"] = id_texts(id)
        if (table := as_tabular(series, timestamps)) is None and (series is not None or timestamps is not None):
            fields |= values_to_json(series, timestamps)
        if isinstance(future, IOBase):  # It can be read only once, and a workbook needs it again.
            future = as_tabular(future, None)
        forecast, model_id = self._forecast(fields, table, future)
        if not (means := asked.for_means()):
            return forecast
        same = {name: value for name, value in fields.items() if name not in asked.given()}
        same |= {"model": model_id, "level": [], "paths": 0, **means.given()}
        return replace(forecast, as_means=lambda: self._forecast(same, table, future)[0])

    def _forecast(self, fields: dict[str, Any], table: Tabular | None, future: Any) -> tuple[Any, str]:
        """Return the answer to these fields of `/predict` with any new history and plan, and the model's id."""
        notices: tuple[Notice, ...] = ()
        if table is not None or future is not None:
            if (stored := self.model(fields["model"])).record.is_panel:
                panel = panel_forecast(self, fields | {"model": stored.id}, table, future)
                return replace(panel, summary=stored.summary), stored.id
            table_fields, notices = _tables_as_fields(stored.schema, table, future)
            fields = fields | {"model": stored.id, **table_fields}
        answer = from_json(self._send_json("/predict", fields, {}).content)

        def summary() -> list[tuple[str, str]]:
            return self.model(answer["model"]).summary()

        def histories() -> list[PlotHistory]:
            return [] if has_sums(fields) else self._plot_histories(self.model(answer["model"]), fields)

        if "items" in answer:
            return replace(with_plot_histories(self, answer, fields), summary=summary), answer["model"]
        forecast = Forecast.from_dict(answer, histories)
        return replace(forecast, warnings=(*forecast.warnings, *notices), summary=summary), answer["model"]

    def listed(self, path: str, **filters: str | None) -> Iterator[dict[str, Any]]:
        """Yield the items of a paged list, fetching each page when it is reached."""
        query: dict[str, int | str] = {"limit": 100, **{key: text for key, text in filters.items() if text is not None}}
        while True:
            page = from_json(self.request("GET", path, params=query).content)
            yield from page["items"]
            if page["next"] is None:
                return
            query["after"] = page["next"]

    def _plot_histories(self, model: RemoteModel, sent: dict[str, Any]) -> list[PlotHistory]:
        schema = model.schema
        if "series" in sent:
            try:
                history = read_like(schema, None, sent["series"], sent.get("timestamps"), Limits())
            except InputError:  # A row or two may be readable only by the model's calendar, which the server has.
                return []
            plan = read_plan(schema, sent["future"], Limits()) if "future" in sent else None
            return plot_histories(FutureInputs.of(history, plan, is_new=True).history, model.report)
        start = max(model.points - DRAWN_HISTORY, 0)
        past = self.request("GET", f"/models/{model.id}/series", params={"start": start}).json()
        skipped = max(past.get("runs", [0])[-1] - start, 0)  # A forecast continues the last run.
        shown = zip(
            past.get("variables", [past]), schema.sources, useful_steps(model.report, schema.targets), strict=False
        )
        return [
            PlotHistory(variable["series"][skipped:], past["timestamps"], past["trailing_gaps"], source.name, useful)
            for variable, source, useful in shown
        ]


def _fields(fit_options: FitOptions, read_options: ReadOptions, name: str | None) -> dict[str, Any]:
    reading = read_options.model_dump(mode="json", exclude_none=True)
    return fit_options.given() | reading | ({"name": name} if name else {})


def _tables_as_fields(schema: Schema, table: Tabular | None, future: Any) -> tuple[dict[str, Any], tuple[Notice, ...]]:
    """Return a history and a plan as JSON fields, with the notices of their repairs.

    `POST /predict` takes no tables, so their values and times are picked here, as at the model's fit.
    """
    fields: dict[str, Any] = {}
    notices: list[Notice] = []
    if table is not None:
        readings = history_readings(schema, table, Limits())
        fields |= readings_to_json(readings, schema)
        notices += [*readings.repairs, *(readings.stamps.repairs if readings.stamps else ())]
    if future is not None:
        plan = read_plan(schema, future, Limits())
        fields["future"] = plan_to_json(plan, schema)
        notices += plan.repairs
    return fields, tuple(notices)
