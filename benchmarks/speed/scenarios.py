"""A whole service at rest and under load. Each scenario starts its own, and yields figures: label, value and unit."""

import json
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count
from statistics import median

import httpx
import psutil

from speed.features import CHAOS, TINY_NETWORK, months, panel
from speed.inputs import Input, file_content, glass, metric, metrics, next_readings
from speed.meter import measure, wall_seconds, watching
from speed.operations import store_copies
from speed.service import RBFCAST, meanwhile, serving, wrk

LOAD_SECONDS = 4
QUIET_SECONDS = 12 * 60
QUICK_FIT = Input(glass, 500)


def slowest(*actions):
    """Call the actions in turn for some seconds, and return the longest time of each."""
    times = []
    end = time.monotonic() + LOAD_SECONDS
    while time.monotonic() < end:
        times.append([wall_seconds(action) for action in actions])
        time.sleep(0.05)
    return [max(column) for column in zip(*times, strict=True)]


def start_and_idle():
    began = time.perf_counter()
    with serving() as service:
        yield "Start-up to the first answer", time.perf_counter() - began, "s"
        for source in (CHAOS, months()):
            service.get("/predict", model=source.stored(service), level=80)
        time.sleep(6)
        before = service.cpu_seconds()
        time.sleep(5)
        yield "Idle CPU", (service.cpu_seconds() - before) / 5 * 100, "% of a core"
        yield "Idle memory", service.megabytes(), "MB"


def long_idle():
    with serving() as service:
        model_id = months().stored(service)
        service.get("/predict", model=model_id, level=80)
        time.sleep(QUIET_SECONDS)
        yield "Memory after twelve quiet minutes", service.megabytes(), "MB"
        yield "…the next forecast", wall_seconds(partial(service.get, "/predict", model=model_id, level=90)), "s"


def warm_forecasts(against):
    path = f"/predict?model={QUICK_FIT.name}&horizon=100"
    with ExitStack() as stack:
        services = [stack.enter_context(serving(command=[command])) for command in (RBFCAST, against) if command]
        for service in services:
            QUICK_FIT.stored(service)
            service.get("/predict", model=QUICK_FIT.name, horizon=100)
        # The builds take turns, so that a slow spell of the machine falls on both.
        rounds = [[wrk(service, path) for service in services] for _ in range(3)]
        (rate, latency), *others = (max(column) for column in zip(*rounds, strict=True))
        yield "Warm `GET /predict`", rate, "a second"
        yield "…its p99", latency, "s"
        if others:
            yield "…over the other build's rate", rate / others[0][0], "times"
        with meanwhile(*[partial(services[0].fit_file, QUICK_FIT.path.read_bytes())] * 3):
            rate, latency = wrk(services[0], path)
        yield "…while fits fill every slot", rate, "a second"
        yield "…its p99 then", latency, "s"


def stalls():
    upload = file_content(Input(metric, 400_000).table)
    horizons = count()
    with serving() as service:
        model_id = CHAOS.stored(service)
        store_copies(service, model_id, 1000)
        history = json.dumps({"model": model_id, "series": CHAOS.table.y[-500:].tolist(), "horizon": 10})

        def long_table():
            query = {"model": model_id, "horizon": 10_000 - next(horizons), "level": list(range(50, 70))}
            service.get("/predict", headers={"Accept": "text/csv"}, **query)

        def upload_and_delete():  # The fits would be a load of their own.
            service.request("DELETE", f"/models/{service.request('POST', '/fit', upload).json()['id']}")

        probes = partial(service.get, "/health"), partial(service.post_json, "/predict", history)
        probes[1]()
        for load, actions in (
            ("`limit=1000`", [partial(service.get, "/models", limit=1000)]),
            ("16 long CSV forecasts", [long_table] * 16),
            ("8 uploads of 12 MB", [upload_and_delete] * 8),
        ):
            with meanwhile(*actions):
                health, forecast = slowest(*probes)
            yield f"Slowest `/health` beside {load}", health, "s"
            yield f"Slowest small forecast beside {load}", forecast, "s"


def uploads():
    content = file_content(Input(metric, 2_000_000).table)
    with serving(0) as service, ThreadPoolExecutor(6) as clients:
        with watching(service.megabytes) as watch:
            service.request("POST", "/fit", content)
        yield "Peak memory, an upload of two million rows", watch.peak, "MB"
        with watching(service.megabytes) as watch:
            statuses = Counter(clients.map(lambda _: service.http.post("/fit", content=content).status_code, range(6)))
        if set(statuses) - {503} != {202}:
            raise RuntimeError(f"the uploads were answered with {statuses}")
        yield "Peak memory, six such uploads", watch.peak, "MB"


def busy_machine():
    # The loops share the service's session: Linux shares cores out among sessions first, whatever the priorities.
    loop = f"'{sys.executable}' -c 'import time\nend = time.time() + 60\nwhile time.time() < end: pass' & "
    script = f'(until [ -e go ]; do sleep 0.1; done; {loop * psutil.cpu_count()} wait) & exec "$0" "$@"'
    with serving(command=["sh", "-c", script, RBFCAST]) as service:
        fit = partial(service.fit_file, QUICK_FIT.path.read_bytes())
        alone = min(wall_seconds(fit) for _ in range(2))
        (service.database.parents[1] / "go").touch()
        time.sleep(0.5)
        yield "A fit beside a busy loop on every core", wall_seconds(fit) / alone, "times as long"


def panel_workers():
    source = panel(10_000)
    seconds = []
    for workers in (1, 2):
        with serving(workers) as service:
            service.get("/predict", model=panel(20).stored(service))
            content = source.path.read_bytes()
            began = time.perf_counter()
            accepted = service.request("POST", "/fit", content, **source.options)
            read = time.perf_counter()
            model_id = service.finish(accepted)["id"]
            fitted = time.perf_counter()
            service.get("/predict", model=model_id, level=80)
            seconds.append((read - began, fitted - read, time.perf_counter() - fitted))
    reading, fitting, forecasting = zip(*seconds, strict=True)
    yield "A panel of 10,000: reading", min(reading), "s"
    yield "Fit of a panel of 10,000 by two workers", fitting[1], "s"
    yield "…their speed over one's", fitting[0] / fitting[1], "times"
    yield "…its forecast", min(forecasting), "s"


def feeder(service, source, series, rows):
    """Return an action that posts the next `rows` readings of a panel's first `series` series."""
    path = f"/models/{source.stored(service)}/observations"
    batches = next_readings(source, series, rows)
    return lambda: service.post_json(path, json.dumps({"series": next(batches).to_dict("list")}))


def fleet(size, rows):
    source = Input(metrics, size, rows)
    with serving() as service:
        model_id = source.stored(service)
        minute = feeder(service, source, 1000, 1)
        yield f"A fleet of {size:,}: first readings of 1,000", wall_seconds(minute), "s"
        yield "…later ones", median(wall_seconds(minute) for _ in range(3)), "s"
        numbers = count()
        reading = {"unique_id": ["m0"], "y": [50.0]}
        post = partial(service.post_json, f"/models/{model_id}/observations", json.dumps({"series": reading}))
        yield "…one reading", measure(post).wall, "s"
        forecast = measure(lambda: service.get("/predict", model=model_id, id=f"m{next(numbers)}", level=80))
        yield "…one series' forecast", forecast.wall, "s"

        def abandon_huge_forecast():
            with suppress(httpx.TimeoutException):
                query = {"model": model_id, "horizon": 1_500_000 // size, "level": 80 + next(numbers) / 1000}
                service.http.get("/predict", params=query, timeout=3).raise_for_status()

        backfill = feeder(service, Input(metrics, 100, 100), 100, 200)
        small = feeder(service, Input(metrics, 20, 100), 1, 1)
        small()
        backfill()
        yield "…a backfill of 100 series", 20_000 / wall_seconds(backfill), "a second"
        with meanwhile(backfill, abandon_huge_forecast):
            yield "…slowest reading beside that and a huge forecast", *slowest(small), "s"
        yield "…a refit's 202", wall_seconds(partial(service.request, "POST", f"/models/{model_id}/refit")), "s"


def long_feed():
    with serving() as service:
        source = Input(metric, 300, **TINY_NETWORK)
        batch = feeder(service, source, 1, 5000)
        times = [wall_seconds(batch) for _ in range(200)]
        yield "A batch after a million readings, over an early one", median(times[-9:]) / median(times[1:10]), "times"
        yield "…memory then", service.megabytes(), "MB"


def first_compile():
    def start_and_fit(cache):
        with serving(NUMBA_CACHE_DIR=cache) as service:
            service.get("/predict", model=CHAOS.stored(service), level=80)
            return service.cpu_seconds()

    with tempfile.TemporaryDirectory() as cache:
        yield "CPU that compiling adds to the first start and fit", start_and_fit(cache) - start_and_fit(cache), "s"


def scenarios(against):
    """Return the scenarios by group and name. `against` is the command of another build, or None."""
    return {
        "Service": {
            "Start and idle": start_and_idle,
            "Warm forecasts": partial(warm_forecasts, against),
            "Stalls": stalls,
            "Busy machine": busy_machine,
            "Panel workers": panel_workers,
        },
        "Long": {
            "Uploads": uploads,
            "Fleet": partial(fleet, 10_000, 150),
            "Large fleet": partial(fleet, 100_000, 12),
            "Long feed": long_feed,
            "Long idle": long_idle,
            "First compile": first_compile,
        },
    }
