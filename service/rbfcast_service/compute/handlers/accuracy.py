"""The body of the answer on a model's accuracy since its fit."""

from pydantic_core import to_json

from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.accuracy import AccuracyQuery


def accuracy(stored: StoredModel, query: AccuracyQuery, replaced_by: str | None) -> bytes:
    """Return the accuracy of a model, of a panel's series, or of a whole panel."""
    from rbfcast.forecasting.fitted import FittedModel
    from rbfcast.forecasting.live_accuracy import check_summable, live_accuracy
    from rbfcast.forecasting.panels.panel import Panel

    if isinstance(model := stored.open(), Panel) and query.item is None:
        check_summable(model.input["series"], query.window)  # before all its series are read
    served = stored.served()
    fitted = served.fitted() if query.item is None else served.model(query.item).fitted
    found = (
        live_accuracy(fitted, query.level, query.window)
        if isinstance(fitted, FittedModel)
        else Panel(fitted).live_accuracy(query.level)
    )
    return to_json({"model": stored.id, "replaced_by": replaced_by, **found}, inf_nan_mode="null")
