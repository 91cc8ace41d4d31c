"""CSV in which users' text stays text."""

import csv
import io
import re
from typing import Any

# Where a spreadsheet that splits at another mark would start a cell, and that or the true start.
_WITHIN = re.compile(r"""([,;|\s]["']*)(?=[-+=@])""")
_ANYWHERE = re.compile(r"""((?:^|[,;|\s])["']*)(?=[-+=@])""")
_NUMBER = re.compile(r"-\d+")


def table_text(columns: dict[str, list[Any]], named: str | None = None) -> str:
    """Headers may end in users' text, and the column `named` holds some. A formula in it gets an apostrophe."""
    if names := columns.get(named or ""):
        safe = {name: name if _NUMBER.fullmatch(name or "") else _defused(_ANYWHERE, name or "") for name in set(names)}
        columns = columns | {str(named): [safe[name] for name in names]}
    text, header = io.StringIO(), [_defused(_WITHIN, name) for name in columns]
    csv.writer(text, lineterminator="\n").writerows([header, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def _defused(formula: re.Pattern[str], text: str) -> str:
    return formula.sub(r"\1'", re.sub(r"[\x00-\x1f]", " ", text))
