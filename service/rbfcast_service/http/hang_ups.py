"""Stopping the work on a read whose caller has hung up. A write goes on, as it is whole or not at all in any case."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rbfcast_service.http.problems import problem

_UNWATCHED_SECONDS = 0.1  # Most reads end sooner, and watching would cost as much as one of those.


class StopAbandonedReads:
    """Middleware that cancels a GET, a HEAD or a forecast when its connection closes before the answer begins."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._unwatched = _Unwatched()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_no_body = scope.get("method") in ("GET", "HEAD")
        if not (has_no_body or scope.get("path") == "/predict"):
            return await self._app(scope, receive, send)
        task = asyncio.current_task()
        assert task is not None
        read = _Read(task, receive, send, self._unwatched)
        try:
            if has_no_body:
                self._unwatched.add(read)
            await self._app(scope, read.receive, read.send)
        except asyncio.CancelledError:
            if not read.is_abandoned or task.uncancel():  # The server may have cancelled it too.
                raise
            await problem(400, "bad_request", "the connection closed before the answer")(scope, receive, send)
        finally:
            read.stop_watching()


class _Unwatched:
    """The reads that are yet to be watched. They share one timer, since one each would slow a warm forecast."""

    def __init__(self) -> None:
        self.reads: set[_Read] = set()
        self._has_timer = False

    def add(self, read: "_Read") -> None:
        self.reads.add(read)
        if not self._has_timer:
            self._has_timer = True
            asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, self._watch_all)

    def _watch_all(self) -> None:
        self._has_timer = False
        while self.reads:
            self.reads.pop().watch()


class _Read:
    """A read, which is watched from the end of its request to the start of its answer. A hang-up cancels its task."""

    def __init__(self, task: asyncio.Task[object], receive: Receive, send: Send, unwatched: _Unwatched) -> None:
        self.is_abandoned = False
        self._task = task
        self._receive = receive
        self._send = send
        self._unwatched = unwatched
        self._watcher: asyncio.Task[None] | None = None

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            self._unwatched.add(self)
        return message

    async def send(self, message: Message) -> None:
        self.stop_watching()
        await self._send(message)

    def watch(self) -> None:
        if self._watcher is None:
            self._watcher = asyncio.create_task(self._cancel_at_hang_up())

    def stop_watching(self) -> None:
        self._unwatched.reads.discard(self)
        if self._watcher is not None:
            self._watcher.cancel()

    async def _cancel_at_hang_up(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.is_abandoned = True
        self._task.cancel()
