"""The base forecast, its scale and the network's features, for any origins and leads of any series."""

import math
from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers, compiled, inlined
from rbfcast.learners.direct.window_analysis import (
    belief_in_slope,
    change_over,
    decompose,
    fading_means,
    fill_gaps,
    is_positive,
    or_else,
    variogram,
)
from rbfcast.learners.direct.window_models import (
    autoregress,
    fading_mean,
    mean_change,
    smoothing_states,
)
from rbfcast.learners.direct.window_seasons import RAW, SHRUNK, SPREAD, place_in

# In units of the scale, and squashed. "The rest" is the window less its effects and seasons.
SIGNED = (
    "the rest's last value, less the base",
    "the rest's last value but one, less the base",
    "the rest's mean fading over 3 rows, less the base",
    "the rest's mean fading over 10 rows, less the base",
    "the rest's mean fading over 30 rows, less the base",
    "the rest's mean fading over 300 rows, less the base",
    "ETS less Theta",
    "the window's drift up to the lead",
    "the autoregression, less the base",
    "the seasons at the last row",
    *(
        f"the {which} period: {feature}"
        for which in ("first", "second")
        for feature in (
            "its season at the lead",
            "what shrinking took from that",
            "the rest at the lead's place in the last cycle, less the base",
            "the rest's median at that place over 5 cycles, less the base",
        )
    ),
    "the effect at the lead, less its last value",
    "the effect at the lead, less its value at that place in the last cycle",
    "the effect at the lead, less its mean at that place over 7 cycles",
    "the effect at the lead, less its recent mean",
)
STATE = (
    "the log of the lead",
    "the log of the mean change over the lead, over that in one step",
    "the log of the latest mean change in one step, over the usual one",
    "the log of the spread at the lead's place in the first period",
    "the recent share of zeros",
    "the share of zeros at the lead's place in the first period",
    "asinh of the base over the scale",
    "for an intermittent series, one over the root of the window's rows",
    "the log of the recent mean change in one step, over the whole window's",
)
_SIGNED, _STATE = len(SIGNED), len(STATE)
STATE_COLUMNS = slice(_SIGNED, _SIGNED + _STATE)
_SEASONS, _EFFECTS = 10, 18  # where those begin among the signed features
_SQUASH = 4.0  # scales: the most that a signed feature can reach
_LEAST_SCALE = 0.03  # of the whole window's mean change, as a quiet spell does not make a series certain
_LEAST_COUNT_SCALE = 0.3  # the same for an intermittent series
_LEAD_POWER = 0.8  # how far the scale follows the mean change over the lead, which a short window shows poorly
_WANDERING, _STEADY = 0.1, 0.3  # the autoregression's shares of the base, between which a window comes to keep its mean
_ADJUSTED_ROWS = 400  # the latest of a seasonal window, that the autoregression reads
_EFFECT_MEMORY = np.array([100.0])  # rows, of the effect's recent mean
_DAMPING = 0.9  # of ETS's damped slopes


class Windows(NamedTuple):
    """Windows of series that lie end to end in one array. The last three fields have a row for each window."""

    values: Floats  # (rows,), with NaN for a gap. Only rows before a window's origin are read
    regressors: Floats  # (rows, regressors), which reach as far as every lead
    bounds: Integers  # its first row and its origin
    periods: Floats  # two, of which either may be 0 for none
    kinds: Floats  # 1 if its seasons and effects multiply, and its profile's `amount`

    def take(self, rows: slice | Flags) -> "Windows":
        return self._replace(bounds=self.bounds[rows], periods=self.periods[rows], kinds=self.kinds[rows])


class Described(NamedTuple):
    """Each array has the windows and their leads as its first axes."""

    base: Floats
    scale: Floats  # the size of error to expect of the base
    features: Floats  # SIGNED, STATE, each regressor at the lead, and SIGNED times the log of the lead


def describe(windows: Windows, leads: Integers, prior: Floats, reach: int) -> Described:
    """Describe the `leads` (windows, leads) after each window. They count from 0, and the network knows `reach`.

    `prior` has four rows and a column for each regressor: the mean and the variance of its coefficient, the steps for
    which it is known ahead, and the factor by which it fades with each step beyond those.
    """
    base, scale = np.empty(leads.shape), np.empty(leads.shape)
    features = np.empty((*leads.shape, 2 * _SIGNED + _STATE + prior.shape[1]))
    _describe(*windows, leads, prior, reach, base, scale, features)
    return Described(base, scale, features)


@compiled
def _describe(
    values: Floats,
    regressors: Floats,
    bounds: Integers,
    periods: Floats,
    kinds: Floats,
    leads: Integers,
    prior: Floats,
    reach: int,
    bases: Floats,
    scales: Floats,
    features: Floats,
) -> None:
    for window in range(len(bounds)):
        first, origin = bounds[window, 0], bounds[window, 1]
        sent, given, count = values[first:origin], regressors[first:], origin - first
        rest, known, late = fill_gaps(sent)
        is_relative, amount = kinds[window, 0] > 0 and is_positive(rest), kinds[window, 1]
        usual_change = or_else(mean_change(rest, known, 1, 0.0, 1e9), 0.0)
        least_scale = _LEAST_SCALE * usual_change + 1e-100
        if amount:  # Even a long run of zeros may end.
            least_scale = _LEAST_COUNT_SCALE * usual_change + 2 * amount / count
        coefficients, effects, profiles = decompose(rest, known, given, prior, periods[window], is_relative)

        states = smoothing_states(rest[: count - late], known[: count - late])
        belief = belief_in_slope(rest[: count - late])
        for family in range(2):
            states[family, 1], states[family, 2] = belief * states[family, 1], belief * states[family, 2]
        ets_share = 1 / (1 + math.exp(min(states[0, 3] - states[1, 3], 50.0)))  # about half, unless one is exact
        levels, rate = fading_means(rest, known)
        longest = late + 1  # A constant here would compile `variogram` twice.
        for lead in leads[window]:
            longest = max(longest, lead + late + 1)
        regressed = np.empty(longest)
        regressed_share = autoregress(rest[: count - late], _ADJUSTED_ROWS if periods[window, 0] else count, regressed)
        drift = (rest[-1] - rest[0]) / count
        cycle = max(periods[window, 0], 1.0)
        changes = variogram(rest, known, drift / 2, max(7 * cycle, 30.0), longest)
        roughness = or_else(mean_change(rest, known, 1, 0.0, max(cycle / 2, 5.0)), 0.0)
        zeros = _share_of_zeros(sent, count - 1, 1.0, 60)
        usual_effect = fading_mean(effects, known, _EFFECT_MEMORY.copy())[0][0] if len(coefficients) else 0.0
        unit = levels[0] if is_relative else 1.0  # turns logarithms into the rest's units
        first_change, first_part = changes[0] + least_scale, changes[0] ** (1 - _LEAD_POWER)
        log_roughness = math.log(roughness / first_change + 0.1)
        log_recent = math.log(first_change / (usual_change + least_scale))

        for index, lead in enumerate(leads[window]):
            row, step = features[window, index], lead + late + 1
            damped = _DAMPING * (1 - _DAMPING**step) / (1 - _DAMPING)
            ets = states[0, 0] + states[0, 1] * step + states[0, 2] * damped
            theta = states[1, 0] + states[1, 1] * step
            base = theta + ets_share * (ets - theta)
            base += regressed_share * (regressed[step - 1] - base)
            if amount:
                base = rate
            row[0], row[1] = rest[-1] - base, rest[max(count - late - 2, 0)] - base
            for level in range(len(levels)):
                row[2 + level] = levels[level] - base
            row[6], row[7], row[8] = ets - theta, drift * step, regressed[step - 1] - base
            season, spread = _seasonal_features(row, rest, known, periods[window], profiles, lead, base, unit)
            effect = _effect_at(row[_SIGNED + _STATE :], given, count, lead, coefficients, prior)
            _effect_features(row[_EFFECTS:], effects, effect, usual_effect, cycle, lead, unit)

            learnt = change_over(changes, min(step, reach))
            change = learnt**_LEAD_POWER * first_part + least_scale
            scale = change * spread**0.5
            if step > reach:  # Errors grow as a random walk's or, in a steady window, only as its changes do.
                steady = min(max((regressed_share - _WANDERING) / (_STEADY - _WANDERING), 0.0), 1.0)
                measured = (change_over(changes, step) + least_scale) / (learnt + least_scale)
                scale *= measured**steady * (step / reach) ** ((1 - steady) / 2)
            if is_relative:
                factor = math.exp(min(season + effect, 50.0))
                bases[window, index], scales[window, index] = base * factor, scale * factor
            else:
                bases[window, index], scales[window, index] = base + season + effect, scale
            state = row[_SIGNED:]
            state[0] = math.log(min(step, reach) / reach**0.5)
            state[1] = math.log(change / first_change)
            state[2] = log_roughness
            state[3] = math.log(spread)
            state[4] = zeros
            state[5] = _share_of_zeros(sent, count + lead - int((lead // cycle + 1) * cycle + 0.5), cycle, 14)
            state[6] = math.asinh(min(max(bases[window, index] / scales[window, index], -100.0), 100.0))
            state[7] = count**-0.5 if amount else 0.0
            state[8] = log_recent
            for column in range(_SIGNED):
                ratio = min(max(row[column] / scale, -1e9), 1e9)
                row[column] = ratio / (1 + (ratio / _SQUASH) ** 2) ** 0.5
            by_lead, log_lead = row[len(row) - _SIGNED :], state[0]
            for column in range(_SIGNED):  # apart, so that the loop above is vectorized
                by_lead[column] = row[column] * log_lead


@inlined
def _share_of_zeros(sent: Floats, latest: int, stride: float, most: int) -> float:
    """Return the share of zeros among `most` rows that lie `stride` apart, back from `latest`."""
    zeros, real = 0.0, 1e-9
    for back in range(most):
        time = latest - int(back * stride + 0.5)
        if 0 <= time < len(sent) and not math.isnan(sent[time]):
            real += 1
            if sent[time] == 0:
                zeros += 1
    return zeros / real


@inlined
def _seasonal_features(
    row: Floats, rest: Floats, known: Floats, periods: Floats, profiles: Floats, lead: int, base: float, unit: float
) -> tuple[float, float]:
    """Write the features of both periods. Return the seasons' sum at the lead, and the relative spread there."""
    season, spread, earlier = 0.0, 1.0, np.empty(5)
    for column in range(_SEASONS - 1, _EFFECTS):
        row[column] = 0.0
    for which, period in enumerate(periods):
        if period == 0:
            continue
        place, column = place_in(period, lead), _SEASONS + 4 * which
        shrunk = profiles[which, SHRUNK, place]
        season += shrunk
        if which == 0:
            spread = profiles[which, SPREAD, place]
        row[_SEASONS - 1] += profiles[which, SHRUNK, place_in(period, -1)] * unit
        row[column], row[column + 1] = shrunk * unit, (profiles[which, RAW, place] - shrunk) * unit
        found = 0
        for back in range(len(earlier)):
            time = len(rest) + lead - int((lead // period + 1 + back) * period + 0.5)
            if 0 <= time < len(rest) and known[time]:
                if found == 0:
                    row[column + 2] = rest[time] - base
                rank = found  # an insertion sort
                while rank > 0 and earlier[rank - 1] > rest[time]:
                    earlier[rank] = earlier[rank - 1]
                    rank -= 1
                earlier[rank] = rest[time]
                found += 1
        if found:
            row[column + 3] = (earlier[found // 2] + earlier[(found - 1) // 2]) / 2 - base
    return season, spread


@inlined
def _effect_at(row: Floats, regressors: Floats, origin: int, lead: int, coefficients: Floats, prior: Floats) -> float:
    """Write each regressor at the lead, and return their effect. One that is not yet known fades from its last."""
    effect = 0.0
    for column in range(len(coefficients)):
        unknown = max(lead + 1 - prior[2, column], 0.0)
        row[column] = regressors[origin + lead - int(unknown), column]
        if unknown:
            row[column] *= prior[3, column] ** unknown
        effect += coefficients[column] * row[column]
    return effect


@inlined
def _effect_features(
    row: Floats, effects: Floats, effect: float, usual: float, cycle: float, lead: int, unit: float
) -> None:
    row[0], row[1], row[3] = (effect - effects[-1]) * unit, 0.0, (effect - usual) * unit
    total, found = 0.0, 0
    for back in range(7):
        time = len(effects) + lead - int((lead // cycle + 1 + back) * cycle + 0.5)
        if 0 <= time < len(effects):
            if found == 0:
                row[1] = (effect - effects[time]) * unit
            total += (effect - effects[time]) * unit
            found += 1
    row[2] = total / max(found, 1)
