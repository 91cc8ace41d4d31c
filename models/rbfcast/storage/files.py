"""Writing the newest format, and reading any."""

from typing import TypeVar

from rbfcast.errors import ModelFileError
from rbfcast.fitted import Fitted
from rbfcast.live.journal import Journal
from rbfcast.series.series import Series
from rbfcast.storage import format_1, format_2
from rbfcast.storage.container import Arrays, pack, unpack

_DECODERS = {1: format_1.decode, 2: format_2.decode}
_NEWEST = max(_DECODERS)

_Stored = TypeVar("_Stored", Fitted, Series, Journal)


def dump(stored: Fitted | Series | Journal) -> bytes:
    arrays = Arrays([])
    return pack(_NEWEST, format_2.encode(stored, arrays), arrays)


def load_fitted(data: bytes) -> Fitted:
    return _load(data, Fitted, "model")


def load_series(data: bytes) -> Series:
    return _load(data, Series, "series")


def load_journal(data: bytes) -> Journal:
    return _load(data, Journal, "journal")


def _load(data: bytes, kind: type[_Stored], noun: str) -> _Stored:
    try:
        version, manifest, arrays = unpack(data, _NEWEST)
        if not isinstance(stored := _DECODERS[version](manifest, arrays), kind):
            raise ValueError("another kind of object")
    except ModelFileError:
        raise
    except Exception as error:  # arbitrary bytes can make unpickling raise nearly anything
        raise ModelFileError(
            f"the file is damaged or is not an rbfcast {noun}; restore it from a backup or fit again"
        ) from error
    return stored
