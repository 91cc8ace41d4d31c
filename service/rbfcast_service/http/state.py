"""What the routes work with."""

from dataclasses import dataclass

from fastapi import Request

from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.compute.memory_semaphore import MemorySemaphore
from rbfcast_service.compute.pool import ComputePool
from rbfcast_service.http.admission import Admission
from rbfcast_service.http.monitoring import Metrics
from rbfcast_service.http.transfers import Transfers
from rbfcast_service.services.accuracy import AccuracyService
from rbfcast_service.services.ingest import IngestService
from rbfcast_service.services.queries import QueryService
from rbfcast_service.services.refits import RefitService
from rbfcast_service.services.repository import ModelRepository


@dataclass(frozen=True)
class AppState:
    """The services that the routes call, one of each for the process."""

    repository: ModelRepository
    queries: QueryService
    ingest: IngestService
    refits: RefitService
    accuracy: AccuracyService
    transfers: Transfers
    metrics: Metrics
    long_pages: MemorySemaphore
    admission: Admission
    pool: ComputePool


def state_of(request: Request) -> AppState:
    """Return the services of the app that received a request."""
    state: AppState = request.app.state.services
    return state


def raw_request(request: Request, body: bytes) -> RawRequest:
    """Return a request's query, content type and body as plain data for a compute process."""
    return RawRequest(request.scope["query_string"], request.headers.get("content-type", ""), body)
