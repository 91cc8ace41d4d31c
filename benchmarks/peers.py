"""Other libraries' forecasters for chaotic series, each tuned on the training values alone.

A peer takes standardized training values and returns `forecast(series, origins, steps)`.
"""

from itertools import product

import numpy as np
from sklearn.kernel_ridge import KernelRidge


def tuned(train, settings, values):
    """Train each setting on three quarters, rank by rollouts in the last quarter, and train the best on all.

    The score is the one that rbfcast ranks its own networks by.
    """
    cut = len(values) * 3 // 4
    steps = min(100, (len(values) - cut) // 2)
    origins = np.linspace(cut, len(values) - steps, 10).astype(int)
    truth = values[origins[:, None] + np.arange(steps)]

    def score(setting):
        errors = np.abs(train(values[:cut], *setting)(values, origins, steps) - truth)
        return np.log(np.maximum.accumulate(np.nan_to_num(errors, nan=10).clip(max=0.6), axis=1) + 1e-15).mean()

    return train(values, *min(settings, key=score))


def kernel_ridge(values, lags, sharpness, ridge):
    windows = np.lib.stride_tricks.sliding_window_view(values, lags + 1)
    model = KernelRidge(alpha=ridge, kernel="rbf", gamma=sharpness / lags).fit(windows[:, :-1].copy(), windows[:, -1])

    squares = (model.X_fit_**2).sum(axis=1)

    def forecast(series, origins, steps):
        # `model.predict` written out, as its checks would otherwise take most of the search's time.
        paths = np.empty((len(origins), lags + steps))
        paths[:, :lags] = series[origins[:, None] + np.arange(-lags, 0)]
        for step in range(steps):
            states = paths[:, step : step + lags]
            distances = (states**2).sum(axis=1)[:, None] + squares - 2 * states @ model.X_fit_.T
            paths[:, lags + step] = (np.exp(-model.gamma * distances) @ model.dual_coef_).clip(-10, 10)
        return paths[:, lags:]

    return forecast


def tuned_kernel_ridge(values, noisy):
    """45 fits. It is told whether there is noise, so that its grid lies where the good settings are."""
    lags, ridges = ((4, 12, 24, 48, 96), (1e-4, 3e-3, 0.1)) if noisy else ((2, 6, 12, 24, 48), (1e-12, 1e-9, 1e-6))
    return tuned(kernel_ridge, list(product(lags, (0.3, 1, 3), ridges)), values)


def echo_state_network(values, radius, leak, input_scale, ridge):
    from reservoirpy.nodes import Reservoir, Ridge

    reservoir = Reservoir(400, sr=radius, lr=leak, input_scaling=input_scale, input_connectivity=1.0, seed=0)
    reservoir.bias = np.random.default_rng(0).uniform(-0.5, 0.5, 400)
    states = reservoir.run(values[:-1, None])
    readout = Ridge(ridge).fit(states[50:], values[51:, None])

    def forecast(series, origins, steps):
        # The trained nodes' own update, written out so that all origins advance together.
        reservoir.reset()
        state, paths = reservoir.run(series[: origins.max(), None])[origins - 1], np.empty((len(origins), steps))
        for step in range(steps):
            value = (state @ readout.Wout + readout.bias).clip(-10, 10)
            paths[:, step] = value[:, 0]
            drive = (reservoir.W @ state.T + reservoir.Win @ value.T).T + reservoir.bias
            state = (1 - leak) * state + leak * np.tanh(drive)
        return paths

    return forecast


def tuned_echo_state_network(values, noisy):
    """54 fits of 400 neurons."""
    ridges = (1e-5, 1e-3, 0.1) if noisy else (1e-11, 1e-8, 1e-5)
    return tuned(echo_state_network, list(product((0.4, 0.9), (0.25, 0.6, 1.0), (0.2, 0.6, 1.5), ridges)), values)
