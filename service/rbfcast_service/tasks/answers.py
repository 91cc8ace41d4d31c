"""The bodies of the answers that take a model or a series to compute."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cachetools import LRUCache
from pydantic_core import from_json, to_json

from rbfcast.errors import ModelFileError
from rbfcast.options import Limits
from rbfcast_service.errors import ModelDamagedError, ServiceError
from rbfcast_service.schemas import Diagnostics, PredictQuery, SeriesQuery
from rbfcast_service.settings import MEGABYTE
from rbfcast_service.tasks.intake import checked_future, read_json
from rbfcast_service.text import encodable

if TYPE_CHECKING:
    from rbfcast.model import Model

_unpacked: LRUCache[str, "Model"] = LRUCache(48 * MEGABYTE, lambda model: model.nbytes)


class FileNeededError(ServiceError):
    """This helper does not hold the model. Call again with its file."""


@dataclass(frozen=True)
class Stored:
    """A model, sent without its file at first: most calls go to a helper that has it unpacked."""

    id: str
    file: bytes | None = None

    def open(self) -> "Model":
        from rbfcast.model import Model
        from rbfcast.storage.files import load_fitted

        if (model := _unpacked.get(self.id)) is not None:
            return model
        if self.file is None:
            raise FileNeededError
        try:
            model = Model(load_fitted(self.file))
        except ModelFileError as error:
            raise ModelDamagedError(f"model {self.id} cannot be opened: {error}") from error
        with suppress(ValueError):  # A model larger than the whole cache is served without being kept.
            _unpacked[self.id] = model
        return model


def forecast(stored: Stored, query: PredictQuery, history: bytes | None, as_table: bool, limits: Limits) -> bytes:
    """`history` is a JSON body that holds some, or a future."""
    model, series, timestamps, future = stored.open(), None, None, None
    if history is not None:
        values, fields = read_json(history, limits)
        future = checked_future(fields.get("future"))
        if values.series is not None or values.timestamps is not None:
            series, timestamps = values.lists()
    result = model.predict_within(limits, query.horizon, query.level, series, timestamps, future, query.paths)
    return result.to_csv().encode() if as_table else to_json({"model": stored.id, **result.to_dict()})


def diagnostics(stored: Stored, delay: int | None) -> bytes:
    from rbfcast.presentation.views import model_view

    return to_json(Diagnostics.model_validate(encodable(model_view(stored.open().fitted, delay))), inf_nan_mode="null")


def networks(stored: Stored) -> bytes:
    return to_json({"model": stored.id, "networks": encodable(stored.open().networks)})


def backtest_table(result: bytes) -> bytes:
    from rbfcast.backtest_result import Backtest

    return Backtest(from_json(result)).to_csv().encode()


def series(file: bytes, model: bytes | None, query: SeriesQuery) -> bytes:
    """The model's file is needed only where its fit set readings aside."""
    from rbfcast.presentation.views import series_view
    from rbfcast.storage.files import load_fitted, load_series

    return to_json(
        series_view(load_series(file), load_fitted(model) if model else None, query.start, query.end, query.points)
    )
