"""The series that the web page offers to try, as the lines of CSV files."""

from collections.abc import Callable

import numpy as np

from rbfcast.data import generators


def _lorenz() -> list[str]:
    values = generators.lorenz(5500, s=10, r=28, b=8 / 3)[1000::3, 0]
    return ["x", *(f"{value:.3f}" for value in values + np.random.default_rng(0).normal(0, 0.05, len(values)))]


def _seasonal() -> list[str]:
    hours, noise = np.arange(24 * 7 * 6), np.random.default_rng(0).normal(0, 1, 24 * 7 * 6)
    day = np.exp(-((hours % 24 - 9) ** 2) / 8) + 1.4 * np.exp(-((hours % 24 - 19) ** 2) / 10)
    load = 50 + 25 * day * np.where(hours // 24 % 7 < 5, 1, 0.6) + np.convolve(noise, np.ones(6) / 2, "same")
    return [
        "time,load",
        *(
            f"{time},{value:.1f}"
            for time, value in zip(np.datetime64("2024-01-01T00:00") + 60 * hours, load, strict=True)
        ),
    ]


EXAMPLES: dict[str, Callable[[], list[str]]] = {
    "lorenz.csv": _lorenz,
    "mackey-glass.csv": lambda: ["x", *map(str, generators.mackey_glass().tolist())],
    "hourly-load.csv": _seasonal,
}
