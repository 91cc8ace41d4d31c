"""What goes over the wire about a model's accuracy on its observations. The answers' fields are the library's own."""

from typing import Annotated

from pydantic import Field

from rbfcast.core.options import MAX_LEVELS
from rbfcast.core.reports.live_accuracy import USUAL_LEVELS, LiveAccuracy, PanelLiveAccuracy
from rbfcast_service.schemas.models import ItemQuery, Level


class AccuracyQuery(ItemQuery):
    level: Annotated[list[Level], Field(max_length=MAX_LEVELS)] = Field(
        default=list(USUAL_LEVELS), description="Of each interval whose coverage is measured, in percent."
    )
    window: int | None = Field(
        default=None, ge=1, lt=2**31, description="Steps in each period. Default: so that there are up to about 30."
    )


class AccuracyAnswer(LiveAccuracy):
    model: str
    replaced_by: str | None
    """The refit that now takes this model's observations."""


class PanelAccuracyAnswer(PanelLiveAccuracy):
    model: str
    replaced_by: str | None
