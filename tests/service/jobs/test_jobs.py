"""What becomes of a fit when processes are stopped, killed and restarted, and when the database fails."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from importlib import import_module

import psutil
import pytest

import rbfcast.forecasting.persistence.files
from harness import PATIENCE, Database, Process, is_gone, launcher
from rbfcast_service.compute.watchdog import Starvation, Tick, TimeLimit, Watchdog
from rbfcast_service.jobs import child

on_postgresql = pytest.mark.parametrize("database", ["postgresql"], indirect=True)


@pytest.fixture
def running(until):
    def fit_process(process):
        return until(process.fit_processes)[0]

    return fit_process


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def standing(request, rbfcast_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    database = Database(folder, request.getfixturevalue("cluster") if request.param == "postgresql" else None)
    with launcher(rbfcast_command, folder) as start:
        yield start("serve", database_url=database.url).ready(), database


@pytest.fixture
def emptied(standing, until):
    """A server and its database, with no model and no job, for the tests that leave both running."""
    server, database = standing
    for (model_id,) in database.sql("SELECT id FROM models"):
        server.http.delete(f"/models/{model_id}").raise_for_status()
    until(lambda: not server.fit_processes() and not database.sql("SELECT 1 FROM workflow_status"))
    return standing


@pytest.mark.long(10)
def test_kill_9_loses_no_fit_but_the_tenth_death_fails_one(deploy, database, running, until, tiny, quick, slow):
    server = deploy("serve").ready()
    stored = server.fit(quick)["id"]
    forecast = server.predict(stored, horizon=200)
    until(lambda: not server.fit_processes())
    interrupted, queued, deadly = server.submit(slow), server.submit(tiny), server.submit(tiny)
    running(server)
    family = server.descendants()
    server.popen.kill()
    until(lambda: all(map(is_gone, family)))
    assert database.sql("SELECT status, attempts FROM models WHERE id = :id", id=interrupted) == [("running", 1)]
    database.sql("UPDATE models SET attempts = 10 WHERE id = :id", id=deadly)  # As after ten such deaths.

    server = deploy("serve").ready()
    assert server.predict(stored, horizon=200) == forecast
    assert [server.ended(model_id)["status"] for model_id in (interrupted, queued)] == ["succeeded"] * 2
    assert server.ended(deadly)["error"]["code"] == "worker_lost"
    until(lambda: database.sql("SELECT * FROM workflow_status") == [])


def test_a_fit_that_is_deleted_or_crashes_harms_no_other(emptied, running, until, tiny, endless):
    server, database = emptied
    earlier = len(server.log)
    deleted = server.submit(endless)
    fit = running(server)
    response = server.http.get("/predict", params={"model": deleted, "wait": 0.05})
    assert (response.status_code, response.json()["code"]) == (409, "model_not_ready")
    assert server.http.delete(f"/models/{deleted}").status_code == 204
    until(lambda: f"Model {deleted}: fit stopped" in server.log)
    assert is_gone(fit)
    assert database.sql("SELECT kind FROM blobs") == []

    crashed, next_in_line = server.submit(endless), server.submit(tiny)
    running(server).kill()
    model = server.ended(crashed)
    assert (model["status"], model["error"]["code"]) == ("failed", "fit_crashed")
    response = server.http.get("/predict", params={"model": crashed})
    assert (response.status_code, response.json()["code"]) == (409, "model_failed")
    assert model["error"]["message"] in response.json()["detail"]
    assert server.ended(next_in_line)["status"] == "succeeded"
    until(lambda: database.sql("SELECT * FROM workflow_status") == [])
    assert f"Model {crashed}: fit failed (fit_crashed)" in server.log
    assert "Traceback" not in server.log[earlier:]


@pytest.mark.parametrize("standing", ["sqlite"], indirect=True)
def test_a_name_means_its_newest_succeeded_fit(emptied, tiny, quick, endless):
    server, _ = emptied
    name = "Köln <b>'; --"
    first = server.fit(tiny | {"name": name})["id"]
    assert server.predict(name)["model"] == first
    second = server.fit(tiny | {"name": name})["id"]
    assert server.predict(name)["model"] == second
    third = server.submit(quick | {"name": name})
    assert server.predict(name, wait=60)["model"] == third
    unfinished = server.submit(endless | {"name": name})
    assert server.predict(name)["model"] == third
    assert server.http.delete(f"/models/{name}").status_code == 404
    for model_id in (unfinished, third):
        assert server.http.delete(f"/models/{model_id}").status_code == 204
    assert server.predict(name)["model"] == second


@pytest.mark.parametrize(
    ("limit", "code", "words"),
    [
        ({"max_fit_bytes": 20 * 2**20}, "out_of_memory", "limit of 20 MiB"),
        ({"max_fit_seconds": 0.5}, "fit_timeout", "limit of 0.5 s"),
    ],
)
def test_a_fit_over_a_limit_fails_with_the_reason(launch, endless, limit, code, words):
    server = launch("serve", **limit).ready()
    error = server.ended(server.submit(endless))["error"]
    assert error["code"] == code
    assert words in error["message"]
    assert not server.fit_processes()


def test_the_time_limit_holds_for_a_frozen_process():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        process.send_signal(signal.SIGSTOP)
        watchdog = Watchdog(process.pid, [TimeLimit(0.1)])
        with watchdog.watching():
            assert process.wait(PATIENCE) == -signal.SIGKILL
    assert watchdog.verdict.code == "fit_timeout"


def seconds_until_verdict(rule, *stretches):
    """Each stretch is its seconds, and the shares of a core that the fit and the service get."""
    shares = [(fit, service) for seconds, fit, service in stretches for _ in range(10 * seconds)]
    verdicts = (rule(Tick(0.1, fit / 10, True, service / 10, 0)) for fit, service in shares)
    return next((number / 10 for number, verdict in enumerate(verdicts, 1) if verdict), None)


def test_waiting_for_a_core_is_not_charged_to_a_fit_but_every_fit_ends():
    assert seconds_until_verdict(TimeLimit(3), (100, 0.1, 0)) == pytest.approx(30, abs=0.2)
    assert seconds_until_verdict(TimeLimit(3), (200, 0, 0)) == pytest.approx(150, abs=0.2)


def test_a_fit_is_starved_soon_by_others_and_late_by_requests_or_after_much_work():
    assert seconds_until_verdict(Starvation(), (100, 0.2, 0)) is None
    assert seconds_until_verdict(Starvation(), (100, 0.015, 0)) == 0.5
    assert 20 < seconds_until_verdict(Starvation(), (100, 0.015, 0.9)) < 100
    assert seconds_until_verdict(Starvation(), (20, 1, 0), (5, 0, 0), (5, 1, 0)) is None


@pytest.mark.skipif(sys.platform != "linux", reason="needs taskset")
@pytest.mark.long(8)
def test_a_fit_beside_a_busy_program_succeeds(rbfcast_command, tmp_path, quick, slow):
    # In the service's session and on the fit's core: Linux shares cores out among sessions first.
    core = min(os.sched_getaffinity(0))
    loop = f"until [ -e go ]; do sleep 0.1; done; exec timeout --foreground {PATIENCE} taskset -c {core} yes >/dev/null"
    script = f"({loop}) & exec '{rbfcast_command}' serve"
    with closing(Process(["sh", "-c", script], tmp_path, {"RBFCAST_MAX_FIT_SECONDS": "5"})) as server:
        server.ready().fit(quick)
        for process in server.descendants():
            with suppress(psutil.NoSuchProcess):
                process.cpu_affinity([core])
        (tmp_path / "go").touch()
        server.fit(quick | {"series": slow["series"], "refine": True})
        assert "starts again at a higher priority" in server.log
        assert server.sql("SELECT attempts FROM models") == [(1,), (1,)]


def test_a_bug_in_a_fit_is_logged_without_its_values(monkeypatch):
    def load_sent(data):
        raise ValueError(data)

    import_module("rbfcast_service.jobs.panels")  # or else the job would import it, and it would keep the stand-in
    monkeypatch.setattr(rbfcast.forecasting.persistence.files, "load_sent", load_sent)
    trace = child.attempt_fit(b"0.12345", {}, print).trace
    assert "ValueError" in trace
    assert "in load_sent" in trace
    assert "0.12345" not in trace


def test_a_signal_stops_cleanly_and_costs_the_fit_no_attempt(deploy, database, running, until, endless):
    server = deploy("serve").ready()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(server.http.post, "/fit?wait=60", json=endless)
        running(server)
        family = server.descendants()
        assert server.stop(signal.SIGTERM if database.cluster else signal.SIGINT) == 0
        assert waiting.result().status_code == 202
    until(lambda: all(map(is_gone, family)))
    assert "Traceback" not in server.log
    assert database.sql("SELECT status, attempts FROM models") == [("queued", 0)]
    assert database.sql("SELECT status FROM workflow_status") == [("ENQUEUED",)]
    assert database.sql("SELECT * FROM heartbeats") == []


def freeze(worker, database, until):
    """On SQLite, do so outside a transaction: nothing can take its one lock from a frozen process."""

    def is_frozen():
        os.killpg(worker.popen.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, worker.popen.pid, os.WSTOPPED)
        if database.cluster or worker.is_writable():
            return True
        os.killpg(worker.popen.pid, signal.SIGCONT)
        return False

    until(is_frozen)


def paused_fits(worker):
    """Their number. Paused, they hold their slots and leave the cores to the other tests."""
    fits = worker.fit_processes()
    for fit in fits:
        with suppress(psutil.NoSuchProcess):
            fit.suspend()
    return len(fits)


@pytest.mark.long(18)
def test_processes_start_together_share_work_and_take_over(deploy, database, running, until, tiny, slow, endless):
    api, other_api, small = deploy("serve", workers=0), deploy("serve", workers=0), deploy("worker")
    for process in (api, other_api, small):
        process.ready()
    model_id = api.submit(slow | {"name": "shared"})
    running(small)
    freeze(small, database, until)
    assert api.model(model_id)["status"] == "running"
    large = deploy("worker", workers=3).ready()
    model = api.ended(model_id)
    assert model["status"] == "succeeded"
    assert api.http.get("/health").json()["workers"] == 3

    os.killpg(small.popen.pid, signal.SIGCONT)
    until(lambda: not small.fit_processes())
    assert api.model(model_id) == model
    assert database.sql("SELECT sum(fits) FROM totals") == [(1,)]

    assert other_api.predict("shared") == api.predict(model_id)
    newer = api.fit(tiny | {"name": "shared"})["id"]
    until(lambda: other_api.predict("shared") == api.predict(newer))
    api.http.delete(f"/models/{newer}")
    until(lambda: other_api.http.get("/predict", params={"model": newer}).status_code == 404)

    # While the large worker is full, the small one is given more fits than it can run.
    until(lambda: api.http.get("/health").json()["workers"] == 4)
    thawed = len(small.log)  # Frozen while it was connecting, it logs that timeout and tries again.
    ids = [api.submit(endless) for _ in range(6)]
    until(lambda: (paused_fits(small), paused_fits(large)) == (1, 3))
    until(lambda: database.sql("SELECT count(*) FROM workflow_status WHERE status = 'PENDING'") == [(6,)])
    until(lambda: (paused_fits(small), paused_fits(large)) == (1, 3))
    for started in until(lambda: len(found := [job for job in ids if job in large.log]) == 3 and found)[:2]:
        api.http.delete(f"/models/{started}")
    until(lambda: api.http.get("/health").json()["queued"] == 0)
    assert api.http.get("/health").json()["running"] == 4
    assert (small.stop(), large.stop()) == (0, 0)
    assert "Traceback" not in small.log[thawed:] + large.log


@contextmanager
def full_disk(server, database):
    if database.cluster:  # The server's own error for it, raised where a full disk is met first.
        database.sql("CREATE FUNCTION refuse() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql")
        database.sql("CREATE TRIGGER refuse BEFORE INSERT ON blobs EXECUTE FUNCTION refuse()")
        yield
        database.sql("DROP TRIGGER refuse ON blobs")
    else:
        resource.prlimit(server.popen.pid, resource.RLIMIT_FSIZE, (database.file.stat().st_size, -1))
        yield
        resource.prlimit(server.popen.pid, resource.RLIMIT_FSIZE, (-1, -1))


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_refuses_new_fits_and_loses_none(emptied, running, until, tiny, slow):
    server, database = emptied
    stored = server.fit(tiny)["id"]
    until(lambda: not server.fit_processes())
    model_id = server.submit(slow)
    fit = running(server)
    fit.suspend()
    with full_disk(server, database):
        fit.resume()
        response = server.http.post("/fit", json=slow)
        assert (response.status_code, response.json()["code"]) == (503, "database_unavailable")
        until(lambda: f"Model {model_id}: the database is unavailable" in server.log)
        server.predict(stored)
    assert server.ended(model_id)["status"] == "succeeded"
    server.fit(tiny)
    assert database.sql("SELECT attempts FROM models") == [(1,)] * 3


@on_postgresql
@pytest.mark.long(10)
def test_an_outage_at_the_start_or_while_publishing_is_outlasted(deploy, database, running, until, tiny, slow):
    @contextmanager
    def outage():
        database.cluster.kill()
        try:
            yield
        finally:
            database.cluster.start()

    with outage():
        server = deploy("serve")
        until(lambda: "PostgreSQL is not up" in server.log)
    model_id = server.ready().submit(slow)
    fit = running(server)
    fit.suspend()
    with outage():
        fit.resume()
        for response in (server.http.get("/health"), server.http.post("/fit", json=tiny)):
            assert (response.status_code, response.json()["code"]) == (503, "database_unavailable")
            assert database.cluster.password not in response.text
        until(lambda: f"Model {model_id}: the database is unavailable" in server.log)
    assert server.ended(model_id)["status"] == "succeeded"
    server.fit(tiny)
    assert database.sql("SELECT attempts FROM models") == [(1,)] * 2
    assert database.cluster.password not in server.log
    assert str(slow["series"][5])[:10] not in server.log


def test_a_job_that_the_engine_dropped_is_run(emptied, running, until, tiny, endless):
    server, database = emptied
    blocker, dropped = server.submit(endless), server.submit(tiny)
    running(server)
    claim = "status = 'PENDING', executor_id = (SELECT worker_id FROM heartbeats)"
    database.sql(f"UPDATE workflow_status SET {claim} WHERE workflow_uuid = :id", id=dropped)
    server.http.delete(f"/models/{blocker}")
    assert server.ended(dropped)["status"] == "succeeded"


def test_an_idle_worker_stops_the_engine_and_starts_it_for_the_next_fit(emptied, running, until, tiny, endless):
    def threads():
        return psutil.Process(server.popen.pid).num_threads()

    server, database = emptied
    earlier = len(server.log)
    model_id = server.submit(endless)
    running(server)
    with_engine = threads()
    server.http.delete(f"/models/{model_id}")
    until(lambda: threads() < with_engine - 5)
    assert database.sql("SELECT * FROM workflow_status") == []
    server.fit(tiny)
    assert "WARNING" not in server.log[earlier:]
    assert "ERROR" not in server.log[earlier:]
