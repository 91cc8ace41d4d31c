"""Writing a command's table to a file, in the format that the file's suffix names."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rbfcast.core.errors import InputError, quoted

if TYPE_CHECKING:
    from rbfcast.forecasting.presentation.result_table import ResultTable

FORMATS = ".csv, .xlsx, .parquet or .json"
_SUFFIXES = ("", ".txt", ".csv", ".xlsx", ".parquet", ".json")


Output = Annotated[Path | None, typer.Option(help=f"Write the table here, as {FORMATS}.")]


def check_table_path(path: Path | None) -> None:
    """Refuse a suffix whose format is not written. A name with none, such as /dev/stdout, or with .txt gets CSV."""
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        message = f"cannot write a table as {quoted(path.name, 200)}; end the name in {FORMATS}"
        raise InputError(message, "invalid_option")


def write_table(path: Path | None, table: "ResultTable", document: Callable[[], Mapping[str, Any]]) -> None:
    """Write the table to the file, or as CSV to standard output. A .json file gets `document()` instead."""
    if path is None:
        print(table.to_csv(), end="", flush=True)
        return
    match path.suffix.lower():
        case ".xlsx":
            path.write_bytes(table.to_xlsx())
        case ".parquet":
            table.to_frame().to_parquet(path, index=False)
        case ".json":
            path.write_text(json.dumps(document()), encoding="utf-8")
        case _:
            path.write_text(table.to_csv(), encoding="utf-8")
