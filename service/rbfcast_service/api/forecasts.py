"""Answering `/predict`. The forecast from the end of a training series never changes, so its answers are kept."""

import asyncio
from functools import lru_cache

from cachetools import LRUCache
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from rbfcast.options import checked_horizon
from rbfcast_service.api.backend import Backend
from rbfcast_service.api.intake import Values, read_predict_query
from rbfcast_service.schemas import PredictQuery

_KEPT_BYTES = 16 * 2**20
_ENTRY_BYTES = 500  # what keeping an answer costs beside its text


class Forecasts:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._answers = LRUCache[tuple[object, ...], bytes](_KEPT_BYTES, lambda body: len(body) + _ENTRY_BYTES)

    async def answer(self, request: Request, query: PredictQuery, history: Values | None) -> Response:
        settings = self._backend.settings
        if query.horizon is not None:
            checked_horizon(query.horizon, settings.max_horizon)
        # Asked every time, so that a deleted model's answers, or a name's older ones, are never found.
        loaded = await self._backend.loaded(query.model, query.wait)
        request.scope["model"] = loaded.record.id
        as_table = _prefers_csv(request.headers.get("accept", ""))

        def write() -> bytes:
            series = history and loaded.model.read_history(*history.lists(), settings.limits)
            forecast = loaded.model.predict(query.horizon, query.level, series=series)
            return (
                forecast.to_csv().encode() if as_table else to_json({"model": loaded.record.id, **forecast.to_dict()})
            )

        key = _key(loaded.record.id, query, as_table)
        if history is not None or (body := self._answers.get(key)) is None:
            body = await asyncio.to_thread(write)
            if history is None:
                self._answers[key] = body
        return _response(body, as_table)

    def kept(self, scope: Scope) -> Response | None:
        """The answer to this `GET /predict`, if giving it takes no query and no work."""
        try:
            query = read_predict_query(scope["query_string"])
        except RequestValidationError:
            return None
        if query.wait or (record := self._backend.trusted(query.model)) is None:
            return None
        as_table = _prefers_csv(Headers(scope=scope).get("accept", ""))
        if (body := self._answers.get(_key(record.id, query, as_table))) is None:
            return None
        scope["model"], scope["route_name"] = record.id, "/predict"
        return _response(body, as_table)


class KeptForecasts:
    """Gives kept answers ahead of FastAPI's routing, which would take twice as long as all the rest."""

    def __init__(self, app: ASGIApp, forecasts: Forecasts) -> None:
        self._app = app
        self._forecasts = forecasts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        asked = scope["type"] == "http" and scope["method"] == "GET" and scope["path"] == "/predict"
        await ((asked and self._forecasts.kept(scope)) or self._app)(scope, receive, send)


def _key(model_id: str, query: PredictQuery, as_table: bool) -> tuple[object, ...]:
    return model_id, query.horizon, as_table, *query.level


def _response(body: bytes, as_table: bool) -> Response:
    return Response(body, headers={"Vary": "Accept"}, media_type="text/csv" if as_table else "application/json")


@lru_cache(maxsize=32)
def _prefers_csv(accept: str) -> bool:
    weights = {}
    for choice in accept.lower().replace(" ", "").split(","):
        # Weights run from 0 to 1 with one digit before the point, so they sort as text.
        weights[choice.partition(";")[0]] = choice.partition(";q=")[2].rstrip("0.") if ";q=" in choice else "1"
    return weights.get("text/csv", "") > weights.get("application/json", "")
