"""Starting child processes. Where forking is safe they come from a fork server, which has the library loaded."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkServerContext, SpawnContext
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from rbfcast_service.compute import loading, warming
from rbfcast_service.settings import MEGABYTE

logger = logging.getLogger(__name__)

# Apple's Accelerate can crash in a fork of a process that has used it.
FORKING_IS_SAFE = sys.platform not in ("win32", "darwin")

QUIET_SECONDS = 300  # without a child, after which the fork server gives back its memory

_LOOKS = 10  # for a child, in that time
_STARTS = 3
_PAUSE_SECONDS = 0.25

# Every start reads the exit codes of ended children, and a code can be read only once.
_children_lock = threading.Lock()


@dataclass(frozen=True)
class Child:
    """A child process, with the service's end of its pipe."""

    process: BaseProcess
    pid: int
    pipe: Connection

    def end(self) -> int | None:
        """Kill the process if it lives, and return its exit code."""
        with _children_lock:
            self.process.kill()
        wait([self.process.sentinel])
        with _children_lock:
            self.process.join()
            exit_code = self.process.exitcode
            self.process.close()
        self.pipe.close()
        return exit_code


class ProcessLauncher:
    """Starts child processes, and has the kernels compiled for them.

    The fork server is two thirds of an idle service's memory. So it is stopped after a quiet spell, and the next child
    waits a second or two for a new one.
    """

    def __init__(self, modules: Sequence[str], spare_folder: Path) -> None:
        """`modules` are those whose functions the children run. `spare_folder` serves if no temporary one does."""
        self._modules = modules
        self._spare_folder = spare_folder
        self._loaded = threading.Event()
        self._closed = threading.Event()
        self._is_resting = False
        self._needed_at = time.monotonic()
        self.forks = False
        self.is_compiling = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Load the library in the background. Leaving kills every child, and does not wait for the loading."""
        self.forks = FORKING_IS_SAFE and _find_socket_folder(self._spare_folder)
        # Children are a `python -c`, which would import a user's random.py from the current folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        # Otherwise glibc hands each large matrix back to the system, and a fit spends a quarter of its time
        # on page faults.
        os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * MEGABYTE))
        os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 * MEGABYTE))
        loading.calm_blas_threads()
        if self.forks:
            self._start_fork_server()
            threading.Thread(target=self._rest_when_quiet, daemon=True).start()
        threading.Thread(target=self._load, daemon=True).start()
        try:
            yield
        finally:
            self._closed.set()
            # A start holds the lock for as long as the fork server is loading.
            while not _children_lock.acquire(timeout=_PAUSE_SECONDS):
                _signal_fork_server("SIGKILL")
            for process in multiprocessing.active_children():
                process.kill()
                process.join()  # Left to the interpreter's exit, this would race with the thread that ends the child.
            _children_lock.release()
            _signal_fork_server("SIGKILL")  # Left to itself, it would spend time on unloading the library.

    def wait_until_loaded(self, seconds: float) -> bool:
        """Wait up to `seconds` for the library and its kernels, and return whether they are ready."""
        return self._loaded.wait(seconds)

    def start(self, target: Callable[[Connection], None]) -> Child | None:
        """Run `target` in a new child, with the other end of its pipe. Return None if none could be started."""
        for _ in range(_STARTS):
            ours, theirs = multiprocessing.Pipe()
            process = _context(self.forks).Process(target=_run_child, args=(target, theirs), name="rbfcast")
            try:
                with theirs, _children_lock:  # Closed here, so that the child's death ends the pipe.
                    if self._closed.is_set():
                        return None
                    self._needed_at = time.monotonic()
                    if self._is_resting:
                        self._is_resting = False
                        threading.Thread(target=self._load, daemon=True).start()  # The cache may have been emptied.
                    process.start()
            except (EOFError, OSError):
                ours.close()
                time.sleep(_PAUSE_SECONDS)  # The fork server may have died. Another start replaces it.
            else:
                assert process.pid is not None
                return Child(process, process.pid, ours)
        return None

    def _start_fork_server(self) -> None:
        # Every child runs the console script's imports again, unless they are loaded already.
        preloaded = [f"{__package__}.preload", __name__, *self._modules, "rbfcast_service.cli"]
        multiprocessing.set_forkserver_preload(preloaded)
        forkserver.ensure_running()

    def _rest_when_quiet(self) -> None:
        while not self._closed.wait(QUIET_SECONDS / _LOOKS):
            with _children_lock:
                if multiprocessing.active_children():
                    self._needed_at = time.monotonic()
                elif not self._is_resting and time.monotonic() - self._needed_at > QUIET_SECONDS:
                    self._is_resting = True
                    _signal_fork_server("SIGKILL")  # `multiprocessing` reaps and replaces it at the next start.

    def _load(self) -> None:
        if (compiler := self.start(warming.fill_cache)) is not None:
            with suppress(EOFError, OSError):
                compiler.pipe.recv()
                self.is_compiling = True
                logger.info("Compiling the numerical kernels; fits wait for them")
                while True:
                    compiler.pipe.recv()
            compiler.end()
        # After a stop it would outlive the service, compiling the rest.
        if self.is_compiling and not self._closed.is_set():
            _signal_fork_server("SIGUSR1")
            if (proof := self.start(Connection.close)) is not None:  # It forks again only once it has loaded them.
                proof.end()
        self.is_compiling = False
        self._loaded.set()


def _signal_fork_server(name: str) -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(part.startswith(f"from {forkserver.__name__} ") for part in child.cmdline()):
                child.send_signal(signal.Signals[name])


def _context(forked: bool) -> ForkServerContext | SpawnContext:
    return multiprocessing.get_context("forkserver") if forked else multiprocessing.get_context("spawn")


def _find_socket_folder(spare: Path) -> bool:
    """Choose a temporary folder that can hold the fork server's socket file, and return whether there is one.

    Where the usual one is read-only or full, another takes its place.
    """
    for parent in (None, "/dev/shm", str(spare.absolute())):
        with suppress(OSError), tempfile.TemporaryDirectory(dir=parent) as trial:
            if len(os.fsencode(trial)) < 80:  # A socket's path may have about 100 bytes.
                tempfile.tempdir = str(Path(trial).parent)
                return True
    return False


def _run_child(target: Callable[[Connection], None], parent: Connection) -> None:
    gc.freeze()  # Sweeping what the fork server has loaded would copy its pages.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # When Linux runs out of memory, it is to kill a child, not the service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # The service is gone.
        target(parent)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
