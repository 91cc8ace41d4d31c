"""Fitting a panel, in steps that may run on different machines: `plan_fit`, each `fit_shard`, and `merge_shards`."""

import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.core.arrays import Integers, spread_evenly
from rbfcast.core.blas import one_thread
from rbfcast.core.errors import InputError, RbfcastError, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.options import MIN_POINTS, FitOptions, Limits, checked_horizon
from rbfcast.core.options.limits import MAX_OWN_FITS
from rbfcast.forecasting.panels.data import (
    EndTimes,
    FittedPanel,
    PanelInput,
    PanelSeries,
    PanelShared,
    PanelState,
    Shard,
    ShardTask,
)
from rbfcast.forecasting.panels.global_model import LEAST_VALUES
from rbfcast.forecasting.panels.members import OWN_FIT_FAILED, as_sent, pooled
from rbfcast.forecasting.panels.own_backtests import with_own_backtests
from rbfcast.forecasting.panels.planning_steps import SCREENED_ROWS, RunRound, Sample, Step, run_here
from rbfcast.forecasting.panels.pooling import Backtested, Trained, global_model_of
from rbfcast.forecasting.panels.reporting import ShardStats, first_report, with_shard_stats
from rbfcast.forecasting.panels.shards import SHARD_SERIES, dump_shard
from rbfcast.forecasting.training import train
from rbfcast.selection.cross_validation import Progress, within
from rbfcast.selection.requirements import check_cost

_PART_VALUES = 100_000  # in one task: a second or two, so that no other job waits long behind it
_SAMPLE = 400  # series that train the global model
_LONG, _FEW_LONG = 500, 20  # So few series of so many rows can afford networks of their own with no test.
_NETWORK_OPTIONS = ("dimension", "delay", "lead", "centers", "width", "width_scale", "refine")

ShardResult = tuple[bytes, ShardStats]


def train_panel(sent: PanelInput, options: FitOptions, progress: Progress | None = None) -> FittedPanel:
    report = progress or (lambda fraction, stage: None)
    panel, tasks = plan_fit(sent, options, within(report, 0, 0.2))
    return fit_shards(panel, tasks, within(report, 0.2, 1))


def fit_shards(panel: FittedPanel, tasks: Sequence[ShardTask], progress: Progress) -> FittedPanel:
    """Finish a planned fit here, one shard after the other."""
    task_progress = [within(progress, number / len(tasks), (number + 1) / len(tasks)) for number in range(len(tasks))]
    return merge_shards(panel, [*map(fit_shard, tasks, task_progress)])


def check_panel(sent: PanelInput, options: FitOptions, limits: Limits) -> None:
    """Refuse whatever can be refused without fitting."""
    checked_horizon(options.horizon or 1, limits.horizon)
    if sent.lengths.max() < LEAST_VALUES:
        raise InputError(f"no series has {LEAST_VALUES} values; check id_column, or send more", "series_too_short")
    if not (given := _asks_for_networks(options)):
        return
    if (count := int((sent.lengths >= MIN_POINTS).sum())) > MAX_OWN_FITS:
        raise InputError(
            f"{given} fits networks to each of {count:,} series; the limit is {MAX_OWN_FITS}, so leave it out or split "
            "the table",
            "fit_too_costly",
        )
    if longest := as_sent(sent, int(sent.lengths.argmax())).series:
        check_cost(longest, options, limits)


def read_if_few(sent: PanelInput) -> PanelInput:
    """Return a panel with its series read, if all of them train the global model. Then once will do."""
    if isinstance(sent, Shard) or len(sent.ids) > _SAMPLE:
        return sent
    return Shard(tuple(as_sent(sent, number) for number in range(len(sent.ids))), sent.summary(), sent.calendar)


def into_shards(sent: PanelInput, numbers: Integers) -> list[Integers]:
    """Divide the series with these numbers into groups, each of which is the work of one task."""
    sizes = np.cumsum(np.maximum(sent.lengths[numbers] / _PART_VALUES, 1 / SHARD_SERIES)) - 1e-9
    return np.split(numbers, np.flatnonzero(np.diff(sizes // 1)) + 1) if len(numbers) else []


def plan_fit(
    sent: PanelInput, options: FitOptions, progress: Progress, run_round: RunRound = run_here
) -> tuple[FittedPanel, list[ShardTask]]:
    """Train the global models. Return the panel with no shards yet, and the task that fits each shard.

    All that takes long is left to `run_round`. The same input and results of earlier rounds lead to the same next one.
    """
    check_panel(sent, options, Limits())
    started = time.perf_counter()
    sent = read_if_few(sent)
    schema, lengths = sent.schema, sent.lengths
    progress(0, "screening")
    unpooled = _select_for_own_networks(sent, options, run_round)
    others = np.setdiff1d(np.arange(len(lengths)), unpooled)
    progress(0.3, "training the pooled network")
    sample = _sample(sent, others, options) or _sample(sent, unpooled, options)
    if not sample:
        first = as_sent(sent, int(lengths.argmax()))
        error = first.error or Notice("series_too_short", f"it has under {LEAST_VALUES} values")
        raise InputError(f"no series can be fitted; {quoted(first.id)}: {error.message}", error.code)
    steps = [Step(name, sample, target) for name in ("train", "backtest") for target in range(schema.targets)]
    results = run_round("training", steps)
    trained = [Trained(*result) for result in results[: schema.targets]]
    backtested = [Backtested(*result) for result in results[schema.targets :]]
    models = tuple(map(global_model_of, trained, backtested))
    shared = PanelShared(schema, sent.calendar, models, trained[0].horizon, options.given())
    groups = [*unpooled[:, None], *into_shards(sent, others)]
    homes = np.empty(len(lengths), np.int64)
    for number, group in enumerate(groups):
        homes[group] = number
    effects = [effect for each in trained for effect in each.effects]
    report = first_report(shared, [each.accuracy for each in backtested], effects, time.perf_counter() - started)
    panel = FittedPanel(
        shared=shared, ids=sent.ids, homes=homes, parts=(), state=PanelState(0), input=sent.summary(), report=report
    )
    return panel, [ShardTask(shared, sent.take(group), number < len(unpooled)) for number, group in enumerate(groups)]


def fit_shard(task: ShardTask, progress: Progress) -> ShardResult:
    started = time.perf_counter()
    count = len(task.sent.ids)
    members = []
    with one_thread():
        for number in range(count):
            progress(number / count, "fitting the series")
            member = as_sent(task.sent, number)
            if task.own:
                members.append(_fit_own_networks(member, task.shared, progress))
            else:
                members.append(pooled(member, task.shared))
        members = with_own_backtests(members, task.shared)
    return dump_shard(members), ShardStats.of(members, time.perf_counter() - started)


def fallback_shard(task: ShardTask, error: Notice) -> ShardResult:
    """Fit the series of a task whose process failed with the global models, which takes next to nothing."""
    members = (as_sent(task.sent, number) for number in range(len(task.sent.ids)))
    with one_thread():
        fitted = [
            _fit_pooled_instead(member, task.shared, error) if task.own else pooled(member, task.shared)
            for member in members
        ]
    return dump_shard(fitted), ShardStats.of(fitted, 0)


def merge_shards(panel: FittedPanel, done: Sequence[ShardResult]) -> FittedPanel:
    read, report = with_shard_stats(panel.input, panel.report, [stats for _, stats in done])
    ends = EndTimes().changed_by(Counter(end for _, stats in done for end in stats.ends))
    return replace(
        panel,
        parts=tuple(part for part, _ in done),
        state=PanelState(read["points"], ends=ends),
        input=read,
        report=report,
    )


def _fit_own_networks(member: PanelSeries, shared: PanelShared, progress: Progress) -> PanelSeries:
    """Fit a series by itself, with no `auto_refit`: when it goes stale, the whole panel is refitted."""
    assert member.series is not None
    changes: dict[str, Any] = {"auto_refit": None, "horizon": shared.horizon}
    try:
        fitted = train(member.series, shared.options.model_copy(update=changes), progress)
    except RbfcastError as error:
        return _fit_pooled_instead(member, shared, Notice(error.code, str(error)))
    return replace(member, pooled=None, fitted=fitted, error=None)


def _fit_pooled_instead(member: PanelSeries, shared: PanelShared, error: Notice) -> PanelSeries:
    assert member.series is not None
    notice = Notice(OWN_FIT_FAILED, f"Its own networks could not be fitted, so it is pooled instead: {error.message}.")
    return pooled(replace(member, series=replace(member.series, repairs=(*member.series.repairs, notice))), shared)


def _asks_for_networks(options: FitOptions) -> str | None:
    """Return the first option given that the pooled model cannot honor, if any."""
    if options.method != "auto":
        return f"method {options.method}"
    return next((name for name in _NETWORK_OPTIONS if getattr(options, name) is not None), None)


def _select_for_own_networks(sent: PanelInput, options: FitOptions, run_round: RunRound) -> Integers:
    """Return the numbers of the series that get networks of their own: the most predictable, if too many qualify."""
    lengths = sent.lengths
    least_rows, untested_rows = SCREENED_ROWS, sys.maxsize
    if _asks_for_networks(options):
        least_rows, untested_rows = MIN_POINTS, 0
    elif (lengths >= _LONG).sum() <= _FEW_LONG:
        untested_rows = _LONG
    numbers = np.flatnonzero(lengths >= least_rows)
    steps = [Step("screen", Sample(sent.take(group), options), untested_rows) for group in into_shards(sent, numbers)]
    scores = np.concatenate([np.empty(0), *run_round("screening", steps)])
    best = scores.argsort(kind="stable")[:MAX_OWN_FITS]
    return np.sort(numbers[best[scores[best] < 1]])


def _sample(sent: PanelInput, numbers: Integers, options: FitOptions) -> Sample | None:
    """Return the series that train the global model, if any of these can."""
    numbers = numbers[sent.lengths[numbers] >= LEAST_VALUES]
    sample = Sample(sent.take(numbers[spread_evenly(len(numbers), _SAMPLE)]), options)
    return sample if any(sample.usable()) else None
