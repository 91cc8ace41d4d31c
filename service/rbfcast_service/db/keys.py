"""The API key that the service makes for itself when it needs one and none is set."""

import secrets

import sqlalchemy as sa

from rbfcast_service.db.database import upsert
from rbfcast_service.db.tables import keys

_NAME = "api"
STORED_KEY = sa.select(keys.c.secret).where(keys.c.name == _NAME)


def ensure_key(engine: sa.Engine) -> str:
    """Return the stored key, generating one if there is none. Of processes that start together, the first wins."""
    insert = upsert(engine, keys).values(name=_NAME, secret=secrets.token_hex(24))
    with engine.begin() as connection:
        connection.execute(insert.on_conflict_do_nothing())
        return str(connection.execute(STORED_KEY).scalar_one())


def stored_key(engine: sa.Engine) -> str | None:
    """Return the generated key, or None if there is none."""
    with engine.connect() as connection:
        key: str | None = connection.scalar(STORED_KEY)
    return key
