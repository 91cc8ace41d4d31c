"""What every method promises."""

import json
import subprocess
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest

import rbfcast
from rbfcast.rbf.centers.training import METHODS

TIME = np.arange(340)
TRUTH = np.sin(TIME / 4) + 0.5 * np.sin(TIME / 2.3)
SERIES, FUTURE = TRUTH[:300], TRUTH[300:]
SMALL = {"dimension": 4, "delay": 2, "centers": 20}

every_method = pytest.mark.parametrize("method", [*METHODS, "auto"])
papers_methods = pytest.mark.parametrize("method", METHODS)


@cache
def small_model(method):
    return rbfcast.fit(SERIES, method=method, **SMALL)


@every_method
def test_with_no_options_a_smooth_series_is_forecast_closely(method):
    model = rbfcast.fit(SERIES, method=method)
    np.testing.assert_allclose(model.predict(20).forecast, FUTURE[:20], atol=0.02)
    assert 0 < model.report["backtest"]["mae"] <= model.report["backtest"]["rmse"] < 0.1


@every_method
def test_the_same_request_gives_the_same_model_and_its_progress_rises(method):
    fractions = []
    again = rbfcast.fit(SERIES, method=method, progress=lambda fraction, _: fractions.append(fraction), **SMALL)
    np.testing.assert_array_equal(again.predict(50).forecast, small_model(method).predict(50).forecast)
    assert len(set(fractions)) > 2
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < fractions[-1] <= 1


@every_method
@pytest.mark.parametrize("factor", [1e-200, 3.7e200])
def test_units_do_not_matter(method, factor):
    scaled = rbfcast.fit(SERIES * factor, method=method, **SMALL)
    np.testing.assert_allclose(scaled.predict().forecast / factor, small_model(method).predict().forecast, atol=1e-6)
    json.dumps(scaled.report, allow_nan=False)


@papers_methods
@pytest.mark.parametrize("shift", [-1000, 273.15])
def test_a_shift_carries_through(method, shift):
    shifted = rbfcast.fit(SERIES + shift, method=method, **SMALL)
    np.testing.assert_allclose(shifted.predict().forecast - shift, small_model(method).predict().forecast, atol=1e-6)


@every_method
def test_a_saved_model_forecasts_identically(method, tmp_path):
    model = small_model(method)
    model.save(tmp_path / "model.joblib")
    loaded = rbfcast.load(tmp_path / "model.joblib")
    assert loaded.report == model.report
    assert rbfcast.predict(loaded, 200).to_dict() == model.predict(200).to_dict()


@every_method
def test_a_step_is_the_same_whatever_the_horizon_and_however_the_history_arrives(method):
    model = small_model(method)
    short = model.predict(7, series=SERIES[-150:]).forecast
    np.testing.assert_array_equal(short, model.predict(300).forecast[:7])
    np.testing.assert_array_equal(short[2:], model.predict(5, series=[*SERIES, None, None]).forecast)


@every_method
@pytest.mark.parametrize("centers", [1, 7])
def test_given_settings_are_kept(method, centers):
    model = rbfcast.fit(SERIES, method=method, dimension=3, delay=5, centers=centers, width=0.4)
    for network in model.report["networks"]:
        assert (network["dimension"], network["delay"], network["width"]) == (3, 5, 0.4)
        assert 1 <= network["centers"] <= centers


@every_method
def test_with_a_lead_a_step_reads_only_values_that_far_back(method):
    model = rbfcast.fit(SERIES, method=method, lead=10, **SMALL)
    np.testing.assert_allclose(model.predict(20).forecast, FUTURE[:20], atol=0.1)
    nudged = SERIES + 0.05 * (TIME[:300] == 299)
    differs = model.predict(10, series=nudged).forecast != model.predict(10).forecast
    assert differs.tolist() == [False] * 9 + [True]


@every_method
@pytest.mark.parametrize("constant", [0, -3.5, 1e200])
def test_a_constant_series_forecasts_its_constant(method, constant):
    model = rbfcast.fit([constant] * 30, method=method)
    assert model.predict(5).forecast.tolist() == [constant] * 5
    assert model.report["backtest"]["rmse"] == 0


DEGENERATE = {
    "two values": [0, 1] * 15,
    "one spike": [0] * 15 + [9] + [0] * 14,
    "moves at the last": [5] * 29 + [6],
    "shortest": np.random.default_rng(0).normal(size=20),
    "explosive": 1.5 ** np.arange(60),
    "mostly gaps": [value if step % 4 == 0 else None for step, value in enumerate(SERIES[:121])],
    "one long gap": [*SERIES[:18], *[None] * 300, *SERIES[:3]],
}


@every_method
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_series_give_a_forecast_that_does_not_run_away(method, name):
    values = np.array(DEGENERATE[name], float)
    model = rbfcast.fit(values, method=method)
    assert np.abs(model.predict(1000).forecast - np.nanmean(values)).max() < 1000 * np.nanstd(values)
    json.dumps(model.report, allow_nan=False)


@every_method
def test_bounds_hold(method):
    options = SMALL if method == "auto" else SMALL | {"refine": False}  # Bounds wrap whatever network comes of it.
    bounded = rbfcast.fit(SERIES, method=method, minimum=-0.5, maximum=0.25, **options).predict(100).forecast
    assert (bounded.min(), bounded.max()) == (-0.5, 0.25)
    assert rbfcast.fit(np.maximum(SERIES, 0), method=method, **options).predict(300).forecast.min() >= 0


@papers_methods
def test_a_long_series_needs_no_square_matrix(method):
    long = np.sin(np.arange(60_000) / 4.1)
    tracemalloc.start()
    rbfcast.fit(long, method=method, refine=False, width=0.5, **SMALL)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # a square matrix would be 29 GB


def test_a_papers_method_is_held_to_the_seasonal_baselines_of_auto():
    noisy = np.sin(TIME * np.pi / 6) + np.random.default_rng(0).normal(0, 0.3, len(TIME))
    report = rbfcast.fit(noisy, method="kmeans", refine=False, **SMALL).report
    assert (report["useful_steps"], report["matched_by"]) == (0, "seasonal_mean")


def test_too_short_a_history_is_refused():
    with pytest.raises(rbfcast.InputError, match=r"3 values.*last 7"):
        small_model("ioc_gb").predict(series=[1, 2, 3])


def test_the_library_imports_no_web_or_database_package():
    code = "import rbfcast, sys; rbfcast.fit, rbfcast.load; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "rbfcast.api" in loaded
    assert not loaded & {"fastapi", "starlette", "httpx", "sqlalchemy", "dbos", "rbfcast_service"}
