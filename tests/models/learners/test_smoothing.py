import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rbfcast
from rbfcast.learners.stochastic.exponential_smoothing import (
    ETS,
    RATE,
    THETA,
    damped_sums,
    initial_rows,
    linear_form,
    sweep,
)
from rbfcast.preprocessing.seasons.periods import seasonality_p_value
from samples import noise

WALK = np.cumsum(0.3 + noise(40))
REAL = np.ones(40, bool)


def forecast_by(family, values, real, steps):
    chances, swept = family.fit(values, real)
    return chances @ swept.level + damped_sums(family.settings, steps) @ (chances * swept.slope)


def test_a_level_alone_is_pandas_exponentially_weighted_mean():
    swept = sweep(WALK[1:], np.ones(39), np.array([[0.3], [0.0], [0.0]]), WALK[:1], np.zeros(1), 1)
    levels = pd.Series(WALK).ewm(alpha=0.3, adjust=False).mean().to_numpy()
    assert (swept.level[0], swept.near[0]) == pytest.approx((levels[-1], np.abs(WALK[1:] - levels[:-1]).sum()))


def test_a_damped_trends_weights_are_holts_recursion():
    level, slope = WALK[0], 0
    for value in WALK[1:]:
        level, last = 0.4 * value + 0.6 * (level + 0.9 * slope), level
        slope = 0.25 * (level - last) + 0.75 * 0.9 * slope
    (form,) = linear_form(np.array([[0.4], [0.4 * 0.25], [0.9]]), np.zeros(1), 40, 1, 2)
    np.testing.assert_allclose(np.append(WALK[::-1], 1) @ form, [level + 0.9 * slope, level + 1.71 * slope])


@pytest.mark.parametrize("family", [ETS, THETA])
def test_the_linear_form_gives_what_the_recursion_does(family):
    _, swept = family.fit(WALK, REAL)
    forms = linear_form(family.settings, family.opening_slopes(WALK), 40, initial_rows(40), 5)
    expected = swept.level + damped_sums(family.settings, 5) * swept.slope
    np.testing.assert_allclose(np.append(WALK[::-1], 1) @ forms, expected.T, atol=1e-10)


def test_ets_continues_a_line_and_theta_most_of_its_slope():
    line = 2 + 0.5 * np.arange(43)
    np.testing.assert_allclose(forecast_by(ETS, line[:40], REAL, 3), line[40:], atol=1e-6)
    np.testing.assert_allclose(np.diff(forecast_by(THETA, line[:40], REAL, 3)), 0.425)


def test_a_gap_is_neither_learnt_from_nor_scored():
    real = np.arange(40) != 30
    np.testing.assert_array_equal(
        forecast_by(ETS, WALK - 99, real, 3), forecast_by(ETS, np.where(real, WALK - 99, 0), real, 3)
    )


def test_a_short_series_has_ets_and_theta_in_its_vote_unless_they_clearly_fail():
    def families(values):
        return {network.get("family") for network in rbfcast.fit(values, horizon=4).report["networks"]}

    assert {"ets", "theta"} <= families(WALK)
    assert not {"ets", "theta", "damped"} & families(np.sin(np.arange(60) / 1.37))


@pytest.mark.parametrize("seed", range(3))
def test_they_have_no_say_on_a_short_series_that_swings_back_and_forth(seed):
    swings = lfilter([1], [1, -1.5, 0.88], noise(200, seed))[80:]
    model = rbfcast.fit(100 * np.exp(swings / 6), horizon=10, season=[])
    ensemble = model.fitted.forecaster.inner
    families = [network.get("family") for network in model.report["networks"]]
    smoothing = np.isin(families, ["ets", "damped"]) @ np.array(ensemble.votes)
    assert "theta" not in families
    assert smoothing <= sum(ensemble.votes) / 4  # so few fall outside the middle half


@pytest.mark.parametrize("seed", range(5, 9))
def test_thetas_drift_does_not_carry_a_curve_past_its_ceiling(seed):
    curve = 100 / (1 + np.exp((45 - np.arange(100)) / 8))
    noisy = curve[:75] + np.random.default_rng(seed).normal(0, 0.5, 75)
    assert np.abs(rbfcast.fit(noisy, horizon=25).predict().forecast - curve[75:]).mean() < 7


def test_the_test_for_a_short_season_keeps_its_rate_of_false_alarms_and_finds_a_faint_one():
    chances = [seasonality_p_value(4, make(noise(40, seed))) for seed in range(200) for make in (np.array, np.cumsum)]
    assert np.mean(np.array(chances) < 0.003) <= 0.02
    assert seasonality_p_value(4, WALK + np.tile([1, 0, -1, 0], 10)) < 0.003


def test_a_steady_rate_is_its_mean_and_a_new_rate_is_followed():
    random = np.random.default_rng(0)
    steady, real = random.poisson(0.3, 400).astype(float), np.ones(400, bool)
    assert forecast_by(RATE, steady, real, 1) == pytest.approx(steady.mean(), rel=0.03)
    assert forecast_by(RATE, np.append(steady[:340], random.poisson(2, 60)), real, 1) == pytest.approx(2, rel=0.25)
