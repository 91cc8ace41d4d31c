"""Many series: picking, feeding, downloading and backtesting them."""

import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, WAVE, observe, sales


def test_a_panels_series_are_searched_shown_fed_and_downloaded(tab):
    tab.unfold("examples")
    tab.press(re.compile("^Many series"))
    expect(tab["#items button"]).to_have_count(12)
    model = tab.shown()
    tab.labelled("Search the series").fill("EN")
    expect(tab["#items button"]).to_have_text([re.compile(town) for town in ("Bergen", "Ghent", "Jena")])
    tab.press(re.compile("^Ghent"))
    expect(tab["#curl"]).to_contain_text("id=Ghent")
    [answer] = tab.curl()["items"]
    tab.when(f"traces.forecast.y[0] === {answer['forecast'][0]}")
    assert tab.downloaded()[1]["forecast"].tolist() == answer["forecast"]
    assert len(tab.downloaded("Download all")[1]) == 12 * len(answer["forecast"])
    tab.unfold("skill")
    tab.labelled("Cutoffs").fill("1")
    tab.press("Run the backtest")
    expect(tab["#skill"]).to_contain_text("over all 12 series")
    tab.unfold("live")
    tab.labelled("New readings").fill("unique_id,sales\nGhent,9000")
    tab.press("Add the readings")
    assert tab.when("traces.history.y.length === 113 && traces.history.y.at(-1)") == 9000
    expect(tab["#alarm-table"]).to_contain_text("2024-04-22")
    assert tab.shown()["id"] == model["id"]
    tab.press(re.compile("^Jena"))
    expect(tab["#live h3"]).to_have_text("No alarms in Jena")
    tab.labelled("New readings").fill("unique_id,sales\nBergen,9000")
    tab.press("Add the readings")
    expect(tab["#taken"]).to_contain_text("with 1 alarm in Bergen")
    expect(tab["#items button"]).to_have_text(["Bergenalarm", "Ghentalarm", "Jena112 points"])
    expect(tab["#other-alarms"]).to_contain_text("Bergen, Ghent")
    for section in ("#panel", "#live"):
        tab.check_tab_order(section)
    observe(tab.server, model, {"unique_id": ["Cork"], "sales": [9000]})
    tab.come_back()
    expect(tab["#alarmed"]).to_have_text("Alarms: Cork, Bergen, Ghent")
    observe(tab.server, model, {"unique_id": ["Ghent"], "date": ["2024-04-22"], "sales": [answer["forecast"][0]]})
    tab.come_back()
    expect(tab["#alarmed"]).to_have_text("Alarms: Cork, Bergen")
    tab["#other-alarms button"].last.press("Enter")
    expect(tab["#result-name"]).to_have_text("shops.csv: Bergen")
    expect(tab["#result-name"]).to_be_focused()


def test_a_table_of_many_series_becomes_a_panel_with_plans_and_a_series_that_fails(tab):
    days, shops = pd.date_range("2024", periods=len(WAVE)), {"north": 1, MARKUP: 2, "broken": 3}
    price = np.random.default_rng(0).integers(1, 4, len(WAVE))
    parts = [
        pd.DataFrame({"shop": shop, "day": days, "y": size * (WAVE - price), "price": price})
        for shop, size in shops.items()
    ]
    frame = pd.concat(parts).astype({"y": object})
    frame.iloc[-5, 2] = "oops"
    tab.upload("shops.csv", frame.to_csv(index=False).encode())
    tab.labelled("Role of price").select_option("input")
    tab.press("Forecast")
    tab.press("Forecast all 3 series")
    tab.press(re.compile("^broken"))
    expect(tab["#result"]).to_contain_text(re.compile("It has no forecast.*'oops'"))
    tab.press(re.compile("^=<img"))
    expect(tab["#result-name"]).to_have_text(f"shops.csv: {MARKUP}")
    tab.labelled("New value").fill("2.5")
    tab.press("Apply")
    assert tab.trace("unchanged")["y"] != tab.trace("forecast")["y"] == tab.curl()["items"][0]["forecast"]
    assert set(tab.downloaded()[1]["id"]) == {f"'{MARKUP}"}
    everything = tab.downloaded("Download all")[1].set_index("id")
    assert everything.loc[f"'{MARKUP}", "forecast"].tolist() == pytest.approx(tab.trace("forecast")["y"])
    expect(tab["#failed"]).to_have_text("No forecast: broken")
    observe(tab.server, tab.shown(), {"shop": ["broken"], "day": ["2024-03-13"], "y": [25], "price": [2]})
    tab.come_back()
    expect(tab["#failed"]).to_have_count(0)


def test_download_all_has_every_series_as_it_is_drawn_though_plans_end_early(tab, stores):
    tab.open(stores, "&horizon=8&item=north/item 1")
    unplanned = tab.trace("forecast")["y"]
    tab.press(re.compile("^north.item 0"))
    expect(tab["#curl"]).to_contain_text("item+0")
    tab.labelled("New value").fill("2.5")
    tab.press("Apply")
    tab.trace("unchanged")
    saved = tab.downloaded("Download all")[1]
    forecasts = saved.groupby("id")["forecast"].agg(list)
    assert (len(forecasts), len(saved)) == (23, 23 * 8)
    assert forecasts["north/item 0"] == pytest.approx(tab.trace("forecast")["y"])
    assert forecasts["north/item 1"] == pytest.approx(unplanned)
    expect(tab["#panel"]).to_contain_text(re.compile("inputs stay at their last values.*the drawn series alone"))
    assert "'south/broken' has no forecast" in saved["failed"][0]
    sheets = tab.downloaded("Workbook of all")[1]
    assert sheets["table"]["forecast"].tolist() == pytest.approx(saved["forecast"].tolist())


def test_a_series_that_fails_is_named_though_the_list_does_not_reach_it_and_a_new_item_is_forecast(tab, stores):
    tab.open(stores)
    expect(tab["#items"]).not_to_contain_text("broken")
    tab.press(re.compile("^north.item 1 ?42"))  # Its plan is of 2 days, and the first one's of 6.
    expect(tab["#curl"]).to_contain_text("item+1&horizon=6")
    tab.press("Show south/broken")
    expect(tab["#result"]).to_contain_text(re.compile("It has no forecast.*'oops'"))
    tab.press("Show more")
    tab.press(re.compile("^north.new"))
    answer = tab.server.predict(stores["id"], id="north/new", horizon=6, hold_inputs=True)
    assert tab.trace("forecast", "answer")["y"] == answer["items"][0]["forecast"]


def test_groups_have_their_totals_and_a_workbook(tab, stores):
    tab.open(stores, "&horizon=14")
    tab.unfold("questions")
    tab.labelled("Of").select_option(label="the sum for each store")
    tab.ask(total=7, Quantile=95)
    tab.labelled("Group").select_option("south")
    expect(tab["#answer h3"]).to_have_text("Totals of 7 steps, summed over store south")
    for words in ("The sum leaves out 1 series", "Kept 'price' at the last known value"):
        expect(tab["#answer"]).to_contain_text(words)
    query = {"horizon": 14, "by": "store", "total": 7, "quantile": 0.95, "level": [80, 95], "hold_inputs": True}
    answer = tab.server.predict(stores["id"], **query)
    north, south = answer["items"]
    tab.when(f"traces['95% quantile'].y[1] === {south['quantiles'][0]['values'][1]}", "answer")
    assert tab.curl("#curl-answer") == answer
    sheets = tab.downloaded("As a workbook")[1]
    assert sheets["table"]["forecast"].tolist() == pytest.approx(north["forecast"] + south["forecast"])
    tab.unfold("answer-numbers")
    tab.check()
    tab.check_tab_order("#questions")
    tab.labelled("Of").select_option(label="this series")
    expect(tab["#unasked"]).to_be_visible()
    expect(tab.button("As CSV")).to_have_count(0)
    tab.press("Ask")
    expect(tab["#answer h3"]).to_have_text("Totals of 7 steps")
    assert tab.downloaded("As CSV")[1]["quantile_0.95"].count() == 23 * 2


def test_a_stored_panels_backtest_is_that_of_its_file_with_scores_by_key_and_a_workbook(tab, service, stores):
    tab.open(stores)
    tab.unfold("skill")
    tab.labelled("Steps").fill("3")
    tab.labelled("Cutoffs").fill("1")
    tab.trace("history")
    tab.page.evaluate("performance.clearResourceTimings()")
    tab.press("Run the backtest")
    query = stores["options"] | {"horizon": 3, "windows": 1, "level": [80, 95], "wait": 60}
    overall = service.http.post("/backtests", content=sales(), params=query).json()["result"]["overall"]
    expect(tab["#skill"]).to_contain_text(f"over all 22 series, and {overall['wape']:.1%} of their volume")
    requests = tab.page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert len([url for url in requests if re.search("/(series|items)", url)]) == 1
    tab.unfold("by-key-0")
    expect(tab["#by-key-0-table tbody th"]).to_have_count(2)
    tab.unfold("by-series")
    errors = [float(text[:-1]) for text in tab["#by-series-table td[data-label=WAPE]"].all_inner_texts()]
    assert errors == sorted(errors, reverse=True) and len(errors) == 22
    tab.check_tab_order("#skill")
    sheets = tab.downloaded("Workbook of the backtest")[1]
    assert {"by lead", "by series", "by key"} <= sheets.keys()
    assert (sheets["table"]["y"] - sheets["table"]["forecast"]).abs().mean() == pytest.approx(overall["mae"])
