"""Ordinary messes, each with its right continuation, and true signals that must not pass for one."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

import rbfcast
from rbfcast.data import generators
from rbfcast.preprocessing.cleaning.filtering import kalman_filter
from rbfcast.preprocessing.cleaning.training import fit_outlier_detector
from samples import noise

TIME = np.arange(1200.0)
DAY = 100 + 20 * np.sin(np.pi * TIME / 12) + 6 * np.sin(np.pi * TIME / 6 + 1)
WEEK = 100 + np.array([5, 0, -3, -1, 4, 20, -25])[TIME.astype(int) % 7]
YEAR = 1500 + 200 * np.sin(np.pi * TIME / 6) + 60 * np.cos(np.pi * TIME / 3)
DAYS, WORKDAYS, MONTHS = (pd.date_range("2021-01-01", periods=1200, freq=step) for step in ("D", "B", "MS"))
CLOSING = WEEK * ((TIME < 175) | (TIME % 7 != 6))
GLASS = generators.mackey_glass(1200)


def spoiled(clean, count, size, rows=slice(0), values=0.0):
    series = clean[:count] + size * noise(count)
    series[rows] = values
    return series


CASES = {
    # What is sent, its dates, the right continuation, the mean error allowed, and the notices.
    "last reading": (spoiled(DAY, 200, 2, 199, 1e5), None, DAY[200:224], 1.5, {"set_aside"}),
    "first reading": (spoiled(DAY, 200, 2, 0, -1e200), None, DAY[200:224], 1.5, {"set_aside"}),
    "burst": (spoiled(DAY, 200, 2, slice(190, 196), 900), None, DAY[200:224], 1.5, {"set_aside"}),
    "outage as zeros": (spoiled(DAY, 300, 2, slice(255, 290)), None, DAY[300:324], 1.5, {"set_aside"}),
    "frozen at the end": (spoiled(DAY, 200, 2, slice(188, 200), 83.1), None, DAY[200:224], 1.5, {"set_aside"}),
    "gap before the last": (spoiled(DAY, 300, 2, slice(260, 299), np.nan), None, DAY[300:324], 1.5, {"gaps_filled"}),
    "unfinished month": (spoiled(YEAR, 60, 25, 59, 480), MONTHS, YEAR[60:66], 30, {"set_aside"}),
    "new level": (spoiled(WEEK + 40 * (TIME >= 145), 150, 2), None, WEEK[150:164] + 40, 2, {"level_shift"}),
    "launch": (spoiled(WEEK, 300, 2, slice(240)), None, WEEK[300:314], 2, {"start_set_aside"}),
    "warm-up": (spoiled(DAY * (1 - np.exp(-TIME / 12)), 300, 2), None, DAY[300:324], 1.5, {"start_set_aside"}),
    "error code at the end": (spoiled(DAY, 200, 2, slice(196, 200), 65535), None, DAY[200:224], 1.5, {"set_aside"}),
    "full at the end": (np.minimum(spoiled(TIME, 115, 0.5), 100), None, np.full(12, 100), 0.5, set()),
    "new day of closing": (spoiled(CLOSING, 210, 2), DAYS, CLOSING[210:224], 5, set()),
    "26 months": (spoiled(YEAR, 26, 25), MONTHS, YEAR[26:38], 30, set()),
    "no season in 22 months": (spoiled(0 * YEAR, 22, 25), MONTHS, 0 * YEAR[:12], 15, set()),
    "line": (TIME[:100], None, TIME[100:300], 1e-3, set()),
    "through zero": (spoiled(20 - TIME / 3, 55, 0.1), None, 20 - TIME[55:80] / 3, 0.3, set()),
    "decay": (100 * np.exp(-TIME[:90] / 25 + 0.005 * noise(90)), None, 100 * np.exp(-TIME[90:130] / 25), 0.2, set()),
    "leveling off": (spoiled(50 * np.tanh(TIME / 20 - 2), 70, 0.2), None, 50 * np.tanh(TIME[70:95] / 20 - 2), 2, set()),
    "spare parts": (np.random.default_rng(0).poisson(5, 400) * (noise(400) > 0.52), None, np.full(20, 1.5), 0.4, set()),
}
for name, dates, paid in (
    ("month's end", DAYS, DAYS.is_month_end),
    ("first working day", WORKDAYS, WORKDAYS.month != (WORKDAYS - pd.offsets.BDay()).month),
):
    CASES[name] = (spoiled(100 + 80.0 * paid, 300, 2), dates, (100 + 80.0 * paid)[300:345], 1.5, set())


def codes(notices):
    return {notice["code"] if isinstance(notice, dict) else notice.code for notice in notices}


@pytest.mark.parametrize("name", CASES)
def test_each_mess_is_continued_rightly_and_named(name):
    values, dates, expected, allowed, notices = CASES[name]
    model = rbfcast.fit(values, timestamps=None if dates is None else dates[: len(values)], horizon=len(expected))
    assert np.abs(model.predict().forecast - expected).mean() < allowed
    assert codes(model.input["repairs"]) == notices


@cache
def daily():
    return rbfcast.fit(spoiled(DAY, 300, 2), horizon=24)


def test_an_odd_last_reading_is_named_and_widens_the_interval_on_its_side():
    clean, odd = (daily().predict(level=80, series=spoiled(DAY, 320, 2, *how)) for how in ((), (319, 400)))
    (warning,) = [one for one in odd.warnings if one.code == "set_aside"]
    assert "400 at position 319" in warning.message
    np.testing.assert_allclose(odd.forecast, clean.forecast, atol=1)
    assert (odd.intervals[0].upper - odd.forecast > 1.9 * (clean.intervals[0].upper - clean.forecast))[0]


def test_keep_believes_every_value():
    model = rbfcast.fit(spoiled(0 * DAY + 100, 60, 2, 59, 5000), outliers="keep")
    assert model.report["set_aside"] == {"start": 0, "count": 0, "readings": [], "shifts": []}
    assert model.predict(level=95).intervals[0].upper.max() > 300


def test_a_new_level_in_new_history_and_a_fall_below_zero_are_pointed_out():
    assert "level_shift" in codes(daily().predict(series=spoiled(DAY + 60 * (TIME > 310), 320, 2)).warnings)
    falling = rbfcast.fit(CASES["through zero"][0])
    assert ["below_zero" in codes(falling.predict(steps).warnings) for steps in (2, 20)] == [False, True]


def test_a_floor_holds_where_the_series_has_kept_to_it():
    assert rbfcast.fit(np.maximum(noise(200), 0)).predict(20, level=99).intervals[0].lower.min() == 0


@pytest.mark.parametrize(
    ("values", "allowed"),
    [(spoiled(GLASS, 700, 0, [90, 300, 301, 512, 694], [9, -4, 5, 0.2, 2]), 0.003), ((GLASS + TIME / 500)[:700], 0.02)],
    ids=["glitches", "drift"],
)
def test_chaos_is_followed_through_a_sensors_faults(values, allowed):
    expected = GLASS[700:740] + (values[-1] - GLASS[699]) * TIME[700:740] / 699
    assert np.abs(rbfcast.fit(values, horizon=40).predict().forecast - expected).mean() < allowed


BEATS = np.isin(TIME, np.cumsum(60 + np.random.default_rng(0).integers(-5, 6, 25)))
SIGNALS = {
    "heartbeat": np.convolve(BEATS, [-2, 12, -3], "same") + 0.1 * noise(1200),
    "one-sample pulses": 50 * BEATS + noise(1200),
    "laser": np.exp(generators.lorenz(7000)[1000::5, 0] ** 2 / 400),
    "rain": np.random.default_rng(0).gamma(0.5, 10, 1200) * (noise(1200) > 0.5),
    "floods": lfilter([1], [1, -0.85], 80 * (noise(1200, 2) > 2.5) + 0.3 * noise(1200)),
    "closed on Sundays": (WEEK + noise(1200)) * (TIME % 7 != 6),
    "dark at night": np.maximum(DAY - 100 + noise(1200), 0),
    "thermostat": np.round(20 + 0.7 * np.sin(TIME / 40) + 0.1 * noise(1200)),
    "random walk": noise(1200).cumsum(),
    "two Decembers": (100 + noise(1200) + 60 * (TIME % 12 == 11))[:30],
}


@pytest.mark.parametrize("name", SIGNALS)
def test_true_spikes_stay_signal(name):
    values = SIGNALS[name]
    observed = np.ones(len(values), bool)
    assert fit_outlier_detector(values, observed).screen(values[None], observed[None])[1].all()


def messy(seed):
    """Up to four spikes, three gaps and a tenth of the readings lost. A third of the places are the very end."""
    random, values = np.random.default_rng(seed), DAY[:240] + 2 * noise(240, seed)
    spikes, gaps = (np.minimum(random.integers(360, size=random.integers(count)), 239) for count in (5, 4))
    values[random.random(240) < random.choice([0, 0.1])] = np.nan
    for end in gaps:
        values[max(end - random.integers(20), 0) : end + 1] = np.nan
    values[spikes] = random.choice([0, -100, 300, 1e4, 1e9], len(spikes))
    return values


@pytest.mark.parametrize("seed", range(5))
def test_spikes_gaps_and_dropouts_anywhere_cost_little(seed):
    values = messy(seed)
    # Without any of them the error is about 0.7.
    for forecast in (rbfcast.fit(values, horizon=24).predict(), daily().predict(series=values)):
        assert np.abs(forecast.forecast - DAY[240:264]).mean() < 2


def test_the_filter_fills_a_gap_with_its_conditional_mean():
    weights, values = np.array([0.6, 0.3, 0, 0]), noise(30)
    values[20] = np.nan

    def density(value):
        errors = lfilter([1, -0.6, -0.3], [1], np.nan_to_num(values, nan=value))[20:23]
        return multivariate_normal(np.zeros(3)).logpdf(errors)

    grid = np.linspace(-3, 3, 601)
    found = kalman_filter(values[None].copy(), weights, np.zeros((1, 30)), 1.0, 1e9, 2)[0, 20]
    assert found == pytest.approx(grid[np.argmax([density(one) for one in grid])], abs=0.01)
