"""Every error becomes an RFC 9457 problem document here, and nowhere else."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from rbfcast.errors import InputError, quoted
from rbfcast_service.errors import ModelNotFoundError, QueueFullError, ServiceError
from rbfcast_service.schemas import Problem
from rbfcast_service.store.database import UNAVAILABLE

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None, **more: Any) -> Response:
    document = Problem.model_construct(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, **more)
    fields = {name: value for name, value in document if value is not None}
    # json.dumps escapes what UTF-8 cannot carry, such as half a surrogate pair quoted from the request.
    return Response(json.dumps(fields, separators=(",", ":")), status, headers, MEDIA_TYPE)


def install(app: FastAPI, max_body_bytes: int) -> None:
    @app.exception_handler(InputError)
    async def refused(_: Request, error: InputError) -> Response:
        return problem(422, error.code, str(error), choices=error.choices)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(422, "invalid_request", _explain(error.errors()))

    @app.exception_handler(ServiceError)
    async def unusable_model(_: Request, error: ServiceError) -> Response:
        return problem(404 if isinstance(error, ModelNotFoundError) else 409, error.code, str(error))

    @app.exception_handler(QueueFullError)
    async def busy(_: Request, error: QueueFullError) -> Response:
        return problem(503, error.code, str(error), {"Retry-After": "10"})

    @app.exception_handler(HTTPException)
    async def rejected(request: Request, error: HTTPException) -> Response:
        if error.status_code == 413:
            return _too_large(max_body_bytes)
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{request.method} {request.url.path}: {error.detail.rstrip('.')}; /docs describes the API"
        return problem(error.status_code, code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def abandoned(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "bad_request", "the connection closed before the body ended")

    @app.exception_handler(Exception)
    async def unexpected(_: Request, __: Exception) -> Response:
        return problem(500, "internal_error", "the service failed; its log has the details")

    async def unavailable(_: Request, error: Exception) -> Response:
        logger.warning("The database is unavailable: %s", getattr(error, "orig", error))
        return problem(503, "database_unavailable", "the database is unavailable; try again", {"Retry-After": "5"})

    for kind in UNAVAILABLE:
        app.add_exception_handler(kind, unavailable)
    app.add_middleware(_BodyLimit, max_body_size=max_body_bytes)


class _BodyLimit(RequestBodyLimitMiddleware):
    """Starlette's limit, which by itself answers a declared length in plain text."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and int(Headers(scope=scope).get("content-length", 0)) > self.max_body_size:
            await _too_large(self.max_body_size)(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


def _too_large(limit: int) -> Response:
    detail = f"the body is over the limit of {limit:,} bytes; send less, or raise RBFCAST_MAX_BODY_BYTES"
    return problem(413, "body_too_large", detail)


def _explain(faults: Sequence[Mapping[str, Any]]) -> str:
    sentences = []
    for fault in faults[:5]:
        field = [part for part in fault["loc"] if isinstance(part, str)][-1:] or ["the request"]
        if fault["type"] == "missing":
            sentences.append(f"{field[0]} is required")
        elif fault["type"] == "extra_forbidden":
            sentences.append(f"{quoted(field[0])} is not a field of this request; /docs lists them")
        elif fault["type"] == "string_pattern_mismatch":
            sentences.append(f"{field[0]} is {quoted(fault['input'])}: it should hold no control characters")
        else:
            rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            sentences.append(f"{field[0]} is {quoted(fault['input'])}: {rule}")
    return "; ".join(sentences)
