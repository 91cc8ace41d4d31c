"""Starting children. Where forking is safe they come of a fork server, which has the library ready for them."""

import importlib
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkServerContext, SpawnContext
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from rbfcast_service.processes import COMPILING_SIGN
from rbfcast_service.settings import MEGABYTE

logger = logging.getLogger(__name__)

# Apple's Accelerate can crash in a fork of a process that has used it.
FORKING_IS_SAFE = sys.platform not in ("win32", "darwin")

_PRELOAD = f"{__package__}.preload"
_STARTS = 3
_PAUSE_SECONDS = 0.05

# Every start reads the exit codes of ended children, and a code can be read only once.
_family_lock = threading.Lock()


@dataclass(frozen=True)
class Child:
    process: BaseProcess
    pid: int
    pipe: Connection
    forked: bool

    def end(self) -> int | None:
        """Kill it if it lives, and give its exit code."""
        with _family_lock:
            self.process.kill()
        wait([self.process.sentinel])
        with _family_lock:
            self.process.join()
            exit_code = self.process.exitcode
            self.process.close()
        self.pipe.close()
        return exit_code


class Nursery:
    def __init__(self, modules: Sequence[str], spare_folder: Path) -> None:
        """`modules` are those whose functions the children run. `spare_folder` serves if no temporary one does."""
        self._modules = modules
        self._spare_folder = spare_folder
        self._sign: Path | None = None
        self._loaded = threading.Event()
        self._closed = False
        self.forks = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Load the library in the background. Leaving kills every child, and does not wait for the loading."""
        folder = _scratch_folder(self._spare_folder)
        self.forks = FORKING_IS_SAFE and folder is not None  # A fork server needs a socket file.
        if folder is not None:
            self._sign = folder / "compiling"
            os.environ[COMPILING_SIGN] = str(self._sign)
        # Children are a `python -c`, which would import a user's random.py from the current folder.
        os.environ["PYTHONSAFEPATH"] = "1"
        # Otherwise glibc hands each large matrix back to the system, and a fit spends a quarter of its time
        # on page faults.
        os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * MEGABYTE))
        os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 * MEGABYTE))
        loaders = self._begin_loading(folder)
        try:
            yield
        finally:
            with _family_lock:
                self._closed = True
                for process in multiprocessing.active_children():
                    process.kill()
            for loader in [] if self._loaded.is_set() else loaders:
                with suppress(psutil.NoSuchProcess):
                    loader.kill()
            if folder is not None:
                shutil.rmtree(folder, ignore_errors=True)

    @property
    def is_loaded(self) -> bool:
        return self._loaded.is_set()

    @property
    def is_compiling(self) -> bool:
        return not self.is_loaded and self._sign is not None and self._sign.exists()

    def wait_until_loaded(self, seconds: float) -> bool:
        return self._loaded.wait(seconds)

    def start(self, target: Callable[[Connection], None]) -> Child | None:
        """Run `target` with the other end of the child's pipe. Gives None if no process could be started.

        Loading takes a moment and is waited for. Compiling can take minutes, so a child then starts from nothing.
        """
        while self.forks and not (self._closed or self.is_compiling or self.wait_until_loaded(_PAUSE_SECONDS)):
            pass
        forked = self.forks and self.is_loaded
        for _ in range(_STARTS):
            ours, theirs = multiprocessing.Pipe()
            process = _context(forked).Process(target=_live, args=(target, theirs), name="rbfcast")
            try:
                with theirs, _family_lock:  # Closed here, so that the child's death ends the pipe.
                    if self._closed:
                        return None
                    process.start()
            except (EOFError, OSError):
                ours.close()
                time.sleep(5 * _PAUSE_SECONDS)  # The fork server may have died. Another start replaces it.
            else:
                assert process.pid is not None
                return Child(process, process.pid, ours, forked)
        return None

    def _begin_loading(self, folder: Path | None) -> set[psutil.Process]:
        if sys.platform != "win32":
            resource_tracker.ensure_running()
        before = set(psutil.Process().children())
        first = _context(self.forks).Process(target=importlib.import_module, args=(_PRELOAD,), name="rbfcast")
        if self.forks:
            # Every child runs the console script's imports again, unless they are loaded already.
            forkserver.set_forkserver_preload([_PRELOAD, __name__, *self._modules, "rbfcast_service.cli"])
            forkserver.ensure_running()
        else:
            first.start()  # It fills the kernels' cache for the others.

        def follow() -> None:
            with suppress(EOFError, OSError):
                if self.forks:
                    first.start()  # Returns once the fork server is ready.
                wait([first.sentinel])
            self._loaded.set()
            if folder is not None:
                shutil.rmtree(folder, ignore_errors=True)

        def announce() -> None:
            while not self.wait_until_loaded(4 * _PAUSE_SECONDS):
                if self.is_compiling:
                    logger.info("Compiling the numerical kernels; fits wait for them")
                    return

        for action in (follow, announce):
            threading.Thread(target=action, daemon=True).start()
        return set(psutil.Process().children()) - before


def _context(forked: bool) -> ForkServerContext | SpawnContext:
    return multiprocessing.get_context("forkserver") if forked else multiprocessing.get_context("spawn")


def _scratch_folder(spare: Path) -> Path | None:
    """A new private folder. Where the usual place is read-only or full, another becomes the temporary one."""
    for parent in (None, "/dev/shm", str(spare.absolute())):
        with suppress(OSError):
            folder = Path(tempfile.mkdtemp(prefix="rbfcast-", dir=parent))
            if len(bytes(folder)) < 80:  # A socket's path may have about 100 bytes.
                tempfile.tempdir = str(folder.parent)
                return folder
            folder.rmdir()
    return None


def _live(target: Callable[[Connection], None], parent: Connection) -> None:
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
