"""Submit fits, readings and refits while killing the service's processes, then check that none was lost or doubled.

Backups are taken meanwhile, and each is restored at the end. Every event must reach a receiver that fails at times.

python benchmarks/soak.py sqlite
python benchmarks/soak.py postgresql
"""

import argparse
import json
import math
import random
import re
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count, product, zip_longest
from pathlib import Path

import httpx
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from soak_backups import IN_LINEAGE, Backup, ask, check_backup, take_backup, wait_for_jobs
from soak_events import event_faults, flaky_receiver, follow_cursor

from harness import PATIENCE, Cluster, Database, Process, wait_until
from receiver import Receiver

ROLES = ("serve", "worker", "worker")
OPTIONS = {"method": "kohonen_ols", "dimension": 4, "delay": 1, "centers": 20, "horizon": 5, "refine": False}
TRAINING, BATCH, BATCHES_PER_REFIT = 200, 3, 25
PANEL_SERIES, PANEL_ROWS, FITS_PER_BACKUP = 4, 60, 40
ALARMING_CLIENTS, ALARMED_BATCH, FITS_PER_ALARMED_FEED = 2, 100, 10
GLITCHES = 20  # for each model, which then comes to take them for normal


class Deployment:
    """One API and two workers, each replaced when it is killed."""

    def __init__(self, stack: ExitStack, folder: Path, database: Database, timeout: float, receiver: Receiver) -> None:
        self._stack, self.folder = stack, folder
        self._environment = {"RBFCAST_DATABASE_URL": database.url, "RBFCAST_WORKER_TIMEOUT": str(timeout)}
        self._environment |= {"RBFCAST_WEBHOOK_URL": receiver.url, "RBFCAST_WEBHOOK_SECRET": receiver.secret}
        self.ever: list[Process] = []
        self.now = [self._start(role) for role in ROLES]
        self.url = self.now[0].ready().http.base_url

    def replace(self, place: int) -> None:
        self.now[place].ready().stop(signal.SIGKILL)
        self.now[place] = self._start(ROLES[place])
        if place == 0:
            self.url = self.now[0].ready().http.base_url

    def _start(self, role: str) -> Process:
        command = [Path(sys.executable).with_name("rbfcast"), role, "--workers", "0" if role == "serve" else "1"]
        self.ever.append(self._stack.enter_context(closing(Process(command, self.folder, self._environment))))
        return self.ever[-1]


def insist(deployment: Deployment, http: httpx.Client, path: str, key: str, body: dict | None = None) -> dict:
    """Post as a careful client would: again under the same key, until it is accepted."""

    def accepted() -> dict | None:
        with suppress(httpx.TransportError):
            response = http.post(deployment.url.join(path), json=body, headers={"Idempotency-Key": key})
            if response.status_code != 503:
                return response.raise_for_status().json()
        return None

    return wait_until(accepted)


def wave(rows: int, seed: int) -> list[float]:
    return (np.sin(0.3 * np.arange(rows)) + np.random.default_rng(seed).normal(0, 0.05, rows)).tolist()


def submit(deployment: Deployment, http: httpx.Client, number: int) -> str:
    body = {"series": wave(600, number), "name": f"fit {number}", **OPTIONS}
    return insist(deployment, http, "/fit", str(number), body)["id"]


def feed(deployment: Deployment, http: httpx.Client, model: str, enough: threading.Event) -> tuple[int, set[str]]:
    """Post undated readings and refits, all to the first model. Gives the series' length, and the refits' ids."""
    refits = set()
    for batch in count(1):
        rows = TRAINING + BATCH * batch
        insist(deployment, http, f"/models/{model}/observations", f"batch {batch}", {"series": wave(rows, 0)[-BATCH:]})
        if batch % BATCHES_PER_REFIT == 1:
            refits.add(insist(deployment, http, f"/models/{model}/refit", f"refit {batch}")["id"])
        if enough.wait(0.2):
            break
    return rows, refits


def raise_alarms(
    deployment: Deployment, http: httpx.Client, names: list[str], enough: threading.Event
) -> list[tuple[str, dict]]:
    """Post batches that each end in a glitch, to one model after another. Gives each anomaly in the answers."""
    answered = []
    for name, batch in product(names, range(1, GLITCHES + 1)):
        readings = wave(TRAINING + ALARMED_BATCH * batch, 0)[-ALARMED_BATCH:]
        readings[-1] = 10 * 1.3**batch
        answer = insist(deployment, http, f"/models/{name}/observations", f"batch {batch}", {"series": readings})
        answered += [(name, anomaly) for anomaly in answer["anomalies"]]
        if enough.wait(1.5):
            break
    return answered


def keep_backing_up(
    deployment: Deployment, http: httpx.Client, database: Database, model: str, wanted: int, enough: threading.Event
) -> tuple[list[Backup], set[str], set[str]]:
    """Back up while a panel's fit and a refit end, `wanted` times. Gives the backups, and the ids of both kinds."""
    backups, panels, refits = [], set(), set()
    ids = np.repeat(range(PANEL_SERIES), PANEL_ROWS).tolist()
    for turn in count():
        body = OPTIONS | {"series": {"unique_id": ids, "y": wave(len(ids), turn)}, "centers": 3, "width_scale": 1}
        panel = insist(deployment, http, "/fit", f"panel {turn}", body)["id"]
        split_or_ended = "SELECT 1 FROM models WHERE parent = :id OR (id = :id AND finished_at IS NOT NULL)"
        wait_for_jobs(database, partial(ask, database, split_or_ended, id=panel))
        refit = insist(deployment, http, f"/models/{model}/refit", f"refit for backup {turn}")["id"]
        panels.add(panel)
        refits.add(refit)
        if backup := take_backup(database, deployment.folder / f"{turn}.backup", model, panel, refit):
            backups.append(backup)
        if sum(backup.spans_ends for backup in backups) == wanted or enough.is_set():
            break
        assert turn < 20 * wanted, "too few backups were under way while both fits ended"
    return backups, panels, refits


def soak(stack: ExitStack, kind: str, fits: int, kills: int, timeout: float, seed: int) -> dict[str, object]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    database = Database(folder, stack.enter_context(closing(Cluster())) if kind == "postgresql" else None)
    receiver = stack.enter_context(closing(flaky_receiver(seed)))
    deployment = Deployment(stack, folder, database, timeout, receiver)
    http = stack.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))
    clients = ThreadPoolExecutor(5 + ALARMING_CLIENTS)
    stack.callback(clients.shutdown, cancel_futures=True)
    chance, started = random.Random(seed), time.monotonic()
    submissions, results, enough = [], set(), threading.Event()
    stack.callback(enough.set)
    live = insist(deployment, http, "/fit", "live", {"series": wave(TRAINING, 0), "name": "live", **OPTIONS})["id"]
    deployment.now[0].ended(live)
    alarmed = {}
    for name in (f"alarms {number}" for number in range(max(fits // FITS_PER_ALARMED_FEED, ALARMING_CLIENTS))):
        alarmed[name] = insist(deployment, http, "/fit", name, {"series": wave(TRAINING, 0), "name": name, **OPTIONS})[
            "id"
        ]
        deployment.now[0].ended(alarmed[name])
    shares = ([*alarmed][client::ALARMING_CLIENTS] for client in range(ALARMING_CLIENTS))
    alarming = [clients.submit(raise_alarms, deployment, http, names, enough) for names in shares]
    all_written = threading.Event()
    stack.callback(all_written.set)
    following = clients.submit(follow_cursor, lambda: deployment.url, http, all_written)
    feeding = clients.submit(feed, deployment, http, live, enough)
    wanted_backups = math.ceil(fits / FITS_PER_BACKUP)
    backing_up = clients.submit(keep_backing_up, deployment, http, database, live, wanted_backups, enough)

    def note_results() -> None:
        query = "SELECT id, finished_at, sha256 FROM models JOIN blobs ON id = model_id WHERE blobs.kind = 'model'"
        results.update(database.sql(query))

    def unfinished() -> int:
        return database.sql("SELECT count(*) FROM models WHERE finished_at IS NULL")[0][0]

    def revisions() -> int:
        return database.sql(f"SELECT coalesce(max(revision), 0) FROM feeds WHERE {IN_LINEAGE}", first=live)[0][0]

    def is_fitting(worker: Process) -> bool:
        return bool(worker.fit_processes()) or (all(future.done() for future in submissions) and not unfinished())

    # Every kill comes with its own readings and its own share of the fits, so that it finds work in flight.
    for turn, numbers in enumerate(np.array_split(np.arange(fits), kills)):
        place = turn % len(ROLES)
        victim = deployment.now[place].ready()
        before = revisions()
        wait_until(lambda before=before: revisions() > before + 1 or feeding.done())
        submissions += [clients.submit(submit, deployment, http, int(number)) for number in numbers]
        if place:
            wait_until(lambda victim=victim: is_fitting(victim))
        time.sleep(chance.uniform(0, 0.1))
        deployment.replace(place)
        if database.cluster and turn == kills // 2:
            for process in deployment.now:
                process.ready()
            database.cluster.kill()
            time.sleep(timeout)
            database.cluster.start()
        note_results()

    backups, panels, more_refits = backing_up.result()
    enough.set()
    rows, refits = feeding.result()
    refits |= more_refits
    answered = [anomaly for future in alarming for anomaly in future.result()]
    all_written.set()
    listed = following.result()
    accepted = {live, *alarmed.values(), *refits, *panels, *(future.result() for future in submissions)}
    left, deadline = fits, time.monotonic() + PATIENCE
    while time.monotonic() < deadline and (unfinished() or database.sql("SELECT 1 FROM workflow_status")):
        if unfinished() < left:
            left, deadline = unfinished(), time.monotonic() + PATIENCE
        time.sleep(0.2)
    note_results()

    statuses = dict(database.sql("SELECT id, status FROM models"))
    succeeded = [model_id for model_id, status in statuses.items() if status == "succeeded"]
    [(publications,)] = database.sql("SELECT coalesce(sum(fits), 0) FROM totals WHERE outcome = 'succeeded'")
    logged = Counter(re.findall(r"Model (\w+): fit succeeded", "".join(process.log for process in deployment.ever)))
    forecasts = [http.get(deployment.url.join("/predict"), params={"model": model_id}) for model_id in succeeded]
    kept = http.get(deployment.url.join("/models/live/series")).raise_for_status().json()["series"]
    events_astray = event_faults(receiver, listed, answered, accepted)
    seconds, restored = round(time.monotonic() - started), Counter()
    for backup in backups:
        restored.update(check_backup(backup, database, live, partial(wave, seed=0)))
    return {
        "readings": rows - TRAINING,
        "refits": len(refits),
        "panels": len(panels),
        "backups": len(backups),
        "backups_while_fits_ended": sum(backup.spans_ends for backup in backups),
        "accepted": len(accepted),
        "succeeded": len(succeeded),
        "failed": dict(database.sql("SELECT outcome, sum(fits) FROM totals WHERE outcome != 'succeeded' GROUP BY 1")),
        "run_again": database.sql("SELECT count(*) FROM models WHERE attempts > 1")[0][0],
        "anomalies": len(listed),
        "events_delivered": len(receiver.accepted),
        "webhook_attempts": len(receiver.attempts),
        "kills": len(deployment.ever) - len(ROLES),
        "seconds": seconds,
        "faults": {
            "lost": len(accepted - statuses.keys()),
            "readings_astray": sum(sent != own for sent, own in zip_longest(wave(rows, 0), kept)),
            "stuck": unfinished(),
            "stored_twice": len(statuses.keys() - accepted),
            "published_twice": max(
                int(publications) - len(succeeded), len(results) - len(succeeded), logged.total() - len(logged)
            ),
            "unusable": sum(response.status_code != 200 for response in forecasts),
            "engine_records": len(database.sql("SELECT 1 FROM workflow_status")),
            **events_astray,
            **restored,
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--kills", type=int, default=21)
    parser.add_argument("--worker-timeout", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with ExitStack() as stack:
        report = soak(stack, given.database, given.fits, given.kills, given.worker_timeout, given.seed)
    print(json.dumps(report, default=int))
    sys.exit(any(report["faults"].values()))


if __name__ == "__main__":
    main()
