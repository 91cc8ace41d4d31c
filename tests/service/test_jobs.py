"""What becomes of a fit when processes are stopped, killed and restarted."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def running(until):
    def fit_process(process):
        return until(process.fit_processes)[0]

    return fit_process


def test_kill_9_loses_neither_a_model_nor_a_running_fit(launch, running, until, quick, slow):
    server = launch("serve").ready()
    stored = server.fit(quick)["id"]
    forecast = server.predict(stored, horizon=200)
    interrupted, queued = server.submit(slow), server.submit(quick)
    running(server)
    server.popen.kill()
    server.popen.wait()
    assert server.sql("SELECT status FROM models WHERE id = ?", interrupted) == [("running",)]

    server = launch("serve").ready()
    assert server.predict(stored, horizon=200) == forecast
    assert [server.ended(model_id)["status"] for model_id in (interrupted, queued)] == ["succeeded"] * 2
    until(lambda: server.sql("SELECT * FROM workflow_status") == [])


def test_delete_stops_a_running_fit(service, running, until, quick, endless):
    service.fit(quick)  # Earlier tests' fits are out of the way after this one.
    model_id = service.submit(endless)
    fit = running(service)
    until(lambda: service.model(model_id)["progress"]["stage"] not in ("queued", "starting"))
    assert fit.nice() == 19
    response = service.http.get("/predict", params={"model": model_id, "wait": 0.05})
    assert (response.status_code, response.json()["code"]) == (409, "model_not_ready")
    assert service.http.delete(f"/models/{model_id}").status_code == 204
    until(lambda: is_gone(fit))
    assert service.sql("SELECT kind FROM blobs WHERE model_id = ?", model_id) == []
    service.fit(quick)


def test_a_crashed_fit_fails_alone(service, running, quick, endless):
    service.fit(quick)
    crashed, next_in_line = service.submit(endless), service.submit(quick)
    running(service).kill()
    model = service.ended(crashed)
    assert (model["status"], model["error"]["code"]) == ("failed", "fit_crashed")
    response = service.http.get("/predict", params={"model": crashed})
    assert (response.status_code, response.json()["code"]) == (409, "model_failed")
    assert model["error"]["message"] in response.json()["detail"]
    assert service.ended(next_in_line)["status"] == "succeeded"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_cleanly_and_hands_the_fit_back(launch, running, until, endless, number):
    server = launch("serve").ready()
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(server.http.post, "/fit?wait=60", json=endless)
        running(server)
        family = server.descendants()
        assert server.stop(number) == 0
        assert waiting.result().status_code == 202
    until(lambda: all(map(is_gone, family)))
    assert "Traceback" not in server.log
    assert server.sql("SELECT status FROM models") == [("queued",)]
    assert server.sql("SELECT status, recovery_attempts FROM workflow_status") == [("ENQUEUED", 0)]
    assert server.sql("SELECT * FROM heartbeats") == []


def test_separate_workers_serve_the_api_and_take_over_from_each_other(launch, running, until, quick, slow):
    api, other_api = launch("serve", "--workers", "0"), launch("serve", "--workers", "0")
    model_id = api.ready().submit(slow)
    health = api.http.get("/health").json()
    assert (health["workers"], health["queued"], health["running"]) == (0, 1, 0)

    frozen = launch("worker").ready()
    running(frozen).suspend()
    frozen.popen.send_signal(signal.SIGSTOP)
    # Frozen inside a transaction, it would hold SQLite's one lock, and nobody could take over.
    while not api.is_writable():
        frozen.popen.send_signal(signal.SIGCONT)
        until(api.is_writable)
        frozen.popen.send_signal(signal.SIGSTOP)
    assert api.model(model_id)["status"] == "running"
    launch("worker", "--workers", "2").ready()
    model = api.ended(model_id)
    assert model["status"] == "succeeded"
    assert api.http.get("/health").json()["workers"] == 2

    frozen.popen.send_signal(signal.SIGCONT)
    until(lambda: not frozen.fit_processes())
    assert frozen.stop() == 0
    assert api.model(model_id) == model

    assert other_api.ready().predict(model_id) == api.predict(model_id)
    api.http.delete(f"/models/{model_id}")
    until(lambda: other_api.http.get("/predict", params={"model": model_id}).status_code == 404)


def test_a_fit_that_outlives_three_workers_fails_with_the_reason(launch, running, until, endless):
    server = launch("serve").ready()
    model_id = server.submit(endless)
    running(server)
    family = server.descendants()
    server.popen.kill()
    until(lambda: all(map(is_gone, family)))
    server.sql("UPDATE workflow_status SET recovery_attempts = 3")  # As after two deaths before this one.
    model = launch("serve").ready().ended(model_id)
    assert (model["status"], model["error"]["code"]) == ("failed", "worker_lost")
