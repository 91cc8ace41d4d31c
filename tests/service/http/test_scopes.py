"""Keys with scopes."""

import re
import subprocess
import threading
import time

import pytest
from fastapi.routing import iter_route_contexts
from starlette.testclient import TestClient

from rbfcast_service.db import scoped_keys
from rbfcast_service.db.database import open_database
from rbfcast_service.db.keys import ensure_key
from rbfcast_service.db.models import ModelStore
from rbfcast_service.errors import StartupError
from rbfcast_service.http.app import create_app
from rbfcast_service.jobs.queue import FitQueue
from rbfcast_service.settings import Settings

SCOPES = ("read", "feed", "admin")
OPEN = ("/", "/health", "/docs", "/openapi.json", "/static/{name}")


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def needed(method, pattern):
    """The rule as the docs give it."""
    if method in ("GET", "HEAD") or pattern == "/predict":
        return "read"
    return "feed" if (method, pattern) == ("POST", "/models/{id}/observations") else "admin"


@pytest.fixture(scope="module")
def settings(keyed_service):
    return Settings(data_dir=keyed_service.database.parent, database_url=None)


@pytest.fixture(scope="module")
def engine(settings):
    yield (engine := open_database(settings))
    scoped_keys.clear(engine)
    engine.dispose()


def app_on(settings, engine, key):
    """An API in this process. It has no queue and no compute processes, and so only looks things up."""
    return create_app(settings, ModelStore(engine), FitQueue(engine), None, threading.Event(), key)


def test_every_route_with_every_scope(keyed_service, settings, engine):
    keys = {scope: scoped_keys.create(engine, f"the {scope} key", scope) for scope in SCOPES}
    routes = iter_route_contexts(app_on(settings, engine, None).routes)
    pairs = {(method, route.path_format) for route in routes for method in route.methods or ["GET"]}
    pairs |= {("HEAD", pattern) for method, pattern in pairs if method == "GET"}
    assert len(pairs) > 40
    described = keyed_service.http.get("/openapi.json").json()["paths"]
    for method, pattern in pairs:
        # The second name would pass for another route, if its escaped slash were taken for a real one.
        for name in ("nobody", "a%2Fobservations"):
            path = re.sub(r"\{\w+\}", "icon.svg" if pattern in OPEN else name, pattern)
            statuses = {
                scope: keyed_service.http.request(method, path, headers=bearer(key)).status_code
                for scope, key in {**keys, "unknown": scoped_keys.PREFIX + "0" * 48}.items()
            }
            if pattern in OPEN:
                assert set(statuses.values()) == {200}, path
                continue
            first = SCOPES.index(needed(method, pattern))
            expected = [403] * first + [statuses["admin"]] * (3 - first) + [401]
            assert (list(statuses.values()), statuses["admin"] in (200, 204, 404, 422)) == (expected, True), (
                method,
                path,
            )
            if method != "HEAD":
                assert described[pattern][method.lower()]["x-scope"] == SCOPES[first]
    refusal = keyed_service.http.post("/fit", headers=bearer(keys["feed"])).json()
    assert (refusal["code"], "needs admin" in refusal["detail"]) == ("insufficient_scope", True)
    stored = keyed_service.database.read_bytes() + keyed_service.log.encode()
    assert not any(key[4:].encode() in stored for key in keys.values())


def test_a_new_route_needs_admin(settings, engine):
    app = app_on(settings, engine, "main")
    app.get("/new")(lambda: "secret")
    with TestClient(app) as http:
        for scope, status in zip(SCOPES, (403, 403, 200), strict=True):
            assert http.get("/new", headers=bearer(scoped_keys.create(engine, scope, scope))).status_code == status
        assert http.get("/models", headers=bearer(ensure_key(engine))).status_code == 401  # A set key replaces it.


def test_a_new_key_closes_loopback_and_a_revoked_one_stops_in_every_process(
    keyed_service, settings, engine, rbfcast_command
):
    def command(*arguments):
        line = [rbfcast_command, "key", *arguments, "--data-dir", settings.data_dir]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout.strip()

    scoped_keys.clear(engine)
    with TestClient(app_on(settings, engine, None), base_url="http://localhost") as keyless:
        assert keyless.get("/models").is_success
        key = bearer(command("create", "--scope", "read", "--name", "grafana"))
        for http in (keyless, keyed_service.http):
            assert (http.get("/metrics", headers=key).status_code, http.post("/fit", headers=key).status_code) == (
                200,
                403,
            )
        assert keyless.get("/models").status_code == 401
        assert "security" in keyless.get("/openapi.json").json()
        assert re.search(r"read .* grafana$", command("list"))
        with pytest.raises(StartupError, match="there is a key named"):
            scoped_keys.create(engine, "grafana", "admin")
        with pytest.raises(StartupError, match="letters"):
            scoped_keys.create(engine, "a\nb", "admin")

        assert (
            keyless.get("/models", headers=key).is_success and keyed_service.http.get("/models", headers=key).is_success
        )
        scoped_keys.revoke(engine, "grafana")
        time.sleep(1)
        for http in (keyless, keyed_service.http):
            assert [http.get(path, headers=key).status_code for path in ("/metrics", "/models")] == [401, 401]
        assert keyless.get("/models").status_code == 401  # though no scoped key is left
        assert keyless.get("/models", headers=bearer(ensure_key(engine))).is_success
        with pytest.raises(StartupError, match="no key named"):
            scoped_keys.revoke(engine, "grafana")
        scoped_keys.clear(engine)
        time.sleep(1)
        assert keyless.get("/models").is_success


def test_in_an_outage_a_stored_key_reaches_only_the_metrics_that_report_it(tmp_path):
    settings = Settings(data_dir=tmp_path / "data", database_url=None)
    engine = open_database(settings)
    key = bearer(scoped_keys.create(engine, "prometheus", "read"))
    with TestClient(app_on(settings, engine, None)) as http:
        settings.data_dir.rename(tmp_path / "gone")
        engine.dispose()
        time.sleep(1)
        assert "rbfcast_database_up 0.0" in http.get("/metrics", headers=key).text
        assert http.get("/predict", headers=key).json()["code"] == "database_unavailable"
        assert [http.get("/metrics", headers=other).status_code for other in ({}, bearer("rbf_0"))] == [401, 503]
