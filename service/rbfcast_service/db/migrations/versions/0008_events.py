"""Events with their webhooks, the gauges of single series, and keys with scopes."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("models", sa.Column("lineage", sa.Text))
    _fill_lineages(op.get_bind())
    op.create_table(
        "events",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        _owner("events"),
        sa.Column("lineage", sa.Text, nullable=False),
        sa.Column("item", sa.Text, nullable=False),
        sa.Column("first_position", sa.BigInteger),
        sa.Column("last_position", sa.BigInteger),
        sa.Column("score", sa.Double),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("due", sa.Double),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    )
    op.create_index("events_by_owner", "events", ["owner"])
    op.create_index("events_by_series", "events", ["lineage", "item", "last_position"])
    op.create_index("events_by_due", "events", ["due"])
    counter = op.create_table(
        "event_counter",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("last_number", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("raised", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("webhooks_until", sa.Double, nullable=False, server_default="0"),
        sa.Column("abandoned", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.bulk_insert(counter, [{"id": 1}])
    op.create_table(
        "series_states",
        _owner("series_states"),
        sa.Column("item", sa.Text, nullable=False),
        sa.Column("stale", sa.Boolean, nullable=False),
        sa.Column("position", sa.BigInteger),
        sa.Column("score", sa.Double),
        sa.Column("alarmed_at", sa.Double),
        sa.PrimaryKeyConstraint("owner", "item"),
    )
    op.create_index("series_states_by_stale", "series_states", ["owner", "stale"])
    op.create_table(
        "scoped_keys",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
    )


def _owner(table: str) -> sa.Column[str]:
    key = sa.ForeignKey("models.id", name=f"{table}_owner", ondelete="CASCADE")
    return sa.Column("owner", sa.Text, key, nullable=False)


def _fill_lineages(connection: sa.Connection) -> None:
    """Give each stored refit the id of the first model of its feed."""
    query = "SELECT model_id, predecessor, successor FROM feeds JOIN models ON id = model_id ORDER BY number"
    lineages: dict[str, str] = {}
    for model_id, predecessor, successor in connection.execute(sa.text(query)).all():
        first = lineages.get(model_id) or lineages.get(predecessor) or predecessor or model_id
        lineages[model_id] = first
        if successor is not None:  # Its predecessor may be a model in between, which was deleted.
            lineages[successor] = first
    if refits := [{"id": model_id, "first": first} for model_id, first in lineages.items() if model_id != first]:
        connection.execute(sa.text("UPDATE models SET lineage = :first WHERE id = :id"), refits)
