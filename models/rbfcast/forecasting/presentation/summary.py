"""A fit in plain words, from its `input` and `report`."""

from abc import ABC, abstractmethod
from collections import Counter
from html import escape

from rbfcast.core.errors import counted, listed, quoted
from rbfcast.core.reports.dynamics import shows_chaos
from rbfcast.core.reports.fit import Accuracy, Contribution, InputEffect, InputReport, Report

_NO_BETTER = 0.95  # of naive's error; the backtest chose the model, so a smaller gain may be luck

_MEMBERS = {
    "kernel": "kernel RBF network",
    "direct": "direct RBF network",
    "linear": "linear model",
    "plant": "plant model",
    "ioc_gb": "IOC-GB network",
    "kohonen_ols": "Kohonen + OLS network",
    "kmeans": "k-means network",
    "ols": "OLS network",
    "ran": "resource-allocating network",
}
_STEPS = {"us": "microsecond", "ms": "millisecond", "s": "second", "min": "minute", "h": "hour", "D": "day"}
_STEPS |= {"B": "business day", "W": "week", "MS": "month", "QS": "quarter", "YS": "year"}
_STEPS |= {
    "ME": "month end",
    "QE": "quarter end",
    "YE": "year end",
    "C": "open day",
    "SMS": "half month",
    "SME": "half month",
}
_STEPS |= {f"B{alias}": f"business {_STEPS[alias]}" for alias in ("MS", "QS", "YS", "ME", "QE", "YE")}


class SummaryMixin(ABC):
    """Shows its summary at a prompt and in a notebook."""

    @abstractmethod
    def summary(self) -> list[tuple[str, str]]: ...

    def __repr__(self) -> str:
        return "\n".join(f"{topic:9} {text}" for topic, text in self.summary())

    def _repr_html_(self) -> str:
        row = '<tr><th>{}</th><td style="text-align: left">{}</td></tr>'
        return f"<table>{''.join(row.format(topic, escape(text)) for topic, text in self.summary())}</table>"


def beats_naive(report: Accuracy) -> bool | None:
    """Return whether the model clearly beats the naive forecast in the backtest; None if naive makes no error."""
    backtest = report["backtest"]
    if backtest["versus_naive"] is None:
        return None
    if report.get("matched_by") == "seasonal_mean":  # knowing the season is a gain of its own
        return bool(backtest["versus_naive"] < _NO_BETTER)
    first_step_level = backtest["mae_by_step"][0] >= _NO_BETTER * backtest["naive_mae_by_step"][0]
    return bool(backtest["versus_naive"] < _NO_BETTER and not (report["useful_steps"] == 0 and first_step_level))


def rival_of(report: Accuracy, otherwise: str = "the mean or naive") -> str:
    """Name the baseline that does about as well after the useful steps."""
    return "the usual value for the season" if report.get("matched_by") == "seasonal_mean" else otherwise


def summarize(read: InputReport, report: Report | None) -> list[tuple[str, str]]:
    """Describe a fit as pairs of a topic and a sentence; without a report, only what was read."""
    column = f" from the column {quoted(read['column'], 80)}" if read["column"] else ""
    dates = f", {read['start']} to {read['end']}, every {_step(read['frequency'])}" if read["frequency"] else ""
    many = f" of {read['series']:,} series" if "series" in read else ""
    many += f" in {read['runs']:,} runs" if "runs" in read else ""
    lines = [("Read", f"{counted(read['observed'], 'value')}{many}{column}{dates}.")]
    lines += _roles(read)
    lines += [("Repaired", repair["message"]) for repair in read["repairs"]]
    if report is None:
        return lines
    lines += _pooling(report) if "panel" in report else [("Chose", _chosen(report))]
    named: list[tuple[str, Accuracy]] = [
        (f"{quoted(target['name'])}: ", target) for target in report.get("variables", ())
    ]
    named = named or [("", report)]
    unit = " of a series' mean change" if "panel" in report else ""
    lines += [("Backtest", name + _versus_naive(accuracy, unit)) for name, accuracy in named]
    lines += [("Trust", name + _useful_horizon(accuracy)) for name, accuracy in named]
    lines += _contributions(report.get("contributions", []))
    if (exponent := report["lyapunov"]) is not None:
        rate = exponent["per_step"]
        finding = "no sign of chaos"
        if shows_chaos(exponent, read["points"]):  # Earlier releases stored exponents that do not.
            size = f"{rate:.3g} ± {exponent['spread']:.1g}"
            finding = f"a Lyapunov exponent of {size} a step: errors double about every {0.693 / rate:.3g} steps"
        lines.append(("Dynamics", f"Deterministic, with {finding}."))
    return lines


def live_summary(read: InputReport, points: int, stale: bool) -> list[tuple[str, str]]:
    """Return the summary's line on the readings since the fit, for a series that has grown to `points`."""
    verdict = " It is stale: its errors have outgrown the backtest's." if stale else ""
    return [("Live", f"{counted(points - read['points'], 'reading')} since the fit.{verdict}")]


def _roles(read: InputReport) -> list[tuple[str, str]]:
    variables = read.get("variables", [])
    parts = []
    for role, verb in (("target", "Forecasts"), ("covariate", "watches"), ("input", "is given")):
        if names := [variable["name"] for variable in variables if variable["role"] == role]:
            parts.append(f"{verb} {listed(names, len(names))}")
    future = f", with {counted(steps, 'step')} of the future" if (steps := read.get("future")) else ""
    return [("Variables", f"{'; '.join(parts)}{future}.")] if parts else []


def _contributions(contributions: list[Contribution]) -> list[tuple[str, str]]:
    lines = []
    for entry in sorted((entry for entry in contributions if entry["used"]), key=lambda entry: -entry["gain"]):
        gain = f"removes {entry['gain']:.0%}" if entry["gain"] >= 0.005 else "removes next to none"
        lines.append(("Helped", f"Knowing the {entry['role']} {quoted(entry['name'])} {gain} of the backtest's error."))
    if unused := [entry["name"] for entry in contributions if not entry["used"]]:
        lines.append(("Left out", f"{listed(unused, len(unused))} did not help in the backtest."))
    return lines


def _step(frequency: str) -> str:
    alias = frequency.lstrip("0123456789")
    count = frequency.removesuffix(alias)
    return counted(int(count), _STEPS[alias]) if count else _STEPS[alias]


def _chosen(report: Report) -> str:
    networks, best = report["networks"], report["networks"][0]
    kinds = ", ".join(
        counted(count, _MEMBERS.get(method, f"{method} model"))
        for method, count in Counter(network["method"] for network in networks).items()
    )
    size = f"has {counted(best['centers'], 'center')} and " if best["centers"] else ""
    reads = f"reads {counted(best['dimension'], 'past value')}"
    if best["delay"] > 1:
        reads += f", {best['delay']} steps apart"
    return f"{kinds}. {'The best' if len(networks) > 1 else 'It'} {size}{reads}.{_seasons(report, 'repeats')}"


def _seasons(report: Report, verb: str) -> str:
    periods = " and ".join(f"{period:g}" for period in report["seasons"])
    return f" The series {verb} every {periods} steps." if periods else ""


def _pooling(report: Report) -> list[tuple[str, str]]:
    panel = report["panel"]
    parts = []
    if panel["pooled"]:
        share = panel["network_share"]
        network = f", corrected by a shared RBF network at a weight of {share:.0%}," if share else ""
        parts.append(f"Local models{network} for {panel['pooled']:,} series")
    if panel["own"]:
        parts.append(f"{'networks' if parts else 'Networks'} of their own for {panel['own']:,} series")
    lines = [("Chose", f"{'; '.join(parts) or 'Nothing'}.{_seasons(report, 'repeat')}")]
    if new := panel.get("new"):
        lines.append(("New", f"{new:,} series with a value or two will borrow from those that share their keys."))
    effects = panel.get("effects", [])
    has_targets = len({effect["variable"] for effect in effects}) > 1
    lines += [("Effect", _effect(effect, has_targets)) for effect in effects]
    if failed := panel["failed"]:
        lines.append(("Failed", f"{failed:,} series could not be fitted; a forecast lists them, each with its reason."))
    return lines


def _effect(effect: InputEffect, names_target: bool) -> str:
    name = quoted(effect["name"])
    target = quoted(effect["variable"]) if names_target else "the forecast"
    if effect["kind"] == "elasticity":
        return f"1% more of {name} moves {target} by {effect['value']:+.2f}%."
    cause = name if effect["change"] == 1 else f"{effect['change']:.3g} more of {name}"
    return f"{cause} moves {target} by {effect['value']:+.0%}, or {effect['total']:+.0%} with the steps that follow."


def _versus_naive(report: Accuracy, unit: str) -> str:
    backtest = report["backtest"]
    error = f"Mean error {backtest['mae']:.3g}{unit} over {counted(backtest['horizon'], 'step')}"
    naive = "repeating the last " + ("value" if backtest["naive_period"] == 1 else "season")
    if (better := beats_naive(report)) is None:
        return f"{error}; {naive} makes none."
    return (
        f"{error}, {backtest['versus_naive']:.2g} times that of {naive}{'' if better else ', which is no clear gain'}."
    )


def _useful_horizon(report: Accuracy) -> str:
    steps = counted(report["useful_steps"], "step")
    if report["useful_steps_is_lower_bound"]:
        return f"Useful for at least {steps} ahead, as far as the backtest could check."
    if report["useful_steps"] == 0:
        return f"No step is forecast clearly better than by {rival_of(report, 'the mean or the last value')}."
    return f"Useful for about {steps} ahead; beyond that {rival_of(report)} does about as well."
