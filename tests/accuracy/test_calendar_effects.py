"""The calendar, on series whose right continuation is known."""

from dataclasses import replace
from functools import cache

import holidays
import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import ReadOptions
from rbfcast.forecasting.persistence import format_2, format_3
from rbfcast.learners.composite.adjustments import Deseasonalized
from rbfcast.learners.composite.calendar_adjusted import with_calendar
from rbfcast.learners.stochastic.autoregression import Autoregression
from rbfcast.preprocessing.calendar.detection import find_adjustments
from rbfcast.preprocessing.calendar.effects import CalendarEffects
from rbfcast.preprocessing.calendar.local_clock import LocalClock
from rbfcast.preprocessing.traits import ceiling_of, floor_of, is_intermittent
from rbfcast.reading.ahead import holiday_column
from rbfcast.reading.reader import read

DAYS = pd.date_range("2020-01-01", "2024-12-31")
WEEK = np.array([1, 0.95, 0.95, 1, 1.15, 1.3, 0.65])[DAYS.day_of_week]
EASTERS = [pd.Timestamp(year, 1, 1) + pd.offsets.Easter() for year in range(2020, 2025)]


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def series_of(values, times, **options):
    return read(pd.Series(np.asarray(values, float), times), None, ReadOptions(**options))


def near(anchors, first, last):
    anchors = pd.DatetimeIndex(list(anchors))
    return np.any([DAYS.isin(anchors + pd.Timedelta(days=days)) for days in range(first, last + 1)], axis=0)


def holiday(country, name="", region=None):
    days = holidays.country_holidays(country, region, range(2020, 2026), language="en_US")
    return sorted(day for day in days if name in days[day])


def first_days(days):
    return [day for day in days if not any(0 < (day - other).days < 20 for other in days)]


def bridges():
    is_off = near(holiday("DE"), 0, 0) | (DAYS.day_of_week > 4)
    return ~is_off & np.roll(is_off, 1) & np.roll(is_off, -1)


FACTORS = {
    "unlike holidays": (
        lambda: 1 - 0.8 * near(holiday("US", "Christmas"), 0, 0) + 0.4 * near(holiday("US", "Labor"), 0, 0),
        "US",
    ),
    "closed, then busy": (lambda: (1 + 0.3 * near(holiday("FR"), 1, 1)) * ~near(holiday("FR"), 0, 0), "FR"),
    "a region's days": (lambda: 1 - 0.7 * near(holiday("DE", region="BY"), 0, 0), "DE"),
    "bridge days": (lambda: 1 - 0.4 * bridges(), "DE"),
    "Ramadan": (lambda: 1 + 0.3 * near(first_days(holiday("SA", "Fitr")), -30, -1), "SA"),
    "before Easter": (lambda: 1 + 0.6 * near(EASTERS, -5, -3), None),
    "a date": (lambda: 1 + 2 * ((DAYS.month == 2) & (DAYS.day == 14)), None),
    "Black Friday": (lambda: 1 + 1.5 * near(holiday("US", "Thanksgiving"), 1, 1), None),
    "pay day": (lambda: 1 + 0.4 * DAYS.isin(DAYS[DAYS.day == 25].map(pd.offsets.BDay().rollback)), None),
}


def error_share(series, factors):
    """Return the error of the factors learnt for the steps after a series, over that of having none."""
    effects = CalendarEffects.of([series])
    found = np.exp(effects.at(series.calendar, np.arange(1, len(factors) + 1)))
    return np.abs(found - factors).sum() / np.abs(1 - factors).sum()


@pytest.mark.parametrize("kind", FACTORS)
def test_the_effects_of_days_are_foreseen_for_a_year(kind):
    make, country = FACTORS[kind]
    factors = np.asarray(make(), float)
    sales = 500 * WEEK * factors * (1 + 0.04 * noise(len(DAYS)))
    assert error_share(series_of(sales[:-366], DAYS[:-366], holidays=country), factors[-366:]) < 0.15


def test_weeks_that_are_dated_by_their_end_hold_easter():
    weeks = pd.Series(1 + near(EASTERS, -6, 0), DAYS).resample("W").mean()
    sales = 100 * weeks + 2 * noise(len(weeks))
    assert error_share(series_of(sales[:-52], weeks.index[:-52]), weeks.to_numpy()[-52:]) < 0.15


def test_monthly_totals_follow_their_working_days():
    totals = 50 * pd.Series(DAYS.day_of_week < 5, DAYS).resample("MS").sum()
    forecast = rbfcast.fit((totals + 8 * noise(60))[:48], horizon=12).predict().forecast
    assert np.abs(forecast - totals[48:]).mean() < 10  # 45 for the same month a year before


@pytest.mark.parametrize(("step", "count", "period"), [("D", 120, 7), ("D", 1200, 7), ("W", 300, 52), ("MS", 90, 12)])
def test_a_series_without_a_calendar_is_left_alone(step, count, period):
    times = pd.date_range("2015-01-01", periods=count, freq=step)
    season = 100 + 20 * np.sin(2 * np.pi * np.arange(count) / period)
    found = 0
    for seed in range(5):
        errors = noise(count, seed)
        lumpy = (noise(count, seed + 9) > 1.3) * np.exp(errors)
        for values in (100 + errors, errors.cumsum(), season + errors, errors**3, lumpy):
            found += bool(find_adjustments(series_of(values, times))[0])
    assert found <= 1


def test_what_an_input_explains_is_no_calendar_effect():
    offers = (DAYS.day == 1) | (noise(len(DAYS), 1) > 2)
    table = pd.DataFrame({"y": 100 * (1 + offers) + noise(len(DAYS)), "offer": offers * 1.0}, DAYS)
    assert not find_adjustments(read(table, None, ReadOptions(column="y", inputs="offer")))[0]


def test_a_panel_shares_an_effect_that_none_of_its_series_shows_and_each_scales_it():
    is_peak = (DAYS.month == 3) & (DAYS.day == 8)
    panel = [
        series_of((10 * seed * np.exp(0.3 * is_peak + 0.3 * noise(len(DAYS), seed)))[9 * seed :], DAYS[9 * seed :])
        for seed in range(1, 41)
    ]
    assert CalendarEffects.of(panel[:1]) is None
    shared = CalendarEffects.of(panel)
    assert [(effect.name, effect.size) for effect in shared.effects] == [("8 Mar", pytest.approx(0.3, abs=0.06))]
    for size in (0, 0.6):
        steady = series_of(np.exp(size * is_peak + 0.02 * noise(len(DAYS))), DAYS)
        parts = shared.scaled_to(steady).parts(steady.calendar, np.arange(1, 100))
        assert parts["8 Mar"].max() == pytest.approx(size, abs=0.04)


@cache
def shop():
    days = DAYS[-300:]
    sales = pd.Series(100 * (1 + 2 * (days.day == 15)) + 3 * noise(300), days)
    return sales, rbfcast.fit(sales, horizon=20)


def test_a_peak_is_no_outlier_and_outlasts_the_far_blend_and_a_file(tmp_path):
    _, model = shop()
    model.save(tmp_path / "model")
    forecast = rbfcast.load(tmp_path / "model").predict(365).to_frame()["forecast"]
    np.testing.assert_allclose(forecast, 100 + 200 * (forecast.index.day == 15), rtol=0.05)
    assert model.report["set_aside"]["count"] == 0


def test_new_history_has_calendar_effects_only_if_it_is_dated():
    sales, model = shop()
    assert model.report["seasons"] == []
    assert model.predict(20, series=sales[:"2024-11-10"]).forecast.argmax() == 4
    assert model.predict(40, series=100 + 3 * noise(200, 1)).forecast.max() < 110


def test_holidays_are_credited_with_their_effects():
    days = DAYS[-200:]
    sales = 100 - 60 * near(holiday("JP"), 0, 0)[-200:] + 2 * noise(200)
    (credit,) = rbfcast.fit(pd.Series(sales, days), holidays="JP", horizon=7).report["contributions"]
    assert credit["used"]
    assert credit["gain"] > 0.3


def test_a_stored_series_of_format_2_keeps_its_column_of_holidays():
    weeks = series_of(noise(4), pd.date_range("2024-03-24", periods=4, freq="W"), holidays="GB")
    record = format_3.encode(weeks.schema, None)
    for stored_format, counts in (format_3, [0, 1, 1, 0]), (format_2, [1, 0, 0, 0]):
        schema = stored_format.decode(record, None)
        assert holiday_column(schema, weeks.calendar, np.arange(-3, 1))[0].tolist() == counts


def office(times):
    return 100 + 100.0 * ((times.hour >= 8) & (times.hour < 17))


def counter(increments, periods):
    return pd.Series(increments).groupby(np.asarray(periods)).cumsum().to_numpy()


def hours(first, last, zone="Europe/Berlin", step="h"):
    return pd.date_range(first, last, freq=step, tz=zone)


def adjusted_autoregression(series, *periods):
    adjustments, adjusted = find_adjustments(series)
    learner = Deseasonalized(Autoregression(Embedding(4), 1, "median"), 8)
    return with_calendar(learner.learn(replace(adjusted, periods=periods)), adjustments)


@pytest.mark.parametrize(
    "times",
    [
        hours("2024-03-10", "2024-04-02"),
        hours("2024-10-10", "2024-11-05", "America/New_York"),
        hours("2024-03-20", "2024-04-09", "Australia/Sydney", "30min"),
    ],
    ids=["spring", "autumn", "southern"],
)
def test_a_peak_keeps_its_hour_from_any_origin_near_a_change_of_the_clocks(times):
    day = pd.Timedelta("1D") // times.freq
    series = series_of(office(times) + 0.5 * noise(len(times)), times)
    forecaster = adjusted_autoregression(series.head(len(times) - 4 * day), day)
    origins = np.arange(len(times) - 4 * day, len(times) - day)
    paths = forecaster.roll(ForecastBatch.at(series, origins, forecaster.memory, day))[..., 0]
    assert np.abs(paths - office(times)[origins[:, None] + np.arange(day)]).max() < 15
    rows = forecaster.hindcast(ForecastBatch.at_end(series, forecaster.memory + 4 * day, 0), 4 * day)
    assert np.abs(rows[0, :, 0] - office(times)[-4 * day :]).max() < 15


def test_the_history_tells_the_clock_from_the_sun():
    times = hours("2024-03-10", "2024-04-03")
    for follows, is_local in ((times, True), (times.tz_convert("UTC"), False)):
        wave = 10 * np.sin(np.pi * follows.hour / 12) + noise(len(times))
        assert bool(LocalClock.of(series_of(wave, times))) == is_local
    assert LocalClock.of(series_of(noise(len(times)), times)) is None


def test_a_healthy_feed_crosses_a_change_of_the_clocks_with_no_alarm_and_a_fault_still_shows():
    times = hours("2024-03-08", "2024-04-05")
    load = pd.Series(office(times) + 2 * noise(len(times)), times)
    load.iloc[-10] += 60
    model = rbfcast.fit(load[:480], horizon=24).update(load[480:])
    assert [event["start"] for event in model.anomalies(480)["anomalies"]] == [len(times) - 10]


@pytest.mark.parametrize(
    ("times", "periods"),
    [
        (DAYS[:200], DAYS[:200].to_period("W").astype(str)),
        (DAYS[:200], (DAYS[:200] - pd.Timedelta(days=14)).to_period("M").astype(str)),
        (DAYS[:400], DAYS[:400].to_period("Q").astype(str)),
        (DAYS[:850], DAYS[:850].to_period("Y-MAR").astype(str)),
        (hours("2024-03-15", "2024-04-02"), hours("2024-03-15", "2024-04-02").date),
    ],
    ids=["week", "billing month", "quarter", "fiscal year", "day"],
)
def test_a_counter_starts_again_with_the_calendar(times, periods):
    increments = 10 + 0.2 * noise(len(times))
    totals = counter(increments, periods)
    series = series_of(totals, times)
    forecaster = adjusted_autoregression(series.head(len(times) - 60))
    batch = ForecastBatch.at(series, np.array([len(times) - 60]), forecaster.memory, 60)
    np.testing.assert_allclose(forecaster.roll(batch)[0, :, 0], totals[-60:], rtol=0.1)
    rows = forecaster.hindcast(ForecastBatch.at_end(series, forecaster.memory + 60, 0), 60)
    np.testing.assert_allclose(rows[0, :, 0], totals[-60:], atol=1)


def test_several_paths_leave_from_one_origin():
    times = hours("2023-12-01", "2024-03-30")
    totals = counter(office(times) * (1 + (times.day == 1)) + noise(len(times)), times.date)
    series = series_of(totals, times)
    adjustments, _ = find_adjustments(series)
    assert len(adjustments) == 3
    batch = ForecastBatch.at_end(series, 200, 72)
    for adjustment in adjustments:
        entered = adjustment.enter(batch)
        paths = 5 + noise((3, entered.steps, 1))
        each = [adjustment.leave(path[None], batch)[0] for path in paths]
        np.testing.assert_array_equal(adjustment.leave(paths, batch), each)
        batch = entered


def test_lumpy_amounts_get_their_mean_and_paths_that_are_not_whole():
    random = np.random.default_rng(0)
    litres = (random.random(300) < 0.3) * random.gamma(8, 5, 300)
    forecast = rbfcast.fit(litres, horizon=14).predict(paths=20)
    assert forecast.forecast.mean() == pytest.approx(12, abs=3)
    assert (forecast.paths[1:] % 1).any()
    assert not is_intermittent(np.sin(np.pi * np.arange(500) / 12).clip(0))  # nights


def test_a_recurring_extreme_bounds_the_forecast_until_a_history_passes_it():
    load = (70 + 0.1 * np.arange(200) + 3 * noise(200)).clip(max=87.5)
    model = rbfcast.fit(load, horizon=30)
    assert model.predict(level=95).intervals[0].upper.max() == 87.5
    assert model.predict(series=load + 10).forecast.min() > 90
    assert floor_of(100 - load) == 12.5
    counts = np.random.default_rng(0).poisson(20, 500)
    assert [ceiling_of(values) for values in (noise(500), counts, np.arange(500) % 12)] == [np.inf] * 3


def test_a_daily_meter_is_stored_and_exported_with_its_clock(tmp_path):
    times = hours("2024-03-18", "2024-04-01")
    totals = counter(office(times) + noise(len(times)), times.date)
    rbfcast.fit(pd.Series(totals, times)[:-48], horizon=48).save(tmp_path / "model")
    model = rbfcast.load(tmp_path / "model")
    np.testing.assert_allclose(model.predict().forecast, totals[-48:], rtol=0.03)
    assert [term["kind"] for term in model.networks[0]["variables"][0]["scaling"][:2]] == ["increments", "clock"]


def test_a_feed_that_has_kept_to_the_sun_crosses_the_next_change_with_no_alarm():
    times = hours("2024-03-01", "2024-04-20", "Africa/Casablanca")  # whose clocks change around Ramadan
    warmth = pd.Series(20 + 8 * np.sin(np.pi * np.arange(len(times)) / 12) + 0.3 * noise(len(times)), times)
    model = rbfcast.fit(warmth[:960], horizon=24).update(warmth[960:])
    assert times[960].utcoffset() != times[-1].utcoffset()
    assert model.anomalies(960)["anomalies"] == []


def test_a_counter_that_has_restarted_off_the_calendar_goes_on_rising():
    rates = 20 + 10 * np.sin(2 * np.pi * np.arange(1545) / 1440 + 17)
    totals = np.cumsum(np.random.default_rng(1).poisson(rates)).astype(float)
    for restart in 750, 1525:
        totals[restart:] -= totals[restart]
    model = rbfcast.fit(pd.Series(totals, pd.date_range("2026", periods=len(totals), freq="min")))
    np.testing.assert_allclose(model.predict(3).forecast, totals[-1] + rates[-1] * np.arange(1, 4), atol=5)
