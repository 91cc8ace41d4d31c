"""Totals, groups and crossings on real panels, and their cost on a large one: the figures of docs/accuracy.md.

python benchmarks/planning.py [work|report]    # M3 may guide changes; M1 and Tourism are only ever reported
python benchmarks/planning.py cost

The competitions publish no common dates, so each set's series are laid side by side to end together. Each is divided
by its recent mean, or a sum would be little but its largest series.
"""

import sys
import time

import numpy as np
import pandas as pd
from corpus import SOURCES, _competition_series
from panels import STEPS, generated
from tables import heading, peak_megabytes, row
from threadpoolctl import threadpool_limits

import rbfcast

SERIES = 200  # of each set, at most
GROUP = 10  # series that are neighbors in the competition, and so mostly of one kind
CUTOFFS = 3  # a horizon apart
SETS = {"monthly": (12, 3), "quarterly": (8, 4), "yearly": (4, 2)}  # the horizon, and the steps of a total
LIMITS = [("above", 1.05), ("above", 1.15), ("above", 1.4), ("below", 0.95), ("below", 0.8)]  # times the recent mean


def panels(part):
    """Yield a name, a long table, the values that follow it, and the steps of a total, for each set and cutoff."""
    for source in (source for source in SOURCES if source.kind == "business" and source.part == part):
        every = sorted(_competition_series(source.name), key=lambda series: (len(series.sn), series.sn))
        for kind, (horizon, total) in SETS.items():
            chosen = [series for series in every if series.type == kind]
            values = [np.concatenate([series.x, series.xx]).astype(float) for series in chosen]
            values = [series for series in values if len(series) >= (CUTOFFS + 2) * horizon]
            values = [values[number] for number in np.unique(np.linspace(0, len(values) - 1, SERIES).astype(int))]
            values = values[: len(values) // GROUP * GROUP]
            for cutoff in range(1, CUTOFFS + 1):
                ends = [len(series) - cutoff * horizon for series in values]
                scaled = [series / series[end - horizon : end].mean() for series, end in zip(values, ends, strict=True)]
                truth = np.array([series[end : end + horizon] for series, end in zip(scaled, ends, strict=True)])
                pasts = [series[:end] for series, end in zip(scaled, ends, strict=True)]
                yield f"{source.name} {kind}", long_table(pasts, STEPS[int(chosen[0].period)]), truth, total


def long_table(pasts, step):
    dates = pd.date_range(end="2020", periods=max(map(len, pasts)), freq=step)
    frames = [
        pd.DataFrame({"group": f"g{number // GROUP}", "item": f"i{number}", "ds": dates[-len(past) :], "y": past})
        for number, past in enumerate(pasts)
    ]
    return pd.concat(frames, ignore_index=True)


def covered(forecast, truth):
    """Return whether each true value lies in its interval."""
    intervals = [item.intervals[0] for item in forecast.items.values()]
    return [(band.lower <= values) & (values <= band.upper) for band, values in zip(intervals, truth, strict=True)]


def measured(panel, truth, total):
    """Return the hits of each kind of interval, and the stated chance and the outcome of each crossing."""
    totals = truth.reshape(len(truth), -1, total).sum(axis=2)
    hits = [covered(panel.predict(level=80), truth), covered(panel.predict(level=80, total=total), totals)]
    for values, span in ((truth, None), (totals, total)):
        sums = values.reshape(-1, GROUP, values.shape[1]).sum(axis=1)
        hits.append(covered(panel.predict(level=80, by="group", total=span), sums))
    hits.append(covered(panel.predict(level=80, by="all"), truth.sum(axis=0, keepdims=True)))
    crossings = []
    for side, limit in LIMITS:
        chances = [item.crossing.chance for item in panel.predict(**{side: limit}).items.values()]
        passed = np.logical_or.accumulate(truth > limit if side == "above" else truth < limit, axis=1)
        crossings.append(np.column_stack([np.ravel(chances), passed.ravel()]))
    return [np.ravel(kind) for kind in hits], np.vstack(crossings)


def calibration(part):
    hits, crossings = {}, []
    for name, table, truth, total in panels(part):
        panel = rbfcast.fit(table, id_column=["group", "item"], horizon=truth.shape[1])
        found, passed = measured(panel, truth, total)
        hits.setdefault(name, []).append(found)
        crossings.append(passed)
    hits["All"] = [found for cutoffs in hits.values() for found in cutoffs]
    heading("Coverage of 80% intervals", "Set", "Steps", "Totals", "Groups", "Totals of groups", "Sum of all")
    for name, cutoffs in hits.items():
        row(name, *(f"{np.concatenate(kind).mean():.0%}" for kind in zip(*cutoffs, strict=True)))
    chances, outcomes = np.vstack(crossings).T
    heading("Crossings", "Stated chance", "Cases", "Mean stated", "Happened")
    for fifth in range(5):
        inside = np.minimum(chances * 5, 4).astype(int) == fifth
        means = (f"{values[inside].mean():.2f}" for values in (chances, outcomes))
        row(f"{fifth / 5:.1f} to {(fifth + 1) / 5:.1f}", f"{inside.sum():,}", *means)


def cost():
    panel = rbfcast.fit(generated(10_000), horizon=12)
    requests = {"plain": {}, "by=all&total=4&quantile=0.95": {"by": "all", "total": 4, "quantile": 0.95}}
    seconds = {name: [] for name in requests}
    for _ in range(3):
        for name, questions in requests.items():
            began = time.process_time()
            panel.predict(**questions)
            seconds[name].append(time.process_time() - began)
    heading("10,000 series of 100 values, 12 steps ahead", "Request", "CPU")
    for name, times in seconds.items():
        row(name, f"{min(times):.1f} s")
    print(f"\nPeak memory, the fit's included: {peak_megabytes():,.0f} MB")


if __name__ == "__main__":
    task = sys.argv[1] if len(sys.argv) > 1 else "report"
    with threadpool_limits(1):
        if task == "cost":
            cost()
        else:
            calibration(task)
