"""A backtest, the same whether it ran in this process or on a server."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, cast

import pandas as pd

from rbfcast.core.errors import InputError, counted, figure, listed, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.reports.backtest import BacktestResult, Scores, TargetScores
from rbfcast.forecasting.presentation.handover import Sheet, summary_sheet
from rbfcast.forecasting.presentation.result_table import ResultTable, key_columns
from rbfcast.forecasting.presentation.summary import SummaryMixin

_BASELINES = {"naive_mae": "naive", "seasonal_naive_mae": "seasonal naive", "seasonal_mean_mae": "seasonal mean"}


class Backtest(SummaryMixin):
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
        """Return the fields that `GET /backtests/{id}` answers under `result`."""
        return self._result

    def table(self) -> ResultTable:
        """Return the forecasts with each cutoff's warnings, ready to be written in any format."""
        result = self.to_dict()
        usual_rows = len(result["table"]["cutoff"]) // len(result["cutoffs"])  # Release 0.2 stored no count.
        first_row, warnings = 0, {}
        for cutoff in result["cutoffs"]:
            if cutoff["warnings"]:
                warnings[first_row] = [Notice(**warning) for warning in cutoff["warnings"]]
            first_row += cutoff.get("rows", usual_rows)
        return replace(self._keyed(result["table"]), warnings=warnings, sheets=self._sheets, warned_by=["cutoff"])

    def _keyed(self, columns: Sheet) -> ResultTable:
        """Return the columns as a table, with a panel's several id columns after `id`."""
        keys = {series["id"]: series["keys"] for series in self._targets()[0].get("by_series", [])}
        headings = key_columns(list(next(iter(keys.values()), ())))
        if "id" not in columns or len(headings) < 2:
            return ResultTable(columns)
        added = {heading: [keys.get(id, {}).get(name) for id in columns["id"]] for name, heading in headings.items()}
        items = list(columns.items())
        place = list(columns).index("id") + 1
        return ResultTable(dict([*items[:place], *added.items(), *items[place:]]), keys=list(added))

    def _sheets(self) -> dict[str, Sheet]:
        """Return the summary and the scores by lead, series and key, for a workbook."""
        first = self._targets()[0]
        sheets = summary_sheet(self.summary()) | {"by lead": self.scores_table().columns}
        if first.get("by_series"):
            sheets["by series"] = self.scores_table("series").columns
        for name in first.get("by_key", {}):
            columns = self.scores_table(name).columns
            for heading, cells in {"by": [name] * len(columns["count"]), **columns}.items():
                sheets.setdefault("by key", {}).setdefault(heading, []).extend(cells)
        return sheets

    def to_frame(self) -> pd.DataFrame:
        """Return the forecasts: a panel's `id`, `cutoff`, `ds`, `variable` with several targets, `y`, `forecast`.

        The bounds follow, as in `lower_80`. `cutoff` and `ds` are times (in UTC if they have offsets), or else
        positions from 0. A gap's `y` is NaN. The warnings are in its `attrs["warnings"]`.
        """
        return (
            self.table()
            .to_frame()
            .astype({name: float for name in ("y", "compare") if name in self.to_dict()["table"]})
        )

    def to_csv(self) -> str:
        """Return that table as CSV. A name that a spreadsheet would take for a formula gets an apostrophe.

        Any warnings are in a last column, `warnings`, in the first row of their cutoff.
        """
        return self.table().to_csv()

    def to_xlsx(self) -> bytes:
        """Return that table as an Excel workbook, with sheets of the summary, the scores and any warnings."""
        return self.table().to_xlsx()

    def scores(self, by: str = "lead") -> pd.DataFrame:
        """Return the errors, those of the baselines and of `compare`, and the coverage in percent.

        Args:
            by: `lead`, or for a panel `series` or the name of an id column. Several targets add the index `variable`.
        """
        rows: list[dict[str, Any]] = []
        for target in (targets := self._targets()):
            label, listed_scores = _scores_by(target, by)
            rows += [{"variable": target["name"], **_flat(scores)} for scores in listed_scores]
        frame = pd.DataFrame(rows).set_index(["variable", label])
        frame = frame.astype(dict.fromkeys(frame.columns.drop("count"), float))
        frame.attrs["warnings"] = [asdict(warning) for warning in self._warning_kinds()]
        return frame if len(targets) > 1 else frame.droplevel("variable")

    def scores_table(self, by: str = "lead") -> ResultTable:
        """Return those scores with a warning of each kind, ready to be written in any format."""
        frame = self.scores(by).reset_index()
        cells = {name: [None if pd.isna(cell) else cell for cell in frame[name].tolist()] for name in frame.columns}
        warnings = self._warning_kinds()
        return replace(self._keyed(cells), warnings={0: warnings} if warnings else {}, warned_by=())

    def by_lead(self) -> pd.DataFrame:
        """Return `scores` by lead."""
        return self.scores()

    def by_lead_csv(self) -> str:
        """Return those scores as CSV."""
        return self.scores_table().to_csv()

    def summary(self) -> list[tuple[str, str]]:
        """The windows, the errors and the coverage, as pairs of a topic and a sentence."""
        result = self.to_dict()
        cutoffs = result["cutoffs"]
        fits = sum(cutoff["retrained"] for cutoff in cutoffs)
        span = " to ".join(dict.fromkeys(str(cutoffs[end]["cutoff"]) for end in (0, -1)))
        topics = [("Windows", f"{len(cutoffs):,} of {counted(result['horizon'], 'step')}, cut off at {span}")]
        topics.append(("Fits", f"{fits:,}"))
        for target in (targets := self._targets()):
            prefix = f"{target['name']}: " if len(targets) > 1 else ""
            topics += [(topic, prefix + text) for topic, text in _in_words(target["overall"])]
        return topics + [("Warning", f"{warning.code}, {warning.message}") for warning in self._warning_kinds()]

    def _warning_kinds(self) -> list[Notice]:
        """Return one warning for each code, which says how often it came and quotes the last."""
        warnings = [warning for cutoff in self.to_dict()["cutoffs"] for warning in cutoff["warnings"]]
        latest = {warning["code"]: warning["message"] for warning in warnings}
        counts = Counter(warning["code"] for warning in warnings)
        return [Notice(code, f"{counted(count, 'time')}. The last: {latest[code]}") for code, count in counts.items()]

    def _targets(self) -> list[TargetScores]:
        result = self.to_dict()
        return result.get("variables") or [cast(TargetScores, {"name": None, **result})]


def _scores_by(target: TargetScores, by: str) -> tuple[str, Sequence[Scores]]:
    """Return the field that tells the scores of this breakdown apart, and those scores."""
    groups = target.get("by_key", {})
    series = target.get("by_series", [])
    if by == "lead":
        return "lead", target["by_lead"]
    if by in groups:
        return "key", groups[by]
    if series and by in ("series", *series[0]["keys"]):
        return "id", series
    choices = ["lead", *(["series"] if series else []), *groups]
    raise InputError(
        f"there are no scores by {quoted(by)}; they are by {listed(choices, len(choices))}", "invalid_option"
    )


def _flat(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Return scores as the cells of one row."""
    cells = {name: value for name, value in scores.items() if name not in ("keys", "compare", "coverage")}
    cells |= {f"compare_{name}": value for name, value in scores.get("compare", {}).items()}
    return cells | {f"coverage_{band['level']}": band["percent"] for band in scores["coverage"]}


def _in_words(scores: Scores) -> list[tuple[str, str]]:
    if not scores["count"]:
        return [("Error", "unknown, as every true value is a gap")]
    errors: dict[str, Any] = dict(scores)
    baselines = ", ".join(f"{name} {figure(errors[field], 4)}" for field, name in _BASELINES.items())
    covered = ", ".join(f"{band['percent']:.0f}% within the {band['level']:g}% interval" for band in scores["coverage"])
    topics = [("Error", f"mean absolute {figure(errors['mae'], 4)}; {baselines}")]
    if errors.get("wape") is not None:
        rivals = ", ".join(f"{name} {errors[field.replace('mae', 'wape')]:.1%}" for field, name in _BASELINES.items())
        topics.append(("WAPE", f"{errors['wape']:.1%}, with a bias of {errors['bias']:+.1%}; {rivals}"))
    if (compared := scores.get("compare")) and compared["wape"] is not None:
        figures = f"WAPE {compared['wape']:.1%}, with a bias of {compared['bias']:+.1%}"
        rows = counted(compared["count"], "value")
        finding = f"{figures}; the model has {compared['model_wape']:.1%} on the same {rows}"
        if lacking := scores["count"] - compared["count"]:
            finding += (
                f". Yours is missing for {lacking:,} more; if those had no sales, this favors the higher forecast"
            )
        topics.append(("Yours", finding))
    if covered:
        topics.append(("Coverage", covered))
    return topics
