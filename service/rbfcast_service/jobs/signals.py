"""Telling the other parts of a process about a job at once. Other processes learn of it by polling the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Signal:
    """Calls its receivers, in the sender's thread."""

    def __init__(self) -> None:
        self._receivers: list[Callable[[], object]] = []

    @contextmanager
    def connected(self, receiver: Callable[[], object]) -> Iterator[None]:
        """Have `receiver` called for as long as the block lasts. It must not block."""
        self._receivers.append(receiver)
        try:
            yield
        finally:
            self._receivers.remove(receiver)

    def send(self) -> None:
        """Call every receiver."""
        for receiver in self._receivers.copy():
            receiver()
