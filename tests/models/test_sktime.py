"""The sktime adapter."""

import doctest

import numpy as np
import pandas as pd
import pytest

import rbfcast
from samples import shops

SHOPS = shops(5).set_index(["unique_id", "ds"])
EARLY = SHOPS.index.get_level_values("ds") < "2022-07"


@pytest.fixture(scope="module")
def adapter():
    from rbfcast.adapters import sktime  # Only now, as every process of the tests would wait a second for it.

    return sktime


@pytest.mark.long(25)
def test_it_passes_sktimes_own_checks(adapter):
    from sktime.utils.estimator_checks import check_estimator

    results = check_estimator(adapter.RBFForecaster.create_test_instance(), raise_exceptions=True, verbose=False)
    assert len(results) > 400
    assert doctest.testmod(adapter) == (0, 3)


def test_inputs_intervals_and_updates_are_the_librarys(adapter):
    one = SHOPS.loc["shop 1"].to_period("M")
    forecaster = adapter.RBFForecaster.create_test_instance().fit(one.y[:40], one[["offer"]][:40])
    options = {"method": "kmeans", "dimension": 1, "delay": 1, "centers": 2, "refine": False, "width_scale": 1}
    plain = one.reset_index(drop=True)
    model = rbfcast.fit(plain[:40], inputs="offer", **options)
    for seen in (40, 44):
        expected = model.predict(3, 80, series=plain[:seen], future=plain[["offer"]][seen:]).to_frame()
        bounds = forecaster.predict_interval([1, 3], one[["offer"]][seen:], coverage=0.8)
        assert bounds.index.tolist() == one.index[[seen, seen + 2]].tolist()
        np.testing.assert_allclose(bounds, expected.loc[[1, 3], ["lower_80", "upper_80"]])
        forecaster.update(one.y[40:44], one[["offer"]][40:44], update_params=False)
    assert forecaster.update(one.y[44:], one[["offer"]][44:]).model_.input["points"] == 48


def test_a_panel_is_one_pooled_fit(adapter):
    table = SHOPS.set_axis(SHOPS.index.set_levels(SHOPS.index.levels[1].to_period("M"), level=1))
    unsorted = table[["y"]][EARLY].sort_index(ascending=[False, True])
    forecaster = adapter.RBFForecaster(season=12).fit(unsorted, table[["offer"]][EARLY], fh=range(1, 7))
    assert forecaster.model_.report["panel"]["pooled"] == 5
    pd.testing.assert_frame_equal(forecaster.predict(X=table[["offer"]][~EARLY]), table[["y"]][~EARLY], rtol=0.15)
