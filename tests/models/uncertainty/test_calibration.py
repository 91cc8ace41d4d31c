"""From made-up errors, whose quantiles are known, to bands."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression
from scipy.stats import expon, norm

from rbfcast.core.quantile_table import quantiles, score_of
from rbfcast.selection.rolling_origin import FoldForecasts
from rbfcast.selection.splits import Splits
from rbfcast.uncertainty.calibration import _isotonic, box_cox_scale, calibrate
from samples import noise, series_of

STEPS = np.arange(1, 21)


def interval(forecasts, truth, at, level, values=(-100.0, 100)):
    """Around the forecast `at`, by the errors of these forecasts."""
    splits, forecasts = Splits(np.arange(len(truth)) * 20, 20, 20 * len(truth)), np.broadcast_to(forecasts, truth.shape)
    scale = box_cox_scale(
        FoldForecasts(splits, forecasts[..., None], truth[..., None]), series_of(np.linspace(*values, 500)), 0
    )
    bands = calibrate(scale.forward(truth) - scale.forward(forecasts), splits.length, scale)
    return quantiles(bands.around(np.full(20, at), bands.offsets(STEPS)), np.array([[-1], [1]]) * score_of(level))


@pytest.mark.parametrize("level", [50, 80, 95])
def test_a_random_walks_bands_are_its_normal_quantiles(level):
    lower, upper = interval(0.0, noise((2000, 20)).cumsum(axis=1), 0.0, level)
    np.testing.assert_allclose([-lower, upper], [norm.ppf(0.5 + level / 200) * np.sqrt(STEPS)] * 2, rtol=0.1)


def test_skewed_errors_give_skewed_bands():
    truth = np.random.default_rng(0).exponential(size=(2000, 20))
    lower, upper = interval(np.log(2), truth, np.log(2), 80)
    np.testing.assert_allclose([lower.mean(), upper.mean()], expon.ppf([0.1, 0.9]), atol=0.08)


def test_errors_that_grow_with_the_level_give_bands_that_do():
    levels = np.geomspace(5, 100, 500)[:, None]
    truth = levels * np.exp(0.1 * noise((500, 20)))
    low, high = (np.subtract(*interval(levels, truth, level, 80, (5.0, 100))).mean() for level in (10.0, 80.0))
    assert high / low == pytest.approx(8, rel=0.05)


def test_few_errors_give_wider_bands_than_many():
    errors = np.resize(norm.ppf(np.linspace(0.03, 0.97, 19)), (1000, 20))
    few, many = (interval(0.0, errors[:count], 0.0, 95)[1].mean() for count in (1, 1000))
    assert few > 1.1 * many


def test_errors_whose_size_has_changed_give_wider_bands_than_the_same_errors_mixed():
    errors = noise((400, 20)) * np.repeat([1, 2, 1, 3], 100)[:, None]
    changing, mixed = (
        interval(0.0, one, 0.0, 95)[1].mean() for one in (errors, np.random.default_rng(0).permutation(errors))
    )
    assert changing > 1.2 * mixed


def test_the_rising_fit_is_scipys():
    values, weights = noise(200) + np.arange(200) / 50, np.arange(200) % 7 + 1
    np.testing.assert_allclose(_isotonic(values, weights), isotonic_regression(values, weights=weights).x)
