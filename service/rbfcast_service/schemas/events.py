"""Events: what raises them, and how they go over the wire."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import Field

from rbfcast.core.reports.monitoring import Anomaly
from rbfcast_service.schemas.models import Document, Fields, Label

EventType = Literal["anomaly.began", "model.stale", "fit.succeeded", "fit.failed"]

NO_ITEM = ""  # stands for the series of a model that has only one


class SeriesOutcome(NamedTuple):
    """Where a write to a feed left one series."""

    item: str
    points: int
    stale: bool
    position: int | None = None  # of the latest reading that the write scored
    score: float | None = None
    anomalies: Sequence[Anomaly] = ()  # that the write began or extended


def outcomes_of(observed: Mapping[str, Any]) -> list[SeriesOutcome]:
    """Return the outcome for each series in the answer to observations."""
    outcomes = []
    for series in observed.get("items", [observed]):
        scored = (pair for pair in zip(series["positions"], series["scores"], strict=True) if pair[1] is not None)
        position, score = max(scored, default=(None, None))
        item = series.get("id", NO_ITEM)
        outcomes.append(SeriesOutcome(item, series["points"], series["stale"], position, score, series["anomalies"]))
    return outcomes


class RaisedAnomaliesQuery(Fields):
    since: datetime | None = Field(
        default=None, description="Only those raised at this time or later. With no offset it is in UTC."
    )
    after: int = Field(default=0, ge=0, lt=2**63, description="The latest `next` that was not `null`.")
    limit: int = Field(default=100, ge=1, le=1000, description="The most anomalies to return.")
    model: Label | None = Field(default=None, description="Only those of this id or name, and of its refits.")


class RaisedAnomaly(Document):
    """An anomaly in the readings of any model."""

    id: str = Field(description="The `webhook-id` of its webhook.")
    number: int = Field(description="Rises in the order raised, and can be passed as `after`.")
    raised_at: datetime = Field(description="When its reading was stored.")
    model: str = Field(description="The id of the model that raised it.")
    name: str | None
    item: str | None = Field(description="The series' id, in a panel.")
    start: int = Field(description="Its first position, from 0.")
    end: int = Field(description="Its last position so far.")
    timestamp: str | None = Field(description="The series' own time at its first alarm.")
    score: float = Field(description="Its highest so far.")


class RaisedAnomalyPage(Document):
    items: list[RaisedAnomaly]
    next: int | None = Field(description="Pass as `after`, now or later. `null` on an empty page: keep the one before.")
