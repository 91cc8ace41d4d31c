import io
import os
import pickle
from dataclasses import fields, is_dataclass

import joblib
import numpy as np
import pytest

import rbfcast
from rbfcast.forecasting.persistence.container import pack, unpack
from rbfcast.forecasting.persistence.files import dump, load_fitted
from rbfcast.forecasting.persistence.format_3 import SCHEMA


@pytest.fixture(scope="module")
def model():
    return rbfcast.fit(np.sin(np.arange(80) / 3), method="ioc_gb", dimension=2, delay=1, centers=5)


def test_the_file_is_a_joblib_dict_and_saving_leaves_nothing_else(model, tmp_path):
    rbfcast.save(model, tmp_path / "model.joblib")
    assert joblib.load(tmp_path / "model.joblib")["version"] == 3
    assert [path.name for path in tmp_path.iterdir()] == ["model.joblib"]


def test_no_flipped_bit_or_cut_changes_a_forecast_silently(model):
    data, random = dump(model.fitted), np.random.default_rng(0)
    refused = 0
    for position in random.integers(len(data), size=300):
        flipped = bytearray(data)
        flipped[position] ^= 1 << random.integers(8)
        with pytest.raises(rbfcast.ModelFileError):
            load_fitted(data[:position])
        try:
            assert dump(load_fitted(bytes(flipped))) == data
        except rbfcast.ModelFileError:
            refused += 1
    assert refused > 280


@pytest.mark.parametrize("write", [joblib.dump, lambda value, path: path.write_bytes(pickle.dumps(value))])
@pytest.mark.parametrize("wrap", [lambda trap: trap, lambda trap: np.array([trap], dtype=object)])
def test_loading_runs_no_code(tmp_path, write, wrap):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write({"format": "rbfcast", "version": 1, "arrays": wrap(Trap())}, tmp_path / "crafted.joblib")
    with pytest.raises(rbfcast.ModelFileError, match="run code"):
        rbfcast.load(tmp_path / "crafted.joblib")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade(model, tmp_path):
    model.save(tmp_path / "model.joblib")
    joblib.dump(joblib.load(tmp_path / "model.joblib") | {"version": 99}, tmp_path / "model.joblib")
    with pytest.raises(rbfcast.ModelFileError, match=r"format 99.*upgrade"):
        rbfcast.load(tmp_path / "model.joblib")


def test_a_file_names_no_class_and_the_schema_holds_every_field(model):
    manifest = joblib.load(io.BytesIO(dump(model.fitted)))["manifest"]
    for made_by, stored in SCHEMA.values():
        assert f'"{made_by.__name__}"' not in manifest
        made_of = {field.name for field in fields(made_by) if field.init} if is_dataclass(made_by) else set()
        assert made_of - set(stored.values()) <= {
            "zero",
            "periods",
            "inherited_holidays",
            "counted",
            "stream",
            "training",
            "monitor_state",
        }  # found anew


def test_a_file_whose_parts_do_not_fit_is_refused_before_the_compiled_code_sees_it(model):
    version, manifest, arrays = unpack(dump(model.fitted), 3)
    taps = manifest["forecaster"]["of"]["of"][0]["of"]["taps"]
    taps["columns"] = arrays.add(np.array([0, 5]))
    with pytest.raises(rbfcast.ModelFileError, match="damaged"):
        load_fitted(pack(version, manifest, arrays))
