"""The routes around an upload: a look at its table beforehand, and taking it back."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from rbfcast.core.reports.preview import Preview
from rbfcast_service.compute.handlers import previews
from rbfcast_service.http import openapi
from rbfcast_service.http.state import raw_request, state_of
from rbfcast_service.services import costs

router = APIRouter(tags=["Fit"], responses=openapi.problems(401, 403, 422, 503))

Key = Annotated[str, Path(min_length=1, max_length=200, description="The `Idempotency-Key` of a fit or a backtest.")]


@router.post("/preview", response_model=Preview, responses=openapi.problems(400, 408, 413))
async def preview(request: Request) -> Response:
    """A data file's first 100 columns, the role that a fit would give each, and 8 of its rows. Nothing is stored."""
    state = state_of(request)
    async with state.transfers.received(request) as body:
        limits = state.repository.settings.limits
        answer = await state.pool.call(costs.of_reading(body), previews.preview, raw_request(request, body), limits)
    return state.transfers.response(answer, "application/json")


@router.delete("/requests/{key:reference}", status_code=204)
async def withdraw(request: Request, key: Key) -> None:
    """Take back a request whose answer never came. What it made is removed, and if it is under way it makes nothing."""
    await state_of(request).admission.withdraw(key)
