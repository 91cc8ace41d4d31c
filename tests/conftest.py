"""Fixtures that run the service, each process on a free port and a data folder of its own, and bodies to fit."""

import gc
import os
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from harness import Cluster, Database, Process, launcher, postgresql_programs, wait_until
from ordering import long_first
from thrift import Pauser, tune_like_a_fit_process


def pytest_addoption(parser):
    parser.addoption("--require-browser", action="store_true", help="fail, not skip, without Chromium")
    parser.addoption("--rbfcast", default=Path(sys.executable).with_name("rbfcast"), help="the command to test")
    parser.addoption("--require-postgresql", action="store_true", help="fail, not skip, where it is not installed")
    parser.addoption("--require-promtool", action="store_true", help="fail, not skip, where it is not installed")


def pytest_configure():
    tune_like_a_fit_process()


def pytest_collection_finish():
    gc.freeze()  # All that is loaded by now stays, and each full collection would sweep it again.


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    if workers := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):
        items[:] = long_first(items, int(workers))


@pytest.fixture(scope="session")
def until():
    return wait_until


@pytest.fixture(scope="session")
def rbfcast_command(request):
    return str(request.config.getoption("--rbfcast"))


@pytest.fixture
def launch(rbfcast_command, tmp_path):
    """Starts processes that share one data folder. Keywords are settings."""
    with launcher(rbfcast_command, tmp_path) as start:
        yield start


@pytest.fixture(scope="session")
def service(pytestconfig, rbfcast_command, tmp_path_factory):
    """A server for all the tests that do it no harm."""
    with closing(Process([rbfcast_command, "serve"], tmp_path_factory.mktemp("service"), {})) as process:
        pytestconfig.pluginmanager.register(pauser := Pauser(process.ready()))
        yield process
        pytestconfig.pluginmanager.unregister(pauser)
        assert "Traceback" not in process.log


@pytest.fixture(scope="session")
def keyed_service(rbfcast_command, tmp_path_factory):
    """A server with a key and no workers. Its `http` sends the key."""
    with launcher(rbfcast_command, tmp_path_factory.mktemp("keyed")) as start:
        process = start("serve", "--workers", "0", api_key="sesame-1234").ready()
        process.http.headers["Authorization"] = "Bearer sesame-1234"
        yield process


@pytest.fixture(scope="session")
def postgresql_installed(request):
    if postgresql_programs() is None:
        give_up = pytest.fail if request.config.getoption("--require-postgresql") else pytest.skip
        give_up("PostgreSQL is not installed (no initdb), so this test cannot run on it")


@pytest.fixture(scope="session")
def cluster(postgresql_installed):
    with closing(Cluster()) as started:
        yield started


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """An empty database of each kind in turn."""
    return Database(tmp_path, request.getfixturevalue("cluster") if request.param == "postgresql" else None)


@pytest.fixture
def deploy(database, launch):
    """Like `launch`, on each kind of database in turn."""
    return partial(launch, database_url=database.url)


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
