"""The largest Lyapunov exponent of fitted dynamics."""

from dataclasses import replace

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.forecasters.dynamics import Dynamics
from rbfcast.report import Lyapunov
from rbfcast.series.lags import decorrelation_time
from rbfcast.series.scenario import Scenario
from rbfcast.series.series import Series

_RUNS = 4
_WIDEST = 1000  # values in a perturbation; carrying one costs the square of this


def largest_exponent(dynamics: Dynamics, series: Series) -> Lyapunov | None:
    """Per step, with its standard error; None if the networks, left to run, do not behave like the series.

    A small perturbation is carried along the networks' own forecasts by their mean gradient. Along the observed
    series instead, directions off the attractor can show exponents that the system does not have.
    """
    reach, variables, values = dynamics.least_history, series.values.shape[1], series.values[:, 0]
    if reach * variables > _WIDEST or series.schema.predicted < variables:
        return None
    dynamics = replace(dynamics, laws=dynamics.laws[:2])
    settle, steps = 50 + reach, int(np.clip(80 * decorrelation_time(values), 1000, 3000))
    origins = np.linspace(reach, len(series), _RUNS + 1)[1:].astype(int)
    runs = dynamics.roll(Scenario.at(series, origins, dynamics.memory, reach + settle + steps))
    alike = np.abs(np.log(runs[:, -steps // 2 :, 0].std(axis=1) / values.std() + 1e-12)) < 0.5
    if alike.sum() < _RUNS / 2:
        return None
    rates = []
    for run in runs[alike]:
        gradient = np.zeros((settle + steps, variables, reach * variables))  # by the last `reach` rows, oldest first
        for predictor in (law.predictor for law in dynamics.laws):
            units = predictor.scale[:, None] / predictor.scale[predictor.taps.columns]
            slopes = predictor.slopes(run)[-len(gradient) :] * units
            gradient[..., predictor.taps.offsets(variables)] += slopes / len(dynamics.laws)
        rates += [part.mean() for part in np.array_split(_stretches(gradient)[settle:], 4)]
    return Lyapunov(per_step=float(np.mean(rates)), spread=float(np.std(rates, ddof=1) / np.sqrt(len(rates))))


def _stretches(gradient: Floats) -> Floats:
    """The log of the factor by which each step lengthens a perturbation."""
    steps, variables, width = gradient.shape
    tangent, lengths = np.append(np.cos(np.arange(width)), np.zeros(steps * variables)), np.empty(steps)
    for step, at in enumerate(range(0, steps * variables, variables)):
        tangent[at + width : at + width + variables] = gradient[step] @ tangent[at : at + width]
        window = tangent[at + variables : at + variables + width]
        lengths[step] = np.sqrt(window @ window) + 1e-150
        window /= lengths[step]
    return np.log(lengths)
