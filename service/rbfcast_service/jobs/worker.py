"""A worker takes fits from the queue, says that it is alive, and takes over from workers that are not."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dbos import DBOS, DBOSPortableJSONSerializer

from rbfcast_service.jobs.process import start_fork_server
from rbfcast_service.jobs.queue import APPLICATION, APPLICATION_VERSION, WORKFLOW, FitQueue
from rbfcast_service.jobs.runner import Runner
from rbfcast_service.schemas import Notice
from rbfcast_service.settings import Settings
from rbfcast_service.store import heartbeats
from rbfcast_service.store.database import UNAVAILABLE
from rbfcast_service.store.models import ModelStore

logger = logging.getLogger(__name__)

# A fit that takes its worker down with it must not do so to every worker in turn.
_MAX_RECOVERIES = 2
_ABANDONED = Notice(
    code="worker_lost",
    message=f"{_MAX_RECOVERIES + 1} workers died while running this fit; check their memory, then fit again",
)
_BROKEN = Notice(code="internal_error", message="the worker could not run this fit; its log has the details")


@dataclass(frozen=True)
class Worker:
    """DBOS is a singleton, so a process runs one worker."""

    store: ModelStore
    queue: FitQueue
    settings: Settings
    # Never reused: two processes under one id would both run its jobs.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    _stopping: threading.Event = field(default_factory=threading.Event)

    @contextmanager
    def running(self) -> Iterator[None]:
        start_fork_server()
        self._announce()  # Before taking a job, or the others would think that job abandoned.
        self._launch()
        keeper = threading.Thread(target=self._keep_watch, name="heartbeat")
        keeper.start()
        try:
            yield
        finally:
            self._stopping.set()
            keeper.join()
            DBOS.destroy()
            self._hand_back()

    def _launch(self) -> None:
        runner = Runner(self.store, self.settings.workers, self._stopping)
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": self.id,
                "system_database_url": self.store.engine.url.render_as_string(hide_password=False),
                "serializer": DBOSPortableJSONSerializer(),
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # The job is idempotent as a whole, so it needs no checkpointed steps.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=_MAX_RECOVERIES)
        def fit(model_id: str) -> None:
            runner.run(model_id)

        DBOS.launch()

    def _keep_watch(self) -> None:
        last_beat = steady_since = time.monotonic()
        while not self._stopping.wait(self.settings.worker_timeout / 5):
            try:
                self._announce()
                now = time.monotonic()
                if now - last_beat > self.settings.worker_timeout / 2:
                    steady_since = now
                last_beat = now
                # What kept this worker from the database may have silenced the others too: let them speak.
                if now - steady_since > self.settings.worker_timeout / 2:
                    self._take_over()
                self._clear_ended()
            except UNAVAILABLE:
                logger.warning("The database is unavailable; trying again")
            except Exception:
                logger.exception("The heartbeat failed; trying again")

    def _announce(self) -> None:
        heartbeats.beat(self.store.engine, self.id, self.settings.workers, self.settings.worker_timeout)
        self.queue.allow(max([self.settings.workers, *heartbeats.roster(self.store.engine).live.values()]))

    def _take_over(self) -> None:
        held = self.queue.held()  # Read first, so that every living holder is in the roster.
        roster = heartbeats.roster(self.store.engine)
        orphans = {model_id: holder for model_id, holder in held.items() if holder not in roster.live}
        for model_id in orphans:
            logger.warning("Model %s: its worker fell silent, so the fit is queued again", model_id)
            self.store.requeue(model_id)
        if orphans:
            DBOS.recover_workflows(list(set(orphans.values())))
        if roster.silent:
            heartbeats.forget(self.store.engine, roster.silent)

    def _clear_ended(self) -> None:
        """Drop the engine's records of ended jobs, and fail any model that its job left unfinished."""
        if ended := self.queue.ended():
            for model_id in self.store.unfinished(list(ended)):
                abandoned = ended[model_id] == "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
                self.store.fail(model_id, _ABANDONED if abandoned else _BROKEN)
            self.queue.remove(list(ended))

    def _hand_back(self) -> None:
        """Left to recovery, these jobs would each lose an attempt, and three restarts would fail them."""
        try:
            for model_id, holder in self.queue.held().items():
                if holder == self.id:
                    self.store.requeue(model_id)
                    self.queue.hand_back(model_id)
                    logger.info("Model %s: fit handed back to the queue", model_id)
            heartbeats.forget(self.store.engine, [self.id])
        except UNAVAILABLE:
            logger.warning("The database is unavailable; the next worker will recover this one's fits")
