"""The targets, and the figures of the results that they are judged by."""

from collections.abc import Callable
from dataclasses import dataclass

SMALL, LARGE = 0, 1


@dataclass
class Check:
    row: str  # the feature or scenario that gives the figure
    figure: Callable  # of that row's result: a value and its unit
    limit: float
    is_minimum: bool = False
    label: str | None = None  # of a scenario's figure

    def holds(self, value):
        return value >= self.limit if self.is_minimum else value <= self.limit


def cost(row, interface, size, field, limit):
    unit = "MB" if field == "megabytes" else "s"
    return Check(row, lambda result: (result[interface][size][field], unit), limit)


def over_reference(row, size, limit):
    return Check(row, lambda result: (result["Python"][size]["cpu"] / result["Python"][size]["floor"], "times"), limit)


def figure(row, label, limit, is_minimum=False):
    return Check(row, lambda result: result[label], limit, is_minimum, label)


def beside_loads(request, loads, limit):
    return [figure("Stalls", f"Slowest {request} beside {load}", limit) for load in loads]


THIRTY = "Chaotic system", "Seasonal targets", "Plant"
HEAVY_LOADS = "16 long CSV forecasts", "8 uploads of 12 MB"

# The work, its target in words, and the checks that must all hold.
TARGETS = [
    (
        "`rbfcast forecast` on a tiny file; load a model and forecast",
        "1.5 s; 1 s",
        [cost("Monthly", "Command", SMALL, "wall", 1.5), cost("Load and forecast", "Command", SMALL, "wall", 1)],
    ),
    (
        "`POST /predict` with new history and intervals",
        "8 ms",
        [cost("New history, intervals", "HTTP", SMALL, "wall", 0.008)],
    ),
    ("Reading a million dated rows", "1.5 times `pandas.read_csv` with dates", [over_reference("CSV", LARGE, 1.5)]),
    (
        "A panel of 10,000: reading, and the forecast",
        "1 s each",
        [figure("Panel workers", "A panel of 10,000: reading", 1), figure("Panel workers", "…its forecast", 1)],
    ),
    (
        "A yearly series in a panel (of 150; of 1,500)",
        "half AutoETS's CPU",
        [over_reference("Yearly panel", size, 0.5) for size in (SMALL, LARGE)],
    ),
    ("Two workers on one panel", "1.85 times one", [figure("Panel workers", "…their speed over one's", 1.85, True)]),
    (
        "A papers' method on 1,000 points (`ioc_gb`; `kohonen_ols`)",
        "a third of KMeans + Ridge",
        [over_reference(f"Training `{method}`", SMALL, 1 / 3) for method in ("ioc_gb", "kohonen_ols")],
    ),
    (
        "30 variables (chaotic; seasonal; inputs)",
        "10 s and 500 MB",
        [cost(row, "Python", LARGE, *limit) for limit in (("cpu", 10), ("megabytes", 500)) for row in THIRTY],
    ),
    (
        "`GET /models`; `/health` beside `limit=1000`",
        "a page of 50 in 20 ms, with the documented fields kept or an upgrade step; 0.5 s",
        [cost("List", "HTTP", LARGE, "wall", 0.02), *beside_loads("`/health`", ["`limit=1000`"], 0.5)],
    ),
    (
        "The idle service",
        "1%, 250 MB",
        [figure("Start and idle", "Idle CPU", 1), figure("Start and idle", "Idle memory", 250)],
    ),
    (
        "Warm `GET /predict`, over the other build's rate",
        "as fast",
        [figure("Warm forecasts", "…over the other build's rate", 1, True)],
    ),
]

# Limits that heavy use must keep to.
GUARDS = [
    ("Slowest `/health` beside 16 long CSV forecasts; 8 uploads", "0.5 s", beside_loads("`/health`", HEAVY_LOADS, 0.5)),
    ("Slowest small forecast beside those", "1 s", beside_loads("small forecast", HEAVY_LOADS, 1)),
    (
        "A fit beside a busy loop on every core",
        "4 times",
        [figure("Busy machine", "A fit beside a busy loop on every core", 4)],
    ),
    ("Six uploads of two million rows", "2,500 MB", [figure("Uploads", "Peak memory, six such uploads", 2500)]),
    (
        "CPU that compiling adds to the first start and fit",
        "10 s",
        [figure("First compile", "CPU that compiling adds to the first start and fit", 10)],
    ),
]
