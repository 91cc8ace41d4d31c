"""How well the intervals and paths of chaotic series hold.

python benchmarks/intervals.py
"""

import timeit

import numpy as np
import systems
from scipy.stats import spearmanr
from tables import heading, row, shown
from threadpoolctl import threadpool_limits

import rbfcast

LEVELS, CHANCES = (80, 95), np.array([0.5, 0.1, 0.9, 0.025, 0.975])[:, None]
SPAN, LONGEST = 3000, 600  # of the origins, and of a forecast


def pinball(truth, quantiles):
    """By lead."""
    misses = truth[:, None] - quantiles
    return np.maximum(CHANCES * misses, (CHANCES - 1) * misses).mean(axis=(0, 1))


def figures(name):
    clean, training = systems.sample(name, SPAN + LONGEST)
    seen = clean + np.random.default_rng(1).normal(0, 0.01 * clean.std(), len(clean))
    model, origins = rbfcast.fit(seen[:training]), np.arange(training, training + SPAN, 50)
    useful = model.report["useful_steps"]
    steps, lead = min(2 * useful, LONGEST), min(useful, LONGEST) // 4
    forecasts = [model.predict(steps, LEVELS, series=seen[:origin]) for origin in origins]
    rows = np.array(
        [[one.forecast, *(x for band in one.intervals for x in (band.lower, band.upper))] for one in forecasts]
    )
    truth = seen[origins[:, None] + np.arange(steps)]
    score = np.exp(np.log(pinball(truth, rows) / pinball(truth, np.quantile(seen[:training], CHANCES))).mean())
    covered = [np.mean((rows[:, at] <= truth) & (truth <= rows[:, at + 1])) for at in (1, 3)]
    correlation = spearmanr((rows[:, 2] - rows[:, 1])[:, lead], np.abs(rows[:, 0] - truth)[:, lead]).statistic
    spread = model.predict(100_000, paths=2).paths[1].std() / seen.std()
    seconds = min(timeit.repeat(lambda: model.predict(100, LEVELS, series=seen[: training + 500]), number=1, repeat=7))
    cover = ", ".join(f"{share:.0%}" for share in covered)
    return useful, f"{score:.2f}", cover, f"{correlation:.2f}", f"{spread:.2f}", shown(seconds)


if __name__ == "__main__":
    columns = (
        "Useful steps",
        "Quantile score",
        "Coverage at 80%, 95%",
        "Width and error",
        "Spread of a path",
        "100 steps",
    )
    heading("With 1% noise", "System", *columns)
    with threadpool_limits(1):
        for name in systems.NAMES:
            row(name, *figures(name))
