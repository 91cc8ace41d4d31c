"""A backtest, the same whether it ran in this process or on a server."""

from collections import Counter
from typing import Any

import pandas as pd

from rbfcast.backtest_report import BacktestResult, Scores, TargetScores
from rbfcast.errors import counted
from rbfcast.presentation.summary import Described
from rbfcast.presentation.tables import table_text

_BASELINES = {"naive_mae": "naive", "seasonal_naive_mae": "seasonal naive", "seasonal_mean_mae": "seasonal mean"}


class Backtest(Described):
    """Forecasts from past cutoffs, beside what then happened. `backtest` makes one.

    Example:
        >>> import rbfcast
        >>> found = rbfcast.backtest([3.5] * 30, horizon=2, windows=1, level=80)
        >>> print(found.to_csv(), end="")
        cutoff,ds,y,forecast,lower_80,upper_80
        27,28,3.5,3.5,3.5,3.5
        27,29,3.5,3.5,3.5,3.5
        >>> found.by_lead()["coverage_80"].tolist()
        [100.0, 100.0]
    """

    def __init__(self, result: BacktestResult) -> None:
        self._result = result

    def to_dict(self) -> BacktestResult:
        """As `GET /backtests/{id}` answers under `result`."""
        return self._result

    def to_frame(self) -> pd.DataFrame:
        """`cutoff`, `ds`, `variable` with several targets, `y`, `forecast`, and bounds such as `lower_80`.

        `cutoff` and `ds` are times (in UTC if they have offsets), or else positions from 0. A gap's `y` is NaN.
        """
        table = self.to_dict()["table"]
        frame = pd.DataFrame(table).astype({"y": float})
        if isinstance(first := table["ds"][0], str):
            for name in ("cutoff", "ds"):
                frame[name] = pd.to_datetime(frame[name], format="ISO8601", utc=pd.Timestamp(first).tz is not None)
        return frame

    def to_csv(self) -> str:
        """That table. A variable's name that a spreadsheet would take for a formula gets an apostrophe."""
        return table_text(self.to_dict()["table"], "variable")

    def by_lead(self) -> pd.DataFrame:
        """The errors beside the baselines', and each level's coverage in percent; by `variable` too, with several."""
        rows: list[dict[str, Any]] = []
        for target in (targets := self._targets()):
            for scores in target["by_lead"]:
                covered = {f"coverage_{one['level']}": one["percent"] for one in scores["coverage"]}
                rows.append({"variable": target["name"], **scores, **covered})
        frame = pd.DataFrame(rows).set_index(["variable", "lead"]).drop(columns="coverage")
        frame = frame.astype(dict.fromkeys(frame.columns.drop("count"), float))
        return frame if len(targets) > 1 else frame.droplevel("variable")

    def by_lead_csv(self) -> str:
        """The same as text."""
        frame = self.by_lead().reset_index()
        cells = {name: [None if pd.isna(cell) else cell for cell in frame[name].tolist()] for name in frame.columns}
        return table_text(cells, "variable")

    def summary(self) -> list[tuple[str, str]]:
        """The windows, the errors and the coverage, as pairs of a topic and a sentence."""
        result = self.to_dict()
        cutoffs, fits = result["cutoffs"], sum(one["retrained"] for one in result["cutoffs"])
        span = " to ".join(dict.fromkeys(str(cutoffs[at]["cutoff"]) for at in (0, -1)))
        topics = [("Windows", f"{len(cutoffs):,} of {counted(result['horizon'], 'step')}, cut off at {span}")]
        topics.append(("Fits", f"{fits:,}"))
        for target in (targets := self._targets()):
            whose = f"{target['name']}: " * (len(targets) > 1)
            topics += [(topic, whose + text) for topic, text in _in_words(target["overall"])]
        warnings = [warning for cutoff in cutoffs for warning in cutoff["warnings"]]
        latest = {warning["code"]: warning["message"] for warning in warnings}
        for code, count in Counter(warning["code"] for warning in warnings).items():
            topics.append(("Warning", f"{code}, {counted(count, 'time')}. The last: {latest[code]}"))
        return topics

    def _targets(self) -> list[TargetScores]:
        result = self.to_dict()
        return result.get("variables") or [
            TargetScores(name=None, overall=result["overall"], by_lead=result["by_lead"])
        ]


def _in_words(scores: Scores) -> list[tuple[str, str]]:
    if not scores["count"]:
        return [("Error", "unknown, as every true value is a gap")]
    errors: dict[str, Any] = dict(scores)
    rivals = ", ".join(f"{name} {errors[field]:.4g}" for field, name in _BASELINES.items())
    covered = ", ".join(f"{one['percent']:.0f}% within the {one['level']:g}% interval" for one in scores["coverage"])
    return [("Error", f"mean absolute {errors['mae']:.4g}; {rivals}"), *[("Coverage", covered)] * bool(covered)]
