"""The features, each with its input at any size, and its peer or floor."""

from collections.abc import Callable
from dataclasses import dataclass

from speed import references as against
from speed.inputs import Input, glass, loads, lorenz, metric, metrics, monthly, names, plant, ring, sales, waves
from speed.operations import (
    Anomalies,
    Backtest,
    Chart,
    Fit,
    ListModels,
    Load,
    Predict,
    PredictFromHistory,
    Preview,
    Read,
    Save,
    Study,
    Train,
    Update,
    Workbook,
)

INTERFACES = "Python", "HTTP", "Client", "Command"
PYTHON = INTERFACES[:1]


@dataclass
class Feature:
    name: str
    size: int  # of the large input; the small one has a tenth
    unit: str
    operation: Callable  # of a size
    reference: against.Reference
    interfaces: tuple = INTERFACES
    large: tuple = INTERFACES[:3]  # those that get the large input too, unless every size is asked for
    min_repeats: int = 0

    @property
    def sizes(self):
        return self.size // 10, self.size


UNITS = {"centers": 34, "width": 0.3, "refine": False}
NETWORK = {"dimension": 4, "delay": 6, **UNITS}
TINY_NETWORK = {"method": "kmeans", "dimension": 1, "delay": 1, "centers": 2, "width": 1, "refine": False, "horizon": 1}


def reading(name, file_format, size, reference, **flags):
    def operation(rows):
        return Read(Input(metric, rows, **TINY_NETWORK), file_format)

    return Feature(name, size, "rows", operation, reference, **flags)


def training(method):
    def operation(size):
        return Train(Input(glass, size + 19), method=method, **UNITS)

    return Feature(f"Training `{method}`", 10_000, "points", operation, against.kmeans_ridge, min_repeats=10)


def fitting(name, size, unit, source, reference=against.grid_search, large=PYTHON, **flags):
    return Feature(name, size, unit, lambda n: Fit(source(n)), reference, large=large, **flags)


def long_fit(name, size, source, reference):
    return fitting(name, size, "rows", source, reference, interfaces=PYTHON)


def question(name, reference, **questions):
    return Feature(name, 1200, "steps", lambda n: Predict(months(), horizon=n, level=80, **questions), reference)


def months(rows=240):
    return Input(monthly, rows, horizon=12)


def panel(count):
    return Input(sales, count, 100, horizon=12)


def years(count):
    return Input(sales, count, 25, "YS", horizon=6)


def hours(rows, targets=1, inputs=0, gaps=0, horizon=24):
    roles = {"inputs": names("u", inputs)} if inputs else {}
    return Input(loads, rows, targets, inputs, gaps, column=names("y", targets), horizon=horizon, **roles)


def driven(rows, inputs):
    return Input(plant, rows, inputs, inputs=names("u", inputs))


def variables(generator, count):
    return Input(generator, count, column=names("y", count))


def network(rows, method="ioc_gb"):
    return Input(glass, rows, method=method, **NETWORK)


CHAOS = Input(glass, 2000)

# fmt: off
FEATURES = {
    "Reading": [
        reading("CSV", "csv", 1_000_000, against.read_csv, large=INTERFACES),
        reading("CSV in gzip", "gzip", 50_000, against.read_gzip),
        reading("xlsx", "xlsx", 5000, against.read_excel),
        reading("Parquet", "parquet", 50_000, against.read_parquet),
        reading("JSON", "json", 50_000, against.read_json),
        reading("npy", "npy", 50_000, against.read_npy),
        reading("Prometheus", "prometheus", 50_000, against.read_prometheus),
        Feature("Long table", 1000, "series", lambda n: Read(panel(n), "csv"), against.read_csv),
        Feature("Preview", 100_000, "rows", lambda n: Preview(Input(metric, n)), against.read_csv_as_text),
    ],
    "Fits": [
        *map(training, ["ioc_gb", "kohonen_ols", "kmeans", "ols", "ran"]),
        fitting("Given network", 10_000, "rows", network, large=INTERFACES[:3]),
        fitting("Clean chaos", 2000, "rows", lambda n: Input(glass, n), against.rollout_search),
        fitting("Noisy chaos", 2000, "rows", lambda n: Input(glass, n, 0.01), against.rollout_search),
        fitting("Monthly", 240, "rows", months, against.AutoEts(12), large=INTERFACES[:3], min_repeats=2),
        fitting("Hourly, 2 inputs", 5000, "rows", lambda n: hours(n, inputs=2)),
        fitting("Plant", 30, "inputs", lambda n: driven(2000, n)),
        fitting("Chaotic system", 30, "variables", lambda n: variables(ring, n)),
        fitting("Seasonal targets", 30, "targets", lambda n: variables(waves, n)),
        fitting("3 targets, gaps", 240, "steps", lambda n: hours(500, 3, 1, 0.05, horizon=n), interfaces=PYTHON),
        fitting("Monthly panel", 1000, "series", panel, against.AutoEts(12)),
        fitting("Yearly panel", 1500, "series", years, against.AutoEts(1)),
        Feature("Backtest", 10, "windows", lambda n: Backtest(months(), windows=n), against.separate_fits,
                large=PYTHON),
    ],
    "Forecasts": [
        Feature("From the end", 1200, "steps", lambda n: Predict(months(), horizon=n), against.answer_as_json),
        Feature("New history, network", 1000, "steps",
                lambda n: PredictFromHistory(network(1000), horizon=n), against.ridge_loop),
        Feature("New history, intervals", 1000, "steps",
                lambda n: PredictFromHistory(CHAOS, horizon=n, level=80), against.kernel_ridge_loop,
                min_repeats=5),
        question("Intervals", against.answer_as_json),
        question("100 paths", against.forecast_and_draws, paths=100),
        question("Totals", against.forecast_and_draws, total=12, quantile=0.95),
        question("Crossings", against.forecast_and_draws, above=1000),
        question("Reasons", against.forecast_per_component, explain=True),
        Feature("3 targets", 10_000, "steps",
                lambda n: Predict(hours(300, 3), horizon=n, level=80), against.answer_as_json, large=PYTHON),
        Feature("Panel", 200, "series", lambda n: Predict(panel(n), level=80), against.answer_as_json),
        Feature("Groups", 200, "series", lambda n: Predict(panel(n), level=80, by="all"), against.forecast_and_draws),
        Feature("Workbook", 200, "series", lambda n: Workbook(panel(n), level=80), against.to_excel),
        Feature("Chart", 1200, "steps", lambda n: Chart(months(), horizon=n, level=80), against.savefig),
    ],
    "Models": [
        Feature("Update", 10, "readings", lambda n: Update(Input(metric, 300), 1, n), against.isolation_forest),
        Feature("Backfill", 5000, "readings", lambda n: Update(Input(metric, 300), 1, n), against.isolation_forest),
        Feature("Panel update", 200, "series",
                lambda n: Update(Input(metrics, n, 100), n, 1), against.isolation_forest),
        Feature("Panel update, holidays", 200, "series",
                lambda n: Update(Input(metrics, n, 100, holidays="US"), n, 1), against.isolation_forest),
        Feature("Anomalies", 10_000, "rows", lambda n: Anomalies(network(n)), against.isolation_forest_fit),
        Feature("Smoothing", 2000, "rows",
                lambda n: Study(Input(lorenz, n), "smoothed", "series", "smooth", smoothed=True),
                against.forecast_as_long),
        Feature("Spectrum", 2000, "rows",
                lambda n: Study(Input(lorenz, n), "dynamics", "dynamics", "dynamics"), against.its_fit, large=PYTHON),
        Feature("Save", 200, "series", lambda n: Save(panel(n)), against.joblib_dump),
        Feature("Load and forecast", 240, "rows",
                lambda n: Load(months(n)), against.unpickle_and_forecast, min_repeats=2),
        Feature("List", 10_000, "models", lambda n: ListModels(CHAOS, n), against.page_as_json),
        Feature("Search", 10_000, "models", lambda n: ListModels(CHAOS, n, search="sensor 1"), against.page_as_json),
    ],
    "Long": [
        long_fit("Long clean chaos", 1_000_000, lambda n: Input(glass, n), against.rollout_search),
        long_fit("Long noisy chaos", 1_000_000, lambda n: Input(glass, n, 0.01), against.rollout_search),
        long_fit("Long `ioc_gb`", 1_000_000, lambda n: Input(glass, n, 0.01, method="ioc_gb"), against.rollout_search),
        long_fit("Long hourly", 1_000_000, hours, against.grid_search),
        long_fit("Long horizon, 7 targets", 14_000, lambda n: hours(n, 7, horizon=168), against.grid_search),
        long_fit("Long plant", 100_000, lambda n: driven(n, 5), against.grid_search),
    ],
}
# fmt: on
