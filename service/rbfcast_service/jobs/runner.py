"""One job, from a stored request to a stored result. Running it twice does no harm."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from rbfcast.core.notices import Notice
from rbfcast_service.compute.faults import InternalError
from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.compute.watchdog import MemoryLimit, Rule, Starvation, Starved, TimeLimit, Watchdog
from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.outages import StoppingError, retry_while_unavailable
from rbfcast_service.db.stored_parts import answer_about_predecessor
from rbfcast_service.db.subjobs import Subjobs, lineage, parent_of, round_of
from rbfcast_service.errors import ModelDamagedError, ModelNotFoundError
from rbfcast_service.jobs.child import fit_and_tell
from rbfcast_service.jobs.job import Job
from rbfcast_service.jobs.outcomes import Done, Material, Result, ShardResults, Split
from rbfcast_service.schemas.feed import BlobWanted, PagesWanted
from rbfcast_service.schemas.models import Progress
from rbfcast_service.schemas.submission import Kind
from rbfcast_service.settings import Settings

logger = logging.getLogger(__name__)

STARTING = Progress(fraction=0, stage="starting")
COMPILING = Progress(fraction=0, stage="compiling the numerical kernels")
BROKEN = Notice(code="internal_error", message="the worker could not run this fit; its log has the details")

# A fit that takes its worker down with it must not do so for ever. The limit is generous, since a fit has a
# process of its own and is seldom to blame. Counted here, because DBOS would also count the deaths of workers that
# held the job without having started it.
_MAX_ATTEMPTS = 10
_ABANDONED = Notice(
    code="worker_lost",
    message=f"{_MAX_ATTEMPTS} workers died while running this fit; check their memory, then fit again",
)

_CHECK_SECONDS = 0.25
_LOWEST_PRIORITY = 19  # as steps of niceness
_FAIR_PRIORITY = 1  # as steps of niceness

Answer = TypeVar("Answer")
Outcome = Done | Notice | InternalError | None  # None for a fit that was called off


class Runner:
    """Runs jobs in child processes, and stores their progress and their outcomes."""

    def __init__(
        self, subjobs: Subjobs, launcher: ProcessLauncher, settings: Settings, stopping: threading.Event
    ) -> None:
        self._store = subjobs.store
        self._jobs = subjobs.store.jobs
        self._subjobs = subjobs
        self._launcher = launcher
        self._settings = settings
        self._stopping = stopping

    def run(self, model_id: str) -> bool:
        """Do the fit or the backtest, and say whether this run is the one that ended it."""
        with suppress(StoppingError, ModelNotFoundError):
            waiting = f"Job {model_id}: the database is unavailable; it waits"
            job = Job(model_id, retry_while_unavailable(lambda: self._jobs.kind(model_id), self._stopping, waiting))
            attempts = self._retry_query(job, lambda: self._jobs.attempts(job.id))
            if attempts >= _MAX_ATTEMPTS:
                return self._end(job, _ABANDONED, 0)
            try:
                return self._attempt(job, attempts + 1)
            except StoppingError:
                self._retry_query(job, lambda: self._jobs.requeue(job.id, attempts))
        return False

    def _attempt(self, job: Job, number: int) -> bool:
        if not self._retry_query(job, lambda: self._jobs.begin(job.id, STARTING, number)):
            return False
        logger.info("%s: %s started (attempt %d)", job, job.kind, number)
        started = time.monotonic()
        try:
            outcome = self._fit(job)
        except ModelDamagedError as error:
            outcome = Notice(code=error.code, message=str(error))
        if self._stopping.is_set() and not isinstance(outcome, Done):
            raise StoppingError
        if outcome is None:
            logger.info("%s: %s stopped, as it is no longer wanted", job, job.kind)
            return False
        if isinstance(outcome, InternalError):
            logger.error("%s: the %s raised %s", job, job.kind, outcome.trace)
            outcome = BROKEN
        return self._end(job, outcome, time.monotonic() - started)

    def _end(self, job: Job, outcome: Done | Notice, seconds: float) -> bool:
        if not isinstance(outcome, Notice):
            if ended := self._retry_query(job, lambda: self._publish(job, outcome, seconds)):
                verb = "was split" if isinstance(outcome, Split) else "succeeded"
                logger.info("%s: %s %s in %.2f s", job, job.kind, verb, seconds)
        elif ended := self._retry_query(job, lambda: self._jobs.fail(job.id, outcome, seconds)):
            # The code alone: the message may quote the series.
            logger.warning("%s: %s failed (%s)", job, job.kind, outcome.code)
        if isinstance(outcome, Split) or job.kind in ("part", "assembly"):
            with suppress(*UNAVAILABLE):  # The reconciler's round does it too.
                for split_id in lineage(job.id):
                    Context().run(self._subjobs.advance, split_id)  # DBOS lets no workflow enqueue.
        return ended

    def _publish(self, job: Job, done: Done, seconds: float) -> bool:
        if isinstance(done, Split):
            return self._subjobs.split(job.id, done.head, done.tasks, done.round)
        if isinstance(done, Result):
            finished = parent_of(job.id) if job.kind == "assembly" else job.id
            return self._jobs.publish_result(finished, done.data, seconds)
        seconds = max(seconds, done.report["fit_seconds"])  # An assembly's own are the least of a panel's.
        return self._jobs.publish(parent_of(job.id), done.file, done.input, done.report, seconds)

    def _read_payload(self, job: Job) -> Material:
        stored = self._store.read(job.id, "series")
        if job.kind != "assembly":
            return stored
        sent = self._store.read(parent_of(job.id), "series") if round_of(job.id) else None
        return ShardResults(stored, self._subjobs.outcomes(parent_of(job.id)), sent)

    def _fit(self, job: Job) -> Outcome:
        _, record = self._retry_query(job, lambda: self._store.job(job.id))
        if record.error is not None:
            return record.error
        series = self._retry_query(job, lambda: self._read_payload(job))
        stored = STARTING

        def carry_on(progress: Progress) -> bool:
            nonlocal stored
            if self._stopping.is_set():
                return False
            try:
                if progress == stored:
                    return bool(self._jobs.unfinished([job.id]))
                stored = progress
                return self._jobs.advance(job.id, progress)
            except UNAVAILABLE:
                return True  # The fit itself needs no database.

        while not self._launcher.wait_until_loaded(_CHECK_SECONDS):
            if not carry_on(COMPILING if self._launcher.is_compiling else STARTING):
                return None
        # Forecasts are waited for, so a fit takes what is left. If other programs leave nothing, it has to start
        # again, since only a privileged process may raise a priority.
        outcome = self._fit_in_process(
            job, (job.kind, series, record.options, _LOWEST_PRIORITY), [Starvation()], carry_on
        )
        if isinstance(outcome, Starved):
            logger.info("%s: the machine is busy, so the %s starts again at a higher priority", job, job.kind)
            outcome = self._fit_in_process(job, (job.kind, series, record.options, _FAIR_PRIORITY), [], carry_on)
        assert not isinstance(outcome, Starved)
        return outcome

    def _fit_in_process(
        self,
        job: Job,
        order: tuple[Kind, Material, dict[str, Any], int],
        rules: list[Rule],
        carry_on: Callable[[Progress], bool],
    ) -> Outcome | Starved:
        """Run a job in a child process, under the watchdog's limits and these further rules.

        A thread could not be stopped, and its crash would take other fits along.
        """
        if (child := self._launcher.start(fit_and_tell)) is None:
            return _crash_notice(None)
        limits: list[Rule] = [TimeLimit(self._settings.max_fit_seconds), MemoryLimit(self._settings.max_fit_bytes)]
        watchdog = Watchdog(child.pid, limits + rules)

        def answer(question: BlobWanted | PagesWanted) -> Any:
            return self._retry_query(job, lambda: answer_about_predecessor(self._store.engine, job.id, question))

        try:
            with suppress(EOFError, OSError), watchdog.watching():
                child.pipe.send(order)  # This can block, so it too is watched.
                outcome = _follow(child.pipe, answer, lambda progress: not watchdog.verdict and carry_on(progress))
                return outcome or watchdog.verdict
        finally:
            if isinstance(watchdog.verdict, Starved):  # It needs a core even to die, which can take seconds.
                threading.Thread(target=child.end, daemon=True).start()
            else:
                exit_code = child.end()
        return watchdog.verdict or _crash_notice(exit_code)

    def _retry_query(self, job: Job, action: Callable[[], Answer]) -> Answer:
        """Run a query again until a database outage or a full disk is over. Neither is a reason to fail a fit."""
        return retry_while_unavailable(
            action, self._stopping, f"{job}: the database is unavailable; the {job.kind} waits for it"
        )


def _follow(
    pipe: Connection, answer: Callable[[BlobWanted | PagesWanted], Any], carry_on: Callable[[Progress], bool]
) -> Outcome:
    """Return the child's outcome, or None once `carry_on`, which is asked a few times a second, says no."""
    progress = STARTING
    while True:
        next_check = time.monotonic() + _CHECK_SECONDS
        while (remaining := next_check - time.monotonic()) > 0 and pipe.poll(remaining):
            message: Progress | BlobWanted | PagesWanted | Outcome = pipe.recv()
            if isinstance(message, BlobWanted | PagesWanted):
                pipe.send(answer(message))
            elif isinstance(message, Progress):
                progress = message
            else:
                return message
        if not carry_on(progress):
            return None


def _crash_notice(exit_code: int | None) -> Notice:
    if exit_code is None:
        cause = "could not start; the worker's log may say why"
    elif exit_code < 0:
        cause = f"was killed by signal {-exit_code}, perhaps for want of memory; try fewer points or centers"
    else:
        cause = f"ended with exit code {exit_code}; the worker's log has the details"
    return Notice(code="fit_crashed", message=f"the fit's process {cause}")
