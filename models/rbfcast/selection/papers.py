"""The search for what the user left out of a paper's method: the embedding, then the size, then the width."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rbfcast.core.embedding import decorrelation_time
from rbfcast.core.options import FitOptions
from rbfcast.core.search import Search
from rbfcast.learners.deterministic import classic_space
from rbfcast.learners.deterministic.classic_rbf import ClassicRbf
from rbfcast.selection import policy
from rbfcast.selection.cross_validation import CrossValidator, Progress, SelectionResult, Verdict, stage
from rbfcast.selection.ranking import selection_from
from rbfcast.selection.restarts import Restarts


def choose_network(validator: CrossValidator, options: FitOptions, progress: Progress) -> SelectionResult:
    """Return the best network of the options' method. To ask for one is to treat the series as deterministic."""
    given = ClassicRbf(options).embedding
    time_scale = decorrelation_time(validator.training.values[:, 0])
    state_rows = given.span + given.lead
    rows = max(policy.PAPER_ROWS, policy.PAPER_ROW_TURNS * time_scale, policy.PAPER_ROW_STATES * state_rows)
    steps = min(validator.splits.horizon, max(policy.PAPER_STEPS, given.lead))
    validator = validator.recent(rows).resized(steps).by_log_max_error()
    splits, samples = validator.splits, int(validator.training.scored.sum())
    search = Search[Any](validator.score)

    networks = classic_space.by_embedding(options, time_scale, validator.training.typical_run, samples)
    if len(networks) > 1:
        networks = search.rank(networks, stage(progress, 0, 0.55, "choosing the embedding"))[: policy.PAPER_EMBEDDINGS]
    counts = classic_space.center_counts(options, samples)
    networks = [network.varied(centers=count) for network in networks for count in counts]
    networks = search.rank(networks, stage(progress, 0.55, 0.75, "choosing the size"))
    if options.width is None and options.width_scale is None:
        described: Mapping[str, Any] = validator.describe(networks[0])
        networks += classic_space.by_width(networks[0], described["width_scale"])
    networks = search.rank(networks, stage(progress, 0.75, 0.8, "choosing the width"))

    result = selection_from(validator, search.scores, lambda scores: policy.PAPER_FINALISTS.pick(scores, networks))
    finalists = tuple(network for network in networks if network in result.candidates)
    # A block is scored by its best network as that was tried: restarts for each would double the time of a fit.
    out_of_block = tuple(ensemble[:1] for ensemble in result.out_of_block)
    return replace(
        result,
        candidates=(Restarts(finalists, splits.length, splits.cut / splits.length, splits.horizon),),
        out_of_block=out_of_block,
        verdict=Verdict(deterministic=True),
        point="free_run",
        proxy=out_of_block[-1],
    )
