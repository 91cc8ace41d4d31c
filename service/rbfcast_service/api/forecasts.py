"""`/predict`, the one route that is asked thousands of times a second."""

from functools import lru_cache

import mimeparse
from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from rbfcast_service.api import openapi
from rbfcast_service.api.parts import parts_of, posted
from rbfcast_service.panel_schemas import PanelPrediction
from rbfcast_service.schemas import Prediction, PredictQuery
from rbfcast_service.tasks.fields import of_query, validated
from rbfcast_service.tasks.intake import Given, Posted

_VARY = {"Vary": "Accept"}
_LONGEST_REMEMBERED = 1000  # characters of a query or a header


def install(app: FastAPI) -> None:
    """Straight on the app and ahead of the other routes, since passing through an included router takes time."""
    for method, endpoint, refusals, request in (
        ("POST", predict_from_history, (400, 408, 413), openapi.predict_request()),
        ("GET", predict, (), openapi.predict_query()),
    ):
        app.router.add_api_route(
            "/predict",
            endpoint,
            methods=[method],
            tags=["Predict"],
            response_model=Prediction | PanelPrediction,
            responses=openapi.PREDICT_RESPONSES | openapi.problems(401, 403, 503, *refusals),
            openapi_extra=request,
            route_class_override=_PlainRoute,
        )
        app.router.routes.insert(0, app.router.routes.pop())


async def predict(request: Request) -> Response:
    """Forecast from the end of the series and its observations. `Accept: text/csv` gives a table."""
    return await _answer(request, _read_query(request.scope["query_string"]), None, None)


async def predict_from_history(request: Request) -> Response:
    """Forecast from the end of `series`, or under the inputs in `future`, or both, with no refit."""
    parts = parts_of(request)
    async with parts.transfers.received(request) as body:
        query, given = await parts.computing.read_predict(sent := posted(request, body))
        return await _answer(request, query, sent, given)


class _PlainRoute(APIRoute):
    """For a fixed path whose endpoint takes only the request. FastAPI's general way takes as long as all the rest."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["path"] == self.path and scope.get("method") in (self.methods or ()):
            return Match.FULL, {"route": self}
        return super().matches(scope)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] in (self.methods or ()):
            response = await self.endpoint(Request(scope, receive))
            await response(scope, receive, send)
        else:  # HEAD, or one to refuse
            await super().handle(scope, receive, send)


async def _answer(request: Request, query: PredictQuery, sent: Posted | None, given: Given) -> Response:
    parts, as_table = parts_of(request), wants_table(request)
    request.scope["model"], body = await parts.computing.forecast(query, sent, given, as_table)
    return parts.transfers.response(body, "text/csv" if as_table else "application/json", _VARY)


def wants_table(request: Request) -> bool:
    return _prefers_csv(request.headers.get("accept", "")[:_LONGEST_REMEMBERED])


@lru_cache(maxsize=256)
def _read_query(query: bytes) -> PredictQuery:
    """Clients repeat their queries, and checking one costs as much as the rest of a warm request."""
    return validated(PredictQuery, of_query(query))


@lru_cache(maxsize=32)
def _prefers_csv(accept: str) -> bool:
    try:
        return bool(mimeparse.best_match(["text/csv", "application/json"], accept.lower()) == "text/csv")
    except mimeparse.MimeTypeParseException:
        return False
