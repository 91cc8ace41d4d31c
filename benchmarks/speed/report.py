"""The results as Markdown tables. Bold marks a figure that is behind its peer, or over twice its floor."""

from collections import defaultdict

from tables import heading, row, shown

from speed.features import FEATURES, INTERFACES
from speed.targets import GUARDS, TARGETS

MAX_GROWTH = 12  # at ten times the size, with room for noise and a sort


def number(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}" if value < 1 else f"{value:.1f}"


def quantity(value, unit):
    if unit == "s":
        return shown(value)
    if unit.startswith("times"):
        return f"{value:.2f} {unit}"
    return number(value) + ("" if unit.startswith("%") else " ") + unit


def marked(value, limit):
    return f"**{number(value)}**" if value > limit else number(value)


def ratio(feature, interface, cost):
    if not cost["floor"]:
        return "?"
    return marked(cost["cpu"] / cost["floor"], feature.reference.limit if interface == "Python" else 2)


def growth(costs):
    return marked(costs[1]["cpu"] / costs[0]["cpu"], MAX_GROWTH) if len(costs) == 2 else ""


def measured_features(results):
    features = [feature for group in FEATURES.values() for feature in group]
    return [(feature, results[feature.name]) for feature in features if feature.name in results]


def print_targets(results):
    """Print whether each target holds."""
    heading("Targets", "Work", "Measured", "Target", "Holds")
    for work, target, checks in TARGETS + GUARDS:
        try:
            figures = [check.figure(results[check.row]) for check in checks]
        except (KeyError, TypeError):
            row(work, "not measured", target, "")
            continue
        holds = all(check.holds(value) for check, (value, _) in zip(checks, figures, strict=True))
        row(work, "; ".join(quantity(*figure) for figure in figures), target, "yes" if holds else "**no**")


def print_features(results):
    heading("Features", "Feature", "Large input", "Peer or floor", "Memory", "Growth", *INTERFACES)
    for feature, result in measured_features(results):
        cells = defaultdict(str)
        for interface, costs in result.items():
            note = "†" if len(costs) == 1 else ""
            cells[interface] = f"{shown(costs[-1]['cpu'])}{note} ({ratio(feature, interface, costs[-1])})"
        first = result.get("Python") or result["HTTP"]
        about = f"{feature.size:,} {feature.unit}", feature.reference.label, number(first[-1]["megabytes"])
        row(feature.name, *about, growth(first), *(cells[interface] for interface in INTERFACES))


def print_details(results):
    heading("Every measurement", "Feature", "Interface", "Size", "CPU", "Wall", "MB", "Floor", "Ratio", "Growth")
    for feature, result in measured_features(results):
        for interface, costs in result.items():
            for size, cost in zip(feature.sizes, costs, strict=False):
                times = shown(cost["cpu"]), shown(cost["wall"]), number(cost["megabytes"])
                against = shown(cost["floor"]) if cost["floor"] else "?", ratio(feature, interface, cost)
                row(feature.name, interface, f"{size:,}", *times, *against, growth(costs) if cost is costs[-1] else "")


def print_scenarios(results, names):
    """Print the scenarios' figures, but for those that the table of targets has."""
    heading("The service", "Work", "Measured")
    judged = {check.label for *_, checks in TARGETS + GUARDS for check in checks}
    for name in names:
        for label, figure in results.get(name, {}).items():
            if label not in judged:
                row(label, quantity(*figure))
