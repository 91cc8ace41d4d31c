"""A fleet of metrics over HTTP on loopback. Linux only.

python benchmarks/fleet.py [--series 1000 10000] [--rows 150] [--data FOLDER] [PART ...]

The parts are readings, forecasts, backfill, round, minutes, fairness and refit. A folder keeps the panels and their
feeds for the next run. CPU time is that of all the service's processes, which are held to one core for `minutes`.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import httpx
import numpy as np
import pandas as pd
import psutil
from heavy_use import Process, cpu_seconds
from tables import heading, row

START = np.datetime64("2024-01-01T00:00")
PATIENCE = 3600  # seconds, for any one request or fit
RANDOM = np.random.default_rng()


class Fleet:
    """A panel of metrics with a reading a minute: noise around a level, with a wave of an hour."""

    def __init__(self, server, folder, count, rows):
        self.server = server
        self.count = count
        self.folder = folder
        self.name = f"fleet-{count}-{rows}"
        self._file = folder / f"{self.name}.npy"
        if self._file.exists():
            self.points = np.load(self._file)
        else:
            self.points = np.zeros(count, int)
            table = pd.DataFrame(self.columns(np.arange(count), rows)).to_csv(index=False)
            model = server.http.post("/fit", params={"name": self.name}, content=table).raise_for_status().json()
            for _ in range(PATIENCE // 60):
                if not model["finished_at"]:
                    model = server.http.get(f"/models/{model['id']}", params={"wait": 60}).json()
            assert model["status"] == "succeeded", model
            self.save()
        self.id = server.model(self.name)["id"]
        self.rows = rows

    def save(self):
        np.save(self._file, self.points)

    def table(self, series, count):
        """Return the next readings of these series as a request's body."""
        return json.dumps({"series": {name: column.tolist() for name, column in self.columns(series, count).items()}})

    def columns(self, series, count):
        ids = series.repeat(count)
        minutes = (self.points[series, None] + np.arange(count)).ravel()
        self.points[series] += count
        values = 50 + ids % 40 + 10 * np.sin(2 * np.pi * minutes / 60 + ids) + RANDOM.normal(0, 2, len(ids))
        return {
            "unique_id": np.char.add("m", ids.astype(str)),
            "ds": (START + minutes).astype(str),
            "y": values.round(2),
        }

    def post(self, table):
        headers = {"Idempotency-Key": uuid4().hex, "Content-Type": "application/json"}
        self.server.http.post(f"/models/{self.id}/observations", content=table, headers=headers).raise_for_status()

    def feed(self, series, count=1):
        self.post(self.table(series, count))

    def forecast(self, number):
        query = {"model": self.id, "id": f"m{number}", "level": round(RANDOM.uniform(50, 99), 3)}  # never a kept one
        self.server.http.get("/predict", params=query).raise_for_status()

    def sample(self, count, is_fed):
        """Return random series that have had readings, or that have had none, if there are so many."""
        return RANDOM.permutation(np.flatnonzero((self.points > self.rows) == is_fed))[:count]


def measure(fleet, label, action, cases, per=None):
    """Print the median time of the action over the cases, its 95th percentile and its mean CPU time."""
    if not len(cases):
        return
    times = []
    before = cpu_seconds(fleet.server)
    for case in cases:
        began = time.perf_counter()
        action(case)
        times.append(time.perf_counter() - began)
    seconds = *np.quantile(times, [0.5, 0.95]), (cpu_seconds(fleet.server) - before) / len(cases)
    cells = (f"{per / each:,.0f} a second" if per else f"{1000 * each:,.1f} ms" for each in seconds)
    row(label, f"{fleet.count:,}", *cells)


def readings(fleet):
    fleet.feed(fleet.sample(1, True) if (fleet.points > fleet.rows).any() else np.array([0]))
    tables = [fleet.table(np.array([number]), 1) for number in fleet.sample(50, False)]
    measure(fleet, "A series' first reading", fleet.post, tables)
    tables = [fleet.table(np.array([number]), 1) for number in RANDOM.choice(fleet.sample(200, True), 200)]
    measure(fleet, "One reading", fleet.post, tables)


def forecasts(fleet):
    fleet.forecast(0)
    measure(fleet, "One series' forecast, with no readings", fleet.forecast, fleet.sample(200, False))
    measure(fleet, "One series' forecast, with readings", fleet.forecast, fleet.sample(200, True))


def backfill(fleet):
    series = np.arange(fleet.count)[-100:]
    measure(fleet, "A first backfill of 100 series by 200", fleet.post, [fleet.table(series, 200)], 200 * len(series))
    while fleet.points[series].min() < 500:
        fleet.feed(series, 200)
    tables = [fleet.table(series, 200) for _ in range(3)]
    measure(fleet, "A later backfill", fleet.post, tables, 200 * len(series))


def one_round(fleet):
    series = np.arange(fleet.count)[:1000]
    fleet.feed(series)
    tables = [fleet.table(series, 1) for _ in range(10)]
    measure(fleet, f"One reading for each of {len(series):,} series", fleet.post, tables)


def minutes(fleet):
    series = np.arange(fleet.count)[:10_000]

    def minute(_):
        for first in range(0, len(series), 1000):
            fleet.feed(series[first : first + 1000])

    with one_core(fleet.server):
        if (fleet.points[series] == fleet.rows).any():
            measure(fleet, f"The first minute of {len(series):,} series, on one core", minute, [0])
        measure(fleet, f"A minute of {len(series):,} series, on one core", minute, range(3))


@contextmanager
def one_core(server):
    def hold_to(cores):
        for process in [psutil.Process(server.popen.pid), *server.descendants()]:
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                for thread in process.threads():
                    os.sched_setaffinity(thread.id, cores)

    cores = os.sched_getaffinity(0)
    hold_to({min(cores)})
    try:
        yield
    finally:
        hold_to(cores)


def fairness(fleet):
    server = fleet.server
    small = Fleet(server, fleet.folder, 20, 100)
    others = [Fleet(server, fleet.folder, count, 100) for count in (100, 101)]
    wave = {"series": np.sin(np.arange(300) / 3).tolist(), "horizon": 2}
    huge = {"model": fleet.id, "horizon": 1_500_000 // fleet.count, "level": 80}

    def abandon():
        with suppress(httpx.TimeoutException):
            server.http.get("/predict", params=huge, timeout=3).raise_for_status()

    def backfills(other):
        for _ in range(3):
            other.feed(np.arange(100), 200)

    def first_reading(model_id):
        server.http.post(f"/models/{model_id}/observations", json={"series": 0.5}).raise_for_status()

    for label, loads in (
        ("two backfills", [(backfills, other) for other in others]),
        ("a huge forecast", [(abandon,)]),
    ):
        models = [server.fit(wave)["id"] for _ in range(2)]
        with ThreadPoolExecutor(2) as threads:
            running = [threads.submit(*load) for load in loads]
            time.sleep(0.3)
            measure(fleet, f"A model's first reading, beside {label}", first_reading, models)
            measure(fleet, f"A reading to another panel, beside {label}", small.feed, np.arange(10)[:, None])
            measure(fleet, f"A forecast of another panel, beside {label}", small.forecast, range(10))
            for load in running:
                load.result()
        for model_id in models:
            server.http.delete(f"/models/{model_id}").raise_for_status()
    time.sleep(0.5)
    measure(fleet, "The second after its caller has hung up", time.sleep, [1])
    for each in (small, *others):
        each.save()


def refit(fleet):
    queued = []

    def ask(_):
        queued.append(fleet.server.http.post(f"/models/{fleet.id}/refit").raise_for_status().json()["id"])

    measure(fleet, "`POST …/refit`, until the 202", ask, [0])
    fleet.server.http.delete(f"/models/{queued[0]}").raise_for_status()


PARTS = {
    "readings": readings,
    "forecasts": forecasts,
    "backfill": backfill,
    "round": one_round,
    "minutes": minutes,
    "fairness": fairness,
    "refit": refit,
}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--series", type=int, nargs="+", default=[1000, 10_000], help="the size of each panel")
    parser.add_argument("--rows", type=int, default=150, help="of each series at the fit")
    parser.add_argument("--data", type=Path, help="a folder to keep and to use again")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.data or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        with closing(Process([Path(sys.executable).with_name("rbfcast"), "serve"], folder, {})) as server:
            server.ready().http.timeout = PATIENCE
            heading(f"Series of {given.rows} values at the fit, on SQLite", "Work", "Series", "Median", "p95", "CPU")
            for count in given.series:
                fleet = Fleet(server, folder, count, given.rows)
                try:
                    for part in given.parts or PARTS:
                        PARTS[part](fleet)
                finally:
                    fleet.save()


if __name__ == "__main__":
    main()
