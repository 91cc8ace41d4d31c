"""Exports and lists as planners type them, and what they hand over."""

import io
import unicodedata
from functools import cache

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.options import Limits, parse_options
from rbfcast.reading.long_form import read_series_or_panel

KEYS = ["store", "item"]
MONTHS = pd.date_range("2020-01", periods=24, freq="MS")


def read(table, **options):
    return read_series_or_panel(table, None, parse_options(options)[1], Limits())


def sales(levels=(20, 30, 40, 50)):
    random = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"store": ["Évry", "Lyon"][n % 2], "item": f"tea {n // 2}", "month": MONTHS, "sold": sold})
        for n, sold in enumerate(random.poisson(levels, (24, len(levels))).T)
    ]
    return pd.concat(tables, ignore_index=True)


@cache
def panel():
    return rbfcast.fit(sales(), id_column=KEYS, horizon=2)


@pytest.mark.parametrize(
    ("text", "added"),
    [
        ("store,item\nLyon,green tea\n", ["Lyon/green tea"]),
        ("store;item\r\nLyon;007\r\nLyon;oil\r\n", ["Lyon/007", "Lyon/oil"]),
        ("item\tstore\tnote\n7\tLyon\tfrom May\noil\tLyon\t\n", ["Lyon/7", "Lyon/oil"]),
        ("store,item,note\nLyon,oil,from May\n", ["Lyon/oil"]),
        ("id\nLyon/green tea\nLyon/tea 9\n", ["Lyon/green tea", "Lyon/tea 9"]),
    ],
)
def test_a_file_of_ids_alone_names_new_items(text, added):
    assert list(panel().predict(future=text.encode()))[4:] == added


def test_a_file_of_ids_alone_is_nothing_to_fit():
    with pytest.raises(rbfcast.InputError, match="no column holds values"):
        rbfcast.fit(b"store,item\nLyon,tea\nLyon,oil\n", id_column=KEYS)


def test_a_known_id_in_another_case_is_no_new_item():
    with pytest.raises(rbfcast.InputError, match="did you mean 'Lyon/tea 0'"):
        panel().predict(future={"store": ["Lyon"], "item": ["TEA 0"]})


@pytest.mark.parametrize("spelling", ["évry", unicodedata.normalize("NFD", "Évry")])
def test_a_stray_spelling_of_an_id_reads_as_the_clean_table(spelling):
    table = sales()
    clean = read(table, id_column=KEYS)
    table.loc[5, "store"] = spelling
    typed = read(table, id_column=KEYS)
    assert typed.ids == clean.ids
    np.testing.assert_array_equal(typed.values, clean.values)


def test_ids_that_differ_in_case_and_share_times_stay_apart_with_a_notice():
    table = sales()
    found = read(pd.concat([table, table[:1].assign(store="évry")]), id_column=KEYS)
    assert len(found.ids) == 5
    assert [repair.code for repair in found.repairs] == ["similar_ids"]


def test_the_refusal_of_several_series_names_every_id_column():
    with pytest.raises(rbfcast.InputError, match=r"holds 4 series.*id_column=1,2"):
        read(sales().to_csv(index=False).encode())


@pytest.mark.parametrize("returned", [0, 2])
def test_a_closing_row_of_zero_and_a_return_keep_absent_rows_zeros(returned):
    sold = np.append(np.random.default_rng(0).poisson(0.8, 80), np.zeros(20))
    sold[0] = 1
    sold[40] = -returned
    table = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=100), "sold": sold})
    series = read(table[(table.sold != 0) | (table.index == 99)])
    assert series.observed.all()
    np.testing.assert_array_equal(series.values[:, 0], sold)


def test_a_new_item_among_unequal_peers_is_expected_to_sell_about_their_mean():
    levels = np.exp(np.random.default_rng(0).normal(6, 1.8, 40))
    fitted = rbfcast.fit(sales(levels), id_column=KEYS, horizon=2)
    new = fitted.predict(future={"store": ["Lyon"], "item": ["oil"]}, id="Lyon/oil", point="mean")["Lyon/oil"]
    np.testing.assert_allclose(new.forecast, levels.mean(), rtol=0.5)


def test_a_backtest_says_what_it_could_not_compare_and_warns_by_cutoff():
    table = sales().assign(mine=30.0)
    table.loc[23, "mine"] = np.nan
    found = rbfcast.backtest(table, id_column=KEYS, horizon=2, windows=1, compare="mine")
    assert "missing for 1 more" in dict(found.summary())["Yours"]
    assert list(found.to_frame().attrs["warnings"][0]) == ["cutoff", "code", "message"]
    assert list(found.scores_table("series").to_frame().attrs["warnings"][0]) == ["code", "message"]


def test_a_workbook_shows_its_sentences_whole():
    sheet = openpyxl.load_workbook(io.BytesIO(panel().predict().to_xlsx()))["accuracy"]
    for cell in sheet["B"]:
        assert cell.alignment.wrap_text or len(cell.value) <= sheet.column_dimensions["B"].width
