"""What goes over the wire about the series of a panel. The answers' fields are the library's own."""

from pydantic import Field

from rbfcast.core.notices import Notice
from rbfcast.core.reports.panel import Item, PanelObserved
from rbfcast_service.schemas.models import Document, Fields, Label, SeriesPrediction


class ItemsQuery(Fields):
    search: Label | None = Field(default=None, description="Text in the series' id, in any case.")
    limit: int = Field(default=50, ge=1, le=1000, description="The most series to return.")
    after: int = Field(default=0, ge=0, lt=2**31, description="The `next` of the previous page.")


class ItemPage(Document):
    items: list[Item]
    total: int = Field(description="How many match.")
    next: int | None = Field(description="Pass as `after` for the next page. `null` on the last.")


class ItemPrediction(SeriesPrediction):
    id: str
    keys: dict[str, str] = Field(description="The series' value in each id column; a group's in those of `by`.")


class FailedItem(Document):
    id: str
    error: Notice


class PanelPrediction(Document):
    model: str = Field(description="The id of the model that answered.")
    horizon: int
    items: list[ItemPrediction]
    failed: list[FailedItem] = Field(description="The series that have no forecast.")


class PanelObservationsAnswer(PanelObserved):
    model: str
    """The id of the model that took them."""
