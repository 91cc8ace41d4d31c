"""The API's pool of compute processes.

Light work has a semaphore of its own, and heavy work is admitted against a budget of memory. Light work that turns out
to be slow gives up its place, so that it holds up no other.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar, TypeVarTuple

from rbfcast.core.errors import InputError, RbfcastError
from rbfcast_service import capacity
from rbfcast_service.compute.launcher import QUIET_SECONDS, ProcessLauncher
from rbfcast_service.compute.memory_semaphore import MemorySemaphore
from rbfcast_service.compute.process import ComputeProcess, MemoryLimitError, ProcessLostError
from rbfcast_service.compute.questions import UnansweredError
from rbfcast_service.errors import BusyError, ServiceError
from rbfcast_service.schemas.feed import BlobWanted, Question
from rbfcast_service.settings import MEGABYTE

LIGHT = 0  # the estimate for work of some milliseconds
QUEUE_TIMEOUT_SECONDS = 60  # the longest that a request waits to be admitted

_MIN_MEMORY_LIMIT = 96 * MEGABYTE
_MAX_PLACES = 4
_MAX_GROWTH = 96 * MEGABYTE  # Python seldom gives memory back, so a process that has grown by more is replaced.
_MAX_IDLE_GROWTH = 16 * MEGABYTE
_IDLE_SECONDS = 5
_LIGHT_SECONDS = 0.2  # after which light work gives up its place
_MAX_SLOW_LIGHT = 3  # calls that may have done so
_COPIES_OF_A_BLOB = 5  # that a process holds while it opens one, beside its limit

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Lease:
    """The use of one compute process, within a limit on its memory."""

    _process: ComputeProcess
    _memory_limit: int
    _threads: ThreadPoolExecutor

    async def call(self, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Run a function in the process, and return its result."""
        result: Result = await self._exchange(self._memory_limit, (function, arguments))
        return result

    async def call_answering(
        self,
        answer: Callable[[Question], Awaitable[Any]],
        function: Callable[[*Arguments], Result],
        *arguments: *Arguments,
    ) -> Result:
        """Do `call` for a function that may ask questions."""
        memory_limit = self._memory_limit
        reply = await self._exchange(memory_limit, (function, arguments))
        while isinstance(reply, Question):
            try:
                found = await answer(reply)
            except Exception:
                with suppress(UnansweredError):  # It ends the function, so that the process can be used again.
                    await self._exchange(memory_limit, UnansweredError())
                raise
            if isinstance(reply, BlobWanted):
                memory_limit += _COPIES_OF_A_BLOB * len(found)
            reply = await self._exchange(memory_limit, found)
        result: Result = reply
        return result

    async def _exchange(self, memory_limit: int, message: Any) -> Any:
        return await asyncio.wrap_future(self._threads.submit(self._process.exchange, memory_limit, message))


class ComputePool:
    """Runs requests' work in compute processes, which it starts and reuses. For use on one event loop."""

    def __init__(self, launcher: ProcessLauncher, budget: int) -> None:
        places = min(capacity.cores(), _MAX_PLACES)
        self._launcher = launcher
        self._budget = budget
        self._light = MemorySemaphore(places, (places + _MAX_SLOW_LIGHT) * _MIN_MEMORY_LIMIT, QUEUE_TIMEOUT_SECONDS)
        self._heavy = MemorySemaphore(places, budget, QUEUE_TIMEOUT_SECONDS)
        self._threads = ThreadPoolExecutor(4 * places + 2 * _MAX_SLOW_LIGHT, "compute")
        self._idle: dict[ComputeProcess, asyncio.TimerHandle] = {}

    async def call(self, estimate: int, function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
        """Run one function that is thought to take `estimate` bytes, as `perform` does."""
        return await self.perform(estimate, lambda lease: lease.call(function, *arguments))

    async def perform(self, estimate: int, work: Callable[[Lease], Awaitable[Result]]) -> Result:
        """Do work that may be repeated, and is thought to take `estimate` bytes.

        A wrong estimate costs only time: work that outgrows it is stopped, and done again with the whole budget.
        """
        semaphore = self._light if estimate == LIGHT else self._heavy
        memory_limit = min(_MIN_MEMORY_LIMIT + estimate, self._budget)
        was_lost = False
        while True:
            place_seconds = _LIGHT_SECONDS if semaphore is self._light else None
            try:
                async with semaphore.turn(memory_limit, place_seconds), self._borrow_process() as process:
                    return await work(Lease(process, memory_limit, self._threads))
            except MemoryLimitError:
                if memory_limit == self._budget:
                    raise InputError(
                        f"this request needs over {self._budget / MEGABYTE:,.0f} MiB of memory; send or ask for less, "
                        "or raise RBFCAST_COMPUTE_BYTES",
                        "request_too_costly",
                    ) from None
                semaphore = self._heavy
                memory_limit = self._budget
            except ProcessLostError:
                if was_lost:
                    raise BusyError("the process for this request died, perhaps for want of memory") from None
                was_lost = True
                self._end_idle()  # What killed it may have killed them.

    @asynccontextmanager
    async def _borrow_process(self) -> AsyncIterator[ComputeProcess]:
        process = await self._take()
        is_reusable = False
        try:
            yield process
            is_reusable = True
        except (RbfcastError, ServiceError):
            is_reusable = True
            raise
        finally:
            if is_reusable and process.waste <= _MAX_GROWTH:
                self._idle[process] = asyncio.get_running_loop().call_later(
                    _IDLE_SECONDS, self._retire_if_spare, process
                )
            else:
                process.interrupt()
                # Awaited, so that the next work begins with this one's memory free.
                await asyncio.shield(asyncio.wrap_future(self._threads.submit(process.end)))

    async def _take(self) -> ComputeProcess:
        if not self._idle:
            starting = self._threads.submit(ComputeProcess, self._launcher)
            try:
                return await asyncio.wrap_future(starting)
            except asyncio.CancelledError:
                starting.add_done_callback(self._end_unwanted)
                raise
        process, timer = self._idle.popitem()  # The last one used, which is likeliest to hold the model.
        timer.cancel()
        return process

    def _end_unwanted(self, starting: Future[ComputeProcess]) -> None:
        if not starting.cancelled() and starting.exception() is None:
            starting.result().end()

    def _retire_if_spare(self, process: ComputeProcess) -> None:
        """End a process that has been idle for a while.

        The last one stays, to spare the next request a start, unless it is large and a new one would be ready soon.
        If a new one would, it also ends after a quiet spell, so that the fork server can be stopped.
        """
        is_soon_replaced = self._launcher.forks and process.held < _MAX_IDLE_GROWTH
        if len(self._idle) > 1 or (is_soon_replaced and process.waste > _MAX_IDLE_GROWTH):
            self._retire(process)
        elif is_soon_replaced:
            self._idle[process] = asyncio.get_running_loop().call_later(QUIET_SECONDS, self._retire, process)

    def _retire(self, process: ComputeProcess) -> None:
        del self._idle[process]
        self._threads.submit(process.end)

    def _end_idle(self) -> None:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            self._threads.submit(process.end)
