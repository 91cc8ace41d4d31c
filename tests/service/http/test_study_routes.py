"""Runs, the noise-free history and the invariants: over HTTP, by the client and on the command line."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.data import generators
from rbfcast_service.client import Client

RUNS = [generators.logistic(60 + n, start=0.11 * n) for n in range(1, 5)]
PAPER = {"method": "kmeans", "dimension": 1, "centers": 12}


@pytest.fixture
def client(service):
    with Client(str(service.http.base_url)) as connected:
        yield connected


def test_a_server_keeps_the_runs_and_answers_as_the_library_does(client, service):
    remote, local = client.fit(runs=RUNS, **PAPER), rbfcast.fit(runs=RUNS, **PAPER)
    assert remote.dynamics() == local.dynamics()
    reading = [4 * RUNS[-1][-1] * (1 - RUNS[-1][-1])]
    remote, local = remote.update(reading), local.update(reading)
    np.testing.assert_allclose(remote.predict(3).forecast, local.predict(3).forecast)
    np.testing.assert_allclose(remote.smoothed(), local.smoothed())
    query = {"smoothed": True, "start": 100, "points": 20}
    shown = service.http.get(f"/models/{remote.id}/series", params=query).json()
    assert shown["runs"] == [0, 61, 123, 186]
    assert service.http.get(f"/models/{remote.id}/diagnostics").json()["runs"] == shown["runs"]
    np.testing.assert_allclose(shown["smoothed"], local.smoothed()[shown["positions"]], atol=1e-6)
    assert "smoothed" not in service.http.get(f"/models/{remote.id}/series").json()
    assert remote.refit().input["runs"] == 4


def test_a_series_of_a_panel_is_studied_by_its_id(client, service):
    table = {"unique_id": ["a", "b"] * 30, "y": np.random.default_rng(0).normal(size=60).tolist()}
    remote, local = client.fit(table), rbfcast.fit(table)
    np.testing.assert_allclose(remote.smoothed(id="b"), local.smoothed(id="b"))
    assert remote.dynamics(id="b") == local.dynamics(id="b")
    assert local.dynamics(id="b")["lyapunov_spectrum"] is None
    assert service.http.get(f"/models/{remote.id}/dynamics").status_code == 422


def test_a_history_in_seconds_crosses_the_network_in_seconds(client):
    times = np.random.default_rng(0).uniform(0.05, 0.2, 300).cumsum()
    table = pd.DataFrame({"seconds": times, "x": np.sin(times)})
    options = {"frequency": 0.25, **PAPER, "dimension": 2}
    remote, local = client.fit(table, **options), rbfcast.fit(table, **options)
    np.testing.assert_allclose(*(model.predict(3, series=table[:100]).forecast for model in (remote, local)))


def test_the_command_line_prints_both(rbfcast_command, tmp_path):
    model = rbfcast.fit(runs=RUNS, **PAPER)
    model.save(path := tmp_path / "runs.joblib")

    def printed(*arguments):
        return subprocess.run([rbfcast_command, *arguments], capture_output=True, text=True, check=True).stdout

    assert json.loads(printed("dynamics", path)) == model.dynamics()
    table = np.loadtxt(printed("smooth", path, "--start", "5", "--end", "8").splitlines(), delimiter=",", skiprows=1)
    np.testing.assert_allclose(table, np.column_stack([[5, 6, 7], model.smoothed(5, 8)]))
