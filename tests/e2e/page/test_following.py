"""An open page follows the service, through changes, outages and the prompt for the key."""

import signal
import uuid

import pytest
from playwright.sync_api import expect

from browsing import MARKUP, QUICK, another, named, observe


@pytest.mark.long(15)
def test_it_asks_for_the_key_keeps_the_link_tells_of_an_outage_and_recovers(window, launch, tiny, until):
    server = launch("serve", "--workers", "0", api_key="sesame").ready()
    server.http.headers["Authorization"] = "Bearer sesame"
    link = f"#model={server.submit(tiny)}&horizon=3"
    with another(window, server, link) as waiting, another(window, server) as leaving:
        expect(waiting["#key"]).to_be_visible()
        waiting["#key"].press("Escape")
        expect(waiting["#problem"]).to_contain_text("This service needs its API key")
        assert waiting.page.url.endswith(link)
        waiting.press("Enter the key")
        for tab, keys in ((waiting, ["wrong", "sesame"]), (leaving, ["sesame"])):
            for key, hint in zip(keys, ("needs its key", "That key is wrong"), strict=False):
                expect(tab.page.get_by_role("dialog")).to_contain_text(hint)
                tab["#key"].fill(key)
                tab["#key"].press("Enter")
        leaving.page.evaluate("hash => { location.hash = hash }", f"model={server.submit(tiny)}")
        for tab in (waiting, leaving):
            expect(tab["#stage"]).to_have_text("Waiting for a worker…")
        waiting.page.route("**/plotly.min.js", lambda route: None)  # It never comes, as no chart is looked at.
        server.stop(signal.SIGKILL)
        for tab in (waiting, leaving):
            expect(tab["#outage"]).to_contain_text("The service does not answer")
        leaving.press("Cancel")
        leaving.labelled("Numbers").fill("1 2 3")
        launch("serve", api_key="sesame", port=server.http.base_url.port).ready()
        expect(waiting["#curl"]).to_contain_text("Bearer $RBFCAST_API_KEY")
        until(lambda: len(server.http.get("/models").json()["items"]) == 1)
        for tab in (waiting, leaving):
            expect(tab["#outage"]).to_have_count(0)


def test_a_second_tab_says_that_its_model_was_deleted(tab, window, service, tiny):
    here, elsewhere = (service.fit(tiny | {"name": f"doomed {word}"}) for word in ("here", "elsewhere"))
    tab.open(here)
    with another(window, service) as other:
        other.press("Delete doomed here")
        expect(tab["#problem"]).to_contain_text("“doomed here” has been deleted")
    expect(tab["#curl"]).to_have_count(0)
    tab.open(elsewhere)
    service.http.delete(f"/models/{elsewhere['id']}")
    expect(tab["#problem"]).to_contain_text("“doomed elsewhere” has been deleted")


def test_a_double_click_is_one_action_and_the_search_keeps_its_place(tab, service, tiny):
    word = uuid.uuid4().hex
    tab.set(**QUICK, name=f"{word} example")
    tab.button("Hourly load").dblclick(delay=10)
    tab.shown()
    [model] = named(service, word)
    fields = [
        row[1] for row in service.sql("PRAGMA table_info(models)") if row[1] not in ("number", "id", "idempotency_key")
    ]
    copy = f"INSERT INTO models (id, {', '.join(fields)}) SELECT ?, {', '.join(fields)} FROM models WHERE id = ?"
    for number in range(44):  # Only rows, as so many fits would take long.
        service.sql(copy, f"{word[:30]}{number:02}", model["id"])
    try:
        tab.afresh()
        tab["#search"].fill(word.upper())
        expect(tab["#models a"]).to_have_text([f"{word} example"] * 20)
        tab.button("Show more").dblclick(delay=10)
        expect(tab["#models a"]).to_have_count(40)
        tab.press("Show more")
        expect(tab["#models a"]).to_have_count(45)
        expect(tab["#models a"].nth(40)).to_be_focused()
        tab[f"#model-{model['id']}"].press("Enter")
        tab.shown()
        tab.page.go_back()
        expect(tab[f"#model-{model['id']}"]).to_be_focused()
        expect(tab["#models a"]).to_have_count(45)
        tab["#search"].fill("")
    finally:
        service.sql("DELETE FROM models WHERE name = ? AND id != ?", model["name"], model["id"])


def test_a_live_model_takes_readings_raises_alarms_and_is_refitted(tab):
    tab.example("Live alarms", dimension="8", centers="12")
    expect(tab["#alarm-table"]).to_contain_text("2024-01-22 16:00")
    model = tab.shown()
    assert tab.when("layout.shapes.some(shape => shape.name === 'alarm')")
    tab.labelled("New readings").fill("6.1\nsix\n6.2\n")
    tab.press("Add the readings")
    expect(tab["#live #problem"]).to_contain_text("Each line should hold one number")
    tab.labelled("New readings").fill("5.8\n6.2")
    tab.press("Add the readings")
    assert tab.when("traces.history.y.length === 554 && traces.history.y.at(-1)") == 6.2
    assert tab.trace("forecast")["y"] == tab.curl()["forecast"]
    tab.labelled("New readings").fill("2024-01-20 10:00,6.0")
    tab.press("Add the readings")
    expect(tab["#taken"]).to_contain_text("Replaced 1 stored value")
    tab.check()
    tab.press("Refit")
    tab.page.get_by_role("link", name="The model before it").press("Enter")
    expect(tab["#warnings"]).to_contain_text("This model has been replaced")
    assert tab.shown()["id"] == model["id"]


@pytest.fixture
def yearly(tiny):
    """The body of a fit whose readings have times, from 1960 on."""
    return tiny | {"timestamps": [f"{year}-01-01" for year in range(1900, 1960)], "name": uuid.uuid4().hex}


def refitted(service, model):
    return service.ended(service.http.post(f"/models/{model['id']}/refit").json()["id"])


def test_late_and_corrected_readings_reach_the_chart_and_the_alarms(tab, service, yearly):
    model = service.fit(yearly)
    observe(service, model, [0.0, -0.5], ["1960-01-01", "1962-01-01"])
    tab.open(model)
    expect(tab["#live h3"]).to_have_text("No alarms")
    observe(service, model, 90, "1961-01-01")
    tab.come_back()
    tab.when("traces.history.y[61] === 90")
    expect(tab["#alarm-table"]).to_contain_text("1961")
    observe(service, model, -0.26, "1961-01-01")
    tab.come_back()
    tab.when("traces.history.y[61] === -0.26")
    expect(tab["#live h3"]).to_have_text("No alarms")


def test_alarms_follow_a_refit_made_elsewhere_and_deleting_that_says_what_goes(tab, service, yearly):
    model = service.fit(yearly)
    observe(service, model, 0.0)
    tab.open(model)
    refit = refitted(service, model)
    assert observe(service, model, 90)["model"] == refit["id"]
    tab.come_back()
    expect(tab["#alarm-table"]).to_contain_text("1961")
    tab.page.get_by_role("link", name="its refit").press("Enter")
    expect(tab["#curl"]).to_contain_text(refit["id"])
    tab.press("Delete this model")
    expect(tab["#sources"]).to_be_visible()
    assert "It is a refit. The 1 reading that it has taken since will be lost" in tab.confirmed


def test_the_page_goes_on_to_a_refit_that_deletes_its_model(tab, service, yearly):
    model = service.fit(yearly | {"keep": 1})
    observe(service, model, 0.0)
    tab.open(model, "&horizon=3")
    tab.labelled("New readings").fill("0.5")
    refit = refitted(service, model)
    assert service.http.get(f"/models/{model['id']}").status_code == 404
    tab.come_back()
    expect(tab["#curl"]).to_contain_text(f"model={refit['id']}&horizon=3")
    expect(tab.labelled("New readings")).to_have_value("0.5")
    expect(tab["#live"]).not_to_contain_text("The model before it")
    expect(tab["#problem"]).to_have_count(0)


def test_all_alarms_are_in_one_view_and_lead_to_their_readings_across_a_refit(tab, service, yearly):
    first, second = service.fit(yearly | {"keep": 1}), service.fit(yearly | {"name": MARKUP})
    observe(service, first, [0.0, 90])
    refit = refitted(service, first)
    tab["header a:text('Alarms')"].press("Enter")
    expect(tab["#alarms-title"]).to_be_focused()
    expect(tab["#all-alarms-table tbody th"].first).to_have_text(first["name"])
    observe(service, second, 90)
    tab.come_back()
    expect(tab["#all-alarms-table tbody th"].first).to_have_text(MARKUP)
    tab.check()
    tab.check_tab_order("#all-alarms")
    service.sql("UPDATE events SET raised_at = datetime('now', '-2 hours') WHERE owner = ?", second["id"])
    tab.page.get_by_label("Period").select_option(label="the last hour")
    expect(tab["#all-alarms-table tbody th"].first).to_have_text(first["name"])
    tab.press(f"Show the alarm of {first['name']} at 1961-01-01")
    expect(tab["#forecast-chart"]).to_be_focused()
    assert (tab.shown()["id"], tab.trace("history")["y"][61]) == (refit["id"], 90)


def test_the_accuracy_on_the_readings_follows_them(tab, service, yearly):
    model = service.fit(yearly)
    observe(service, model, [0.0, -0.3])
    tab.open(model)
    tab.unfold("accuracy")
    expect(tab["#accuracy-summary"]).to_contain_text("Over 2 readings")
    observe(service, model, -0.5)
    tab.come_back()
    periods = service.http.get(f"/models/{model['id']}/accuracy").json()["periods"]
    tab.when(f"traces.forecast.y.at(-1) === {periods[-1]['mae']}", "accuracy")
    expect(tab["#accuracy-summary"]).to_contain_text("Over 3 readings")
    expect(tab["#accuracy-chart .xtick"]).to_have_count(len(periods))


def test_the_list_follows_a_fit_to_its_end_and_keeps_the_focus(tab, service, tiny):
    model = service.fit(tiny | {"name": "ending"})
    earlier = {"items": [model | {"status": "running"}], "next": None}  # A real fit would end too soon, or cost much.
    tab.page.route("**/models?*", lambda route: route.fulfill(json=earlier))
    tab.come_back()
    row = tab[f"li:has(#model-{model['id']})"]
    expect(row).to_contain_text("running")
    row.get_by_role("link").focus()
    service.fit(tiny)  # It moves the row down.
    tab.page.unroute("**/models?*")
    tab.come_back()
    expect(tab["#models li"].nth(1)).to_contain_text("ending")
    expect(row).not_to_contain_text("running")
    expect(row.get_by_role("link")).to_be_focused()


def test_a_model_is_found_by_the_name_that_the_list_shows_in_any_case(tab, service, tiny):
    bodies = {"name": "Ölpumpe"}, {"series": {"Kesseldruck": tiny["series"]}}, {}
    *_, nameless = (service.fit(tiny | body) for body in bodies)
    short_id = nameless["id"][:6]
    for text, name in {"ölpumpe": "Ölpumpe", "Kesseldruck": "Kesseldruck", short_id: short_id}.items():
        tab["#search"].fill(text)
        expect(tab["#models a"]).to_have_text([name])
    tab["#search"].fill("")
