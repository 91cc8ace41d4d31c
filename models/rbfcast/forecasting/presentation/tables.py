"""CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Collection
from typing import Any

# The start of a cell, and where a spreadsheet that splits at another mark would start one.
_ANYWHERE = re.compile(r"""((?:^|[,;|\s])["']*)(?=[-+=@])""")
_NUMBER = re.compile(r"-\d+")


def table_text(columns: dict[str, list[Any]], text_columns: Collection[str] = ()) -> str:
    """Return CSV. Headers may hold users' text, and `text_columns` hold some. A formula in it gets an apostrophe."""
    columns = dict(columns)
    for name in columns.keys() & text_columns:
        safe = {cell: as_text(cell or "") for cell in set(columns[name])}
        columns[name] = [safe[cell] for cell in columns[name]]
    header = [_escape_formulas(_ANYWHERE, name) for name in columns]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def as_text(text: str) -> str:
    """Return a cell that a spreadsheet shows as text, and never runs as a formula."""
    return text if _NUMBER.fullmatch(text) else _escape_formulas(_ANYWHERE, text)


def _escape_formulas(formula: re.Pattern[str], text: str) -> str:
    return formula.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", text))
