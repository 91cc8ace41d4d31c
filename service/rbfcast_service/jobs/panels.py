"""The three jobs of a panel's fit, as they run in their own processes."""

import json
from dataclasses import asdict

from rbfcast.core.notices import Notice
from rbfcast.core.options import FitOptions, Limits
from rbfcast.forecasting.panels.data import FittedPanel, PanelInput, Shard
from rbfcast.forecasting.panels.reporting import ShardStats
from rbfcast.forecasting.panels.training import ShardResult, fallback_shard, fit_shard, merge_shards, plan_fit
from rbfcast.forecasting.persistence.files import dump, load_panel, load_task
from rbfcast.selection.cross_validation import Progress, within
from rbfcast_service.compute.served.panel import ServedPanel
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.jobs.outcomes import FitOutcome, Result, ShardResults, Split
from rbfcast_service.schemas.feed import FeedSlice


def gather(journal: bytes, tell: Progress) -> Shard:
    """Return the series of the panel that a refit continues, whose feed had this journal when the refit was queued.

    They may have later readings too. The refit inherits those once more, by position, which changes nothing.
    """
    tell(0, "gathering the series")
    return ServedPanel(StoredModel("to be refitted", True, Limits(), FeedSlice(journal or None))).gathered()


def begin(sent: PanelInput, options: FitOptions, tell: Progress) -> FitOutcome | Split:
    """One that is a single task is not worth splitting."""
    panel, tasks = plan_fit(sent, options, within(tell, 0, 0.1))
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
