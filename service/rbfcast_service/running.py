"""The life of a worker's process, and what the API's shares with it: open the database, run until signalled, stop."""

import logging
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import sqlalchemy as sa

from rbfcast_service import __version__, capacity
from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.db.database import describe, open_database
from rbfcast_service.db.keys import ensure_key, stored_key
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.scoped_keys import known_keys
from rbfcast_service.errors import StartupError
from rbfcast_service.jobs import child
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.jobs.worker import POLL_ALONE_SECONDS, Worker
from rbfcast_service.settings import MEGABYTE, Settings

logger = logging.getLogger(__name__)


def run_worker(settings: Settings) -> None:
    """Run jobs, with no API, until SIGINT or SIGTERM."""
    if settings.workers == 0:
        raise StartupError("workers is 0, but a worker needs at least 1")
    sending_webhooks = webhook_sender(settings)
    settings = lower_to_memory_limit(settings, serving=False)
    stopping = stop_on_signals()
    launcher = ProcessLauncher(child.MODULES, settings.data_dir)
    with launcher.running():
        store, queue = open_storage(settings, stopping)
        worker = Worker(store, queue, launcher, settings, POLL_ALONE_SECONDS)
        with sending_webhooks(store.engine), worker.running():
            logger.info("Working with %d fit slots", settings.workers)
            while not stopping.wait(0.5):  # On Windows, a wait with no end would not see Ctrl-C.
                pass
    logger.info("Stopped")


def webhook_sender(settings: Settings) -> Callable[[sa.Engine], AbstractContextManager[None]]:
    """Check the settings of webhooks, and return what sends a database's for as long as a block lasts."""
    if settings.webhook_url is None:
        return lambda _: nullcontext()
    from rbfcast_service.jobs.webhooks import Receiver, WebhookSender  # Only now, as it loads an HTTP client.

    receiver = Receiver(settings)
    return lambda engine: WebhookSender(receiver, engine).running()


def current_key(settings: Settings) -> str:
    """Return the API key that is set, or else the generated one."""
    if settings.api_key is not None:
        return settings.api_key.get_secret_value()
    engine = open_database(settings)
    if known_keys(engine).are_required:
        return ensure_key(engine)
    if (key := stored_key(engine)) is None:
        raise StartupError(
            f"{describe(engine)} holds no key: one is generated when the service first listens beyond loopback"
        )
    return key


def lower_to_memory_limit(settings: Settings, serving: bool) -> Settings:
    """Return the settings with their defaults fitted to the memory that this process may use, and log any change."""
    fitted = settings.within(memory := capacity.memory_limit(), serving)
    if lowered := [f"RBFCAST_{name.upper()}={value}" for name, value in fitted if value != getattr(settings, name)]:
        logger.info("Within the limit of %d MiB of memory: %s", (memory or 0) // MEGABYTE, ", ".join(lowered))
    return fitted


def open_storage(settings: Settings, stopping: threading.Event) -> tuple[ModelStore, FitQueue]:
    """Open and migrate the database, and return its models and its queue."""
    engine = open_database(settings, stopping)
    logger.info("rbfcast %s keeps its data in %s", __version__, describe(engine))
    return ModelStore(engine), FitQueue(engine)


def stop_on_signals() -> threading.Event:
    """Return an event that SIGINT and SIGTERM set."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping
