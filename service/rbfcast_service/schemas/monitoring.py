"""What goes over the wire for observations and anomalies. The answers' fields are the library's own."""

from pydantic import Field

from rbfcast.core.reports.monitoring import Anomalies, Observed, TakenBack
from rbfcast_service.schemas.models import Document, ItemQuery, Label, Lists, Waiting

_Scalar = float | str | bool | None


class ObservationData(Document):
    series: float | list[float | None] | Lists | dict[str, _Scalar] = Field(
        description="One reading or many, shaped as at the fit. `null` in a list is a gap."
    )
    timestamps: str | float | list[str] | list[float] | None = Field(
        default=None, description="Dates, or numbers as at the fit. Without any, the readings follow the last."
    )


class AnomaliesQuery(Waiting, ItemQuery):
    start: int | None = Field(default=None, ge=0, lt=2**31, description="The first position, from 0.")
    end: int | None = Field(default=None, ge=0, lt=2**31, description="The position after the last.")
    scores: bool = Field(default=False, description="Also give each position's score.")


class TakeBackQuery(ItemQuery):
    start: Label | None = Field(
        default=None,
        description="The first reading's position, from 0, or its time. With `item` it may be left out, for all.",
        examples=["2026-01-31T12:00"],
    )


class TakenBackAnswer(TakenBack):
    model: str
    """The id of the model that had them."""


class ObservationsAnswer(Observed):
    model: str
    """The id of the model that took them."""


class AnomaliesAnswer(Anomalies):
    model: str
    replaced_by: str | None
    """The refit that now takes this model's observations."""
