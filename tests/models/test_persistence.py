import os
import pickle

import joblib
import numpy as np
import pytest

import rbfcast
from rbfcast.persistence import dump_model, load_model


@pytest.fixture(scope="module")
def model():
    return rbfcast.fit(np.sin(np.arange(80) / 3), method="ioc_gb", dimension=2, delay=1, centers=5)


def test_the_file_is_a_joblib_dict_and_saving_leaves_nothing_else(model, tmp_path):
    rbfcast.save(model, tmp_path / "model.joblib")
    assert joblib.load(tmp_path / "model.joblib")["version"] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["model.joblib"]


def test_no_flipped_bit_or_cut_changes_a_forecast_silently(model):
    data, random = dump_model(model), np.random.default_rng(0)
    refused = 0
    for position in random.integers(len(data), size=300):
        flipped = bytearray(data)
        flipped[position] ^= 1 << random.integers(8)
        with pytest.raises(rbfcast.ModelFileError):
            load_model(data[:position])
        try:
            assert dump_model(load_model(bytes(flipped))) == data
        except rbfcast.ModelFileError:
            refused += 1
    assert refused > 280


@pytest.mark.parametrize("dump", [joblib.dump, lambda value, path: path.write_bytes(pickle.dumps(value))])
@pytest.mark.parametrize("wrap", [lambda trap: trap, lambda trap: np.array([trap], dtype=object)])
def test_loading_runs_no_code(tmp_path, dump, wrap):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    dump({"format": "rbfcast", "version": 1, "arrays": wrap(Trap())}, tmp_path / "crafted.joblib")
    with pytest.raises(rbfcast.ModelFileError, match="run code"):
        rbfcast.load(tmp_path / "crafted.joblib")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    model.save(tmp_path / "model.joblib")
    joblib.dump(joblib.load(tmp_path / "model.joblib") | {"version": 99}, tmp_path / "model.joblib")
    with pytest.raises(rbfcast.ModelFileError, match=r"format 99.*upgrade"):
        rbfcast.load(tmp_path / "model.joblib")
