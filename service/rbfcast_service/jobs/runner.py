"""One job, from a stored request to a stored result. Running it twice does no harm."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from rbfcast_service.errors import ModelDamagedError, ModelNotFoundError
from rbfcast_service.jobs.child import Fault, Fitted
from rbfcast_service.jobs.process import STARTING, fit_in_process
from rbfcast_service.schemas import Notice, Progress
from rbfcast_service.settings import Settings
from rbfcast_service.store.database import UNAVAILABLE
from rbfcast_service.store.models import ModelStore

logger = logging.getLogger(__name__)

BROKEN = Notice(code="internal_error", message="the worker could not run this fit; its log has the details")

# A fit that takes its worker down with it must not do so for ever. The limit is generous, since a fit has a
# process of its own and is seldom to blame. Counted here, because
# DBOS would also count the deaths of workers that held the job without having started it.
_MAX_ATTEMPTS = 10
_ABANDONED = Notice(
    code="worker_lost",
    message=f"{_MAX_ATTEMPTS} workers died while running this fit; check their memory, then fit again",
)

Result = TypeVar("Result")


class _StoppingError(Exception):
    """The worker is stopping, and the fit is left for another."""


class Runner:
    def __init__(self, store: ModelStore, settings: Settings, stopping: threading.Event) -> None:
        self._store = store
        self._settings = settings
        self._stopping = stopping

    def run(self, model_id: str) -> bool:
        """Fit the model, and say whether this run is the one that ended it."""
        with suppress(_StoppingError, ModelNotFoundError):
            attempts = self._persist(model_id, lambda: self._store.attempts(model_id))
            if attempts >= _MAX_ATTEMPTS:
                return self._end(model_id, _ABANDONED, 0)
            try:
                return self._attempt(model_id, attempts + 1)
            except _StoppingError:
                self._persist(model_id, lambda: self._store.requeue(model_id, attempts))
        return False

    def _attempt(self, model_id: str, number: int) -> bool:
        if not self._persist(model_id, lambda: self._store.begin(model_id, STARTING, number)):
            return False
        logger.info("Model %s: fit started (attempt %d)", model_id, number)
        started = time.monotonic()
        outcome = self._fit(model_id)
        if self._stopping.is_set() and not isinstance(outcome, Fitted):
            raise _StoppingError
        if outcome is None:
            logger.info("Model %s: fit stopped, as it is no longer wanted", model_id)
            return False
        if isinstance(outcome, Fault):
            logger.error("Model %s: the fit raised %s", model_id, outcome.trace)
            outcome = BROKEN
        return self._end(model_id, outcome, time.monotonic() - started)

    def _end(self, model_id: str, outcome: Fitted | Notice, seconds: float) -> bool:
        if isinstance(outcome, Fitted):
            ended = self._persist(
                model_id, lambda: self._store.publish(model_id, outcome.file, outcome.report, seconds)
            )
            if ended:
                logger.info("Model %s: fit succeeded in %.2f s", model_id, seconds)
        elif ended := self._persist(model_id, lambda: self._store.fail(model_id, outcome, seconds)):
            # The code alone: the message may quote the series.
            logger.warning("Model %s: fit failed (%s)", model_id, outcome.code)
        return ended

    def _fit(self, model_id: str) -> Fitted | Notice | Fault | None:
        record = self._persist(model_id, lambda: self._store.find(model_id))
        if record.error is not None:
            return record.error
        try:
            series = self._persist(model_id, lambda: self._store.read(model_id, "series"))
        except ModelDamagedError as error:
            return Notice(code=error.code, message=str(error))
        stored = STARTING

        def carry_on(progress: Progress) -> bool:
            nonlocal stored
            if self._stopping.is_set():
                return False
            try:
                if progress == stored:
                    return bool(self._store.unfinished([model_id]))
                stored = progress
                return self._store.advance(model_id, progress)
            except UNAVAILABLE:
                return True  # The fit itself needs no database.

        return fit_in_process(series, record.options, self._settings, carry_on)

    def _persist(self, model_id: str, action: Callable[[], Result]) -> Result:
        """Outlast a database outage or a full disk, which is no reason to fail a fit."""
        warned = False
        while True:
            try:
                return action()
            except UNAVAILABLE:
                if not warned:
                    logger.warning("Model %s: the database is unavailable; the fit waits for it", model_id)
                    warned = True
                if self._stopping.wait(1):
                    raise _StoppingError from None
