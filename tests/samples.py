"""Series for the tests of the library's parts."""

import numpy as np

from rbfcast.series.gaps import bridge
from rbfcast.series.scenario import Scenario
from rbfcast.series.schema import Schema, Variable
from rbfcast.series.series import Series


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def schema_of(*roles):
    return Schema(tuple(Variable(f"v{column}", role) for column, role in enumerate(roles)))


def series_of(values, *roles):
    """NaN is a gap. Without roles, every column is a target."""
    values = np.asarray(values, float).reshape(len(values), -1)
    observed = ~np.isnan(values)
    return Series(bridge(values, observed), observed, schema_of(*roles or ["target"] * values.shape[1]))


def forecast(forecaster, series, origin, steps):
    return forecaster.roll(Scenario.at(series, np.array([origin]), forecaster.memory, steps))[0]
