"""Answering a child process's questions about what is stored."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from rbfcast_service.db.blobs import read_blob
from rbfcast_service.db.database import in_chunks
from rbfcast_service.db.tables import feeds, pages
from rbfcast_service.errors import ModelNotFoundError
from rbfcast_service.schemas.feed import AlarmedPagesWanted, BlobWanted, PagesWanted, Question

_OF_MODEL = pages.c.model_id == sa.bindparam("id"), pages.c.inherited == sa.bindparam("inherited")
_SPAN = sa.select(pages.c.item, pages.c.number, pages.c.data).where(
    *_OF_MODEL,
    pages.c.item.in_(sa.bindparam("items", expanding=True)),
    pages.c.number >= sa.bindparam("first"),
    pages.c.number < sa.bindparam("end"),
)
_ALARMED = sa.select(pages.c.number, pages.c.data).where(*_OF_MODEL, pages.c.alarmed == sa.true())
_ITEMS = sa.select(pages.c.item).where(*_OF_MODEL).distinct()


@dataclass(frozen=True)
class StoredParts:
    """Reads the parts of one model. Every method blocks."""

    engine: sa.Engine
    model_id: str

    def answer(self, question: Question) -> Any:
        """Return what a question asks for, in the form that its class describes."""
        if isinstance(question, BlobWanted):
            return read_blob(self.engine, self.model_id, question.kind)
        if isinstance(question, PagesWanted):
            return self.pages(question.spans, question.inherited)
        with self.engine.connect() as connection:
            if isinstance(question, AlarmedPagesWanted):
                rows = connection.execute(_ALARMED, {"id": self.model_id, "inherited": False})
                return {number: bytes(data) for number, data in rows}
            return list(connection.scalars(_ITEMS, {"id": self.model_id, "inherited": True}))

    def pages(self, spans: Iterable[tuple[str, int, int]], inherited: bool = False) -> dict[str, dict[int, bytes]]:
        """Return by item the pages in these spans. Those of one span are of one moment."""
        by_span = defaultdict[tuple[int, int], list[str]](list)
        for item, first, end in spans:
            by_span[first, end].append(item)
        found = defaultdict[str, dict[int, bytes]](dict)
        with self.engine.connect() as connection:
            for (first, end), items in by_span.items():
                parameters = {"id": self.model_id, "inherited": inherited, "first": first, "end": end}
                for chunk in in_chunks(items):
                    for item, number, data in connection.execute(_SPAN, parameters | {"items": chunk}).all():
                        found[item][number] = data
        return dict(found)


def answer_about_predecessor(engine: sa.Engine, refit_id: str, question: BlobWanted | PagesWanted) -> Any:
    """Answer a question of a refit's job about the model that it continues.

    If that has been deleted, even while it was being read, it has left its file and all its pages to the refit.
    """
    predecessor = sa.select(feeds.c.predecessor).where(feeds.c.model_id == refit_id).scalar_subquery()
    if_present = sa.select(feeds.c.model_id).where(feeds.c.model_id == predecessor)
    with engine.connect() as connection:
        model_id = connection.scalar(if_present)
    if model_id is not None:
        try:
            answer = StoredParts(engine, model_id).answer(question)
        except ModelNotFoundError:
            answer = None
        with engine.connect() as connection:
            if answer is not None and connection.scalar(if_present) is not None:
                return answer
    if isinstance(question, BlobWanted):
        return read_blob(engine, refit_id, "predecessor")
    return StoredParts(engine, refit_id).answer(replace(question, inherited=True))
