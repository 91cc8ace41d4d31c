"""What goes over the wire about the series of a panel. The answers' fields are the library's own."""

from typing import NotRequired

from pydantic import Field

from rbfcast.core.notices import Notice
from rbfcast.core.reports.panel import Item, PanelObserved
from rbfcast_service.schemas.models import Document, Fields, Label, SeriesPrediction, StoredSeries

PAGE_VALUES = 200_000  # A page of histories ends with the series that reaches this many.


class ItemsQuery(Fields):
    search: Label | None = Field(default=None, description="Text in the series' id, in any case.")
    limit: int = Field(default=50, ge=1, le=1000, description="The most series to return.")
    after: int = Field(default=0, ge=0, lt=2**31, description="The `next` of the previous page.")
    history: bool = Field(default=False, description="Also give each series' values. Long ones make a page shorter.")


class ListedItem(Item):
    history: NotRequired[StoredSeries]
    """If asked for, and it has values: what `/series` gives for it."""


class ItemPage(Document):
    items: list[ListedItem]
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
