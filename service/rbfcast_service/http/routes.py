"""The routes. They are all `async`: a plain `def` route costs a trip through the thread pool."""

from contextlib import nullcontext, suppress
from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BeforeValidator

from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.idempotency import unquoted
from rbfcast_service.http import addresses, openapi
from rbfcast_service.http.state import raw_request, state_of
from rbfcast_service.schemas.models import (
    Diagnostics,
    DiagnosticsQuery,
    Health,
    ItemQuery,
    Label,
    ModelDynamics,
    ModelPage,
    ModelQuery,
    ModelRecord,
    Networks,
    SeriesQuery,
    StoredSeries,
    Waiting,
)
from rbfcast_service.schemas.panels import ItemPage, ItemsQuery
from rbfcast_service.schemas.submission import Kind

router = APIRouter(responses=openapi.problems(401, 403, 503))

SHORT_PAGE = 50

Reference = Annotated[Label, Path(description="A model's id or name.", examples=["demo"])]
IdempotencyKey = Annotated[
    str | None,
    Header(min_length=1, max_length=200, description="Any unique text. A retry with it makes nothing new."),
    BeforeValidator(unquoted),
]


@router.post("/fit", tags=["Fit"], status_code=202, responses=openapi.FIT_RESPONSES)
async def fit(request: Request, response: Response, idempotency_key: IdempotencyKey = None) -> ModelRecord:
    """Check a series and queue its fit. Whatever is left out is chosen by a backtest.

    Send JSON with the options beside the data, or a data file (as the form field `file`, or as the body)
    with the options in the query.
    """
    return await accepted(request, response, *await submit(request, idempotency_key, "fit"))


async def accepted(request: Request, response: Response, record: ModelRecord, wait: float) -> ModelRecord:
    """Wait up to `wait` seconds for a queued fit, set the status and `Location`, and return its record."""
    if wait:
        with suppress(*UNAVAILABLE):  # The fit is accepted, and the caller must learn its id.
            record = await state_of(request).repository.record(record.id, wait)
    request.scope["model"] = record.id
    response.headers["Location"] = addresses.link(request, f"/models/{record.id}")
    if record.status == "succeeded":
        response.status_code = 201
    return record


async def submit(request: Request, key: str | None, kind: Kind) -> tuple[ModelRecord, float]:
    """Read a request and queue its job. Return the record, and the seconds that the caller wants to wait.

    The waiting is left to the caller, so that a request holds none of its data by then.
    """
    state = state_of(request)
    if key is None:  # a retry may find its model even when the queue is full
        await state.repository.require_room()
    async with state.transfers.received(request) as body:
        await state.admission.require_wanted(request, key)
        asked = await state.queries.read_job(raw_request(request, body), kind)
        return await state.admission.admit(request, key, asked), asked.wait


@router.get("/models", tags=["Models"], response_model=ModelPage, responses=openapi.problems(422))
async def list_models(request: Request, query: Annotated[ModelQuery, Query()]) -> Response:
    """The stored models, newest first. `mae_by_step` and `naive_mae_by_step` are empty in this list."""
    state = state_of(request)
    # Long pages take turns: each one at work makes every other request wait for the GIL.
    async with state.long_pages.turn(0) if query.limit > SHORT_PAGE else nullcontext():
        page = await state.repository.page(query.limit, query.after, only=query)
        return state.transfers.response(page.model_dump_json().encode(), "application/json")


@router.get(
    "/models/{id:reference}/series",
    tags=["Models"],
    response_model=StoredSeries,
    responses=openapi.problems(404, 409, 422),
)
async def get_series(request: Request, id: Reference, query: Annotated[SeriesQuery, Query()]) -> Response:
    """The training series as it was read and repaired, and its observations, oldest first."""
    state = state_of(request)
    return state.transfers.response(await state.queries.series(id, query), "application/json")


@router.get(
    "/models/{id:reference}/diagnostics",
    tags=["Models"],
    response_model=Diagnostics,
    responses=openapi.problems(404, 409, 422),
)
async def get_diagnostics(request: Request, id: Reference, query: Annotated[DiagnosticsQuery, Query()]) -> Response:
    """The fit in plain words, forecasts from its backtest, and its attractor."""
    state = state_of(request)
    return state.transfers.response(await state.queries.diagnostics(id, query.delay), "application/json")


@router.get(
    "/models/{id:reference}/dynamics",
    tags=["Models"],
    response_model=ModelDynamics,
    responses=openapi.problems(404, 409, 422),
)
async def get_dynamics(request: Request, id: Reference, query: Annotated[ItemQuery, Query()]) -> Response:
    """The Lyapunov spectrum, the Kaplan-Yorke dimension, and a surrogate test of nonlinearity. It takes seconds."""
    state = state_of(request)
    return state.transfers.response(await state.queries.dynamics(id, query.item), "application/json")


@router.get(
    "/models/{id:reference}/networks",
    tags=["Models"],
    response_model=Networks,
    responses=openapi.problems(404, 409, 422),
)
async def get_networks(request: Request, id: Reference, query: Annotated[ItemQuery, Query()]) -> Response:
    """Each network's centers, widths, weights, state and scaling, with the formula that reproduces its output."""
    state = state_of(request)
    return state.transfers.response(await state.queries.networks(id, query.item), "application/json")


@router.get(
    "/models/{id:reference}/items", tags=["Models"], response_model=ItemPage, responses=openapi.problems(404, 409, 422)
)
async def list_items(request: Request, id: Reference, query: Annotated[ItemsQuery, Query()]) -> Response:
    """The series of a model that has many, in the table's order."""
    state = state_of(request)
    return state.transfers.response(await state.queries.items(id, query), "application/json")


@router.get("/models/{id:reference}/file", tags=["Models"], response_class=Response, responses=openapi.FILE_RESPONSES)
async def get_file(request: Request, id: Reference) -> Response:
    """The joblib file, which `rbfcast.load` opens."""
    state = state_of(request)

    async def download(record: ModelRecord) -> Response:
        request.scope["model"] = record.id
        headers = {"Content-Disposition": f'attachment; filename="{record.id}.joblib"'}
        return state.transfers.response(await state.queries.model_file(record), "application/octet-stream", headers)

    return await state.repository.use(id, await state.repository.fresh_record(id), download)


# A name may hold a slash, so this comes after the routes that end in a word.
@router.get("/models/{id:reference}", tags=["Models"], responses=openapi.problems(404, 422))
async def get_model(request: Request, id: Reference, query: Annotated[Waiting, Query()]) -> ModelRecord:
    """A model's status and progress, then its report or error. A failed fit is still a 200."""
    record = await state_of(request).repository.record(id, query.wait)
    request.scope["model"] = record.id
    return record


@router.delete("/models/{id:reference}", tags=["Models"], status_code=204, responses=openapi.problems(404, 422))
async def delete_model(request: Request, id: Annotated[Label, Path(description="A model's id.")]) -> None:
    """Stop the fit if it is running, and remove the model with its data."""
    await state_of(request).repository.delete(id)
    request.scope["model"] = id


@router.get("/health", tags=["Service"], openapi_extra={"security": []})
async def health(request: Request) -> Health:
    """The version, the live workers and the queue's length."""
    return await state_of(request).repository.health()


@router.get("/metrics", tags=["Service"], response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """For Prometheus: this process's requests, the queue and fits of all workers, webhooks, and single series."""
    scrape = await state_of(request).repository.scrape_if_prompt()
    return Response(state_of(request).metrics.text(scrape), media_type=CONTENT_TYPE_PLAIN_0_0_4)
