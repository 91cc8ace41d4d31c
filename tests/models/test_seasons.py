import numpy as np
import pandas as pd
import pytest

from rbfcast.reading.reader import read_values
from rbfcast.series.periods import detect_periods, find_periods
from rbfcast.series.seasons import estimate_season
from samples import noise

TIME = np.arange(2000)
SHAPE = np.array([3, 1, 0, -1, -4, 2, 0, 1, -2, 1, -1, 0])


@pytest.mark.parametrize(
    ("clean", "expected"),
    [
        (0.02 * TIME + SHAPE[TIME % 12], (12,)),
        (np.sin(2 * np.pi * TIME / 24) ** 3 - (TIME // 24 % 7 > 4), (24, 168)),
        (noise(17)[TIME % 17], (17,)),
        (np.sin(2 * np.pi * TIME / 365.25), (365.25,)),
    ],
)
def test_seasons_are_detected(clean, expected):
    assert detect_periods(clean + 0.3 * noise(2000, 5)) == expected


@pytest.mark.parametrize(("step", "count", "period"), [("MS", 26, 12), ("h", 50, 24), ("W", 110, 365.25 / 7)])
def test_a_harmonic_does_not_take_the_place_of_a_season_with_two_cycles(step, count, period):
    angles, dates = 2 * np.pi * np.arange(count) / period, pd.date_range("2020-03-01", periods=count, freq=step)
    for seed in range(10):
        values = np.sin(angles + seed) + np.sin(2 * angles) + 0.1 * noise(count, seed)
        assert find_periods(read_values(pd.Series(values, dates))).periods == pytest.approx((period,))


def test_noise_seldom_passes_for_a_season():
    found = [detect_periods(make(noise(300, seed))) for seed in range(30) for make in (np.array, np.cumsum)]
    assert sum(map(bool, found)) <= 3


def test_a_period_that_the_dates_imply_needs_less_evidence():
    faint = [0.5 * np.sin(2 * np.pi * TIME[:60] / 5) + noise(60, seed) for seed in range(20)]
    assert sum(5 in detect_periods(one, [5]) for one in faint) >= 10 + sum(5 in detect_periods(one) for one in faint)


def test_a_seasons_shape_is_found_beside_a_trend_and_a_wild_value():
    values = 0.3 * TIME[:125] + SHAPE[TIME[:125] % 12] + 0.05 * noise(125) + 5 * (TIME[:125] == 60)
    season = estimate_season(values, np.ones(125, bool), 12, 8)
    np.testing.assert_allclose(season.at(np.arange(240, 252)), SHAPE, atol=0.15)
    assert season.best_phase(values[77:]) == 77 % 12
