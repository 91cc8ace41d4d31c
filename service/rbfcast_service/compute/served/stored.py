"""A stored model as it is sent to a compute process, which opens and caches it. The API imports this module too."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from rbfcast.core.errors import ModelFileError
from rbfcast.core.options import Limits
from rbfcast_service.errors import ModelDamagedError, ServiceError
from rbfcast_service.schemas.feed import FeedSlice
from rbfcast_service.settings import MEGABYTE

if TYPE_CHECKING:
    from rbfcast.core.series import Series
    from rbfcast.forecasting.model import Model
    from rbfcast.forecasting.panels.panel import Panel
    from rbfcast_service.compute.served.protocol import ServedModel

_unpacked: LRUCache[str, "Model | Panel"] = LRUCache(48 * MEGABYTE, lambda model: model.nbytes)


class FileNeededError(ServiceError):
    """This process does not hold the model. Call again with its file."""


class TrainingNeededError(ServiceError):
    """Asks to be called again with the training series."""


@dataclass(frozen=True)
class StoredModel:
    """A model and a slice of its feed. The large parts are left out until a process asks for them."""

    id: str
    is_panel: bool
    limits: Limits
    feed: FeedSlice
    file: bytes | None = None
    training: bytes | None = None

    def open(self) -> "Model | Panel":
        """Return the model as it was fitted, without its observations."""
        from rbfcast.forecasting.loading import model_from_bytes

        if (model := _unpacked.get(self.id)) is not None:
            return model
        if self.file is None:
            raise FileNeededError
        try:
            model = model_from_bytes(self.file)
        except ModelFileError as error:
            raise ModelDamagedError(f"model {self.id} cannot be opened: {error}") from error
        with suppress(ValueError):  # A model larger than the whole cache is served without being kept.
            _unpacked[self.id] = model
        return model

    def training_series(self) -> "Series":
        """Return the whole series that a model of one series was fitted on."""
        from rbfcast.forecasting.persistence.files import load_series

        if self.training is None:
            raise TrainingNeededError
        return load_series(self.training)

    def served(self) -> "ServedModel[Any]":
        """Return the model with its observations."""
        from rbfcast_service.compute.served.panel import ServedPanel
        from rbfcast_service.compute.served.series import ServedSeries

        return ServedPanel(self) if self.is_panel else ServedSeries(self)
