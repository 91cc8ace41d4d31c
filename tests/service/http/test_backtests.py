"""Backtests as jobs, and the export of networks, through each entry point."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast_service.client import Client, ServerError
from rbfcast_service.db import backups
from rbfcast_service.db.database import open_database
from rbfcast_service.db.models import ModelStore
from rbfcast_service.settings import Settings

TINY = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 5, "width_scale": 1, "horizon": 3}
ASKED = TINY | {"windows": 3, "step": 2, "retrain": 2, "level": 80}
WAVE = np.sin(0.3 * np.arange(100)).round(5).tolist()
CSV = {"Accept": "text/csv"}


@pytest.fixture
def client(service, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Client(str(service.http.base_url)) as opened:
        yield opened


def test_every_entry_point_gives_the_same_table(service, client, rbfcast_command, tmp_path):
    file, days = tmp_path / "wave.csv", pd.date_range("2024-01-01", periods=100, name="day")
    pd.Series(WAVE, days, name="y").to_csv(file)
    local = rbfcast.backtest(file, **ASKED)

    posted = service.http.post("/backtests", content=file.read_bytes(), params=ASKED | {"wait": 60})
    assert (posted.status_code, posted.json()["result"]) == (201, local.to_dict())
    assert service.http.get(posted.headers["Location"], headers=CSV).text == local.to_csv()
    remote = client.backtest(file, **ASKED)
    pd.testing.assert_frame_equal(remote.to_frame(), local.to_frame())
    assert remote.summary()[1:] == local.summary()
    assert next(client.backtests()).to_csv() == local.to_csv()

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in ASKED.items()]
    command = [rbfcast_command, "backtest", file, *flags, "--scores", tmp_path / "scores.csv"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (printed.stdout, (tmp_path / "scores.csv").read_text()) == (local.to_csv(), local.by_lead_csv())
    assert "seasonal naive" in printed.stderr


def test_a_backtest_is_no_model_and_a_model_no_backtest(service, client):
    model = client.fit(WAVE, name="namesake", **TINY)
    found = client.backtest(WAVE, name="namesake", retrain=False, **TINY)
    assert client.model("namesake").id == model.id
    assert found.id not in [one.id for one in client.models()]
    assert model.id not in [one.id for one in client.backtests()]
    for path in (f"/models/{found.id}", f"/backtests/{model.id}", "/backtests/namesake"):
        assert [service.http.request(method, path).status_code for method in ("GET", "DELETE")] == [404, 404]
    found.delete()
    with pytest.raises(ServerError, match="no backtest"):
        client.stored_backtest(found.id)


def test_the_metrics_and_the_log_count_no_backtest_as_a_fit(service, client, until):
    def counts():
        text = service.http.get("/metrics").text
        names = ("fits_succeeded_total", "fit_seconds_count", "backtests_succeeded_total", "backtest_seconds_count")
        return np.array([float(re.search(rf"^rbfcast_{name} (.*)", text, re.MULTILINE)[1]) for name in names])

    until(lambda: not service.sql("SELECT 1 FROM models WHERE finished_at IS NULL"))  # Other tests' jobs.
    before = counts()
    found = client.backtest(WAVE, **ASKED)
    assert (counts() - before).tolist() == [0, 0, 1, 1]
    until(lambda: f"Backtest {found.id}: backtest succeeded" in service.log)
    assert f"Model {found.id}" not in service.log


def test_a_key_repeats_a_backtest_and_nothing_else(service):
    def post(path, **more):
        return service.http.post(path, json={"series": WAVE, **TINY, **more}, headers={"Idempotency-Key": "replay"})

    assert post("/backtests").json()["id"] == post("/backtests", wait=60).json()["id"]
    assert post("/backtests", windows=2).json()["code"] == post("/fit").json()["code"] == "idempotency_conflict"


def test_what_is_too_costly_is_refused_before_it_is_stored(service):
    before = service.http.get("/backtests").json()["items"]
    body = {"series": WAVE * 100, "method": "kmeans", "centers": 2000, "horizon": 2, "windows": 50}
    refused = service.http.post("/backtests", json=body)
    assert (refused.status_code, refused.json()["code"]) == (422, "backtest_too_costly")
    assert len(service.http.get("/backtests").json()["items"]) == len(before)


def test_a_running_backtest_shows_its_window_and_stops_when_deleted(service, client, slow, until):
    options = dict(slow)
    found = client.backtest(options.pop("series"), wait=False, windows=100, **options)
    until(lambda: "of 100" in client.stored_backtest(found.id).record.progress.stage)
    assert service.http.get(f"/backtests/{found.id}", headers=CSV).json()["code"] == "backtest_not_ready"
    with pytest.raises(ServerError, match="call wait"):
        found.to_frame()
    found.delete()
    until(lambda: not service.fit_processes())


def test_a_backup_keeps_a_backtest_with_its_result(service, client, tmp_path):
    found, restored = client.backtest(WAVE, **ASKED), Settings(data_dir=tmp_path / "restored")
    backups.back_up(Settings(data_dir=service.database.parent), tmp_path / "copy")
    backups.restore(restored, tmp_path / "copy")
    store = ModelStore(open_database(restored))
    assert store.job(found.id)[0] == "backtest"
    assert json.loads(store.read(found.id, "result")) == found.to_dict()
    store.engine.dispose()


def test_the_client_gets_the_networks_of_the_stored_model(service, client, tmp_path):
    model = client.fit(WAVE, **TINY)
    model.save(tmp_path / "model")
    assert model.networks == rbfcast.load(tmp_path / "model").networks
    assert service.http.get("/models/nobody/networks").status_code == 404
    schemas = service.http.get("/openapi.json").json()["components"]["schemas"]
    assert set(schemas["ExportedNetwork"]["properties"]) == {*model.networks[0], "low_weights"}
