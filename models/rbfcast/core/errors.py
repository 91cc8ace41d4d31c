"""The library's errors. Each has a stable `code`, and a message with the value, the limit and the remedy."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class RbfcastError(Exception):
    """The base class of the library's errors.

    Example:
        >>> import rbfcast
        >>> try:
        ...     rbfcast.fit([1, 2, 3])
        ... except rbfcast.RbfcastError as error:
        ...     print(error.code)
        series_too_short
    """

    code = "error"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        if code is not None:
            self.code = code


class InputError(RbfcastError, ValueError):
    """The series or the options cannot be used as given."""

    code = "invalid_input"

    def __init__(self, message: str, code: str | None = None, choices: list[dict[str, Any]] | None = None) -> None:
        super().__init__(message, code)
        self.choices = choices  # where a file is ambiguous: the columns to pick from


class FitError(RbfcastError):
    """The input was acceptable, but no model came of it."""

    code = "fit_failed"


class ModelFileError(RbfcastError, ValueError):
    """The bytes are not a model that this version can open."""

    code = "damaged_model"


def quoted(value: object, limit: int = 40) -> str:
    """Return a user's value as it appears in a message: escaped, and short however long the original."""
    if isinstance(value, int) and value.bit_length() > 1000:
        return "a number of over 300 digits"
    if isinstance(value, list | tuple | dict):
        return f"a {'mapping' if isinstance(value, dict) else 'list'} of {len(value)}"
    text = repr(value[: limit + 1] if isinstance(value, str) else value)
    return text if len(text) <= limit + 2 else text[:limit] + "…"


def listed(names: Iterable[object], most: int = 12) -> str:
    """Return users' names as a message lists them: 'a', 'b' and 'c'."""
    texts = [quoted(name) for name in names]
    if len(texts) > most:
        texts[most:] = [f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def nearest(wanted: str, names: Iterable[str | None]) -> str | None:
    """Return the name that `wanted` may be a misspelling of, or None."""
    folded = {name[:100].casefold(): name for name in names if name}
    close = get_close_matches(wanted[:100].casefold(), folded, n=1)
    return folded[close[0]] if close else None


def figure(value: float, digits: int = 3) -> str:
    """Return a number as a sentence has it, to so many digits and with no exponent, such as 12,345 or 0.00000511.

    Only one that would take over 15 places keeps its exponent.
    """
    if not 1e-12 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 step" or "1,200 steps"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
