"""A weighted semaphore over a number of places and an amount of memory, first come first served."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rbfcast_service.errors import BusyError


class MemorySemaphore:
    """Admits work while a place and enough memory are free. For use on one event loop."""

    def __init__(self, places: int, capacity: int, patience: float) -> None:
        self._places = places
        self._free = capacity
        self._timeout = patience  # in seconds
        self._first_in_line = (
            asyncio.Lock()
        )  # Only the first in line looks for room, so small work cannot starve large.
        self._released = asyncio.Event()

    @asynccontextmanager
    async def turn(self, size: int, place_seconds: float | None = None) -> AsyncIterator[None]:
        """Hold `size` bytes for the block, and a place for as long or for `place_seconds`, if that is shorter.

        Raise `BusyError` if the wait for them times out.
        """
        try:
            async with asyncio.timeout(self._timeout), self._first_in_line:
                while not self._places or size > self._free:
                    self._released.clear()
                    await self._released.wait()
        except TimeoutError:
            raise BusyError(f"this request found no turn within {self._timeout:g} s; try again later") from None
        self._places -= 1
        self._free -= size
        has_place = True

        def give_up_place() -> None:
            nonlocal has_place
            if has_place:
                has_place = False
                self._places += 1
            self._released.set()

        timer = None if place_seconds is None else asyncio.get_running_loop().call_later(place_seconds, give_up_place)
        try:
            yield
        finally:
            if timer is not None:
                timer.cancel()
            self._free += size
            give_up_place()
