"""Fitting a network together with the noise-free series. It needs consecutive steps, and a lead of 1."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.forecasters.predictor import Predictor
from rbfcast.networks.denoising import NoiseModel
from rbfcast.networks.network import Network
from rbfcast.series.series import Series

_ROUNDS = 3  # more gain nothing
_WILDEST = 10  # standard deviations of noise; an estimate beyond that comes of a network that does not fit


def through_noise(
    plain: Predictor, series: Series, ratio: float, solve: Callable[[Floats, Floats], Floats]
) -> Predictor:
    """Gauss-Newton on the weights and the noise, from a predictor that was fitted to the noisy values.

    `ratio` is the variance of the network's own error over that of the noise. `solve` gives weights from a design
    with a column for each unit and output, and one column of targets.
    """
    network, projection, taps, predicted = plain.network, plain.projection, plain.taps, plain.predicted
    noisy, times = (series.values - plain.offset) / plain.scale, np.arange(taps.reach, len(series))
    usable = np.isin(times, taps.training_times(series.observed, predicted, len(times)))
    ratios = np.where(usable, ratio, 1e12)  # the steps must be consecutive, so the others weigh nothing
    noise, left = np.zeros(noisy.shape), noisy[times, :predicted] - taps.states(noisy, times) @ plain.linear[:-1]
    for _ in range(_ROUNDS):
        inputs = taps.states(noisy - noise, times) @ projection
        slopes = network.slopes(inputs).reshape(-1, inputs.shape[1]) @ projection.T
        slopes = slopes.reshape(len(times), predicted, len(taps))
        model, design = NoiseModel(taps, slopes + plain.linear[:-1].T, ratios), network.units.activations(inputs)
        targets = left - (slopes * taps.states(noise, times)[:, None]).sum(axis=2)
        # Whitening mixes the variables, so their weights are solved together.
        joint = np.zeros((design.shape[1] * predicted + 1, len(times), predicted))
        for column in range(predicted):
            joint[column:-1:predicted, :, column] = design.T
        joint[-1] = targets
        white = model.whiten(joint.reshape(len(joint), -1).T)
        network = Network(network.units, solve(white[:, :-1], white[:, -1:]).reshape(-1, predicted))
        noise[:, :predicted] = model.noise(targets - design @ network.weights).clip(-_WILDEST, _WILDEST)
    return replace(plain, network=network)
