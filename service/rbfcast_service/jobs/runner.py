"""One job, from a stored request to a stored result. Running it twice does no harm."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from rbfcast_service.errors import ModelDamagedError, ModelNotFoundError
from rbfcast_service.jobs.child import Fitted
from rbfcast_service.jobs.process import STARTING, fit_in_process
from rbfcast_service.schemas import Notice, Progress
from rbfcast_service.store.database import UNAVAILABLE
from rbfcast_service.store.models import ModelStore

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Interrupted(BaseException):
    """The worker is stopping. Not an `Exception`, which DBOS would record as the job's end."""


class Runner:
    def __init__(self, store: ModelStore, slots: int, stopping: threading.Event) -> None:
        self._store = store
        self._slots = threading.Semaphore(slots)
        self._stopping = stopping

    def run(self, model_id: str) -> None:
        # Where workers differ in size, DBOS may give this one more jobs than it has slots.
        with self._slots, suppress(ModelNotFoundError):
            if self._stopping.is_set():
                raise Interrupted
            if not self._persist(lambda: self._store.advance(model_id, STARTING)):
                return
            logger.info("Model %s: fit started", model_id)
            outcome = self._fit(model_id)
            if isinstance(outcome, Fitted):
                if self._persist(lambda: self._store.publish(model_id, outcome.file, outcome.report, 0)):
                    logger.info("Model %s: fit succeeded", model_id)
            elif self._stopping.is_set():
                raise Interrupted
            elif outcome is None:
                logger.info("Model %s: fit stopped, as it is no longer wanted", model_id)
            elif self._persist(lambda: self._store.fail(model_id, outcome)):
                logger.warning("Model %s: fit failed (%s)", model_id, outcome.code)

    def _fit(self, model_id: str) -> Fitted | Notice | None:
        options = self._persist(lambda: self._store.find(model_id)).options
        try:
            series = self._persist(lambda: self._store.read(model_id, "series"))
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

        return fit_in_process(series, options, carry_on)

    def _persist(self, action: Callable[[], Result]) -> Result:
        """Outlast a database outage, which is no reason to fail a fit."""
        while True:
            try:
                return action()
            except UNAVAILABLE:
                logger.warning("The database is unavailable; trying again")
                if self._stopping.wait(1):
                    raise Interrupted from None
