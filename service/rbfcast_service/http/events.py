"""The route that lists the anomalies of all models."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from rbfcast_service.http import openapi
from rbfcast_service.http.state import state_of
from rbfcast_service.schemas.events import RaisedAnomaliesQuery, RaisedAnomalyPage

router = APIRouter(tags=["Live"], responses=openapi.problems(401, 403, 404, 422, 503))


@router.get("/anomalies", response_model=RaisedAnomalyPage)
async def list_anomalies(request: Request, query: Annotated[RaisedAnomaliesQuery, Query()]) -> Response:
    """The anomalies in the readings of all models and all their series, in the order in which they were raised."""
    state = state_of(request)
    page = await state.repository.anomalies(query)
    return state.transfers.response(page.model_dump_json().encode(), "application/json")
