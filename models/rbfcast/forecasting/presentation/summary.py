"""A fit in plain words, from its `input` and `report`."""

from abc import ABC, abstractmethod
from collections import Counter
from html import escape

from rbfcast.core.cycles import period_in_words, step_in_words, steps_in_words
from rbfcast.core.errors import counted, figure, listed, quoted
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
    dates = f", {read['start']} to {read['end']}, every {step_in_words(read['frequency'])}" if read["frequency"] else ""
    many = f" of {read['series']:,} series" if "series" in read else ""
    many += f" in {read['runs']:,} runs" if "runs" in read else ""
    lines = [("Read", f"{counted(read['observed'], 'value')}{many}{column}{dates}.")]
    lines += _roles(read)
    lines += [("Repaired", repair["message"]) for repair in read["repairs"]]
    if report is None:
        return lines
    frequency = read["frequency"]
    lines += _pooling(report, frequency) if "panel" in report else [("Chose", _chosen(report, frequency))]
    named: list[tuple[str, Accuracy]] = [
        (f"{quoted(target['name'])}: ", target) for target in report.get("variables", ())
    ]
    named = named or [("", report)]
    has_units = "panel" not in report
    lines += [("Backtest", name + _versus_naive(accuracy, frequency, has_units)) for name, accuracy in named]
    lines += [("Trust", name + _useful_horizon(accuracy, frequency)) for name, accuracy in named]
    lines += _contributions(report.get("contributions", []))
    if (exponent := report["lyapunov"]) is not None:
        rate = exponent["per_step"]
        finding = "no sign of chaos"
        if shows_chaos(exponent, read["points"]):  # Earlier releases stored exponents that do not.
            size = f"{figure(rate)} ± {figure(exponent['spread'], 1)}"
            finding = f"a Lyapunov exponent of {size} a step: errors double about every {figure(0.693 / rate)} steps"
        lines.append(("Dynamics", f"Deterministic, with {finding}."))
    return lines


def live_summary(read: InputReport, points: int, stale: bool) -> list[tuple[str, str]]:
    """Return the summary's line on the readings since the fit, for a series that has grown to `points`."""
    verdict = " It is stale: its errors have outgrown the backtest's, or its level has drifted." if stale else ""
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
        text = f"Knowing the {entry['role']} {quoted(entry['name'])} {gain} of the backtest's error."
        if (dead_time := entry.get("dead_time", 0)) > 1:  # Any sampled plant may take one step.
            text += f" Its dead time is about {dead_time} steps."
        lines.append(("Helped", text))
    if unused := [entry["name"] for entry in contributions if not entry["used"]]:
        lines.append(("Left out", f"{listed(unused, len(unused))} did not help in the backtest."))
    return lines


def _chosen(report: Report, frequency: str | None) -> str:
    networks, best = report["networks"], report["networks"][0]
    if "hidden_variables" in best:
        hidden = f" with {counted(best['hidden_variables'], 'hidden variable')}" if best["hidden_variables"] else ""
        fit = "follow the series as its law" if best["law"] else "approximate the series"
        return f"Equations of motion of degree {best['flow_degree']}{hidden}, which {fit}."
    kinds = ", ".join(
        counted(count, _MEMBERS.get(method, f"{method} model"))
        for method, count in Counter(network["method"] for network in networks).items()
    )
    size = f"has {counted(best['centers'], 'center')} and " if best["centers"] else ""
    reads = f"reads {counted(best['dimension'], 'past value')}"
    if best["delay"] > 1:
        reads += f", {best['delay']} steps apart"
    return (
        f"{kinds}. {'The best' if len(networks) > 1 else 'It'} {size}{reads}.{_seasons(report, frequency, 'repeats')}"
    )


def _seasons(report: Report, frequency: str | None, verb: str) -> str:
    periods = " and every ".join(dict.fromkeys(period_in_words(period, frequency) for period in report["seasons"]))
    return f" The series {verb} every {periods}." if periods else ""


def _pooling(report: Report, frequency: str | None) -> list[tuple[str, str]]:
    panel = report["panel"]
    parts = []
    if panel["pooled"]:
        share = panel["network_share"]
        network = f", corrected by a shared RBF network at a weight of {share:.0%}," if share else ""
        parts.append(f"Local models{network} for {panel['pooled']:,} series")
    if panel["own"]:
        parts.append(f"{'networks' if parts else 'Networks'} of their own for {panel['own']:,} series")
    lines = [("Chose", f"{'; '.join(parts) or 'Nothing'}.{_seasons(report, frequency, 'repeat')}")]
    if new := panel.get("new"):
        lines.append(("New", f"{new:,} series with next to no history will borrow from those that are like them."))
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
    change = effect["change"]
    cause = name if change is None or change == 1 else f"{figure(change)} more of {name}"
    return f"{cause} moves {target} by {effect['value']:+.0%}, or {effect['total']:+.0%} with the steps that follow."


def _versus_naive(report: Accuracy, frequency: str | None, has_units: bool) -> str:
    """Describe the backtest's error. That of a panel is in no unit that a reader knows."""
    backtest = report["backtest"]
    sizes = [f"{_percent(backtest['wape'])} of the actual values (WAPE)"] if "wape" in backtest else []
    if has_units:
        sizes.insert(0, f"{figure(backtest['mae'])} on average")
    reach = f"Up to {steps_in_words(backtest['horizon'], frequency)} ahead"
    opening = f"{reach}, forecasts were off by {', or '.join(sizes)}. That is" if sizes else f"{reach}, forecasts had"
    naive = "repeating the last " + ("value" if backtest["naive_period"] == 1 else "season")
    if (ratio := backtest["versus_naive"]) is None:
        return f"{opening} no less error than {naive}, which makes none."
    if ratio < 0.005:
        return f"{opening} under 1% of the error of {naive}."
    change = f"{1 - ratio:.0%} less" if ratio <= 1 else f"{ratio - 1:.0%} more"
    return f"{opening} {change} error than {naive}{'' if beats_naive(report) else ', which is no clear gain'}."


def _percent(share: float) -> str:
    if share < 0.001:
        return "under 0.1%"
    return f"{share:.1%}" if share < 0.1 else f"{share:,.0%}"


def _useful_horizon(report: Accuracy, frequency: str | None) -> str:
    steps = steps_in_words(report["useful_steps"], frequency)
    if report["backtest"].get("accurate_cycle"):
        since = f"after about {steps} " if report["useful_steps"] else ""
        return (
            f"Accurate: off by {_percent(report['backtest']['wape'])} on average, because the cycle repeats steadily. "
            f"Little else can be foreseen, so {since}{rival_of(report)} does about as well."
        )
    if report["useful_steps_is_lower_bound"]:
        return f"Useful for at least {steps} ahead, as far as the backtest could check."
    if report["useful_steps"] == 0:
        return f"No step is forecast clearly better than by {rival_of(report, 'the mean or the last value')}."
    return f"Useful for about {steps} ahead; beyond that {rival_of(report)} does about as well."
