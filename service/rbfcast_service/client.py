"""A client for the HTTP API, whose models and forecasts work like the library's."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote
from uuid import uuid4

import httpx
import tenacity

from rbfcast.errors import FitError, InputError, RbfcastError
from rbfcast.forecast import Forecast
from rbfcast.notices import Notice
from rbfcast.options import Limits, checked_horizon, checked_levels, parse_options
from rbfcast.planning import Outlook
from rbfcast.presentation.chart import DRAWN_HISTORY, Backdrop, backdrops, useful_steps
from rbfcast.presentation.summary import Described, summarize
from rbfcast.reading.history import read_like, readings_like
from rbfcast.reading.plans import read_plan
from rbfcast.reading.sources import Lists, Tabular, tabular
from rbfcast.reading.transport import as_file, plain_lists, plain_plan, plain_readings, plain_values
from rbfcast.report import InputReport, Report
from rbfcast.series.schema import Schema, Source
from rbfcast_service.schemas import UNFINISHED, ModelPage, ModelRecord

Progress = Callable[[float, str], None]

_TRANSIENT = (502, 503, 504)


class ServerError(RbfcastError):
    """The server could not be reached, or refused for a reason other than the input."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message, code)
        self.status = status


class Client:
    """`url` and `key` default to RBFCAST_SERVER and RBFCAST_API_KEY.

    A request that meets an outage or a full queue is sent again for up to `patience` seconds.
    """

    def __init__(self, url: str | None = None, key: str | None = None, *, patience: float = 60) -> None:
        url = url or os.environ.get("RBFCAST_SERVER") or "http://127.0.0.1:8000"
        key = key or os.environ.get("RBFCAST_API_KEY")
        try:
            headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers=headers,
                timeout=httpx.Timeout(120, connect=10),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"the server's URL is not valid: {error}", "invalid_option") from None
        self._patience = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._address!r})"

    def close(self) -> None:
        self._http.close()

    def fit(
        self,
        series: Any,
        *,
        timestamps: Any = None,
        name: str | None = None,
        wait: bool = True,
        progress: Progress | None = None,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> "RemoteModel":
        """Like `rbfcast.fit`. With `wait=False` it returns as soon as the fit is queued."""
        fit_options, read_options = parse_options(options)
        fields = (
            fit_options.given()
            | read_options.model_dump(mode="json", exclude_none=True)
            | ({"name": name} if name else {})
        )
        headers = {"Idempotency-Key": idempotency_key or uuid4().hex}
        if (table := tabular(series, timestamps)) is None:
            response = self._send_json("/fit", plain_values(series, timestamps) | fields, headers)
        elif isinstance(table, Lists):
            response = self._send_json("/fit", plain_lists(table) | fields, headers)
        else:
            query = {key: "[]" if value == [] else value for key, value in fields.items()}
            response = self.request("POST", "/fit", content=as_file(table), params=query, headers=headers)
        model = RemoteModel(self, ModelRecord.model_validate_json(response.content))
        return model.wait(progress) if wait else model

    def model(self, reference: str, wait: float = 0) -> "RemoteModel":
        """By id, or by name for its newest succeeded fit."""
        response = self.request("GET", f"/models/{quote(reference, safe='')}", params={"wait": wait})
        return RemoteModel(self, ModelRecord.model_validate_json(response.content))

    def models(self) -> Iterator["RemoteModel"]:
        """Newest first."""
        query: dict[str, int] = {"limit": 100}
        while True:
            page = ModelPage.model_validate_json(self.request("GET", "/models", params=query).content)
            yield from (RemoteModel(self, record) for record in page.items)
            if page.next is None:
                return
            query["after"] = page.next

    def predict(
        self,
        model: str,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        series: Any = None,
        timestamps: Any = None,
        future: Any = None,
    ) -> Forecast:
        """Like `Model.predict`, for the model with this id or name."""
        fields: dict[str, Any] = {"model": model, "level": checked_levels(level)}
        if horizon is not None:
            fields["horizon"] = checked_horizon(horizon)
        notices: tuple[Notice, ...] = ()
        if (table := tabular(series, timestamps)) is None and (series is not None or timestamps is not None):
            fields |= plain_values(series, timestamps)
        if table is not None or future is not None:
            stored = self.model(model)
            picked, notices = _picked(stored.schema, table, future)
            fields |= {"model": stored.id, **picked}
        answer = self._send_json("/predict", fields, {}).json()
        forecast = Forecast.from_dict(answer, lambda: self._backdrops(self.model(answer["model"]), fields))
        return replace(forecast, warnings=(*forecast.warnings, *notices))

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Every request may be repeated: the only one that creates anything carries an idempotency key."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_transient),
            wait=_pause,
            stop=tenacity.stop_before_delay(self._patience),
            reraise=True,
        )

        def send() -> httpx.Response:
            response = self._http.request(method, path, **arguments)
            gone = method == "DELETE" and response.status_code == 404 and retrying.statistics["attempt_number"] > 1
            return response if gone else response.raise_for_status()

        try:
            return retrying(send)
        except httpx.HTTPStatusError as error:
            raise _refusal(error.response) from None
        except httpx.TransportError as error:
            raise ServerError(f"cannot reach {self._address}: {error or type(error).__name__}", "unreachable") from None

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(username=None, password=None)).rstrip("/")

    def _send_json(self, path: str, body: dict[str, Any], headers: dict[str, str]) -> httpx.Response:
        return self.request(
            "POST", path, content=json.dumps(body), headers=headers | {"Content-Type": "application/json"}
        )

    def _backdrops(self, model: "RemoteModel", sent: dict[str, Any]) -> list[Backdrop]:
        schema = model.schema
        if "series" in sent:
            try:
                history = read_like(schema, None, sent["series"], sent.get("timestamps"), Limits())
            except InputError:  # A row or two may be readable only by the model's calendar, which the server has.
                return []
            plan = read_plan(schema, sent["future"], Limits()) if "future" in sent else None
            return backdrops(Outlook.of(history, plan, is_new=True).history, model.report)
        start = max(model.input["points"] - DRAWN_HISTORY, 0)
        past = self.request("GET", f"/models/{model.id}/series", params={"start": start}).json()
        shown = zip(
            past.get("variables", [past]), schema.sources, useful_steps(model.report, schema.targets), strict=False
        )
        return [
            Backdrop(one["series"], past["timestamps"], past["trailing_gaps"], source.name, useful)
            for one, source, useful in shown
        ]


def _picked(schema: Schema, table: Tabular | None, future: Any) -> tuple[dict[str, Any], tuple[Notice, ...]]:
    """`POST /predict` takes no tables, so their values and times are picked here, as at the model's fit."""
    fields, notices = dict[str, Any](), list[Notice]()
    if table is not None:
        readings = readings_like(schema, table, Limits())
        fields |= plain_readings(readings, schema)
        notices += [*readings.repairs, *(readings.stamps.repairs if readings.stamps else ())]
    if future is not None:
        plan = read_plan(schema, future, Limits())
        fields["future"] = plain_plan(plan, schema)
        notices += plan.repairs
    return fields, tuple(notices)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in _TRANSIENT
    hopeless = isinstance(error, httpx.UnsupportedProtocol | httpx.LocalProtocolError)
    return isinstance(error, httpx.TransportError) and not hopeless


def _pause(state: tenacity.RetryCallState) -> float:
    """Longer each time, and at least what the server asks for."""
    error = state.outcome and state.outcome.exception()
    asked = error.response.headers.get("Retry-After", "") if isinstance(error, httpx.HTTPStatusError) else ""
    return max(tenacity.wait_exponential(0.25, 5)(state), int(asked) if asked.isdecimal() else 0)


def _refusal(response: httpx.Response) -> RbfcastError:
    if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
        return ServerError(
            f"the server answered {response.status_code} {response.reason_phrase}", "http_error", response.status_code
        )
    problem = response.json()
    if response.status_code == 422:
        return InputError(problem["detail"], problem["code"], problem.get("choices"))
    return ServerError(problem["detail"], problem["code"], response.status_code)


@dataclass(frozen=True, repr=False)
class RemoteModel(Described):
    """A model on the server, as it was when last asked for."""

    client: Client
    record: ModelRecord

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def input(self) -> InputReport:
        return self.record.input

    @property
    def report(self) -> Report:
        """Empty until the fit has succeeded."""
        return self.record.report or cast(Report, {})

    @property
    def schema(self) -> Schema:
        """How its series was read. A model of the first release recorded only the options that it was given."""
        reading = self.input.get("reading", self.record.options)
        sent = self.input.get("variables", [])[: -1 if reading.get("holidays") else None]
        sources = [Source(one["name"], one["role"], tuple(one.get("categories", ()))) for one in sent]
        return Schema.of(sources or [Source(self.input["column"])], reading)

    def summary(self) -> list[tuple[str, str]]:
        record = self.record
        failure = [("Error", record.error.message)] if record.error else []
        label = f"{record.id}{f' ({record.name})' if record.name else ''}, {record.status}"
        return [("Model", label), *summarize(record.input, record.report), *failure]

    def wait(self, progress: Progress | None = None) -> "RemoteModel":
        """The model once its fit has succeeded; `FitError` with the reason if it failed."""
        model = self
        while model.record.status in UNFINISHED:
            if progress is not None:
                progress(model.record.progress.fraction, model.record.progress.stage)
            model = self.client.model(self.id, wait=0.3 if progress else 30)
        if (error := model.record.error) is not None:
            raise FitError(error.message, error.code)
        return model

    def predict(
        self,
        horizon: int | None = None,
        level: float | Iterable[float] | None = (),
        *,
        series: Any = None,
        timestamps: Any = None,
        future: Any = None,
    ) -> Forecast:
        return self.client.predict(self.id, horizon, level, series=series, timestamps=timestamps, future=future)

    def save(self, path: str | PathLike[str]) -> None:
        """Download the joblib file, which `rbfcast.load` opens."""
        Path(path).write_bytes(self.client.request("GET", f"/models/{self.id}/file").content)

    def delete(self) -> None:
        """Stop the fit if it is running, and remove the model."""
        self.client.request("DELETE", f"/models/{self.id}")
