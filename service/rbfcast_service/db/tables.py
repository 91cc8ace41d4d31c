"""The tables as the newest migration leaves them. DBOS keeps its own in the same database."""

from datetime import UTC, datetime

import sqlalchemy as sa

metadata = sa.MetaData()


class _ItemId(sa.TypeDecorator[str]):
    """A series' id, which is stored with escapes, as it may have characters that a database refuses."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.encode("unicode_escape").decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.encode().decode("unicode_escape")


models = sa.Table(
    "models",
    metadata,
    # Orders the models whatever the clocks of the machines say.
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    sa.Column("finished_at", sa.DateTime(timezone=True)),
    sa.Column("progress", sa.JSON, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("input", sa.JSON, nullable=False),
    sa.Column("report", sa.JSON),
    sa.Column("error", sa.JSON),
    sa.Column("attempts", sa.Integer, nullable=False),  # starts of the fit, less those handed back
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text),
    sa.Column("kind", sa.Text, nullable=False, server_default="fit"),  # of job; only a fit is a model
    sa.Column("parent", sa.Text),  # the fit that this job is a step of; see `subjobs`
    sa.Column("warnings", sa.JSON),
    sa.Column("lineage", sa.Text),  # of a refit: the id of the first model of its feed
    sa.Column("search_text", sa.LargeBinary),  # see `db.search`
    sa.UniqueConstraint("idempotency_key", name="models_idempotency_key"),
    sa.UniqueConstraint("id", name="models_id"),
    sa.Index("models_by_name", "name", "number"),
    sa.Index("models_by_name_and_status", "name", "status", "number"),
    sa.Index("models_by_kind", "kind", "number", "status", "id", "search_text"),  # A search reads nothing else.
    sa.Index("models_by_parent", "parent", "number"),
    sa.Index("models_by_status", "status"),
    sqlite_autoincrement=True,
)

# Apart from the models, so that progress and listings never touch megabytes.
blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column(
        "model_id",
        sa.Text,
        sa.ForeignKey("models.id", name="blobs_model", ondelete="CASCADE"),
        primary_key=True,
    ),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
)


def _owner(table: str, target: str) -> sa.Column[str]:
    key = sa.ForeignKey(target, name=f"{table}_model", ondelete="CASCADE")
    return sa.Column("model_id", sa.Text, key, primary_key=True)


# Apart from the models, whose reports every reading would write again. See `schemas.feed.Feed`.
feeds = sa.Table(
    "feeds",
    metadata,
    _owner("feeds", "models.id"),
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("points", sa.BigInteger, nullable=False),
    sa.Column("stale", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("recent", sa.Integer, nullable=False, server_default="0"),
    sa.Column("extent", sa.Integer, nullable=False, server_default="0"),
    sa.Column("backlog", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("predecessor", sa.Text),
    sa.Column("since", sa.BigInteger),  # the predecessor's revision that this model was fitted on
    sa.Column("successor", sa.Text),
    sa.Column("refit", sa.Text),
    sa.Column("wait", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("claim", sa.Text),
    sa.Column("claimed_until", sa.Double, nullable=False, server_default="0"),  # in seconds since 1970
    sa.Column("journal", sa.LargeBinary),
    sa.Column("shortened", sa.BigInteger, nullable=False, server_default="0"),  # the latest revision that took any back
)

pages = sa.Table(
    "pages",
    metadata,
    _owner("pages", "feeds.model_id"),
    sa.Column("inherited", sa.Boolean, primary_key=True),  # from the predecessor, and yet to be taken
    sa.Column("item", _ItemId, primary_key=True, server_default=""),  # which series of a panel
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("alarmed", sa.Boolean, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.Index("pages_by_alarm", "model_id", "alarmed"),
)

# The idempotency records of requests that added observations. See `schemas.feed.IdempotencyRecord`.
receipts = sa.Table(
    "receipts",
    metadata,
    _owner("receipts", "feeds.model_id"),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("points", sa.BigInteger, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("remarks", sa.JSON),
    sa.Index("receipts_by_revision", "model_id", "revision"),
)


def _changing_owner(table: str) -> sa.Column[str]:
    """Return the model with which a row is deleted.

    It is not named `model_id`, as a backup takes such rows to change only with their model, and these do not.
    """
    key = sa.ForeignKey("models.id", name=f"{table}_owner", ondelete="CASCADE")
    return sa.Column("owner", sa.Text, key, nullable=False)


# See `db.events`.
events = sa.Table(
    "events",
    metadata,
    sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
    _changing_owner("events"),
    sa.Column("lineage", sa.Text, nullable=False),
    sa.Column("item", _ItemId, nullable=False),
    sa.Column("first_position", sa.BigInteger),
    sa.Column("last_position", sa.BigInteger),
    sa.Column("score", sa.Double),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("due", sa.Double),  # its webhook's next attempt, in seconds since 1970
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),  # that have failed
    sa.Index("events_by_owner", "owner"),
    sa.Index("events_by_series", "lineage", "item", "last_position"),
    sa.Index("events_by_due", "due"),
)

# It has one row.
event_counter = sa.Table(
    "event_counter",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("last_number", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("raised", sa.BigInteger, nullable=False, server_default="0"),
    sa.Column("webhooks_until", sa.Double, nullable=False, server_default="0"),  # in seconds since 1970
    sa.Column("abandoned", sa.BigInteger, nullable=False, server_default="0"),  # webhooks
)

# See `db.series_states`.
series_states = sa.Table(
    "series_states",
    metadata,
    _changing_owner("series_states"),
    sa.Column("item", _ItemId, nullable=False),
    sa.Column("stale", sa.Boolean, nullable=False),
    sa.Column("position", sa.BigInteger),
    sa.Column("score", sa.Double),
    sa.Column("alarmed_at", sa.Double),
    sa.PrimaryKeyConstraint("owner", "item"),
    sa.Index("series_states_by_stale", "owner", "stale"),
)

heartbeats = sa.Table(
    "heartbeats",
    metadata,
    sa.Column("worker_id", sa.Text, primary_key=True),
    sa.Column("slots", sa.Integer, nullable=False),
    sa.Column("timeout", sa.Float, nullable=False),
    sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("secret", sa.Text, nullable=False),
)

scoped_keys = sa.Table(
    "scoped_keys",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
)

totals = sa.Table(
    "totals",
    metadata,
    sa.Column("outcome", sa.Text, primary_key=True),  # "succeeded", or an error's code
    sa.Column("bound", sa.Text, primary_key=True),  # the histogram's bucket, in seconds
    sa.Column("fits", sa.BigInteger, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
)

backtest_totals = totals.to_metadata(metadata, name="backtest_totals")


def in_utc(moment: datetime) -> datetime:
    """Return a stored time in UTC. SQLite drops the zone, and PostgreSQL answers in the session's."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
