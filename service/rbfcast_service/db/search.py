"""Finding models by text. It is matched here, since a database may know the case of ASCII letters alone."""

from itertools import islice
from typing import Any

import sqlalchemy as sa

from rbfcast.core.keys import caseless
from rbfcast_service.db.tables import models

_INPUT_IF_UNNAMED = sa.case((models.c.name.is_(None), models.c.input))


def matching_numbers(connection: sa.Connection, among: sa.Select[*tuple[Any, ...]], text: str, most: int) -> list[int]:
    """Return the numbers of the first models whose name has this text, or whose id starts with it.

    A model with no name goes by the column that it forecasts.
    """
    wanted = _folded(text)
    query = among.with_only_columns(models.c.number, models.c.id, models.c.name, _INPUT_IF_UNNAMED)
    with connection.execute(query) as rows:
        found = (
            number
            for number, model_id, name, read in rows
            if model_id.startswith(wanted) or wanted in _folded(name or _column_of(read))
        )
        return list(islice(found, most))


def _column_of(read: object) -> str:
    """Return the column in a record's `input`, which may be damaged."""
    return str(read.get("column") or "") if isinstance(read, dict) else ""


def _folded(text: str) -> str:
    """Return text in one case and Unicode form, with each run of spaces as one, as a browser shows it."""
    return " ".join(f"|{caseless(text)}|".split())[1:-1]  # The bars keep a space at either end.
