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

# The lettered ones are from Sprott, "Some simple chaotic flows", Physical Review E 50, 1994.
FLOWS = {
    "Sprott B": lambda x, y, z: (y * z, x - y, 1 - x * y),
    "Sprott C": lambda x, y, z: (y * z, x - y, 1 - x * x),
    "Sprott H": lambda x, y, z: (z * z - y, x + 0.5 * y, x - z),
    "Sprott I": lambda x, y, z: (-0.2 * y, x + z, x + y * y - z),
    "Sprott J": lambda x, y, z: (2 * z, z - 2 * y, y + y * y - x),
    "Sprott K": lambda x, y, z: (x * y - z, x - y, x + 0.3 * z),
    "Sprott L": lambda x, y, z: (y + 3.9 * z, 0.9 * x * x - y, 1 - x),
    "Sprott N": lambda x, y, z: (-2 * y, x + z * z, 1 + y - 2 * z),
    "Sprott O": lambda x, y, z: (y, x - z, x + x * z + 2.7 * y),
    "Sprott P": lambda x, y, z: (2.7 * y + z, y * y - x, x + y),
    "Sprott Q": lambda x, y, z: (-z, x - y, 3.1 * x + y * y + 0.5 * z),
    "Sprott S": lambda x, y, z: (-x - 4 * y, x + z * z, 1 + x),
    "Jerk with a modulus": lambda x, y, z: (y, z, abs(x) - 1 - y - 0.6 * z),
    "Jerk with a tanh": lambda x, y, z: (y, z, 2 * np.tanh(x) - x - y - 0.19 * z),
    "Driven pendulum": lambda x, y, z: (y, 1.2 * np.cos(z) - 0.5 * y - np.sin(x), 2 / 3),
    "Lorenz 96": lambda *x: tuple((x[(i + 1) % 5] - x[i - 2]) * x[i - 1] - x[i] + 8 for i in range(5)),
}
MAPS = {
    "Lozi map": lambda x, y: (1 - 1.7 * abs(x) + 0.5 * y, x),
    "Tinkerbell map": lambda x, y: (x * x - y * y + 0.9 * x - 0.6013 * y, 2 * x * y + 2 * x + 0.5 * y),
    "Ikeda map": lambda x, y: (
        1 + (turned := 0.9 * (x + 1j * y) * np.exp(0.4j - 6j / (1 + x * x + y * y))).real,
        turned.imag,
    ),
}
NAMES = [*FLOWS, *MAPS, "Mackey-Glass 23"]


def variables(name):
    """Return three variables of a system, finely sampled unless it is a map."""
    if name in MAPS:
        states = [(-0.72, -0.64) if name.startswith("Tinkerbell") else (0.1, 0.1)]
        while len(states) < ROWS + 100:
            states.append(MAPS[name](*states[-1]))
        x, y = np.array(states[100:]).T
        return x, y, x + y
    if name not in FLOWS:
        return 3 * [generators.mackey_glass(5 * ROWS, delay=23)]
    start = (8.1, 8, 8, 8, 8) if name == "Lorenz 96" else (0.06, 0.05, 0.04)
    step = STEP / 4 if name == "Lorenz 96" else STEP
    states = generators.integrate(lambda u: np.array(FLOWS[name](*u)), start, step, SETTLING + 20 * ROWS)[SETTLING:]
    if name == "Driven pendulum":
        return states[:, 1], np.sin(states[:, 0]), np.cos(states[:, 0])
    return states.T[:3]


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
