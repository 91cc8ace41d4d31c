"""What passes between a worker and a job's process."""

from dataclasses import dataclass

from rbfcast.core.notices import Notice
from rbfcast.core.reports.fit import InputReport, Report

BACKTEST_STEP = b"backtest step "
"""What the data of a part or an assembly begins with, if it is a backtest's and not a fit's."""
PLANNING_STEP = b"planning step "
"""What the data of a part begins with, if it belongs to a round of planning."""


@dataclass(frozen=True)
class FitOutcome:
    """A fitted model's joblib file, with its reports."""

    file: bytes
    input: InputReport  # with what the fit set aside
    report: Report


@dataclass(frozen=True)
class Result:
    """A backtest's result as it is answered, or the result of a panel's part."""

    data: bytes


@dataclass(frozen=True)
class Split:
    """A panel's fit or backtest divided into jobs: what the assembly begins with, and the task of each part."""

    head: bytes
    tasks: list[bytes]
    round: str = ""  # its name, if it is a round of planning, whose assembly goes on to split the fit anew


@dataclass(frozen=True)
class ShardResults:
    """What an assembly works from: the panel with no parts yet, and the outcome of each task."""

    head: bytes
    outcomes: list[tuple[bytes, Notice | None]]  # its result, or else the task itself and why it failed
    sent: bytes | None = None  # what the fit itself was stored with, after a round of planning


Done = FitOutcome | Result | Split
Material = bytes | ShardResults
