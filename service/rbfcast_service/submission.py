"""What the API hands to the store."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Submission:
    """A checked request for a fit."""

    name: str | None
    options: dict[str, Any]
    input: dict[str, Any]
    series: bytes
