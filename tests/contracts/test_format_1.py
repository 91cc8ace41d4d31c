"""What release 0.1 stored, in format 1, must open whole in every later one. Never change the fixtures.

`test_frozen_formats.py` does the same for the later formats.
"""

import gzip
import json
import re

import numpy as np
import pytest

import rbfcast
from harness import FORMATS

FOLDER = FORMATS / "1"


def assert_same(forecast, expected):
    assert forecast["timestamps"] == expected["timestamps"]
    assert [one["code"] for one in forecast["warnings"]] == [one["code"] for one in expected["warnings"]]
    # Other processors round differently, and large weights amplify that.
    np.testing.assert_allclose(forecast["forecast"], expected["forecast"], rtol=1e-5)
    for side in ("lower", "upper"):
        np.testing.assert_allclose(forecast["intervals"][0][side], expected["intervals"][0][side], rtol=1e-5)


def facts(summary):
    """Each topic of a summary with its figures, but for those that are now given in percent or in calendar units."""
    reworded = ("Chose", "Backtest")
    return [(line["topic"], line["topic"] in reworded or re.findall(r"\d+", line["text"])) for line in summary]


def test_a_joblib_file_opens():
    expected = json.loads((FOLDER / "expected.json").read_text())["seasonal"]
    model = rbfcast.load(FOLDER / "seasonal.joblib")
    assert (model.report, model.input) == (expected["record"]["report"], expected["record"]["input"])
    assert_same(model.predict(5, 80).to_dict(), expected["forecast"])


def test_a_model_of_format_1_gives_its_forecast_as_its_only_path():
    model = rbfcast.load(FOLDER / "seasonal.joblib")
    one, many = model.predict(300, paths=1), model.predict(300, paths=5)
    assert one.paths.tolist() == many.paths.tolist() == [one.forecast.tolist()]
    assert [caution.code for caution in many.warnings[len(one.warnings) :]] == ["paths_need_refit"]


def test_a_database_opens_with_its_models_its_key_and_its_queue(launch, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "rbfcast.sqlite").write_bytes(gzip.decompress((FOLDER / "rbfcast.sqlite.gz").read_bytes()))
    server, stored = launch("serve").ready(), json.loads((FOLDER / "expected.json").read_text())
    assert server.ended("queued")["status"] == "succeeded"
    for name, expected in stored.items():
        assert server.model(name).items() >= expected["record"].items()
        assert server.http.get(f"/models/{name}/series").json().items() >= expected["series"].items()
        assert_same(server.predict(name, horizon=5, level=80), expected["forecast"])
        ahead = expected["forecast"]["forecast"]
        answer = server.http.post(f"/models/{name}/observations", json={"series": ahead[:1]}).json()
        assert server.predict(name, horizon=1)["forecast"] == pytest.approx(ahead[1:2], rel=0.05)
    refit = server.ended(server.http.post(f"/models/{name}/refit").json()["id"])
    assert (refit["status"], refit["input"]["points"]) == ("succeeded", answer["points"])
    assert launch("key").popen.wait() == 0


def test_every_kind_of_member_in_format_1_answers_as_it_did(launch, tmp_path):
    """Clean, flat, denoised, symmetric, transformed, mixed, seasonal, bounded and constant models, and the papers'."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "rbfcast.sqlite").write_bytes(gzip.decompress((FOLDER / "kinds.sqlite.gz").read_bytes()))
    server, file = launch("serve", "--workers", "0").ready(), tmp_path / "model.joblib"
    for name, expected in json.loads((FOLDER / "kinds.json").read_text()).items():
        assert server.model(name).items() >= expected["record"].items()
        assert_same(server.predict(name, horizon=12, level=80), expected["forecast"])
        request = {"model": name, "horizon": 12, "level": 80} | expected["history"]
        assert_same(server.http.post("/predict", json=request).json(), expected["continued"])
        drawn = server.http.get(f"/models/{name}/diagnostics").json()
        assert drawn["windows"][0] == expected["first_window"]
        assert facts(drawn["summary"]) == facts(expected["summary"])
        np.testing.assert_allclose(drawn["attractor"]["centers"][:3], expected["first_centers"], rtol=1e-5)

        file.write_bytes(server.http.get(f"/models/{name}/file").content)
        fed = rbfcast.load(file).update(ahead := expected["forecast"]["forecast"][:3])
        assert fed.last_update["points"] >= expected["record"]["input"]["points"] + 3
        assert fed.last_update["expected"] == pytest.approx(ahead, abs=0.05 * np.ptp(fed.fitted.history.values))
        assert np.isfinite(fed.predict(2).forecast).all()
        for _ in ("as stored", "in the newest format"):
            model = rbfcast.load(file)
            assert (model.report, model.input) == (expected["record"]["report"], expected["record"]["input"])
            assert_same(model.predict(12, 80).to_dict(), expected["forecast"])
            assert_same(model.predict(12, 80, **expected["history"]).to_dict(), expected["continued"])
            model.save(file)
