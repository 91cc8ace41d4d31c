"""The jobs of a panel's fit, as they run in their own processes.

The planning of a large panel stops at each of its rounds, whose steps become jobs. Once they have ended, it is begun
again with the results so far, which takes it as far as the next round, or to the shards.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from rbfcast.core.notices import Notice
from rbfcast.core.options import FitOptions, Limits
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import FittedPanel, PanelInput, Shard
from rbfcast.forecasting.panels.planning_steps import Sample, Step, run_here
from rbfcast.forecasting.panels.reporting import ShardStats
from rbfcast.forecasting.panels.training import (
    ShardResult,
    fallback_shard,
    fit_shard,
    into_shards,
    merge_shards,
    plan_fit,
    read_if_few,
)
from rbfcast.forecasting.persistence.files import dump, load_panel, load_sent, load_task
from rbfcast.forecasting.persistence.records import dump_record, load_record
from rbfcast.selection.cross_validation import Progress, within
from rbfcast_service.compute.served.panel import ServedPanel
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.jobs.outcomes import PLANNING_STEP, FitOutcome, Result, ShardResults, Split
from rbfcast_service.schemas.feed import FeedSlice

_LEAST_SHARDS = 4  # of a panel whose planning is shared. For a smaller one the jobs would cost about what they save
_SERIES_PER_STEP = 2000  # of those already read. Storing so many with a round costs about what sharing one step saves


class _RoundDue(Exception):
    """Stops the planning at a round whose steps are yet to run."""

    def __init__(self, name: str, steps: Sequence[Step]) -> None:
        self.name, self.steps = name, steps


def gather(journal: bytes, tell: Progress) -> Shard:
    """Return the series of the panel that a refit continues, whose feed had this journal when the refit was queued.

    They may have later readings too. The refit inherits those once more, by position, which changes nothing.
    """
    tell(0, "gathering the series")
    return ServedPanel(StoredModel("to be refitted", True, Limits(), FeedSlice(journal or None))).gathered()


def begin(sent: PanelInput, options: FitOptions, tell: Progress) -> FitOutcome | Split:
    """Split a fit into its first round or its shards. One that is a single task is not worth splitting."""
    return _planned(read_if_few(sent), options, tell, (), 0)


def run_step(task: bytes, options: FitOptions) -> Result:
    """Run one step of a round of planning. Its result goes with the seconds that it took."""
    started = time.perf_counter()
    name, sent, argument = load_record(task.removeprefix(PLANNING_STEP))
    result = Step(name, Sample(sent, options), argument).run()
    return Result(dump_record((result, time.perf_counter() - started)))


def resume(stored: bytes, pieces: ShardResults, options: FitOptions) -> FitOutcome | Split:
    """Go on planning a fit that was `stored` so, after a round. A step whose process failed is run again here."""
    read, name, rounds, seconds = load_record(pieces.head)
    records = [run_step(data, options).data if error else data for data, error in pieces.outcomes]
    results, durations = zip(*map(load_record, records), strict=True)
    sent = read or load_sent(stored)
    assert not isinstance(sent, Series)
    return _planned(sent, options, lambda fraction, stage: None, (*rounds, (name, results)), seconds + sum(durations))


def _planned(
    sent: PanelInput, options: FitOptions, tell: Progress, rounds: tuple[tuple[str, Sequence[Any]], ...], seconds: float
) -> FitOutcome | Split:
    """Plan a fit as far as the results of these rounds allow, which took so many seconds."""
    is_large = len(into_shards(sent, np.arange(len(sent.ids)))) >= _LEAST_SHARDS
    read = sent if isinstance(sent, Shard) else None  # It goes with each round. A table is stored with the fit.
    least_steps = max(len(read.members) // _SERIES_PER_STEP if read else 0, 2)
    results = dict(rounds)

    def run_round(name: str, steps: Sequence[Step]) -> Sequence[Any]:
        if name not in results:
            if is_large and len(steps) >= least_steps:
                raise _RoundDue(name, steps)
            results[name] = tuple(run_here(name, steps))
        return results[name]

    try:
        panel, tasks = plan_fit(sent, options, within(tell, 0, 0.1), run_round)
    except _RoundDue as due:
        steps = [PLANNING_STEP + dump_record((step.name, step.sample.sent, step.argument)) for step in due.steps]
        return Split(dump_record((read, due.name, tuple(results.items()), seconds)), steps, due.name)
    panel = replace(panel, report=panel.report | {"fit_seconds": panel.report["fit_seconds"] + seconds})
    if len(tasks) > 1:
        return Split(dump(panel), [dump(task) for task in tasks])
    return _fitted(merge_shards(panel, [fit_shard(tasks[0], within(tell, 0.1, 1))]))


def fit_part(task: bytes, tell: Progress) -> Result:
    part, tally = fit_shard(load_task(task), tell)
    return Result(json.dumps(asdict(tally)).encode() + b"\n" + part)


def assemble(pieces: ShardResults) -> FitOutcome:
    return _fitted(merged(load_panel(pieces.head), pieces))


def merged(head: FittedPanel, pieces: ShardResults) -> FittedPanel:
    """Return the panel with the shards that its parts have fitted. A part that failed is pooled here."""

    def outcome(data: bytes, error: Notice | None) -> ShardResult:
        if error is not None:
            return fallback_shard(load_task(data), error)
        tally, _, part = data.partition(b"\n")
        fields = json.loads(tally)
        fields.pop("batches", None)  # of release 0.2
        return part, ShardStats(**fields)

    return merge_shards(head, [outcome(data, error) for data, error in pieces.outcomes])


def _fitted(panel: FittedPanel) -> FitOutcome:
    return FitOutcome(dump(panel), panel.input, panel.report)
