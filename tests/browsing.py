"""A tab of the web page as the tests drive it, and the data that they give it."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from harness import ROOT

PATIENCE = 90_000  # milliseconds
WIDTH = 360  # pixels, of a small phone
MARKUP = "=<img src=x onerror=alert(1)><b>'$(x)"
WAVE = (10 + np.sin(np.arange(72) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.1, 72)).round(3)
QUICK = {"method": "kmeans", "dimension": "2", "delay": "1", "centers": "4", "width_scale": "1", "refine": "false"}
SUNSPOTS = ROOT / "examples" / "sunspots.csv"
# What only a mouse could use, and what a user's text would have made if it had become markup.
STRAYS = """[...document.querySelectorAll('main *:not(svg *)')]
    .filter(part => part.matches('img, b') || (part.onclick && !part.matches('a, button, summary'))).length"""
# Tables, names and numbers that do not fit their place.
CUT = """[...document.querySelectorAll('.scroller, .table-columns :is(strong, span), input[type=number], #items span')]
    .filter(part => part.scrollWidth > part.clientWidth + 1).map(part => part.value ?? part.textContent)"""
# Roles whose words do not fit their box. Left to its own width, a box of those words alone shows what they need.
CUT_ROLES = """[...document.querySelectorAll('.table-columns select')].filter(box => {
    const copy = box.cloneNode();
    copy.append(box.selectedOptions[0].cloneNode(true));
    copy.style = "position: absolute; width: auto";
    box.after(copy);
    const needed = copy.offsetWidth;
    copy.remove();
    return needed > box.offsetWidth;
}).map(box => box.value)"""
# It notes which controls of a section the focus has not reached yet.
AWAIT_FOCUS = """section => {
    const controls = [...section.querySelectorAll('a, button, input, select, textarea, summary')];
    const shown = controls.filter(control => control.checkVisibility() && !control.closest('.js-plotly-plot'));
    shown[0].focus();
    section.unreached = new Set(shown.slice(1));
    section.addEventListener('focusin', event => section.unreached.delete(event.target));
    return shown.length + section.querySelectorAll('[tabindex="0"], .js-plotly-plot :is(a, button)').length;
}"""
FILL = """({form}, options) => {
    for (const [name, value] of Object.entries(options)) {
        form.elements[name].value = value;
        for (const kind of ["input", "change"]) form.elements[name].dispatchEvent(new Event(kind));
    }
    document.getElementById("options-title").click();
}"""

expect.set_options(timeout=PATIENCE)


class Tab:
    def __init__(self, page, server, address=""):
        self.page, self.server, self.faults = page, server, []
        self.confirmed = None  # the latest question that was answered with OK
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", self.faults.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or self.faults.append(request.url))
        page.on("dialog", self._answer)
        page.goto(f"{server.http.base_url}{address}")

    def _answer(self, dialog):
        if dialog.type != "confirm":
            self.faults.append(dialog)
            return
        self.confirmed = dialog.message
        dialog.accept()

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def press(self, name):
        self.button(name).press("Enter")

    def labelled(self, label):
        return self.page.get_by_label(label, exact=True)

    def unfold(self, section):
        if self[f"#{section}"].get_attribute("open") is None:
            self[f"#{section}-title"].press("Enter")

    def afresh(self):
        self["header a:text('New forecast')"].press("Enter")

    def set(self, **options):
        """In one go, and the section is then closed again."""
        self["#options-title"].press("Enter")
        self["#options [name=method]"].evaluate(FILL, options)

    def upload(self, name, data):
        self.page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": data})

    def paste(self, values):
        self.labelled("Numbers").fill(" ".join(map(str, values)))
        self.press("Forecast")

    def example(self, title, **options):
        self.set(**QUICK | options)
        self.unfold("examples")
        self.press(re.compile(f"^{title}"))

    def open(self, model, more=""):
        self.page.evaluate("hash => { location.hash = hash }", f"model={model['id']}{more}")
        expect(self["#curl"]).to_contain_text(model["id"])

    def shown(self):
        """The record of the model on screen, once there is one."""
        return self.server.model(re.search("model=([0-9a-f]+)", self["#curl"].inner_text())[1])

    def come_back(self):
        """Return to the tab, which makes the page ask the service at once."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def ask(self, **fields):
        """Fill the form of totals and limits, by its labels, and send it."""
        self.unfold("questions")
        for label, value in fields.items():
            self["#questions"].get_by_label(label).fill(str(value))
        self.press("Ask")

    def look_ahead(self, steps):
        self["#horizon"].fill(str(steps))
        self["#horizon"].press("Enter")
        expect(self["#curl"]).to_contain_text(f"horizon={steps}&")

    def when(self, condition, chart="forecast"):
        """Of the chart's `traces` by name, and its `layout`. The page's policy forbids Playwright's own waiting."""
        script = f"""async () => {{
            for (const end = Date.now() + {PATIENCE}; Date.now() < end; await new Promise(go => setTimeout(go, 20))) {{
                const chart = document.getElementById("{chart}-chart"), {{data, layout}} = chart ?? {{}};
                if (!data) chart?.scrollIntoView({{block: "nearest"}});
                const traces = Object.fromEntries((data ?? []).toReversed().map(trace => [trace.name, trace]));
                const found = data && ({condition});
                if (found) return JSON.stringify(found);
            }}
            throw new Error("the condition never held");
        }}"""
        return json.loads(self.page.evaluate(script))

    def trace(self, name, chart="forecast"):
        return self.when(f"traces[{json.dumps(name)}]", chart)

    def downloaded(self, name="Download CSV"):
        with self.page.expect_download() as download:
            self.press(name)
        filename = download.value.suggested_filename
        if filename.endswith(".xlsx"):
            return filename, pd.read_excel(download.value.path(), sheet_name=None)
        return filename, pd.read_csv(download.value.path())

    def curl(self, block="#curl", folder=None):
        shell = ["sh", "-c", self[block].inner_text()]
        return json.loads(subprocess.check_output(shell, cwd=folder, env=os.environ | {"no_proxy": "*"}))

    def check_tab_order(self, selector):
        """The Tab key must lead from a section's first control to all of its others."""
        for _ in range(self[selector].evaluate(AWAIT_FOCUS)):
            self.page.keyboard.press("Tab")
        assert self[selector].evaluate("section => [...section.unreached].map(control => control.outerHTML)") == []

    def check(self):
        """Any script error, blocked resource, request to another host or sideways scroll or cut text fails."""
        found, self.faults[:] = [*self.faults], []
        assert not found
        layout = self.page.evaluate(f"[document.documentElement.scrollWidth, {STRAYS}, {CUT}, {CUT_ROLES}]")
        assert layout == [WIDTH, 0, [], []]


@contextmanager
def another(window, server, address=""):
    with window.new_page() as page:
        yield (made := Tab(page, server, address))
        made.check()


def table(**columns):
    return pd.DataFrame(columns, pd.date_range("2010", periods=len(WAVE), freq="MS")).to_csv().encode()


def named(service, text):
    return service.http.get("/models", params={"search": text}).json()["items"]


def fit_file(service, data, **options):
    model = service.http.post("/fit", content=data, params=options).raise_for_status().json()
    return service.ended(model["id"])


def observe(service, model, series, timestamps=None):
    body = {"series": series, "timestamps": timestamps}
    return service.http.post(f"/models/{model['id']}/observations", json=body).raise_for_status().json()


def sales():
    """Return CSV of two stores' items, whose prices are planned for 6 days, 2 days or not at all.

    After those 22 series come a new item, and one that cannot be read.
    """
    generator, parts = np.random.default_rng(0), []
    keys = [(store, f"item {number}") for store in ("north", "south") for number in range(11)]
    for number, (store, item) in enumerate(keys):
        days = pd.date_range("2024", periods=42 + (6, 2, 0)[number % 3])
        price = generator.integers(1, 4, len(days))
        sold = 50 + number + 10 * np.sin(np.arange(len(days)) * 2 * np.pi / 7) - 5 * price
        sold = (sold + generator.normal(0, 1, len(days))).round(1)
        sold[42:] = np.nan
        parts.append(pd.DataFrame({"store": store, "item": item, "day": days, "sold": sold, "price": price}))
    others = "north,new,2024-02-12,,2\nsouth,broken,2024-01-01,oops,1\nsouth,broken,2024-01-02,3,1\n"
    return (pd.concat(parts).to_csv(index=False) + others).encode()
