"""The parts of the direct network, against closed forms and scikit-learn."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import ndtri
from sklearn.linear_model import QuantileRegressor

from rbfcast.learners.direct.window_models import autoregress, fading_mean, remove_effects, smoothing_states
from rbfcast.learners.direct.window_seasons import SHRUNK, place_in, places_of, remove_season
from rbfcast.learners.stochastic.exponential_smoothing import ETS, THETA
from rbfcast.rbf.metric_learning import Regression, Ridges, Samples, fit_robustly
from rbfcast.rbf.quantile_regression import fit_quantiles
from samples import noise


def season_of(values, period):
    profile = np.zeros((3, places_of(period)))
    remove_season(values.copy(), np.ones(len(values)), period, profile)
    return np.array([profile[SHRUNK, place_in(period, time)] for time in range(20)])


@pytest.mark.parametrize(("period", "tolerance"), [(12.0, 1e-9), (7.0, 1e-9), (7.3, 0.25), (52.18, 0.07)])
def test_a_season_on_a_line_is_continued(period, tolerance):
    time = np.arange(-400, 20)
    season = np.sin(2 * np.pi * time / period)
    np.testing.assert_allclose(season_of((season + 0.1 * time)[:400], period), season[400:], atol=tolerance)


def test_a_season_that_is_not_there_shrinks():
    sizes = [season_of(noise(96, seed), 24.0).std() for seed in range(20)]
    assert np.mean(sizes) < 0.5 * np.sqrt(1 / 4)  # which is the deviation of the plain means of four cycles


def test_the_compiled_smoothing_is_that_of_the_families():
    values, real = 50 + np.cumsum(0.3 + noise(60)), np.ones(60, bool)
    states = smoothing_states(values, real.astype(float))
    for family, (level, steady, damped, _) in zip((ETS, THETA), states, strict=True):
        chances, swept = family.fit(values, real)
        assert (level, steady + damped) == pytest.approx((chances @ swept.level, chances @ swept.slope))


def test_a_fading_mean_is_a_weighted_mean_of_the_real_values():
    values, known = noise(50), (np.arange(50) % 5 > 0).astype(float)
    weights = 0.9 ** np.arange(40.0)[::-1]
    assert fading_mean(values, known, np.array([10.0]))[0][0] == pytest.approx(
        np.average(values[known > 0], weights=weights)
    )


def test_the_autoregression_follows_a_swing_and_is_not_trusted_on_a_walk():
    swing, path = lfilter([1], [1, -1.2, 0.7], noise(400)), np.empty(2)
    assert autoregress(swing, 400, path) > 0.9
    assert path[0] == pytest.approx(1.2 * swing[-1] - 0.7 * swing[-2], abs=0.3)
    assert np.mean([autoregress(np.cumsum(noise(400, seed)), 400, path) for seed in range(10)]) < 0.05


def test_an_effect_is_the_windows_own_where_it_shows_and_else_the_priors():
    regressors = np.column_stack([noise(200), np.zeros(200)])
    values = np.cumsum(0.1 * noise(200, 1)) + 2 * regressors[:, 0]
    found = remove_effects(values, np.ones(200), regressors, np.array([[0.5, 0.7], [1.0, 1.0]]), 1, 100.0)
    np.testing.assert_allclose(found, [2, 0.7], atol=0.06)


def test_the_metric_finds_the_one_direction_that_matters():
    features = noise((3000, 12))
    truth = np.cos(features[:, 0] + features[:, 1])
    samples = Samples(features, truth + 0.1 * noise(3000, 1), np.ones(3000), 12)
    plain, learnt = (np.abs(fit_robustly(samples, 100, rounds, 0.1).errors).mean() for rounds in (0, 3))
    assert learnt < 0.13 < 0.25 < plain


def test_quantiles_agree_with_a_linear_program_and_the_closed_form():
    spread, chances = np.random.default_rng(0).uniform(0, 1, (1500, 1)), np.array([0.1, 0.5, 0.9])
    targets = (1 + spread[:, 0]) * noise(1500, 1)
    regression = Regression.of(Samples(spread, targets, np.ones(1500), 1), np.eye(1), 1)
    usual = np.quantile(targets, chances)
    weights = fit_quantiles(regression, targets[:, None] - usual, chances, Ridges(1e6, 1e-3))
    ends = np.array([[0.0], [1.0]])
    found = regression.network(weights)(ends) + usual
    exact = [QuantileRegressor(quantile=chance, alpha=0).fit(spread, targets).predict(ends) for chance in chances]
    np.testing.assert_allclose(found, np.transpose(exact), atol=0.1)
    np.testing.assert_allclose(found, (1 + ends) * ndtri(chances), atol=0.3)
