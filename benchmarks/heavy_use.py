"""The service under heavy use, on loopback: the figures of docs/performance.md's section of that name. Linux only.

python benchmarks/heavy_use.py [uploads] [stalls] [busy] [serving] [first] [--rbfcast COMMAND]

`serving` needs `wrk`. With another installation's command, the same loads measure that one.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from loads import load, meanwhile
from tables import heading, row

from rbfcast.data import generators

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from harness import Process  # noqa: E402

LOAD_SECONDS = 12
SERIES = generators.mackey_glass(2000).tolist()


@contextmanager
def serving(command, workers, **environment):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Process([command, "serve", "--workers", str(workers)], Path(folder), environment)) as server,
    ):
        yield server.ready()


def dated_csv(rows):
    """Each row has 33 bytes, so that 2,000,000 of them are just within the limits on points and on bytes."""
    times = np.datetime_as_string(np.datetime64("2020-01-01T00:00:00") + 60 * np.arange(rows)).tolist()
    values = (2 + np.sin(0.1 * np.arange(rows))).tolist()
    return ("time,value\n" + "".join(f"{t},{v:.10f}\n" for t, v in zip(times, values, strict=True))).encode()


def total(server, measure):
    result = 0
    for process in [psutil.Process(server.popen.pid), *server.descendants()]:
        with suppress(psutil.NoSuchProcess):
            result += measure(process)
    return result


def megabytes(server):
    """The proportional set size of all its processes."""
    return total(server, lambda process: process.memory_full_info().pss) / 1e6


def cpu_seconds(server):
    """Of all its processes, the ended ones included."""
    return total(server, lambda process: sum(process.cpu_times()[:4]))


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def uploads(command):
    data, sizes = dated_csv(2_000_000), []
    with serving(command, 0) as server, ThreadPoolExecutor(6) as clients:
        with meanwhile(lambda: (sizes.append(megabytes(server)), time.sleep(0.05)), 1):
            answers = clients.map(lambda _: server.http.post("/fit", files={"file": data}).status_code, range(6))
            statuses = dict(Counter(answers))
        row(
            f"Peak memory with six uploads of {len(data) / 1e6:.0f} MB; answers {statuses}",
            f"{max(sizes):,.0f} MB",
            "2,500 MB",
        )


def stalls(command):
    upload, levels, horizons = dated_csv(400_000), list(range(50, 70)), count()
    with serving(command, 1) as server:
        model = server.fit({"series": SERIES})["id"]

        def table():
            query = {"model": model, "horizon": 10_000 - next(horizons) % 100, "level": levels}
            return server.http.get("/predict", params=query, headers={"Accept": "text/csv"})

        def fit_and_delete():  # The fits would be a load of their own.
            answer = server.http.post("/fit", content=upload)
            if answer.is_success:
                server.http.delete(f"/models/{answer.json()['id']}")
            return answer

        small = {"model": model, "series": SERIES[-500:], "horizon": 10}  # from new history, so it is never kept
        for label, action, clients in (
            ("16 clients ask for 10,000 steps and 20 levels as CSV", table, 16),
            (f"8 clients upload {len(upload) / 1e6:.0f} MB", fit_and_delete, 8),
        ):
            health, forecast, statuses = [], [], []
            with meanwhile(lambda a=action, s=statuses: s.append(a().status_code), clients):
                end = time.monotonic() + LOAD_SECONDS
                while time.monotonic() < end:
                    health.append(timed(lambda: server.http.get("/health").raise_for_status()))
                    forecast.append(timed(lambda: server.http.post("/predict", json=small).raise_for_status()))
                    time.sleep(0.05)
            row(f"Slowest `/health` while {label}; answers {dict(Counter(statuses))}", f"{max(health):.2f} s", "0.5 s")
            row("…slowest small forecast", f"{max(forecast):.2f} s", "1 s")


def busy(command):
    # The loops share the service's session: Linux shares cores out among sessions first, whatever the priorities.
    loop = f"'{sys.executable}' -c 'import time\nend = time.time() + 60\nwhile time.time() < end: pass'"
    loops = f"{loop} & " * psutil.cpu_count()
    with tempfile.TemporaryDirectory() as folder:
        script = f"(until [ -e go ]; do sleep 0.1; done; {loops} wait) & exec '{command}' serve"
        with closing(Process(["sh", "-c", script], Path(folder), {})) as server:
            server.ready().fit({"series": SERIES[:200]})
            alone = min(timed(lambda: server.fit({"series": SERIES})) for _ in range(2))
            (Path(folder) / "go").touch()
            time.sleep(0.5)
            beside = timed(lambda: server.fit({"series": SERIES}))
    row(f"A fit of {alone:.1f} s beside a busy loop on every core", f"{beside / alone:.1f} times as long", "4 times")


def serving_beside_fits(command):
    with serving(command, 2) as server:
        server.fit({"series": SERIES, "name": "glass"})
        url = server.http.base_url.join("/predict?model=glass&horizon=100")
        small = {"model": "glass", "series": SERIES[-500:], "horizon": 100}
        for label, fitting in (("idle", 0), ("fits fill every slot", 3)):
            with meanwhile(lambda: server.fit({"series": SERIES}), fitting):
                rate, slowest = np.median([load(url) for _ in range(3)], axis=0)
                seconds = [
                    timed(lambda: server.http.post("/predict", json=small).raise_for_status()) for _ in range(200)
                ]
            row(f"Warm `GET /predict`, {label}", f"{rate:,.0f} a second, p99 {1000 * slowest:.1f} ms", "")
            row("…`POST /predict` with new history, median", f"{1000 * np.median(seconds):.1f} ms", "")


def first(command):
    example, stages = (ROOT / "examples" / "mackey_glass.csv").read_bytes(), set()

    def from_start_to_fit(cache):
        with serving(command, 2, NUMBA_CACHE_DIR=cache) as server:
            ready = cpu_seconds(server)
            model = server.http.post("/fit", files={"file": example}).json()
            while not model["finished_at"]:
                model = server.http.get(f"/models/{model['id']}", params={"wait": 1}).json()
                stages.add(model["progress"]["stage"])
            server.predict(model["id"], horizon=100, level=80)
            fitted = cpu_seconds(server)
            server.predict(server.ended(server.http.post("/fit", files={"file": example}).json()["id"])["id"])
            later = cpu_seconds(server) - fitted
            time.sleep(6)
            return fitted, fitted - ready - later, megabytes(server)

    with tempfile.TemporaryDirectory() as cache:
        (cold, extra, cold_size), (warm, _, size) = from_start_to_fit(cache), from_start_to_fit(cache)
    row("CPU time of the README's first fit, over the next one's", f"{extra:.1f} s", "10 s")
    row("…of the first start and fit, over a later start and fit", f"{cold - warm:.1f} s", "")
    row("…its stage meanwhile", ", ".join(stage for stage in stages if "compil" in stage) or "starting", "")
    row("Idle after two fits and forecasts, all processes", f"{size:.0f} MB", "350 MB")
    row("…after the first start, which compiled", f"{cold_size:.0f} MB", "350 MB")


PARTS = {"uploads": uploads, "stalls": stalls, "busy": busy, "serving": serving_beside_fits, "first": first}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=[*PARTS, []])
    parser.add_argument("--rbfcast", default=Path(sys.executable).with_name("rbfcast"))
    given = parser.parse_args()
    heading("Heavy use, on SQLite", "Load", "Measured", "Target")
    for part in given.parts or PARTS:
        PARTS[part](str(given.rbfcast))
