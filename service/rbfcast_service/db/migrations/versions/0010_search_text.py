"""The text by which a model is found, in an index, so that a search reads no model's row."""

import sqlalchemy as sa
from alembic import op

from rbfcast_service.db.search import search_text

revision = "0010"
down_revision = "0009"

_MODELS = sa.table("models", sa.column("id"), sa.column("name"), sa.column("input", sa.JSON))


def upgrade() -> None:
    op.add_column("models", sa.Column("search_text", sa.LargeBinary))
    connection = op.get_bind()
    texts = [
        {"id": model_id, "text": search_text(name, read if isinstance(read, dict) else {})}  # It may be damaged.
        for model_id, name, read in connection.execute(sa.select(_MODELS))
    ]
    if texts:
        connection.execute(sa.text("UPDATE models SET search_text = :text WHERE id = :id"), texts)
    op.drop_index("models_by_kind")
    op.create_index("models_by_kind", "models", ["kind", "number", "status", "id", "search_text"])
