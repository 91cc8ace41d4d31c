"""A compute process: a child that works for requests, one call at a time, within a limit on its memory."""

import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from rbfcast.core.errors import RbfcastError
from rbfcast_service.compute.faults import InternalError
from rbfcast_service.compute.launcher import ProcessLauncher
from rbfcast_service.compute.questions import ask_through
from rbfcast_service.compute.served.stored import held_panel_bytes
from rbfcast_service.errors import ServiceError
from rbfcast_service.schemas.feed import Question

MODULES = (
    __name__,
    *(f"{__package__}.{name}" for name in ("intake.jobs", "handlers.answers", "served.series", "served.panel")),
)
"""What a compute process imports for the usual requests. A fork server that has these spares each one the time."""

_TICK_SECONDS = 0.02
_LONGEST_CALL_SECONDS = 600  # Far beyond any work within the limits: this only frees a frozen process's place.


class MemoryLimitError(Exception):
    """The work needs more memory than its limit allows."""


class ProcessLostError(Exception):
    """The compute process could not start, died or froze."""


class ComputeProcess:
    """A handle on one compute process. Its methods block. After any error but the work's own, end it."""

    def __init__(self, launcher: ProcessLauncher) -> None:
        if (child := launcher.start(_answer_calls)) is None:
            raise ProcessLostError
        self._child = child
        try:
            child.pipe.recv()
            self._process = psutil.Process(child.pid)
            self._bytes_at_start = self._bytes()
        except (EOFError, OSError, psutil.Error):
            child.end()
            raise ProcessLostError from None
        self._growth = 0  # the memory that its calls have left behind
        self.held = 0  # of that, about what the panels in its cache hold

    @property
    def waste(self) -> int:
        """The memory that its calls have left behind, and that is of no use to the next."""
        return self._growth - self.held

    def exchange(self, memory_limit: int, message: Any) -> Any:
        """Send a function with its arguments, or an answer. Return the function's result, or its next `Question`.

        The process may grow by `memory_limit` bytes during the function.
        """
        ceiling = self._bytes_at_start + self._growth + memory_limit
        deadline = time.monotonic() + _LONGEST_CALL_SECONDS
        try:
            self._child.pipe.send(message)
            while not self._child.pipe.poll(_TICK_SECONDS):
                if self._bytes() > ceiling:
                    raise MemoryLimitError
                if time.monotonic() > deadline:
                    raise ProcessLostError
            if isinstance(reply := self._child.pipe.recv(), Question):
                return reply
            outcome, self.held = reply
            self._growth = self._bytes() - self._bytes_at_start
        except (EOFError, OSError, psutil.Error):
            raise ProcessLostError from None
        if isinstance(outcome, InternalError):
            raise RuntimeError(f"a compute process raised {outcome.trace}")
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def interrupt(self) -> None:
        """Make a call in progress fail. Any thread may call this."""
        with suppress(psutil.NoSuchProcess):
            self._process.kill()

    def end(self) -> None:
        """Kill the process, and wait until it is gone."""
        self._child.end()

    def _bytes(self) -> int:
        memory = self._process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))  # The libraries' code is no part of the work.


def _answer_calls(parent: Connection) -> None:
    importlib.import_module("rbfcast.api")  # If it was not forked, so that no call's limit pays for the library.
    ask_through(parent)
    parent.send(None)
    while True:
        parent.send((_outcome(*parent.recv()), held_panel_bytes()))


def _outcome(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        return function(*arguments)
    except (RbfcastError, ServiceError) as error:
        return error
    except MemoryError:
        return MemoryLimitError()
    except Exception as error:
        return InternalError.of(error)
