"""DBOS's part in a worker, which is to claim queued jobs and give each a thread.

It runs only while there are jobs. Its own threads poll the database, at a cost of over 1% of a core, and no setting
slows them down.
"""

import threading
import time
from collections.abc import Callable

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from rbfcast_service.db.schema import SCHEMA
from rbfcast_service.jobs.queue import APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW

_LISTENER_SECONDS = 0.05  # No job waits for a message, but stopping waits for the thread that polls for them.


class Dispatcher:
    """Launches DBOS when it is needed, and stops it. DBOS is a singleton, so a process has one dispatcher."""

    def __init__(self, worker_id: str, engine: sa.Engine, run_job: Callable[[str], None]) -> None:
        self._worker_id = worker_id
        self._engine = engine
        self._run_job = run_job
        self._lock = threading.Lock()
        self._dispatched_at = 0.0
        self.is_running = False

    def dispatch(self) -> None:
        """Have DBOS claim as many queued jobs as this worker may hold. It does so in the background."""
        with self._lock:
            if not self.is_running:
                self._launch()
            DBOS.wake_queue(QUEUE)
            self._dispatched_at = time.monotonic()

    def stop(self, unused_since: float = float("inf")) -> None:
        """Stop DBOS, unless it was asked to dispatch after this moment of `time.monotonic`."""
        with self._lock:
            if self.is_running and self._dispatched_at <= unused_since:
                self._destroy()

    def _launch(self) -> None:
        try:
            self._configure()
            DBOS.launch()
        except Exception:
            self._destroy()
            raise
        self.is_running = True

    def _destroy(self) -> None:
        self.is_running = False
        DBOS.destroy(destroy_registry=True)

    def _configure(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": self._worker_id,
                "system_database_engine": self._engine,
                "dbos_system_schema": SCHEMA,
                "run_migrations": False,
                "use_listen_notify": False,  # Listening would hold a connection.
                "notification_listener_polling_interval_sec": _LISTENER_SECONDS,
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # The job is idempotent as a whole, so it needs no checkpointed steps. The runner limits the attempts.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def fit(model_id: str) -> None:
            self._run_job(model_id)

        DBOS.listen_queues([QUEUE])
