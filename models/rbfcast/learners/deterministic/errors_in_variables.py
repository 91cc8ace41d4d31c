"""Errors-in-variables regression: fitting a network together with the noise-free series.

It needs consecutive steps, and a lead of 1.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.series import Series
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.rbf.denoising import NoiseModel
from rbfcast.rbf.network import Network

_LOOSENING = 10  # of the ratio in the first round: a poor first network must not be trusted
_ROUNDS = 3
_LONGEST_BRIDGED = 8  # rows of a gap whose values are fitted too; the states around a longer one are left out
_JITTER = 0.8  # of the noise: the size of the perturbation by which steep slopes are penalized
_JITTERED_STATES = 700  # at which they are
_MAX_NOISE = 10  # standard deviations of noise; an estimate beyond that comes of a network that does not fit


def fit_errors_in_variables(
    plain: Predictor, series: Series, ratio: float, solve: Callable[[Floats, Floats], Floats]
) -> Predictor:
    """Return `plain`, a fit to the noisy values, refitted by Gauss-Newton on its weights, the noise and the gaps.

    `ratio` is the variance of the network's own error over that of the noise. `solve` gives weights from a design
    with a column for each unit and output, and one column of targets.

    Left to itself the descent bends the network until it passes through the noise, and gets worse with each round.
    So steep slopes are charged for, as if the states were still a little noisy.
    """
    from scipy.ndimage import binary_opening  # slow to import

    network = plain.network
    projection = plain.projection
    taps = plain.taps
    predicted = plain.predicted
    noisy = (series.values - plain.offset) / plain.scale
    path = noisy.copy()
    times = np.arange(taps.reach, len(series))
    real = series.observed[:, :predicted]
    bridged = series.observed.copy()
    bridged[:, :predicted] = ~binary_opening(~real, np.ones((_LONGEST_BRIDGED + 1, 1), bool))
    usable = np.isin(times, taps.training_times(replace(series, observed=bridged), len(times)))
    for loosening in np.geomspace(_LOOSENING, 1, _ROUNDS):
        ratios = np.where(usable, ratio * loosening, 1e12)  # the steps must be consecutive, so the others weigh nothing
        readings = np.where(series.observed, noisy, path)
        inputs = taps.states(path, times) @ projection
        slopes = network.slopes(inputs).reshape(-1, inputs.shape[1]) @ projection.T
        slopes = slopes.reshape(len(times), predicted, len(taps))
        model = NoiseModel(taps, slopes + plain.linear[:-1].T, ratios, real)
        design = network.units.activations(inputs)
        targets = readings[times, :predicted] - taps.states(readings, times) @ plain.linear[:-1]
        targets -= (slopes * taps.states(readings - path, times)[:, None]).sum(axis=2)
        white = model.whiten(_joint_system(design, targets))
        residuals = np.abs(white[:, :-1] @ network.weights.ravel() - white[:, -1])
        typical = 1.48 * float(np.median(residuals[usable.repeat(predicted)]))
        penalty = _slope_penalty(network, inputs[usable], projection, _JITTER * typical)
        rows = np.vstack([white, _joint_system(penalty, np.zeros((len(penalty), predicted)))])
        network = Network(network.units, solve(rows[:, :-1], rows[:, -1:]).reshape(-1, predicted))
        noise = model.noise(targets - design @ network.weights).clip(-_MAX_NOISE, _MAX_NOISE)
        path[:, :predicted] = readings[:, :predicted] - noise
    return replace(plain, network=network)


def _joint_system(design: Floats, targets: Floats) -> Floats:
    """Return one design for all outputs, which whitening mixes, with the targets as its last column."""
    predicted = targets.shape[1]
    joint = np.zeros((*targets.shape, design.shape[1] * predicted + 1))
    for column in range(predicted):
        joint[:, column, column:-1:predicted] = design
    joint[..., -1] = targets
    return joint.reshape(targets.size, -1)


def _slope_penalty(network: Network, inputs: Floats, projection: Floats, jitter: float) -> Floats:
    """Return rows whose products with the weights are the changes of the output as the states are jittered."""
    sample = inputs[spread_evenly(len(inputs), _JITTERED_STATES)]
    moves = np.random.default_rng(0).normal(scale=jitter, size=(len(sample), len(projection))) @ projection
    changes = network.units.activations(sample + moves) - network.units.activations(sample)
    return np.asarray(changes * np.sqrt(len(inputs) / len(sample)))
