"""A worker's reconciliation loop, which sees to it that every job is queued, run by a living worker, or gone."""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from dbos import DBOS

from rbfcast_service.db import heartbeats
from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.heartbeats import WorkerRegistry
from rbfcast_service.db.subjobs import Subjobs
from rbfcast_service.jobs.job import Job
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.jobs.runner import BROKEN
from rbfcast_service.jobs.slots import Slots

logger = logging.getLogger(__name__)

_SEARCH_SECONDS = 10


class Reconciler:
    """Compares the queue with the stored jobs and the heartbeats, and repairs what differs."""

    def __init__(self, worker_id: str, subjobs: Subjobs, queue: FitQueue, slots: Slots) -> None:
        self._id = worker_id
        self._jobs = subjobs.store.jobs
        self._subjobs = subjobs
        self._queue = queue
        self._slots = slots
        self._unattended: set[str] = set()
        self._reported: set[str] = set()
        self._next_search = 0.0

    def make_round(self, trust_silence: bool) -> None:
        """Reconcile once. Silent workers' jobs are taken over only with `trust_silence`."""
        held = self._queue.held()  # Read first, so that every living holder is among the workers.
        workers = heartbeats.roster(self._jobs.engine)
        if trust_silence:
            self._take_over(held, workers)
        self._release_unattended(held)
        self._pass_on_waiting(held, workers)
        self._clear_ended()
        for model_id in self._subjobs.parents():
            with self._isolate_errors(model_id):
                self._advance(model_id)
        if self.is_search_due():
            self._queue_jobless()
            self._next_search = time.monotonic() + _SEARCH_SECONDS
        if workers.live:
            self._queue.allow(max(workers.live.values()))

    def is_search_due(self) -> bool:
        """Return whether the next round is to look for jobs that the queue lacks, as it does now and then."""
        return time.monotonic() > self._next_search

    def leave(self) -> None:
        """Hand back every job, so that no other worker has to wait for this one's silence."""
        self._release(self._held_here(self._queue.held()))
        self._clear_ended()
        heartbeats.forget(self._jobs.engine, [self._id])

    def _take_over(self, held: dict[str, str], workers: WorkerRegistry) -> None:
        """Queue again the jobs that silent workers hold, and forget those workers."""
        orphans = {model_id: holder for model_id, holder in held.items() if holder not in {self._id, *workers.live}}
        for model_id in orphans:
            with self._isolate_errors(model_id):
                if self._jobs.requeue(model_id):
                    job = self._job(model_id)
                    logger.warning("%s: its worker fell silent, so the %s is queued again", job, job.kind)
        if orphans:
            DBOS.recover_workflows(list(set(orphans.values())))
        if workers.silent:
            heartbeats.forget(self._jobs.engine, workers.silent)

    def _release_unattended(self, held: dict[str, str]) -> None:
        """Hand back the jobs that are in this worker's name but in none of its slots.

        DBOS leaves a job so if it could not start or close it, as on a full disk.
        """
        unattended = self._held_here(held) - self._slots.jobs()
        self._release(unattended & self._unattended)  # Seen only once, it may be just starting or ending.
        self._unattended = unattended - self._unattended

    def _pass_on_waiting(self, held: dict[str, str], workers: WorkerRegistry) -> None:
        """Hand back as many of this worker's waiting jobs as other workers have free slots."""
        loads = Counter(held.values())
        idle = sum(max(0, slots - loads[worker]) for worker, slots in workers.live.items() if worker != self._id)
        self._release(self._slots.dismiss(idle))

    def _clear_ended(self) -> None:
        """Drop the engine's records of ended jobs, and fail any model that its job left unfinished."""
        if ended := self._queue.ended():
            split = self._subjobs.parents()  # Read first: a fit has parts from before its job ends until it does.
            for model_id in self._jobs.unfinished(ended) - split:
                with self._isolate_errors(model_id):
                    self._fail(model_id)
            self._queue.remove(ended)

    def _advance(self, model_id: str) -> None:
        """Queue the next steps of a split fit, or fail it if their records cannot be used."""
        try:
            self._subjobs.advance(model_id)
        except UNAVAILABLE:
            raise
        except Exception:
            self._fail(model_id)
            raise

    def _fail(self, model_id: str) -> None:
        if self._jobs.fail(model_id, BROKEN):
            job = self._job(model_id)
            logger.error("%s: %s failed (%s)", job, job.kind, BROKEN.code)

    @contextmanager
    def _isolate_errors(self, model_id: str) -> Iterator[None]:
        """Keep an error with one job from ending the round, and log it once."""
        try:
            yield
        except UNAVAILABLE:
            raise
        except Exception:
            if model_id not in self._reported:
                self._reported.add(model_id)
                logger.exception("Job %s: its upkeep failed; the others go on", model_id)

    def _queue_jobless(self) -> None:
        """Enqueue the unfinished fits that DBOS has no job for, as after a restore or an upgrade from 0.1.0."""
        if unfinished := self._jobs.backlog():
            known = self._queue.known() | self._subjobs.parents()
            for model_id in unfinished:
                if model_id not in known:
                    with self._isolate_errors(model_id):
                        self._jobs.requeue_with(model_id, self._queue.enqueue)

    def _release(self, model_ids: Collection[str]) -> None:
        for model_id in model_ids:
            with self._isolate_errors(model_id):
                if self._jobs.requeue(model_id):
                    self._queue.hand_back(model_id)
                    job = self._job(model_id)
                    logger.info("%s: %s handed back to the queue", job, job.kind)
                else:
                    self._queue.remove([model_id])

    def _job(self, model_id: str) -> Job:
        return Job(model_id, self._jobs.kind(model_id))

    def _held_here(self, held: dict[str, str]) -> set[str]:
        return {model_id for model_id, holder in held.items() if holder == self._id}
