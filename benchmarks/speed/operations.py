"""What the features do, through each interface.

The methods `python`, `http`, `client` and `command` each prepare an action, untimed, and return it. An interface that
lacks the feature returns None. `command_extra` gives the CPU time of any other library calls
that the command has to make, such as a fit.
"""

import itertools
import json
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from uuid import uuid4

import numpy as np

import rbfcast
from speed.inputs import file_content, next_readings
from speed.meter import MAX_REPEATS, Program, measure
from speed.service import RBFCAST

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def command(*arguments, stdin=b"", **options):
    """Return the `rbfcast` command with these options as flags."""
    flags = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            flags += [f"--{flag}={item}" for item in np.atleast_1d(value)]
    return Program(RBFCAST, *arguments, *flags, stdin=stdin)


class Operation:
    runs_fits = True  # whether its service has workers

    def __init__(self, source, **options):
        self.source = source
        self.options = options

    def python(self):
        return None

    def http(self, service):
        return None

    def client(self, service, client):
        return None

    def command(self, service):
        return None

    def command_extra(self):
        return 0


class ReadingEndedError(Exception):
    pass


class Read(Operation):
    """Read a file for a fit: until the first call of `progress`, or until a service with no workers has accepted it."""

    runs_fits = False

    def __init__(self, source, file_format):
        super().__init__(source)
        self.content = file_content(source.table, file_format)

    def python(self):
        def stop(fraction, stage):
            raise ReadingEndedError

        def read():
            with suppress(ReadingEndedError):
                rbfcast.fit(self.content, progress=stop, **self.source.options)

        return read

    def http(self, service):
        return lambda: service.request("POST", "/fit", self.content, **self.source.options)

    def client(self, service, client):
        return lambda: client.fit(self.content, wait=False, **self.source.options)

    def command(self, service):
        if "method" in self.source.options:  # The command always fits, which only a tiny network makes quick.
            return command("forecast", "-", stdin=self.content, **self.source.options)
        return None

    def command_extra(self):
        values = self.source.table.y.to_numpy()
        return measure(lambda: rbfcast.fit(values, **self.source.options).predict()).cpu


class Preview(Operation):
    def http(self, service):
        content = self.source.path.read_bytes()
        return lambda: service.request("POST", "/preview", content)


class Train(Operation):
    """Train one network on states and targets, with no search."""

    @cached_property
    def samples(self):
        windows = np.lib.stride_tricks.sliding_window_view(self.source.table.y.to_numpy(), 20)
        return np.ascontiguousarray(windows[:, 18::-6]), windows[:, -1].copy()

    def python(self):
        return lambda: rbfcast.fit_network(*self.samples, **self.options)


class Fit(Operation):
    """Fit a CSV file, and forecast."""

    def __init__(self, source):
        super().__init__(source)
        self.content = source.path.read_bytes()
        self.stored_as = source.options | {"name": source.name, "keep": 1}

    def python(self):
        return lambda: self.source.fit().predict()

    def http(self, service):
        def fit():
            record = service.fit_file(self.content, **self.stored_as)
            service.get("/predict", model=record["id"])

        return fit

    def client(self, service, client):
        return lambda: client.fit(self.content, **self.stored_as).predict()

    def command(self, service):
        return command("forecast", self.source.path, **self.source.options)


class Predict(Operation):
    """Forecast from the end of the series. A `level` differs a little from call to call, so no answer is a kept one."""

    _calls = itertools.count()

    def questions(self):
        if "level" in self.options:
            return self.options | {"level": self.options["level"] + next(self._calls) / 1000}
        return self.options

    def python(self):
        model = self.source.model
        return lambda: model.predict(**self.questions())

    def http(self, service):
        model_id = self.source.stored(service)
        return lambda: service.get("/predict", model=model_id, **self.questions())

    def client(self, service, client):
        model = client.model(self.source.stored(service))
        return lambda: model.predict(**self.questions())

    def command(self, service):
        return command("forecast", self.source.path, **(self.source.options | self.options))

    def command_extra(self):
        return self.source.fit_seconds


class PredictFromHistory(Predict):
    """Forecast from 500 values of new history."""

    command = Operation.command

    def __init__(self, source, **options):
        super().__init__(source, series=source.table.y[-700:-200].tolist(), **options)

    def http(self, service):
        body = json.dumps({"model": self.source.stored(service), **self.options})
        return lambda: service.post_json("/predict", body)


class Workbook(Predict):
    def python(self):
        predict = super().python()
        return lambda: predict().to_xlsx()

    def http(self, service):
        model_id = self.source.stored(service)
        return lambda: service.get("/predict", headers={"Accept": XLSX}, model=model_id, **self.questions())

    def client(self, service, client):
        predict = super().client(service, client)
        return lambda: predict().to_xlsx()

    def command(self, service):
        return command("forecast", self.source.path, output="forecast.xlsx", **(self.source.options | self.options))


class Chart(Predict):
    http = Operation.http

    def python(self):
        predict = super().python()
        return lambda: predict().save_plot("chart.png")

    def client(self, service, client):
        predict = super().client(service, client)
        return lambda: predict().save_plot("chart.png")

    def command(self, service):
        return command("forecast", self.source.path, plot="chart.png", **(self.source.options | self.options))


class Update(Operation):
    """Send `rows` readings for each of `count` series to a model that has had some already."""

    def __init__(self, source, count, rows):
        super().__init__(source)
        self.count = count
        self.rows = rows
        # Generating a batch costs about as much as a reading, so enough for two interfaces are made ahead.
        self.batches = list(itertools.islice(next_readings(source, count, rows), 2 * MAX_REPEATS + 4))
        self.unsent = iter(range(len(self.batches)))  # to the service, whose model HTTP and the client share

    @cached_property
    def warm_model(self):
        return self.source.model.update(self.batches[0])

    def python(self):
        batches = iter(self.batches[1:])
        model = self.warm_model

        def update():
            nonlocal model
            model = model.update(next(batches))

        return update

    def http(self, service):
        model_id = self.source.stored(service)
        service.request("DELETE", f"/models/{model_id}/observations", start=self.batches[0].ds.iloc[0])
        bodies = [json.dumps({"series": batch.to_dict("list")}) for batch in self.batches]

        def update():
            key = {"Idempotency-Key": uuid4().hex}
            service.post_json(f"/models/{model_id}/observations", bodies[next(self.unsent)], **key)

        update()
        return update

    def client(self, service, client):
        model = client.model(self.source.stored(service))
        return lambda: model.update(self.batches[next(self.unsent)])

    def command(self, service):
        self.warm_model.save("fed.joblib")
        return command("watch", "fed.joblib", stdin=file_content(self.batches[1]))

    def command_extra(self):
        return measure(lambda: rbfcast.load("fed.joblib")).cpu


class Study(Operation):
    """Call a method of a fitted model, which is also a route and a command."""

    def __init__(self, source, method, route, command_name, **query):
        super().__init__(source, **query)
        self.method = method
        self.route = route
        self.command_name = command_name

    def python(self):
        path = self.source.model_path
        return lambda: getattr(rbfcast.load(path), self.method)()  # Loaded anew, as a model may keep its answer.

    def http(self, service):
        path = f"/models/{self.source.stored(service)}/{self.route}"
        return lambda: service.get(path, **self.options)

    def client(self, service, client):
        return getattr(client.model(self.source.stored(service)), self.method)

    def command(self, service):
        return command(self.command_name, self.source.model_path)


class Anomalies(Study):
    """Find the anomalies of the training series. The command takes only a data file, and so fits it first."""

    def __init__(self, source):
        super().__init__(source, "anomalies", "anomalies", "anomalies")

    def command(self, service):
        return command("anomalies", self.source.path, **self.source.options)

    def command_extra(self):
        return self.source.fit_seconds


class Backtest(Operation):
    def __init__(self, source, **options):
        super().__init__(source, **source.options, **options)
        self.content = source.path.read_bytes()

    def python(self):
        return lambda: rbfcast.backtest(self.content, **self.options)

    def http(self, service):
        return lambda: service.finish(service.request("POST", "/backtests", self.content, wait=60, **self.options))

    def client(self, service, client):
        return lambda: client.backtest(self.content, **self.options).to_dict()

    def command(self, service):
        return command("backtest", self.source.path, **self.options)


class Save(Operation):
    def python(self):
        model = self.source.model
        return lambda: model.save("saved.joblib")

    def http(self, service):
        path = f"/models/{self.source.stored(service)}/file"
        return lambda: Path("saved.joblib").write_bytes(service.get(path).content)

    def client(self, service, client):
        model = client.model(self.source.stored(service))
        return lambda: model.save("saved.joblib")


class Load(Operation):
    """Load a model and forecast. Its command is a new Python that does so."""

    def python(self):
        path = self.source.model_path
        return lambda: rbfcast.load(path).predict()

    def command(self, service):
        return Program(sys.executable, "-c", f"import rbfcast; rbfcast.load('{self.source.model_path}').predict()")


class ListModels(Operation):
    """Get a page of 50 among `count` stored models."""

    def __init__(self, source, count, **query):
        super().__init__(source, **query)
        self.count = count

    def http(self, service):
        store_copies(service, self.source.stored(service), self.count)
        self.page = service.get("/models", limit=50, **self.options).json()
        if len(self.page["items"]) != 50:
            raise RuntimeError("the copied models are not listed")
        return lambda: service.get("/models", limit=50, **self.options)

    def client(self, service, client):
        return lambda: list(itertools.islice(client.models(**self.options), 50))

    def command(self, service):
        return command("models", "list", server=str(service.http.base_url), **self.options)


def store_copies(service, model_id, count):
    """Leave `count` copies of a model's record on the service.

    So many fits would take hours. This alone goes behind the documented interface, into the table `models`.
    """
    service.sql("DELETE FROM models WHERE id LIKE 'copy%'")
    columns = service.sql("SELECT name FROM pragma_table_info('models') WHERE name NOT IN ('id', 'name') AND NOT pk")
    listed = ", ".join(f'"{name}"' for (name,) in columns)
    service.sql(
        "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?) "
        f"INSERT INTO models (id, name, {listed}) SELECT 'copy' || n, 'sensor ' || n, {listed} "
        "FROM copies, models WHERE id = ?",
        count,
        model_id,
    )
    service.sql("UPDATE models SET search_text = CAST(name AS BLOB) WHERE id LIKE 'copy%'")
