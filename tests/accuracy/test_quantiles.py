"""What the direct network's forecasts and intervals must show, on data whose law is known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rbfcast
from rbfcast.learners import catalog
from rbfcast.learners.stochastic.sinusoids import Sinusoids
from samples import noise


def long_table(values, step="D", **columns):
    count, length = values.shape
    table = {"unique_id": np.arange(count).repeat(length), "y": values.ravel()}
    table["ds"] = np.tile(pd.date_range("2021-01-04", periods=length, freq=step), count)
    return pd.DataFrame(table | {name: column.ravel() for name, column in columns.items()})


def by_series(forecast, column="forecast"):
    return forecast.to_frame()[column].to_numpy().reshape(len(forecast), -1)


def test_intervals_stop_growing_where_series_are_steady_and_go_on_where_they_wander():
    shocks = noise((24, 400))
    values = np.vstack([lfilter([1], [1, -0.7], shocks[:12]), shocks[12:].cumsum(axis=1)]) + 50
    forecast = rbfcast.fit(long_table(values, "h"), horizon=24).predict(500, level=80)
    deviations = (by_series(forecast, "upper_80") - by_series(forecast, "lower_80")) / 2.563
    np.testing.assert_allclose(deviations[:12, [0, 23, 499]].mean(axis=0), [1, 1.4, 1.4], rtol=0.2)
    np.testing.assert_allclose(deviations[12:, [0, 23]].mean(axis=0), [1, np.sqrt(24)], rtol=0.25)
    assert deviations[12:, 499].mean() > 2 * deviations[12:, 23].mean()


def test_intervals_depend_on_the_hour_and_on_an_input():
    hours, busy = np.arange(1248) % 24, np.random.default_rng(0).integers(0, 2, 1248)
    values = 5 * np.sin(np.pi * hours / 12) + 3 * busy + (0.2 + 0.6 * (hours >= 12)) * (1 + busy) * noise(1248)
    model = rbfcast.fit({"y": values[:1200], "busy": busy[:1200]}, inputs="busy", horizon=48)
    (interval,) = model.predict(level=80, future={"busy": busy[1200:]}).intervals
    widths = pd.Series(interval.upper - interval.lower).groupby([hours[1200:] >= 12, busy[1200:]]).mean()
    assert widths[True, 0] > 1.8 * widths[False, 0]
    assert widths[True, 1] > 1.3 * widths[True, 0]


def test_a_panel_learns_the_dip_after_an_offer_and_an_elasticity():
    random = np.random.default_rng(3)
    offer, price = (random.random((16, 90)) < 0.2) * 1, np.exp(random.normal(0, 0.2, (16, 90)))
    truth = random.uniform(10, 900, (16, 1)) * 2.0**offer * 0.7 ** np.roll(offer, 1, axis=1) * price**-1.5
    sales = np.where(np.arange(90) < 82, truth * np.exp(0.05 * noise((16, 90))), np.nan)
    table = long_table(sales, "W-MON", offer=offer, price=price * random.uniform(1, 100, (16, 1)))
    assert np.abs(by_series(rbfcast.fit(table, inputs=["offer", "price"]).predict()) / truth[:, 82:] - 1).mean() < 0.03


def test_a_covariate_that_leads_helps_a_panel():
    upstream = lfilter([1], [1, -0.5], noise((10, 126)))
    values = 20 + np.roll(upstream, 6, axis=1) + 0.1 * noise((10, 126), 1)
    table = long_table(values[:, :120], upstream=upstream[:, :120])
    forecast = rbfcast.fit(table, covariates="upstream", horizon=6).predict()
    assert np.abs(by_series(forecast) - values[:, 120:]).mean() < 0.15  # 0.9 without it


def shops(count, days, seed=0):
    week = np.array([1, 0.9, 0.95, 1, 1.2, 1.5, 0.6])
    return 100 * week[np.arange(days) % 7] * np.exp(0.07 * noise((count, days), seed))


def test_rare_flags_in_a_long_panel_leave_its_regression_solvable():
    panel = rbfcast.fit(long_table(shops(22, 1078)), holidays="DE", horizon=14)
    assert np.abs(by_series(panel.predict(7)) / shops(22, 7, 1) - 1).mean() < 0.1


def test_intervals_allow_for_a_very_short_history_and_widen_after_rough_weeks():
    panel, later = rbfcast.fit(long_table(shops(30, 140)), horizon=14), shops(40, 154, 1)

    def bounds(history):
        forecast = panel.predict(14, level=80, series=long_table(history))
        return by_series(forecast, "lower_80"), by_series(forecast, "upper_80")

    lower, upper = bounds(later[:, :3])
    assert 0.7 < np.mean((lower <= later[:, 3:17]) & (later[:, 3:17] <= upper)) < 0.97
    calm = np.diff(bounds(later[:, :140]), axis=0).mean()
    later[:, 119:] *= np.exp(0.3 * noise((40, 35), 2))
    assert np.diff(bounds(later[:, :140]), axis=0).mean() > 1.7 * calm


def test_a_flag_that_shuts_the_other_shops_shuts_one_that_was_never_shut():
    is_open = (np.random.default_rng(0).random((12, 124)) > 0.06) * 1
    is_open[0], is_open[0, 121] = 1, 0
    sales = np.where(np.arange(124) < 120, shops(12, 124) * is_open, np.nan)
    forecast = by_series(rbfcast.fit(long_table(sales, open=is_open), inputs="open").predict())
    np.testing.assert_array_equal(forecast > 0, is_open[:, 120:])


@pytest.mark.parametrize("zero", [0, 273.15])
def test_a_series_that_has_seen_only_warm_days_borrows_the_effect_of_cold_ones(zero):
    warmth = 10 + 8 * noise((12, 204))
    warmth[0] = np.append(20 + noise(200, 1), [0, 5, 0, 20])
    truth = 100 + 5 * (15 - warmth).clip(0)
    load = np.where(np.arange(204) < 200, truth + 3 * noise((12, 204), 2), np.nan)
    forecast = rbfcast.fit(long_table(load, warmth=warmth + zero), inputs="warmth").predict()
    np.testing.assert_allclose(by_series(forecast), truth[:, 200:], rtol=0.15)


def test_a_panel_shares_a_peak_on_a_date():
    dates = pd.date_range("2021-01-04", periods=1170)
    truth = np.arange(10, 16)[:, None] * np.where((dates.month == 3) & (dates.day == 8), 3, 1)
    forecast = rbfcast.fit(long_table((truth * (1 + 0.1 * noise(truth.shape)))[:, :1150]), horizon=20).predict()
    np.testing.assert_allclose(by_series(forecast), truth[:, 1150:], rtol=0.2)


@pytest.mark.parametrize("count", [1, 150], ids=["alone", "pooled"])
def test_intermittent_demand_adds_up_and_its_paths_are_whole_with_its_mean(count):
    rates = np.geomspace(0.3, 0.05, count)[:, None]
    sold = np.random.default_rng(0).poisson(rates, (count, 60 if count > 1 else 600))
    forecast = rbfcast.fit(long_table(sold) if count > 1 else sold[0], horizon=12).predict(paths=300)
    items = list(forecast.items.values()) if count > 1 else [forecast]
    total, paths = sum(item.forecast.sum() for item in items), np.array([item.paths[1:] for item in items])
    assert total == pytest.approx(12 * rates.sum(), rel=0.15)
    assert (paths == paths.round()).all()
    assert paths.mean(axis=1).sum() == pytest.approx(total, rel=0.08)


def test_a_series_that_was_positive_is_followed_below_zero():
    level = np.concatenate([np.full(3000, 10.0), np.linspace(10, -5, 500), np.full(324, -5.0)])
    table = pd.DataFrame({"a": level + 0.3 * noise(3824), "b": 10 + noise(3824, 1)})
    model = rbfcast.fit(table[:3000], column=["a", "b"], horizon=200, minimum=-100)
    assert {network["method"] for network in model.report["networks"]} == {"direct"}
    np.testing.assert_allclose(model.predict(24, series=table[:3800]).forecast, -5, atol=1.5)


def test_a_family_that_joins_the_catalog_serves_pooled_series_where_it_helps(monkeypatch):
    family = SimpleNamespace(offers=lambda context: [Sinusoids.within(context)])
    monkeypatch.setattr(catalog, "FAMILIES", ("tones",))
    monkeypatch.setattr(catalog, "import_module", lambda _: family)
    periods = np.random.default_rng(0).uniform(9, 30, (12, 2, 1))
    truth = 10 + np.sin(2 * np.pi * np.arange(190) / periods).sum(axis=1)
    panel = rbfcast.fit(long_table((truth + 0.2 * noise(truth.shape))[:, :170]), horizon=20, season=[])
    assert panel.fitted.shared.global_models[0].offer == ("tones", 0)
    monkeypatch.setattr(catalog, "FAMILIES", ())
    alone = rbfcast.fit(long_table((truth + 0.2 * noise(truth.shape))[:, :170]), horizon=20, season=[])
    with_member, without = (np.abs(by_series(model.predict()) - truth[:, 170:]).mean() for model in (panel, alone))
    assert with_member < 0.8 * without
