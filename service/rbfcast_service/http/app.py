"""The application factory."""

import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import FastAPI

from rbfcast_service import __version__
from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.compute.memory_semaphore import MemorySemaphore
from rbfcast_service.compute.pool import QUEUE_TIMEOUT_SECONDS, ComputePool
from rbfcast_service.db.feeds import FeedStore
from rbfcast_service.db.models import ModelStore
from rbfcast_service.http import backtests, events, forecasts, live, openapi, page, problems, uploads
from rbfcast_service.http.access import AccessControl
from rbfcast_service.http.addresses import KeepEscapedSlashes
from rbfcast_service.http.admission import Admission
from rbfcast_service.http.hang_ups import StopAbandonedReads
from rbfcast_service.http.monitoring import Metrics, Monitoring
from rbfcast_service.http.routes import router
from rbfcast_service.http.scopes import RouteScopes
from rbfcast_service.http.state import AppState
from rbfcast_service.http.transfers import Transfers
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.services.accuracy import AccuracyService
from rbfcast_service.services.ingest import IngestService
from rbfcast_service.services.keyring import Keyring
from rbfcast_service.services.model_rpc import ModelRpc
from rbfcast_service.services.queries import QueryService
from rbfcast_service.services.refits import RefitService
from rbfcast_service.services.repository import ModelRepository
from rbfcast_service.settings import Settings


def create_app(
    settings: Settings,
    store: ModelStore,
    queue: FitQueue,
    launcher: ProcessLauncher,
    stopping: threading.Event,
    key: str | None,
) -> FastAPI:
    """Return the API with its services, middleware and routes. With a `key`, requests must carry it or a stored one."""
    repository = ModelRepository(settings, store, queue, stopping)
    pool = ComputePool(launcher, settings.compute_bytes)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        gc.freeze()  # Sweeping all that the libraries have loaded would pause every request for tens of milliseconds.
        yield

    app = FastAPI(
        title="rbfcast",
        version=__version__,
        summary="Forecasts of chaotic and nonlinear time series with radial basis function networks.",
        description="Run an example of `POST /fit` first: the other examples use the model it makes.",
        openapi_url=None,  # `page` has these routes, with relative links.
        redirect_slashes=False,
        lifespan=lifespan,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    metrics = Metrics()
    model_rpc = ModelRpc(repository, FeedStore(store.engine), pool)
    ingest = IngestService(model_rpc)
    app.state.services = AppState(
        repository,
        QueryService(model_rpc, ingest),
        ingest,
        RefitService(model_rpc, ingest),
        AccuracyService(model_rpc, ingest),
        Transfers(settings),
        metrics,
        MemorySemaphore(1, 0, QUEUE_TIMEOUT_SECONDS),
        Admission(repository, store),
        pool,
    )
    problems.install(app)
    forecasts.install(app)
    app.add_middleware(StopAbandonedReads)
    keyring = Keyring(store.engine, key)
    app.add_middleware(AccessControl, keyring=keyring, routes=RouteScopes(app.routes))
    app.add_middleware(KeepEscapedSlashes)  # before that, which must see the path that the routes will
    app.add_middleware(Monitoring, metrics=metrics)
    app.include_router(live.router)  # first, since a name may hold a slash
    app.include_router(router)
    app.include_router(events.router)
    app.include_router(backtests.router)
    app.include_router(uploads.router)
    app.include_router(page.router)
    # On first use, as it takes a third of a second.
    document = cache(lambda: openapi.add_components(FastAPI.openapi(app)))
    app.openapi = lambda: openapi.with_security(document()) if keyring.is_required else document()  # type: ignore[method-assign]
    return app
