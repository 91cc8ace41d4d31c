"""From data to a fit: what is sent is what is shown."""

import io
import os
import re
import uuid

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import MARKUP, QUICK, WAVE, another, named, sales, table


def test_options_and_pasted_numbers_do_not_pass_to_the_next_file(tab):
    tab.set(**QUICK, name="small")
    tab.unfold("options")
    tab.labelled("maximum").fill("300")
    tab["#options-title"].press("Enter")
    expect(tab["#options-title"]).to_contain_text("maximum 300")
    tab.paste(WAVE)
    assert tab.shown()["options"]["maximum"] == 300
    tab.page.go_back()
    expect(tab.labelled("Numbers")).to_have_value("")
    tab.upload("sales.csv", table(sales=1300 * WAVE))
    model = tab.shown()
    assert (model["name"], model["options"]) == ("sales.csv", {"method": "auto"})
    tab.look_ahead(3)
    assert tab.shown()["id"] == model["id"]
    assert min(tab.when("traces.forecast.y.length === 3 && traces.forecast.y")) > 10_000


@pytest.mark.parametrize(
    "leave", [lambda tab: tab.press("Cancel"), lambda tab: tab.page.reload()], ids=["cancel", "reload"]
)
def test_leaving_while_it_reads_leaves_no_fit_though_it_was_accepted(window, service, until, leave):
    name, data, accepted = uuid.uuid4().hex, table(y=WAVE), []
    with another(window, service) as tab:
        # The service gets the request, and the page never gets the answer.
        tab.page.route("**/fit?*", lambda route: accepted.append(route.fetch(post_data=data).status))
        tab.upload(name, data)
        until(lambda: tab["#stage"].inner_text() == "Reading…" and accepted)
        assert accepted == [202] and named(service, name)
        leave(tab)
        until(lambda: tab["#start"].is_visible() and not named(service, name))


def test_cancel_brings_the_data_back_and_its_options_pass_to_no_other(tab):
    tab.set(maximum="300", name="cancelled")
    tab.page.route("**/models/*?wait=*", lambda route: None, times=1)  # It never hears that the fit has ended.
    tab.paste(WAVE)
    expect(tab["#stage"]).to_contain_text(re.compile("Waiting|Fitting"))
    tab.press("Cancel")
    expect(tab.labelled("Numbers")).to_have_value(" ".join(map(str, WAVE)))
    expect(tab["#options-title"]).to_contain_text("maximum 300")
    tab.upload("two.csv", table(a=WAVE, b=WAVE**2))
    expect(tab["#start-title"]).to_have_text("two.csv")
    expect(tab["#options-title"]).not_to_contain_text("maximum")
    expect(tab["#left-out"]).to_contain_text("maximum 300")


def test_bounds_are_warned_of_and_do_not_follow_a_revision_to_another_file(tab, service, tiny):
    tab.open(service.fit(tiny | {"series": WAVE.tolist(), "maximum": 3, "name": "held.csv"}))
    expect(tab["#warnings"]).to_contain_text("outside the minimum or maximum")
    tab.press("Change columns or options")
    expect(tab["#options-title"]).to_contain_text("maximum 3")
    tab.upload("other.csv", table(y=WAVE))
    expect(tab["#start-title"]).to_have_text("other.csv")
    expect(tab["#options-title"]).not_to_contain_text("maximum")


def test_a_mended_file_is_tried_again_with_its_options_and_roles(tab, tmp_path):
    file = tmp_path / "mended.csv"
    file.write_bytes(table(a=WAVE**2, b=[1, "<b>three</b>", *WAVE[2:]]))
    os.utime(file, (1e9, 1e9))
    tab.set(**QUICK)
    tab.page.set_input_files("#file", file)
    tab.labelled("Role of b").select_option("target")
    tab.labelled("Role of a").select_option("covariate")
    tab.press("Forecast")
    expect(tab["#problem"]).to_contain_text("'<b>three</b>'")
    file.write_bytes(table(a=WAVE**2, b=WAVE))
    with tab.page.expect_file_chooser() as chooser:
        tab.press("Try again")
    chooser.value.set_files(file)
    model = tab.shown()
    assert model["options"].items() >= {"method": "kmeans", "covariates": ["a"]}.items()


def test_questions_about_a_file_are_buttons(tab):
    rows = [[f"01/02/{2000 + n}", f"{n * 7 % 5 + 1},{n * 17 + 100}"] for n in range(40)]
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        pd.DataFrame({"y": WAVE}).to_excel(writer, sheet_name="other", index=False)
        pd.DataFrame(rows, columns=["date", "y"]).to_excel(writer, sheet_name=MARKUP[1:17], index=False)
    tab.set(**QUICK)
    tab.upload("book.xlsx", file.getvalue())
    for choice in (MARKUP[1:17], "Day first: 2000-02-01", "Decimal comma: 1.100"):
        tab.press(choice)
    assert tab.shown()["options"].items() >= {"sheet": MARKUP[1:17], "date_order": "dmy", "decimal": ","}.items()


def test_errors_are_in_a_persons_words(tab):
    cases = {
        b"": "It is empty",
        b'{"series": [1, 2], "horizon": 2}': "save it as CSV",
        b"1\n2\nlayout=x\n4\n5\n": "'layout=x'",
    }
    for data, words in cases.items():
        tab.upload("odd.csv", data)
        expect(tab["#problem"]).to_contain_text(words)
        assert not re.search("curl|Content-Type|body", tab["#problem p"].inner_text())
    tab.page.evaluate("location.hash = 'model=nothing'")
    expect(tab["#problem p"]).to_have_text("It is not stored here. It may have been deleted.")


def test_columns_get_their_roles_and_another_is_forecast_from_the_result(tab):
    tab.example("Choose the columns", horizon="7")
    for column, role in {"ice_creams": "Forecast", "temperature": "Helper", "offer": "Planned input"}.items():
        tab.labelled(f"Role of {column}").select_option(label=role)
    tab.check()
    tab.press("Forecast")
    roles = {variable["name"]: variable["role"] for variable in tab.shown()["input"]["variables"]}
    assert roles == {"ice_creams": "target", "temperature": "covariate", "offer": "input"}
    tab.labelled("New value").select_option("two for one")
    tab.press("Apply")
    tab.trace("unchanged")
    assert set(tab.downloaded()[1]["input_offer"]) == {"two for one"}
    tab.press("visitors")
    expect(tab["#forecast-chart .ytitle"]).to_have_text("visitors")
    tab.press("Change columns or options")
    expect(tab.labelled("Role of visitors")).to_have_value("target")


def test_the_roles_on_show_are_sent_whatever_the_horizon(tab):
    planned = table(valve=np.arange(len(WAVE)) // 5 % 3, level=[*WAVE[:42], *[None] * 30])
    tab.upload("plant.csv", planned)
    expect(tab.labelled("Role of valve")).to_have_value("input")
    tab.set(**QUICK, horizon="12", sentinels="false")  # The last has the table read again.
    tab.press("Forecast")
    model = tab.shown()
    assert [variable["role"] for variable in model["input"]["variables"]] == ["target", "input"]
    assert (model["input"]["future"], len(tab.trace("plan")["y"])) == (30, 12)


def test_an_answer_goes_with_what_is_in_the_box(tab):
    def lines(count):
        return "\n".join(f"{value:.3f}".replace(".", ",") for value in WAVE[:count])

    tab.set(**QUICK)
    tab.labelled("Numbers").fill(lines(30))
    tab.press("Forecast")
    expect(tab["#problem"]).to_contain_text("How are the numbers written")
    tab.labelled("Numbers").fill(lines(40))
    tab.press(re.compile("^Decimal comma"))
    assert tab.trace("history")["y"] == WAVE[:40].tolist()


@pytest.mark.parametrize("name", ["export.csv", "another export.csv"])
def test_a_chosen_column_goes_by_its_name_in_the_next_file(tab, name):
    tab.set(**QUICK)
    tab.upload("export.csv", table(sales=[1, "?!", *WAVE[2:]], visits=WAVE**2))
    tab.press("sales")
    expect(tab["#problem"]).to_contain_text("was not accepted")
    tab.upload(name, table(visits=WAVE**2, sales=WAVE))
    if name != "export.csv":
        expect(tab["#start-title"]).to_have_text(name)
        expect(tab.labelled("Role of sales")).to_have_value("target")
        tab.press("Forecast")
    assert tab.shown()["input"]["column"] == "sales"


def test_options_that_are_set_after_a_refused_paste_go_with_a_file(tab):
    tab.paste([1, 2])
    expect(tab["#problem"]).to_contain_text("These numbers were not accepted")
    tab.set(**QUICK, maximum="300")
    tab.upload("after.csv", table(y=WAVE))
    assert tab.shown()["options"].items() >= {"method": "kmeans", "maximum": 300}.items()


def test_back_leads_from_the_table_to_the_first_screen(tab):
    tab.upload("two.csv", table(a=WAVE, b=WAVE**2))
    expect(tab["#start-title"]).to_have_text("two.csv")
    tab.page.go_back()
    expect(tab["#sources"]).to_be_visible()


def test_a_bad_option_is_named_in_plain_words_and_the_file_is_not_blamed(tab):
    tab.set(horizon="soon")
    tab.upload("fine.csv", table(y=WAVE))
    expect(tab["#problem h2"]).to_have_text("An option cannot be used")
    expect(tab["#problem p"]).to_have_text("“horizon” should be a whole number from 1 to 100,000, and is “soon”.")
    expect(tab.labelled("horizon")).to_have_attribute("aria-invalid", "true")
    tab.labelled("horizon").fill("")
    tab.labelled("aggregate").select_option("sum")  # Only the service knows what goes together.
    tab.press("Forecast")
    expect(tab["#problem"]).to_contain_text(re.compile("An option cannot be used.*give frequency too"))


def test_a_table_of_several_series_may_be_answered_as_runs(tab):
    runs = [pd.DataFrame({"trial": name, "t": range(36), "y": WAVE[:36] + shift}) for shift, name in enumerate("ab")]
    tab.set(**QUICK)
    tab.upload("trials.csv", pd.concat(runs).to_csv(index=False).encode())
    tab.press("Learn one system from them, as runs")
    expect(tab.labelled("Role of trial")).to_have_value("run")
    tab.press("Forecast")
    assert tab.shown()["input"]["runs"] == 2


def test_the_time_within_runs_is_shown_and_arrow_keys_take_no_role_from_another_column(tab):
    runs = [pd.DataFrame({"trial": number, "t": range(36), "x": WAVE[:36], "u": WAVE[36:]}) for number in (7, 3)]
    tab.upload("trials.csv", pd.concat(runs).to_csv(index=False).encode())
    tab.labelled("Role of trial").select_option("run")
    expect(tab.labelled("Role of t")).to_have_value("time")
    for _ in range(4):
        tab.labelled("Role of u").press("ArrowDown")
    expect(tab.labelled("Role of t")).to_have_value("")
    tab.labelled("Role of u").press("ArrowUp")
    expect(tab.labelled("Role of u")).to_have_value("covariate")
    expect(tab.labelled("Role of t")).to_have_value("time")
    tab.check_tab_order("#preview")


def test_a_short_series_in_one_row_is_counted_and_not_taken_for_columns(tab):
    tab.set(**QUICK)
    tab.paste(WAVE[:12])
    expect(tab["#problem"]).to_contain_text("has 12 values; a fit needs at least 20")
    expect(tab["#problem button"]).to_have_text(["Try again"])
    tab.labelled("Numbers").fill("\n".join(f"{2000 + year} {value}" for year, value in enumerate(WAVE[:24])))
    tab.press("Try again")
    assert tab.trace("history")["y"] == WAVE[:24].tolist()


def test_one_answer_gives_a_sales_table_its_id_columns_and_its_plan(tab):
    tab.upload("sales.csv", sales())
    tab.press("Forecast all 24 series")
    for column, role in {"store": "id", "item": "id", "day": "time", "sold": "target", "price": "input"}.items():
        expect(tab.labelled(f"Role of {column}")).to_have_value(role)


def test_several_id_columns_and_absent_rows_are_chosen_in_the_table(tab):
    days = pd.date_range("2024", periods=30).delete([5, 9])
    keys = [(store, item) for store in ("north", "south") for item in ("tea", "jam")]
    header = "the number of packets that were sold on that day"
    parts = [pd.DataFrame({"store": store, "item": item, "day": days, header: WAVE[:28]}) for store, item in keys]
    tab.set(absent="zero")
    tab.upload("export.csv", pd.concat(parts).to_csv(index=False).encode())
    expect(tab["#problem button"]).to_have_text(["Forecast all 4 series"])
    for column in ("store", "item"):
        tab.labelled(f"Role of {column}").select_option(label="Series id")
    expect(tab.labelled(f"Role of {header}")).to_have_value("target")
    tab.check()
    tab.press("Forecast")
    expect(tab["#items button"]).to_have_text([re.compile("/".join(key)) for key in keys])
    assert tab.trace("history")["y"][5] == 0
