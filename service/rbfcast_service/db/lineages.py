"""Lineages. A model and its refits share one, which is named by the first model's id, even once that is deleted."""

import sqlalchemy as sa

from rbfcast_service.db.tables import feeds, models

LINEAGE = sa.func.coalesce(models.c.lineage, models.c.id)


def inherit(connection: sa.Connection, model_id: str) -> None:
    """Put a new fit in its predecessor's lineage, if it is a refit. Call in the transaction that queues it."""
    predecessor = sa.select(feeds.c.predecessor).where(feeds.c.model_id == model_id).scalar_subquery()
    if lineage := connection.scalar(sa.select(LINEAGE).where(models.c.id == predecessor)):
        connection.execute(models.update().where(models.c.id == model_id).values(lineage=lineage))


def lineages_of(reference: str) -> sa.Select[str]:
    """Select the lineage of the model with this id, or those of all fits of this name."""
    meant = (models.c.id == reference) | (models.c.name == reference)
    return sa.select(LINEAGE).where(meant, models.c.kind + "" == "fit")  # With no index by kind, which is no help.
