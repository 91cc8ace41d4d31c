"""Loaded models, so that a forecast usually costs no query and no unpacking."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache, TTLCache

from rbfcast.errors import ModelFileError
from rbfcast.model import Model
from rbfcast.persistence import load_model
from rbfcast_service.errors import ModelDamagedError, ModelFailedError, ModelNotReadyError
from rbfcast_service.schemas import ModelRecord
from rbfcast_service.store.database import ask
from rbfcast_service.store.models import ModelStore

# How long another process's deletion, or its newer fit of a name, can go unnoticed here.
_TRUST_SECONDS = 0.5


@dataclass(frozen=True)
class LoadedModel:
    record: ModelRecord
    model: Model


def require_succeeded(record: ModelRecord) -> None:
    if record.error is not None:
        if record.error.code == ModelDamagedError.code:
            raise ModelDamagedError(record.error.message)
        raise ModelFailedError(f"the fit of model {record.id} failed: {record.error.message}")
    if record.status != "succeeded":
        raise ModelNotReadyError(
            f"model {record.id} is {record.status} ({record.progress.fraction:.0%} done); "
            "ask again, or add wait=60 to hold the answer until it ends"
        )


class ModelCache:
    """For use on one event loop, which is why it needs no lock."""

    def __init__(self, store: ModelStore, max_bytes: int) -> None:
        self._store = store
        self._records: TTLCache[str, ModelRecord] = TTLCache(maxsize=10_000, ttl=_TRUST_SECONDS)
        self._models = LRUCache[str, Model](maxsize=max_bytes, getsizeof=lambda model: model.nbytes)
        self._loading: dict[str, asyncio.Task[Model]] = {}
        self._changes = 0

    async def get(self, reference: str) -> LoadedModel:
        """The succeeded model with this id or name."""
        record = self._records.get(reference)
        if record is None:
            changes = self._changes
            record = await ask(self._store.find, reference)
            require_succeeded(record)
            if changes == self._changes:  # Otherwise the answer may be older than that change.
                self._records[reference] = record
        model = self._models.get(record.id)
        if model is None:
            if record.id not in self._loading:
                self._loading[record.id] = asyncio.create_task(self._load(record.id))
            model = await asyncio.shield(self._loading[record.id])
        return LoadedModel(record, model)

    def trusted(self, reference: str) -> ModelRecord | None:
        """What `get` would find without asking the database."""
        return self._records.get(reference)

    def notice(self, record: ModelRecord) -> None:
        """Call before showing a record: whoever is told that a fit succeeded must get it by name at once."""
        if record.status == "succeeded" and record.name is not None:
            self._changes += 1
            self._records.pop(record.name, None)

    def forget(self, model_id: str) -> None:
        self._changes += 1
        self._records.clear()
        self._models.pop(model_id, None)

    async def _load(self, model_id: str) -> Model:
        try:
            model = await asyncio.to_thread(load_model, await ask(self._store.read, model_id, "model"))
        except ModelFileError as error:
            raise ModelDamagedError(f"model {model_id} cannot be opened: {error}") from error
        finally:
            del self._loading[model_id]
        with suppress(ValueError):  # A model larger than the whole cache is served without being kept.
            self._models[model_id] = model
        return model
