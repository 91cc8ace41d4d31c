"""Real `rbfcast` processes for the tests, each on a free port and a data folder of its own."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil
import pytest

# Only a hung test waits this long. It allows for compiling the kernels on a busy machine.
PATIENCE = 120


def pytest_addoption(parser):
    parser.addoption("--rbfcast", default=Path(sys.executable).with_name("rbfcast"), help="the command to test")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Process:
    """`rbfcast serve` or `rbfcast worker`, leading a process group as it would in a terminal."""

    def __init__(self, command, folder, environment):
        self.database = folder / "data" / "rbfcast.sqlite"
        self._log = folder / f"{time.monotonic_ns()}.log"
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("RBFCAST_")}
        own = {"RBFCAST_PORT": "0", "RBFCAST_DATA_DIR": str(self.database.parent), "RBFCAST_WORKERS": "1"}
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                command,
                cwd=folder,
                env=inherited | own | environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.http = httpx.Client(timeout=PATIENCE, trust_env=False)

    @property
    def log(self):
        return self._log.read_text()

    def ready(self):
        def announcement():
            assert self.popen.poll() is None, self.log
            return re.search(r"Serving on (\S+)|Working with", self.log)

        if url := wait_until(announcement)[1]:
            self.http.base_url = url
            self.http.get("/health").raise_for_status()
        return self

    def stop(self, number=signal.SIGTERM):
        os.killpg(self.popen.pid, number)
        return self.popen.wait(PATIENCE)

    def close(self):
        self.http.close()
        if self.popen.returncode is None:  # Not reaped, so the group's id is still ours.
            self.stop(signal.SIGKILL)

    def submit(self, body):
        return self.http.post("/fit", json=body).raise_for_status().json()["id"]

    def model(self, model_id):
        return self.http.get(f"/models/{model_id}").raise_for_status().json()

    def ended(self, model_id):
        def record():
            model = self.http.get(f"/models/{model_id}", params={"wait": 60}).raise_for_status().json()
            return model if model["finished_at"] else None

        return wait_until(record)

    def fit(self, body):
        model = self.ended(self.submit(body))
        assert model["status"] == "succeeded", model["error"]
        return model

    def predict(self, model, **query):
        return self.http.get("/predict", params={"model": model, **query}).raise_for_status().json()

    def descendants(self):
        return psutil.Process(self.popen.pid).children(recursive=True)

    def fit_processes(self):
        """The fits are the fork server's children."""
        fits = []
        for child in psutil.Process(self.popen.pid).children():
            with suppress(psutil.NoSuchProcess):
                fits += child.children()
        return fits

    def sql(self, statement, *parameters):
        with closing(sqlite3.connect(self.database, timeout=30)) as connection, connection:
            return connection.execute(statement, parameters).fetchall()

    def is_writable(self):
        with (
            closing(sqlite3.connect(self.database, timeout=1)) as connection,
            suppress(sqlite3.OperationalError),
        ):
            connection.execute("BEGIN EXCLUSIVE")
            return True
        return False


@pytest.fixture(scope="session")
def until():
    return wait_until


@pytest.fixture(scope="session")
def rbfcast_command(request):
    return str(request.config.getoption("--rbfcast"))


@pytest.fixture
def launch(rbfcast_command, tmp_path):
    """Starts processes that share one data folder. Keywords are settings."""
    with ExitStack() as stack:

        def start(*arguments, **settings):
            settings = {"worker_timeout": 3} | settings
            environment = {f"RBFCAST_{key.upper()}": str(value) for key, value in settings.items()}
            return stack.enter_context(closing(Process([rbfcast_command, *arguments], tmp_path, environment)))

        yield start


@pytest.fixture(scope="session")
def service(rbfcast_command, tmp_path_factory):
    """A server for all the tests that do it no harm."""
    with closing(Process([rbfcast_command, "serve"], tmp_path_factory.mktemp("service"), {})) as process:
        yield process.ready()
        assert "Traceback" not in process.log
