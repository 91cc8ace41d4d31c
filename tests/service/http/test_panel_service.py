"""Many series over HTTP, and as several jobs."""

import io
import re
import signal
import subprocess

import httpx
import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast_service.client import Client
from samples import noise, shops

SHOPS = shops(6)
PAST, AHEAD = SHOPS[SHOPS.ds < "2022-07"], SHOPS[SHOPS.ds >= "2022-07"]
# With a method each series is a job of its own.
SMALL = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 3, "refine": False, "width_scale": 1, "horizon": 2}


def columns(table):
    return table.assign(ds=table.ds.astype(str)).to_dict("list")


def noises(count):
    return {"unique_id": np.repeat(range(count), 30).tolist(), "y": noise(30 * count).tolist()}


@pytest.fixture
def client(service):
    with Client(str(service.http.base_url)) as made:
        yield made


def test_a_panel_with_inputs_answers_as_the_library_does_in_every_form(service, client, tmp_path):
    table = pd.concat([PAST, PAST[:2].assign(unique_id="short")])
    remote, local = client.fit(table, inputs="offer"), rbfcast.fit(table, inputs="offer")
    expected = local.predict(future=AHEAD, level=80)
    body = {"model": remote.id, "level": 80, "future": columns(AHEAD)}
    assert service.http.post("/predict", json=body).json() == {"model": remote.id, **expected.to_dict()}
    assert [one["id"] for one in expected.to_dict()["failed"]] == ["short"]
    assert service.http.post("/predict", json=body, headers={"Accept": "text/csv"}).text == expected.to_csv()
    for history in (None, PAST, columns(PAST), PAST.to_csv(index=False).encode()):
        found = remote.predict(level=80, id=["shop 4"], series=history, future=AHEAD)
        assert list(found.items) == ["shop 4"]
        np.testing.assert_allclose(found["shop 4"].forecast, expected["shop 4"].forecast)
    assert remote.predict(future=AHEAD).plot().data[0].y == pytest.approx(PAST.y[:42].tolist())
    assert (remote.items(), remote.networks) == (local.items(), local.networks)
    assert [item["id"] for item in remote.items("OP 3")] == ["shop 3"]
    assert remote.summary()[1:] == local.summary()
    assert service.http.get(f"/models/{remote.id}/diagnostics").json()["summary"][0]["topic"] == "Read"


def test_observations_for_some_series_are_kept_once_and_pass_to_a_refit(service, client, tmp_path):
    remote, some = client.fit(PAST[["unique_id", "y"]], horizon=2), {"unique_id": ["shop 1", "new"], "y": [500, 1]}
    before, first = remote.predict(), remote.update(some, idempotency_key="once").last_update
    remote.update({"unique_id": ["new", "new"], "y": [2, 3]})
    again = remote.update(some, idempotency_key="once").last_update
    assert (
        [item["positions"] for item in first["items"]] == [item["positions"] for item in again["items"]] == [[42], [0]]
    )
    after = remote.predict()
    assert [name for name in before.items if (before[name].forecast != after[name].forecast).any()] == ["shop 1"]
    assert remote.anomalies(id="shop 1", scores=True)["scores"][42:] == first["items"][0]["scores"]
    remote.save(tmp_path / "panel.joblib")
    assert rbfcast.load(tmp_path / "panel.joblib").predict().to_dict() == after.to_dict()

    listed = service.http.get(f"/models/{remote.id}/items", params={"history": True}).json()["items"]
    histories = [service.http.get(f"/models/{remote.id}/series", params={"item": name}).json() for name in after.items]
    assert [item["history"] for item in listed] == histories

    successor = remote.refit()
    assert remote.update({"unique_id": "new", "y": 4}).id == successor.id
    assert service.http.get(f"/models/{successor.id}/series", params={"item": "new"}).json()["series"] == [1, 2, 3, 4]


def test_readings_that_come_during_a_refit_are_inherited(launch):
    api, worker = launch("serve", "--workers", "0").ready(), launch("worker").ready()
    old = api.fit({"series": noises(2) | {"unique_id": ["long"] * 50 + ["short"] * 10}, **SMALL})["id"]
    worker.stop()
    new = api.http.post(f"/models/{old}/refit").json()["id"]
    readings = {"unique_id": ["long", "short", "new"], "y": [0.25, 0.5, 0.75]}
    api.http.post(f"/models/{old}/observations", json={"series": readings}).raise_for_status()
    launch("worker")
    assert api.ended(new)["status"] == "succeeded"
    last = [
        api.http.get(f"/models/{new}/series", params={"item": name}).json()["series"][-1]
        for name in readings["unique_id"]
    ]
    assert last == readings["y"]
    answer = api.http.post(f"/models/{old}/observations", json={"series": readings}).json()
    assert (answer["model"], [item["positions"] for item in answer["items"]]) == (new, [[51], [11], [1]])


def test_a_refit_has_every_reading_once_though_its_predecessor_is_deleted_before_it_starts(deploy, database):
    api, worker = deploy("serve", "--workers", "0").ready(), deploy("worker").ready()
    old = api.fit({"series": noises(3), "horizon": 2})["id"]
    worker.stop()

    def send(readings):
        columns = {"unique_id": [name for name, values in readings.items() for _ in values]}
        columns["y"] = [value for values in readings.values() for value in values]
        api.http.post(f"/models/{old}/observations", json={"series": columns}).raise_for_status()

    before = {"0": noise(200, 1).tolist(), "1": [0.5], "née \\ 1": [1.0, 2.0]}
    during = {"0": [0.25], "née \\ 1": [3.0, 4.0], "later": [7.0]}
    send(before)
    new = api.http.post(f"/models/{old}/refit").json()["id"]
    send(during)
    api.http.delete(f"/models/{old}").raise_for_status()
    assert f'rbfcast_series_score{{item="0",model="{new}"}}' in api.http.get("/metrics").text
    deploy("worker")
    assert api.ended(new)["input"]["points"] == 90 + 207
    for name in before | during:
        readings = before.get(name, []) + during.get(name, [])
        series = api.http.get(f"/models/{new}/series", params={"item": name}).json()["series"]
        assert series[30 if name.isdigit() else 0 :] == readings
    assert database.sql("SELECT kind FROM blobs ORDER BY kind") == [("model",), ("series",)]
    assert database.sql("SELECT count(*) FROM pages") == [(0,)]


def test_a_forecast_whose_caller_hangs_up_is_stopped(service, until):
    model_id = service.fit({"series": noises(400), "horizon": 2})["id"]
    query = {"model": model_id, "horizon": 5000, "quantile": 0.9}
    with pytest.raises(httpx.ReadTimeout):
        service.http.get("/predict", params=query, headers={"X-Request-Id": "abandoned"}, timeout=0.2)
    assert until(lambda: re.search(r"GET /predict (\d+) .* request=abandoned", service.log))[1] == "400"
    assert service.predict(model_id, id=3)["items"][0]["id"] == "3"


@pytest.mark.long(15)
def test_a_split_panel_lets_a_small_fit_pass_and_survives_a_kill_halfway(deploy, database, tiny, until):
    server, body = deploy("serve").ready(), {"series": noises(10), **SMALL}
    model_id = server.submit(body)
    until(lambda: "parts done" in server.model(model_id)["progress"]["stage"])
    server.fit(tiny)
    until(lambda: server.model(model_id)["progress"]["fraction"] > 0.4)
    server.stop(signal.SIGKILL)
    done = database.sql("SELECT id FROM models WHERE kind = 'part' AND status = 'succeeded'")
    assert 0 < len(done) < 10

    server = deploy("serve").ready()
    assert server.ended(model_id)["report"]["panel"] | {"network_share": 0} == {
        "pooled": 0,
        "own": 10,
        "failed": 0,
        "network_share": 0,
    }
    assert not [part for (part,) in done if f"Part {part}:" in server.log]
    assert server.predict(model_id) == {"model": model_id, **rbfcast.fit(body["series"], **SMALL).predict().to_dict()}
    assert database.sql("SELECT count(*) FROM models") == [(2,)]
    assert "rbfcast_fits_succeeded_total 2.0" in server.http.get("/metrics").text


def test_two_workers_share_the_parts_a_crashed_one_is_pooled_and_deleting_leaves_none(launch, until):
    server, other = launch("serve").ready(), launch("worker").ready()
    model_id = server.submit({"series": noises(8), **SMALL})
    crash = """UPDATE models SET status = 'failed', error = '{"code": "fit_crashed", "message": "it died"}'"""
    until(lambda: server.sql(f"{crash} WHERE id = ? RETURNING 1", f"{model_id}.8"))
    assert server.ended(model_id)["report"]["panel"]["own"] == 7
    assert "own_fit_failed" in [one["code"] for one in server.predict(model_id, id=7)["items"][0]["warnings"]]
    assert "part succeeded" in server.log and "part succeeded" in other.log
    assert "Traceback" not in server.log + other.log

    doomed = server.submit({"series": noises(100), **SMALL})
    until(lambda: "parts done" in server.model(doomed)["progress"]["stage"])
    server.http.delete(f"/models/{doomed}").raise_for_status()
    assert server.sql("SELECT DISTINCT model_id FROM blobs") == [(model_id,)]
    until(lambda: not server.sql("SELECT 1 FROM workflow_status"))


def test_a_large_panel_is_trained_in_parts_and_forecasts_as_the_library_does(service):
    table = {"unique_id": np.repeat(range(1501), 4).tolist(), "y": noise(4 * 1501).tolist()}
    model_id = service.fit({"series": table, "horizon": 2})["id"]
    assert f"Part {model_id}.training-2: part succeeded" in service.log
    assert service.predict(model_id) == {"model": model_id, **rbfcast.fit(table, horizon=2).predict().to_dict()}


def test_selecting_needs_a_panel_and_a_panel_needs_selecting(service, tiny):
    single, panel = service.fit(tiny)["id"], service.fit({"series": noises(2)})["id"]
    for path, query, code in (
        ("/predict", {"model": single, "id": "a"}, "not_a_panel"),
        (f"/models/{single}/items", {}, "not_a_panel"),
        ("/predict", {"model": panel, "id": "a"}, "unknown_series"),
        ("/predict", {"model": panel, "horizon": 100_000, "paths": 6}, "forecast_too_large"),
        (f"/models/{panel}/series", {}, "invalid_request"),
        (f"/models/{panel}/networks", {"item": "0"}, "pooled_series"),
    ):
        assert service.http.get(path, params=query).json()["code"] == code


def test_a_panel_is_backtested_at_common_dates_as_the_library_does(service, client):
    launched_late, ended_early = SHOPS.ds >= "2022-08", SHOPS.ds < "2022-09"
    table = SHOPS[(launched_late | (SHOPS.unique_id != "shop 1")) & (ended_early | (SHOPS.unique_id != "shop 2"))]
    options = {"inputs": "offer", "horizon": 3, "windows": 2, "level": 80}
    found = client.backtest(table, **options).to_frame()
    pd.testing.assert_frame_equal(found, rbfcast.backtest(table, **options).to_frame())
    taking_part = {str(cutoff)[:7]: set(rows.id) for cutoff, rows in found.groupby("cutoff")}
    everyone = set(SHOPS.unique_id)
    assert found.y[found.id == "shop 2"].isna().tolist() == [False, False, True]
    assert taking_part == {"2022-06": everyone - {"shop 1"}, "2022-09": everyone - {"shop 2"}}
    first = rbfcast.fit(table[table.ds < "2022-07"], inputs="offer", horizon=3).predict(
        3, future=AHEAD[AHEAD.unique_id != "shop 1"]
    )
    np.testing.assert_allclose(found.forecast[:15], first.to_frame().forecast)

    refused = service.http.post("/backtests", json={"series": noises(3000), "windows": 20, "horizon": 1})
    assert (refused.status_code, refused.json()["code"]) == (422, "backtest_too_costly")


def test_the_commands_watch_and_search_a_panel(rbfcast_command, tmp_path):
    def run(*arguments, table):
        command, text = [rbfcast_command, *arguments], table.to_csv(index=False)
        output = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        return pd.read_csv(io.StringIO(output.stdout)), output.stderr

    table = SHOPS.replace({"shop 3": "=shop"})
    table.loc[(table.unique_id == "=shop") & (table.ds == "2022-08-01"), "y"] *= 3
    table[table.ds < "2022-07"].to_csv(tmp_path / "past.csv", index=False)
    options = ["--inputs=offer", "--false-alarms=0.1"]
    rows, said = run("watch", tmp_path / "past.csv", *options, table=table[table.ds >= "2022-07"].sort_values("ds"))
    assert len(rows) == len(AHEAD)
    assert rows.loc[rows.alarm == 1, ["id", "position"]].values.tolist() == [["'=shop", 43]]
    assert "ALARM in '=shop' at position 43" in said
    events, _ = run("anomalies", "-", *options, table=table)
    assert events[["id", "start"]].values.tolist() == [["'=shop", 43]]


def test_a_single_series_history_may_be_a_file_too(service, tiny):
    model, text = service.fit(tiny)["id"], "\n".join(map(repr, tiny["series"][:50]))
    expected = service.http.post("/predict", json={"model": model, "series": tiny["series"][:50]}).json()
    assert service.http.post("/predict", params={"model": model}, content=text).json() == expected
    assert (
        service.http.post("/predict", data={"model": model}, files={"file": io.BytesIO(text.encode())}).json()
        == expected
    )


def test_a_backtest_is_split_by_fit_and_by_shard_and_answers_as_the_library_does(client):
    table = pd.DataFrame({"store": "a/b", "item": np.repeat(["x", "y"], 30), "y": 5 + noise(60), "mine": 5})
    options = {"id_column": ["store", "item"], "windows": 3, "retrain": 2, "compare": "mine", **SMALL}
    remote = client.backtest(table, **options)
    assert remote.to_dict() == rbfcast.backtest(table, **options).to_dict()
    assert remote.scores("store").index.tolist() == ["a/b"]


def test_keys_and_new_items_over_http(service, client):
    table = pd.DataFrame({"store": np.repeat(["a", "a", "b"], 20), "item": np.repeat(["x", "y", "x"], 20)})
    table["y"] = 9 + noise(60)
    remote, local = (fit(table, id_column=["store", "item"], horizon=2) for fit in (client.fit, rbfcast.fit))
    new = {"store": ["b"], "item": ["y"]}
    forecast = remote.predict(id="b/y", future=new, level=80)
    assert forecast.to_dict() == local.predict(id="b/y", future=new, level=80).to_dict()
    assert forecast.keys_of("b/y") == remote.predict(future=new).keys_of("b/y") == {"store": "b", "item": "y"}
    assert remote.update({"id": "a/y", "y": 9}).items() == local.update({"store": "a", "item": "y", "y": 9}).items()


def test_the_clients_workbook_has_the_totals_that_the_server_gives(client):
    table = pd.DataFrame({"unique_id": np.repeat(["x", "y"], 60), "y": np.exp(noise(120))})
    model = client.fit(table, horizon=3)
    for series in (None, table[10:]):
        totals = pd.read_excel(io.BytesIO(model.predict(series=series, quantile=0.9).to_xlsx()), "totals")
        assert totals.total.tolist() == pytest.approx(model.predict(series=series, by="all", total=3)["all"].forecast)


def test_the_client_gets_totals_by_the_calendar(client):
    days = pd.date_range("2024-01-01", periods=50)
    table = pd.DataFrame({"unique_id": np.repeat(["x", "y"], 50), "ds": [*days] * 2, "y": 9 + noise(100)})
    model = client.fit(table)
    months = model.predict(45, total="month", level=80)
    assert months["x"].timestamps == ["2024-03-01"]
    assert months.to_dict() == rbfcast.fit(table).predict(45, total="month", level=80).to_dict()
    with pytest.raises(rbfcast.RbfcastError, match=r"total is 'day': it should be a whole number .* quarter or year"):
        client.request("GET", "/predict", params={"model": model.id, "total": "day"})


def test_a_backtest_reads_each_past_as_the_library_does(client):
    values = 20 + noise(60)
    values[[10, 30, 58]] = -99, -99, -90
    for table in (
        pd.DataFrame({"y": values}),
        pd.DataFrame({"unique_id": np.repeat(["x", "y"], 60), "y": [*values] * 2}),
    ):
        options = {"horizon": 3, "windows": 1, "outliers": "keep"}
        remote = client.backtest(table, **options)
        assert remote.to_dict() == rbfcast.backtest(table, **options).to_dict()
        assert remote.to_frame().forecast.min() > 18
