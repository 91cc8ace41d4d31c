"""Exponential smoothing with a damped trend (ETS and Theta), averaged over a grid of smoothing constants.

A few dozen values cannot tell which constants are best, so a family of them is averaged, each by how likely it makes
those values. That needs no optimizer, and is more accurate than the likeliest alone.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats, compiled

_GAINS = (1, 0.8, 0.6, 0.4, 0.25, 0.12, 0.04)  # the level's smoothing constants, alpha
_LEAD = 3  # steps of the far errors, at most
_FAR_SHARE = 0.25  # of the likelihood
_MAX_INITIAL_ROWS = 8  # rows whose mean starts the level, at most


class Swept(NamedTuple):
    """For each setting: the last state, and the summed absolute errors one step and `lead` steps ahead."""

    level: Floats
    slope: Floats
    near: Floats
    far: Floats
    expected: Floats  # (time, settings): the one-step forecast of each value


def sweep(values: Floats, weights: Floats, settings: Floats, level: Floats, slope: Floats, lead: int) -> Swept:
    """Smooth `values` under every setting, from the `level` and `slope` before the first value.

    `settings` has a row each for the level's gain (alpha), the slope's (beta), and the damping of the slope from one
    step to the next (phi). `weights` are those of the errors, and 0 for a gap.
    """
    state = np.array([level, slope, *np.full((2, len(level)), 1e-12)])
    expected = np.empty((len(values), len(level)))
    sweep_in_place(np.array(values, float), weights, settings, damped_sums(settings, lead)[-1], lead, state, expected)
    return Swept(state[0], state[1], state[2], state[3], expected)


@compiled
def sweep_in_place(
    values: Floats, weights: Floats, settings: Floats, reach: Floats, lead: int, state: Floats, expected: Floats
) -> None:
    """`sweep` on a `state` of shape (4, settings), for other kernels. `reach` is the slope's multiple at the lead."""
    level = state[0]
    slope = state[1]
    near = state[2]
    far = state[3]
    for time in range(len(values)):
        ahead = min(time + lead, len(values)) - 1
        value = values[time]
        later = values[ahead]
        weight = weights[time]
        far_weight = weights[ahead] * (ahead == time + lead - 1)
        known = 1.0 * (weight > 0)
        for setting in range(len(level)):
            far[setting] += abs(later - level[setting] - reach[setting] * slope[setting]) * far_weight
            step = settings[2, setting] * slope[setting]
            expected[time, setting] = level[setting] + step
            error = (value - level[setting] - step) * known
            level[setting] += step + settings[0, setting] * error
            slope[setting] = step + settings[1, setting] * error
            near[setting] += abs(error) * weight


def damped_sums(settings: Floats, steps: int) -> Floats:
    """Return phi + phi² + … + phi^h, the multiple of the slope at each step h; shape (steps, settings)."""
    return np.cumsum(settings[2] ** np.arange(1, steps + 1)[:, None], axis=0)


def linear_form(settings: Floats, slope: Floats, window: int, opening: int, rows: int) -> Floats:
    """Return the forecasts as weights on a window's values, newest first, and a constant.

    The shape is (settings, window + 1, rows). The window starts with this slope, at the level of its oldest `opening`
    values.
    """
    gains = settings[:2].T[..., None]
    transition = np.zeros((len(slope), 2, 2))
    transition[:, 0, 0] = 1
    transition[:, :, 1] = settings[2, :, None]
    discount = transition - gains * transition[:, :1]
    powers = np.broadcast_to(np.eye(2), (1, *transition.shape))
    while len(powers) <= window:
        powers = np.concatenate([powers, powers @ (powers[-1] @ discount)])
    states = (powers[: window + 1] @ gains)[..., 0]
    states[window - opening : window] += powers[window, :, :, 0] / opening
    states[window] = (powers[window] @ np.array([-(opening + 1) / 2, 1])) * slope[:, None]
    return np.asarray(states.T[0][..., None] + states.T[1][..., None] * damped_sums(settings, rows).T[:, None])


@dataclass(frozen=True, eq=False)
class Family:
    """A grid of smoothing settings, of shape (3, settings), with the prior weight of each."""

    settings: Floats
    priors: Floats
    drift: float | None  # the share of the fitted line's slope that it opens with; None for that from end to end
    of_mean: bool = False  # whether it opens at the mean of all values and is fitted by squared errors

    def opening_slopes(self, values: Floats) -> Floats:
        """Return each setting's initial slope, which is 0 for those without a trend."""
        if self.drift is None:
            slope = (values[-1] - values[0]) / max(len(values) - 1, 1)
        else:
            times = np.arange(len(values)) - (len(values) - 1) / 2
            slope = self.drift * (times @ values) / (times @ times or 1)
        return np.asarray(slope * (self.settings[2] > 0))

    def opening_rows(self, count: int) -> int:
        """Return how many of a series' first rows are averaged for the initial level."""
        return count if self.of_mean else initial_rows(count)

    def fit(self, values: Floats, real: Flags) -> tuple[Floats, Swept]:
        """Return each setting's posterior probability, and its last state. `values` count from their true zero."""
        level, slope = self._opening_state(values)
        lead = max(min(_LEAD, len(values) // 8), 1)
        swept = sweep(values, _error_weights(values, real), self.settings, level, slope, lead)
        costs = (1 - _FAR_SHARE) * np.log(swept.near) + _FAR_SHARE * np.log(swept.far)
        if self.of_mean:
            costs = np.log(real @ (values[:, None] - swept.expected) ** 2 + 1e-12) / 2
        posterior = self.priors * np.exp(real.sum() * (costs.min() - costs))
        return posterior / posterior.sum(), swept

    def _opening_state(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each setting's level and slope before the first value."""
        opening, slope = self.opening_rows(len(values)), self.opening_slopes(values)
        return values[:opening].mean() - slope * (opening + 1) / 2, slope


def _error_weights(values: Floats, real: Flags) -> Floats:
    """Return weights that bring each error to the last level, as errors grow about as a positive level's root."""
    if values.min() <= 0:
        return real.astype(float)
    levels = np.convolve(np.append([values[0]] * 3, values), np.ones(3), "valid")
    return np.asarray(real * np.sqrt(levels[-1] / levels[:-1]).clip(0.1, 10))


def initial_rows(count: int) -> int:
    """Return how many of a series' first rows are averaged for the initial level."""
    return max(min(count // 8, _MAX_INITIAL_ROWS), 1)


def _settings(shares: tuple[float, ...], dampings: tuple[float, ...], gains: tuple[float, ...] = _GAINS) -> Floats:
    rows = [(gain, gain * share, damping) for gain, share, damping in product(gains, shares, dampings)]
    return np.array(rows, float).T.copy()


_LEVELS = _settings((0,), (0,))
_TRENDS = _settings((0, 0.05, 0.2, 0.5), (0.9, 1))

ETS = Family(np.hstack([_LEVELS, _TRENDS]), np.repeat([8.0, 1.0], [_LEVELS.shape[1], _TRENDS.shape[1]]), None)
"""No trend is as likely beforehand as all the steady, changing and damped ones together."""
THETA = Family(_settings((0,), (1,)), np.ones(len(_GAINS)), 0.85)
"""A level with a drift, to which Hyndman and Billah reduced the Theta method. Its half of the slope is too little."""
RATE = Family(_settings((0,), (0,), (0.4, 0.2, 0.1, 0.05, 0.02, 0.002)), np.array([1, 1, 1, 1, 1, 5.0]), 0, True)
"""The rate of a small count. A steady one is as likely beforehand as all the wandering ones together."""
DAMPED = Family(_settings((0.03, 0.1, 0.25, 0.6), (0.8, 0.9, 0.97), _GAINS[:-1]), np.ones(72), 0)
"""Holt's trend, which dies away. It stops a curve that is leveling off, where the others go on."""
FAMILIES = {"ets": ETS, "theta": THETA, "damped": DAMPED, "rate": RATE}
