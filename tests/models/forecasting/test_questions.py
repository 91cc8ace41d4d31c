"""Means, quantiles, totals, groups, crossings and components, on series whose right answers are known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm, poisson

import rbfcast
from harness import ROOT
from rbfcast.forecasting.questions import answers
from samples import noise

KEYS = ["store", "item"]
WIDTH = 2 * norm.ppf(0.9)  # of an 80% interval, in deviations


def table_of(values, step="D", start="2021-01-04", **columns):
    count, length = values.shape
    keys = {"store": [f"t{k % 3}" for k in range(count)], "item": [f"i{k // 3}" for k in range(count)]}
    table = {name: np.repeat(column, length) for name, column in keys.items()}
    table["ds"] = np.tile(pd.date_range(start, periods=length, freq=step), count)
    return pd.DataFrame(table | {name: np.ravel(column) for name, column in {"y": values, **columns}.items()})


@cache
def stores(shared):
    """Eighteen series of unit noise, with a shock of the size `shared` for each store."""
    random = np.random.default_rng(0)
    values = 100 + random.normal(size=(18, 120)) + shared * np.tile(random.normal(size=(3, 120)), (6, 1))
    return rbfcast.fit(table_of(values), id_column=KEYS, horizon=4)


@cache
def weekly():
    values = np.resize([100.0, 110, 120, 130, 150, 70, 50], 140) + 2 * noise(140)
    return rbfcast.fit(values, timestamps=pd.date_range("2024-01-01", periods=140), horizon=14)


def stacked(forecast):
    return np.array([item.forecast for item in forecast.items.values()])


def width(forecast):
    return np.mean([item.intervals[0].upper - item.intervals[0].lower for item in forecast.items.values()])


def codes(forecast):
    return {warning.code for warning in forecast.warnings}


@pytest.mark.parametrize("shared", [0, 1])
def test_groups_add_up_and_share_only_the_errors_that_their_series_do(shared):
    panel = stores(shared)
    each = stacked(panel.predict(point="mean"))
    groups, whole = panel.predict(level=80, by="store"), panel.predict(level=80, by="all", total=4)
    np.testing.assert_allclose(stacked(groups), each.reshape(6, 3, 4).sum(axis=0))
    np.testing.assert_allclose(whole["all"].forecast, [each.sum()])
    assert (groups.keys_of("t1"), whole.keys_of("all"), whole.horizon) == ({"store": "t1"}, {}, 1)
    variance = 6 + 36 * shared**2
    assert width(groups) == pytest.approx(WIDTH * variance**0.5, rel=0.25)
    assert width(whole) == pytest.approx(WIDTH * (12 * variance) ** 0.5, rel=0.3)
    assert width(panel.predict(level=80, by="item")) == pytest.approx(WIDTH * (3 + 3 * shared**2) ** 0.5, rel=0.2)


def test_answers_do_not_depend_on_the_blocks_or_on_other_series(monkeypatch):
    asked = {"level": 80, "by": ["store", "all"], "total": 2, "above": 1200, "explain": True, "paths": 3}
    expected = stores(1).predict(**asked)
    assert list(expected) == ["t0", "t1", "t2", "all"]
    monkeypatch.setattr(answers, "_BLOCK_VALUES", 16)
    pd.testing.assert_frame_equal(stores(1).predict(**asked).to_frame(), expected.to_frame())
    among, alone = (stores(1).predict(total=4, quantile=0.9, id=ids)["t1/i2"] for ids in (None, "t1/i2"))
    np.testing.assert_allclose(among.quantiles[0].values, alone.quantiles[0].values)


def test_a_quantile_is_the_bound_of_its_interval():
    for forecast in (weekly().predict(level=80, quantile=0.9), stores(0).predict(level=80, quantile=0.9)["t0/i0"]):
        np.testing.assert_allclose(forecast.quantiles[0].values, forecast.intervals[0].upper)


def test_a_slow_movers_year_is_in_whole_units():
    table = table_of(np.random.default_rng(0).poisson(0.15, (60, 48)), "MS")
    forecast = rbfcast.fit(table, id_column=KEYS, horizon=12).predict(total=12, quantile=0.95)
    stock = np.array([item.quantiles[0].values[0] for item in forecast.items.values()])
    assert not (stock % 1).any()
    assert np.median(stock) in (4, 5)
    assert poisson.cdf(stock, 1.8).mean() > 0.92


def test_the_chance_of_crossing_and_its_first_time():
    forecast = weekly().predict(above=140)
    np.testing.assert_allclose(forecast.crossing.chance, np.arange(14) >= 4, atol=0.03)
    assert (forecast.crossing.threshold, forecast.crossing.first) == (140, forecast.timestamps[4])
    assert weekly().predict(below=0).crossing.first is None
    assert weekly().predict(above=200, below=60).crossing.first == forecast.timestamps[6]
    chances = [item.crossing.chance for item in stores(0).predict(above=101).items.values()]
    np.testing.assert_allclose(np.mean(chances, axis=0), 1 - norm.cdf(1) ** np.arange(1, 5), atol=0.07)


def test_totals_of_a_single_series():
    weeks = weekly().predict(16, level=80, total=7, explain=True)
    assert (weeks.timestamps, codes(weeks)) == (["2024-05-20", "2024-05-27"], {"partial_total"})
    np.testing.assert_allclose(weeks.forecast, 730, rtol=0.01)
    np.testing.assert_allclose(weeks.components["weekly season"], 0, atol=1)
    np.testing.assert_allclose(weeks.intervals[0].upper - weeks.intervals[0].lower, WIDTH * 2 * 7**0.5, rtol=0.6)


def test_calendar_totals_sum_whole_periods_and_say_what_is_left_out():
    days = weekly().predict(80, point="mean").forecast  # from 20 May
    months = weekly().predict(80, level=80, total="month")
    assert months.timestamps == ["2024-06-01", "2024-07-01"]
    np.testing.assert_allclose(months.forecast, [days[12:42].sum(), days[42:73].sum()])
    assert ((months.intervals[0].lower < months.forecast) & (months.forecast < months.intervals[0].upper)).all()
    assert "the first 12 steps and the last 7 steps of the horizon" in months.warnings[-1].message
    assert weekly().predict(level=80, total="week").to_dict() == weekly().predict(level=80, total=7).to_dict()
    assert weekly().predict(total="quarter").timestamps == ["2024-07-01"]  # The default horizon grows to hold one.
    with pytest.raises(rbfcast.InputError, match="horizon is 41, which holds no whole month; give at least 42"):
        weekly().predict(41, total="month")


@pytest.mark.parametrize(
    ("step", "total", "horizon", "first", "sizes"),
    [
        (pd.offsets.CustomBusinessDay(weekmask="1111110"), "week", 16, "2021-03-15", [6, 6]),
        ("B", "month", 50, "2021-04-01", [22, 21]),
        ("h", "week", 300, "2021-01-11T00:00:00", [168]),
        ("W-SAT", "week", 2, "2022-03-05", [1, 1]),
        ("ME", "quarter", 7, "2026-01-31", [3, 3]),
        ("QS", "year", 8, "2037-01-01", [4]),
    ],
)
def test_calendar_totals_follow_the_open_days_and_line_up_a_panels_series(step, total, horizon, first, sizes):
    table = table_of(np.ones((2, 60)), step)[:-2]  # The second series ends sooner.
    for forecast in rbfcast.fit(table, id_column=KEYS).predict(horizon, total=total).items.values():
        assert (forecast.timestamps[0], forecast.forecast.round(3).tolist()) == (first, sizes)


def test_calendar_totals_need_dates_and_steps_that_make_them_up():
    table = table_of(np.ones((2, 20)), "W")
    with pytest.raises(rbfcast.InputError, match=r"a step of the series \(week\) can lie in two months"):
        rbfcast.fit(table, id_column=KEYS).predict(total="month")
    with pytest.raises(rbfcast.InputError, match="has no dates"):
        rbfcast.fit(table.drop(columns="ds"), id_column=KEYS).predict(total="week")
    with pytest.raises(rbfcast.InputError, match="or week, month, quarter or year"):
        weekly().predict(total="day")


def test_a_steady_cycle_is_called_accurate():
    summary = dict(weekly().summary())
    assert "repeats every week" in summary["Chose"]
    assert summary["Trust"].startswith("Accurate: off by 1.")
    assert weekly().predict().scenes()[0].trusted is None
    assert "of the actual values" in dict(stores(0).summary())["Backtest"]


def test_components_name_the_season_the_input_and_the_event(tmp_path):
    random = np.random.default_rng(0)
    days = pd.date_range("2020-12-01", "2023-12-31")
    offer = (random.random((3, len(days))) < 0.1) * 1
    offer[:, -14:] = np.arange(14) == 2
    week, christmas = np.where(days.day_of_week == 5, 35, 0), (days.month == 12) & (days.day == 25)
    values = 100 + week + 40 * offer - 60 * christmas + random.normal(size=offer.shape)
    values[:, -14:] = np.nan
    table = table_of(values, start=days[0], offer=offer)
    new = table[table.store == "t0"].tail(14).assign(item="new")
    alone = rbfcast.fit(table[table.store == "t0"].drop(columns=KEYS), inputs="offer", horizon=14)
    panel = rbfcast.fit(pd.concat([table, new]), id_column=KEYS, inputs="offer", horizon=14)
    panel.save(tmp_path / "panel.joblib")
    each = rbfcast.load(tmp_path / "panel.joblib").predict(explain=True)
    assert "new_item" in codes(each["t0/new"])
    cases = [alone.predict(explain=True), each["t1/i0"], each["t0/new"]]
    for forecast, size in [*((case, 1) for case in cases), (panel.predict(by="all", explain=True)["all"], 4)]:
        parts = {name: values / size for name, values in forecast.components.items()}
        np.testing.assert_allclose(sum(forecast.components.values()), forecast.forecast)
        np.testing.assert_allclose(parts["offer"], 40 * offer[0, -14:], atol=6)
        np.testing.assert_allclose(parts["weekly season"], week[-14:] - 5, atol=4)
        np.testing.assert_allclose(parts["25 Dec"], -60 * christmas[-14:], atol=10)


def test_a_group_begins_after_its_latest_series_and_names_those_that_it_lacks():
    table = table_of(np.arange(30.0) + np.zeros((3, 1))).drop(index=[28, 29])
    table.loc[table.store == "t2", "y"] = np.nan
    forecast = rbfcast.fit(table, id_column=KEYS).predict(2, by="all")
    assert (forecast["all"].timestamps[0], list(forecast.failed)) == ("2021-02-03", ["t2/i0"])
    np.testing.assert_allclose(forecast["all"].forecast, [60, 62], rtol=0.02)
    assert "incomplete_group" in codes(forecast["all"])


def test_a_sum_reaches_as_far_as_the_plans_do_after_one_series_has_moved_on():
    panel = rbfcast.fit(ROOT / "examples/shops.csv", inputs="offer")
    later = panel.update({"unique_id": "shop 1", "ds": "2022-01", "y": 450, "offer": 0}).predict(by="all")
    assert (later.horizon, later["all"].timestamps[0], later.failed) == (5, "2022-02-01", {})


def test_with_one_id_column_new_items_borrow_from_the_whole_panel():
    table = {"unique_id": [*np.repeat(list("abcdef"), 20), "short"], "y": [*(50 + noise(120)), 48]}
    forecast = rbfcast.fit(table).predict(2, future={"unique_id": ["un/seen"]}, quantile=0.5)
    for name in ("short", "un/seen"):
        assert codes(forecast[name]) == {"new_item"}
        np.testing.assert_allclose(forecast[name].quantiles[0].values, 50, rtol=0.1)


@pytest.mark.parametrize(
    "asked",
    [
        {"point": "mode"},
        {"quantile": 95},
        {"quantile": np.linspace(0.1, 0.9, 101)},
        {"total": 0},
        {"total": 5, "horizon": 4},
        {"above": np.nan},
        {"above": 1, "below": 2},
        {"by": "brand"},
        {"explain": "yes"},
        {"total": 2, "horizon": 10_001},
        {"explain": True, "horizon": 100_000},
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(asked):
    with pytest.raises(rbfcast.InputError):
        stores(0).predict(**asked)
