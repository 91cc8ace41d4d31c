"""Chaotic systems for the benchmarks, each at a sampling rate and a training length of its own."""

from functools import cache

import numpy as np

from rbfcast.data import generators

# Velocity, start, integration step, steps per sample, training length.
FLOWS = {
    "Lorenz": (lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z), (1, 1, 20), 0.01, 3, 2000),
    "Lorenz, coarse": (lambda x, y, z: (10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z), (2, 1, 20), 0.01, 10, 1000),
    "Lorenz 84": (
        lambda x, y, z: (2 - y * y - z * z - x / 4, x * y - 4 * x * z - y + 1, 4 * x * y + x * z - z),
        (1, 1, 1),
        0.04,
        3,
        3000,
    ),
    "Chua": (
        lambda x, y, z: (15.6 * (y - 2 / 7 * x + 3 / 14 * (abs(x + 1) - abs(x - 1))), x - y + z, -28 * y),
        (0.7, 0, 0),
        0.02,
        4,
        2000,
    ),
    "Thomas": (
        lambda x, y, z: (np.sin(y) - 0.18 * x, np.sin(z) - 0.18 * y, np.sin(x) - 0.18 * z),
        (0.1, 0, 0),
        0.2,
        4,
        1500,
    ),
    "Sprott F, fine": (lambda x, y, z: (y + z, y / 2 - x, x * x - z), (0.05, 0.05, 0.05), 0.07, 1, 3000),
    "Duffing": (lambda x, y, z: (y, x - x**3 - 0.3 * y + 0.5 * np.cos(z), 1.2), (0.1, 0, 0), 0.07, 4, 1000),
    "Rucklidge": (lambda x, y, z: (6.7 * y - 2 * x - y * z, x, y * y - z), (1, 0, 4.5), 0.04, 3, 2000),
}
NAMES = [*FLOWS, "Mackey-Glass 30", "Hénon"]


@cache
def sample(name, extra):
    """The first coordinate, `extra` values longer than its training length; and that length."""
    if name == "Mackey-Glass 30":
        return generators.mackey_glass(3 * (2000 + extra), delay=30)[::3], 2000
    if name == "Hénon":
        values = [0.1, 0.1]
        while len(values) < 600 + extra:
            values.append(1 - 1.4 * values[-1] ** 2 + 0.3 * values[-2])
        return np.array(values[100:]), 500
    velocity, start, step, stride, training = FLOWS[name]
    states = generators.integrate(lambda u: np.array(velocity(*u)), start, step, 3000 + stride * (training + extra))
    return states[3000::stride, 0], training
