"""Every kind of network, rebuilt from its export with NumPy alone."""

import gzip
import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter

import rbfcast
from harness import FORMATS
from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import FitOptions, ReadOptions
from rbfcast.core.reports.networks import ExportedNetwork
from rbfcast.data import generators
from rbfcast.forecasting.presentation.networks import exported_networks
from rbfcast.learners.composite.adjustments import Deseasonalized, PowerTransformed
from rbfcast.learners.composite.calendar_adjusted import with_calendar
from rbfcast.learners.composite.seasonal import Seasonal
from rbfcast.learners.composite.subsets import ColumnSubsetLearner
from rbfcast.learners.composite.transformed import Transformed
from rbfcast.learners.deterministic.kernel_network import KernelNetwork
from rbfcast.learners.deterministic.polynomial_map import PolynomialMap
from rbfcast.learners.deterministic.polynomial_ode import PolynomialOde
from rbfcast.learners.exogenous.on_residuals import ExogenousRegression
from rbfcast.learners.exogenous.output_error_narx import OutputErrorNarx
from rbfcast.learners.forecaster import Wrapper
from rbfcast.learners.stochastic.autoregression import Autoregression
from rbfcast.learners.stochastic.averaged_smoothing import AveragedSmoothing
from rbfcast.preprocessing.seasons.day_of_month import MonthSeason
from rbfcast.reading.reader import read
from rbfcast.selection.prepared_data import PreparedData
from samples import forecast, series_of

DAYS = pd.date_range("2024-01-01", periods=301)
TIMES, NOISE = np.arange(301), np.random.default_rng(0).normal(size=(2, 301))
WAVE = 5 + 2 * np.sin(0.31 * TIMES) + np.sin(2 * np.pi * TIMES / 7) + 0.05 * NOISE[0]
TABLE = pd.DataFrame({"y": WAVE + 0.4 * np.tanh(NOISE[1]), "z": np.cos(0.31 * TIMES), "u": NOISE[1]}, DAYS)
LAGS = Embedding(3, 2)
KERNEL, LINEAR = KernelNetwork(LAGS, 20, 200, ridge=1e-6), Autoregression(Embedding(3), 1, "last")


def calendar_factor(term, t):
    assert term["formula"].startswith("x / exp(")
    days = {name: int(name.removeprefix("day ").removesuffix(" of the month")) for name in term["effects"]}
    return np.exp(sum(size * (DAYS[t].day == days[name]) for name, size in term["effects"].items()) - term["offset"])


def cycle(term, t):
    if term["kind"] == "month":
        return np.take(term["from_start"], DAYS[t].day - 1) + np.take(
            term["from_end"], DAYS[t].days_in_month - DAYS[t].day
        )
    size, period = len(term["profile"]), term["period"]
    return np.interp(t - term["start"], np.arange(size) * period / size, term["profile"], period=period)


def taken_out(networks, term, values, t):
    return output(networks, networks[term["network"]], values, t)[:, 0] if "network" in term else cycle(term, t)


def scaled(networks, variable, values):
    x = values[:, variable["column"]]
    for term in variable["scaling"]:
        if term["kind"] == "affine":
            x = (x - term["offset"]) / (term["scale"] or 1)
        elif term["kind"] in ("sqrt", "log"):
            x = getattr(np, term["kind"])(np.maximum(x - term["offset"], 1e-9))
        elif term["kind"] == "calendar":
            x = x / calendar_factor(term, np.arange(len(x)))
        else:
            x = x - taken_out(networks, term, values, np.arange(len(x)))
    return x


def entry(term, variables, t):
    if term["kind"] in ("cos", "sin"):
        return getattr(np, term["kind"])(2 * np.pi * t / term["period"])
    if term["kind"] == "season":
        return cycle(term, t)
    x = variables[term["variable"]].copy()
    for row in range(1, len(x)) if term["kind"] == "smoothed" else ():
        x[row] = x[row - 1] + (x[row] - x[row - 1]) / term["smoothing"]
    return x[np.maximum(t - term["lag"], 0)]


def output(networks, network, values, t):
    variables = [scaled(networks, one, values) for one in network["variables"]]
    s = np.column_stack([entry(term, variables, t) for term in network["state"]]) - network["state_center"]
    total = s @ network["linear"] + network["bias"]
    z = s @ network["projection"]
    unit = network["formula"].partition("k_j(z) = ")[2].split(", where q = ")  # as it is written
    for j, weights in enumerate(network["weights"]):
        names = {"exp": np.exp, "sum": lambda a: a.sum(axis=1), "prod": lambda a: a.prod(axis=1), "j": j}
        names |= {"centers": network["centers"], "widths": network["widths"]}
        for sign in (1, -1)[: 1 + network["odd"]]:
            names["z"] = sign * z
            names["q"] = eval(unit[-1], names)
            total += sign * np.outer(eval(unit[0], names), weights)
    return total


def rebuilt(networks, network, values, origin):
    """By step and column, in the user's units. The predicted columns are hidden from the origin on."""
    values, found = values.copy(), {}
    values[origin:, [network["variables"][one["variable"]]["column"] for one in network["outputs"]]] = np.nan
    for y, one in zip(output(networks, network, values, np.array([origin]))[0], network["outputs"], strict=True):
        variable = network["variables"][one["variable"]]
        for term in reversed(variable["scaling"]):
            if term["kind"] == "affine":
                y = y * term["scale"] + term["offset"]
            elif term["kind"] in ("sqrt", "log"):
                y = (np.exp(y) if term["kind"] == "log" else max(y, 0) ** 2) + term["offset"]
            elif term["kind"] == "calendar":
                y = y * calendar_factor(term, origin + one["step"])
            else:
                y = y + taken_out(networks, term, values, np.array([origin + one["step"]]))[0]
        found[one["step"], variable["column"]] = y
    return found


@dataclass(frozen=True, eq=False)
class Unknown(Wrapper):
    pass


ALONE, SYSTEM, DRIVEN = {"column": "y"}, {"column": ["y", "z"]}, {"column": "y", "inputs": "u", "covariates": "z"}
KINDS = {
    **{shape: (replace(KERNEL, shape=shape), ALONE) for shape in ("gaussian", "rational", "multiquadric")},
    "symmetric": (replace(KERNEL, pivot="middle"), ALONE),
    "level free": (replace(KERNEL, level_free=True), ALONE),
    "flat": (PolynomialMap(LAGS, 20), ALONE),
    "linear": (AveragedSmoothing("damped", 3), ALONE),
    "direct, on logarithms": (PowerTransformed(Autoregression(Embedding(8), 3, "median", 5), 0), ALONE),
    "seasonal, on roots": (PowerTransformed(Deseasonalized(LINEAR, 5), 0.5), ALONE),
    "several": (KERNEL, SYSTEM),
    "some of several": (ColumnSubsetLearner(KERNEL, (1, 0)), SYSTEM),
    "plant": (ColumnSubsetLearner(OutputErrorNarx(2, 2, 3, units=3, steps=1), (0, 2)), DRIVEN),
    "response": (ExogenousRegression(LINEAR, 1), DRIVEN),
}


def assert_rebuilt(learner, whole, around=Unknown):
    """Gives the export."""
    prepared = PreparedData.of(whole.head(290), FitOptions(season=(7,), outliers="keep"))
    learnt = Transformed(learner.learn(prepared.adjusted), prepared.adjusted_rescale)
    forecaster = Unknown(with_calendar(around(learnt), prepared.adjustments))
    networks = json.loads(json.dumps(exported_networks(forecaster, whole.schema)))
    assert TypeAdapter(list[ExportedNetwork]).validate_python(networks) == networks
    (path,) = forecaster.roll(ForecastBatch.at(whole, np.array([290]), forecaster.memory, 3))
    found = rebuilt(networks, networks[0], whole.values, 290)
    # A forecast smooths an input only as far back as matters.
    np.testing.assert_allclose(
        list(found.values()), [path[place] for place in found], rtol=1e-3 if networks[1:] else 1e-7
    )
    return networks


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_network_is_rebuilt(kind):
    learner, roles = KINDS[kind]
    networks = assert_rebuilt(learner, read(TABLE, None, ReadOptions(**roles)))
    assert [one["role"] for one in networks] == ["predictor", *["response"] * (kind == "response")]
    assert networks[0]["odd"] == (kind == "symmetric")


def test_a_network_in_double_double_is_rebuilt_with_long_decimals():
    series = series_of(generators.mackey_glass(120))
    forecaster = KernelNetwork(Embedding(3), 90, 90, sharpness=0.03, ridge=1e-24).learn(series.head(100))
    (network,) = json.loads(json.dumps(exported_networks(forecaster, series.schema)))
    (scaling,) = network["variables"][0]["scaling"]
    z = (series.values[99:96:-1, 0] - scaling["offset"]) / scaling["scale"] @ network["projection"]
    with localcontext(prec=40):
        total = 0
        for center, (high,), (low,) in zip(network["centers"], network["weights"], network["low_weights"], strict=True):
            q = sum((Decimal(a) - Decimal(b)) ** 2 for a, b in zip(z, center, strict=True))
            total += (Decimal(high) + Decimal(low)) * (1 + q / (8 * Decimal(network["widths"][0]) ** 2)) ** -4
    assert np.abs(network["weights"]).max() > 1e12
    assert float(total) * scaling["scale"] + scaling["offset"] == pytest.approx(
        forecast(forecaster, series, 100, 1)[0, 0], abs=1e-9
    )


def test_a_differential_equation_is_rebuilt():
    start = ((0, 0), (0, -0.3), (0.3, 0))
    series = series_of(np.sin(0.31 * TIMES))
    forecaster = PolynomialOde(start, 1, 2, 1, 1.0, (0.0,), (0.7,), KERNEL, True).learn(series)
    (network,) = json.loads(json.dumps(exported_networks(forecaster, series.schema)))
    assert TypeAdapter(ExportedNetwork).validate_python(network) == network
    assert [variable["column"] for variable in network["variables"]] == [0, None]
    assert network["centers"] == [[0, 0], [1, 0], [0, 1]]
    np.testing.assert_allclose(np.sort(np.linalg.eigvals(network["weights"][1:]).imag), [-0.31, 0.31], atol=1e-5)


def test_calendar_effects_are_rebuilt():
    (network,) = assert_rebuilt(Deseasonalized(LINEAR, 5), read(pd.Series(WAVE * (1 + 3 * (DAYS.day == 17)), DAYS)))
    assert network["variables"][0]["scaling"][0]["effects"] == {"day 17 of the month": pytest.approx(np.log(4), 0.05)}


def test_the_day_of_the_month_of_format_2_is_rebuilt():
    series = read(pd.Series(WAVE, DAYS))
    month = MonthSeason(30.44, series.calendar, 300, NOISE[:, :31])
    (network,) = assert_rebuilt(LINEAR, series, lambda inner: Seasonal(inner, ((month,),)))
    assert "month" in [term["kind"] for term in network["variables"][0]["scaling"]]


def test_a_papers_network_gives_the_models_forecast_and_cannot_be_changed_through_its_export():
    model = rbfcast.fit(WAVE[:300], method="kmeans", dimension=2, centers=5, refine=False)
    (network,) = networks = model.networks
    assert rebuilt(networks, network, WAVE[:, None], 300)[0, 0] == pytest.approx(model.predict(1).forecast[0])
    assert network["about"] == model.report["networks"][0]
    network["about"]["seasons"].append(7)
    assert model.networks[0]["about"]["seasons"] == []


def test_every_kind_of_model_in_format_1_is_exported(tmp_path):
    stored = FORMATS / "1/kinds.sqlite.gz"
    (tmp_path / "db").write_bytes(gzip.decompress(stored.read_bytes()))
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        files = database.execute("SELECT data FROM blobs WHERE kind = 'model'").fetchall()
    compared = 0
    for (file,) in files:
        (tmp_path / "model").write_bytes(file)
        model = rbfcast.load(tmp_path / "model")
        networks, history = model.networks, model.fitted.history
        assert [len(one["centers"]) for one in networks] == [one["centers"] for one in model.report["networks"]]
        if not any(one.get("denoised") for one in model.report["networks"]):
            history = replace(history, observed=np.ones_like(history.observed))  # A forecast would mend a gap first.
            values = np.pad(history.values, ((history.start, 1), (0, 0)), mode="edge")
            votes = sorted(rebuilt(networks, one, values, history.end)[0, 0] for one in networks)
            slack = 1e-6 * (np.ptp(values) or 1)
            (path,) = model.fitted.forecaster.roll(
                ForecastBatch.at(history, np.array([len(history)]), model.fitted.forecaster.memory, 1)
            )
            assert votes[0] - slack <= path[0, 0] <= votes[-1] + slack
            compared += 1
    assert compared >= 5
