"""A job's large parts, each stored with its checksum: its series, and its model file or result."""

import hashlib
from typing import Literal

import sqlalchemy as sa

from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.records import damaged_error, not_found_error
from rbfcast_service.db.tables import blobs

BlobKind = Literal["series", "model", "result", "predecessor"]  # the last is a deleted model's file, for its refit


def new_blob(model_id: str, kind: BlobKind, data: bytes) -> sa.Insert:
    """Return the INSERT of a blob with its checksum."""
    return blobs.insert().values(model_id=model_id, kind=kind, data=data, sha256=_digest(data))


def read_blob(engine: sa.Engine, model_id: str, kind: BlobKind) -> bytes:
    """Return one of a job's blobs, after checking it against its checksum."""
    query = sa.select(blobs.c.data, blobs.c.sha256).where(blobs.c.model_id == model_id, blobs.c.kind == kind)
    try:
        with engine.connect() as connection:
            row = connection.execute(query).first()
    except UNAVAILABLE:
        raise
    except sa.exc.DatabaseError as error:
        raise damaged_error(model_id, kind, "cannot be read") from error
    if row is None:
        raise not_found_error(model_id)
    if _digest(row.data) != row.sha256:
        raise damaged_error(model_id, kind, "does not match its checksum")
    return bytes(row.data)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
