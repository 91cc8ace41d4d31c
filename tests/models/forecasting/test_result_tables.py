"""Warnings and failures in CSV, frames and workbooks."""

import csv
import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest

import rbfcast
from rbfcast.core.notices import Notice
from rbfcast.forecasting.forecast import Forecast, Target
from rbfcast.forecasting.panels.forecast import PanelForecast
from samples import noise

DOUBT = Notice("set_aside", "It ignores 'x';=1+1.")
SHORT = Notice("series_too_short", "it has 1 value")
DAYS = ["2024-01-01", "2024-01-02"]
PANEL = PanelForecast(
    2,
    {"=1+1": Forecast(np.array([1.5, 2]), DAYS), "007": Forecast(np.array([3.0, 4]), DAYS, warnings=(DOUBT,))},
    {"#N/A": SHORT},
)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def sheets_of(data):
    workbook = openpyxl.load_workbook(io.BytesIO(data))
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} <= {"s", "n", "d"}
    return {sheet.title: list(sheet.values) for sheet in workbook}


def test_csv_adds_warnings_and_failures_after_its_columns():
    rows = rows_of(PANEL.to_csv())
    assert list(rows[0]) == ["id", "step", "timestamp", "forecast", "warnings", "failed"]
    assert [float(row["forecast"]) for row in rows] == [1.5, 2, 3, 4]
    assert [row["warnings"] for row in rows] == ["", "", "set_aside: It ignores 'x';'=1+1.", ""]
    assert rows[0]["failed"] == "Series '#N/A' has no forecast (series_too_short): it has 1 value"
    assert list(rows_of(PANEL["007"].to_csv())[0]) == ["step", "timestamp", "forecast", "warnings"]
    assert list(rows_of(PANEL["=1+1"].to_csv())[0]) == ["step", "timestamp", "forecast"]


@pytest.mark.parametrize("items", [{}, {"a": Forecast(np.ones(2))}])
def test_more_failures_than_rows_are_all_named(items):
    text = PanelForecast(2, items, dict.fromkeys("vwxyz", SHORT)).to_csv()
    assert len(rows_of(text)) == (2 if items else 1)
    assert all(f"Series '{name}' has no forecast" in text for name in "vwxyz")


def test_a_frame_has_them_in_its_attrs():
    frame = PANEL.to_frame()
    assert list(frame) == ["id", "step", "timestamp", "forecast"]
    assert frame.attrs["warnings"] == [{"id": "007", "code": DOUBT.code, "message": DOUBT.message}]
    assert frame.attrs["failed"] == [{"id": "#N/A", "code": SHORT.code, "message": SHORT.message}]
    assert PANEL["007"].to_frame().attrs["warnings"] == [{"code": DOUBT.code, "message": DOUBT.message}]


def test_a_workbook_has_numbers_dates_and_text():
    sheets = sheets_of(PANEL.to_xlsx())
    assert sheets["table"][:2] == [("id", "step", "timestamp", "forecast"), ("=1+1", 1, datetime(2024, 1, 1), 1.5)]
    assert sheets["warnings"] == [("id", "code", "message"), ("007", DOUBT.code, DOUBT.message)]
    assert sheets["failed"] == [("id", "code", "message"), ("#N/A", SHORT.code, SHORT.message)]


@pytest.mark.parametrize("time", ["2024-01-01T10:00+02:00", "1850-01-01", "2024-01-01T00:00:00.000001"])
def test_what_a_workbook_cannot_hold_is_kept_as_text(time):
    targets = (Target("a\x07", np.ones(1)), Target("b", np.ones(1)))
    sheets = sheets_of(Forecast(np.ones(1), [time], variables=targets).to_xlsx())
    assert sheets["table"] == [("step", "timestamp", "forecast_a ", "forecast_b"), (1, time, 1, 1)]
    assert sheets["by period"] == [("variable", "total", time), ("a ", 1, 1), ("b", 1, 1)]


def test_a_table_too_wide_for_a_workbook_is_refused():
    with pytest.raises(rbfcast.InputError, match="16,384 columns"):
        Forecast(np.ones(1), paths=np.ones((20_000, 1))).to_xlsx()


def test_a_backtest_has_each_cutoffs_warnings():
    found = rbfcast.backtest(noise(60), horizon=3, windows=2, method="kmeans", dimension=2, centers=4)
    expected = [
        (cutoff["cutoff"], *item.values()) for cutoff in found.to_dict()["cutoffs"] for item in cutoff["warnings"]
    ]
    assert [row["cutoff"] for row in rows_of(found.to_csv()) if row["warnings"]] == ["53", "56"]
    assert sheets_of(found.to_xlsx())["warnings"][1:] == expected
    assert expected[0][1] in rows_of(found.by_lead_csv())[0]["warnings"]


def test_key_columns_stay_text_and_have_their_totals():
    items = {"=a/x": Forecast(np.array([1.0, 2]), DAYS)}
    items["=a/y"] = Forecast(np.array([3.0, 4]), [DAYS[1], "2024-01-03"])
    panel = PanelForecast(2, items, {}, ("=store", "step"))
    assert panel.to_csv().splitlines()[:2] == [
        "id,'=store,key_step,step,timestamp,forecast",
        "'=a/x,'=a,x,1,2024-01-01,1.0",
    ]
    sheets = sheets_of(panel.to_xlsx())
    assert sheets["by period"][1] == ("=a/x", "=a", "x", 3, 1, 2, None)
    assert sheets["totals"][1:3] == [("all", None, 10, 1, 5, 4), ("=store", "=a", 10, 1, 5, 4)]
