"""Keeping a service busy."""

import re
import subprocess
import threading
from contextlib import contextmanager


def load(url, connections=8):
    """Requests a second, and the 99th percentile of their seconds."""
    report = subprocess.check_output(["wrk", "-t1", f"-c{connections}", "-d3s", "--latency", str(url)], text=True)
    assert "Non-2xx" not in report, report
    number, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]), float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[
        unit
    ]


@contextmanager
def meanwhile(action, threads):
    done = threading.Event()

    def repeat():
        while not done.is_set():
            action()

    running = [threading.Thread(target=repeat) for _ in range(threads)]
    for thread in running:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in running:
            thread.join()
