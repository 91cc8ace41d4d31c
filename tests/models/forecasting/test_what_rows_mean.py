"""Repeated dates, blank flags and absent rows mean what a planner means by them, in fits, plans and backtests."""

import io
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rbfcast
from rbfcast import InputError
from rbfcast.core.options import Limits, parse_options
from rbfcast.reading.long_form import read_series_or_panel
from samples import QUICK, noise

DAYS = pd.date_range("2024-01-01", periods=150)
PROMO = (np.random.default_rng(0).random(150) < 0.2) * 1.0
PROMOTED = pd.DataFrame({"date": DAYS, "y": 70 + 35 * PROMO + noise(150), "promo": PROMO})


def read(table, compare=None, **options):
    return read_series_or_panel(table, None, parse_options(options)[1], Limits(), None, compare)


def export(rate=0.5, seed=1):
    return pd.DataFrame({"date": DAYS, "y": np.random.default_rng(seed).poisson(rate, 150)}).query("y > 0")


def two_of(table):
    return pd.concat([table.assign(unique_id="a"), table.assign(unique_id="b")], ignore_index=True)


@pytest.mark.parametrize("every", [1, 3, 15])
@pytest.mark.parametrize("table", [export(1.5), export(40).rename(columns={"y": "Units sold"})], ids=["slow", "named"])
def test_transactions_add_up(table, every):
    name = table.columns[1]
    more = table[::every].sample(frac=1.5, replace=True, random_state=0)
    rows = pd.concat([table, more.assign(**{name: 1 + np.arange(len(more)) % 4})])
    expected = rows.groupby("date")[name].sum().asfreq("D", fill_value=0).tolist()
    assert read(rows).values[:, 0].tolist() == expected
    assert read(two_of(rows)).series(1).values[:, 0].tolist() == expected


def test_duplicated_rows_and_repeated_readings_are_averaged():
    sales = export(1.5)
    np.testing.assert_equal(read(pd.concat([sales, sales[40:46]])).values, read(sales).values)
    sensor = pd.DataFrame({"date": DAYS, "y": 20 + noise(150)})
    series = read(pd.concat([sensor, sensor[::30].assign(y=sensor.y + 1)]))
    np.testing.assert_allclose(series.values[::30, 0], sensor.y[::30] + 0.5)


def test_repeats_that_may_or_may_not_add_up_are_refused_until_that_is_said():
    sales = export(40).rename(columns={"y": "sales"})
    counts = pd.DataFrame({"date": DAYS, "y": np.random.default_rng(1).poisson(2, 150)})
    revised = pd.concat([sales, sales[40:46].assign(sales=sales.sales + 1)])
    for table in (revised, pd.concat([counts, counts[::30].assign(y=9)])):
        with pytest.raises(InputError, match=r"repeat a time.*aggregate=sum"):
            read(table)
        assert read(table, frequency="D", aggregate="sum").values.sum() == table.iloc[:, 1].sum()


@pytest.mark.parametrize("written", [0, 0.1, 0.5, 0.95])
def test_a_blank_flag_in_a_history_is_0(written):
    is_written = (PROMO > 0) | (np.arange(150) >= 150 * (1 - written))
    table = PROMOTED.assign(promo=PROMOTED.promo.where(is_written))
    for series in (read(table, inputs="promo"), read(two_of(table), inputs="promo").series(0)):
        assert (series.values[:, 1].tolist(), series.observed.all()) == (PROMO.tolist(), True)


def test_a_blank_discount_is_0():
    discounts = PROMO * np.resize([10, 25], 150)
    table = PROMOTED.assign(promo=np.where(PROMO, discounts, np.nan))
    assert read(table, inputs="promo").values[:, 1].tolist() == discounts.tolist()


def test_lost_readings_of_a_switch_and_of_a_price_stay_gaps():
    for values in (np.arange(150) // 25 % 2, 3 + PROMO):
        series = read(PROMOTED.assign(promo=np.where(np.arange(150) % 20 == 10, np.nan, values)), inputs="promo")
        assert (~series.observed[:, 1]).sum() == 7


@pytest.mark.parametrize("none", [0, None])
def test_a_blank_flag_in_a_plan_is_0(none):
    model = rbfcast.fit(PROMOTED.assign(promo=[1 if on else none for on in PROMO]), inputs="promo", **QUICK)
    expected = model.predict(future={"promo": [1, 0, 1, 0]}).forecast.tolist()
    assert model.predict(future={"promo": [1, None, 1, None]}).forecast.tolist() == expected
    days = pd.date_range("2024-05-30", periods=4)
    assert model.predict(future=pd.DataFrame({"date": days[::2], "promo": 1})).forecast.tolist() == expected[:3]
    planned = pd.DataFrame({"date": days, "promo": [1, None, 1, None]})
    assert model.predict(series=pd.concat([PROMOTED, planned])).forecast.tolist() == pytest.approx(expected)


@cache
def skewed():
    values = np.exp(3 + 0.7 * np.random.default_rng(2).normal(size=(4, 150)))
    tables = [PROMOTED.assign(unique_id=f"s{number}", y=row * (1 + PROMO)) for number, row in enumerate(values)]
    return rbfcast.fit(pd.concat(tables), inputs="promo", horizon=7)


def plan(promo):
    days = pd.date_range("2024-05-30", periods=7)
    return pd.concat([pd.DataFrame({"unique_id": f"s{number}", "date": days, "promo": promo}) for number in range(4)])


def test_a_blank_flag_in_a_panels_plan_or_readings_is_0():
    blank, zero = plan([1, None, 1, None, None, 1, None]), plan([1, 0, 1, 0, 0, 1, 0])
    assert skewed().predict(future=blank).to_csv() == skewed().predict(future=zero).to_csv()
    fed = skewed().update(blank.assign(y=25.0)).index.gathered().members[0].series
    assert fed.values[-7:, 1].tolist() == [1, 0, 1, 0, 0, 1, 0]


def test_a_workbooks_totals_are_those_of_total_and_by():
    def sheet(forecast, name):
        return list(openpyxl.load_workbook(io.BytesIO(forecast.to_xlsx()))[name].values)

    future = plan(0)
    forecast = skewed().predict(future=future, level=80)
    everything = skewed().predict(future=future, by="all", total=7)["all"].forecast[0]
    assert everything > 1.1 * forecast.to_frame().forecast.sum()
    assert sheet(forecast, "totals")[1][2] == pytest.approx(everything)
    each = skewed().predict(future=future, total=7).to_frame().forecast.tolist()
    assert [row[1] for row in sheet(forecast, "by period")[1:]] == pytest.approx(each)
    lone = rbfcast.fit(np.exp(noise(150)), **QUICK)
    assert sheet(lone.predict(7), "totals")[1][2] == pytest.approx(lone.predict(7, total=7).forecast[0])


def test_a_panels_summary_has_the_effect_of_its_holidays():
    days = pd.date_range("2023-01-01", "2024-06-30")
    is_holiday = read(pd.DataFrame({"date": days, "y": noise(len(days))}), holidays="US").values[:, 1]
    values = 100 * (1 - 0.4 * is_holiday) + 3 * np.random.default_rng(0).normal(size=(3, len(days)))
    tables = [
        pd.DataFrame({"unique_id": number, "date": days[-420:], "y": row[-420:]}) for number, row in enumerate(values)
    ]
    (effect,) = rbfcast.fit(pd.concat(tables), holidays="US", horizon=7).report["panel"]["effects"]
    assert (effect["value"], effect["total"]) == pytest.approx((-0.4, -0.4), abs=0.05)


def test_a_steady_forecast_of_the_users_is_scored_on_absent_rows_too():
    table = export().assign(mine=1.2)
    result = rbfcast.backtest(table, compare="mine", horizon=20, windows=2, **QUICK)
    truth = result.to_frame().y
    scores = result.to_dict()["overall"]["compare"]
    assert (scores["count"], scores["wape"]) == (40, pytest.approx((truth - 1.2).abs().sum() / truth.sum()))
    with pytest.raises(InputError, match="compare has no forecast for"):
        read(table.assign(mine=1 + noise(len(table)) ** 2), compare="mine")


def later_changes():
    """Yield tables that are the same up to their last five rows, where the reader would guess otherwise."""
    values = 20 + 3 * np.sin(np.arange(150) / 3) + 0.1 * noise(150)
    values[[50, 100, 139]] = -99
    lower = np.append(values[:-2], [-90, 20])
    yield pd.DataFrame({"date": DAYS, "y": values}), pd.DataFrame({"date": DAYS, "y": lower})
    yield pd.DataFrame({"y": values}), pd.DataFrame({"y": lower})
    yield pd.DataFrame({"t": range(150), "y": values}), pd.DataFrame({"t": range(150), "y": lower})
    sales = export(2)
    yield sales, sales.assign(y=sales.y.mask(sales.date == sales.date.iloc[-2], 0))


@pytest.mark.parametrize(
    "tables", [*later_changes()], ids=["sentinel", "undated sentinel", "numbered sentinel", "absent"]
)
@pytest.mark.parametrize("is_panel", [False, True])
def test_no_value_after_a_cutoff_changes_how_those_before_it_are_read(tables, is_panel):
    options = {"horizon": 5, "windows": 2, "retrain": False, "outliers": "keep"}
    if is_panel:
        results = [rbfcast.backtest(two_of(table), **options) for table in tables]
    else:
        results = [rbfcast.backtest(table, **options, **QUICK) for table in tables]
    first, second = (result.to_frame() for result in results)
    assert first.forecast.tolist() == second.forecast.tolist()
    assert first.y.tolist() != second.y.tolist()
