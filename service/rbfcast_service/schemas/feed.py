"""A feed, which is a model's observations, as the database and the compute processes pass it.

Its rows are in pages, and a panel's by series, so a reading costs the same at any length and among any number.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from rbfcast_service.schemas.events import NO_ITEM, SeriesOutcome

LENGTHS = "lengths"  # among a panel's remarks: those of the series before the readings
PANEL_REFIT = b"refit of a panel "
"""What a refit's data begins with, before the journal, if its job is to gather the rest from the predecessor."""


@dataclass(frozen=True)
class Feed:
    """A feed's own row: everything but its pages."""

    model_id: str
    revision: int  # rises with every change
    points: int
    stale: bool
    journal: bytes | None  # the serialized state, which is all but the rows; None until it has taken a reading
    recent: int  # the first page that the next reading needs
    extent: int  # the page after the last; of a panel, about as many as its pages would fill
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
    """A feed's state, in `journal`, with the pages that most requests need: those from `first` up to `end`.

    With no state, the model starts one of its own.
    """

    journal: bytes | None = None
    first: int = 0
    end: int | None = None  # None if there are no later ones
    pages: Mapping[int, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """One stored page of a feed's rows, and whether it holds an alarm."""

    number: int
    data: bytes | None  # None deletes it
    alarmed: bool
    item: str = NO_ITEM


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
    extent: int = 0  # the least that the feed has now


@dataclass(frozen=True)
class Cut:
    """What taking readings back changes in a feed."""

    entry: FeedUpdate
    extent: int | None = None  # the pages from this one on are deleted


@dataclass(frozen=True)
class BlobWanted:
    """Asks for the model's file or its training series, as bytes."""

    kind: Literal["model", "series"]


@dataclass(frozen=True)
class PagesWanted:
    """Asks for pages, by item and number. A span is an item, its first page and the one after its last."""

    spans: list[tuple[str, int, int]]
    inherited: bool = False


@dataclass(frozen=True)
class AlarmedPagesWanted:
    """Asks for the pages of a single series that hold an alarm, by number."""


@dataclass(frozen=True)
class InheritedItemsWanted:
    """Asks for a list of the items that have inherited pages."""


Question = BlobWanted | PagesWanted | AlarmedPagesWanted | InheritedItemsWanted
"""What a child process may ask its parent of the model that it works on."""
