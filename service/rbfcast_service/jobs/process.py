"""Each fit gets a process of its own: a thread cannot be stopped, and its crash would take others along."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from rbfcast_service.jobs.child import Fault, Fitted, fit_and_tell
from rbfcast_service.jobs.watchdog import Watchdog
from rbfcast_service.schemas import Notice, Progress
from rbfcast_service.settings import MEGABYTE, Settings

STARTING = Progress(fraction=0, stage="starting")

_CHECK_SECONDS = 0.25
_STARTS = 3

if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:
    _context = multiprocessing.get_context("forkserver")


def start_fork_server() -> None:
    """Begin loading the library in the background, so that the first fit need not wait for it."""
    if sys.platform != "win32":
        # The fork server is a `python -c`, which would import a user's random.py from the current folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        # Otherwise glibc hands each large matrix back to the system, and a fit spends a quarter of its time
        # on page faults.
        os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * MEGABYTE))
        os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 * MEGABYTE))
        # Every child runs the console script's imports again, unless they are loaded already.
        _context.set_forkserver_preload([f"{__package__}.preload", fit_and_tell.__module__, "rbfcast_service.cli"])
        forkserver.ensure_running()


def fit_in_process(
    series: bytes, options: dict[str, Any], settings: Settings, carry_on: Callable[[Progress], bool]
) -> Fitted | Notice | Fault | None:
    """Run a fit within its limits, asking `carry_on` a few times a second. Returns None if that said no."""
    ours, theirs = _context.Pipe()
    with ours:
        with theirs:  # Closed here, so that the child's death ends the pipe.
            process = _start(theirs)
        if process is None:
            return _crash(None)
        assert process.pid is not None
        watchdog = Watchdog(process.pid, settings.max_fit_seconds, settings.max_fit_bytes)
        try:
            with watchdog.watching():
                ours.send((series, options))  # This can block, so it too is watched.
                return _follow(ours, carry_on)
        except (EOFError, OSError):
            process.join()
            return watchdog.verdict or _crash(process.exitcode)
        finally:
            process.join()
            process.close()


def _start(pipe: Connection) -> BaseProcess | None:
    for _ in range(_STARTS):
        process = _context.Process(target=fit_and_tell, args=(pipe,), name="rbfcast-fit")
        try:
            process.start()
        except (EOFError, ConnectionError):
            time.sleep(_CHECK_SECONDS)  # The fork server died, through no fault of this fit. A start replaces it.
        else:
            return process
    return None


def _follow(pipe: Connection, carry_on: Callable[[Progress], bool]) -> Fitted | Notice | Fault | None:
    progress = STARTING
    while True:
        next_check = time.monotonic() + _CHECK_SECONDS
        while (remaining := next_check - time.monotonic()) > 0 and pipe.poll(remaining):
            message: Progress | Fitted | Notice | Fault = pipe.recv()
            if not isinstance(message, Progress):
                return message
            progress = message
        if not carry_on(progress):
            return None


def _crash(exit_code: int | None) -> Notice:
    if exit_code is None:
        cause = "could not start; the worker's log may say why"
    elif exit_code < 0:
        cause = f"was killed by signal {-exit_code}, perhaps for want of memory; try fewer points or centers"
    else:
        cause = f"ended with exit code {exit_code}; the worker's log has the details"
    return Notice(code="fit_crashed", message=f"the fit's process {cause}")
