"""What `auto` makes of each kind of series, and what it says of itself."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import rbfcast
from rbfcast.core.options import FitOptions
from rbfcast.data import generators
from rbfcast.forecasting.training import train
from rbfcast.reading.reader import read_values

TIME = np.arange(2000)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def henon(count):
    values = [0.1, 0.1]
    while len(values) < count + 100:
        values.append(1 - 1.4 * values[-1] ** 2 + 0.3 * values[-2])
    return np.array(values[100:])


LORENZ = generators.lorenz(9000, s=10, r=28, b=8 / 3)[1500::3, 0]  # 37 steps to a Lyapunov time
SEASONAL = 10 + 0.02 * TIME + np.array([3, 1, 0, -1, -4, 2, 0, 1, -2, 1, -1, 0])[TIME % 12]
SERIES = {
    "lorenz": LORENZ[:1500],
    "logistic": generators.logistic(500),
    "henon": henon(600),
    "seasonal": (SEASONAL + 0.3 * noise(2000))[:300],
    "white": noise(600),
    "walk": noise(600).cumsum(),
}


@cache
def fitted(name):
    return rbfcast.fit(SERIES[name])


def codes(forecast):
    return {caution.code for caution in forecast.warnings}


def test_a_state_that_the_series_never_came_near_is_warned_of():
    model = fitted("henon")
    assert not any("unseen_state" in codes(model.predict(1, series=henon(end))) for end in range(610, 700, 3))
    # Zero is a common value, but never twice in a row.
    unseen = model.predict(2, 80, series=np.append(henon(600), [0, 0]))
    assert "unseen_state" in codes(unseen)
    assert unseen.intervals[0].upper[0] - unseen.intervals[0].lower[0] > 0.05


def valid_steps(model, seen):
    origins = range(1500, 2000, 50)
    misses = [np.abs(model.predict(500, series=seen[:o]).forecast - LORENZ[o : o + 500]) > 3 for o in origins]
    return np.mean([np.append(miss, True).argmax() for miss in misses])


def test_clean_chaos_is_followed_for_many_lyapunov_times():
    assert valid_steps(fitted("lorenz"), LORENZ) > 8 * 37
    assert all(network["symmetric"] for network in fitted("lorenz").report["networks"])


def test_a_gap_in_new_history_is_filled_by_the_networks():
    history = np.where(np.isin(TIME, [1995, 1996, 1997]), np.nan, LORENZ[:2000])
    np.testing.assert_allclose(fitted("lorenz").predict(50, series=history).forecast, LORENZ[2000:2050], atol=0.01)


@pytest.mark.parametrize(("name", "exponent"), [("logistic", np.log(2)), ("henon", 0.42), ("lorenz", 0.906 * 0.03)])
def test_the_lyapunov_exponent_is_within_15_percent(name, exponent):
    found = fitted(name).report["lyapunov"]
    assert found["per_step"] == pytest.approx(exponent, rel=0.15)
    assert 0 < found["spread"] < 0.15 * exponent


@pytest.mark.parametrize("name", ["white", "walk", "seasonal"])
def test_the_exponent_is_withheld_for_random_series(name):
    assert fitted(name).report["lyapunov"] is None


@pytest.mark.parametrize("make", [noise, lambda count, seed: noise(count, seed).cumsum()], ids=["white", "walk"])
def test_nothing_is_claimed_for_the_unpredictable(make):
    useful = [rbfcast.fit(make(500, seed)).report["useful_steps"] for seed in range(7)]
    assert np.median(useful) == 0
    assert sum(steps > 3 for steps in useful) <= 1


def test_skewed_noise_is_not_called_predictable():
    assert [
        rbfcast.fit(np.random.default_rng(seed).poisson(0.15, 120)).report["useful_steps"] for seed in range(3)
    ] == [0] * 3


def test_useful_steps_is_where_rounding_error_outgrows_the_logistic_map():
    report = fitted("logistic").report  # an error of 1e-16 doubles each step
    assert 35 < report["useful_steps"] < 60
    assert not report["useful_steps_is_lower_bound"]
    assert codes(fitted("logistic").predict(30)) == set()
    assert codes(fitted("logistic").predict(70)) == {"beyond_useful_steps"}


def test_a_season_stays_useful_to_the_end_of_the_backtest():
    report = fitted("seasonal").report
    assert (report["seasons"], report["backtest"]["naive_period"]) == ([12], 12)
    assert report["useful_steps"] == len(report["backtest"]["mae_by_step"])
    assert report["useful_steps_is_lower_bound"]


def test_warnings_for_a_random_walk_and_for_unfamiliar_history():
    assert "no_better_than_naive" in codes(fitted("walk").predict(1))
    assert codes(fitted("henon").predict(1, series=SERIES["henon"][:400])) == set()
    assert codes(fitted("henon").predict(1, series=SERIES["henon"] + 2)) >= {"history_outside_training"}
    with pytest.raises(rbfcast.InputError, match="same units"):
        fitted("henon").predict(series=SERIES["henon"] * 1e200)


def test_versus_naive_is_null_where_naive_is_exact():
    assert rbfcast.fit([1, 5, 2, 8] * 20).report["backtest"]["versus_naive"] is None


@pytest.mark.parametrize("end", [400, 405, 911])
def test_new_history_finds_its_place_in_the_season(end):
    history = (SEASONAL + 0.3 * noise(2000, 1))[end - 150 : end] - 0.02 * (end - 300)
    expected = SEASONAL[end : end + 12] - 0.02 * (end - 300)
    np.testing.assert_allclose(fitted("seasonal").predict(12, series=history).forecast, expected, atol=0.6)


DAY, WEEK = np.sin(2 * np.pi * TIME / 24) ** 3, np.where(TIME // 24 % 7 > 4, -1.0, 0)
SHAPES = {
    # The noise-free series, the noise's size, the training length, the horizon and the largest error allowed.
    "line": (3.0 * TIME, 0, 20, 10, 1e-3),
    "noisy trend": (0.5 * TIME, 1, 100, 30, 1.5),
    "two seasons": (DAY + WEEK, 0.1, 1200, 168, 0.25),
    "growing season": (np.exp(0.015 * TIME[:200]) * (10 + 3 * np.sin(np.pi * TIME[:200] / 6)), 0.2, 144, 12, 5),
    "level shift": (np.where(TIME > 270, 10.0, 0), 0.5, 300, 20, 1),
    "period of no whole steps": (np.sin(TIME / 2.9), 0.05, 400, 50, 0.12),
    "long series": (np.sin(np.arange(6000) / 9) + np.sin(np.arange(6000) / 5.1) ** 3, 0.02, 5600, 100, 0.1),
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_is_continued(name):
    clean, size, training, horizon, allowed = SHAPES[name]
    model = rbfcast.fit(clean[:training] + size * noise(training), horizon=horizon, centers=60)
    np.testing.assert_allclose(model.predict().forecast, clean[training : training + horizon], atol=allowed)
    further = clean[training : training + 4 * horizon]
    np.testing.assert_allclose(model.predict(len(further)).forecast, further, atol=5 * allowed)


def test_a_given_season_is_kept_and_an_empty_one_turns_detection_off():
    series = SERIES["seasonal"]
    assert {tuple(one["seasons"]) for one in rbfcast.fit(series, season=6).report["networks"]} == {(6,)}
    assert rbfcast.fit(series, season=[]).report["seasons"] == []
    with pytest.raises(rbfcast.InputError, match="season 200 needs at least 400"):
        rbfcast.fit(series, season=200)


def test_no_choice_or_error_depends_on_what_a_gap_was_filled_with():
    series = read_values(np.where(TIME[:500] % 50 == 25, np.nan, SERIES["logistic"]))
    other = replace(series, values=np.where(series.observed, series.values, 0.5))
    options = FitOptions(method="kmeans", dimension=1, centers=10)
    one, two = (train(filled, options).report["backtest"]["mae_by_step"] for filled in (series, other))
    np.testing.assert_allclose(one, two)
