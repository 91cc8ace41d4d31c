"""The joblib file around every format. It holds only plain data.

A file is a joblib dump of one dict: `format`, `version`, `manifest` (JSON text), `arrays` (the raw
little-endian bytes that the manifest points to) and a `sha256` of the last two. It names no class and no
function, and it is read by an unpickler that can call nothing.
"""

import hashlib
import io
import json
import pickle
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from rbfcast.core.errors import ModelFileError
from rbfcast.core.libraries import joblib

_TYPES = {"f": "<f8", "i": "<i8", "b": "|b1"}


@dataclass(frozen=True)
class Arrays:
    """The bytes of a file's arrays, each of which the manifest knows by a reference."""

    contents: list[bytes]

    def add(self, array: NDArray[Any]) -> dict[str, Any]:
        self.contents.append(array.astype(_TYPES[array.dtype.kind]).tobytes())
        return {"kind": "array", "type": array.dtype.kind, "shape": array.shape, "at": len(self.contents) - 1}

    def add_file(self, content: bytes) -> dict[str, Any]:
        self.contents.append(content)
        return {"kind": "file", "at": len(self.contents) - 1}

    def get(self, reference: dict[str, Any]) -> NDArray[Any]:
        flat = np.frombuffer(self.contents[reference["at"]], _TYPES[reference["type"]])
        return flat.reshape(reference["shape"]).copy()


def pack(version: int, manifest: Any, arrays: Arrays) -> bytes:
    text = json.dumps(manifest)
    file = io.BytesIO()
    head = {"format": "rbfcast", "version": version, "sha256": _digest(text, arrays.contents)}
    joblib.dump(head | {"manifest": text, "arrays": arrays.contents}, file, protocol=4)
    return file.getvalue()


def unpack(data: bytes, newest: int) -> tuple[int, Any, Arrays]:
    """Return the version, the manifest and the arrays. Bytes that are no such file may raise nearly anything."""
    content = _PlainUnpickler(io.BytesIO(data)).load()
    if content["format"] != "rbfcast":
        raise ValueError("another program's file")
    if content["version"] > newest:
        raise ModelFileError(
            f"the file has format {int(content['version'])} and this rbfcast reads formats up to {newest}; "
            "upgrade rbfcast",
            "unsupported_format",
        )
    if content["sha256"] != _digest(content["manifest"], content["arrays"]):
        raise ModelFileError("the file does not match its checksum; restore it from a backup or fit again")
    return content["version"], json.loads(content["manifest"]), Arrays(content["arrays"])


def _digest(manifest: str, arrays: list[bytes]) -> str:
    digest = hashlib.sha256(manifest.encode())
    for array in arrays:
        digest.update(array)
    return digest.hexdigest()


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise ModelFileError("the file asks to run code, which no rbfcast model does; it was not opened")
