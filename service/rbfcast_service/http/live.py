"""The routes of live models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rbfcast_service.http import openapi
from rbfcast_service.http.routes import IdempotencyKey, Reference, accepted
from rbfcast_service.http.state import raw_request, state_of
from rbfcast_service.schemas.accuracy import AccuracyAnswer, AccuracyQuery, PanelAccuracyAnswer
from rbfcast_service.schemas.models import ModelRecord, Waiting
from rbfcast_service.schemas.monitoring import (
    AnomaliesAnswer,
    AnomaliesQuery,
    ObservationsAnswer,
    TakeBackQuery,
    TakenBackAnswer,
)
from rbfcast_service.schemas.panels import PanelObservationsAnswer
from rbfcast_service.services.queries import check_selection

router = APIRouter(tags=["Live"], responses=openapi.problems(401, 403, 404, 409, 422, 503))


@router.post(
    "/models/{id:reference}/observations",
    response_model=ObservationsAnswer | PanelObservationsAnswer,
    responses=openapi.problems(400, 408, 413),
)
async def observe(
    request: Request, id: Reference, query: Annotated[Waiting, Query()], idempotency_key: IdempotencyKey = None
) -> Response:
    """Add readings, and learn how strange each was. `GET /predict` then starts after them.

    A reading with a time may be sent again, late or corrected. Others follow the last, so give those a key.
    """
    state = state_of(request)
    found = await state.repository.current_record(id, query.wait)
    async with state.transfers.received(request) as body:
        record, feed, result = await state.repository.use(
            id, found, lambda record: state.ingest.observe(record, raw_request(request, body), idempotency_key)
        )
    request.scope["model"] = record.id
    if result.entry is not None:
        state.metrics.observations.inc(result.entry.readings)
        state.metrics.anomalies.inc(result.entry.anomalies)
        await state.refits.refit_if_due(record, feed, result.entry)
    return state.transfers.response(result.body, "application/json")


@router.delete("/models/{id:reference}/observations", response_model=TakenBackAnswer)
async def take_back(request: Request, id: Reference, query: Annotated[TakeBackQuery, Query()]) -> Response:
    """Remove the readings from a position or a time on. Of a panel: those of one series, or of all."""
    state = state_of(request)
    found = await state.repository.fresh_record(id)
    check_selection(found, query.item)
    request.scope["model"], body = await state.repository.use(
        id, found, lambda record: state.ingest.take_back(record, query)
    )
    return state.transfers.response(body, "application/json")


@router.get("/models/{id:reference}/anomalies", response_model=AnomaliesAnswer)
async def get_anomalies(request: Request, id: Reference, query: Annotated[AnomaliesQuery, Query()]) -> Response:
    """The events in the training series and the observations that the model cannot explain."""
    state = state_of(request)
    return state.transfers.response(await state.queries.anomalies(id, query), "application/json")


@router.get("/models/{id:reference}/accuracy", response_model=AccuracyAnswer | PanelAccuracyAnswer)
async def get_accuracy(request: Request, id: Reference, query: Annotated[AccuracyQuery, Query()]) -> Response:
    """One-step errors and interval coverage on the observations, over time, beside the backtest's and naive's."""
    state = state_of(request)
    return state.transfers.response(await state.accuracy.accuracy(id, query), "application/json")


@router.post("/models/{id:reference}/refit", status_code=202, responses=openapi.REFIT_RESPONSES)
async def refit(
    request: Request,
    response: Response,
    id: Reference,
    query: Annotated[Waiting, Query()],
    idempotency_key: IdempotencyKey = None,
) -> ModelRecord:
    """Queue a fit with the same name and options, on the series and its observations. It then takes over the feed."""
    state = state_of(request)
    idempotency = (idempotency_key, f"refit {id}") if idempotency_key else None
    found = await state.repository.fresh_record(id)
    record = await state.repository.use(id, found, lambda record: state.refits.refit(record, idempotency))
    return await accepted(request, response, record, query.wait)
