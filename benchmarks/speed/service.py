"""A service on loopback and SQLite, what its processes use, and ways to keep it busy."""

import re
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import httpx
import psutil

from harness import Process
from speed.meter import proc_megabytes, process_cpu_seconds

RBFCAST = Path(sys.executable).with_name("rbfcast")
PATIENCE = 3600  # seconds, for any one request


class Service(Process):
    def request(self, method, path, content=None, /, headers=None, **query):
        response = self.http.request(method, path, content=content, headers=headers, params=query)
        if not response.is_success:
            raise RuntimeError(f"{method} {path} failed: {response.text[:500]}")
        return response

    def reconnect(self):
        """Make connections of this process's own, in place of those that a fork has inherited."""
        self.http = httpx.Client(base_url=self.http.base_url, timeout=PATIENCE, trust_env=False)

    def get(self, path, **query):
        return self.request("GET", path, **query)

    def post_json(self, path, text, **headers):
        return self.request("POST", path, text, {"Content-Type": "application/json"} | headers)

    def finish(self, response):
        """Wait for the fit or backtest that a response has accepted, and return its record."""
        record = response.json()
        while not record["finished_at"]:
            record = self.get(response.headers["Location"], wait=60).json()
        if record["status"] != "succeeded":
            raise RuntimeError(record["error"])
        return record

    def fit_file(self, content, **options):
        return self.finish(self.request("POST", "/fit", content, wait=60, **options))

    def processes(self):
        return [psutil.Process(self.popen.pid), *self.descendants()]

    def cpu_seconds(self):
        """Return the CPU time of all its processes, the ended ones included."""
        while True:
            with suppress(psutil.NoSuchProcess, OSError):  # One ended meanwhile, and its time is now its parent's.
                return sum(map(process_cpu_seconds, self.processes()))

    def megabytes(self):
        """Return the memory of all its processes. What they share counts once, and in full if others share it too."""
        allocated = sum(proc_megabytes(process.pid, "smaps_rollup", "Pss_Anon") for process in self.processes())
        return allocated + self._library_megabytes

    @cached_property
    def _library_megabytes(self):
        resident = defaultdict(int)
        for process in self.processes():
            with suppress(psutil.Error):
                for mapping in process.memory_maps():
                    resident[mapping.path] = max(resident[mapping.path], mapping.rss - mapping.anonymous)
        return sum(resident.values()) / 1e6


@contextmanager
def serving(workers=2, command=(RBFCAST,), **environment):
    arguments = [*command, "serve", "--workers", str(workers)]
    with tempfile.TemporaryDirectory() as folder, closing(Service(arguments, Path(folder), environment)) as service:
        service.http.timeout = PATIENCE
        yield service.ready()


def wrk(service, path):
    """Keep 8 connections busy for 2 s. Return the requests a second, and the 99th percentile of their seconds."""
    url = str(service.http.base_url.join(path))
    report = subprocess.check_output(["wrk", "-t1", "-c8", "-d2s", "--latency", url], text=True)
    if "Non-2xx" in report:
        raise RuntimeError(report)
    number, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    rate = float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1])
    return rate, float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]


@contextmanager
def meanwhile(*actions):
    """Repeat each action in a thread until the block ends, and raise what any of them raised."""
    ended = threading.Event()

    def repeat(action):
        while not ended.is_set():
            action()

    with ThreadPoolExecutor(len(actions)) as threads:
        running = [threads.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            ended.set()
    for thread in running:
        thread.result()
