"""A worker takes fits from the queue, says that it is alive, and takes over from workers that are not."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from dbos import DBOS, DBOSPortableJSONSerializer

from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.db import heartbeats
from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.postgres import end_stalled_sessions
from rbfcast_service.db.schema import SCHEMA
from rbfcast_service.db.subjobs import Subjobs
from rbfcast_service.jobs.queue import APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW, FitQueue
from rbfcast_service.jobs.reconciler import Reconciler
from rbfcast_service.jobs.runner import Runner
from rbfcast_service.jobs.slots import Slots
from rbfcast_service.settings import Settings

logger = logging.getLogger(__name__)

_ROUND_SECONDS = 1
_LOOK_SECONDS = 0.1


class _Unfinished(BaseException):
    """Leaves a job to the reconciler. Not an `Exception`, which DBOS would record as the job's end."""


class Worker:
    """Runs queued jobs, a heartbeat and the reconciler. DBOS is a singleton, so a process runs one worker."""

    def __init__(self, store: ModelStore, queue: FitQueue, launcher: ProcessLauncher, settings: Settings) -> None:
        self._id = uuid.uuid4().hex  # Never reused: two processes under one id would both run its jobs.
        self._engine = store.engine
        self._jobs = store.jobs
        self._queue = queue
        self._settings = settings
        self._stopping = threading.Event()
        self._slots = Slots(settings.workers)
        subjobs = Subjobs(store, queue.enqueue)
        self._runner = Runner(subjobs, launcher, settings, self._stopping)
        self._reconciler = Reconciler(self._id, subjobs, queue, self._slots)
        self._is_registered = False
        self._last_beat = self._steady_since = time.monotonic()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Take jobs for as long as the block lasts, and then hand back the unfinished ones."""
        with suppress(*UNAVAILABLE):  # As on a full disk. The API has to start all the same, and the rounds try again.
            self._register()
        # A thread for each, since a round may wait for a lock, and the others must not.
        threads = [
            threading.Thread(target=self._repeat, args=(self._beat, self._settings.worker_timeout / 5)),
            threading.Thread(target=self._repeat, args=(self._make_round, _ROUND_SECONDS)),
            threading.Thread(target=self._repeat, args=(self._look_for_jobs, _LOOK_SECONDS)),
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._slots.close()
            for thread in threads:
                thread.join()
            DBOS.destroy()
            try:
                self._reconciler.leave()
            except UNAVAILABLE:
                logger.warning("The database is unavailable; the next worker will recover this one's fits")

    def _register(self) -> None:
        self._beat()  # Before taking a job, or the others would think that job abandoned.
        self._queue.register(max([self._settings.workers, *heartbeats.roster(self._engine).live.values()]))
        try:
            self._launch()
        except Exception:
            DBOS.destroy(destroy_registry=True)
            raise
        self._is_registered = True

    def _launch(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": self._id,
                "system_database_engine": self._engine,
                "dbos_system_schema": SCHEMA,
                "run_migrations": False,
                "use_listen_notify": False,  # No job waits for a message, and listening would hold a connection.
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # The job is idempotent as a whole, so it needs no checkpointed steps. The runner limits the attempts.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def fit(model_id: str) -> None:
            with self._slots.acquire(model_id) as granted:
                ended = granted and self._runner.run(model_id)
            if not granted:
                # DBOS counts the job as this worker's for so long, and lets an idle worker have it.
                self._stopping.wait(_ROUND_SECONDS)
            if not ended or self._stopping.is_set():
                raise _Unfinished

        DBOS.listen_queues([QUEUE])
        DBOS.launch()

    def _repeat(self, action: Callable[[], None], seconds: float) -> None:
        available = True
        while not self._stopping.wait(seconds):
            try:
                action()
                available = True
            except UNAVAILABLE as error:
                if available:
                    logger.warning("The database is unavailable; trying again: %s", getattr(error, "orig", error))
                available = False
            except Exception:
                logger.exception("The worker's upkeep failed; trying again")

    def _beat(self) -> None:
        heartbeats.beat(self._engine, self._id, self._settings.workers, self._settings.worker_timeout)
        now = time.monotonic()
        if now - self._last_beat > self._settings.worker_timeout / 2:
            self._steady_since = now
        self._last_beat = now
        end_stalled_sessions(self._engine)

    def _look_for_jobs(self) -> None:
        if self._is_registered and self._jobs.any_queued():
            DBOS.wake_queue(QUEUE)

    def _make_round(self) -> None:
        if not self._is_registered:
            self._register()
        # What kept this worker from the database may have silenced the others too: let them speak.
        now = time.monotonic()
        grace = self._settings.worker_timeout / 2
        self._reconciler.make_round(trust_silence=now - self._last_beat < grace < now - self._steady_since)
