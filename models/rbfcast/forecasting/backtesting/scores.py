"""One target's errors and coverage: overall, by lead, by series and by key."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.keys import keys_of
from rbfcast.core.reports.backtest import Breakdown, ComparedScores, Coverage, GroupScores, LeadScores, SeriesScores

BASELINES = ("naive", "seasonal_naive", "seasonal_mean")


def scored(
    rows: Mapping[str, Sequence[Any]], horizon: int, levels: Sequence[float], key_names: Sequence[str]
) -> Breakdown:
    """Score one target's rows: the columns of a backtest's table, and one for each of `BASELINES`."""
    numbers = ["y", "forecast", "compare", *BASELINES, *(f"{side}_{n}" for n in levels for side in ("lower", "upper"))]
    columns = {name: np.array(rows[name], float) for name in numbers if name in rows}
    count = len(columns["y"])

    def by_group(groups: Integers) -> list[Any]:
        return _scores(columns, groups, levels)

    by_lead = by_group(np.arange(count) % horizon)
    breakdown = Breakdown(
        overall=by_group(np.zeros(count, np.int64))[0],
        by_lead=[LeadScores(lead=lead, **scores) for lead, scores in enumerate(by_lead, 1)],  # type: ignore[typeddict-item]
    )
    if "id" not in rows:
        return breakdown
    series, ids = pd.factorize(np.array(rows["id"], object))
    keys = [keys_of(name, key_names) for name in ids]
    breakdown["by_series"] = [
        SeriesScores(id=name, keys=series_keys, **scores)  # type: ignore[typeddict-item]
        for name, series_keys, scores in zip(ids, keys, by_group(series), strict=True)
    ]
    for name in key_names if len(key_names) > 1 else ():
        groups, values = pd.factorize(np.array([series_keys[name] for series_keys in keys], object))
        breakdown.setdefault("by_key", {})[name] = [
            GroupScores(key=value, **scores)  # type: ignore[typeddict-item]
            for value, scores in zip(values, by_group(groups[series]), strict=True)
        ]
    return breakdown


def _scores(columns: Mapping[str, Floats], groups: Integers, levels: Sequence[float]) -> list[dict[str, Any]]:
    """Return the fields of `Scores` for each group of rows."""
    truth = columns["y"]
    observed = ~np.isnan(truth)

    def total(values: Floats | Flags, rows: Flags) -> Floats:
        return np.bincount(groups, np.where(rows, values, 0)).astype(float)

    def errors(name: str, rows: Flags) -> dict[str, list[Any]]:
        misses = columns[name] - truth
        absolute, volume = total(np.abs(misses), rows), total(np.abs(truth), rows)
        return {
            "mae": _ratios(absolute, total(rows, rows)),
            "wape": _ratios(absolute, volume),
            "bias": _ratios(total(misses, rows), volume),
        }

    counts = total(observed, observed)
    misses = np.abs(columns["forecast"] - truth)
    scale = float(np.nanmax(misses, initial=0)) or 1.0  # Squares might overflow.
    rmse = _ratios(np.sqrt(total((misses / scale) ** 2, observed)) * scale, np.sqrt(counts))
    fields: dict[str, list[Any]] = {"count": counts.astype(int).tolist(), **errors("forecast", observed), "rmse": rmse}
    for baseline in BASELINES:
        fields |= {f"{baseline}_{score}": values for score, values in errors(baseline, observed).items()}
    if "compare" in columns:
        both = observed & ~np.isnan(columns["compare"])
        parts = (
            total(both, both).astype(int).tolist(),
            *errors("compare", both).values(),
            errors("forecast", both)["wape"],
        )
        fields["compare"] = [
            ComparedScores(count=count, mae=mae, wape=wape, bias=bias, model_wape=model_wape)
            for count, mae, wape, bias, model_wape in zip(*parts, strict=True)
        ]
    fields["coverage"] = [[] for _ in counts]
    for level in levels:
        inside = (columns[f"lower_{level}"] <= truth) & (truth <= columns[f"upper_{level}"])
        for coverage, percent in zip(fields["coverage"], _ratios(100 * total(inside, observed), counts), strict=True):
            coverage.append(Coverage(level=level, percent=percent))
    return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]


def _ratios(parts: Floats, wholes: Floats) -> list[float | None]:
    return [part / whole if whole else None for part, whole in zip(parts.tolist(), wholes.tolist(), strict=True)]
