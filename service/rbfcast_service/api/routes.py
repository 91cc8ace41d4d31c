"""The routes. They are all `async`: a plain `def` route costs a trip through the thread pool."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic_core import to_json

from rbfcast.views import model_view, series_view
from rbfcast_service.api import openapi
from rbfcast_service.api.backend import Backend
from rbfcast_service.api.forecasts import Forecasts
from rbfcast_service.api.intake import idempotency, read_fit, read_predict, read_predict_query
from rbfcast_service.schemas import (
    Diagnostics,
    DiagnosticsQuery,
    Health,
    Label,
    ModelPage,
    ModelRecord,
    PageQuery,
    Prediction,
    SeriesQuery,
    StoredSeries,
    Waiting,
)
from rbfcast_service.store.database import UNAVAILABLE
from rbfcast_service.text import encodable

router = APIRouter(responses=openapi.problems(401, 403, 503))

Reference = Annotated[Label, Path(description="A model's id or name.", examples=["demo"])]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=200, description="Any unique text. A retry with it returns the same model."),
]


def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


def _forecasts(request: Request) -> Forecasts:
    forecasts: Forecasts = request.app.state.forecasts
    return forecasts


@router.post(
    "/fit",
    tags=["Fit"],
    status_code=202,
    responses=openapi.FIT_RESPONSES,
    openapi_extra=openapi.fit_request(),
)
async def fit(request: Request, response: Response, idempotency_key: IdempotencyKey = None) -> ModelRecord:
    """Check a series and queue its fit. Whatever is left out is chosen by a backtest.

    Send JSON with the options beside the data, or a data file (as the form field `file`, or as the body)
    with the options in the query.
    """
    backend = _backend(request)
    if idempotency_key is None:  # a retry may find its model even when the queue is full
        await backend.require_room()
    submission, wait = await read_fit(request, backend.settings.limits)
    record = await backend.submit(submission, wait, idempotency(idempotency_key, submission))
    request.scope["model"] = record.id
    response.headers["Location"] = f"/models/{record.id}"
    if record.status == "succeeded":
        response.status_code = 201
    return record


@router.get(
    "/predict",
    tags=["Predict"],
    response_model=Prediction,
    responses=openapi.PREDICT_RESPONSES,
    openapi_extra=openapi.predict_query(),
)
async def predict(request: Request) -> Response:
    """Forecast from the end of the training series. `Accept: text/csv` gives a table."""
    return await _forecasts(request).answer(request, read_predict_query(request.scope["query_string"]), None)


@router.post(
    "/predict",
    tags=["Predict"],
    response_model=Prediction,
    responses=openapi.PREDICT_RESPONSES | openapi.problems(413),
    openapi_extra=openapi.predict_request(),
)
async def predict_from_history(request: Request) -> Response:
    """Forecast from the end of `series`, with no refit."""
    return await _forecasts(request).answer(request, *await read_predict(request, _backend(request).settings.limits))


@router.get("/models", tags=["Models"], responses=openapi.problems(422))
async def list_models(request: Request, query: Annotated[PageQuery, Query()]) -> ModelPage:
    """The stored models, newest first."""
    return await _backend(request).page(query.limit, query.after)


@router.get(
    "/models/{id:path}/series",
    tags=["Models"],
    response_model=StoredSeries,
    responses=openapi.problems(404, 409, 422),
)
async def get_series(request: Request, id: Reference, query: Annotated[SeriesQuery, Query()]) -> Response:
    """The training series as it was read and repaired, oldest first."""
    series = await _backend(request).series(id)
    document = await asyncio.to_thread(lambda: to_json(series_view(series, query.start, query.end, query.points)))
    return Response(document, media_type="application/json")


@router.get("/models/{id:path}/diagnostics", tags=["Models"], responses=openapi.problems(404, 409, 422))
async def get_diagnostics(request: Request, id: Reference, query: Annotated[DiagnosticsQuery, Query()]) -> Diagnostics:
    """The fit in plain words, forecasts from its backtest, and its attractor."""
    loaded = await _backend(request).loaded(id, 0)
    return Diagnostics.model_validate(encodable(await asyncio.to_thread(model_view, loaded.model, query.delay)))


@router.get("/models/{id:path}/file", tags=["Models"], response_class=Response, responses=openapi.FILE_RESPONSES)
async def get_file(request: Request, id: Reference) -> Response:
    """The joblib file, which `rbfcast.load` opens."""
    model_id, data = await _backend(request).file(id)
    request.scope["model"] = model_id
    headers = {"Content-Disposition": f'attachment; filename="{model_id}.joblib"'}
    return Response(data, headers=headers, media_type="application/octet-stream")


# A name may hold a slash, so this comes after the routes that end in a word.
@router.get("/models/{id:path}", tags=["Models"], responses=openapi.problems(404, 422))
async def get_model(request: Request, id: Reference, query: Annotated[Waiting, Query()]) -> ModelRecord:
    """A model's status and progress, then its report or error. A failed fit is still a 200."""
    record = await _backend(request).record(id, query.wait)
    request.scope["model"] = record.id
    return record


@router.delete("/models/{id:path}", tags=["Models"], status_code=204, responses=openapi.problems(404, 422))
async def delete_model(request: Request, id: Annotated[Label, Path(description="A model's id.")]) -> None:
    """Stop the fit if it is running, and remove the model with its data."""
    await _backend(request).delete(id)
    request.scope["model"] = id


@router.get("/health", tags=["Service"], openapi_extra={"security": []})
async def health(request: Request) -> Health:
    """The version, the live workers and the queue's length."""
    return await _backend(request).health()


@router.get("/metrics", tags=["Service"], response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """For Prometheus: this process's requests, and the queue and fits of all workers."""
    statistics = None
    with suppress(*UNAVAILABLE):
        statistics = await _backend(request).statistics()
    return Response(request.app.state.metrics.text(statistics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
