"""Peaks over threshold: a reading's score, from Pareto tails through the highest peaks of novelty and of error.

A glitch is novel only the first time, so the one-step error has a tail of its own, and the higher score counts.
"""

from typing import NamedTuple

import numpy as np

from rbfcast.core.arrays import Floats, compiled

LEAST_PEAKS = 4  # from which anything is estimated
_TAIL_SHARE, _TAIL_RANK = 0.5, 16  # a tail's foot is passed by this share of the peaks, and at most so many
_LEAST_FOOT = 0.3  # the least novelty, or error over the limit for outliers, at which a tail begins
_LIGHT_SCALE = 0.15  # about that of Gaussian errors
_PRIOR_PEAKS = 2  # that a tail's prior scale is worth
_CENSORED, _SPIKY_CENSORED = 0.25, 0.125  # the share of a tail's peaks that are censored as faults, and in spiky noise
_ERROR_SHARE = 0.1  # of the false alarms
# A novelty of `_STRIKING` times the foot earns `_STRIKING_GAIN` more than the foot's score, or than `_STRIKING_BASE`.
_STRIKING, _STRIKING_BASE, _STRIKING_GAIN = 1.7, 2.3, 1.7
_STRIKING_SCALE = 0.3  # of the tail beyond that
_SEASONED = 768  # readings. Before so many, most things are new to a series, and it has only a share of that gain


class Tail(NamedTuple):
    """A Pareto tail. The height of a value in it is log10(value / foot)."""

    foot: float
    base: float  # the foot's score
    scale: float  # the height that makes a value ten times rarer
    peaks: float  # on which the scale rests, with those that its prior is worth


@compiled
def tail_scores(
    novelties: Floats, errors: Floats, spikiness: Floats, novelty_peaks: Floats, error_peaks: Floats, block: int
) -> Floats:
    """Return each row's score, which is 0 while the peaks, each of `block` readings, are too few.

    Faults make the tail of a real metric so heavy that no further fault would be rare. So the highest peaks are
    censored, and a striking novelty scores high whatever the tail. In spiky noise both come by chance (see
    `spikiness_of`). There the tail is a predictive one, whose prior is the errors' scale, as they show it sooner.
    """
    error_tail = _fit_tail(error_peaks, block, _CENSORED, _LIGHT_SCALE)
    tail = _fit_tail(novelty_peaks, block, _CENSORED, _LIGHT_SCALE)
    spiky_tail = _fit_tail(novelty_peaks, block, _SPIKY_CENSORED, error_tail.scale)
    error_base = error_tail.base + np.log10(_ERROR_SHARE)
    error_scale = max(error_tail.scale, _LIGHT_SCALE)  # Whole numbers' peaks tie, which would make it too light.
    scores = np.empty(len(novelties))
    for row in range(len(novelties)):
        height = np.log10(novelties[row] / tail.foot)
        if height > 0:
            score = max(tail.base + height / tail.scale, _striking_score(tail, height, block * len(novelty_peaks)))
            score += spikiness[row] * (_predictive_score(spiky_tail, height) - score)
        else:
            score = tail.base + height / _LIGHT_SCALE
        error_height = np.log10(errors[row] / error_tail.foot)
        if error_height > 0:
            score = np.fmax(score, error_base + error_height / error_scale)
        scores[row] = np.fmax(score, 0)
    return scores


@compiled
def highest_peaks(peaks: Floats, share: float, most: int) -> tuple[Floats, int]:
    """Return the highest `share` of the peaks, up to `most`, and the next, in falling order; and the count of all."""
    highest = np.full(most + 1, -np.inf)
    count = 0
    for peak in peaks:
        if np.isnan(peak):
            continue
        count += 1
        rank = most
        if peak > highest[rank]:
            while rank and peak > highest[rank - 1]:
                highest[rank] = highest[rank - 1]
                rank -= 1
            highest[rank] = peak
    return highest[: min(int(share * count), most) + 1], count


@compiled
def _fit_tail(peaks: Floats, block: int, censored_share: float, prior_scale: float) -> Tail:
    """Fit a tail by Hill's estimator with a gamma prior. Its foot and base are NaN if the peaks are too few."""
    highest, count = highest_peaks(peaks, _TAIL_SHARE, _TAIL_RANK)
    if count < LEAST_PEAKS:
        return Tail(np.nan, np.nan, prior_scale, float(_PRIOR_PEAKS))
    foot = max(highest[-1], _LEAST_FOOT)
    above = len(highest) - 1
    while above and highest[above - 1] < foot:  # The empty blocks of a sparse series say nothing of the scale.
        above -= 1
    censored = min(int(censored_share * (len(highest) - 1)), above)
    total = prior_scale * _PRIOR_PEAKS
    for rank in range(above):
        total += np.log(max(highest[max(rank, censored)] / foot, 1))
    weight = float(above - censored + _PRIOR_PEAKS)
    return Tail(foot, np.log10(block * (count + 1) / len(highest)), total / weight, weight)


@compiled
def _predictive_score(tail: Tail, height: float) -> float:
    """Return a height's score under the posterior predictive tail, which is heavier the fewer peaks it rests on."""
    return float(tail.base + tail.peaks * np.log10(1 + np.log(10) * height / (tail.scale * tail.peaks)))


@compiled
def _striking_score(tail: Tail, height: float, readings: int) -> float:
    """Return the score that a height of novelty has whatever the tail's scale, after so many readings."""
    striking = np.log10(_STRIKING)
    near = min(height, striking)
    gain = _STRIKING_GAIN * min(readings / _SEASONED, 1)
    return float(min(tail.base, _STRIKING_BASE) + gain * near / striking + (height - near) / _STRIKING_SCALE)
