"""The formats in which a forecast or a backtest is served, and the choice among them by `Accept`."""

from functools import lru_cache

import mimeparse
from fastapi import Request

JSON = "application/json"
CSV = "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

_LONGEST_REMEMBERED = 1000  # characters of a header


def wanted_type(request: Request) -> str:
    """Return the media type that the request prefers, which is JSON unless it asks for a table."""
    for name, value in request.scope["headers"]:  # Making `request.headers` would slow a warm forecast.
        if name == b"accept":
            return _best_match(value[:_LONGEST_REMEMBERED])
    return JSON


@lru_cache(maxsize=32)
def _best_match(accept: bytes) -> str:
    wanted = accept.decode("latin-1").lower()
    try:
        return str(mimeparse.best_match([XLSX, CSV, JSON], wanted) or JSON)  # The last wins a tie.
    except mimeparse.MimeTypeParseException:
        return JSON
