"""Reproduce the experiments of Zhang and Hu (2007) and Zheng (2009): `python benchmarks/papers.py [FOLDER]`.

Prints Markdown tables, and draws the papers' figures into FOLDER (default: docs/images).
"""

import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tables import heading, row

import rbfcast
from rbfcast.data import generators

VARIANTS = {
    "as printed": {"refine": False, "width_scale": 1},
    "widths scaled": {"refine": False},
    "refined": {},
}

# Method, lead, centers, RMSE and seconds, as printed in Zhang and Hu's table 1.
MACKEY_GLASS = [
    ("kmeans", 1, 34, 0.0107, 10.4),
    ("ioc_gb", 1, 24, 0.0065, 5.2),
    ("kmeans", 20, 34, 0.0140, 10.1),
    ("ioc_gb", 20, 32, 0.0103, 5.9),
    ("kmeans", 50, 37, 0.0444, 11.1),
    ("ioc_gb", 50, 34, 0.0301, 6.2),
    ("ols", 50, 28, 0.0512, 33.4),
    ("ols", 50, 29, 0.0464, 35.0),
    ("ols", 50, 30, 0.0492, 36.4),
    ("ran", 50, 31, 0.0503, 11.8),
]
# Coordinate, centers, and the RMSE of IC-E and of IOC-GB, from their table 2.
LORENZ = [("x", 20, 0.0123, 0.0085), ("y", 22, 0.0146, 0.0109), ("z", 21, 0.0171, 0.0110)]
# Method, test error, centers and seconds, from Zheng's table 1 and section 5.2.
HERMITE = [("kohonen_ols", 0.0449, 50, 51.7), ("ols", 0.0523, 400, 240.2)]


@dataclass(frozen=True)
class Run:
    predicted: np.ndarray
    truth: np.ndarray
    centers: int
    seconds: float

    @property
    def rmse(self):
        return np.sqrt(np.mean((self.predicted - self.truth) ** 2))


def run(inputs, targets, test_inputs, truth, **options):
    """Training and testing, timed together as in the papers; the least of three times."""
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        network = rbfcast.fit_network(inputs, targets, **options)
        predicted = network.predict(test_inputs)
        seconds.append(time.perf_counter() - started)
    return Run(predicted, truth, len(network.centers), min(seconds))


def series_runs(series, training, dimension, delay, lead, **options):
    """Each variant, trained on the targets before `training` and tested on all later ones."""
    times = np.arange((dimension - 1) * delay + lead, len(series))
    states, known = series[(times - lead)[:, None] - np.arange(dimension) * delay], times < training
    samples = states[known], series[times[known]], states[~known], series[times[~known]]
    return [run(*samples, **options, **variant) for variant in VARIANTS.values()]


def cell(error, centers, seconds):
    return f"{error:.2g} ({centers:g}, {seconds * 1000:.0f} ms)"


def zhang_and_hu(folder):
    heading("Zhang and Hu: test error (centers, time)", "Series", "Method", "Lead", "Paper", *VARIANTS)
    for method, lead, centers, printed, seconds in MACKEY_GLASS:
        training = 3000 if method == "ran" else 1000
        runs = series_runs(
            generators.mackey_glass(training + 500), training, 4, 6, lead, method=method, centers=centers
        )
        ours = [cell(one.rmse, one.centers, one.seconds) for one in runs]
        row("Mackey-Glass", f"`{method}`", lead, f"{printed} ({centers}, {seconds} s)", *ours)

    flow, figure = generators.lorenz(), Figure(figsize=(10, 6), layout="constrained")
    flow = (flow - flow[:1000].min(axis=0)) / np.ptp(flow[:1000], axis=0)
    for (axis, centers, *printed), series, (left, right) in zip(LORENZ, flow.T, figure.subplots(3, 2), strict=True):
        left.plot(series[1000:], color="0.75", linewidth=4, label="actual")
        for method, error, style in zip(("kmeans", "ioc_gb"), printed, ("-", "--"), strict=True):
            runs = series_runs(series, 1000, 5, 1, 1, method=method, centers=centers)
            ours = [cell(one.rmse, one.centers, one.seconds) for one in runs]
            row(f"Lorenz {axis}", f"`{method}`", 1, f"{error} ({centers})", *ours)
            left.plot(runs[-1].predicted, style, linewidth=1, label=method)
            right.plot(runs[-1].predicted - runs[-1].truth, style, linewidth=1)
        left.set_ylabel(axis)
        right.set_ylabel(f"error in {axis}")
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("test step")
    figure.savefig(folder / "lorenz.png", dpi=80)

    runs = series_runs(generators.logistic(), 1000, 2, 1, 1, method="ioc_gb", centers=30, stop_ratio=0.15)
    ours = [cell(np.abs(one.predicted - one.truth).max(), one.centers, one.seconds) for one in runs]
    row("Logistic, largest error", "`ioc_gb`", 1, "0.01 (30)", *ours)
    figure, best = Figure(figsize=(10, 3.2), layout="constrained"), runs[-1]
    real, predicted, errors = figure.subplots(1, 3)
    for axes, values, title in ((real, best.truth, "real"), (predicted, best.predicted, "predicted")):
        axes.plot(values[:-1], values[1:], ".", markersize=2)
        axes.set(title=title, xlabel="x(t)", ylabel="x(t + 1)")
    errors.plot(best.predicted - best.truth, linewidth=0.5)
    errors.set(title="error", xlabel="test step")
    figure.savefig(folder / "logistic.png", dpi=80)


def hermite(x):
    return 1.1 * (1 - x + 2 * x**2) * np.exp(-(x**2) / 2) + 0.4 * np.sin(np.pi * x)


def hermite_samples(seed):
    random = np.random.default_rng(seed)
    inputs, test_inputs = random.uniform(-2, 2, 400), np.sort(random.uniform(-2, 2, 100))
    return inputs, hermite(inputs) + random.normal(0, 0.1, 400), test_inputs, hermite(test_inputs)


def zheng(folder):
    # The paper's width of 0.6 and goal of 0.001, in units of the inputs' range (4) and the targets' (about 3).
    variants = {"as printed": {"refine": False, "width": 0.15, "error_goal": 0.001 / 9}}
    variants |= {name: VARIANTS[name] for name in ("widths scaled", "refined")}
    heading(
        "Zheng: RMSE against the true function (centers, time), median of 20 seeds",
        "Method",
        "Paper",
        *variants,
    )
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    for (method, error, centers, seconds), axes in zip(HERMITE, figure.subplots(1, 2), strict=True):
        ours = []
        for variant in variants.values():
            runs = [run(*hermite_samples(seed), method=method, seed=seed, **variant) for seed in range(20)]
            ours.append(cell(*np.median([(one.rmse, one.centers, one.seconds) for one in runs], axis=0)))
        row(f"`{method}`", f"{error} ({centers}, {seconds} s)", *ours)
        inputs, targets, test_inputs, truth = hermite_samples(0)
        axes.plot(inputs, targets, ".", color="0.75", markersize=3, label="training samples")
        axes.plot(test_inputs, truth, label="true function")
        axes.plot(test_inputs, runs[0].predicted, "--", label="network on the test inputs")
        axes.set_title(f"{method}, {runs[0].centers} centers")
        axes.legend()
    figure.savefig(folder / "hermite.png", dpi=80)


if __name__ == "__main__":
    images = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "images"
    images.mkdir(parents=True, exist_ok=True)
    zhang_and_hu(images)
    zheng(images)
