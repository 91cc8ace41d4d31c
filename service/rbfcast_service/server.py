"""The life of the API's process. It is apart from `running`, so that a worker loads no web framework."""

import ipaddress
import logging
import socket
import threading
from contextlib import nullcontext
from types import FrameType

import sqlalchemy as sa
import uvicorn

from rbfcast_service.compute import process
from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.db.database import explain_open_errors
from rbfcast_service.db.keys import ensure_key
from rbfcast_service.errors import StartupError
from rbfcast_service.http import connections
from rbfcast_service.http.app import create_app
from rbfcast_service.jobs import child
from rbfcast_service.jobs.worker import POLL_BESIDE_API_SECONDS, Worker
from rbfcast_service.running import lower_to_memory_limit, open_storage, stop_on_signals, webhook_sender
from rbfcast_service.settings import Settings

logger = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """Tells the app as soon as a signal comes, so that waiting requests are answered instead of cut off."""

    def __init__(self, config: uvicorn.Config, stopping: threading.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    # uvicorn documents neither method. It has no hook for the start of a shutdown (the lifespan ends only after the
    # requests have), and docs/reliability.md promises that waiting requests are answered.
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stopping.set()
        super().handle_exit(sig, frame)

    async def on_tick(self, counter: int) -> bool:
        # The signal may have come before uvicorn took over the handlers.
        return await super().on_tick(counter) or self._stopping.is_set()


def run_server(settings: Settings) -> None:
    """Serve the API, with a worker unless `workers` is 0, until SIGINT or SIGTERM."""
    sending_webhooks = webhook_sender(settings)
    settings = lower_to_memory_limit(settings, serving=True)
    stopping = stop_on_signals()
    launcher = ProcessLauncher([*child.MODULES, *process.MODULES], settings.data_dir)
    # The port comes first: a process that cannot serve should not take a job.
    with _listen(settings.host, settings.port) as listener, launcher.running():
        store, queue = open_storage(settings, stopping)
        host, port = listener.getsockname()[:2]
        app = create_app(settings, store, queue, launcher, stopping, _key_for(host, settings, store.engine))
        worker = Worker(store, queue, launcher, settings, POLL_BESIDE_API_SECONDS)
        with sending_webhooks(store.engine), worker.running() if settings.workers else nullcontext():
            url = f"http://[{host}]:{port}" if listener.family == socket.AF_INET6 else f"http://{host}:{port}"
            logger.info("Serving on %s with %d fit slots; the API is described at /docs", url, settings.workers)
            config = uvicorn.Config(
                app,
                http=connections.protocol(settings.transfer_timeout),
                log_config=None,
                access_log=False,
                proxy_headers=False,
                ws="none",
                timeout_graceful_shutdown=5,
            )
            _Server(config, stopping).run([listener])
    logger.info("Stopped")


def _key_for(address: str, settings: Settings, engine: sa.Engine) -> str | None:
    if settings.api_key is not None:
        return settings.api_key.get_secret_value()
    if ipaddress.ip_address(address).is_loopback:
        return None
    with explain_open_errors(engine):
        key = ensure_key(engine)
    logger.info("On this address requests need an API key; `rbfcast key` prints it")
    return key


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise StartupError(
            f"cannot listen on {host}:{port}: {error.strerror}; pass another --port or --host"
        ) from error
    # Connections inherit this. Without it, a small answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
