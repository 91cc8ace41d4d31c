"""The largest Lyapunov exponent of a committee's dynamics."""

import numpy as np

from rbfcast.arrays import Flags, Floats
from rbfcast.committee import Committee
from rbfcast.embedding import decorrelation_time

_RUNS = 4


def largest_exponent(committee: Committee, values: Floats, observed: Flags) -> dict[str, float] | None:
    """Per step, with its standard error; None if the networks, left to run, do not behave like the series.

    A small perturbation is carried along the committee's own forecasts by the members' mean gradient. Along the
    observed series instead, directions off the attractor can show exponents that the system does not have.
    """
    members, reach = committee.members[:2], max(member.reach for member in committee.members)
    if reach > 1000:  # carrying a perturbation costs the square of this
        return None
    settle, steps = 50 + reach, int(np.clip(80 * decorrelation_time(values), 1000, 3000))
    origins = np.linspace(reach, len(values), _RUNS + 1)[1:].astype(int)
    runs = Committee(members).forecast(values, observed, origins, reach + settle + steps)
    alike = np.abs(np.log(runs[:, -steps // 2 :].std(axis=1) / values.std() + 1e-12)) < 0.5
    if alike.sum() < _RUNS / 2:
        return None
    rates = []
    for run in members[0].frame.power.forward(runs[alike]):
        gradient = np.zeros((settle + steps, reach))  # by the last `reach` values, oldest first
        for member in members:
            slopes = member.slopes(run[: -member.lead])[-len(gradient) :]
            gradient[:, reach - member.lead - member.embedding.lags] += slopes / len(members)
        rates += [part.mean() for part in np.array_split(_stretches(gradient)[settle:], 4)]
    return {"per_step": float(np.mean(rates)), "spread": float(np.std(rates, ddof=1) / np.sqrt(len(rates)))}


def _stretches(gradient: Floats) -> Floats:
    """The log of the factor by which each step lengthens a perturbation."""
    steps, reach = gradient.shape
    tangent, lengths = np.append(np.cos(np.arange(reach)), np.zeros(steps)), np.empty(steps)
    for step in range(steps):
        tangent[step + reach] = gradient[step] @ tangent[step : step + reach]
        window = tangent[step + 1 : step + 1 + reach]
        lengths[step] = np.sqrt(window @ window) + 1e-150
        window /= lengths[step]
    return np.log(lengths)
