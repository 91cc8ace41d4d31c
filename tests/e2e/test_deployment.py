"""Where people run the service: in containers, behind proxies, under Prometheus, and for the first time."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import urljoin

import pytest

from harness import Process, is_gone, wait_until
from rbfcast_service import capacity
from rbfcast_service.compute import kernels
from rbfcast_service.settings import Settings

GIGABYTE = 2**30
PUBLIC = "https://lab.example/tools/rbfcast"


def test_the_port_that_kubernetes_sets_is_ignored(monkeypatch):
    monkeypatch.setenv("RBFCAST_PORT", "tcp://10.0.0.11:80")
    assert (Settings().port, Settings(port=9).port) == (8000, 9)


@pytest.mark.parametrize(
    ("groups", "files", "memory", "cores"),
    [
        ("0::/", {"memory.max": "1000", "cpu.max": "50000 100000"}, 1000, 1),
        ("0::/pod/one", {"pod/memory.max": "1000", "pod/one/memory.max": "max", "cpu.max": "max 100000"}, 1000, None),
        (
            "4:memory:/docker/unseen\n2:cpu,cpuacct:/docker/unseen",
            {"memory/memory.limit_in_bytes": "1000", "cpu/cpu.cfs_quota_us": "100", "cpu/cpu.cfs_period_us": "100"},
            1000,
            1,
        ),
        (
            "4:memory:/\n2:cpu:/",
            {"memory/memory.limit_in_bytes": str(2**63), "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"},
            None,
            None,
        ),
    ],
)
def test_a_containers_limits_are_found(tmp_path, groups, files, memory, cores):
    unlimited = capacity.cores(tmp_path)
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        file = (tmp_path / "sys/fs/cgroup" / name).resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n")
    assert (capacity.memory_limit(tmp_path), capacity.cores(tmp_path)) == (memory, cores or unlimited)


@pytest.mark.parametrize("serving", [True, False])
def test_the_defaults_fit_a_memory_limit_and_given_settings_stay(monkeypatch, serving):
    monkeypatch.setattr(capacity, "cores", lambda: 64)
    assert Settings().within(64 * GIGABYTE, serving).model_dump() == Settings().model_dump()
    for memory in (GIGABYTE, 2 * GIGABYTE, 8 * GIGABYTE):
        fitted = Settings().within(memory, serving)
        api = fitted.compute_bytes + fitted.transfer_bytes + fitted.cache_bytes if serving else 0
        libraries = 250 * 2**20  # which every fit shares
        assert 0.5 * memory < api + libraries + fitted.workers * (fitted.max_fit_bytes - libraries) < memory
        assert fitted.max_fit_bytes > 500 * 2**20
    given = Settings(workers=5, max_fit_bytes=9 * GIGABYTE).within(GIGABYTE, serving)
    assert (given.workers, given.max_fit_bytes) == (5, 9 * GIGABYTE)


def test_behind_a_proxy_links_keep_its_prefix_and_scheme(keyed_service, tiny):
    def get(path):
        return keyed_service.http.get(path, headers={"X-Forwarded-For": "192.0.2.1"})

    fit = keyed_service.http.post("/fit", json=tiny, headers={"X-Forwarded-Proto": "https"})
    assert urljoin(f"{PUBLIC}/fit", fit.headers["Location"]) == f"{PUBLIC}/models/{fit.json()['id']}"
    for path, target in (("/docs/", "/docs"), ("/predict/?model=a%20b", "/predict?model=a%20b")):
        redirect = get(path)
        assert redirect.status_code == 307
        assert urljoin(PUBLIC + path, redirect.headers["Location"]) == PUBLIC + target
    assert get("/nowhere/").status_code == 404
    description = urljoin(f"{PUBLIC}/docs", re.search(r"url: '(.*)'", get("/docs").text)[1])
    assert description == f"{PUBLIC}/openapi.json"
    assert urljoin(description, get("/openapi.json").json()["servers"][0]["url"]) == f"{PUBLIC}/"


def test_a_scrape_sees_a_silent_database_and_failures_before_the_first(service):
    assert 'rbfcast_fits_failed_total{code="worker_lost"} 0.0' in service.http.get("/metrics").text
    with closing(sqlite3.connect(service.database, timeout=30)) as frozen:
        frozen.execute("BEGIN EXCLUSIVE")
        assert "rbfcast_database_up 0.0" in service.http.get("/metrics", timeout=10).text  # as Prometheus waits


def test_a_first_fit_says_what_it_waits_for_and_a_stop_does_not_wait(rbfcast_command, tmp_path, quick, until):
    with closing(Process([rbfcast_command, "serve"], tmp_path, {"NUMBA_CACHE_DIR": str(tmp_path / "cache")})) as server:
        until(lambda: "Compiling the numerical kernels" in server.log)
        [compiler] = server.compute_processes()
        compiler.suspend()  # as on a very busy machine
        model_id = server.ready().submit(quick)
        until(lambda: server.model(model_id)["progress"]["stage"] == "compiling the numerical kernels")
        family, compiled = server.descendants(), set(tmp_path.rglob("*.nbi"))
        assert server.stop() == 0
        until(lambda: all(map(is_gone, family)))
        assert set(tmp_path.rglob("*.nbi")) == compiled
        assert server.sql("SELECT status, attempts FROM models") == [("queued", 0)]
        assert "Traceback" not in server.log


KERNEL = """
import errno, sys, tempfile
from rbfcast.core.arrays import compiled

def refuse(*arguments, **keywords):
    raise OSError(errno.EROFS, "read-only")

def twice(number):
    return 2 * number

def hits_after_a_call():
    kernel = compiled(twice)
    assert kernel(2) == 4
    return len(kernel.stats.cache_hits)

writable, tempfile.TemporaryFile = tempfile.TemporaryFile, refuse  # numba's test of a folder, which root would pass
hits = [hits_after_a_call()]
tempfile.TemporaryFile = writable
hits.append(hits_after_a_call())
tempfile.TemporaryFile = refuse
print(*hits, hits_after_a_call())
"""


def test_kernels_run_with_no_cache_and_load_from_a_read_only_one(tmp_path, monkeypatch):
    (tmp_path / "kernel.py").write_text(KERNEL)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    result = subprocess.run([sys.executable, tmp_path / "kernel.py"], capture_output=True, text=True)
    assert result.stdout == "0 0 1\n", result.stderr


def test_prebuilt_kernels_are_chosen_by_what_the_processor_can_run(tmp_path, monkeypatch):
    monkeypatch.setattr(kernels.platform, "machine", lambda: "x86_64")
    haswell = "fpu fma movbe xsave avx f16c abm bmi1 avx2 bmi2"
    for flags, best in (
        ("fpu avx", "generic"),
        (f"{haswell} avx512f", "x86-64-v3"),
        (f"{haswell} avx512f avx512dq avx512cd avx512bw avx512vl", "x86-64-v4"),
    ):
        (tmp_path / "cpuinfo").write_text(f"flags : {flags}\n")
        assert kernels.levels(tmp_path / "cpuinfo")[0] == best


SPAWNING = """
import sys
from rbfcast_service.cli import main
from rbfcast_service.compute import launcher

if __name__ == "__main__":
    launcher.FORKING_IS_SAFE = False
    main()
"""


@pytest.mark.long(9)
def test_where_forking_is_unsafe_fits_and_forecasts_need_none(tmp_path, quick):
    (tmp_path / "spawning.py").write_text(SPAWNING)
    with closing(Process([sys.executable, "spawning.py", "serve"], tmp_path, {})) as server:
        assert len(server.ready().predict(server.fit(quick)["id"])["forecast"]) == 5
        commands = [" ".join(child.cmdline()) for child in server.descendants() if not is_gone(child)]
        assert not any("forkserver" in command for command in commands)
        assert server.stop() == 0


RESTING = """
from rbfcast_service.cli import main
from rbfcast_service.compute import launcher

if __name__ == "__main__":
    launcher.QUIET_SECONDS = 0.5
    from rbfcast_service.compute import pool

    pool._IDLE_SECONDS = 0.1
    main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="has no fork server")
@pytest.mark.long(7)
def test_a_quiet_service_stops_its_fork_server_and_starts_another_when_needed(tmp_path, quick):
    (tmp_path / "resting.py").write_text(RESTING)
    with closing(Process([sys.executable, "resting.py", "serve"], tmp_path, {})) as server:

        def is_resting():
            return sum(not is_gone(child) for child in server.descendants()) == 1  # the resource tracker

        model_id = server.ready().fit(quick)["id"]
        forecast = server.predict(model_id, horizon=3)["forecast"]
        wait_until(is_resting)
        assert server.predict(server.fit(quick)["id"], horizon=3)["forecast"] == forecast
        wait_until(is_resting)
        assert server.stop() == 0
        assert "Traceback" not in server.log
