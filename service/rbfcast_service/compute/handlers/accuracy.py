"""The body of the answer on a model's accuracy since its fit."""

from pydantic_core import to_json

from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.accuracy import AccuracyQuery


def accuracy(stored: StoredModel, query: AccuracyQuery, replaced_by: str | None) -> bytes:
    """Return the accuracy of a model, of a panel's series, or of a whole panel."""
    found = stored.served().live_accuracy(query)
    return to_json({"model": stored.id, "replaced_by": replaced_by, **found}, inf_nan_mode="null")
