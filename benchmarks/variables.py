"""Several variables, on generated data. Prints the tables of that name in docs/accuracy.md.

python benchmarks/variables.py plants PYTHON    # a Python that has SysIdentPy
python benchmarks/variables.py measured
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import butter, lfilter
from tables import heading, row
from threadpoolctl import threadpool_limits

import rbfcast
from rbfcast.data import generators

START = 40  # rows of a test record that a simulation starts from


def steps(random, count, hold):
    return random.uniform(-1, 1, count // hold + 1).repeat(hold)[:count]


def driven(velocity, push, size, step):
    """The first coordinate of a flow whose input is held over each step."""
    state, outputs = np.zeros(size), []
    for value in push:
        state = generators.integrate(lambda at, u=value: np.array(velocity(*at, u)), state, step / 2, 3)[-1]
        outputs.append(state[0])
    return np.array(outputs)


def sandwich(push):
    """A saturation between two filters."""
    return lfilter(*butter(2, 0.2), np.tanh(3 * lfilter(*butter(2, 0.15), push)))


def root(level):
    return np.sqrt(max(level, 0))


PLANTS = {  # the law, and the steps for which the input is held
    "Two tanks": (lambda u: driven(lambda y, x, v: (root(x) - root(y), 1 + 0.8 * v - root(x)), u, 2, 0.3), 25),
    "Hardening spring": (lambda u: driven(lambda y, x, v: (x, 2 * v - 0.4 * x - y - y**3), u, 2, 0.3), 4),
    "Motor with friction": (
        lambda u: driven(lambda y, x, v: (x - 0.4 * np.tanh(8 * y) - 0.2 * y, v - x), u, 2, 0.4),
        12,
    ),
    "Filter, saturation, filter": (sandwich, 2),
    "Heater, 15 steps late": (lambda u: lfilter([0] * 15 + [0.1], [1, -0.9], (1 + u) ** 2), 10),
    "Linear resonance": (lambda u: lfilter([0, 0.3, 0.2], [1, -1.5, 0.8], u), 3),
}


def frols(python, *records):
    command, request = [python, Path(__file__).with_name("sysidentpy_peer.py")], json.dumps([*map(list, records)])
    return np.array(json.loads(subprocess.check_output(command, input=request, text=True)))


def boosted(table, lags):
    """A recursive LightGBM for the first column, on the last values of every column and on the inputs now."""
    from lightgbm import Dataset, train

    def features(values, times):
        return np.column_stack([*(values[times - lag] for lag in lags), values[times, 1:]])

    times = np.arange(max(lags), len(table))
    settings = {"learning_rate": 0.05, "min_data_in_leaf": 10, "num_threads": 1, "verbose": -1}
    model = train(settings, Dataset(features(table, times), table[times, 0]), 300)

    def simulate(values, start, count):
        values = values.copy()
        for now in range(start, start + count):
            values[now, 0] = model.predict(features(values, np.array([now])), num_threads=1)[0]
        return values[start : start + count, 0]

    return simulate


def table_of(title, rows, *peers):
    heading(title, "Data", "rbfcast", *peers)
    errors = []
    for name, found in rows:
        errors.append(found)
        row(name, *(f"**{one:.3f}**" if one == min(found) else f"{one:.3f}" for one in found))
    ratios = np.exp(np.log(np.array(errors)[:, :1] / np.array(errors)[:, 1:]).mean(axis=0))
    row("rbfcast over each, geometric mean", "", *(f"{ratio:.2f}" for ratio in ratios))


def plants(python):
    def errors(transition, hold):
        random = np.random.default_rng(0)
        push, plan = steps(random, 1500, hold), steps(random, 1500, hold)
        truth = transition(plan)
        output, history = (clean + random.normal(0, 0.02 * truth.std(), 1500) for clean in (transition(push), truth))
        model = rbfcast.fit({"y": output, "u": push}, inputs="u", horizon=1500 - START)
        found = [
            model.predict(series={"y": history[:START], "u": plan[:START]}, future={"u": plan[START:]}).forecast,
            frols(python, output, push, history[:START], plan),
            boosted(np.column_stack([output, push]), range(1, 19))(
                np.column_stack([history, plan]), START, 1500 - START
            ),
        ]
        return [np.sqrt(np.mean((one - truth[START:]) ** 2)) / truth.std() for one in found]

    rows = ((name, errors(*plant)) for name, plant in PLANTS.items())
    table_of("Free-run RMSE, in standard deviations", rows, "SysIdentPy", "LightGBM")


def measured_series():
    """By name: the dates, the table with the target first, and the period and horizon."""
    random, times = np.random.default_rng(1), np.arange(2400)

    def wandering(memory):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=len(times)))

    hours, days = (pd.date_range("2024-01-01", periods=len(times), freq=step) for step in "hD")
    warmth, wind, sun = 16 + 4 * np.sin(np.pi * (times - 9) / 12) + 6 * wandering(0.99), wandering(0.95), wandering(0.9)
    awake = (1 + 0.3 * np.sin(np.pi * (times - 8) / 12)) * np.where(hours.day_of_week < 5, 1, 0.85)
    felt = lfilter([0.25], [1, -0.75], warmth - 17)
    price, offer = 10 + np.round(wandering(0.8)), random.random(len(times)) < 0.08
    week = np.array([1, 0.9, 0.9, 1, 1.2, 1.6, 0.6])[days.day_of_week]
    return {
        "Hourly load and temperature": (hours, [awake * (100 + 0.4 * felt**2) + 3 * wandering(0.95), warmth], 24, 48),
        "Hourly pollution, wind and sun": (
            hours,
            [awake * np.exp(-0.5 * wind + 0.2 * sun + 0.2 * wandering(0.9)), wind, sun],
            24,
            24,
        ),
        "Daily sales, price and offers": (
            days,
            [week * price**-1.5 * (1 + offer) * np.exp(0.15 * wandering(0.99) + 0.05 * wandering(0)), price, offer],
            7,
            14,
        ),
    }


def measured():
    def errors(dates, columns, period, horizon):
        values = np.column_stack(columns)
        table, first = pd.DataFrame(values, dates).add_prefix("v"), len(values) - 10 * horizon
        model = rbfcast.fit(table[:first], column="v0", inputs=list(table)[1:], horizon=horizon)
        alone, clock = rbfcast.fit(table.v0[:first], horizon=horizon), np.column_stack([dates.hour, dates.day_of_week])
        peer, misses = boosted(np.hstack([values, clock])[:first], (1, 2, 3, period, 7 * period)), []
        for origin in range(first, len(values), horizon):
            found = [
                model.predict(series=table[:origin], future=table.iloc[origin : origin + horizon, 1:]).forecast,
                peer(np.hstack([values, clock]), origin, horizon),
                alone.predict(series=table.v0[:origin]).forecast,
            ]
            misses.append(np.abs(found - values[origin : origin + horizon, 0]).mean(axis=1))
        return list(np.mean(misses, axis=0) / values[:, 0].std())

    rows = ((name, errors(*case)) for name, case in measured_series().items())
    table_of("MAE over ten horizons, in standard deviations", rows, "LightGBM", "rbfcast without the inputs")


if __name__ == "__main__":
    with threadpool_limits(1):
        {"plants": plants, "measured": measured}[sys.argv[1]](*sys.argv[2:])
