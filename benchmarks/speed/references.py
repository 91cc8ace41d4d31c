"""The peers and floors that the library's calls are held against. Each gives the CPU time of an operation's like."""

import io
import json
import pickle
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pydantic_core
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from peers import tuned_kernel_ridge
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

import rbfcast
from speed.inputs import file_content
from speed.meter import measure

KERNEL_ROWS = 2000  # the most that a KernelRidge is given, as its cost is cubic


@dataclass
class Reference:
    label: str
    limit: float  # the ratio to it beyond which a row is marked: 1 for a peer, 2 for a floor
    seconds: Callable


def reference(label, limit):
    """Make a reference of a function that prepares an action for an operation."""
    return lambda prepare: Reference(label, limit, lambda operation: measure(prepare(operation)).cpu)


def peer(label):
    return reference(label, 1)


def floor(label):
    return reference(label, 2)


def reader(label, read):
    return floor(label)(lambda operation: lambda: read(io.BytesIO(operation.content)))


read_csv = reader("`read_csv`", lambda file: pd.read_csv(file, parse_dates=["ds"]))
read_gzip = reader("`read_csv`", lambda file: pd.read_csv(file, parse_dates=["ds"], compression="gzip"))
read_excel = reader("`read_excel`", pd.read_excel)
read_parquet = reader("`read_parquet`", pd.read_parquet)
read_json = reader("`read_json`", lambda file: pd.read_json(file, convert_dates=["ds"]))
read_npy = reader("`np.load`, sorted", lambda file: np.sort(np.load(file)))
read_prometheus = reader("`json.load`", lambda file: np.array(json.load(file)["data"]["result"][0]["values"], float))


@floor("`read_csv`")
def read_csv_as_text(operation):
    return lambda: pd.read_csv(operation.source.path)


def _kmeans_ridge(states, targets):
    centers = KMeans(34, n_init=1, random_state=0).fit(states).cluster_centers_
    ridge = Ridge(1e-8).fit(rbf_kernel(states, centers, gamma=0.5 / 0.3**2), targets)
    return lambda state: ridge.predict(rbf_kernel(state, centers, gamma=0.5 / 0.3**2))


@peer("KMeans + Ridge")
def kmeans_ridge(operation):
    return lambda: _kmeans_ridge(*operation.samples)


def _standardized(operation):
    values = operation.source.table.drop(columns="ds", errors="ignore").dropna()[-KERNEL_ROWS:]
    return (values - values.mean()) / values.std()


@peer("rollout search")
def rollout_search(operation):
    """The 45 KernelRidge fits, ranked by their rollouts, of docs/accuracy.md."""
    is_noisy = any(operation.source.arguments[1:])
    return lambda: tuned_kernel_ridge(_standardized(operation).y.to_numpy(), is_noisy)


@peer("grid search")
def grid_search(operation):
    """28 KernelRidge fits of one step of all targets, on 24 lags of all variables."""
    table = _standardized(operation)
    states = sliding_window_view(table.to_numpy()[:-1], 24, axis=0).reshape(len(table) - 24, -1)
    grid = {"alpha": [1e-3, 0.03, 1], "gamma": np.array([0.1, 0.3, 1]) / states.shape[1]}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=TimeSeriesSplit(3))
    return lambda: search.fit(states, table.filter(like="y").to_numpy()[24:])


class AutoEts:
    """statsforecast's fit and forecast, in its own environment. Of a panel it gets a sample, and its time is scaled."""

    label = "AutoETS"
    limit = 1
    python = None

    def __init__(self, period):
        self.period = period

    def seconds(self, operation):
        if not self.python:
            return None
        table = operation.source.table
        series = table.y.to_numpy().reshape(-1, table.ds.nunique())
        sample = series[: max(1, 3000 // series.shape[1])]
        cases = [(values.tolist(), self.period, operation.source.options["horizon"]) for values in sample]
        arguments = [self.python, Path(__file__).parents[1] / "statsforecast_peer.py", "ets"]
        answer = subprocess.run(arguments, input=json.dumps(cases), capture_output=True, text=True, check=True)
        return json.loads(answer.stdout)["seconds"] * len(series) / len(sample)


def _recursion(operation, lags, train):
    windows = sliding_window_view(operation.source.table.y.to_numpy(), lags + 1)
    predict = train(windows[:, :-1], windows[:, -1])

    def forecast():
        path = list(operation.options["series"])
        for _ in range(operation.options["horizon"]):
            path.append(predict(np.array([path[-lags:]]))[0])

    return forecast


@peer("Ridge loop")
def ridge_loop(operation):
    return _recursion(operation, 4, _kmeans_ridge)


@peer("KernelRidge loop")
def kernel_ridge_loop(operation):
    return _recursion(operation, 24, lambda *samples: KernelRidge(1e-4, kernel="rbf").fit(*samples).predict)


@floor("its JSON")
def answer_as_json(operation):
    answer = operation.python()().to_dict()
    return lambda: json.dumps(answer)


def _plain_forecast(operation):
    horizon = operation.options.get("horizon")
    return operation.source.model.predict(horizon, level=operation.questions()["level"])


@floor("forecast + draws")
def forecast_and_draws(operation):
    """A forecast with intervals, and as many normal draws for each of its values as the answer is documented to use."""
    shape = len(_plain_forecast(operation).to_frame()), operation.options.get("paths", 2003)
    random = np.random.default_rng(0)
    return lambda: (_plain_forecast(operation), random.standard_normal(shape, np.float32))


@floor("forecast per reason")
def forecast_per_component(operation):
    count = len(operation.python()().components)
    return lambda: [_plain_forecast(operation) for _ in range(count)]


@floor("`to_excel`")
def to_excel(operation):
    table = _plain_forecast(operation).to_frame()
    return lambda: file_content(table, "xlsx")


@floor("`savefig`")
def savefig(operation):
    def draw():
        forecast = _plain_forecast(operation)
        figure = Figure()
        axes = figure.subplots()
        axes.plot(forecast.forecast)
        axes.fill_between(range(len(forecast.forecast)), forecast.intervals[0].lower, forecast.intervals[0].upper)
        figure.savefig("peer.png")

    return draw


@floor("IsolationForest")
def isolation_forest(operation):
    """Scoring a window of 16 values for each reading, with no forecast."""
    windows = sliding_window_view(operation.source.table.y.to_numpy(), 16)
    forest = IsolationForest(random_state=0).fit(windows)
    readings = np.resize(windows, (operation.count * operation.rows, 16))
    return lambda: forest.score_samples(readings)


@peer("IsolationForest")
def isolation_forest_fit(operation):
    windows = sliding_window_view(operation.source.table.y.to_numpy(), 16)
    return lambda: IsolationForest(random_state=0).fit(windows).score_samples(windows)


@floor("its fits")
def separate_fits(operation):
    table = operation.source.table
    horizon = operation.options["horizon"]
    cutoffs = np.unique(table.ds)[-horizon * np.arange(1, operation.options["windows"] + 1)]
    return lambda: [rbfcast.fit(table[table.ds < cutoff], horizon=horizon).predict() for cutoff in cutoffs]


@floor("forecast as long")
def forecast_as_long(operation):
    return lambda: rbfcast.load(operation.source.model_path).predict(len(operation.source.table))


its_fit = Reference("its fit", 2, lambda operation: operation.source.fit_seconds)


@floor("`joblib.dump`")
def joblib_dump(operation):
    data = joblib.load(operation.source.model_path)
    return lambda: joblib.dump(data, "peer.joblib")


@floor("`pickle.loads` + forecast")
def unpickle_and_forecast(operation):
    pickled = pickle.dumps(operation.source.model)
    return lambda: pickle.loads(pickled).predict()


@floor("its JSON")
def page_as_json(operation):
    return lambda: pydantic_core.to_json(operation.page)
