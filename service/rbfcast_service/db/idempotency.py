"""Idempotency keys. The header may be bare, or quoted as a structured field (RFC 8941): `abc` and `"abc"` are one."""

import hashlib
import re
from typing import Any

import sqlalchemy as sa

from rbfcast_service import __version__
from rbfcast_service.db.tables import models
from rbfcast_service.schemas.submission import Submission

_QUOTED = re.compile(r'"((?:[^"\\]|\\["\\])+)"')


def unquoted(key: str) -> str:
    """Return the bare form of a key."""
    if match := _QUOTED.fullmatch(key):
        return re.sub(r"\\(.)", r"\1", match[1])
    return key


def spellings(key: str) -> tuple[str, str]:
    """Return the forms in which a bare key may be stored. Releases up to 0.2.0 stored a quoted one with its quotes."""
    escaped = re.sub(r'(["\\])', r"\\\1", key)
    return key, f'"{escaped}"'


def digest_of(text: str) -> str:
    """Return a text's SHA-256, so that any text of any length can be indexed."""
    return hashlib.sha256(ascii(text).encode()).hexdigest()


def has_key(key: str) -> sa.ColumnElement[bool]:
    """Return the condition that a job was made under this key."""
    return models.c.idempotency_key.in_([digest_of(spelling) for spelling in spellings(key)])


def stored_digests(engine: sa.Engine, key: str, request: str) -> tuple[str, str]:
    """Return the digests of a key and a request's fingerprint. A key that is stored keeps its spelling."""
    fingerprint = f"{__version__}:{digest_of(request)}"
    query = sa.select(models.c.idempotency_key).where(has_key(key))
    with engine.connect() as connection:
        stored = connection.scalar(query.order_by(models.c.fingerprint != fingerprint).limit(1))
    return stored or digest_of(key), fingerprint


def is_retry(row: sa.Row[*tuple[Any, ...]], fingerprint: str | None, submission: Submission) -> bool:
    """Return whether a request is the one that made this job.

    A fingerprint hashes the series as its release stores it, so a job that another release stored is compared by its
    input report and its options.
    """
    release, _, digest = row.fingerprint.rpartition(":")
    if fingerprint == f"{__version__}:{digest}":
        return True
    read: dict[str, Any] = dict(submission.input)
    has_same_data = all(row.input.get(field) == read[field] for field in ("fingerprint", "start", "end"))
    asks_the_same = (row.kind, row.name, row.options) == (submission.kind, submission.name, submission.options)
    return bool(release != __version__ and has_same_data and asks_the_same)
