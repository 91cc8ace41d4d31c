"""Writing the newest format, and reading any."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from rbfcast.core.errors import ModelFileError
from rbfcast.core.series import Series
from rbfcast.forecasting.fitted import FittedModel
from rbfcast.forecasting.panels.data import FittedPanel, PanelInput, PanelSeries, PanelState, Shard, ShardTask
from rbfcast.forecasting.persistence import format_1, format_2, format_3
from rbfcast.forecasting.persistence.container import Arrays, pack, unpack
from rbfcast.monitoring.state import MonitorState
from rbfcast.reading.long_table import LongTable

_DECODERS: dict[int, Callable[[Any, Arrays], Any]] = {1: format_1.decode, 2: format_2.decode, 3: format_3.decode}
_NEWEST = max(_DECODERS)

_Stored = TypeVar("_Stored")


def dump(stored: FittedModel | Series | MonitorState | FittedPanel | PanelInput | ShardTask | PanelState) -> bytes:
    arrays = Arrays([])
    return pack(_NEWEST, format_3.encode(stored, arrays), arrays)


def load_format_2_shard(data: bytes) -> tuple[PanelSeries, ...]:
    """Return the series of a shard that release 0.2 wrote, which is a file under zlib."""
    with _reading("panel's part"):
        return _load(zlib.decompress(data), (Shard,), "panel's part").members


def write(stored: FittedModel | FittedPanel, path: str | PathLike[str]) -> None:
    """Write a model file beside the target and rename it, so that an interrupted save leaves the old file whole."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{uuid4().hex}")
    try:
        draft.write_bytes(dump(stored))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _loader(noun: str, *kinds: type[_Stored]) -> Callable[[bytes], _Stored]:
    return lambda data: _load(data, kinds, noun)


load_fitted = _loader("model", FittedModel)
load_panel = _loader("model", FittedPanel)
load_model: Callable[[bytes], FittedModel | FittedPanel] = _loader("model", FittedModel, FittedPanel)
load_series = _loader("series", Series)
load_sent: Callable[[bytes], Series | PanelInput] = _loader("series", Series, LongTable, Shard)
load_task = _loader("panel's task", ShardTask)
load_monitor_state = _loader("journal", MonitorState)
load_panel_state = _loader("journal", PanelState)


def _load(data: bytes, kinds: tuple[type[_Stored], ...], noun: str) -> _Stored:
    with _reading(noun):
        version, manifest, arrays = unpack(data, _NEWEST)
        if not isinstance(stored := _DECODERS[version](manifest, arrays), kinds):
            raise ValueError("another kind of object")
        return stored


@contextmanager
def _reading(noun: str) -> Iterator[None]:
    try:
        yield
    except ModelFileError:
        raise
    except Exception as error:  # arbitrary bytes can make unpickling raise nearly anything
        raise ModelFileError(
            f"the file is damaged or is not an rbfcast {noun}; restore it from a backup or fit again"
        ) from error
