"""The distribution of a measured series: its climate, how it heeds the history's fit, and its paths."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm
from scipy.stats.mstats import hdquantiles

import rbfcast
from rbfcast.core.quantile_table import MEDIAN, SIGNED_Z_GRID, harrell_davis_weights
from rbfcast.uncertainty.calibration import plain_scale
from rbfcast.uncertainty.climatology import Climatology
from rbfcast.uncertainty.draws import RandomStream
from rbfcast.uncertainty.error_process import ErrorProcess
from samples import QUICK, noise, series_of

MEMORY = lfilter([1], [1, -0.8], noise(1600))
SERIES = {
    "memory": MEMORY[:800],
    "walk": noise(400).cumsum(),
    "counts": np.random.default_rng(0).poisson(0.7, 300),
}


@cache
def fitted(name):
    return rbfcast.fit(SERIES[name], horizon=10)


def width(forecast):
    return forecast.intervals[0].upper - forecast.intervals[0].lower


def codes(forecast):
    return {caution.code for caution in forecast.warnings}


def test_the_sunspots_settle_within_their_record():
    values = pd.read_csv("examples/sunspots.csv").iloc[:, -1]
    forecast = rbfcast.fit(values).predict(1000, 95)
    assert values.min() <= forecast.intervals[0].lower.min()
    assert forecast.intervals[0].upper.max() < 1.2 * values.max()
    assert forecast.forecast[-100:].mean() == pytest.approx(values.median(), rel=0.3)


def test_an_autoregression_settles_to_its_stationary_distribution_and_a_walk_to_none():
    (band,) = fitted("memory").predict(2000, 80).intervals
    np.testing.assert_allclose([band.lower[-1], band.upper[-1]], norm.ppf([0.1, 0.9], scale=1 / 0.6), atol=0.35)
    widths = width(fitted("walk").predict(2000, 80))
    assert widths[-1] > 2 * widths[50]


@pytest.mark.parametrize(("rise", "settles"), [(0, True), (1, False)])
def test_a_weak_trend_in_noise_is_no_climate(rise, settles):
    series = series_of(np.linspace(0, rise, 1000) + noise(1000))
    assert (Climatology.of(series, 0, plain_scale(series, 0), (), False) is not None) == settles


def test_history_on_a_new_level_does_not_settle_to_the_old_one():
    (band,) = fitted("memory").predict(2000, 80, series=MEMORY + 30).intervals
    assert band.upper[-1] > 10


def test_a_rougher_history_widens_the_intervals_and_an_ordinary_one_raises_no_alarm():
    model, steps = fitted("walk"), noise(2000, 1)
    assert not any(
        "history_unlike_training" in codes(model.predict(1, series=steps[:end].cumsum()))
        for end in range(400, 2000, 40)
    )
    usual, rough = (model.predict(5, 80, series=(steps[:400] * size).cumsum()) for size in (1, 5))
    assert "history_unlike_training" in codes(rough)
    np.testing.assert_allclose(width(rough) / width(usual), 5, rtol=0.4)


def test_lasting_volatility_is_heeded_without_an_alarm():
    sizes = np.repeat(np.resize([1, 3], 14), 150)
    values = sizes * noise(2100)
    model = rbfcast.fit(values[:1800], **QUICK)
    calm, rough = (model.predict(1, 80, series=values[:end]) for end in (1900, 2050))
    assert width(rough) > 1.25 * width(calm)
    assert "history_unlike_training" not in codes(rough)


def test_a_stuck_sensor_is_named_and_its_rows_count_as_unread():
    model = fitted("walk")
    forecast = model.predict(1, 80, series=[*SERIES["walk"], *[SERIES["walk"][-1]] * 20])
    assert codes(forecast) & {"history_stuck", "set_aside"}
    assert width(forecast) > 2.5 * width(model.predict(1, 80))


@pytest.mark.parametrize(("name", "memory"), [("memory", 0.8), ("walk", 1)])
def test_paths_fill_the_intervals_and_move_as_the_series_does(name, memory):
    forecast = fitted(name).predict(60, 80, paths=400)
    (band,), drawn = forecast.intervals, forecast.paths[1:]
    assert np.mean((band.lower <= drawn) & (drawn <= band.upper)) == pytest.approx(0.8, abs=0.03)
    assert np.corrcoef(drawn[:, 39], drawn[:, 40])[0, 1] == pytest.approx(memory, abs=0.08)
    np.testing.assert_allclose(fitted(name).predict(7, paths=3).paths, forecast.paths[:3, :7], rtol=0, atol=1e-12)


def test_a_counts_forecast_is_its_mean_and_its_paths_are_counts():
    forecast = fitted("counts").predict(200, paths=50)
    assert forecast.forecast[-1] == pytest.approx(SERIES["counts"].mean())
    assert set(forecast.paths[1:].ravel()) <= set(range(12))
    assert forecast.paths[1:].mean() == pytest.approx(0.7, abs=0.15)


def test_a_rare_count_shows_in_the_first_step_of_its_paths_and_its_zeros_are_no_stuck_sensor():
    counts = np.random.default_rng(13).poisson(0.05, 1500)
    model = rbfcast.fit(counts[:200], horizon=5)
    assert 0.02 < model.predict(1, paths=500).paths[1:].mean() < 0.2
    assert not any("history_stuck" in codes(model.predict(1, series=counts[:end])) for end in range(300, 1500, 30))


def test_ordinary_history_of_a_model_that_looks_far_ahead_raises_no_alarm():
    model = rbfcast.fit(MEMORY[:400], horizon=20)
    assert (
        sum("history_unlike_training" in codes(model.predict(1, series=MEMORY[:end])) for end in range(440, 1600, 20))
        <= 1
    )


def test_the_summary_names_the_seasonal_mean_where_that_does_as_well():
    model = rbfcast.fit(np.resize([0.0, 8, 3, -5], 200) + noise(200))
    assert model.report["matched_by"] == "seasonal_mean"
    assert "usual value for the season" in dict(model.summary())["Trust"]
    assert "no_better_than_naive" not in codes(model.predict())


def test_a_papers_method_keeps_its_plain_recursion():
    forecast = rbfcast.fit(MEMORY[:300], **QUICK).predict(300, 80, paths=2)
    np.testing.assert_array_equal(forecast.forecast, forecast.paths[0])


def test_the_errors_of_two_targets_keep_their_memory_and_their_correlation():
    shocks = noise((300, 40, 2)) @ np.linalg.cholesky([[1, 0.6], [0.6, 1]]).T
    process = ErrorProcess.of(lfilter([1], [1, -0.7], shocks, axis=1), 12)
    np.testing.assert_allclose(process.weights, 0.7, atol=0.03)
    scores = process.scores(2000, 10, RandomStream())
    np.testing.assert_allclose(scores.std(axis=0), 1, atol=0.06)
    assert np.corrcoef(scores[:, -1].T)[0, 1] == pytest.approx(0.6, abs=0.06)


def test_the_quantiles_of_few_paths_are_harrell_and_davis():
    values, shown = np.sort(noise(48)), slice(MEDIAN - 6, MEDIAN + 7)
    found = harrell_davis_weights(48) @ values
    np.testing.assert_allclose(found[shown], hdquantiles(values, norm.cdf(SIGNED_Z_GRID[shown])))
    assert (np.diff(found) > 0).all()


def test_paths_are_columns_of_the_table_and_lines_of_the_chart(tmp_path):
    forecast = rbfcast.fit({"a": MEMORY[:60], "b": MEMORY[60:120]}, **QUICK).predict(3, paths=2)
    assert [*forecast.to_frame()] == ["forecast_a", "path_1_a", "path_2_a", "forecast_b", "path_1_b", "path_2_b"]
    assert forecast.to_dict()["paths"] == forecast.variables[0].paths.tolist() != forecast.variables[1].paths.tolist()
    assert [trace.name for trace in forecast.plot().data].count("paths") == 2
    forecast.save_plot(tmp_path / "paths.svg")
    assert "paths" in (tmp_path / "paths.svg").read_text()


@pytest.mark.parametrize(
    ("horizon", "paths", "words"),
    [(1, -1, "paths is"), (1, 1001, "0 to 1000"), (1, 2.5, "whole"), (1, True, "whole"), (1001, 1000, "fewer paths")],
)
def test_too_many_paths_are_refused(horizon, paths, words):
    with pytest.raises(rbfcast.InputError, match=words):
        rbfcast.fit([1.0] * 20).predict(horizon, paths=paths)
