"""The application factory."""

import asyncio
import gc
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from rbfcast.fitting import warm_up
from rbfcast_service import __version__
from rbfcast_service.api import openapi, page, problems
from rbfcast_service.api.access import AccessControl
from rbfcast_service.api.backend import Backend
from rbfcast_service.api.forecasts import Forecasts, KeptForecasts
from rbfcast_service.api.monitoring import Metrics, Monitoring
from rbfcast_service.api.routes import router
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.settings import Settings
from rbfcast_service.store.models import ModelStore


def create_app(
    settings: Settings, store: ModelStore, queue: FitQueue, stopping: threading.Event, key: str | None
) -> FastAPI:
    app = FastAPI(
        title="rbfcast",
        version=__version__,
        summary="Forecasts of chaotic and nonlinear time series with radial basis function networks.",
        description="Run an example of `POST /fit` first: the other examples use the model it makes.",
        redoc_url=None,
        lifespan=_warm_up_meanwhile,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.backend = Backend(settings, store, queue, stopping)
    app.state.forecasts = Forecasts(app.state.backend)
    problems.install(app, settings.max_body_bytes)
    app.add_middleware(KeptForecasts, forecasts=app.state.forecasts)
    app.add_middleware(AccessControl, key=key)
    app.state.metrics = Metrics()
    app.add_middleware(Monitoring, metrics=app.state.metrics)
    app.include_router(router)
    app.include_router(page.router)
    if key is not None:
        openapi.describe_key(app.openapi())
    return app


@asynccontextmanager
async def _warm_up_meanwhile(_: FastAPI) -> AsyncIterator[None]:
    warming = asyncio.create_task(asyncio.to_thread(_warm_up))
    yield
    await warming


def _warm_up() -> None:
    warm_up()
    gc.freeze()  # Sweeping all that the libraries have loaded would pause every request for tens of milliseconds.
