import numpy as np
import pytest


def logistic_map(length):
    values = [0.3]
    while len(values) < length:
        values.append(3.8 * values[-1] * (1 - values[-1]))
    return values


@pytest.fixture(scope="session")
def quick():
    """The body of a fit that takes a moment."""
    options = {
        "method": "kohonen_ols",
        "dimension": 2,
        "delay": 1,
        "centers": 12,
        "refine": False,
        "horizon": 5,
    }
    return {"series": logistic_map(200), **options}


@pytest.fixture(scope="session")
def tiny(quick):
    """For tests that need only some model. It takes a tenth of the time of `quick`, whose chaos has to be rehearsed."""
    series = np.sin(np.arange(60) * np.pi / 12) + np.random.default_rng(0).normal(0, 0.1, 60)
    return quick | {"series": series.tolist(), "centers": 4, "width_scale": 1}


@pytest.fixture(scope="session")
def slow():
    """The body of a fit that lasts long enough to be caught running."""
    noise = np.random.default_rng(0).normal(0, 0.02, 3000)
    series = (logistic_map(len(noise)) + noise).tolist()
    return {
        "series": series,
        "method": "kohonen_ols",
        "dimension": 6,
        "delay": 1,
        "centers": 150,
        "refine": False,
        "horizon": 5,
    }


@pytest.fixture(scope="session")
def endless(slow):
    """The body of a fit that outlasts any test, on a server that allows the work."""
    return slow | {"series": slow["series"] * 30, "dimension": 50, "prototypes": 20_000, "epochs": 1000}
