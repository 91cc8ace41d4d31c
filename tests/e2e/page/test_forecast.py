"""The main path, and a forecast's chart, numbers and downloads."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, QUICK, SUNSPOTS, WAVE, Tab, table


def test_from_an_upload_to_a_forecast_its_csv_and_its_curl(tab, tmp_path):
    data = table(**{MARKUP: WAVE, "other": np.arange(len(WAVE)) % 5})
    tab.set(**QUICK)
    tab.upload(f"{MARKUP}.csv", data)
    tab.press(MARKUP)
    forecast, model = tab.trace("forecast")["y"], tab.shown()
    assert (len(tab.trace("history")["y"]), len(tab.trace("80%")["y"])) == (72, 2 * len(forecast))
    assert all(tab.trace("forecast", chart)["y"] for chart in ("backtest", "error", "attractor"))
    expect(tab["#result-name"]).to_have_text(f"{MARKUP}.csv")
    expect(tab["#result-name"]).to_be_focused()
    expect(tab["#forecast-chart .ytitle"]).to_have_text(MARKUP)
    assert tab.page.title() == f"{MARKUP}.csv · {MARKUP} · k-means · {model['id'][:6]} · rbfcast"

    name, saved = tab.downloaded()
    assert re.fullmatch(rf"[a-z0-9-]+-{model['id'][:6]}-{len(forecast)}-steps\.csv", name)
    query = {"model": model["id"], "level": [80, 95]}
    served = tab.server.http.get("/predict", params=query, headers={"Accept": "text/csv"}).text
    assert saved.equals(pd.read_csv(io.StringIO(served)))
    assert saved["forecast"].tolist() == forecast == tab.curl()["forecast"]
    assert tab.downloaded("Workbook")[1]["table"]["forecast"].tolist() == pytest.approx(forecast)
    (tmp_path / f"{MARKUP}.csv").write_bytes(data)
    assert tab.curl("#curl-fit", tmp_path)["input"]["fingerprint"] == model["input"]["fingerprint"]


def test_the_tab_key_leads_from_pasted_numbers_to_their_table(tab):
    def tab_to(words):
        for _ in range(20):
            tab.page.keyboard.press("Tab")
            if tab.page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent") == words:
                return
        pytest.fail(f"Tab does not reach {words}")

    tab.set(**QUICK)
    tab["#start-title"].focus()
    tab_to("Numbers")
    tab.page.keyboard.insert_text(" ".join(map(str, WAVE)))
    tab_to("Forecast")
    tab.page.keyboard.press("Enter")
    expect(tab["#result-name"]).to_be_focused()
    tab_to("The numbers")
    tab.page.keyboard.press("Enter")
    [band] = tab.server.predict(tab.shown()["id"], level=95)["intervals"]
    bounds = tab["#forecast-table tbody tr:first-child td:last-child"].inner_text().split(" and ")
    assert [*map(float, bounds)] == pytest.approx([band["lower"][0], band["upper"][0]], rel=1e-4)


def test_the_apis_description_is_shown_with_no_other_host(window, service):
    with window.new_page() as page:
        made = Tab(page, service)
        page.goto(str(service.http.base_url.join("/docs")))
        expect(page.get_by_text("Observe", exact=True)).to_be_attached()
        assert not made.faults


def test_a_reopened_models_curl_line_gives_its_own_numbers(tab, service, tiny):
    first, _ = (service.fit(tiny | {"name": "twice.csv", "centers": centers}) for centers in (3, 5))
    tab.open(first)
    assert tab.curl()["forecast"] == tab.trace("forecast")["y"] != service.predict("twice.csv")["forecast"]


def test_after_zooming_into_a_long_series_a_reset_brings_the_opening_view(tab, service, tiny):
    values = np.sin(np.arange(300_000) / 3).round(3) + np.random.default_rng(0).normal(0, 0.1, 300_000).round(2)
    tab.open(service.fit(tiny | {"series": values.round(3).tolist(), "outliers": "keep"}))
    opening, history = tab.when("layout.xaxis.range"), tab.trace("history")
    assert len(history["x"]) < 4500
    assert history["y"][-60:] == pytest.approx(values[-60:])
    for reset in (lambda: tab.press("Reset"), lambda: tab["#forecast-chart .nsewdrag"].dblclick(delay=10, force=True)):
        tab.page.evaluate("void Plotly.relayout('forecast-chart', {'xaxis.range[0]': 5000, 'xaxis.range[1]': 5100})")
        tab.when("traces.history.x.filter(x => x >= 5000 && x <= 5100).length === 101")
        reset()
        tab.when(f"layout.xaxis.range[0] === {opening[0]}")
        assert (tab.when("layout.xaxis.range"), tab.trace("history")["y"]) == (opening, history["y"])


def test_a_forecast_past_the_year_9999_follows_the_history(tab, service):
    model = service.http.post("/fit", content=SUNSPOTS.read_bytes(), params=QUICK | {"wait": 60}).json()
    tab.open(model, "&horizon=10000")
    assert (tab.trace("history")["x"][-1], tab.trace("forecast")["x"][0]) == (309, 310)
    expect(tab["#warnings"]).to_contain_text("passes the year 9999")


def test_the_download_has_the_charts_numbers_whatever_is_typed(tab, stored):
    tab.open(stored)
    tab["#horizon"].fill("17")
    assert tab.downloaded()[1]["forecast"].tolist() == tab.trace("forecast")["y"]


def test_one_step_has_a_band_and_hovering_gives_its_bounds(tab, stored):
    tab.open(stored, "&horizon=1")
    [band] = tab.server.predict(stored["id"], horizon=1, level=95)["intervals"]
    assert tab.trace("95%")["y"] == band["lower"] + band["upper"]
    tab["#forecast-chart .point"].hover(force=True)
    expect(tab["#forecast-chart .hoverlayer"]).to_contain_text(re.compile(r"80%: \S+ to \S+95%: \S+ to \S+"))


def test_fine_differences_show_in_the_table_and_a_wild_value_does_not_flatten_the_chart(tab, service, tiny):
    values = np.where(np.arange(len(WAVE)) == 60, 9000, 1013 + WAVE / 100)
    tab.open(model := service.fit(tiny | {"series": values.tolist()}))
    low, high = tab.when("layout.yaxis.range")
    assert 1013 < low < tab.trace("set aside")["y"][0] < high < 1013.2
    tab.unfold("numbers")
    [band] = service.predict(model["id"], level=95)["intervals"]
    bounds = tab["#forecast-table tbody tr:first-child td:last-child"].inner_text().replace(",", "").split(" and ")
    assert [*map(float, bounds)] == pytest.approx([band["lower"][0], band["upper"][0]], abs=1e-3)


@pytest.fixture
def finger(tab, window):
    session = window.new_cdp_session(tab.page)
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    yield lambda kind, *points: session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [*points]})
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": False})
    session.detach()


def test_a_finger_scrolls_past_a_chart(tab, finger, stored):
    tab.open(stored)
    tab.trace("forecast")
    box, before = tab["#forecast-chart .nsewdrag"].bounding_box(), tab.page.evaluate("scrollY")
    for kind, rise in (("touchStart", 0), ("touchMove", 60), ("touchMove", 120), ("touchMove", 180)):
        finger(kind, {"x": box["x"] + 100, "y": box["y"] + 220 - rise})
    finger("touchEnd")
    tab.when(f"scrollY > {before} + 50")


def test_the_theme_follows_the_system_until_it_is_switched_and_the_charts_follow_it(tab, stored):
    card = "getComputedStyle(document.getElementById('forecast')).backgroundColor"
    tab.page.emulate_media(color_scheme="dark")
    tab.open(stored)
    assert tab.when(f"layout.paper_bgcolor === '#1a1f27' && {card}") == "rgb(26, 31, 39)"
    tab.press("Light theme")
    assert tab.when(f"layout.paper_bgcolor === '#ffffff' && {card}") == "rgb(255, 255, 255)"
    tab.page.emulate_media(color_scheme="light")


def test_several_targets_each_have_a_row_and_their_details(tab):
    tab.example("Several targets", horizon="5")
    answer = tab.server.predict(tab.shown()["id"])
    drawn = tab.when("data.filter(trace => trace.name === 'forecast').map(trace => trace.y)")
    assert drawn == [target["forecast"] for target in answer["variables"]]
    tab.page.get_by_label("Details of").select_option("z")
    expect(tab["#error h2"]).to_have_text("Error by step: z")
    assert tab.downloaded()[1]["forecast_z"].tolist() == drawn[2]


@pytest.mark.parametrize("scale", [1e-5, 1e9])
def test_small_and_large_numbers_are_written_out_and_fit_a_phone(tab, service, tiny, scale):
    times = pd.date_range("2024", periods=len(WAVE), freq="h").astype(str).tolist()
    tab.open(model := service.fit(tiny | {"series": (scale * (WAVE - 9)).tolist(), "timestamps": times}))
    tab.unfold("numbers")
    [band] = service.predict(model["id"], level=95)["intervals"]
    cell = tab["#forecast-table tbody tr:first-child td:last-child"].inner_text()
    bounds = [float(bound.replace(",", "")) for bound in cell.split(" and ")]
    assert "e" not in cell and bounds == pytest.approx([band["lower"][0], band["upper"][0]], abs=scale * 1e-4)
