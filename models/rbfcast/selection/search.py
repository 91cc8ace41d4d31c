"""Choose what the user left out of a paper's method: embedding, then size, then width."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from rbfcast.arrays import Flags, Floats
from rbfcast.centers.training import train_network
from rbfcast.committee import Member
from rbfcast.embedding import Embedding
from rbfcast.network import solve_weights
from rbfcast.options import MAX_POINTS, FitOptions
from rbfcast.selection.backtest import Backtest, score

_DIMENSIONS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_COUNTS = (4, 12, 30, 60, 120)
_FINALISTS = 4
_SEARCH_SAMPLES, _FINAL_SAMPLES = 3000, 20_000


def train_member(options: FitOptions, values: Floats, observed: Flags, *, most: int = _FINAL_SAMPLES) -> Member:
    embedding, lead = Embedding(options.dimension or 1, options.delay or 1), options.lead or 1
    offset, scale = float(values.min()), float(np.ptp(values)) or 1.0
    values = (values - offset) / scale
    times = embedding.training_times(observed, lead, max(most, 3 * (options.centers or 0)))
    network, factor = train_network(embedding.states(values, times), values[times + lead], options)
    return Member(options.method, embedding, lead, offset, scale, network, factor)


def reweighted(member: Member, values: Floats, observed: Flags) -> Member:
    """The same hidden units, with their weights solved on these values."""
    units, values = member.network.units, (values - member.offset) / member.scale
    affordable = int(min(MAX_POINTS, 2e7 / member.embedding.dimension, 1e11 / len(units) ** 2))
    times = member.embedding.training_times(observed, member.lead, affordable)
    network, _ = solve_weights(units, member.embedding.states(values, times), values[times + member.lead])
    return replace(member, network=network)


def decorrelation_time(values: Floats) -> int:
    """The first lag at which the autocorrelation is below 1/e: the series' own unit of time."""
    centered = values[-20_000:] - values[-20_000:].mean()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centered, 2 * len(centered))) ** 2)[: len(centered)]
    return max(int(np.argmax(covariance < covariance[0] / np.e)), 1)


def _embeddings(options: FitOptions, values: Floats, room: int) -> list[Embedding]:
    time = decorrelation_time(values)
    delays = [options.delay] if options.delay else sorted({1, 2, max(time // 3, 1), time})
    dimensions = [options.dimension] if options.dimension else _DIMENSIONS
    every = [Embedding(m, delay) for m in dimensions for delay in (delays if m > 1 else delays[:1])]
    fitting = [embedding for embedding in every if embedding.span <= room] or every[:1]
    return [embedding for embedding in fitting if embedding.span <= 16 * time + 16] or fitting[:1]


def search(options: FitOptions, backtest: Backtest, progress: Callable[[float], None]) -> tuple[Member, Floats]:
    """The network trained on the whole series, and the backtest errors of its settings."""
    values, observed, cut = backtest.values, backtest.observed, backtest.cut

    @cache
    def tested(trial: FitOptions) -> tuple[Member, Floats]:
        member = train_member(trial, values[:cut], observed[:cut], most=_SEARCH_SAMPLES)
        return member, backtest.errors(member)

    def ranked(trials: list[FitOptions], start: float, end: float) -> list[FitOptions]:
        scores = {}
        for done, trial in enumerate(trials, 1):
            scores[trial] = score(tested(trial)[1])
            progress(start + (end - start) * done / len(trials))
        return sorted(scores, key=scores.__getitem__)

    def varied(trial: FitOptions, **changes: Any) -> FitOptions:
        return trial.model_copy(update=changes)

    samples = int(observed[:cut].sum())
    counts: list[int | None] = [count for count in _COUNTS if count <= max(samples // 4, _COUNTS[0])]
    trial_count = counts[min(len(counts) - 1, 3)]
    if options.centers or _stops_by_itself(options):
        counts, trial_count = [options.centers], options.centers and min(options.centers, _COUNTS[-1])
    embeddings = _embeddings(options, values[:cut], (cut - (options.lead or 1)) // 3)
    trials = [varied(options, dimension=e.dimension, delay=e.delay, centers=trial_count) for e in embeddings]
    trials = ranked(trials, 0, 0.55) if len(trials) > 1 else trials
    trials = ranked([varied(trial, centers=count) for trial in trials[:3] for count in counts], 0.55, 0.75)
    if options.width is None and options.width_scale is None:
        factor = tested(trials[0])[0].width_scale
        trials += [varied(trials[0], width_scale=factor * change) for change in (0.6, 1.6)]
    trials = ranked(trials, 0.75, 0.8)[:_FINALISTS]

    # Training again can land on a network whose recursion is unstable, so the backtested units compete
    # with the fresh ones, by forecasts from all over the series.
    finalists = [(train_member(trial, values, observed), trial) for trial in trials]
    if options.refine is not False:
        finalists += [(tested(trial)[0], trial) for trial in trials]
    finalists = [(reweighted(member, values, observed), trial) for member, trial in finalists]
    everywhere = backtest.everywhere(max(member.memory for member, _ in finalists))
    member, trial = min(finalists, key=lambda finalist: score(everywhere.errors(finalist[0])))
    return member, tested(trial)[1]


def _stops_by_itself(options: FitOptions) -> bool:
    """Whether the user has asked for the method's own number of centers, by its constants or as the paper's."""
    rules = [options.radius, options.squash, options.stop_ratio, options.error_goal, options.error_threshold]
    rules += [options.distance_max, options.distance_min, options.distance_decay]
    return any(rule is not None for rule in rules) or (options.refine is False and options.width_scale == 1)
