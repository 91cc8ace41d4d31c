"""What the library tells its user without refusing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """A repair, an assumption or a reason for doubt. `code` is stable, for programs; `message` is for people."""

    code: str
    message: str
