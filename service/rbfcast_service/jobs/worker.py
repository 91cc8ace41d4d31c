"""A worker takes fits from the queue, says that it is alive, and takes over from workers that are not."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.db import heartbeats
from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.models import ModelStore
from rbfcast_service.db.postgres import end_stalled_sessions
from rbfcast_service.db.subjobs import Subjobs
from rbfcast_service.jobs.dispatcher import Dispatcher
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.jobs.reconciler import Reconciler
from rbfcast_service.jobs.runner import Runner
from rbfcast_service.jobs.slots import Slots
from rbfcast_service.settings import Settings

logger = logging.getLogger(__name__)

POLL_ALONE_SECONDS = 0.1
POLL_BESIDE_API_SECONDS = 0.5  # The API of its own process signals each job that it queues.

_ROUND_SECONDS = 1
_FIRST_RETRY_SECONDS = 0.02
_LINGER_SECONDS = 1.5  # for which DBOS runs on with no job. That costs about as much as launching it again.


class _Unfinished(BaseException):
    """Leaves a job to the reconciler. Not an `Exception`, which DBOS would record as the job's end."""


class Worker:
    """Runs queued jobs, a heartbeat and the reconciler. DBOS is a singleton, so a process runs one worker."""

    def __init__(
        self, store: ModelStore, queue: FitQueue, launcher: ProcessLauncher, settings: Settings, poll_seconds: float
    ) -> None:
        """`poll_seconds` is how often it looks for jobs that other processes have queued."""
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
        self._dispatcher = Dispatcher(self._id, store.engine, self._run_job)
        self._is_registered = False
        self._last_beat = self._steady_since = time.monotonic()
        self._look_now = threading.Event()
        self._poll_seconds = poll_seconds
        self._next_look_seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Take jobs for as long as the block lasts, and then hand back the unfinished ones."""
        with suppress(*UNAVAILABLE):  # As on a full disk. The API has to start all the same, and the rounds try again.
            self._register()
        # A thread for each, since a round may wait for a lock, and the others must not.
        threads = [
            threading.Thread(target=self._repeat, args=(self._beat, self._settings.worker_timeout / 5)),
            threading.Thread(target=self._repeat, args=(self._make_round, _ROUND_SECONDS)),
            threading.Thread(target=self._repeat, args=(self._look_for_jobs, 0)),
        ]
        for thread in threads:
            thread.start()
        try:
            with self._queue.job_added.connected(self._look_now.set):
                yield
        finally:
            self._stopping.set()
            self._look_now.set()
            self._slots.close()
            for thread in threads:
                thread.join()
            self._dispatcher.stop()
            try:
                self._reconciler.leave()
            except UNAVAILABLE:
                logger.warning("The database is unavailable; the next worker will recover this one's fits")

    def _register(self) -> None:
        self._beat()  # Before taking a job, or the others would think that job abandoned.
        self._queue.register(max([self._settings.workers, *heartbeats.roster(self._engine).live.values()]))
        self._is_registered = True

    def _run_job(self, model_id: str) -> None:
        with self._slots.acquire(model_id) as granted:
            ended = granted and self._runner.run(model_id)
        if granted:
            self._queue.job_ended.send()
            self._look_now.set()
        else:
            # DBOS counts the job as this worker's for so long, and lets an idle worker have it.
            self._stopping.wait(_ROUND_SECONDS)
        if not ended or self._stopping.is_set():
            raise _Unfinished

    def _repeat(self, action: Callable[[], None], seconds: float) -> None:
        available = True
        while not self._stopping.is_set():
            try:
                action()
                available = True
            except UNAVAILABLE as error:
                if available:
                    logger.warning("The database is unavailable; trying again: %s", getattr(error, "orig", error))
                available = False
            except Exception:
                logger.exception("The worker's upkeep failed; trying again")
            self._stopping.wait(seconds)

    def _beat(self) -> None:
        heartbeats.beat(self._engine, self._id, self._settings.workers, self._settings.worker_timeout)
        now = time.monotonic()
        if now - self._last_beat > self._settings.worker_timeout / 2:
            self._steady_since = now
        self._last_beat = now
        end_stalled_sessions(self._engine)

    def _look_for_jobs(self) -> None:
        """Wait for a signal or the next poll, and dispatch if a job waits and a slot is free.

        DBOS frees a job's place a moment after its slot, so a look that finds a job is repeated, at growing intervals.
        """
        is_signalled = self._look_now.wait(self._next_look_seconds)
        self._look_now.clear()
        retry_seconds = _FIRST_RETRY_SECONDS if is_signalled else max(2 * self._next_look_seconds, _FIRST_RETRY_SECONDS)
        self._next_look_seconds = self._poll_seconds
        if self._is_registered and self._slots.has_room() and self._jobs.any_queued():
            self._dispatcher.dispatch()
            self._next_look_seconds = min(retry_seconds, self._poll_seconds)

    def _make_round(self) -> None:
        """Reconcile, and keep DBOS running for as long as there are jobs. An idle worker's round is one small query."""
        if not self._is_registered:
            self._register()
        began = time.monotonic()
        has_jobs = self._jobs.any_unfinished()
        if not (has_jobs or self._dispatcher.is_running or self._reconciler.is_search_due()):
            return
        if has_jobs or self._slots.jobs() or not self._queue.is_empty():
            self._dispatcher.dispatch()  # First, as taking over a job needs DBOS.
        else:
            self._dispatcher.stop(unused_since=began - _LINGER_SECONDS)
        # What kept this worker from the database may have silenced the others too: let them speak.
        now = time.monotonic()
        grace = self._settings.worker_timeout / 2
        self._reconciler.make_round(trust_silence=now - self._last_beat < grace < now - self._steady_since)
        if has_jobs:
            self._look_now.set()  # The round may have queued some.
