"""Choose what the user left out of a paper's method, a few settings at a time."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from rbfcast.arrays import Flags, Floats
from rbfcast.centers.training import train_network
from rbfcast.committee import Member
from rbfcast.embedding import Embedding
from rbfcast.options import FitOptions
from rbfcast.selection.backtest import Backtest, score


def train_member(options: FitOptions, values: Floats, observed: Flags, *, most: int = 200_000) -> Member:
    embedding, lead = Embedding(options.dimension or 1, options.delay or 1), options.lead or 1
    offset, scale = float(values.min()), float(np.ptp(values)) or 1.0
    values = (values - offset) / scale
    times = embedding.training_times(observed, lead, most)
    network, factor = train_network(embedding.states(values, times), values[times + lead], options)
    return Member(options.method, embedding, lead, offset, scale, network, factor)


def search(options: FitOptions, backtest: Backtest, progress: Callable[[float], None]) -> tuple[FitOptions, Floats]:
    @cache
    def errors(trial: FitOptions) -> Floats:
        return backtest.errors(partial(train_member, trial, most=4000))

    def ranked(trials: list[FitOptions]) -> list[FitOptions]:
        return sorted(dict.fromkeys(trials), key=lambda trial: score(errors(trial)))

    def varied(trial: FitOptions, **changes: Any) -> FitOptions:
        return trial.model_copy(update=changes)

    room = backtest.cut // 2
    counts = [options.centers] if options.centers else [c for c in (4, 12, 30, 60, 120) if c <= max(room // 2, 4)]
    embeddings = [
        (dimension, delay)
        for dimension in ([options.dimension] if options.dimension else (1, 2, 3, 4, 6, 8, 12, 16, 24))
        for delay in ([options.delay] if options.delay else (1, 2, 4, 8) if dimension > 1 else (1,))
    ]
    embeddings = [pair for pair in embeddings if (pair[0] - 1) * pair[1] < room] or embeddings[:1]
    middle = counts[-2] if len(counts) > 1 else counts[0]
    rough = ranked([varied(options, dimension=m, delay=d, centers=middle, refine=False) for m, d in embeddings])
    progress(0.4)
    sized = ranked([varied(trial, centers=count) for trial in rough[:3] for count in counts])
    progress(0.6)
    best = ranked([varied(trial, refine=options.refine) for trial in sized[:4]])[0]
    return best, errors(best)
