"""How a child process, which has no database, gets what is stored: it asks its parent, and waits."""

from multiprocessing.connection import Connection
from typing import Any

from rbfcast_service.errors import ServiceError
from rbfcast_service.schemas.feed import Question

_parents: list[Connection] = []


class UnansweredError(ServiceError):
    """The parent could not answer, and knows why."""


def ask_through(parent: Connection) -> None:
    """Let this process ask its parent."""
    _parents[:] = [parent]


def ask(question: Question) -> Any:
    """Return the parent's answer."""
    _parents[0].send(question)
    if isinstance(answer := _parents[0].recv(), UnansweredError):
        raise answer
    return answer
