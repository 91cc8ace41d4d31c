"""What can be asked of a model: plans, totals, limits, reasons, backtests and invariants."""

import re
import uuid

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, QUICK, WAVE, fit_file, named, table
from rbfcast.data.generators import logistic


def test_a_comparison_is_on_the_same_terms_and_its_download_has_both(tab, service, tiny):
    terms = {"dimension": 3, "delay": 2, "lead": 2, "horizon": 6}
    body = tiny | terms | {"series": [*WAVE[:30], None, *WAVE[31:]], "name": uuid.uuid4().hex}
    model, fair, unfair = (service.fit(body | more) for more in ({}, {"method": "ols"}, {"horizon": 2, "maximum": 9}))
    tab.open(model, "&horizon=40")
    expect(tab[f"#rival [value='id:{fair['id']}']"]).to_be_attached()
    expect(tab[f"#rival [value='id:{unfair['id']}']"]).to_have_count(0)
    tab["#rival"].select_option("method:kmeans")
    tab.button("Compare").dblclick()
    forecasts = [tab.trace(name)["y"] for name in ("k-means", "Kohonen + OLS")]
    [rival] = named(service, f"{body['name']} (")
    assert rival["options"].items() >= terms.items()
    expect(tab["#verdict"]).to_contain_text("Over the same 6 steps")
    saved = tab.downloaded()[1]
    columns = [f"forecast_{fit['options']['method']}_{fit['id'][:6]}" for fit in (rival, model)]
    assert [saved[column].tolist() for column in columns] == forecasts and len(saved) == 40
    tab.open(model, f"&compare={unfair['id']}")
    expect(tab["#findings"]).to_contain_text(re.compile("Over the same 2 steps.*They differ in horizon, maximum"))


def test_a_changed_plan_changes_the_forecast_and_can_be_undone(tab):
    tab.example("What if")
    planned, model = tab.trace("forecast")["y"], tab.shown()
    tab.labelled("New value").fill("0.9")
    tab.page.get_by_label("from step").fill("11")
    tab.press("Apply")
    assert tab.trace("unchanged")["y"] == planned
    expect(tab["#forecast-chart"]).to_be_in_viewport(ratio=0.9)
    tab.unfold("plan")
    tab.labelled("valve at step 2").fill("0.25")
    tab.page.keyboard.press("Tab")
    plan = tab.when("traces.plan.y[1] === 0.25 && traces.plan.y")
    expect(tab.labelled("valve at step 3")).to_be_focused()
    answer = tab.server.http.post("/predict", json={"model": model["id"], "future": {"valve": plan}}).json()
    assert plan[10:] == [0.9] * 30
    assert tab.trace("forecast")["y"] == answer["forecast"] == tab.curl()["forecast"] != planned
    tab.press("Undo valve 0.9, steps 11 to 40")
    tab.when("traces.plan.y[39] !== 0.9")
    tab.look_ahead(50)
    expect(tab["#what-if"]).to_contain_text("Your table plans 40 steps")
    tab["#rival"].select_option("method:ols")
    tab.press("Compare")
    assert len(tab.trace("OLS")["y"]) == 50


def test_values_that_were_set_aside_are_marked_listed_and_can_be_believed(tab):
    tab.example("Wild values")
    crossed = "traces['set aside'].x.map(x => traces.history.y[traces.history.x.indexOf(x)])"
    assert tab.when(crossed) == [34, 7, 8, 31]
    tab.press("Show 2024-01-04 18:00")
    tab.when("layout.xaxis.range[0] < '2024-01-04' && layout.xaxis.range[1] < '2024-01-07'")
    tab.check()
    tab.press("Fit again, believing every value")
    expect(tab["#result-name"]).to_have_text("faulty-sensor.csv (all values)")
    expect(tab["#set-aside"]).to_have_count(0)


def test_sample_paths_are_drawn_and_downloaded(tab):
    tab.example("Sample paths", horizon="5")
    assert tab.trace("paths")["y"][-6:-1] == tab.downloaded()[1]["path_20"].tolist()
    tab.labelled("Sample paths").press("Space")
    tab.when("!traces.paths")


def test_a_backtest_shows_its_skill_by_lead_and_goes_with_its_model(tab, service, until):
    def backtests():
        return [job for job in service.http.get("/backtests").json()["items"] if model["id"] in (job["name"] or "")]

    tab.example("Skill by lead", horizon="4")
    model = tab.shown()
    expect(tab["#skill-summary"]).to_contain_text("5 cutoffs of 4 steps")
    tab.labelled("Cutoffs").fill("2")
    tab.press("Run the backtest")
    expect(tab["#skill-summary"]).to_contain_text("2 cutoffs of 4 steps")
    tab.afresh()
    tab.open(model)
    errors = tab.trace("forecast", "skill")["y"]
    [backtest] = backtests()
    assert errors == [
        lead["mae"] for lead in service.http.get(f"/backtests/{backtest['id']}").json()["result"]["by_lead"]
    ]
    tab.unfold("leads")
    expect(tab["#skill-table tbody tr"]).to_have_count(4)
    assert len(tab.downloaded("Download the backtest")[1]) == 8
    tab.check()
    tab.press("Delete this model")
    expect(tab["#sources"]).to_be_visible()
    until(lambda: not backtests())


def test_a_refused_backtest_leaves_the_earlier_one_which_says_that_it_scores_a_spike(tab, service, tiny):
    model = service.fit(tiny | {"series": np.where(np.arange(len(WAVE)) == 66, 900, WAVE).tolist()})
    tab.open(model)
    tab.unfold("skill")
    tab.labelled("Cutoffs").fill("2")
    tab.press("Run the backtest")
    expect(tab["#scored-aside"]).to_contain_text("set aside 1 of the scored values")
    tab.labelled("Cutoffs").fill("900")
    tab.press("Run the backtest")
    expect(tab["#skill #problem"]).to_contain_text("The backtest did not work")
    expect(tab["#skill-summary"]).to_contain_text("2 cutoffs of 5 steps")
    saved = tab.downloaded("Download the backtest")[1].query("y < 900")
    said = float(tab["#scored-aside"].inner_text().split()[-1].rstrip("."))
    assert (len(saved), said) == (9, pytest.approx((saved["y"] - saved["forecast"]).abs().mean(), rel=1e-3))


def test_a_limit_has_its_chance_and_the_reasons_add_up_to_the_forecast(tab, service):
    offers = (np.random.default_rng(1).random(len(WAVE)) < 0.3).astype(int)
    offers[-6:] = 0, 0, 1, 0, 1, 0
    data = table(**{MARKUP: offers, "y": [*(WAVE + 4 * offers)[:-6], *[None] * 6]})
    model = fit_file(service, data, **QUICK)
    tab.open(model)
    tab.unfold("questions")
    tab.labelled("Show the reasons").press("Space")
    expect(tab.button("As CSV")).to_have_count(0)  # It would lack what is typed.
    tab.ask(Upper=12)
    answer = service.predict(model["id"], above=12, explain=True)
    assert tab.trace("chance so far", "chance")["y"] == answer["crossing"]["chance"]
    expect(tab["#crossing"]).to_contain_text(re.compile("above 12 within 6 steps.*more likely than not by 2015-09-01"))
    expect(tab["#crossing"]).to_contain_text("is over 99%")
    forecast, *parts = tab.when("data.map(trace => trace.y)", "reasons")
    assert np.sum(parts, axis=0) == pytest.approx(forecast) and forecast == answer["forecast"]
    expect(tab["#reasons-chart .legendtext"].last).to_have_text(MARKUP)
    tab.unfold("answer-numbers")
    tab.check()
    tab.open(model, "&total=7")
    expect(tab["#answer"]).to_contain_text("hold no whole total, so this looks further")
    tab.when("traces.forecast.y.length === 1", "answer")
    tab.ask(Upper=1000)
    expect(tab["#crossing"]).to_have_text("The chance of a total going above 1,000 within 7 steps is under 1%.")
    tab.press("Clear")
    expect(tab["#answer"]).to_have_count(0)


def test_totals_by_the_calendar_look_as_far_as_a_whole_period_and_held_inputs_are_warned_of(tab, service):
    offers = (np.random.default_rng(1).random(len(WAVE)) < 0.3).astype(int)
    data = table(offer=offers, y=[*(WAVE + 4 * offers)[:-2], None, None])
    model = fit_file(service, data, column="y", inputs="offer", **QUICK)
    tab.open(model)
    expect(tab["#forecast"]).not_to_contain_text("Kept")
    tab.unfold("questions")
    tab.labelled("Sum").press("End")
    tab.ask(Upper=1000)
    expect(tab["#answer h3"].first).to_have_text("Totals of each year")
    for words in ("Kept 'offer' at the last known value", "Left out the first 2 steps", "1,000 within 1 year is"):
        expect(tab["#answer"]).to_contain_text(words)
    name, saved = tab.downloaded("As CSV")
    answer = service.predict(model["id"], horizon=14, total="year", hold_inputs=True)
    assert "by-year" in name and saved["forecast"].tolist() == pytest.approx(answer["forecast"])
    tab.check_tab_order("#questions")
    tab.labelled("Sum").select_option("week")
    tab.press("Ask")
    expect(tab["#no-answer"]).to_contain_text("can lie in two weeks")
    tab.look_ahead(3)
    expect(tab["#warnings"]).to_contain_text("Kept 'offer' at the last known value")


def test_a_plant_tells_its_dead_time_and_warns_of_inputs_that_never_came_together(tab, service):
    fuel, noise = np.random.default_rng(0).uniform(size=(2, 300))
    log = pd.DataFrame({"fuel": fuel, "air": fuel + noise / 10})
    log["heat"] = log["fuel"].shift(6, fill_value=0).ewm(alpha=0.4).mean()
    tab.open(fit_file(service, log.to_csv(index=False).encode(), column="heat", inputs=["fuel", "air"], horizon=8))
    expect(tab["#findings"]).to_contain_text("Its dead time is about 6 steps")
    tab.labelled("New value").fill("0.9" if fuel[-1] < 0.5 else "0.1")
    tab.press("Apply")
    expect(tab["#warnings"]).to_contain_text("no such combination")


def test_runs_are_drawn_apart_smoothed_measured_and_stay_runs_in_a_comparison(tab, service):
    runs = [
        pd.DataFrame({"trial": name, "x": logistic(100, start=start)}) for name, start in {"a": 0.1, "b": 0.23}.items()
    ]
    tab.set(**QUICK | {"dimension": "1", "centers": "12", "horizon": "3"})
    tab.upload("runs.csv", pd.concat(runs).to_csv(index=False).encode())
    tab.labelled("Role of trial").select_option(label="Run")
    tab.press("Forecast")
    model = tab.shown()
    assert model["input"]["runs"] == 2 and tab.trace("history")["y"].index(None) == 100
    tab.unfold("dynamics")
    tab.labelled("Draw the history without its noise").press("Space")
    smoothed = service.http.get(f"/models/{model['id']}/series", params={"smoothed": True}).json()["smoothed"]
    assert tab.trace("smoothed")["y"] == [*smoothed[:100], None, *smoothed[100:]]
    saved = tab.downloaded("Download it without its noise")[1]
    assert (saved["smoothed"].tolist(), saved["run"].tolist()) == (smoothed, [1] * 100 + [2] * 100)
    states = tab.trace("history", "attractor")
    assert (states["mode"], states["x"].index(None), states["x"].count(None)) == ("markers", 99, 1)
    tab.check_tab_order("#dynamics")
    tab.press("Measure the invariants")
    found = service.http.get(f"/models/{model['id']}/dynamics").json()
    expect(tab["#invariants"]).to_contain_text(f"p = {found['nonlinearity']['p_value']} against 99 surrogates")
    exponents = tab["#invariants strong"].first.inner_text().split("; ")
    assert [*map(float, exponents)] == pytest.approx(found["lyapunov_spectrum"], rel=1e-3)
    tab["#rival"].select_option("method:ols")
    tab.press("Compare")
    tab.trace("OLS")
    assert named(service, "runs.csv (ols)")[0]["input"]["runs"] == 2
