"""Series for the tests of the library's parts."""

import numpy as np
import pandas as pd

from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.gaps import interpolate_gaps
from rbfcast.core.schema import Schema, Variable
from rbfcast.core.series import Series

QUICK = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 10, "refine": False}


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def plant(rows):
    """Daily: a level that follows a valve, and a heat that follows the level and a mode."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"valve": random.uniform(size=rows)}, pd.date_range("2024-01-01", periods=rows, name="date"))
    frame["mode"] = random.choice(["low", "high", "off"], rows, p=[0.6, 0.3, 0.1])
    frame["level"] = frame["valve"].ewm(alpha=0.4).mean()
    frame["heat"] = 1000 * frame["level"] + 100 * (frame["mode"] == "high")
    return frame[["level", "heat", "valve", "mode"]]


def schema_of(*roles):
    return Schema(tuple(Variable(f"v{column}", role) for column, role in enumerate(roles)))


def series_of(values, *roles):
    """NaN is a gap. Without roles, every column is a target."""
    values = np.asarray(values, float).reshape(len(values), -1)
    observed = ~np.isnan(values)
    return Series(interpolate_gaps(values, observed), observed, schema_of(*roles or ["target"] * values.shape[1]))


def forecast(forecaster, series, origin, steps):
    return forecaster.roll(ForecastBatch.at(series, np.array([origin]), forecaster.memory, steps))[0]


def shops(count=12, months=48, seed=0):
    """A long table of monthly sales that differ in size, with one season and offers that raise them by a half."""
    draw, rows = np.random.default_rng(seed), []
    dates = pd.date_range("2019-01-01", periods=months, freq="MS")
    for number in range(count):
        offer = (draw.random(months) < 0.2).astype(float)
        level = 10.0 ** draw.uniform(1, 4) * np.exp(np.cumsum(draw.normal(0, 0.01, months)))
        sales = level * (1 + 0.3 * np.sin(np.pi * dates.month / 6)) * (1 + offer / 2) * draw.normal(1, 0.02, months)
        rows.append(pd.DataFrame({"unique_id": f"shop {number}", "ds": dates, "y": sales, "offer": offer}))
    return pd.concat(rows, ignore_index=True)


def prometheus_answer(series, first=0):
    """What `query_range` answers for pairs of labels and values, a minute apart. None is a sample that is absent."""

    def samples(values):
        steps = ((step, value) for step, value in enumerate(values, first) if value is not None)
        return [[1_704_067_200 + 60 * step, str(value)] for step, value in steps]

    result = [{"metric": labels, "values": samples(values)} for labels, values in series]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}
