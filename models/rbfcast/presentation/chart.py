"""What a chart of a forecast shows, and that chart as a plotly figure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import numpy as np

from rbfcast.arrays import Floats

DRAWN_HISTORY = 2000  # values behind a forecast, at most

INK, BLUE, RUST = "#39424e", "#1f66c1", "#b4451f"
_BAND = "rgba(31, 102, 193, 0.16)"


@dataclass(frozen=True, eq=False)
class Backdrop:
    """What is drawn behind a forecast."""

    values: Sequence[float]  # the end of the history
    timestamps: list[str] | None
    trailing: int  # gaps between them and step 1
    name: str | None
    useful_steps: int


@dataclass(frozen=True, eq=False)
class Scene:
    """Places are ISO 8601 times, or else steps from the end of the history."""

    forecast: Floats
    ahead: Sequence[str | int]
    bands: list[tuple[float, Floats, Floats]]  # level, lower and upper; narrowest first
    history: Sequence[float] = ()
    past: Sequence[str | int] = ()
    name: str | None = None
    trusted: int | None = None  # steps, if trust ends within the forecast

    def before(self, backdrop: Backdrop) -> "Scene":
        steps = len(self.forecast)
        shown = min(max(4 * steps, 200), len(backdrop.values))
        past: Sequence[str | int] = (np.arange(1 - shown, 1) - backdrop.trailing).tolist()
        if isinstance(self.ahead[0], str) and backdrop.timestamps:
            past = backdrop.timestamps[-shown:]
        trusted = max(backdrop.useful_steps - backdrop.trailing, 0)
        history = backdrop.values[-shown:]
        return replace(
            self, history=history, past=past, name=backdrop.name, trusted=trusted if trusted < steps else None
        )


def draw(scene: Scene) -> Any:
    from plotly import graph_objects as go  # slow to import, and only this needs it

    figure, ahead = go.Figure(), scene.ahead
    if len(scene.past):
        line = {"color": INK, "width": 1}
        figure.add_scatter(x=scene.past, y=list(scene.history), name="history", mode="lines", line=line)
    if scene.trusted is not None:
        end = ahead[scene.trusted]
        figure.add_shape(type="line", x0=end, x1=end, y0=0, y1=1, yref="paper", line={"dash": "dot", "color": RUST})
        figure.add_annotation(x=end, y=1, yref="paper", yanchor="bottom", text="trust ends", showarrow=False)
    for level, lower, upper in scene.bands[::-1]:
        outline = {"x": [*ahead, *ahead[::-1]], "y": [*upper.tolist(), *lower[::-1].tolist()]}
        figure.add_scatter(**outline, name=f"{level:g}%", mode="none", fill="toself", fillcolor=_BAND, hoverinfo="skip")
    figure.add_scatter(x=ahead, y=scene.forecast.tolist(), name="forecast", line={"color": BLUE})
    return figure.update_layout(
        template="plotly_white",
        xaxis_title=None if isinstance(ahead[0], str) else "steps ahead",
        yaxis_title=scene.name and escape(scene.name, quote=False),  # plotly reads markup in its labels
    )
