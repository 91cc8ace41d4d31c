"""Tables generated from a seed, and the files that hold them."""

import io
import json
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from variables import sandwich, steps

import rbfcast
from rbfcast.data import generators
from speed.meter import cpu_seconds

PLANNED_ROWS = 240  # that end a table with inputs, and have no target


class Input:
    """A generated table and the options of its fit. Its file and its model are kept in the working directory."""

    seed = 0

    def __init__(self, generator, *arguments, **options):
        self.generator = generator
        self.arguments = arguments
        self.options = options
        self.name = "-".join(map(str, [generator.__name__, *arguments, zlib.crc32(repr(options).encode())]))

    @cached_property
    def table(self):
        return self.generator(np.random.default_rng(self.seed), *self.arguments)

    @cached_property
    def path(self):
        path = Path(f"{self.name}.csv")
        if not path.exists():
            self.table.to_csv(path, index=False)
        return path

    def fit(self):
        return rbfcast.fit(self.path, **self.options)

    @cached_property
    def model_path(self):
        path = self.path.with_suffix(".joblib")
        if not path.exists():
            before = cpu_seconds()
            model = self.fit()
            path.with_suffix(".seconds").write_text(str(cpu_seconds() - before))
            model.save(path)
        return path

    @cached_property
    def model(self):
        return rbfcast.load(self.model_path)

    @property
    def fit_seconds(self):
        return float(self.model_path.with_suffix(".seconds").read_text())

    def stored(self, service):
        """Return the id of its model on the service, which is fitted if need be."""
        found = service.get("/models", name=self.name, status="succeeded").json()["items"]
        record = found[0] if found else service.fit_file(self.path.read_bytes(), name=self.name, **self.options)
        return record["id"]


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def with_noise(random, values, share):
    return values + random.normal(0, share * values.std(), values.shape)


def glass(random, rows, noise=0):
    """The Mackey-Glass system."""
    return pd.DataFrame({"y": with_noise(random, generators.mackey_glass(rows, start=random.uniform(1, 1.4)), noise)})


def lorenz(random, rows):
    """The first variable of Lorenz's system, with 1% noise."""
    states = generators.lorenz(3 * rows + 1500, s=10, r=28, b=8 / 3, start=random.uniform(1, 9, 3))
    return pd.DataFrame({"y": with_noise(random, states[1500::3, 0], 0.01)})


def ring(random, count):
    """2,000 rows of so many variables of Lorenz's ring, with 1% noise."""

    def velocity(x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8

    states = generators.integrate(velocity, random.normal(size=max(count, 5)), 0.03, 2500)
    return pd.DataFrame(with_noise(random, states[500:, :count], 0.01), columns=names("y", count))


def waves(random, count):
    """2,000 rows of so many noisy sines."""
    values = np.sin(np.arange(2000)[:, None] * np.pi / 12 + random.random(count)) + random.normal(0, 0.3, (2000, count))
    return pd.DataFrame(values, columns=names("y", count))


def plant(random, rows, inputs):
    """A saturation between two filters, driven by inputs that jump."""
    table = pd.DataFrame({name: steps(random, rows + PLANNED_ROWS, 5) for name in names("u", inputs)})
    output = sandwich(table.to_numpy()[:rows] @ 0.7 ** np.arange(inputs)) + random.normal(0, 0.01, rows)
    return table.assign(y=pd.Series(output))


def loads(random, rows, targets=1, inputs=0, gaps=0):
    """Hourly loads with a day and a week, a level that they partly share, and a bent response to the weather."""
    observed = rows
    if inputs:
        rows += PLANNED_ROWS

    def wandering(memory, count):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(rows, count)), axis=0)

    hours = pd.date_range("1900", periods=rows, freq="h")
    day = 2 * np.pi * hours.hour.to_numpy()[:, None] / 24
    weather = wandering(0.98, inputs) + 0.5 * np.sin(day + random.random(inputs))
    response = np.abs(weather - 0.3) @ random.uniform(0.05, 0.2, (inputs, targets))
    season = 0.3 * np.sin(day + random.uniform(0, 3, targets)) - 0.2 * (hours.day_of_week >= 5)[:, None]
    noise = 0.1 * (wandering(0.995, 1) + wandering(0.9, targets)) + 0.04 * wandering(0, targets)
    values = 100 * np.exp(season + response + noise)
    values[(random.random((rows // 10, targets)) < gaps).repeat(10, axis=0)] = np.nan
    values[observed:] = np.nan
    table = pd.DataFrame(np.hstack([values, weather]).round(3), columns=names("y", targets) + names("u", inputs))
    return table.assign(ds=hours)


def sales(random, count, rows, step="MS"):
    """A long table of drifting walks. Monthly ones have a season each."""
    walks = np.cumsum(random.normal(0.002, 0.02, (count, rows)), axis=1) + random.normal(0, 0.03, (count, rows))
    if step == "MS":
        phases = np.pi * np.arange(rows) / 6 + random.uniform(0, 7, (count, 1))
        walks += random.uniform(0, 0.3, (count, 1)) * np.sin(phases)
    values = 10 ** random.uniform(1, 4, (count, 1)) * np.exp(walks)
    dates = np.tile(pd.date_range("2000", periods=rows, freq=step), count)
    return pd.DataFrame({"unique_id": np.repeat(names("s", count), rows), "ds": dates, "y": values.round(2).ravel()})


def monthly(random, rows):
    return sales(random, 1, rows).drop(columns="unique_id")


def metrics(random, count, rows, first=0):
    """A long table with a reading a minute, from minute `first`: noise around a level, with a wave of an hour."""
    numbers = np.arange(count).repeat(rows)
    minutes = np.tile(first + np.arange(rows), count)
    values = 50 + numbers % 40 + 10 * np.sin(2 * np.pi * minutes / 60 + numbers) + random.normal(0, 2, len(numbers))
    times = np.datetime64("2020-01-01T00:00:00") + 60 * minutes
    return pd.DataFrame({"unique_id": np.repeat(names("m", count), rows), "ds": times, "y": values.round(6)})


def metric(random, rows, first=0):
    return metrics(random, 1, rows, first).drop(columns="unique_id")


def next_readings(source, count, rows):
    """Yield batch after batch of `rows` readings for the first `count` series of an input of `metric` or `metrics`."""
    random = np.random.default_rng(Input.seed + 1)
    first = source.arguments[-1]
    while True:
        yield metrics(random, count, rows, first)[source.table.columns].astype({"ds": str})
        first += rows


def prometheus_answer(table):
    samples = list(zip(table.ds.astype("datetime64[s]").astype(int), table.y.astype(str), strict=True))
    result = [{"metric": {"__name__": "load"}, "values": samples}]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})


WRITERS = {
    "csv": lambda table, file: table.to_csv(file, index=False),
    "gzip": lambda table, file: table.to_csv(file, index=False, compression={"method": "gzip", "compresslevel": 1}),
    "xlsx": lambda table, file: table.to_excel(file, index=False, engine="openpyxl"),
    "parquet": lambda table, file: table.to_parquet(file, index=False),
    "json": lambda table, file: table.to_json(file, orient="records", date_format="iso"),
    "npy": lambda table, file: np.save(file, table.y.to_numpy()),
    "prometheus": lambda table, file: file.write(prometheus_answer(table).encode()),
}


def file_content(table, file_format="csv"):
    file = io.BytesIO()
    WRITERS[file_format](table, file)
    return file.getvalue()
