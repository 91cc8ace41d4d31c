"""Named keys with scopes. They are long and random, so a plain SHA-256 is safe to store and quick to check."""

import hashlib
import re
import secrets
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
        delete = scoped_keys.delete().where(scoped_keys.c.name == name)
        if not _NAME.fullmatch(name) or not connection.execute(delete).rowcount:
            raise StartupError(f"{describe(engine)} has no key named {quoted(name)}; `rbfcast key list` lists them")


def clear(engine: sa.Engine) -> int:
    """Delete all scoped keys, so that loopback needs no key again. Return how many there were."""
    with engine.begin() as connection:
        connection.execute(keys.delete().where(keys.c.name == _REQUIRED))
        return connection.execute(scoped_keys.delete()).rowcount


def known_keys(engine: sa.Engine) -> KnownKeys:
    """Read the keys that are in force."""
    with engine.connect() as connection:
        are_required, generated = connection.execute(sa.select(_IS_REQUIRED, STORED_KEY.scalar_subquery())).one()
        rows = connection.execute(sa.select(scoped_keys.c.sha256, scoped_keys.c.scope)) if are_required else ()
        return KnownKeys(are_required, generated, {row.sha256: row.scope for row in rows})
