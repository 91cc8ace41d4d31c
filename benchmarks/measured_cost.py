"""What `auto` costs on measured tables of several sizes. Prints that table of docs/performance.md. Linux only.

python benchmarks/measured_cost.py
"""

import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from tables import heading, peak_megabytes, row
from threadpoolctl import threadpool_limits

import rbfcast
from rbfcast.forecasting.warm_up import compile_common, compile_rare

JOBS = [  # rows, targets, inputs, horizon, and the share of gaps
    (100, 1, 0, 12, 0),
    (5000, 1, 2, 24, 0),
    (50_000, 1, 2, 24, 0),
    (5000, 1, 2, 240, 0),
    (5000, 10, 2, 24, 0),
    (14_000, 7, 0, 168, 0),
    (6000, 4, 3, 168, 0.05),
]


def hourly_table(rows, targets, inputs, gaps):
    """Loads with a day and a week, a level that they partly share, and a bent response to the weather."""
    random, hours = np.random.default_rng(0), pd.date_range("2019-01-01", periods=rows, freq="h")

    def wandering(memory, count):
        return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=(rows, count)), axis=0)

    day = 2 * np.pi * hours.hour.to_numpy()[:, None] / 24
    weather = wandering(0.98, inputs) + 0.5 * np.sin(day + random.random(inputs))
    response = np.abs(weather - 0.3) @ random.uniform(0.05, 0.2, (inputs, targets))
    season = 0.3 * np.sin(day + random.uniform(0, 3, targets)) - 0.2 * (hours.day_of_week >= 5)[:, None]
    noise = 0.1 * (wandering(0.995, 1) + wandering(0.9, targets)) + 0.04 * wandering(0, targets)
    loads = 100 * np.exp(season + response + noise)
    loads[(random.random((rows // 10, targets)) < gaps).repeat(10, axis=0)] = np.nan
    names = [f"load {number}" for number in range(targets)] + [f"weather {number}" for number in range(inputs)]
    return pd.DataFrame(np.hstack([loads, weather]), hours, names)


def one_fit(rows, targets, inputs, horizon, gaps):
    """In a process of its own, so that the peak of memory is this fit's. A quick fit gives the least of five."""
    table, seconds = hourly_table(rows, targets, inputs, gaps), []
    compile_common()
    compile_rare()
    while len(seconds) < 5 and sum(seconds) < 1:
        started = time.process_time()
        rbfcast.fit(table, column=list(table)[:targets], inputs=list(table)[targets:], horizon=horizon)
        seconds.append(time.process_time() - started)
    print(min(seconds), peak_megabytes())


def main():
    heading("One `auto` fit of an hourly table", "Rows", "Targets", "Inputs", "Horizon", "Gaps", "CPU", "Peak memory")
    for job in JOBS:
        seconds, peak = map(float, subprocess.check_output([sys.executable, __file__, json.dumps(job)]).split())
        row(f"{job[0]:,}", *job[1:4], f"{job[4]:.0%}", f"{seconds:.{1 + (seconds < 1)}f} s", f"{peak:.0f} MB")


if __name__ == "__main__":
    with threadpool_limits(1):
        one_fit(*json.loads(sys.argv[1])) if sys.argv[1:] else main()
