"""`auto`: screen the series, backtest the candidates that suit it, and keep the best few as a committee."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from rbfcast.arrays import Floats
from rbfcast.committee import Committee
from rbfcast.embedding import Embedding
from rbfcast.frames import powers
from rbfcast.options import FitOptions
from rbfcast.selection.backtest import Backtest, Candidate, Choice, Progress, divergence, mean_error
from rbfcast.selection.dynamics import DynamicsSearch
from rbfcast.selection.paper_networks import choose_network
from rbfcast.selection.seasons import Adjustment
from rbfcast.selection.trend_networks import Autoregression, Smoother

_SIZE, _MARGIN = 10, 1.5  # of a committee for measured series: members, and their error over the best one's
# An RBF network's error over the best linear one's. Tuning flatters it, so the bar is then higher.
_PROMISING, _DETERMINISTIC, _DETERMINISTIC_WHEN_TUNED = 0.85, 0.55, 0.5
_LEAST_FOR_DYNAMICS = 40  # training values


def choose_committee(
    options: FitOptions, backtest: Backtest, zero: float, seasons: tuple[float, ...], progress: Progress
) -> Choice:
    """`zero` is where the user's zero lies among the scaled values."""
    if options.width or options.width_scale:  # only the papers' networks have widths in the user's sense
        return _better_paper_network(options, backtest, progress)
    progress(0.02, "screening")
    adjustments = _best_adjustments(options, backtest, zero, seasons)
    candidates: list[Candidate] = [
        one for adjustment in adjustments for one in _measured(options, backtest, adjustment)
    ]
    # A given season is kept, and the dynamic networks have none.
    if backtest.observed[: backtest.cut].sum() >= _LEAST_FOR_DYNAMICS and not options.season:
        progress(0.08, "screening")
        search = DynamicsSearch(options, backtest, zero)
        pilots, linear = search.pilots(), _measured(options, backtest, adjustments[0])[:2]
        # Only as far ahead as leaves enough separate windows for an advantage not to be luck.
        trial = backtest.resized(min(search.backtest.horizon, max(backtest.held // 10, options.lead or 1, 3)))

        def advantage(*networks: Candidate) -> float:
            return max(_advantage(trial.errors(*networks), trial.errors(rival)) for rival in linear)

        if (screened := min(map(advantage, pilots))) < _PROMISING:
            leaders = search.committee(pilots[0], progress)
            if screened < _DETERMINISTIC or advantage(*leaders) < _DETERMINISTIC_WHEN_TUNED:
                return _trained(leaders, backtest, progress)
            candidates += leaders[:3]

    scores, start = {}, 0.75 if candidates[-1].dynamic else 0.15
    for done, candidate in enumerate(candidates):
        progress(start + (0.85 - start) * done / len(candidates), "backtesting the candidates")
        scores[candidate] = mean_error(backtest.errors(candidate))
    ranked = sorted(scores, key=scores.__getitem__)[:_SIZE]
    return _trained([one for one in ranked if scores[one] <= _MARGIN * scores[ranked[0]]], backtest, progress)


def _advantage(errors: Floats, rival: Floats) -> float:
    """The least ratio of typical errors over a few neighboring steps, among the steps that the rival can foresee."""
    known = ~np.isnan(errors)
    counts = known.sum(axis=0)
    steps = counts >= max(counts.max() / 2, 1)
    ours, theirs = (np.nansum(np.sqrt(np.abs(one)), axis=0)[steps] / counts[steps] for one in (errors, rival))
    reach = int(np.argmax(theirs >= 0.9 * theirs.max())) + 2
    ratios = ((ours + 1e-6) / (theirs + 1e-6))[:reach] ** 2
    return float(uniform_filter1d(ratios, max(reach // 3, 1), mode="nearest").min())


def _best_adjustments(
    options: FitOptions, backtest: Backtest, zero: float, seasons: tuple[float, ...]
) -> list[Adjustment]:
    """The two best of the scales with and without the seasons, and the best again with a shorter memory."""

    def error(adjustment: Adjustment) -> float:
        return sum(mean_error(backtest.errors(one)) for one in _measured(options, backtest, adjustment)[:2])

    periods = {seasons} if options.season else {seasons, ()}
    every = [Adjustment(power, one) for power in powers(backtest.values, zero) for one in sorted(periods)]
    best = sorted(every, key=error)[:2]
    return best + [replace(one, memory=3) for one in best if one.periods][:1]


def _measured(options: FitOptions, backtest: Backtest, adjustment: Adjustment) -> list[Candidate]:
    """The candidates for one frame; the first two are quick and unlike, and serve as its pilots."""
    horizon, lead, delay = options.horizon or backtest.horizon, options.lead or 1, options.delay or 1
    room = min(backtest.cut - lead, 8000)

    def window(span: float) -> Embedding:
        return Embedding(options.dimension or max(int(span) // delay, 1), delay)

    span = max(min(room // 4, max(4 * horizon, 40), 600), 2)
    recursive = Autoregression(adjustment, window(span), lead, 1, "median", sharp=24)
    direct = replace(recursive, outputs=1 if options.lead else min(horizon, max(room // 4, 1)), sharp=8)
    candidates: list[Candidate] = [recursive]
    if not options.dimension and lead == delay == 1:
        candidates += [Smoother(adjustment, horizon, drift) for drift in (0.5, 0, 1)]
    candidates += [replace(recursive, anchor="last"), replace(direct, anchor="last")]
    candidates.append(replace(direct, embedding=window(min(room // 8, 16))))
    if room >= 2 * _LEAST_FOR_DYNAMICS:
        candidates.append(replace(direct, embedding=window(min(span, 32)), centers=min(options.centers or 60, 60)))
    if adjustment.periods and delay == 1 and (longest := adjustment.periods[-1]) + 2 < min(room // 2, 1500):
        seasonal = window(max(min(room // 2.5, 3 * longest, 1500), longest) + 2)
        candidates.append(
            replace(recursive, embedding=seasonal, anchor="last", sharp=8, seasonal_lags=adjustment.periods)
        )
    return list(dict.fromkeys(candidates))


def _trained(candidates: Sequence[Candidate], backtest: Backtest, progress: Progress) -> Choice:
    members = []
    for done, candidate in enumerate(candidates):
        progress(0.85 + 0.1 * done / len(candidates), "training")
        members.append(candidate.train(backtest.values, backtest.observed))
    return Choice(tuple(candidates), Committee(tuple(members)))


def _better_paper_network(options: FitOptions, backtest: Backtest, progress: Progress) -> Choice:
    def choose(method: str, start: float) -> Choice:
        named = options.model_copy(update={"method": method})
        return choose_network(named, backtest, lambda fraction, stage: progress(start + fraction / 2, stage))

    choices = [choose("ioc_gb", 0), choose("kohonen_ols", 0.45)]
    return min(choices, key=lambda choice: divergence(backtest.errors(*choice.candidates)))
