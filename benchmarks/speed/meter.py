"""CPU time, wall time and peak memory of an action, in this process, its children and a service."""

import ctypes
import re
import resource
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

LONG_CALL = 1.0  # seconds, from which one call is measurement enough
REPEAT_SECONDS = 0.25
MAX_REPEATS = 30
_LIBC = ctypes.CDLL(None)


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float
    floor: float | None = None  # of the CPU time


def measure(action, service=None, memory=lambda: 0.0, min_repeats=0):
    """Return the cost of one call: the mean CPU time of all the processes involved, and the median wall time.

    The first call gives the peak of `memory`. If it is quick, it only warms up, and further calls give the times.
    """
    before = cpu_seconds(service)
    with watching(memory) as watch:
        walls = [wall_seconds(action)]
    cpu = cpu_seconds(service) - before - watch.cpu
    if min(cpu, walls[0]) < LONG_CALL or min_repeats:
        before = cpu_seconds(service)
        walls = [wall_seconds(action)]
        while len(walls) < min_repeats or (sum(walls) < REPEAT_SECONDS and len(walls) < MAX_REPEATS):
            walls.append(wall_seconds(action))
        cpu = (cpu_seconds(service) - before) / len(walls)
    return Cost(cpu, median(walls), watch.peak)


def wall_seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def cpu_seconds(service=None):
    """Return the CPU time so far of this process, its ended children and the service, less what asking has cost."""
    began = time.thread_time()
    served = service.cpu_seconds() if service else 0
    cpu_seconds.overhead += time.thread_time() - began
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime + served - cpu_seconds.overhead


cpu_seconds.overhead = 0.0


def process_cpu_seconds(process):
    """Return another process's CPU time with its ended children's. Its clock is finer than psutil's 10 ms."""
    clock = ctypes.c_int()
    if _LIBC.clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise psutil.NoSuchProcess(process.pid)
    times = process.cpu_times()
    return time.clock_gettime(clock.value) + times.children_user + times.children_system


@dataclass
class Watch:
    peak: float = 0.0
    cpu: float = 0.0  # that the watching took


@contextmanager
def watching(memory):
    """Sample `memory` until the block ends, with at most a tenth of a core."""
    watch = Watch()
    ended = threading.Event()

    def sample():
        is_last = False
        pause = 0.03
        while not is_last:
            is_last = ended.wait(pause)
            watch.peak = max(watch.peak, memory())
            pause = max(0.03, 10 * (time.thread_time() - watch.cpu))
            watch.cpu = time.thread_time()

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield watch
    finally:
        ended.set()
        thread.join()


def proc_megabytes(pid, file, field):
    """Return a field of a process's file in /proc, or 0 if the process has ended."""
    with suppress(OSError):
        if found := re.search(rf"^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE):
            return int(found[1]) * 1024 / 1e6
    return 0.0


def memory_from_now(base):
    """Return a function that gives `base` plus the most that this process has allocated since now."""

    def peak():
        return proc_megabytes("self", "status", "VmHWM") - proc_megabytes("self", "status", "RssFile")

    _LIBC.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM
    start = peak()
    return lambda: base + max(0, peak() - start)


class Program:
    """An action that runs a program to its end."""

    def __init__(self, *arguments, stdin=b""):
        self.arguments = [str(argument) for argument in arguments]
        self.stdin = stdin
        self.pid = None

    def __call__(self):
        pipe = subprocess.PIPE
        with subprocess.Popen(self.arguments, stdin=pipe, stdout=subprocess.DEVNULL, stderr=pipe) as process:
            self.pid = process.pid
            _, errors = process.communicate(self.stdin)
        if process.returncode:
            raise RuntimeError(f"{' '.join(self.arguments)} failed: {errors.decode()[-500:]}")

    def megabytes(self):
        return proc_megabytes(self.pid, "status", "VmHWM")

    def cost(self, service=None, min_repeats=0):
        return measure(self, service, self.megabytes, min_repeats)
