"""Sixty clean chaotic series that guided no choice in `auto`, beside `outliers=keep` and kernel ridge.

python benchmarks/unseen_chaos.py [FIRST LAST]    # the systems in that range; about ten minutes for all

Each system gives three series, which differ in the variable, the sampling rate and the length. A figure is the mean
number of steps until the served forecast is off by 0.4 standard deviations, over later origins.
"""

import sys
import warnings

import numpy as np
import peers
from tables import heading, row
from threadpoolctl import threadpool_limits

import rbfcast
from rbfcast.core.embedding import decorrelation_time
from rbfcast.data import generators

HORIZON, ORIGINS, SPACING, LOST = 2000, 8, 100, 0.4
VARIANTS = ((1500, 3), (2000, 4), (1000, 5))  # training values, and samples in a decorrelation time
ROWS = 2000 + ORIGINS * SPACING + HORIZON
STEP, SETTLING = 0.04, 5000

# Each system's velocity or next state, and its start. Most are from Sprott, "Chaos and Time-Series Analysis", 2003.
FLOWS = {
    "Sprott E": (lambda x, y, z: (y * z, x * x - y, 1 - 4 * x), (0.06, 0.05, 0.04)),
    "Sprott F": (lambda x, y, z: (y + z, 0.5 * y - x, x * x - z), (0.06, 0.05, 0.04)),
    "Sprott R": (lambda x, y, z: (0.9 - y, 0.4 + z, x * y - z), (0.06, 0.05, 0.04)),
    "Quadratic jerk": (lambda x, y, z: (y, z, y * y - x - 2.017 * z), (-0.9, 0, 0.5)),
    "Cubic jerk": (lambda x, y, z: (y, z, x * y * y - x - 2.028 * z), (0, 0.96, 0)),
    "Arneodo": (lambda x, y, z: (y, z, 5.5 * x - 3.5 * y - z - x**3), (0.06, 0.05, 0.04)),
    "Double scroll": (lambda x, y, z: (y, z, 0.8 * (np.sign(x) - x - y - z)), (0.01, 0.01, 0)),
    "Complex butterfly": (lambda x, y, z: (0.55 * (y - x), -z * np.sign(x), abs(x) - 1), (0.2, 0, 0)),
    "Four wings": (lambda x, y, z: (0.2 * x + y * z, -0.01 * x - 0.4 * y - x * z, -z - x * y), (1, -1, 1)),
    "Tigan": (lambda x, y, z: (2.1 * (y - x), 27.9 * x - 2.1 * x * z, x * y - 0.6 * z), (0.1, -0.3, 0.2)),
    "Arneodo-Coullet-Tresser": (
        lambda x, y, z: (1.8 * (x - y), x * z - 7.2 * y + 0.02 * x**3, x * y - 2.7 * z - 0.07 * z * z),
        (0.5, 0, 0),
    ),
    "Rabinovich-Fabrikant": (
        lambda x, y, z: (y * (z - 1 + x * x) + 0.87 * x, x * (3 * z + 1 - x * x) + 0.87 * y, -2 * z * (1.1 + x * y)),
        (-1, 0, 0.5),
    ),
    "Lorenz 96": (
        lambda *x: tuple((x[(i + 1) % 6] - x[i - 2]) * x[i - 1] - x[i] + 8 for i in range(6)),
        (8.1, 8, 8, 8, 8, 8),
    ),
}
DRIVEN = {  # The third variable is the phase of the drive.
    "Ueda": (lambda x, y, z: (y, 7.5 * np.sin(z) - x**3 - 0.05 * y, 1), (2.5, 0, 0)),
    "Shaw-van der Pol": (lambda x, y, z: (y + np.sin(z), (1 - x * x) * y - x, 2), (1.3, 0, 0)),
    "Two-well Duffing": (lambda x, y, z: (y, x - x**3 - 0.25 * y + 0.4 * np.sin(z), 1), (0.2, 0, 0)),
}
MAPS = {
    "Holmes map": (lambda x, y: (y, 2.77 * y - y**3 - 0.2 * x), (1.6, 0)),
    "Burgers map": (lambda x, y: (0.75 * x - y * y, 1.75 * y + x * y), (-0.1, 0.1)),
    "Delayed logistic map": (lambda x, y: (2.27 * x * (1 - y), x), (0.001, 0.001)),
}
NAMES = [*FLOWS, *DRIVEN, *MAPS, "Mackey-Glass 27"]
FAST = ("Lorenz 96", "Tigan", "Rabinovich-Fabrikant")  # which need a finer step


def variables(name):
    """Return three variables of a system, finely sampled unless it is a map."""
    if name in MAPS:
        following, start = MAPS[name]
        states = [start]
        while len(states) < ROWS + 100:
            states.append(following(*states[-1]))
        x, y = np.array(states[100:]).T
        return x, y, x + y
    if name.startswith("Mackey-Glass"):
        return 3 * [generators.mackey_glass(5 * ROWS, delay=27)]
    velocity, start = (FLOWS | DRIVEN)[name]
    step = STEP / 4 if name in FAST else STEP
    states = generators.integrate(lambda u: np.array(velocity(*u)), start, step, SETTLING + 20 * ROWS)[SETTLING:]
    x, y, z = states.T[:3]
    return x, y, x + y if name in DRIVEN else z


def valid_steps(forecasts, values, origins):
    errors = np.abs(forecasts - values[origins[:, None] + np.arange(HORIZON)])
    return np.logical_and.accumulate(errors <= LOST, axis=1).sum(axis=1).mean()


def scores(values, training):
    """Return the valid steps of `auto`, of `auto` with `outliers=keep`, and of kernel ridge."""
    values = (values - values[:training].mean()) / values[:training].std()
    origins = training + SPACING * np.arange(ORIGINS)
    forecasts = []
    for outliers in (None, "keep"):
        model = rbfcast.fit(values[:training], outliers=outliers)
        answers = [model.predict(HORIZON, series=values[:origin]) for origin in origins]
        forecasts.append(np.array([answer.forecast for answer in answers]))
        aside = model.report["set_aside"]
        codes = {warning.code for answer in answers for warning in answer.warnings}
        if not (aside["start"] or aside["count"] or aside["shifts"] or codes & {"set_aside", "level_shift"}):
            break  # Every value was believed, as it would be with `keep`.
    forecasts = [forecasts[0], forecasts[-1]]
    forecasts.append(peers.tuned_kernel_ridge(values[:training], False)(values, origins, HORIZON))
    return [valid_steps(forecast, values, origins) for forecast in forecasts]


def main(names):
    heading("Valid steps", "System", *(f"{training} values: auto / keep / kernel ridge" for training, _ in VARIANTS))
    found = []
    for name in names:
        for values, (training, rate) in zip(variables(name), VARIANTS, strict=True):
            stride = int(np.clip(decorrelation_time(values) // rate, 1, len(values) // ROWS))
            found.append(scores(values[::stride], training))
        row(name, *(" / ".join(f"{steps:.0f}" for steps in series) for series in found[-len(VARIANTS) :]))
    auto, keep, peer = np.transpose(found)
    print(f"\nThe worst over `outliers=keep`: {(auto / keep).min():.2f}")
    unbroken = ((auto == HORIZON) & (peer == HORIZON)).sum()
    print(f"At least as good as kernel ridge: {(auto >= peer).sum()} of {len(auto)}, with {unbroken} that neither lost")
    print(f"Over kernel ridge, geometric mean: {np.exp(np.log(auto / peer).mean()):.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peer's best settings are nearly singular, and it says so
    with threadpool_limits(1):
        main(NAMES[slice(*map(int, sys.argv[1:]))] if sys.argv[1:] else NAMES)
