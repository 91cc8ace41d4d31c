"""`/predict`, the one route that is asked thousands of times a second."""

from functools import lru_cache

from fastapi import FastAPI, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from rbfcast_service.compute.handlers import answers
from rbfcast_service.compute.intake.fields import of_query, validated
from rbfcast_service.compute.intake.forecasts import Given
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.http import openapi
from rbfcast_service.http.media_types import CSV, XLSX, wanted_type
from rbfcast_service.http.state import raw_request, state_of
from rbfcast_service.schemas.models import Prediction, PredictQuery
from rbfcast_service.schemas.panels import PanelPrediction

_VARY = {"Vary": "Accept"}
_FORMATS: dict[str, answers.Format] = {CSV: "csv", XLSX: "xlsx"}


def install(app: FastAPI) -> None:
    """Add the two routes. Call it before adding any middleware, since all of that must come first."""
    # FastAPI's routing costs about as much as all the rest of a warm request. So a middleware answers both, and the
    # FastAPI routes below describe them and answer HEAD.
    app.add_middleware(_PredictShortcut)
    for method, endpoint, refusals in (("GET", predict, ()), ("POST", predict_from_history, (400, 408, 413))):
        app.router.add_api_route(
            "/predict",
            endpoint,
            methods=[method],
            tags=["Predict"],
            response_model=Prediction | PanelPrediction,
            responses=openapi.PREDICT_RESPONSES | openapi.problems(401, 403, 503, *refusals),
        )


async def predict(request: Request) -> Response:
    """Forecast from the end of the series and its observations. `Accept` may ask for a table, as CSV or xlsx."""
    return await _answer(request, _read_query(request.scope["query_string"]), None, None)


async def predict_from_history(request: Request) -> Response:
    """Forecast from the end of `series`, or under the inputs in `future`, or both, with no refit."""
    state = state_of(request)
    async with state.transfers.received(request) as body:
        query, given = await state.queries.read_predict(sent := raw_request(request, body))
        return await _answer(request, query, sent, given)


class _PredictShortcut:
    """Middleware that answers `/predict`, with none of FastAPI's work on a request."""

    path_format = "/predict"  # its name in the log and the metrics

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != self.path_format or scope.get("method") not in ("GET", "POST"):
            await self._app(scope, receive, send)
            return
        scope["route"] = self
        request = Request(scope, receive)
        try:
            response = await (predict if scope["method"] == "GET" else predict_from_history)(request)
        except Exception as error:
            handlers = request.app.exception_handlers
            kind = next(kind for kind in type(error).__mro__ if kind in handlers)
            if kind is Exception:  # The server logs it.
                raise
            response = await handlers[kind](request, error)
        await response(scope, receive, send)


async def _answer(request: Request, query: PredictQuery, sent: RawRequest | None, given: Given) -> Response:
    state = state_of(request)
    media_type = wanted_type(request)
    request.scope["model"], body = await state.queries.forecast(query, sent, given, _FORMATS.get(media_type, "json"))
    return state.transfers.response(body, media_type, _VARY)


@lru_cache(maxsize=256)
def _read_query(query: bytes) -> PredictQuery:
    """Parse and check a query string.

    It is cached, since clients repeat their queries and checking one costs as much as the rest of a warm request.
    """
    return validated(PredictQuery, of_query(query))
