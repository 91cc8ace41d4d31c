"""What a release stored must open, whole, in every later one. Add fixtures for a new format; never change these."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import rbfcast

FORMATS = sorted((Path(__file__).parent / "formats").iterdir())


def assert_same(forecast, expected):
    assert forecast["timestamps"] == expected["timestamps"]
    # Other processors round differently, and large weights amplify that.
    np.testing.assert_allclose(forecast["forecast"], expected["forecast"], rtol=1e-5)
    for side in ("lower", "upper"):
        np.testing.assert_allclose(forecast["intervals"][0][side], expected["intervals"][0][side], rtol=1e-5)


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_joblib_file_opens(folder):
    expected = json.loads((folder / "expected.json").read_text())["seasonal"]
    model = rbfcast.load(folder / "seasonal.joblib")
    assert (model.report, model.input) == (expected["record"]["report"], expected["record"]["input"])
    assert_same(model.predict(5, 80).to_dict(), expected["forecast"])


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_database_opens_with_its_models_its_key_and_its_queue(folder, launch, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "rbfcast.sqlite").write_bytes(gzip.decompress((folder / "rbfcast.sqlite.gz").read_bytes()))
    server, stored = launch("serve").ready(), json.loads((folder / "expected.json").read_text())
    assert server.ended("queued")["status"] == "succeeded"
    for name, expected in stored.items():
        assert server.model(name).items() >= expected["record"].items()
        assert server.http.get(f"/models/{name}/series").json().items() >= expected["series"].items()
        assert_same(server.predict(name, horizon=5, level=80), expected["forecast"])
    assert launch("key").popen.wait() == 0
