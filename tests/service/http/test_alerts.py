"""Watching a fleet over HTTP: all alarms in one list, gauges, alert rules and accuracy."""

import csv
import io
import re
import shutil
import subprocess

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

import rbfcast
from harness import ROOT
from rbfcast_service.cli import app
from rbfcast_service.client import Client
from samples import noise, prometheus_answer

RULES = ROOT / "examples" / "prometheus"
VALUES = np.round(np.sin(np.arange(900) / 3) + 0.05 * noise(900), 4)
OPTIONS = {"method": "kmeans", "dimension": 4, "delay": 1, "centers": 8, "refine": False, "width_scale": 8}
HOSTS = ('=db"1\\', "web")


def fleet_answer(first, end, spike=None):
    values = {host: VALUES[first:end].copy() for host in HOSTS}
    if spike is not None:
        values[HOSTS[0]][spike - first] = 9
    return prometheus_answer([({"host": host}, values[host]) for host in HOSTS], first)


def gauges(service, model):
    samples = (
        s for family in text_string_to_metric_families(service.http.get("/metrics").text) for s in family.samples
    )
    return {(s.name, s.labels["item"]): s.value for s in samples if s.labels.get("model") == model}


def table(service, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--server", str(service.http.base_url)], catch_exceptions=False)
    return list(csv.DictReader(io.StringIO(result.stdout)))


@pytest.fixture
def client(service):
    with Client(str(service.http.base_url)) as opened:
        yield opened


def test_a_fleet_from_prometheus_raises_alarms_that_are_listed_logged_and_gauged(service, client, tmp_path):
    posted = service.http.post("/fit", params={"name": "fleet", "wait": 60}, json=fleet_answer(0, 250))
    fleet = client.model(posted.raise_for_status().json()["id"]).wait()
    for _ in range(2):
        fleet = fleet.update(fleet_answer(250, 300, spike=280), idempotency_key="once")
    [event] = client.anomalies(model="fleet")
    assert (event["model"], event["name"], event["item"], event["start"]) == (fleet.id, "fleet", HOSTS[0], 280)
    assert event["timestamp"] == "2024-01-01T04:40:00+00:00"
    assert service.log.count(f"{fleet.id}: an anomaly began: name='fleet' item={HOSTS[0]!r} time=2024-01-01T04:40") == 1
    page = service.http.get("/anomalies", params={"model": fleet.id, "limit": 1}).json()
    assert page == {"items": [event], "next": event["number"]}
    assert service.http.get("/anomalies", params={"model": "fleet", "after": page["next"]}).json()["next"] is None
    assert list(client.anomalies(since="2999-01-01")) == []
    [row] = table(service, "alarms", "--model", "fleet")
    assert (row["item"], row["start"]) == ("'" + HOSTS[0], "280")

    shown = gauges(service, "fleet")
    for item in fleet.last_update["items"]:
        assert shown["rbfcast_series_score", item["id"]] == pytest.approx(item["scores"][-1])
        assert shown["rbfcast_series_stale", item["id"]] == 0
    assert [item for name, item in shown if name == "rbfcast_series_alarm_timestamp_seconds"] == [HOSTS[0]]
    served = set(re.findall(r"(?m)^rbfcast_\w+", service.http.get("/metrics").text))
    assert set(re.findall(r"rbfcast_\w+", (RULES / "alerts.yml").read_text())) <= served

    fleet.save(tmp_path / "fleet.joblib")
    local = rbfcast.load(tmp_path / "fleet.joblib")
    assert fleet.live_accuracy() == local.live_accuracy()
    assert fleet.live_accuracy(90, id="web", window=10) == local.live_accuracy(90, id="web", window=10)
    assert [(row["id"], row["readings"]) for row in table(service, "accuracy", "fleet")] == [
        ("'" + HOSTS[0], "50"),
        ("web", "50"),
    ]

    fleet.take_back(290, id=HOSTS[0])
    assert [event["start"] for event in client.anomalies(model="fleet")] == [280]
    fleet.take_back("2024-01-01T04:30Z")
    assert list(client.anomalies(model="fleet")) == []
    assert {name for name, _ in gauges(service, "fleet")} == {"rbfcast_series_stale"}
    fleet.delete()
    assert gauges(service, "fleet") == {}


def test_a_single_model_keeps_its_alarms_through_a_refit_and_reports_its_accuracy(service, client):
    first = client.fit(VALUES[:300], name="pump", **OPTIONS)
    assert first.live_accuracy()["live"]["readings"] == 0
    first.update([*VALUES[300:340], 9])
    first.update([9, *VALUES[342:400]])
    first.update([9])
    first.take_back(400)
    changed = VALUES[400:700] + 0.4 * noise(300)
    assert first.update(changed).last_update["stale"]
    assert gauges(service, "pump")["rbfcast_series_stale", ""] == 1
    assert service.log.count(f"{first.id} is stale: name='pump'") == 1
    stored = [event for event in first.anomalies()["anomalies"] if event["start"] >= 300]
    raised = list(client.anomalies(model="pump"))
    assert [{name: event[name] for name in stored[0]} for event in raised] == stored
    assert (raised[0]["start"], raised[0]["item"]) == (340, None)

    accuracy = service.http.get("/models/pump/accuracy", params={"window": 100, "level": 90}).json()
    assert [period["start"] for period in accuracy["periods"]] == [300, 400, 500, 600]
    assert accuracy["stale"] and accuracy["periods"][-1]["mae"] > 2 * accuracy["backtest"]["mae"]
    rows = table(service, "accuracy", "pump", "--window", "100", "--level", "90")
    assert [float(row["covered_90"]) for row in rows] == [p["coverage"][0]["covered"] for p in accuracy["periods"]]
    assert service.http.get("/models/pump/accuracy", params={"item": "x"}).json()["code"] == "not_a_panel"

    second = first.refit()
    assert list(client.anomalies(model=second.id)) == raised
    assert gauges(service, "pump")["rbfcast_series_stale", ""] == 0
    assert service.http.get(f"/models/{first.id}/accuracy").json()["replaced_by"] == second.id


def test_promtool_accepts_the_alert_rules_and_each_fires_in_its_test(request):
    if shutil.which("promtool") is None:
        give_up = pytest.fail if request.config.getoption("--require-promtool") else pytest.skip
        give_up("promtool is not installed")
    for command in (["check", "rules", "alerts.yml"], ["test", "rules", "alerts_test.yml"]):
        result = subprocess.run(["promtool", *command], cwd=RULES, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    alerts = re.findall(r"- alert: (\w+)", (RULES / "alerts.yml").read_text())
    assert alerts == re.findall(r"- alertname: (\w+)", (RULES / "alerts_test.yml").read_text())
