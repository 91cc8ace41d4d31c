"""What a chart of a forecast shows, and that chart as a plotly figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.core.options import MAX_HORIZON
from rbfcast.core.reports.fit import Accuracy, Report
from rbfcast.core.series import Series

DRAWN_HISTORY = 2000  # values behind a forecast, at most
DRAWN_PATHS = 20

INK, BLUE, RUST = "#39424e", "#1f66c1", "#b4451f"
_PANEL_PIXELS = 220
_BAND = "rgba(31, 102, 193, 0.16)"


@dataclass(frozen=True, eq=False)
class PlotHistory:
    """What is drawn behind a forecast."""

    values: Sequence[float]  # the end of the history
    timestamps: list[str] | None
    trailing: int  # gaps between them and step 1
    name: str | None
    useful_steps: int


def plot_histories(history: Series, report: Report) -> list[PlotHistory]:
    """Return the end of each target's history."""
    schema = history.schema
    past = history.last_run().tail(DRAWN_HISTORY)
    stamps = past.timestamps()
    steps = useful_steps(report, schema.targets)
    return [
        PlotHistory(past.values[:, n].tolist(), stamps, past.trailing, schema.variables[n].name, steps[n])
        for n in range(schema.targets)
    ]


def useful_steps(report: Report, targets: int) -> list[int]:
    """Return the steps after which each target's trust ends. It never does for a cycle that is forecast accurately."""
    accuracies: Sequence[Accuracy] = report.get("variables") or [report] * targets
    return [2 * MAX_HORIZON if each["backtest"].get("accurate_cycle") else each["useful_steps"] for each in accuracies]


@dataclass(frozen=True, eq=False)
class PlotData:
    """One panel of a chart. `ahead` and `past` are ISO 8601 times, or else steps from the end of the history."""

    forecast: Floats
    ahead: Sequence[str | int]
    bands: list[tuple[float, Floats, Floats]]  # level, lower and upper; narrowest first
    history: Sequence[float] = ()
    past: Sequence[str | int] = ()
    name: str | None = None
    trusted: int | None = None  # the useful steps, if they end within the forecast
    paths: tuple[Floats, ...] = ()

    def before(self, backdrop: PlotHistory) -> "PlotData":
        """Return this panel with the history drawn before the forecast."""
        steps = len(self.forecast)
        shown = min(max(4 * steps, 200), len(backdrop.values))
        past: Sequence[str | int] = (np.arange(1 - shown, 1) - backdrop.trailing).tolist()
        if isinstance(self.ahead[0], str) and backdrop.timestamps:
            past = backdrop.timestamps[-shown:]
        useful = max(backdrop.useful_steps - backdrop.trailing, 0)
        history = backdrop.values[-shown:]
        return replace(self, history=history, past=past, name=backdrop.name, trusted=useful if useful < steps else None)


def draw(plots: Sequence[PlotData]) -> Any:
    """Return a plotly figure with these panels one above the other, on one time axis."""
    from plotly import graph_objects as go  # slow to import, and only this needs it

    figure = go.Figure()
    count = len(plots)
    gap = 0.12 / count if count > 1 else 0.0
    for rank, plot in enumerate(plots):
        number = str(rank + 1) if rank else ""
        top = 1 - rank / count
        _draw_panel(figure, plot, f"y{number}")
        name = plot.name and escape(plot.name, quote=False)  # plotly reads markup in its labels
        domain = [max(top - 1 / count, 0), top - gap]
        figure.update_layout({f"yaxis{number}": {"title": name, "domain": domain, "anchor": "x"}})
    return figure.update_layout(
        template="plotly_white",
        xaxis={"title": None if isinstance(plots[0].ahead[0], str) else "steps ahead", "anchor": f"y{number}"},
        height=150 + _PANEL_PIXELS * count if count > 1 else None,
    )


def _draw_panel(figure: Any, plot: PlotData, axis: str) -> None:
    def trace(name: str, **style: Any) -> None:
        figure.add_scatter(name=name, yaxis=axis, legendgroup=name, showlegend=axis == "y", **style)

    ahead = plot.ahead
    if len(plot.past):
        trace("history", x=plot.past, y=list(plot.history), mode="lines", line={"color": INK, "width": 1})
    if plot.trusted is not None:
        end = ahead[plot.trusted]
        height = f"{axis} domain"
        figure.add_shape(type="line", x0=end, x1=end, y0=0, y1=1, yref=height, line={"dash": "dot", "color": RUST})
        figure.add_annotation(x=end, y=1, yref=height, yanchor="bottom", text="trust ends", showarrow=False)
    for level, lower, upper in plot.bands[::-1]:
        outline = {"x": [*ahead, *ahead[::-1]], "y": [*upper.tolist(), *lower[::-1].tolist()]}
        trace(f"{level:g}%", **outline, mode="none", fill="toself", fillcolor=_BAND, hoverinfo="skip")
    if plot.paths:  # one trace, broken between them
        heights = [value for path in plot.paths for value in (*path.tolist(), None)]
        line = {"color": BLUE, "width": 0.6}
        trace("paths", x=[*ahead, None] * len(plot.paths), y=heights, mode="lines", line=line, opacity=0.4)
    trace("forecast", x=ahead, y=plot.forecast.tolist(), line={"color": BLUE})
