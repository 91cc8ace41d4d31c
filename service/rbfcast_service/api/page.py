"""The web page's own files. The page uses only the public API."""

from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from rbfcast.data import generators

router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Cache-Control": "no-cache",
    # plotly sets styles inline, and its picture download goes through blob: and data: images.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'none'"
    ),
}


def _lorenz() -> list[str]:
    values = generators.lorenz(5500, s=10, r=28, b=8 / 3)[1000::3, 0]
    return ["x", *(f"{value:.3f}" for value in values + np.random.default_rng(0).normal(0, 0.05, len(values)))]


def _seasonal() -> list[str]:
    hours, noise = np.arange(24 * 7 * 6), np.random.default_rng(0).normal(0, 1, 24 * 7 * 6)
    day = np.exp(-((hours % 24 - 9) ** 2) / 8) + 1.4 * np.exp(-((hours % 24 - 19) ** 2) / 10)
    load = 50 + 25 * day * np.where(hours // 24 % 7 < 5, 1, 0.6) + np.convolve(noise, np.ones(6) / 2, "same")
    return [
        "time,load",
        *(
            f"{time},{value:.1f}"
            for time, value in zip(np.datetime64("2024-01-01T00:00") + 60 * hours, load, strict=True)
        ),
    ]


_EXAMPLES: dict[str, Callable[[], list[str]]] = {
    "lorenz.csv": _lorenz,
    "mackey-glass.csv": lambda: ["x", *map(str, generators.mackey_glass().tolist())],
    "hourly-load.csv": _seasonal,
}


@cache
def _files() -> dict[str, Path]:
    # plotly.js comes with the installed plotly package, so the page needs no network.
    plotly = find_spec("plotly")
    assert plotly is not None and plotly.origin is not None
    own = {path.name: path for path in _STATIC.iterdir()}
    return own | {"plotly.min.js": Path(plotly.origin).parent / "package_data" / "plotly.min.js"}


@router.get("/")
def home() -> Response:
    return static("index.html")


@router.get("/static/{name}")
def static(name: str) -> Response:
    if name in _EXAMPLES:
        return Response("\n".join(_EXAMPLES[name]()) + "\n", media_type="text/csv")
    if name not in _files():
        raise HTTPException(404)
    headers = _HEADERS | ({"Cache-Control": "max-age=86400"} if name == "plotly.min.js" else {})
    return FileResponse(_files()[name], media_type=_TYPES[Path(name).suffix], headers=headers)
