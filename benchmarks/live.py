"""The figures of alarms in docs/accuracy.md.

python benchmarks/live.py [alarms] [panels] [faults] [change]
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from tables import heading, row
from threadpoolctl import threadpool_limits

import rbfcast
from rbfcast.core.options.limits import MAX_PANEL_READINGS
from rbfcast.data import generators
from rbfcast.monitoring.anomalies.events import events_in, pause_for, threshold_for

TRAINING = 2000
RATES = 1, 10
NOISES = (
    "white noise",
    "red noise",
    "daily load",
    "Lorenz, 2% noise",
    "counts",
    "sparse counts",
    "heavy tails",
    "log-normal",
)


def lorenz(rows, r=28, start=(1, 1, 20)):
    return generators.lorenz(3 * rows + 1, s=10, r=r, b=8 / 3, start=start)[3::3]


def stationary(kind, rows, random):
    if kind == "Lorenz, 2% noise":
        return lorenz(rows + 500, start=random.uniform(1, 9, 3))[500:, 0] + random.normal(0, 0.16, rows)
    if kind == "heartbeats":
        phase = np.cumsum(1 + lfilter([0.012], [1, -0.99], random.normal(size=rows))) / 70 % 1
        peaks = (
            height * np.exp(-(((phase - at) / width) ** 2)) for height, at, width in ((1, 0.3, 0.03), (0.3, 0.6, 0.08))
        )
        return sum(peaks) + random.normal(0, 0.02, rows)
    if kind == "daily load":
        hours = np.arange(rows)
        usual = np.sin(hours * np.pi / 24) ** 4 * (1 - 0.5 * (hours // 24 % 7 > 4))
        return usual + lfilter([0.03], [1, -0.9], random.normal(size=rows))
    if kind == "counts":
        return random.poisson(2, rows).astype(float)
    if kind == "sparse counts":
        return random.poisson(0.05, rows).astype(float)
    if kind == "log-normal":
        return random.lognormal(size=rows)
    if kind == "heavy tails":
        return random.standard_t(3, rows)
    return lfilter([1], [1, -0.9 * (kind == "red noise")], random.normal(size=rows))


def false_alarms(feeds, training):
    """The events in 10,000 readings at each rate asked for, from a list of scores for each feed."""
    pause = pause_for(training)
    counts = [
        sum(len(events_in(np.array(scores), 0, threshold_for(rate), pause)) for scores in feeds) for rate in RATES
    ]
    return [f"{1e4 * count / sum(map(len, feeds)):.1f}" for count in counts]


def alarms():
    rows, copies = 60_000, 2
    heading(
        f"False alarms in 10,000 readings, over {copies} feeds of {rows:,}", "Series", *(f"{r} asked" for r in RATES)
    )
    for kind in NOISES:
        series = [stationary(kind, TRAINING + rows, np.random.default_rng(seed)) for seed in range(copies)]
        feeds = [rbfcast.fit(values[:TRAINING]).update(values[TRAINING:]).last_update["scores"] for values in series]
        row(kind, *false_alarms(feeds, TRAINING))


def pooled_scores(kind, count, training, rows):
    values = np.array([stationary(kind, training + rows, np.random.default_rng(seed)) for seed in range(count)])

    def table(part):
        return pd.DataFrame({"unique_id": np.arange(count).repeat(part.shape[1]), "y": part.ravel()})

    panel = rbfcast.fit(table(values[:, :training]))
    batches = []
    step = MAX_PANEL_READINGS // count
    for start in range(training, training + rows, step):
        panel = panel.update(table(values[:, start : start + step]))
        batches.append([item["scores"] for item in panel.last_update["items"]])
    return np.hstack(batches)


def panels(sizes=((100, 150, 500), (21, TRAINING, 2400))):
    columns = (f"{count} of {training:,} + {rows:,}, {rate} asked" for count, training, rows in sizes for rate in RATES)
    heading("False alarms in 10,000 readings of pooled series", "Series", *columns)
    for kind in NOISES:
        cells = []
        for count, training, rows in sizes:
            cells += false_alarms(pooled_scores(kind, count, training, rows), training)
        row(kind, *cells)


def spoilt(values, fault, random):
    """With a fault of 40 rows from row 300, or of one, that stays within about the usual range."""
    values, own = values.copy(), slice(300, 340)
    if fault == "spike":
        values[300] += values.std() * np.sign(values.mean() - values[300])
    elif fault == "skip":
        values = np.delete(values, range(300, 306))
    else:
        values[own] = {
            "stuck": values[300],
            "backward": values[own][::-1],
            "shrunk": values[own] - 0.5 * np.hanning(40) * (values[own] - values.mean()),
            "noisy": values[own] + random.normal(0, 0.2 * values.std(), 40),
        }[fault]
    return values


def faults():
    kinds, copies = ("spike", "stuck", "backward", "shrunk", "noisy", "skip"), 10
    heading(f"Faults that raise an alarm within 100 readings, of {copies}", "Series", *kinds)
    for kind in ("Lorenz, 2% noise", "heartbeats", "daily load"):
        random = np.random.default_rng(7)
        values = stationary(kind, TRAINING + 500 * copies, random)
        model, found = rbfcast.fit(values[:TRAINING]), np.zeros(len(kinds), int)
        for part in values[TRAINING:].reshape(copies, -1):
            for at, fault in enumerate(kinds):
                scores = model.update(spoilt(part, fault, random)).last_update["scores"]
                found[at] += max(scores[300:400]) >= threshold_for(None)
            model = model.update(part)
        row(kind, *found)


def change():
    columns = "Noise", "Stale after", "Before", "Stale", "Refitted 400 later", "1,500 later"
    heading("Lorenz, with r from 28 to 34: the median error 40 steps ahead", *columns)
    before = lorenz(3000)[500:]
    clean = np.vstack([before, lorenz(3000, 34, before[-1])])[:, 0]
    for noise in (0, 0.01):
        seen = clean + np.random.default_rng(0).normal(0, 8 * noise, len(clean))

        def error(model, first, seen=seen):
            origins = range(first, first + 600, 20)
            misses = [model.predict(40, series=seen[:at]).forecast[-1] - clean[at + 39] for at in origins]
            return f"{np.median(np.abs(misses)):.2g}"

        models = {2500: rbfcast.fit(seen[:1500]).update(seen[1500:2500])}
        for end in range(2510, 4001, 10):
            models[end] = models[end - 10].update(seen[end - 10 : end])
        stale = next(end - 2500 for end, model in models.items() if model.last_update["stale"])
        later = models[2500], models[2900].refit(), models[4000].refit()
        row(f"{noise:.0%}", f"{stale} readings", error(models[2500], 1800), *(error(model, 4500) for model in later))


PARTS = {"alarms": alarms, "panels": panels, "faults": faults, "change": change}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        with threadpool_limits(1):
            PARTS[name]()
