"""Observations, anomalies and refits, over HTTP, in the client and on the command line."""

import csv
import io
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast_service.client import Client
from samples import noise

VALUES = np.round(np.sin(np.arange(3000) / 3) + 0.05 * noise(3000), 4)
HOURS = pd.date_range("2024-03-01", periods=3000, freq="h").strftime("%Y-%m-%dT%H:%M:%S").to_numpy()
OPTIONS = {"method": "kmeans", "dimension": 4, "delay": 1, "centers": 8, "refine": False, "width_scale": 8}
UNDATED = {"series": VALUES[:300].tolist(), **OPTIONS}
DATED = UNDATED | {"timestamps": HOURS[:300].tolist()}


def post(server, model, series, timestamps=None, key=None):
    body = {"series": np.asarray(series).tolist(), "timestamps": None if timestamps is None else list(timestamps)}
    return server.http.post(f"/models/{model}/observations", json=body, headers={"Idempotency-Key": key} if key else {})


def observe(*arguments, **more):
    return post(*arguments, **more).raise_for_status().json()


def series(server, model):
    return server.http.get(f"/models/{model}/series").raise_for_status().json()["series"]


def metric(server, name):
    return next(
        float(line.split()[1]) for line in server.http.get("/metrics").text.splitlines() if line.startswith(name)
    )


def test_the_api_the_client_and_the_library_agree(service, tmp_path):
    values = VALUES[300:1500].copy()
    values[[200, 900]], values[400:410] = 7, np.nan
    model, local = service.fit(DATED)["id"], rbfcast.fit(**DATED)
    counted = [metric(service, f"rbfcast_{name}_total") for name in ("observations", "anomalies")]
    assert service.predict(model)["timestamps"][0] == HOURS[300]
    remote = Client(str(service.http.base_url)).model(model)
    for sent in ((values[:600],), (values[600],), (values[601:], HOURS[901:1500]), (0.5, HOURS[405]), (9, HOURS[100])):
        local, remote = local.update(*sent), remote.update(*sent)
        assert remote.last_update["anomalies"] == [pytest.approx(one) for one in local.last_update["anomalies"]]
        for name in ("points", "positions", "expected", "scores"):
            assert remote.last_update[name] == pytest.approx(local.last_update[name])
        assert remote.predict(3, 80).to_frame().equals(local.predict(3, 80).to_frame())
    found = remote.anomalies(50, scores=True)
    assert {100, 500, 1200} <= {event["start"] for event in found["anomalies"]}
    assert found["scores"] == pytest.approx(local.anomalies(50, scores=True)["scores"])
    assert [event["start"] for event in remote.anomalies(1100, 1300)["anomalies"]] == [1200]
    assert metric(service, "rbfcast_observations_total") - counted[0] == 1192
    assert metric(service, "rbfcast_anomalies_total") - counted[1] >= 3
    remote.save(tmp_path / "live.joblib")
    assert rbfcast.load(tmp_path / "live.joblib").predict(3).to_dict() == remote.predict(3).to_dict()


def test_files_and_lone_values_are_taken_and_a_bad_batch_changes_nothing(service):
    model = service.fit(DATED)["id"]
    path = f"/models/{model}/observations"
    assert service.http.post(path, json={"series": 0.1}).json()["points"] == 301
    assert service.http.post(path, files={"file": f"t,x\n{HOURS[301]},0.2\n".encode()}).json()["points"] == 302
    assert service.http.post(path, content="0.3").json()["points"] == 303
    for body, code in [
        ({"series": [0.4, "high"]}, "invalid_value"),
        ({"series": [0.4, 0.5], "timestamps": [HOURS[303], "2024-03-13T16:30:00"]}, "step_mismatch"),
        ({"series": "/etc/hostname"}, "invalid_input"),
        ({"series": [0.4], "horizon": 3}, "invalid_request"),
    ]:
        assert service.http.post(path, json=body).json()["code"] == code
    assert series(service, model)[299:] == [VALUES[299], 0.1, 0.2, 0.3]
    assert post(service, "nobody", [1]).status_code == 404


def test_a_key_makes_undated_readings_safe_to_send_again_even_after_a_refit(service):
    first = service.fit(UNDATED | {"name": "keyed"})["id"]
    answer = observe(service, first, VALUES[300:310], key="a")
    observe(service, first, VALUES[310:320])
    assert observe(service, first, VALUES[300:310], key="a") == answer | {"points": 320}
    assert post(service, first, VALUES[320:330], key="a").json()["code"] == "idempotency_conflict"
    refit = service.http.post("/models/keyed/refit", params={"wait": 60}, headers={"Idempotency-Key": "again"})
    second = service.ended(refit.json()["id"])
    assert (second["name"], second["refit_of"], second["input"]["points"]) == ("keyed", first, 320)
    assert (second["options"], service.model(first)["replaced_by"]) == (service.model(first)["options"], second["id"])
    assert service.http.post("/models/keyed/refit", headers={"Idempotency-Key": "again"}).json()["id"] == second["id"]
    assert observe(service, first, VALUES[300:310], key="a")["positions"] == answer["positions"]
    assert observe(service, first, VALUES[320:330])["model"] == service.predict(first)["model"] == second["id"]
    assert series(service, "keyed") == VALUES[:330].tolist()

    afresh = service.fit(UNDATED | {"name": "keyed"})["id"]
    assert observe(service, "keyed", VALUES[300:310], key="a")["points"] == 310
    third = service.ended(service.http.post(f"/models/{first}/refit").json()["id"])
    assert (third["name"], third["refit_of"], service.model("keyed")["id"]) == (None, second["id"], afresh)
    service.http.delete(f"/models/{second['id']}").raise_for_status()
    assert observe(service, first, VALUES[330:331])["model"] == third["id"]
    service.http.delete(f"/models/{third['id']}").raise_for_status()
    assert observe(service, first, VALUES[300:310], key="a")["points"] == 320


def test_a_stale_model_is_counted_and_with_auto_refit_renewed(service, until):
    changed, before = np.sin(np.arange(600) * 1.3) + 0.05 * noise(600), metric(service, "rbfcast_stale_models")
    plain, renewing = (service.fit(UNDATED | {"auto_refit": auto})["id"] for auto in (False, True))
    assert [observe(service, model, changed[:300])["stale"] for model in (plain, renewing)] == [True, True]
    successor = until(lambda: service.predict(renewing) and service.model(renewing)["replaced_by"])
    answer = observe(service, renewing, changed[300:400])
    assert (answer["model"], answer["stale"]) == (successor, False)
    assert np.abs(answer["expected"] - changed[300:400]).mean() < 0.1
    live = {"points": 600, "stale": True, "revision": 1}
    assert (service.model(plain)["live"], service.model(plain)["replaced_by"]) == (live, None)
    assert metric(service, "rbfcast_stale_models") == before + 1


def test_a_correction_raises_the_revision_though_the_points_stay(service, tiny):
    model = service.fit(tiny | {"timestamps": [f"{year}-01-01" for year in range(1900, 1960)]})["id"]
    states = []
    for value in (0.1, 0.2):
        reading = {"series": value, "timestamps": "1960-01-01"}
        service.http.post(f"/models/{model}/observations", json=reading).raise_for_status()
        states.append(service.model(model)["live"])
    assert [(state["points"], state["revision"]) for state in states] == [(61, 1), (61, 2)]


@pytest.mark.long(15)
def test_writers_on_two_processes_a_refit_and_a_kill_lose_and_double_nothing(deploy):
    one, other = deploy("serve", max_points=700), deploy("serve", "--workers", "0", max_points=700)
    dated, undated = (one.ready().fit(body)["id"] for body in (DATED, UNDATED))
    assert other.ready().predict(dated)["timestamps"][0] == HOURS[300]
    observe(one, dated, VALUES[300:301], HOURS[300:301])
    assert other.predict(dated)["timestamps"][0] == HOURS[301]

    def write(turn):
        server, rows = (one, other)[turn % 2], slice(301 + 5 * (turn // 2), 311 + 5 * (turn // 2))
        observe(server, dated, VALUES[rows], HOURS[rows])
        return observe(server, undated, [turn // 2 / 100], key=str(turn // 2))["positions"]

    with ThreadPoolExecutor(4) as writers:
        positions = list(writers.map(write, range(40)))
    assert positions[::2] == positions[1::2]
    assert sorted(series(other, undated)[300:]) == [turn / 100 for turn in range(20)]

    one.stop(signal.SIGKILL)  # With it goes the only worker, so the refit waits while more readings come.
    observe(other, dated, VALUES[406:900], HOURS[406:900])
    refit = other.http.post(f"/models/{dated}/refit").json()
    assert other.http.post(f"/models/{dated}/refit").json()["id"] == refit["id"]
    observe(other, dated, [*VALUES[900:1000], 0.25], [*HOURS[900:1000], HOURS[850]])
    assert other.http.get(f"/models/{dated}/series", params={"end": 700}).json()["series"] == VALUES[:700].tolist()
    orphan = other.http.post(f"/models/{undated}/refit").json()["id"]
    observe(other, undated, [0.5])
    other.http.delete(f"/models/{undated}").raise_for_status()
    deploy("worker")
    assert (other.ended(orphan)["input"]["points"], series(other, orphan)[320:]) == (320, [0.5])
    assert [one["code"] for one in other.ended(refit["id"])["input"]["repairs"]][:1] == ["oldest_dropped"]
    assert observe(other, dated, VALUES[1000:1001])["points"] == 1001
    assert series(other, refit["id"]) == [*VALUES[301:850], 0.25, *VALUES[851:1001]]
    assert other.predict(dated)["timestamps"][0] == HOURS[1001]


def test_a_training_series_that_the_model_no_longer_holds_is_scored_and_may_be_corrected(service):
    values = np.sin(np.arange(11_000) / 3) + 0.05 * noise(11_000)
    values[400], times = 5, pd.date_range("2020", periods=11_000, freq="h").astype(str).tolist()
    model = service.fit(OPTIONS | {"series": values.tolist(), "timestamps": times, "false_alarms": 0.01})["id"]
    found = service.http.get(f"/models/{model}/anomalies", params={"scores": True}).json()
    assert ([event["start"] for event in found["anomalies"]], None in found["scores"][10:]) == ([400], False)
    assert observe(service, model, [0.5], times[400:401])["expected"] == [None]
    assert series(service, model)[399:402] == [values[399], 0.5, values[401]]


def test_a_faulty_feed_through_watch_raises_an_alarm_as_it_comes(rbfcast_command):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items() if name != "refine"]
    lines = [f"{time},{value}\n" for time, value in zip(HOURS[:420], VALUES, strict=False)]
    lines[350], lines[380] = f"{HOURS[350]},4\n", f"{HOURS[380]},ERR0\n"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [rbfcast_command, "watch", "--train=300", "--no-refine", *flags], text=True, **pipes
    ) as watch:
        watch.stdin.write("".join(["time,load\n", *lines[:351]]))
        watch.stdin.flush()
        assert next(line for line in watch.stderr if "ALARM" in line).startswith(
            f"ALARM at position 350 ({HOURS[350]})"
        )
        table, said = watch.communicate("".join(lines[351:]))
    rows = {int(row["position"]): row for row in csv.DictReader(io.StringIO(table))}
    assert ("ERR0" in said, watch.returncode, sorted(rows)) == (True, 1, [*range(300, 380), *range(381, 420)])
    assert [position for position, row in rows.items() if row["alarm"] == "1"] == [350]
    assert float(rows[419]["forecast"]) == pytest.approx(VALUES[420], abs=0.25)


def test_the_commands_feed_a_server_and_search_a_file(service, rbfcast_command):
    def run(*arguments, values):
        text = "".join(f"{value}\n" for value in values)
        output = subprocess.run([rbfcast_command, *arguments], input=text, capture_output=True, text=True, check=True)
        return list(csv.DictReader(io.StringIO(output.stdout)))

    model = service.fit(UNDATED)["id"]
    assert len(run("watch", model, "--server", str(service.http.base_url), values=VALUES[300:320])) == 20
    assert series(service, model) == VALUES[:320].tolist()
    found = run("anomalies", "-", "--method=kmeans", "--dimension=4", values=[*VALUES[:200], 3, *VALUES[201:300]])
    assert [event["start"] for event in found] == ["200"]
