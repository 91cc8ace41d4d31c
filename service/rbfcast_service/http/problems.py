"""Every error becomes an RFC 9457 problem document here, and nowhere else."""

import json
import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rbfcast.core.errors import InputError
from rbfcast_service import errors
from rbfcast_service.compute.intake.fields import explain
from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.errors import ServiceError
from rbfcast_service.http import addresses
from rbfcast_service.schemas.models import Problem

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

# Any other error of the service is a model's state: 409.
_STATUSES = {
    errors.MalformedBodyError: 400,
    errors.ModelNotFoundError: 404,
    errors.BacktestNotFoundError: 404,
    errors.BodyStalledError: 408,
    errors.BodyTooLargeError: 413,
    errors.BusyError: 503,
    errors.QueueFullError: 503,
}
_HEADERS = {408: {"Connection": "close"}, 503: {"Retry-After": "10"}}


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> Response:
    """Return a problem document as a response. `more` holds its further fields."""
    document = Problem.model_construct(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, **more)
    fields = {name: value for name, value in document if value is not None}
    # json.dumps escapes what UTF-8 cannot carry, such as half a surrogate pair quoted from the request.
    return Response(json.dumps(fields, separators=(",", ":")), status, headers, MEDIA_TYPE)


def database_unavailable(error: Exception) -> Response:
    """Log an outage of the database, and return its problem document."""
    logger.warning("The database is unavailable: %s", getattr(error, "orig", error))
    return problem(503, "database_unavailable", "the database is unavailable; try again", {"Retry-After": "5"})


def install(app: FastAPI) -> None:
    """Give the app a handler for each kind of error."""

    @app.exception_handler(InputError)
    async def refused(_: Request, error: InputError) -> Response:
        return problem(422, error.code, str(error), choices=error.choices)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(422, "invalid_request", explain(error.errors()))

    @app.exception_handler(ServiceError)
    async def declined(_: Request, error: ServiceError) -> Response:
        status = _STATUSES.get(type(error), 409)
        return problem(status, error.code, str(error), _HEADERS.get(status))

    @app.exception_handler(HTTPException)
    async def rejected(request: Request, error: HTTPException) -> Response:
        if error.status_code == 404 and (redirect := addresses.without_last_slash(request)):
            return redirect
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{request.method} {request.url.path}: {error.detail.rstrip('.')}; /docs describes the API"
        headers = dict(error.headers or {})
        if error.status_code == 405:
            headers["Allow"] = ", ".join(addresses.allowed_methods(request, request.scope["path"]))
        return problem(error.status_code, code, detail, headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "bad_request", "the connection closed before the body ended")

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> Response:
        return problem(500, "internal_error", "the service failed; its log has the details")

    async def unavailable(_: Request, error: Exception) -> Response:
        return database_unavailable(error)

    for kind in UNAVAILABLE:
        app.add_exception_handler(kind, unavailable)
