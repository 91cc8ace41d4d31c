"""Models and series as joblib files that hold only plain data.

A file is a joblib dump of one dict: `format`, `version`, `manifest` (JSON text), `arrays` (the raw
little-endian bytes that the manifest points to) and a `sha256` of the last two. It names no class and no
function, so it survives renames, and it is read by an unpickler that can call nothing.
"""

import hashlib
import io
import json
import pickle
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn, TypeVar
from uuid import uuid4

import joblib
import numpy as np

from rbfcast.bands import Bands
from rbfcast.committee import Committee
from rbfcast.data.calendar import Calendar
from rbfcast.data.series import Repair, Series
from rbfcast.embedding import Embedding
from rbfcast.errors import ModelFileError
from rbfcast.frames import Frame, Power, Season
from rbfcast.member import Member
from rbfcast.model import Model
from rbfcast.network import Network, Units

FORMAT_VERSION = 1

# These labels and the classes' field names are the format: renaming one takes a new version and a migration.
_KINDS: dict[str, type] = {
    "model": Model,
    "committee": Committee,
    "member": Member,
    "frame": Frame,
    "power": Power,
    "season": Season,
    "bands": Bands,
    "embedding": Embedding,
    "network": Network,
    "units": Units,
    "series": Series,
    "calendar": Calendar,
    "repair": Repair,
}
_LABELS = {kind: label for label, kind in _KINDS.items()}
_DTYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}

_Stored = TypeVar("_Stored", Model, Series)


def save(model: Model, path: str | PathLike[str]) -> None:
    """Write beside the target and rename, so that an interrupted save leaves the old file whole."""
    target = Path(path)
    draft = target.with_name(f".{target.name}.{uuid4().hex}")
    try:
        draft.write_bytes(dump_model(model))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | PathLike[str]) -> Model:
    """Open a saved or downloaded model. No code in the file is run."""
    return load_model(Path(path).read_bytes())


def dump_model(model: Model) -> bytes:
    return _dump(model)


def load_model(data: bytes) -> Model:
    return _load(data, Model)


def dump_series(series: Series) -> bytes:
    return _dump(series)


def load_series(data: bytes) -> Series:
    return _load(data, Series)


def _digest(manifest: str, arrays: list[bytes]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for array in arrays:
        digest.update(array)
    return digest.hexdigest()


def _dump(stored: Model | Series) -> bytes:
    arrays: list[bytes] = []

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays.append(value.astype(_DTYPES[value.dtype.kind]).tobytes())
            return {"kind": "array", "type": value.dtype.kind, "shape": value.shape, "at": len(arrays) - 1}
        if is_dataclass(value):
            parts = {field.name: encode(getattr(value, field.name)) for field in fields(value) if field.init}
            return {"kind": _LABELS[type(value)], "fields": parts}
        if isinstance(value, dict):
            return {"kind": "json", "value": value}
        return [encode(item) for item in value] if isinstance(value, tuple) else value

    manifest, file = json.dumps(encode(stored)), io.BytesIO()
    head = {"format": "rbfcast", "version": FORMAT_VERSION, "sha256": _digest(manifest, arrays)}
    joblib.dump(head | {"manifest": manifest, "arrays": arrays}, file, protocol=4)
    return file.getvalue()


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ModelFileError("the file asks to run code, which no rbfcast model does; it was not opened")


def _load(data: bytes, kind: type[_Stored]) -> _Stored:
    try:
        content = _PlainUnpickler(io.BytesIO(data)).load()
        if content["format"] != "rbfcast":
            raise ValueError("another program's file")
        if content["version"] != FORMAT_VERSION:
            raise ModelFileError(
                f"the file has format {int(content['version'])} and this rbfcast reads format "
                f"{FORMAT_VERSION}; upgrade rbfcast",
                "unsupported_format",
            )
        if content["sha256"] != _digest(content["manifest"], content["arrays"]):
            raise ModelFileError("the file does not match its checksum; restore it from a backup or fit again")
        stored = _decode(json.loads(content["manifest"]), content["arrays"])
        if not isinstance(stored, kind):
            raise ValueError("another kind of object")
    except ModelFileError:
        raise
    except Exception as error:  # arbitrary bytes can make unpickling raise nearly anything
        raise ModelFileError(
            f"the file is damaged or is not an rbfcast {_LABELS[kind]}; restore it from a backup or fit again"
        ) from error
    return stored


def _decode(value: Any, arrays: list[bytes]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if value["kind"] == "array":
        return np.frombuffer(arrays[value["at"]], _DTYPES[value["type"]]).reshape(value["shape"]).copy()
    if value["kind"] == "json":
        return value["value"]
    return _KINDS[value["kind"]](**{name: _decode(part, arrays) for name, part in value["fields"].items()})
