"""A forecast as a plotly figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from rbfcast.arrays import Floats

DRAWN_HISTORY = 2000  # values behind a forecast, at most

_INK, _BLUE = "#39424e", "rgba(31, 102, 193, {})"


@dataclass(frozen=True, eq=False)
class Backdrop:
    """What is drawn behind a forecast."""

    values: Sequence[float]  # the end of the history
    timestamps: list[str] | None
    trailing: int  # gaps between them and step 1
    name: str | None
    useful_steps: int


def draw(
    forecast: Floats, timestamps: list[str] | None, bands: list[tuple[float, Floats, Floats]], backdrop: Backdrop | None
) -> Any:
    from plotly import graph_objects as go  # slow to import, and only this needs it

    figure = go.Figure()
    ahead: Sequence[str | int] = timestamps or [*range(1, len(forecast) + 1)]
    if backdrop is not None:
        shown = min(max(4 * len(forecast), 200), len(backdrop.values))
        past = (
            backdrop.timestamps[-shown:]
            if timestamps and backdrop.timestamps
            else (np.arange(1 - shown, 1) - backdrop.trailing).tolist()
        )
        figure.add_scatter(
            x=past, y=list(backdrop.values[-shown:]), name="history", mode="lines", line={"color": _INK, "width": 1}
        )
        if (trusted := max(backdrop.useful_steps - backdrop.trailing, 0)) < len(forecast):
            figure.add_shape(
                type="line",
                x0=ahead[trusted],
                x1=ahead[trusted],
                y0=0,
                y1=1,
                yref="paper",
                line={"dash": "dot", "color": "#b4451f"},
            )
            figure.add_annotation(
                x=ahead[trusted], y=1, yref="paper", yanchor="bottom", text="trust ends", showarrow=False
            )
    for level, lower, upper in bands[::-1]:
        outline = {"x": [*ahead, *ahead[::-1]], "y": [*upper.tolist(), *lower[::-1].tolist()]}
        figure.add_scatter(
            **outline, name=f"{level:g}%", mode="none", fill="toself", fillcolor=_BLUE.format(0.16), hoverinfo="skip"
        )
    figure.add_scatter(x=ahead, y=forecast.tolist(), name="forecast", line={"color": _BLUE.format(1)})
    # plotly reads markup in its labels.
    name = escape(backdrop.name, quote=False) if backdrop and backdrop.name else None
    return figure.update_layout(
        template="plotly_white", xaxis_title=None if timestamps else "steps ahead", yaxis_title=name
    )
