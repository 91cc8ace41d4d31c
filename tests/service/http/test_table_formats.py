"""Tables as workbooks and other formats, over HTTP and on the command line."""

import io
import json
import subprocess

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast_service.client import Client

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PANEL = {"unique_id": ["=a"] * 12 + ["b"] * 12 + ["short"], "y": [2] * 12 + [5] * 12 + [None]}


def sheets_of(response):
    assert response.headers["Content-Type"] == XLSX
    return pd.read_excel(io.BytesIO(response.content), sheet_name=None)


def test_accept_gives_a_forecast_as_a_workbook(service, tiny):
    query = {"model": service.fit(tiny)["id"], "horizon": 100}
    expected = service.http.get("/predict", params=query).json()
    sheets = sheets_of(service.http.post("/predict", json=query, headers={"Accept": XLSX}))
    np.testing.assert_allclose(sheets["table"].forecast, expected["forecast"], rtol=1e-14)
    assert sheets["warnings"].to_dict("records") == expected["warnings"]


def test_a_panels_tables_name_the_series_that_failed(service):
    query = {"model": service.fit({"series": PANEL})["id"], "horizon": 1}
    sheets = sheets_of(service.http.get("/predict", params=query, headers={"Accept": XLSX}))
    assert (sheets["table"].id.tolist(), sheets["failed"].id.tolist()) == (["=a", "b"], ["short"])
    assert "'short' has no forecast" in service.http.get("/predict", params=query, headers={"Accept": "text/csv"}).text


def test_questions_are_answered_alike_everywhere(service, run, tmp_path):
    table = {"store": list("ab") * 30, "item": list("xxyy") * 15, "y": (50 + np.sin(np.arange(60) ** 2)).tolist()}
    pd.DataFrame(table).to_csv(tmp_path / "stores.csv", index=False)
    asked = {"by": ["store", "all"], "total": 2, "quantile": [0.9], "above": 200, "explain": True}
    expected = rbfcast.fit(table, id_column=["store", "item"], horizon=4).predict(**asked).to_dict()
    model = service.fit({"series": table, "id_column": ["store", "item"], "horizon": 4})["id"]
    query = asked | {"model": model}
    assert len(service.http.get("/predict", params={"model": model}).json()["items"]) == 4
    assert service.http.get("/predict", params=query).json() == expected | {"model": model}
    assert service.http.post("/predict", json=query).json() == expected | {"model": model}
    with Client(str(service.http.base_url)) as client:
        assert client.predict(model, **asked).to_dict() == expected
        assert client.predict(model, series=table, **asked).to_dict() == expected
    flags = "--by store --by all --total 2 --quantile 0.9 --above 200 --explain --output out.json"
    run(f"forecast stores.csv --id-column store --id-column item --horizon 4 {flags}").check_returncode()
    assert json.loads((tmp_path / "out.json").read_text()) == expected
    sheets = sheets_of(service.http.get("/predict", params=query, headers={"Accept": XLSX}))
    assert sheets["totals"].total.tolist() == pytest.approx([sum(expected["items"][-1]["forecast"])])
    assert "Backtest" in sheets["accuracy"].topic.tolist()
    for wrong in ({"by": "brand"}, {"quantile": 1}, {"total": 10_001}, {"total": "week"}, {"below": 300}):
        assert service.http.get("/predict", params=query | wrong).status_code == 422


def test_accept_gives_a_backtest_as_a_workbook(service, tiny):
    posted = service.http.post("/backtests", json=tiny | {"windows": 1, "wait": 60}, headers={"Accept": XLSX})
    expected = service.http.get(posted.headers["Location"]).json()["result"]["table"]
    pd.testing.assert_frame_equal(sheets_of(posted)["table"], pd.DataFrame(expected))


@pytest.fixture
def run(rbfcast_command, tmp_path):
    pd.DataFrame(PANEL).to_csv(tmp_path / "panel.csv", index=False)
    (tmp_path / "flat.csv").write_text("3.5\n" * 30)
    return lambda line: subprocess.run([rbfcast_command, *line.split()], cwd=tmp_path, capture_output=True, text=True)


def test_the_suffix_chooses_the_format(run, tmp_path):
    run("forecast panel.csv --horizon 1 --output out.XLSX").check_returncode()
    sheets = pd.read_excel(tmp_path / "out.XLSX", sheet_name=None)
    assert (sheets["table"].id.tolist(), sheets["failed"].id.tolist()) == (["=a", "b"], ["short"])
    run("backtest flat.csv --horizon 2 --windows 1 --output out.parquet --scores scores.json").check_returncode()
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert (table.forecast.tolist(), set(table.attrs)) == ([3.5, 3.5], {"warnings", "failed"})
    assert json.loads((tmp_path / "scores.json").read_text())["overall"]["mae"] == 0


@pytest.mark.parametrize("line", ["forecast flat.csv --output out.xls", "backtest flat.csv --scores out.csv.gz"])
def test_a_format_that_is_not_written_is_refused(run, tmp_path, line):
    ended = run(line)
    assert ended.returncode == 1
    assert "end the name in .csv, .xlsx" in ended.stderr
    assert not list(tmp_path.glob("out*"))
