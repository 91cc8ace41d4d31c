"""What the API hands to the store."""

from dataclasses import dataclass
from typing import Any

from rbfcast.report import InputReport


@dataclass(frozen=True)
class Submission:
    """A checked request for a fit."""

    name: str | None
    options: dict[str, Any]
    input: InputReport
    series: bytes
