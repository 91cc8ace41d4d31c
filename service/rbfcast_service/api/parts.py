"""What the routes work with."""

from dataclasses import dataclass

from fastapi import Request

from rbfcast_service.api.admission import Admission
from rbfcast_service.api.backend import Backend
from rbfcast_service.api.computing import Computing
from rbfcast_service.api.monitoring import Metrics
from rbfcast_service.api.observing import Observing
from rbfcast_service.api.renewing import Renewing
from rbfcast_service.api.transfers import Transfers
from rbfcast_service.processes.lane import Lane
from rbfcast_service.processes.pool import Pool
from rbfcast_service.tasks.intake import Posted


@dataclass(frozen=True)
class Parts:
    backend: Backend
    computing: Computing
    observing: Observing
    renewing: Renewing
    transfers: Transfers
    metrics: Metrics
    long_pages: Lane
    admission: Admission
    pool: Pool


def parts_of(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


def posted(request: Request, body: bytes) -> Posted:
    return Posted(request.scope["query_string"], request.headers.get("content-type", ""), body)
