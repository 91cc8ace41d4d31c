"""A panel's observations are stored by series."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_KEY = ["model_id", "inherited", "item", "number"]


def upgrade() -> None:
    item = sa.Column("item", sa.Text, nullable=False, server_default="")
    if op.get_bind().dialect.name == "postgresql":
        op.add_column("pages", item)
        op.drop_constraint("pages_pkey", "pages")
        op.create_primary_key("pages_pkey", "pages", _KEY)
        return
    # SQLite cannot change a table's key.
    op.drop_index("pages_by_alarm")
    op.rename_table("pages", "old_pages")
    op.create_table(
        "pages",
        sa.Column("model_id", sa.Text, sa.ForeignKey("feeds.model_id", name="pages_model", ondelete="CASCADE")),
        sa.Column("inherited", sa.Boolean),
        sa.Column("number", sa.Integer),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("alarmed", sa.Boolean, nullable=False),
        item,
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint(*_KEY),
    )
    columns = "model_id, inherited, number, revision, alarmed, data"
    op.execute(f"INSERT INTO pages ({columns}) SELECT {columns} FROM old_pages")
    op.drop_table("old_pages")
    op.create_index("pages_by_alarm", "pages", ["model_id", "alarmed"])
