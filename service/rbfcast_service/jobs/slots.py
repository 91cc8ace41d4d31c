"""A worker's slots. DBOS gives every worker as many jobs as the largest has slots, so some must wait or move on."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Slots:
    """Limits how many jobs a worker runs at once. The others wait, oldest first."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._changed = threading.Condition()
        self._running: list[str] = []
        self._waiting: list[str] = []
        self._closed = False

    @contextmanager
    def acquire(self, model_id: str) -> Iterator[bool]:
        """Hold a slot for the block, after waiting for one. Yield False if the job was dismissed meanwhile."""

        def is_next() -> bool:
            return not self._closed and self._waiting[:1] == [model_id] and len(self._running) < self._size

        with self._changed:
            self._waiting.append(model_id)
            self._changed.wait_for(lambda: self._closed or model_id not in self._waiting or is_next())
            if granted := is_next():
                self._running.append(self._waiting.pop(0))
                self._changed.notify_all()
        try:
            yield granted
        finally:
            if granted:
                with self._changed:
                    self._running.remove(model_id)
                    self._changed.notify_all()

    def jobs(self) -> set[str]:
        """Return the ids of the running and the waiting jobs."""
        with self._changed:
            return {*self._running, *self._waiting}

    def has_room(self) -> bool:
        """Return whether a further job would start at once."""
        with self._changed:
            return not self._closed and len(self._running) + len(self._waiting) < self._size

    def dismiss(self, count: int) -> list[str]:
        """Turn away up to this many waiting jobs, and return their ids."""
        with self._changed:
            dismissed, self._waiting = self._waiting[:count], self._waiting[count:]
            self._changed.notify_all()
        return dismissed

    def close(self) -> None:
        """Start no more jobs, and wait for the running ones to leave."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running)
