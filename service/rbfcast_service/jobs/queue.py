"""The durable queue of fits, which DBOS keeps in the service's database. A job is a model's id."""

import logging
import time
from contextlib import suppress

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus, error

from rbfcast_service.db import postgres, sqlite
from rbfcast_service.db.database import describe, explain_open_errors
from rbfcast_service.db.schema import SCHEMA
from rbfcast_service.errors import StartupError
from rbfcast_service.jobs.signals import Signal

APPLICATION = "rbfcast"
# Never change these three: jobs queued under other values would be stranded at the upgrade.
APPLICATION_VERSION = "1"
QUEUE = "fits"
WORKFLOW = "fit"

_POLL_SECONDS = 60  # A worker tells DBOS when to look at the queue, so no job is claimed just as it stops DBOS.
_QUIET_SECONDS = 30
_KIND_CHARACTERS = 24  # The rest of a message names a job or an error.


class _Throttle(logging.Filter):
    """Lets each kind of warning through only now and then. During an outage, DBOS would warn at every poll."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind = str(record.msg)[:_KIND_CHARACTERS]
        now = time.monotonic()
        if record.levelno == logging.WARNING and now < self._quiet_until.get(kind, now):
            return False
        self._quiet_until[kind] = now + _QUIET_SECONDS
        return True


logging.getLogger("dbos").addFilter(_Throttle())
# DBOS raises that error too, and the worker says an outage in one line.
logging.getLogger("dbos").addFilter(lambda record: not str(record.msg).startswith("DBOS failed to launch"))


class FitQueue:
    """The queue's operations, through DBOS's client. Making one creates or upgrades DBOS's tables."""

    def __init__(self, engine: sa.Engine) -> None:
        url = postgres.url_for_dbos(engine.url) if engine.dialect.name == "postgresql" else engine.url
        with explain_open_errors(engine):
            try:
                DBOS.migrate(url.render_as_string(hide_password=False), schema=SCHEMA)
            except error.DBOSInitializationError as refusal:  # as when another process holds its lock for 30 s
                raise StartupError(f"cannot set up the queue in {describe(engine)}: {refusal.detail}") from refusal
            sqlite.make_defaults_portable(engine)
        logging.getLogger("dbos").setLevel(logging.WARNING)
        self.job_added = Signal()  # by this process's API
        self.job_ended = Signal()  # by this process's worker
        self._client = DBOSClient(
            system_database_engine=engine,
            dbos_system_schema=SCHEMA,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, model_id: str) -> None:
        """Queue a job as a part of the connection's transaction."""
        self._client.enqueue_in_transaction(
            connection,
            {
                "workflow_name": WORKFLOW,
                "queue_name": QUEUE,
                "workflow_id": model_id,
                "app_version": APPLICATION_VERSION,
            },
            model_id,
        )

    def register(self, jobs_per_worker: int) -> None:
        """Store the queue's settings, with how many jobs a worker may hold. DBOS keeps one such number for all."""
        self._client.register_queue(
            QUEUE, worker_concurrency=jobs_per_worker, polling_interval_sec=_POLL_SECONDS, on_conflict="always_update"
        )

    def allow(self, jobs_per_worker: int) -> None:
        """Set how many jobs a worker may hold, with no write if that is the number already."""
        queue = self._client.retrieve_queue(QUEUE)
        if queue is None or queue.worker_concurrency != jobs_per_worker:
            self.register(jobs_per_worker)

    def held(self) -> dict[str, str]:
        """Return the id of the worker that holds each started job, by the job's id."""
        return {job.workflow_id: job.executor_id for job in self._jobs(["PENDING"]) if job.executor_id is not None}

    def known(self) -> set[str]:
        """Return the ids of all jobs that DBOS has a record of."""
        return {job.workflow_id for job in self._jobs()}

    def is_empty(self) -> bool:
        """Return whether DBOS has no record of any job."""
        return not self._client.list_workflows(name=WORKFLOW, limit=1, load_input=False, load_output=False)

    def hand_back(self, model_id: str) -> None:
        """Put a started job back in the queue."""
        with suppress(error.DBOSNonExistentWorkflowError):  # Its model was deleted meanwhile.
            self._client.resume_workflow(model_id, queue_name=QUEUE)

    def ended(self) -> list[str]:
        """Return the ids of up to 500 jobs that will not run again."""
        return [job.workflow_id for job in self._jobs(["SUCCESS", "ERROR", "CANCELLED"], limit=500)]

    def remove(self, model_ids: list[str]) -> None:
        """Delete DBOS's records of these jobs."""
        self._client.delete_workflows(model_ids)

    def _jobs(self, statuses: list[str] | None = None, limit: int | None = None) -> list[WorkflowStatus]:
        jobs = self._client.list_workflows(
            name=WORKFLOW, status=statuses, limit=limit, load_input=False, load_output=False
        )
        # Asked for one application's workflows, DBOS adds those that name none.
        return [job for job in jobs if job.application_name == APPLICATION]
