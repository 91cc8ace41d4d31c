import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.options import Limits, parse_options
from rbfcast.preprocessing.seasons.periods import detect_periods, find_periods
from rbfcast.preprocessing.seasons.profiles import estimate_season
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast.reading.reader import read_values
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


@pytest.mark.parametrize(("step", "count", "quarter"), [("D", 1100, 91), ("W", 160, 13), ("W", 104, 13)])
def test_a_cycle_of_13_weeks_is_no_yearly_season_unless_the_year_shows_too(step, count, quarter):
    angles, dates = 2 * np.pi * np.arange(count) / quarter, pd.date_range("2020-03-01", periods=count, freq=step)
    cycle = np.sin(angles) + 0.3 * noise(count) + (TIME[:count] % 7 == 0) * 3 * (step == "D")
    for values, period in ((cycle, quarter), (cycle + 2 * np.sin(angles / 4), 4 * quarter)):
        series = read_series_or_panel(values, dates, parse_options({})[1], Limits())
        assert find_periods(series).periods[-1] == pytest.approx(period, rel=0.01)


@pytest.mark.parametrize(("step", "count", "period"), [("MS", 26, 12), ("h", 50, 24), ("W", 110, 365.25 / 7)])
def test_a_harmonic_does_not_take_the_place_of_a_season_with_two_cycles(step, count, period):
    angles, dates = 2 * np.pi * np.arange(count) / period, pd.date_range("2020-03-01", periods=count, freq=step)
    for seed in range(10):
        values = np.sin(angles + seed) + np.sin(2 * angles) + 0.1 * noise(count, seed)
        assert find_periods(read_values(pd.Series(values, dates))).periods == pytest.approx((period,))


@pytest.mark.parametrize("period", [4.44, 7.3, 12.42, 19.78, 34.3])
@pytest.mark.parametrize("calendar", [None, [24, 168]])
def test_an_oscillation_is_found_at_its_own_period_and_not_at_a_whole_one_near_it(period, calendar):
    angles = 2 * np.pi * TIME[:700] / period
    found = detect_periods(np.sin(angles) + 0.3 * np.sin(2 * angles + 1) + 0.3 * noise(700), calendar)
    assert [700 / one for one in found] == pytest.approx([700 / period], abs=0.1)


def test_a_cycle_that_speeds_up_is_no_season():
    steady = 2 * np.pi * TIME[:300] / 13.4
    for seed in range(5):
        assert detect_periods(np.sin(steady + seed) + 0.2 * noise(300, seed))
        assert not detect_periods(np.sin(steady + seed + 6 * (TIME[:300] / 300) ** 2) + 0.2 * noise(300, seed))


@pytest.mark.parametrize("period", [17, 24])
def test_a_season_in_tune_stays_though_its_height_varies(period):
    values = np.sin(2 * np.pi * TIME / period) * (1 + 0.9 * np.cos(2 * np.pi * (TIME - 1000) / 800))
    assert period in detect_periods(values + 0.01 * noise(2000))


def test_a_yearly_season_that_drifts_a_little_stays_twelve_steps():
    assert detect_periods(np.sin(2 * np.pi * TIME[:120] / 12.2) + 0.05 * noise(120)) == (12,)


@pytest.mark.parametrize("period", [3.44, 7.3, 20.5])
def test_a_season_of_no_whole_length_keeps_its_height_and_its_phase(period):
    clean = np.sin(2 * np.pi * TIME[:400] / period + 1)
    season = estimate_season(clean[:300], np.ones(300, bool), period, 8)
    np.testing.assert_allclose(season.at(TIME[300:400]), clean[300:], atol=0.03)
    np.testing.assert_allclose(season.at(season.best_phase(clean[333:]) + TIME[:67]), clean[333:], atol=0.15)


def test_a_noisy_oscillation_is_forecast_far_below_its_noise():
    clean = 10 + np.sin(2 * np.pi * TIME[:270] / 7.3)
    forecast = rbfcast.fit(clean[:240] + 0.3 * noise(240), horizon=30).predict().forecast
    assert np.abs(forecast - clean[240:]).mean() < 0.12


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


@pytest.mark.parametrize("day", [24, 48])
def test_four_weeks_show_the_week_and_a_day_alone_has_none(day):
    times = TIME[: 28 * day]
    daily = 2 * np.sin(2 * np.pi * times / day) + 0.3 * noise(len(times))
    assert find_periods(read_values(daily - 0.5 * (times // day % 7 > 4))).periods == (day, 7 * day)
    assert find_periods(read_values(daily)).periods == (day,)


def test_a_season_remembers_long_while_it_is_steady_and_forgets_once_it_has_changed():
    def error(values, shape, *memories):
        season = estimate_season(values, np.ones(480, bool), 12, *memories)
        return np.abs(season.at(TIME[:12]) - shape).mean()

    steady = SHAPE[TIME[:480] % 12] + 0.5 * noise(480)
    changed = steady * np.where(TIME[:480] < 408, 1, -1)
    assert error(steady, SHAPE, 18, 1.5) < 0.6 * error(steady, SHAPE, 1.5)
    assert error(changed, -SHAPE, 18, 1.5) < 0.3 * error(changed, -SHAPE, 18)
