"""A feed, which is a model's observations, as the database and the compute processes pass it.

Its rows are in pages, so a reading costs the same at any length.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rbfcast_service.errors import ServiceError
from rbfcast_service.schemas.events import SeriesOutcome

PAGE_ROWS = 128  # A part of the stored format.


@dataclass(frozen=True)
class Feed:
    """A feed's own row: everything but its pages."""

    model_id: str
    revision: int  # rises with every change
    points: int
    stale: bool
    journal: bytes | None  # the serialized state, which is all but the rows; None until it has taken a reading
    recent: int  # the first page that the next reading needs
    extent: int  # the page after the last
    backlog: bool  # whether it has inherited readings that it has yet to take
    successor: str | None
    refit: str | None  # the latest that was queued
    wait: int  # readings before `auto_refit` may queue one


@dataclass(frozen=True)
class IdempotencyRecord:
    """What is kept of a request with an Idempotency-Key, so that a retry gets the same answer."""

    fingerprint: str
    points: int  # before its readings
    remarks: dict[str, Any] | None = None  # the fields of its answer that the stored readings cannot give again


@dataclass(frozen=True)
class FeedSlice:
    """A feed's state, in `journal`, with every page from `first` up to `end`, or to the last.

    With no state, the model starts one of its own.
    """

    journal: bytes | None = None
    first: int = 0
    end: int | None = None
    pages: Mapping[int, bytes] = field(default_factory=dict)
    with_alarms: bool = False  # whether it also has every page that holds an alarm


@dataclass(frozen=True)
class Page:
    """One stored page of a feed's rows, and whether it holds an alarm."""

    number: int
    data: bytes
    alarmed: bool


@dataclass(frozen=True)
class FeedUpdate:
    """What a batch of readings changes in a feed."""

    journal: bytes
    pages: list[Page]
    points: int
    stale: bool
    recent: int
    wants_refit: bool
    readings: int = 0  # that it took, for the metrics
    anomalies: int = 0  # that began with them
    outcomes: Sequence[SeriesOutcome] = ()  # of each series that it changed, for events and gauges


@dataclass(frozen=True)
class Cut:
    """What taking readings back changes in a feed."""

    entry: FeedUpdate
    extent: int | None = None  # the pages from this one on are deleted


class PagesNeededError(ServiceError):
    """Asks to be called again with other pages. Its arguments are a `FeedSlice`'s `first`, `end` and `with_alarms`."""
