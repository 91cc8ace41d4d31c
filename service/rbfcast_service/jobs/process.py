"""Each fit gets a process of its own: a thread cannot be stopped, and its crash would take others along."""

import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from multiprocessing import forkserver
from typing import Any

from rbfcast_service.jobs.child import Fitted, fit_and_tell
from rbfcast_service.schemas import Notice, Progress

STARTING = Progress(fraction=0, stage="starting")

_CHECK_SECONDS = 0.25

if sys.platform == "win32":
    _context = multiprocessing.get_context("spawn")
else:
    _context = multiprocessing.get_context("forkserver")


def start_fork_server() -> None:
    """Begin loading the library in the background, so that the first fit need not wait for it."""
    if sys.platform != "win32":
        # The fork server is a `python -c`, which would import a user's random.py from the current folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        # Every child runs the console script's imports again, unless they are loaded already.
        _context.set_forkserver_preload([f"{__package__}.preload", fit_and_tell.__module__, "rbfcast_service.cli"])
        forkserver.ensure_running()


def fit_in_process(
    series: bytes, options: dict[str, Any], carry_on: Callable[[Progress], bool]
) -> Fitted | Notice | None:
    """Run a fit, asking `carry_on` a few times a second. Returns None if that said no."""
    receiver, sender = _context.Pipe(duplex=False)
    process = _context.Process(target=fit_and_tell, args=(series, options, sender), name="rbfcast-fit")
    with receiver:
        try:
            with sender:  # Closed here, so that the child's death ends the pipe.
                process.start()
        except (EOFError, BrokenPipeError):
            return _crash(None)
        try:
            progress = STARTING
            while True:
                next_check = time.monotonic() + _CHECK_SECONDS
                while (remaining := next_check - time.monotonic()) > 0 and receiver.poll(remaining):
                    try:
                        message: Progress | Fitted | Notice = receiver.recv()
                    except (EOFError, OSError):
                        process.join(timeout=5)
                        return _crash(process.exitcode)
                    if not isinstance(message, Progress):
                        return message
                    progress = message
                if not carry_on(progress):
                    return None
        finally:
            process.kill()
            process.join()
            process.close()


def _crash(exit_code: int | None) -> Notice:
    if exit_code is None:
        cause = "died; the worker's log may say why"
    elif exit_code < 0:
        cause = f"was killed by signal {-exit_code}, perhaps for want of memory; try fewer points or centers"
    else:
        cause = f"ended with exit code {exit_code}; the worker's log has the details"
    return Notice(code="fit_crashed", message=f"the fit's process {cause}")
