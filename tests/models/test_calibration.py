"""From made-up errors, whose quantiles are known, to bands."""

import numpy as np
import pytest
from scipy.stats import expon, norm

from rbfcast.evaluation.backtest import Backtest
from rbfcast.evaluation.splits import Splits
from rbfcast.uncertainty.calibration import calibrate
from samples import noise, series_of

STEPS = np.arange(1, 21)


def bands_of(forecasts, truth, deterministic=True, values=(-100.0, 100)):
    splits = Splits(np.arange(len(truth)) * 20, 20, 20 * len(truth))
    tested = Backtest(splits, np.broadcast_to(forecasts, truth.shape)[..., None], truth[..., None])
    return calibrate(tested, series_of(np.linspace(*values, 500)), 0, deterministic)


@pytest.mark.parametrize("level", [50, 80, 95])
def test_a_random_walks_bands_are_its_normal_quantiles(level):
    lower, upper = bands_of(0.0, noise((2000, 20)).cumsum(axis=1)).around(np.zeros(20), STEPS, level)
    np.testing.assert_allclose([-lower, upper], [norm.ppf(0.5 + level / 200) * np.sqrt(STEPS)] * 2, rtol=0.1)


def test_skewed_errors_give_skewed_bands():
    truth = np.random.default_rng(0).exponential(size=(2000, 20))
    lower, upper = bands_of(np.log(2), truth).around(np.full(20, np.log(2)), STEPS, 80)
    np.testing.assert_allclose([lower.mean(), upper.mean()], expon.ppf([0.1, 0.9]), atol=0.08)


def test_errors_that_grow_with_the_level_give_bands_that_do():
    levels = np.geomspace(5, 100, 500)[:, None]
    bands = bands_of(levels, levels * np.exp(0.1 * noise((500, 20))), False, (5.0, 100))
    low, high = (np.subtract(*bands.around(np.full(20, level), STEPS, 80)).mean() for level in (10.0, 80.0))
    assert high / low == pytest.approx(8, rel=0.05)


def test_few_errors_give_wider_bands_than_many():
    errors = np.resize(norm.ppf(np.linspace(0.03, 0.97, 19)), (1000, 20))
    few, many = (bands_of(0.0, errors[:count]).around(np.zeros(20), STEPS, 95)[1].mean() for count in (1, 1000))
    assert few > 1.1 * many
