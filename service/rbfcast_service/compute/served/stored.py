"""A stored model as it is sent to a compute process, which opens and caches it. The API imports this module too."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from rbfcast.core.errors import ModelFileError
from rbfcast.core.options import Limits
from rbfcast.core.options.limits import MAX_FEED
from rbfcast_service.compute.questions import ask
from rbfcast_service.errors import ModelDamagedError
from rbfcast_service.schemas.events import NO_ITEM
from rbfcast_service.schemas.feed import BlobWanted, FeedSlice, PagesWanted
from rbfcast_service.settings import MEGABYTE

if TYPE_CHECKING:
    from rbfcast.core.series import Series
    from rbfcast.forecasting.model import Model
    from rbfcast.forecasting.panels.panel import Panel
    from rbfcast_service.compute.served.protocol import ServedModel

_LARGEST_SHARE = 20 * MEGABYTE  # of the cache, that a model counts for. So it holds two panels of any size
_unpacked: LRUCache[str, "Model | Panel"] = LRUCache(48 * MEGABYTE, lambda model: min(model.nbytes, _LARGEST_SHARE))
_panel_bytes = dict[str, int]()


def held_panel_bytes() -> int:
    """Return about how much memory the panels in this process's cache hold."""
    for model_id in _panel_bytes.keys() - _unpacked.keys():
        del _panel_bytes[model_id]
    return sum(_panel_bytes.values())


@dataclass(frozen=True)
class StoredModel:
    """A model and a slice of its feed. A process asks its parent for any more that it needs."""

    id: str
    is_panel: bool
    limits: Limits
    feed: FeedSlice

    def open(self) -> "Model | Panel":
        """Return the model as it was fitted, without its observations."""
        from rbfcast.forecasting.loading import model_from_bytes
        from rbfcast.forecasting.panels.panel import Panel

        if (model := _unpacked.get(self.id)) is not None:
            return model
        try:
            model = model_from_bytes(ask(BlobWanted("model")))
        except ModelFileError as error:
            raise ModelDamagedError(f"model {self.id} cannot be opened: {error}") from error
        if isinstance(model, Panel):
            model = self._with_stored_shards(model)
            _panel_bytes[self.id] = model.nbytes
        _unpacked[self.id] = model
        return model

    def training_series(self) -> "Series":
        """Return the whole series that a model of one series was fitted on."""
        from rbfcast.forecasting.persistence.files import load_series

        return load_series(ask(BlobWanted("series")))

    def served(self) -> "ServedModel[Any]":
        """Return the model with its observations."""
        from rbfcast_service.compute.served.panel import ServedPanel
        from rbfcast_service.compute.served.series import ServedSeries

        return ServedPanel(self) if self.is_panel else ServedSeries(self)

    def _with_stored_shards(self, panel: "Panel") -> "Panel":
        """Return a panel with the shards into which release 0.2 wrote its observations. They change no more."""
        from rbfcast.forecasting.panels.panel import Panel
        from rbfcast.forecasting.persistence.files import load_panel_state

        if self.feed.journal is None or not (found := ask(PagesWanted([(NO_ITEM, 0, MAX_FEED)]))):
            return panel
        fitted = panel.fitted
        shards = dict(enumerate(fitted.parts)) | found[NO_ITEM]
        latest = load_panel_state(self.feed.journal)
        state = replace(
            fitted.state, added_to_shards=latest.added_to_shards, removed_from_shards=latest.removed_from_shards
        )
        return Panel(replace(fitted, parts=tuple(shards[number] for number in range(len(shards))), state=state))
