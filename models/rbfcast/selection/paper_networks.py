"""Choose what the user left out of a paper's method: embedding, then size, then width."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rbfcast.arrays import Flags, Floats, spread_evenly
from rbfcast.centers.training import MOST_UNITS, train_network
from rbfcast.committee import Committee
from rbfcast.embedding import Embedding, decorrelation_time
from rbfcast.frames import Power
from rbfcast.member import Member
from rbfcast.network import Network, solve_weights
from rbfcast.options import MAX_POINTS, FitOptions
from rbfcast.selection.backtest import Backtest, Choice, Progress, divergence

_DIMENSIONS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_COUNTS = (4, 12, 30, 60, 120)
_FINALISTS = 4


@dataclass(frozen=True)
class PaperNetwork:
    options: FitOptions
    samples: int = 3000  # at most
    power = Power()
    dynamic = True

    def varied(self, **changes: Any) -> "PaperNetwork":
        return replace(self, options=self.options.model_copy(update=changes))

    def train(self, values: Floats, observed: Flags) -> Member:
        options = self.options
        embedding, lead = Embedding(options.dimension or 1, options.delay or 1), options.lead or 1
        offset, scale = float(values.min()), float(np.ptp(values)) or 1.0
        scaled = (values - offset) / scale
        times = embedding.training_times(observed, lead, max(self.samples, 3 * min(options.centers or 0, MOST_UNITS)))
        network, factor = train_network(embedding.states(scaled, times), scaled[times + lead], options)
        return Member.of_dynamics(
            embedding,
            network,
            values,
            method=options.method,
            lead=lead,
            offset=offset,
            scale=scale,
            projection=np.eye(embedding.dimension),
            settings={"width": float(np.median(network.units.widths)), "width_scale": factor},
        )


def _reweighted(member: Member, values: Floats, observed: Flags, most: int) -> Member:
    """The same hidden units, with their weights solved on these values."""
    units, scaled = member.network.units, (values - member.offset) / member.scale
    affordable = int(min(most, 2e7 / member.embedding.dimension, 1e11 / len(units) ** 2))
    times = member.embedding.training_times(observed, member.lead, affordable)
    weights = solve_weights(units, member.embedding.states(scaled, times), scaled[times + member.lead])[0].weights
    return replace(member, network=Network(units, weights[:, None]), low=float(values.min()), high=float(values.max()))


def _embeddings(options: FitOptions, values: Floats, room: int) -> list[Embedding]:
    time = decorrelation_time(values)
    delays = [options.delay] if options.delay else sorted({1, 2, max(time // 3, 1), time})
    dimensions = [options.dimension] if options.dimension else _DIMENSIONS
    every = [Embedding(m, delay) for m in dimensions for delay in (delays if m > 1 else delays[:1])]
    fitting = [embedding for embedding in every if embedding.span <= room] or every[:1]
    return [embedding for embedding in fitting if embedding.span <= 16 * time + 16] or fitting[:1]


def choose_network(options: FitOptions, backtest: Backtest, progress: Progress) -> Choice:
    whole, lead = backtest, options.lead or 1
    # Thousands of turns of the series are plenty to choose by. The weights then get all of it.
    enough = max(
        50_000, 3000 * decorrelation_time(whole.values), 20 * ((options.dimension or 1) * (options.delay or 1) + lead)
    )
    backtest = whole.recent(enough + whole.held).resized(min(whole.horizon, max(300, lead)))
    values, observed, cut = backtest.values, backtest.observed, backtest.cut

    def ranked(trials: list[PaperNetwork], start: float, end: float, stage: str) -> list[PaperNetwork]:
        scores = {}
        for done, trial in enumerate(trials):
            progress(start + (end - start) * done / len(trials), stage)
            scores[trial] = divergence(backtest.errors(trial))
        return sorted(scores, key=scores.__getitem__)

    samples = int(observed[:cut].sum())
    counts: list[int | None] = [count for count in _COUNTS if count <= max(samples // 4, _COUNTS[0])]
    trial_count = counts[min(len(counts) - 1, 3)]
    if options.centers or _stops_by_itself(options):
        counts, trial_count = [options.centers], options.centers and min(options.centers, _COUNTS[-1])
    embeddings = _embeddings(options, values[:cut], (cut - lead) // 3)
    trials = [
        PaperNetwork(options).varied(dimension=e.dimension, delay=e.delay, centers=trial_count) for e in embeddings
    ]
    trials = ranked(trials, 0, 0.55, "choosing the embedding") if len(trials) > 1 else trials
    trials = [trial.varied(centers=count) for trial in trials[:3] for count in counts]
    trials = ranked(trials, 0.55, 0.75, "choosing the size")
    if options.width is None and options.width_scale is None:
        factor = backtest.member(trials[0]).settings["width_scale"]
        trials += [trials[0].varied(width_scale=factor * change) for change in (0.6, 1.6)]
    trials = ranked(trials, 0.75, 0.8, "choosing the width")[:_FINALISTS]

    # Training again can land on a network whose recursion is unstable, so the backtested units compete
    # with the fresh ones, by forecasts from all over the series.
    progress(0.8, "training")
    finalists = [(replace(trial, samples=20_000).train(values, observed), trial) for trial in trials]
    if options.refine is not False:
        finalists += [(_reweighted(backtest.member(trial), values, observed, 20_000), trial) for trial in trials]
    starts = np.flatnonzero(observed)
    starts = starts[starts >= max(member.reach for member, _ in finalists)]
    origins = starts[spread_evenly(len(starts), 100)]
    truth = Backtest(values, observed, origins, backtest.horizon).truth
    member, trial = min(
        finalists,
        key=lambda pair: divergence(Committee(pair[:1]).forecast(values, observed, origins, backtest.horizon) - truth),
    )
    if len(whole.values) > 20_000:
        member = _reweighted(member, whole.values, whole.observed, MAX_POINTS)
    return Choice((trial,), Committee((member,)))


def _stops_by_itself(options: FitOptions) -> bool:
    """Whether the user has asked for the method's own number of centers, by its constants or as the paper's."""
    rules = [options.radius, options.squash, options.stop_ratio, options.error_goal, options.error_threshold]
    rules += [options.distance_max, options.distance_min, options.distance_decay]
    return any(rule is not None for rule in rules) or (options.refine is False and options.width_scale == 1)
