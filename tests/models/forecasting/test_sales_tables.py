"""Tables as planners export them: rows left out, several id columns, new items, and their backtests."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.errors import InputError
from rbfcast.core.keys import joined_id, split_id
from rbfcast.core.options import Limits, parse_options
from rbfcast.reading.long_form import read_series_or_panel

KEYS = ["store", "item"]
DAYS = pd.date_range("2021-01-04", periods=150)
RATES = np.array([5, 0.2, 0.4, 0.8, 1.5, 3])


def read(table, limits=None, compare=None, **options):
    return read_series_or_panel(table, None, parse_options(options)[1], limits or Limits(), None, compare)


def codes(forecast):
    return [warning.code for warning in forecast.warnings]


def long(values, times=DAYS):
    tables = [pd.DataFrame({"unique_id": f"s{n}", "ds": times[: len(row)], "y": row}) for n, row in enumerate(values)]
    return pd.concat(tables, ignore_index=True)


@cache
def sold():
    """The first item dies after 90 days."""
    counts = np.random.default_rng(0).poisson(RATES[:, None], (6, 150))
    counts[0, 90:] = 0
    return long(counts).query("y > 0")


@cache
def sales_panel():
    return rbfcast.fit(sold(), horizon=7)


@cache
def weekly():
    """Stores and items each have a size. An offer adds 80%, and price has an elasticity of -1.5."""
    random, weeks = np.random.default_rng(1), pd.date_range("2021-01-04", periods=44, freq="7D")
    tables = []
    for store, store_size in {"north": 1, "a/b": 2, "south": 4}.items():
        for item, item_size in {"tea": 100, "rice": 300, "salt": 30, "oil": 900}.items():
            offer, price = (random.random(44) < 0.2) * 1, np.exp(random.normal(0, 0.15, 44))
            truth = store_size * item_size * 1.8**offer * price**-1.5
            columns = {"y": truth * np.exp(random.normal(0, 0.04, 44)), "offer": offer, "price": price}
            tables.append(pd.DataFrame({"store": store, "item": item, "ds": weeks, **columns}))
    return pd.concat(tables, ignore_index=True)


@cache
def keyed_panel():
    """South has never sold oil, and north has sold salt for two weeks."""
    table = weekly().query("ds < '2021-10-11' and not (store == 'south' and item == 'oil')")
    table = table.query("not (store == 'north' and item == 'salt' and ds < '2021-09-27')")
    return rbfcast.fit(table, id_column=KEYS, inputs=["offer", "price"], horizon=4)


def test_absent_rows_of_sales_are_zeros_up_to_the_tables_end():
    panel = sales_panel()
    assert "absent_as_zero" in [repair["code"] for repair in panel.input["repairs"]]
    assert panel.report["seasons"] == []
    for forecast in (panel.predict(), panel.predict(series=sold())):
        assert {item.timestamps[0] for item in forecast.items.values()} == {"2021-06-03"}
        daily = np.array([item.forecast.mean() for item in forecast.items.values()])
        assert daily[0] < 0.3
        assert daily[1:].sum() == pytest.approx(RATES[1:].sum(), rel=0.2)


@pytest.mark.parametrize("rate", [0.4, 1])
def test_the_days_of_a_promotion_that_have_no_row_stay_promoted(rate):
    random = np.random.default_rng(0)
    offer = (random.random(600) < 0.15).repeat(7) * 1
    table = pd.DataFrame({"ds": pd.date_range("2010", periods=len(offer)), "offer": offer})
    table["y"] = random.poisson(rate * (1 + 0.6 * offer))
    sales, promoted = read(table[table.y > 0], inputs="offer", absent="zero").values.T
    assert sales[promoted == 1].mean() / sales[promoted == 0].mean() == pytest.approx(1.6, abs=0.25)


def test_later_observations_bring_zeros_that_can_be_taken_back_and_are_kept_by_a_refit():
    later = sales_panel().update({"unique_id": "s5", "ds": "2021-06-06", "y": 2})
    assert later.index.member("s5").series.values[-4:, 0].tolist() == [0, 0, 0, 2]
    assert {item.timestamps[0] for item in later.predict().items.values()} == {"2021-06-07"}
    assert {item["end"] for item in later.refit().items()} == {"2021-06-06"}
    assert later.update({"unique_id": "s4", "ds": "2021-06-06", "y": 1}).last_update["corrected"] == 0
    assert later.take_back(id="s5").predict()["s1"].timestamps[0] == "2021-06-03"


def test_a_lone_series_of_sales_has_its_zeros_too():
    rows = sold().query("unique_id == 's3'")[["ds", "y"]]
    series = read(rows)
    assert series.observed.all() and series.values.sum() == rows.y.sum()
    model = rbfcast.fit(rows, method="kmeans", dimension=2, delay=1, centers=3, width_scale=1, refine=False)
    assert model.read_history(rows).values.tolist() == series.values.tolist()
    later = model.update([2], [rows.ds.max() + pd.Timedelta(days=3)])
    assert later.fitted.latest.values[-3:, 0].tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2015-01-01", periods=150, freq="MS"),
        pd.date_range("2015-01-31", periods=150, freq="ME"),
        pd.date_range("2021-01-04", periods=150, freq="7D"),
        pd.bdate_range("2021-01-04", periods=150),
        pd.date_range("2021-03-01", periods=150, tz="Europe/Berlin"),
        pd.date_range("2021-03-26", periods=150, freq="h", tz="Europe/Berlin"),
        np.arange(1, 151),
    ],
)
def test_an_export_reads_as_the_table_with_its_zeros_whatever_the_step(times):
    counts = np.random.default_rng(2).poisson(0.3, (3, 150))
    counts[:, 0] = counts[0, -1] = 1
    whole = long(counts, times)
    export, expected = read(whole.query("y > 0")), read(whole)
    for number in range(3):
        assert export.series(number).values[:, 0].tolist() == counts[number].tolist()
        assert export.series(number).timestamps() == expected.series(number).timestamps()


def test_weekly_sums_of_an_export_take_absent_days_for_zero():
    table = read(sold(), frequency="W", aggregate="sum")
    assert table.series(0).values[-5:].sum() == 0
    assert table.series(5).values.sum() == sold().query("unique_id == 's5' and ds <= '2021-05-30'").y.sum()


@pytest.mark.parametrize(
    "values",
    [20 + np.random.default_rng(0).normal(size=150), 1.05 + np.sin(np.arange(150) / 9)],
    ids=["high", "smooth"],
)
def test_a_measurement_with_missing_rows_keeps_its_gaps(values):
    table = pd.DataFrame({"ds": DAYS, "y": values})[np.random.default_rng(1).random(150) > 0.2]
    assert read(table).values.min() > 0
    assert read(table, absent="zero").values.min() == 0


def test_zeros_need_times_and_count_toward_the_limit():
    with pytest.raises(InputError, match="absent=zero goes by the rows' times"):
        read([1, 2, 3], absent="zero")
    with pytest.raises(InputError, match="with a 0 for each step that has no row"):
        read(sold(), Limits(points=len(sold())))


def test_ids_with_slashes_do_not_collide():
    keys = [("a/b", "c"), ("a", "b/c"), ("a\\", "b/c"), ("a\\/b", "c")]
    assert [split_id(joined_id(pair)) for pair in keys] == keys
    assert keyed_panel().items("b/tea")[0]["keys"] == {"store": "a/b", "item": "tea"}
    with pytest.raises(InputError, match="the limit is 8"):
        read(weekly(), id_column=list("abcdefghi"))


def test_an_item_that_has_only_a_plan_is_not_offered_its_own_id():
    past = pd.DataFrame({"unique_id": np.repeat(["tea", "oil"], 20), "y": 9.0 + np.arange(40) % 3, "offer": 0})
    past.loc[::4, "offer"] = 1
    plan = pd.DataFrame({"unique_id": ["salt", "teas"], "y": np.nan, "offer": 0})
    forecast = rbfcast.fit(pd.concat([past, plan]), inputs="offer").predict(1, id=["salt", "teas"])
    assert forecast["salt"].warnings[0].message.endswith("from the other series.")
    assert forecast["teas"].warnings[0].message.endswith("did you mean 'tea'?")


def test_new_items_borrow_their_level_and_effects():
    ahead = weekly().query("ds >= '2021-10-11'")
    forecast = keyed_panel().predict(future=ahead, level=95, paths=3)
    for store, item in (("south", "oil"), ("north", "salt")):
        new, truth = forecast[f"{store}/{item}"], ahead[(ahead.store == store) & (ahead.item == item)].y
        assert codes(new) == ["new_item"] and new.timestamps[0] == "2021-10-11"
        np.testing.assert_allclose(new.forecast, truth, rtol=0.3)
        assert (new.intervals[0].lower < truth).all() and (truth < new.intervals[0].upper).all()
    assert forecast.to_dict()["items"][-1]["keys"] == {"store": "south", "item": "oil"}
    with pytest.raises(InputError, match="there is no series 'west/milk'"):
        keyed_panel().predict(future=ahead[:4].assign(store="west", item="milk"))


def test_the_wape_of_series_with_their_own_networks_is_over_their_volume():
    random = np.random.default_rng(0)
    values = np.append(random.normal(1000, 10, 60), random.uniform(1, 3, 60))
    table = {"unique_id": ["large"] * 60 + ["small"] * 60, "y": values}
    panel = rbfcast.fit(table, method="kmeans", dimension=2, delay=1, centers=3, refine=False)
    large, small = (panel.own_model(name).report["backtest"]["wape"] for name in ("large", "small"))
    assert panel.report["backtest"]["wape"] == pytest.approx((1000 * large + 2 * small) / 1002, rel=0.02)


@pytest.mark.parametrize("inputs", [["store", "item"], ["store", "offer"]])
def test_ids_that_are_named_as_inputs_are_refused_and_not_added_up(inputs):
    table = weekly()[[*KEYS, "ds", "y", "offer"]]
    with pytest.raises(InputError, match="takes them all with id_column=1,2"):
        rbfcast.fit(table, column="y", inputs=inputs)


@pytest.mark.parametrize("inputs", [["offer"], ["offer", *KEYS]])
def test_an_offer_that_stands_before_the_ids_is_not_named_as_one(inputs):
    table = weekly()[["ds", "offer", *KEYS, "y"]]
    with pytest.raises(InputError, match="takes them all with id_column=3,4;"):
        rbfcast.fit(table, column="y", inputs=inputs)


def test_held_inputs_are_named_where_the_plan_ends_too_soon():
    for forecast in keyed_panel().predict(20, hold_inputs=True).items.values():
        assert "Kept 'offer' and 'price'" in {note.code: note.message for note in forecast.warnings}["inputs_held"]


def test_the_report_has_the_lift_and_the_elasticity():
    offer, price = keyed_panel().report["panel"]["effects"]
    assert (offer["kind"], offer["value"]) == ("lift", pytest.approx(0.8, abs=0.1))
    assert (price["kind"], price["value"]) == ("elasticity", pytest.approx(-1.5, abs=0.2))


def test_a_backtest_equals_separate_fits_and_scores_each_group_and_your_forecast():
    table, options = weekly(), {"id_column": KEYS, "inputs": ["offer", "price"], "horizon": 3}
    result = rbfcast.backtest(table.assign(mine=1.1 * table.y), windows=2, level=80, compare="mine", **options)
    rows = result.to_frame()
    for cutoff, window in rows.groupby("cutoff"):
        panel = rbfcast.fit(table[table.ds <= cutoff], **options)
        expected = panel.predict(3, 80, future=table[table.ds > cutoff]).to_frame()
        np.testing.assert_allclose(window[["forecast", "upper_80"]], expected[["forecast", "upper_80"]], rtol=1e-6)
    tea = rows[rows.id.str.endswith("/tea")]
    scores = result.scores("item").loc["tea"]
    assert scores.wape == pytest.approx((tea.forecast - tea.y).abs().sum() / tea.y.sum())
    assert scores.bias == pytest.approx(tea.forecast.sum() / tea.y.sum() - 1)
    assert result.scores("series").compare_bias.tolist() == pytest.approx([0.1] * 12)


def test_your_forecast_of_one_series_is_scored_where_it_is_given_and_is_summed_as_the_values_are():
    table = pd.DataFrame({"y": [4.0] * 30, "mine": [None] * 29 + [3]})
    compared = rbfcast.backtest(table, horizon=2, windows=1, compare="mine").to_dict()["overall"]["compare"]
    assert compared == {"count": 1, "mae": 1, "wape": 0.25, "bias": -0.25, "model_wape": pytest.approx(0)}
    daily = pd.DataFrame({"ds": DAYS[:21], "y": 1, "mine": [None] + [2] * 20})
    np.testing.assert_equal(read(daily, compare="mine", frequency="W", aggregate="sum").compared, [np.nan, 14, 14])


def test_pooled_series_are_warned_of_their_own_history():
    values = 50 + np.random.default_rng(3).normal(size=(5, 100))
    values[4, 48:60] = 50 + 3 * np.arange(12) ** 2 * (-1) ** np.arange(12) / 20
    panel = rbfcast.fit(long([*values[:3, :60], values[3, :40], values[4, :60]]), horizon=4)
    forecast = panel.predict(level=80)
    assert [name for name, item in forecast.items.items() if "ended_early" in codes(item)] == ["s3"]
    values[0, 60:] = values[0, 59]
    values[1, 60:] = 50 + 8 * (values[1, 60:] - 50)
    values[2, 60:] += 30
    expected = {"s0": "history_stuck", "s1": "history_unlike_training", "s2": "history_outside_training"}
    table = long(values[:4])
    for later in (panel.predict(level=80, series=table), panel.update(table[table.ds >= DAYS[60]]).predict(level=80)):
        assert all(code in codes(later[name]) for name, code in expected.items())
        assert not set(expected.values()) & set(codes(later["s3"]))


def test_a_pooled_series_that_naive_forecasts_better_is_warned():
    values = 50 + np.random.default_rng(4).normal(size=(8, 60))
    values[0, 48:] = 60 + values[0, 48:] / 1000
    values[0, 47] = 60
    forecast = rbfcast.fit(long(values), horizon=4).predict()
    assert [name for name, item in forecast.items.items() if "worse_than_naive" in codes(item)] == ["s0"]


def test_a_pooled_counter_has_the_interval_of_one_increment_and_paths_that_rise():
    increments = pd.DataFrame(np.random.default_rng(5).normal(10, 1, (130, 4)), DAYS[:130])
    totals = increments.groupby(increments.index.month).cumsum().to_numpy().T
    forecast = rbfcast.fit(long(totals), horizon=7).predict(level=80, paths=20)["s0"]
    widths = forecast.intervals[0].upper - forecast.intervals[0].lower
    assert widths[0] == pytest.approx(2.56, rel=0.35) and widths[-1] > 2 * widths[0]
    assert (np.diff(forecast.paths) >= 0).all()


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("t,y", "{0},"),
        ("year,sales", "20{0:02},"),
        ("t", "{0}"),
        ("unique_id,ds,y", "{1},{0},"),
        ("t,price,y", "{0},{2},"),
    ],
)
def test_a_table_without_its_values_is_refused(header, row):
    lines = [header, *(row.format(n, "ab"[n // 15], n * n % 7) for n in range(30))]
    with pytest.raises(InputError, match=r"is empty|no column of values"):
        read("\n".join(lines).encode())
