"""The limits on a fit's time and memory, kept from outside its process, so that they hold for a frozen one too."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from rbfcast_service.schemas import Notice
from rbfcast_service.settings import MEGABYTE

_TICK_SECONDS = 0.05
_LONGEST_TICK_SECONDS = 1
_LEAST_SHARE = 0.02  # of a core, which a fit is charged even if it gets none, so that every fit ends


class Watchdog:
    def __init__(self, pid: int, max_seconds: float, max_bytes: int) -> None:
        self._pid = pid
        self._max_seconds = max_seconds
        self._max_bytes = max_bytes
        self._done = threading.Event()
        self.verdict: Notice | None = None  # the limit that the process passed

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Kill the process when it passes a limit, or else when the block ends."""
        thread = threading.Thread(target=self._watch, name="watchdog")
        thread.start()
        try:
            yield
        finally:
            self._done.set()
            thread.join()

    def _watch(self) -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._pid)
            try:
                self.verdict = self._await_excess(process)
            finally:
                process.kill()

    def _await_excess(self, process: psutil.Process) -> Notice | None:
        seconds, last, worked = 0.0, time.monotonic(), 0.0
        while not self._done.wait(_TICK_SECONDS):
            now = time.monotonic()
            # A long gap means that the worker itself was paused, which is not the fit's doing.
            tick, last = min(now - last, _LONGEST_TICK_SECONDS), now
            before, worked = worked, sum(process.cpu_times()[:2])
            # Waiting for a core is not its doing either. Being stopped or stuck counts in full.
            share = _LEAST_SHARE if process.status() == psutil.STATUS_RUNNING else 1
            seconds += max(worked - before, share * tick)
            if seconds > self._max_seconds:
                return Notice(
                    code="fit_timeout",
                    message=f"the fit was stopped at its limit of {self._max_seconds:g} s of work; "
                    "use fewer points or centers, or raise RBFCAST_MAX_FIT_SECONDS",
                )
            # Resident memory, since numerical libraries reserve far more address space than they touch.
            if (used := process.memory_info().rss) > self._max_bytes:
                return Notice(
                    code="out_of_memory",
                    message=f"the fit was stopped at {used / MEGABYTE:,.0f} MiB of memory, over its limit of "
                    f"{self._max_bytes / MEGABYTE:,.0f} MiB; use fewer points or centers, "
                    "or raise RBFCAST_MAX_FIT_BYTES",
                )
        return None
