"""Several runs, the noise-free history, and a system's invariants, in the library."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rbfcast
from rbfcast.core.reports.dynamics import shows_chaos
from rbfcast.core.series import Series
from rbfcast.data import generators
from rbfcast.forecasting.study.smoothing import smoothed
from rbfcast.uncertainty.nonlinearity import surrogate_test
from rbfcast.uncertainty.spectrum import kaplan_yorke

PAPER = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 25}


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def ring_down(seed, count):
    def velocity(state):
        return np.array([state[1], -0.15 * state[1] - state[0] - state[0] ** 3])

    return generators.integrate(velocity, np.random.default_rng(seed).uniform(-1.5, 1.5, 2), 0.25, count)[:count, 0]


def henon(count):
    values = [0.1, 0.1]
    while len(values) < count + 100:
        values.append(1 - 1.4 * values[-1] ** 2 + 0.3 * values[-2])
    return np.array(values[100:])


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


RUNS = [ring_down(seed, 50 + 3 * seed) for seed in range(8)]


@cache
def of_runs():
    return rbfcast.fit(runs=[pd.Series(run, 0.25 * np.arange(len(run))) for run in RUNS], horizon=30)


def test_runs_train_one_model_that_continues_a_new_run_and_the_last():
    new = ring_down(20, 50)
    np.testing.assert_allclose(of_runs().predict(series=new[:20]).forecast, new[20:], atol=1e-3)
    np.testing.assert_allclose(of_runs().predict().forecast, ring_down(7, 101)[71:], atol=1e-3)
    assert of_runs().report["backtest"]["mae"] < 1e-3
    assert (of_runs().report["set_aside"]["count"], of_runs().report["seasons"]) == (0, [])


def test_a_history_of_several_runs_is_continued_from_its_last():
    table = pd.DataFrame({"run": ["a"] * 50 + ["b"] * 20, "y": [*RUNS[0], *RUNS[1][:20]]})
    forecast = of_runs().predict(series=table)
    np.testing.assert_allclose(forecast.forecast, RUNS[1][20:50], atol=1e-3)
    assert "last_run" in [warning.code for warning in forecast.warnings]


def test_observations_files_and_refits_keep_the_runs(tmp_path):
    later = ring_down(7, 90)
    rbfcast.fit(runs=RUNS, **PAPER).update(later[71:80]).save(tmp_path / "runs.joblib")
    refit = rbfcast.load(tmp_path / "runs.joblib").refit()
    assert refit.fitted.history.joins == tuple(np.cumsum([len(run) for run in RUNS])[:-1])
    np.testing.assert_allclose(refit.predict(10).forecast, later[80:], atol=0.02)


def test_observations_keep_to_the_last_run_and_its_clock():
    model = of_runs().update({"run": [8], "time": [0.25 * 72], "y": [ring_down(7, 73)[-1]]})
    assert model.last_update["points"] == of_runs().input["points"] + 2
    with pytest.raises(rbfcast.InputError, match="run '9'"):
        of_runs().update({"run": [9], "time": [0], "y": [1]})


def test_a_last_run_that_is_too_short_is_not_continued():
    with pytest.raises(rbfcast.InputError, match="the last run has 1 value"):
        rbfcast.fit(runs=[*RUNS, [0.5]], **PAPER).predict()


def test_a_backtest_forecasts_each_run_from_the_runs_before_it():
    changed = [*RUNS[:-1], np.append(RUNS[-1][:41], np.zeros(30))]
    tests = [rbfcast.backtest(runs=runs, horizon=30, windows=2, **PAPER).to_frame() for runs in (RUNS, changed)]
    np.testing.assert_array_equal(tests[0]["y"], [*RUNS[-2][-30:], *RUNS[-1][-30:]])
    np.testing.assert_array_equal(tests[0]["forecast"], tests[1]["forecast"])
    assert rms(tests[0]["y"] - tests[0]["forecast"]) < 0.02


def test_runs_of_an_autoregression_get_its_errors():
    runs = [lfilter([1], [1, -1.5, 0.8], noise(130, seed))[50:] for seed in range(10)]
    report = rbfcast.fit(runs=runs, horizon=3).report
    assert (report["backtest"]["mae_by_step"][0], report["seasons"]) == (pytest.approx(0.8, abs=0.2), [])


@pytest.mark.long(8)
def test_step_responses_give_a_plant():
    def response(size, count):
        step = np.where(np.arange(count) >= 10, size, 0.0)
        return {"y": lfilter([0, 0.06, 0.04], [1, -1.6, 0.7], step) + 0.002 * noise(count, count), "u": step}

    model = rbfcast.fit(runs=[response(size, 40 + n) for n, size in enumerate([1, -2, 0.5, 2, -1, 1.5])], inputs="u")
    new = response(-1.4, 40)
    forecast = model.predict(series={"y": new["y"][:5], "u": new["u"][:5]}, future={"u": new["u"][5:]})
    np.testing.assert_allclose(forecast.forecast, new["y"][5:], atol=0.03)


def test_observations_at_irregular_times_are_resampled_as_at_the_fit():
    times = np.random.default_rng(0).uniform(0.05, 0.2, 330).cumsum()
    model = rbfcast.fit(np.sin(times[:300]), timestamps=times[:300], frequency=0.25, **PAPER)
    forecast = model.update(np.sin(times[300:]), times[300:]).predict(4).forecast
    np.testing.assert_allclose(forecast, np.sin(0.25 * (round(times[-1] / 0.25) + np.arange(1, 5))), atol=0.08)


def test_smoothing_keeps_a_season_and_a_level_shift_and_fills_gaps_and_outliers():
    time = np.arange(360)
    clean = 1000 + 50 * np.sin(time * np.pi / 6) + 30 * (time % 12 == 3) + 600 * (time >= 250)
    seen = clean + 10 * noise(360)
    seen[100:108], seen[150] = np.nan, 9000
    model = rbfcast.fit(seen, horizon=12)
    errors = model.smoothed() - clean
    assert rms(errors[50:]) < 6
    assert np.abs(errors[[*range(100, 108), 150]]).max() < 15
    assert model.update([1600.0]).smoothed(355).shape == (6,)


def test_smoothing_keeps_each_run_to_itself():
    np.testing.assert_allclose(of_runs().smoothed(), np.concatenate(RUNS), atol=1e-3)


def test_the_dynamics_fill_a_gap():
    seen = generators.logistic(300)
    lost = seen[150:153].copy()
    seen[150:153] = np.nan
    np.testing.assert_allclose(rbfcast.fit(100 * seen).smoothed(150, 153), 100 * lost, atol=0.1)


def test_too_long_a_stretch_is_refused_and_a_part_of_it_is_smoothed():
    values = np.tile([1.0, 5, 2, 8], 250_000)[:, None]
    fitted, series = rbfcast.fit(values[:80, 0]).fitted, Series(values, np.ones(values.shape, bool))
    with pytest.raises(rbfcast.InputError, match="the limit is 100,000"):
        smoothed(fitted, series, 0, None)
    np.testing.assert_allclose(smoothed(fitted, series, 500_000, 500_004), values[:4], atol=0.01)


@pytest.mark.parametrize(
    ("series", "exponents", "dimension"),
    [
        (henon(600), [0.419, -1.623], 1.258),
        (generators.logistic(500), [np.log(2)], 1),
        (generators.lorenz(5100, s=10, r=28, b=8 / 3)[1500::3], [0.0272, 0, -0.437], 2.062),
    ],
    ids=["henon", "logistic", "lorenz"],
)
def test_the_invariants_are_the_published_ones(series, exponents, dimension):
    model = rbfcast.fit(series)
    found = model.dynamics()
    assert found["lyapunov_spectrum"] == pytest.approx(exponents, rel=0.1, abs=0.001)
    assert found["lyapunov_spectrum"][0] == model.report["lyapunov"]["per_step"]
    assert found["kaplan_yorke_dimension"] == pytest.approx(dimension, abs=0.03)
    assert found["nonlinearity"] == {"p_value": 0.01, "surrogates": 99}


def test_a_large_embedding_adds_no_exponents():
    model = rbfcast.fit(henon(600), dimension=4)
    assert model.dynamics()["lyapunov_spectrum"] == pytest.approx([0.419, -1.623], rel=0.1)


def test_a_limit_cycle_has_one_zero_and_no_exponent_in_its_report():
    def van_der_pol(state):
        return np.array([state[1], (1 - state[0] ** 2) * state[1] - state[0]])

    model = rbfcast.fit(generators.integrate(van_der_pol, [1, 1], 0.21, 800)[200:, 0])
    found = model.dynamics()
    assert (found["lyapunov_spectrum"], found["kaplan_yorke_dimension"], model.report["lyapunov"]) == ([0], 1, None)


@pytest.mark.parametrize(("rate", "spread"), [(1.4e-5, 1e-5), (1.4e-5, 1e-8), (-0.01, 1e-4), (0.02, 0.01)])
def test_an_exponent_that_is_not_clearly_positive_is_withheld(rate, spread):
    assert not shows_chaos({"per_step": rate, "spread": spread}, 2000)


def test_the_dimension_needs_a_sum_that_falls_to_zero():
    assert (kaplan_yorke([1, 0, -4]), kaplan_yorke([1, 0])) == (2.25, None)


def test_linear_noise_through_a_curved_sensor_is_seldom_called_nonlinear():
    def p_value(seed):
        values = np.exp(lfilter([0.25], [1, -1.5, 0.8], noise(200, seed)))[:, None]
        return surrogate_test(Series(values, np.ones(values.shape, bool)), 0)["p_value"]

    p_values = [p_value(seed) for seed in range(12)]
    assert sum(p <= 0.05 for p in p_values) <= 1
    assert p_values[0] == p_value(0)
