"""The fit option `keep`."""

import sqlalchemy as sa

from rbfcast_service.schemas import UNFINISHED
from rbfcast_service.store.database import take_turns
from rbfcast_service.store.tables import models


def outdated_by(connection: sa.Connection, model_id: str) -> list[str]:
    """The ended fits of this one's name that are older than as many succeeded ones as it keeps.

    Call in the transaction in which it succeeds. It is among them itself if enough newer ones ended first.
    """
    name, options = connection.execute(sa.select(models.c.name, models.c.options).where(models.c.id == model_id)).one()
    if name is None or not options.get("keep"):
        return []
    take_turns(connection, "keep")  # so that of two that succeed at once, the second sees the first
    named = models.c.name == name, models.c.kind == "fit"
    newest = sa.select(models.c.number).where(*named, models.c.status == "succeeded").order_by(models.c.number.desc())
    older = models.c.number < newest.offset(options["keep"] - 1).limit(1).scalar_subquery()
    return list(connection.scalars(sa.select(models.c.id).where(*named, older, models.c.status.not_in(UNFINISHED))))
