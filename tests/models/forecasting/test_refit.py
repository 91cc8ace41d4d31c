"""A refit in Python learns from every row, and not only from the latest that a model holds at hand."""

from dataclasses import replace

import numpy as np
import pytest

import rbfcast
from rbfcast.forecasting import fitted
from rbfcast.forecasting.model import Model
from samples import QUICK, noise

VALUES = np.sin(np.arange(2000) / 3) + 0.05 * noise(2000)


@pytest.fixture(autouse=True)
def few_held_rows(monkeypatch):
    monkeypatch.setattr(fitted, "_HELD_ROWS", (300, 300))


@pytest.mark.parametrize(("trained", "fed"), [(500, 0), (500, 1500), (200, 1800)])
def test_a_refit_has_the_whole_series_and_all_its_observations(trained, fed, tmp_path):
    model = rbfcast.fit(VALUES[:trained], **QUICK)
    for start in range(trained, trained + fed, 100):
        model = model.update(VALUES[start : start + 100])
    model.save(tmp_path / "model.joblib")
    refit = rbfcast.load(tmp_path / "model.joblib").refit().refit()
    whole = rbfcast.fit(VALUES[: trained + fed], **QUICK)
    assert (refit.input["fingerprint"], refit.input["repairs"]) == (whole.input["fingerprint"], [])


def test_a_model_without_its_old_rows_says_why_they_are_left_out():
    served = Model(replace(rbfcast.fit(VALUES[:500], **QUICK).fitted, archive=None))
    (notice,) = served.refit().input["repairs"]
    assert "oldest 200 values, which this model does not have" in notice["message"]
