"""The web page in Chromium."""

import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)><b>'$(x)"
TABLE = pd.DataFrame(
    {
        MARKUP: 10 + np.sin(np.arange(120) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.1, 120),
        "other": np.arange(120) % 5,
    },
    pd.date_range("2010-01-01", periods=120, freq="MS"),
)
TRACES = "id => document.getElementById(id).data?.map(trace => [trace.name, trace.y.length])"

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser(request):
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if request.config.getoption("--require-browser") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """Any script error, blocked resource or request to another host fails the test."""
    made, faults = browser.new_page(viewport={"width": 390, "height": 800}), []
    made.set_default_timeout(90_000)
    made.on("pageerror", faults.append)
    made.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    made.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    made.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
    yield made
    made.close()
    assert not faults


def drawn(page, chart, name):
    expect(page.locator(f"#{chart} .legendtext").get_by_text(name, exact=True)).to_be_visible()
    return dict(page.evaluate(TRACES, chart))


def test_from_an_upload_to_a_forecast_its_csv_and_its_curl(page, service, tmp_path):
    page.goto(str(service.http.base_url))
    page.set_input_files("#file", {"name": MARKUP, "mimeType": "text/csv", "buffer": TABLE.to_csv().encode()})
    page.get_by_role("alert").get_by_role("button", name=MARKUP).press("Enter")
    assert drawn(page, "forecast-chart", "forecast") == {"history": 120, "95%": 24, "80%": 24, "forecast": 12}
    for chart, name in (("backtest-chart", "actual"), ("error-chart", "naive"), ("attractor-chart", "history")):
        assert drawn(page, chart, name)["forecast"] > 0
    expect(page.locator("#result-name")).to_have_text(MARKUP)
    expect(page.locator("#forecast-chart .ytitle")).to_have_text(MARKUP)
    assert page.locator("main img, main b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    model = page.url.partition("model=")[2]
    forecast = service.predict(model, level=[80, 95])["forecast"]
    assert pd.read_csv(download.value.path())["forecast"].tolist() == pytest.approx(forecast, rel=1e-15)

    (tmp_path / MARKUP).write_text(TABLE.to_csv())
    shell = ["sh", "-c", page.locator("#curl").inner_text()]
    output = subprocess.check_output(shell, cwd=tmp_path, text=True, env=os.environ | {"no_proxy": "*"})
    assert f'"forecast":[{forecast[0]!r},' in output


def test_an_error_is_shown_as_text(page, service):
    page.goto(str(service.http.base_url))
    page.get_by_label("Numbers", exact=True).fill("1\n2\n<b>three</b>\n4\n")
    page.get_by_role("button", name="Forecast").click()
    expect(page.get_by_role("alert")).to_contain_text("Row 3 holds '<b>three</b>'")


def test_a_stored_model_is_reopened_compared_and_deleted(page, service, quick):
    model = service.fit(quick | {"name": "reopened"})
    page.goto(f"{service.http.base_url}#model={model['id']}&horizon=400")
    assert drawn(page, "attractor-chart", "centers")["centers"] > 0
    expect(page.locator("#forecast-chart").get_by_text("trust ends")).to_be_visible()
    page.get_by_label("Compare with").select_option("method:ioc_gb")
    page.get_by_role("button", name="Compare").click()
    assert drawn(page, "forecast-chart", "IOC-GB")["Kohonen + OLS"] == 400
    page.get_by_role("button", name="Delete reopened", exact=True).click()
    expect(page.locator("#start")).to_be_visible()
    assert service.http.get(f"/models/{model['id']}").status_code == 404


def test_a_long_series_is_thinned_and_zooming_brings_the_detail(page, service, quick, until):
    model = service.fit(quick | {"series": np.sin(np.arange(100_000) / 3).tolist()})
    page.goto(f"{service.http.base_url}#model={model['id']}")
    assert drawn(page, "forecast-chart", "history")["history"] < 4500
    page.evaluate("void Plotly.relayout('forecast-chart', {'xaxis.range[0]': 5000, 'xaxis.range[1]': 5100})")
    detail = "document.getElementById('forecast-chart').data[0].x.filter(x => x >= 5000 && x <= 5100).length"
    until(lambda: page.evaluate(detail) == 101)


def test_it_asks_for_the_key_and_can_cancel(page, launch):
    server = launch("serve", "--workers", "0", api_key="sesame").ready()
    page.goto(str(server.http.base_url))
    for key, hint in (("wrong", "needs its key"), ("sesame", "That key is wrong")):
        expect(page.get_by_role("dialog")).to_contain_text(hint)
        page.get_by_role("textbox", name="API key").fill(key)
        page.keyboard.press("Enter")
    page.get_by_role("button", name="Mackey-Glass").click()
    expect(page.get_by_role("status")).to_have_text("Waiting for a worker…")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#start")).to_be_visible()
    assert server.http.get("/health").json()["queued"] == 0


def test_the_apis_description_is_shown_with_no_other_host(page, service):
    page.goto(str(service.http.base_url.join("/docs")))
    expect(page.get_by_text("Observe", exact=True)).to_be_attached()
