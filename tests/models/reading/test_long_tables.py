"""Reading a table of many series."""

import io

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, parse_options
from rbfcast.core.series import Series
from rbfcast.forecasting.persistence.records import dump_record
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast.reading.reader import to_even_series
from rbfcast.reading.transport import as_file

DATES = pd.date_range("2021-03-01", periods=5, freq="MS")
VALUES = {"007": [1.5, 2, 4, 3, 9], "NA": [30, 10.25, 20, 50, 40], "#Total c": [7, 8, 7]}
TABLE = pd.concat(
    [pd.DataFrame({"unique_id": name, "ds": DATES[-len(own) :], "y": own}) for name, own in VALUES.items()],
    ignore_index=True,
)


def read(source, **options):
    return read_series_or_panel(source, None, parse_options(options)[1], Limits())


def test_series_with_the_same_times_are_each_read_as_if_alone():
    days, frames = pd.date_range("2024-12-20", periods=12), []
    orders = np.arange(12), np.arange(12)[::-1], np.delete(np.arange(12), 4), np.delete(np.arange(12), 10)
    for number in range(16):
        values = np.append(np.arange(9.0) + number, [np.nan] * 3)
        if number // 4 == 2:
            values[3] = -9999
        frame = pd.DataFrame({"unique_id": number, "ds": days, "y": values, "price": np.arange(12) / 7 + number})
        frames.append(frame.iloc[orders[number % 4]])
    table = read(pd.concat(frames), inputs="price", holidays="US")
    for number in range(16):
        alone = to_even_series(table.readings(number), parse_options({})[1], Limits(), table.calendar)
        assert dump_record(table.series(number)) == dump_record(alone)


def contents(table):
    return {name: table.series(number).values[:, 0].tolist() for number, name in enumerate(table.ids)}


def text(frame, **style):
    return frame.to_csv(index=False, **style).encode()


def workbook(frame):
    frame.to_excel(file := io.BytesIO(), index=False)
    return file.getvalue()


SHUFFLED = TABLE.sample(frac=1, random_state=0)
STEPS = SHUFFLED.ds.dt.month


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (TABLE, {}),
        (SHUFFLED, {}),
        (TABLE.set_index(["unique_id", "ds"]), {}),
        (TABLE.set_index(["unique_id", "ds"]).y, {}),
        (TABLE.assign(ds=TABLE.ds.astype(str)).to_dict("list"), {}),
        (as_file(SHUFFLED), {}),
        (workbook(TABLE), {}),
        (text(SHUFFLED), {}),
        (text(TABLE, sep=";", decimal=",", date_format="%d.%m.%Y"), {"date_order": "dmy"}),
        (text(TABLE.rename(columns={"unique_id": "Shop", "y": "Sales"})), {"id_column": "shop"}),
        (text(TABLE, header=False), {"id_column": 1}),
        (text(TABLE.drop(columns="ds")), {}),
        (text(SHUFFLED.assign(ds=STEPS)), {}),
        (text(SHUFFLED.assign(ds=STEPS + 1990)), {}),
        (text(SHUFFLED.assign(year=2021, month=STEPS).drop(columns="ds")), {}),
        (text(TABLE.assign(floor=TABLE.unique_id.str.len()).rename(columns={"y": "sales"})), {}),
        (TABLE.assign(ds=TABLE.ds.astype(str)).to_json(orient="records").encode(), {}),
    ],
    ids=lambda one: type(one).__name__,
)
def test_every_layout_gives_the_same_series(source, options):
    assert contents(read(source, **options)) == VALUES


def test_each_series_has_its_own_dates_and_step():
    daily = pd.DataFrame({"unique_id": "d", "ds": pd.date_range("2024-02-27", periods=4), "y": [1.0, 2, 3, 4]})
    table = read(pd.concat([TABLE, daily]))
    assert [table.series(number).timestamps()[-1] for number in (2, 3)] == ["2021-07-01", "2024-03-01"]


def test_an_id_is_the_same_however_it_is_spaced():
    panel = rbfcast.fit({"unique_id": ["shop 1", "b", "shop\u00a01", "b", " shop  1", "b"], "y": [1, 2, 3, 4, 5, 6]})
    assert [(item["id"], item["points"]) for item in panel.items()] == [("shop 1", 3), ("b", 3)]
    assert len(panel.predict(1, id="shop\u00a01")) == 1


def test_numbers_are_ids_as_people_write_them():
    assert read({"unique_id": [1, 1.0, 2.5, 2.5, 10**15, 10**15], "y": [1, 2, 3, 4, 5, 6]}).ids == (
        "1",
        "2.5",
        str(10**15),
    )


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (TABLE[:5], {}),
        (TABLE[:5].assign(unique_id=list("abcde")), {}),
        (TABLE[["unique_id", "y"]], {"id_column": "none"}),
    ],
)
def test_one_id_or_one_for_each_row_is_a_single_series(source, options):
    assert isinstance(read(source, **options), Series)


@pytest.mark.parametrize(
    ("good", "bad", "reason"),
    [(b"10.25", b"oops", "row 8 of column 3 .* holds 'oops'"), (b"NA,2021-04-01", b"NA,soon", "row 8 has no time")],
)
def test_a_bad_cell_spoils_only_its_series(good, bad, reason):
    table = read(text(TABLE).replace(good, bad))
    with pytest.raises(InputError, match=reason):
        table.series(1)
    assert contents(table.take(np.array([2, 0]))) == {name: VALUES[name] for name in ("007", "#Total c")}


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        (text(TABLE).replace(b"NA,2021-04-01", b",2021-04-01"), {}, "row 8 has a value and no id"),
        (TABLE, {"id_column": "shop"}, "id_column is 'shop'; the columns are"),
        (TABLE, {"column": "unique_id"}, "holds the ids"),
        (TABLE, {"frequency": "often"}, "frequency is 'often'"),
        (TABLE.assign(unique_id=TABLE.unique_id * 80), {}, "too long"),
        ({"unique_id": np.arange(100_001), "y": np.ones(100_001)}, {"id_column": 1}, "the limit is 100,000"),
        (TABLE[::3], {"id_column": 1}, "no series has 3 values"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_a_table_that_cannot_be_used_is_refused_with_its_cause(source, options, reason):
    with pytest.raises(InputError, match=reason):
        rbfcast.fit(source, **options)


def test_backtests_and_anomalies_keep_the_series_apart():
    ids = list(read(TABLE).ids)
    assert [item["id"] for item in rbfcast.anomalies(TABLE)["items"]] == ids
    assert rbfcast.backtest(TABLE, horizon=1, windows=1).to_frame().id.tolist() == ids[:2]  # The last is too short.


@pytest.mark.parametrize("sent", [lambda table: table, as_file, lambda table: table.to_dict("list")])
def test_ids_that_a_float_cannot_tell_apart_stay_apart(sent):
    table = pd.DataFrame({"unique_id": 2**60 + np.arange(6) // 3, "y": np.arange(6.0)})
    assert read(sent(table)).ids == (str(2**60), str(2**60 + 1))


def test_one_odd_series_does_not_decide_which_column_holds_the_values():
    table = TABLE.rename(columns={"y": "sales"}).assign(price=np.arange(13.0) % 4)
    with pytest.raises(InputError, match="could each be the values"):
        read(table.assign(sales=table.sales * (table.unique_id != "007")))
    assert read(text(table).replace(b"1.5", b"oops"), column="sales").faults.keys() == {"007"}


def test_an_input_of_ones_and_blanks_is_a_flag():
    table = read(text(TABLE.assign(offer=np.where(TABLE.y > 8, "1", ""))), inputs="offer")
    assert table.series(0).values[:, 1].tolist() == [0, 0, 0, 0, 1]
