"""A panel's report. Its errors are in units of each series' mean change from one step to the next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from rbfcast.core.errors import quoted
from rbfcast.core.reports.fit import Accuracy, InputEffect, InputReport, PanelReport, Report, TargetReport
from rbfcast.forecasting.panels.data import PanelSeries, PanelShared
from rbfcast.forecasting.panels.ends import end_time
from rbfcast.forecasting.panels.members import described, is_new_item


@dataclass(frozen=True)
class ShardStats:
    """What one shard adds to the panel's report, as plain data."""

    points: int
    pooled: int
    failed: int
    own: list[dict[str, Any]]  # the backtest and the useful steps of each series that has networks of its own
    repairs: dict[str, list[Any]]  # by code: how many series had it, and the first of them in words
    seconds: float
    new: int = 0  # items with a value or two
    ends: Sequence[float] = ()  # the time at which each series ends, if it has times

    @classmethod
    def of(cls, members: list[PanelSeries], seconds: float) -> "ShardStats":
        repairs = dict[str, list[Any]]()
        items = [described(member, ()) for member in members]
        for item in items:
            for code, message in {repair["code"]: repair["message"] for repair in item["repairs"]}.items():
                repairs.setdefault(code, [0, f"{quoted(item['id'])}: {message}"])[0] += 1
        pooled = sum(bool(member.pooled) for member in members)
        failed = sum(bool(item["error"]) for item in items)
        new = sum(map(is_new_item, members))
        backtests = [_scaled(member) for member in members if member.fitted]
        points = sum(item["points"] for item in items)
        times = (end_time(member.series) for member in members if member.series)
        ends = [time for time in times if time is not None]
        return cls(points, pooled, failed, backtests, repairs, seconds, new, ends)


def first_report(shared: PanelShared, accuracies: list[Accuracy], effects: list[InputEffect], seconds: float) -> Report:
    """Return the report of the global models, before any shard is fitted."""
    first_model = shared.global_models[0]
    first = accuracies[0]
    report = Report(
        networks=[network for target in range(len(accuracies)) for network in shared.typical(target).describe()],
        backtest=first["backtest"],
        useful_steps=first["useful_steps"],
        useful_steps_is_lower_bound=first["useful_steps_is_lower_bound"],
        matched_by=first["matched_by"],
        seasons=[int(period) if period % 1 == 0 else period for period in first_model.conventions.periods],
        lyapunov=None,
        panel=PanelReport(pooled=0, own=0, failed=0, network_share=round(first_model.network.share, 3)),
        fit_seconds=seconds,
    )
    if effects:
        report["panel"]["effects"] = effects
    if len(accuracies) > 1:
        named = zip(shared.schema.variables, accuracies, strict=False)
        report["variables"] = [TargetReport(name=variable.name, **accuracy) for variable, accuracy in named]
    return report


def with_shard_stats(read: InputReport, report: Report, tallies: list[ShardStats]) -> tuple[InputReport, Report]:
    """Return the input report and the fit's report, with the shards' statistics added."""
    counts, examples = Counter[str](), dict[str, str]()
    for code, (count, example) in (pair for stats in tallies for pair in stats.repairs.items()):
        counts[code] += count
        examples.setdefault(code, example)
    repairs = [
        {"code": code, "message": f"In {count:,} series{', such as' if count > 1 else ','} {examples[code]}"}
        for code, count in counts.items()
    ]
    read = read | {"points": sum(stats.points for stats in tallies), "repairs": read["repairs"] + repairs}
    backtests = [backtest for stats in tallies for backtest in stats.own]
    pooled = sum(stats.pooled for stats in tallies)
    sizes = {"pooled": pooled, "own": len(backtests), "failed": sum(stats.failed for stats in tallies)}
    if new := sum(stats.new for stats in tallies):
        sizes["new"] = new
    seconds = round(report["fit_seconds"] + sum(stats.seconds for stats in tallies), 3)
    report = report | {"panel": cast(PanelReport, report["panel"] | sizes), "fit_seconds": seconds}
    if backtests and not pooled:
        report.pop("variables", None)
        report.update(_averaged(backtests))  # type: ignore[typeddict-item]
    return read, report


def _scaled(member: PanelSeries) -> dict[str, Any]:
    """Return the backtest and the useful steps of a series' own model, in units of its mean change."""
    assert member.fitted and member.series
    report = member.fitted.report
    mean_change = float(np.abs(np.diff(member.series.values[:, 0])).mean()) or 1.0
    sized = {name: (np.array(report["backtest"][name]) / mean_change).tolist() for name in _SIZED}  # type: ignore[literal-required]
    return {
        "backtest": report["backtest"] | sized,
        "useful": [report["useful_steps"], report["useful_steps_is_lower_bound"]],
        "volume": float(member.series.values[:, 0].mean()),
    }


_SIZED = ("mae", "rmse", "mae_by_step", "naive_mae_by_step")


def _averaged(results: list[dict[str, Any]]) -> dict[str, Any]:
    """Average the backtests of a panel with no pooled series. The useful steps are the median's."""
    tests = [result["backtest"] for result in results]
    useful, is_lower_bound = sorted(result["useful"] for result in results)[(len(results) - 1) // 2]
    reach = min(len(test["mae_by_step"]) for test in tests)
    horizon = min(test["horizon"] for test in tests)
    mae, naive = (np.mean([test[name][:reach] for test in tests], axis=0) for name in _SIZED[2:])
    backtest = tests[0] | {
        "horizon": horizon,
        "windows": sum(test["windows"] for test in tests),
        "mae": float(mae[:horizon].mean()),
        "rmse": float(np.sqrt(np.mean([test["rmse"] ** 2 for test in tests]))),
        "versus_naive": float(mae[:horizon].mean() / naive[:horizon].mean()) if naive[:horizon].any() else None,
        "mae_by_step": mae.tolist(),
        "naive_mae_by_step": naive.tolist(),
    }
    backtest.pop("accurate_cycle", None)
    backtest.pop("wape", None)
    if all("wape" in test for test in tests):
        volumes = [result.get("volume", 1) for result in results]  # which a shard of release 0.2 lacks
        backtest["wape"] = float(np.average([test["wape"] for test in tests], weights=np.abs(volumes)))
    if all(test.get("accurate_cycle") for test in tests):
        backtest["accurate_cycle"] = True
    return {
        "backtest": backtest,
        "useful_steps": useful,
        "useful_steps_is_lower_bound": is_lower_bound,
        "matched_by": "seasonal_mean" if "accurate_cycle" in backtest else None,
    }
