"""Finding models by text. A database may know the case of ASCII letters alone, so each name is stored folded too."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from rbfcast.core.keys import caseless
from rbfcast_service.db.tables import models

_MOST_BYTES = 2000  # More than any name has, and less than PostgreSQL can index.


class _Position(FunctionElement[int]):
    """Where the second bytes begin in the first, from 1, or 0 if they are not there."""

    type = sa.Integer()
    inherit_cache = True


@compiles(_Position, "postgresql")
def _position_on_postgresql(element: _Position, compiler: SQLCompiler, **options: Any) -> str:
    whole, part = (compiler.process(clause, **options) for clause in element.clauses)
    return f"position({part} IN {whole})"


@compiles(_Position, "sqlite")
def _position_on_sqlite(element: _Position, compiler: SQLCompiler, **options: Any) -> str:
    return f"instr({compiler.process(element.clauses, **options)})"


def search_text(name: str | None, read: Mapping[str, Any]) -> bytes:
    """Return what a search looks through for a model: its name, or with none the column that it forecasts."""
    return _folded(name or str(read.get("column") or ""))[:_MOST_BYTES]


def matches(text: str) -> sa.ColumnElement[bool]:
    """Return the condition that a model's `search_text` has this text, or that its id starts with it."""
    wanted = _folded(text)
    has_text = _Position(models.c.search_text, sa.literal(wanted, sa.LargeBinary)) > 0
    if not wanted.isalnum():  # No id starts with it.
        return has_text
    return has_text | models.c.id.like(f"{wanted.decode()}%")


def _folded(text: str) -> bytes:
    """Return text in one case and Unicode form, with each run of spaces as one, as a browser shows it.

    It is bytes, as the database's encoding may lack one of its characters.
    """
    spaced = " ".join(f"|{caseless(text)}|".split())[1:-1]  # The bars keep a space at either end.
    return spaced.encode(errors="replace")
