"""Named keys with scopes. They are long and random, so a plain SHA-256 is safe to store and quick to check."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from rbfcast.core.errors import quoted
from rbfcast_service.db.clock import Now
from rbfcast_service.db.database import describe, upsert
from rbfcast_service.db.keys import STORED_KEY
from rbfcast_service.db.tables import in_utc, keys, scoped_keys
from rbfcast_service.errors import StartupError
from rbfcast_service.schemas.scopes import KeyScope

PREFIX = "rbf_"
MAX_KEYS = 1000
_NAME = re.compile(r"[A-Za-z0-9][\w.@ -]{0,99}", re.ASCII)
# A row among the service's own keys. It outlasts the scoped ones, so that revoking the last lets nobody in.
_REQUIRED = "required"
_IS_REQUIRED = sa.exists().where(keys.c.name == _REQUIRED)
# With a digest after it, the name of a row that records a revocation, which a restore then cannot undo.
_REVOKED = "revoked "


@dataclass(frozen=True)
class KnownKeys:
    """All that a process needs to check a request's key."""

    are_required: bool  # on loopback too
    generated: str | None
    scopes: dict[str, KeyScope]  # by the key's digest


def digest_of(key: bytes) -> str:
    """Return what is stored of a key."""
    return hashlib.sha256(key).hexdigest()


def create(engine: sa.Engine, name: str, scope: KeyScope) -> str:
    """Store a new key, and return it. From then on every request needs some key."""
    if not _NAME.fullmatch(name):
        raise StartupError(f"the name is {quoted(name)}; use up to 100 letters, digits, spaces and . _ @ -")
    key = PREFIX + secrets.token_hex(24)
    insert = upsert(engine, scoped_keys).values(
        name=name, scope=scope, sha256=digest_of(key.encode()), created_at=Now()
    )
    with engine.begin() as connection:
        if connection.scalar(insert.on_conflict_do_nothing().returning(scoped_keys.c.name)) is None:
            raise StartupError(f"there is a key named {quoted(name)}; revoke it, or give another name")
        if connection.execute(sa.select(sa.func.count()).select_from(scoped_keys)).scalar_one() > MAX_KEYS:
            raise StartupError(f"there are {MAX_KEYS:,} keys, which is the limit; revoke some")
        connection.execute(upsert(engine, keys).values(name=_REQUIRED, secret="").on_conflict_do_nothing())
    return key


def listed(engine: sa.Engine) -> list[tuple[str, str, datetime]]:
    """Return each key's name, scope and time of creation, oldest first."""
    query = sa.select(scoped_keys).order_by(scoped_keys.c.created_at, scoped_keys.c.name)
    with engine.connect() as connection:
        return [(row.name, row.scope, in_utc(row.created_at)) for row in connection.execute(query)]


def revoke(engine: sa.Engine, name: str) -> None:
    """Delete the key with this name."""
    with engine.begin() as connection:
        if not _NAME.fullmatch(name) or not _revoke(connection, scoped_keys.c.name == name):
            raise StartupError(f"{describe(engine)} has no key named {quoted(name)}; `rbfcast key list` lists them")


def clear(engine: sa.Engine) -> int:
    """Delete all scoped keys, so that loopback needs no key again. Return how many there were."""
    with engine.begin() as connection:
        connection.execute(keys.delete().where(keys.c.name == _REQUIRED))
        return _revoke(connection, sa.true())


def _revoke(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> int:
    """Delete the keys that meet the condition, and record that they were revoked. Return how many there were."""
    digests = connection.scalars(scoped_keys.delete().where(condition).returning(scoped_keys.c.sha256)).all()
    for digest in digests:
        connection.execute(
            upsert(connection.engine, keys).values(name=_REVOKED + digest, secret="").on_conflict_do_nothing()
        )
    return len(digests)


@contextmanager
def keeping_access(writer: sa.Connection) -> Iterator[None]:
    """Let a restore replace the tables of keys, and then add again what this database knew of access.

    That is its revocations, its need for a key, and its own keys, which take the place of any with the same name.
    """
    is_record = (keys.c.name == _REQUIRED) | keys.c.name.startswith(_REVOKED)
    records = writer.execute(sa.select(keys).where(is_record)).all()
    current = writer.execute(sa.select(scoped_keys)).all()
    yield
    for record in records:
        writer.execute(upsert(writer.engine, keys).values(record._asdict()).on_conflict_do_nothing())
    for key in current:
        writer.execute(scoped_keys.delete().where(scoped_keys.c.name == key.name))
        writer.execute(scoped_keys.insert().values(key._asdict() | {"created_at": in_utc(key.created_at)}))
    writer.execute(scoped_keys.delete().where((_REVOKED + scoped_keys.c.sha256).in_(sa.select(keys.c.name))))


def known_keys(engine: sa.Engine) -> KnownKeys:
    """Read the keys that are in force."""
    with engine.connect() as connection:
        are_required, generated = connection.execute(sa.select(_IS_REQUIRED, STORED_KEY.scalar_subquery())).one()
        rows = connection.execute(sa.select(scoped_keys.c.sha256, scoped_keys.c.scope)) if are_required else ()
        return KnownKeys(are_required, generated, {row.sha256: row.scope for row in rows})
