"""Stopping the work on a read whose caller has hung up. A write goes on, as it is whole or not at all in any case."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rbfcast_service.http.problems import problem

_UNWATCHED_SECONDS = 0.1  # Most reads end sooner, and watching would cost as much as one of those.


class StopAbandonedReads:
    """Middleware that cancels a GET, a HEAD or a forecast when its connection closes before the answer begins."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_no_body = scope.get("method") in ("GET", "HEAD")
        if not (has_no_body or scope.get("path") == "/predict"):
            return await self._app(scope, receive, send)
        watch = _Watch(receive, send)
        try:
            async with watch.deadline:
                if has_no_body:
                    watch.begin()
                await self._app(scope, watch.receive, watch.send)
        except TimeoutError:
            if not watch.deadline.expired():
                raise
            await problem(400, "bad_request", "the connection closed before the answer")(scope, receive, send)
        finally:
            watch.end()


class _Watch:
    """Watches a connection from the end of its request to the start of the answer. A hang-up ends the `deadline`."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self.deadline = asyncio.timeout(None)
        self._receive = receive
        self._send = send
        self._pending: asyncio.TimerHandle | asyncio.Task[None] | None = None

    async def receive(self) -> Message:
        message = await self._receive()
        if message["type"] == "http.request" and not message.get("more_body"):
            self.begin()
        return message

    async def send(self, message: Message) -> None:
        self.end()
        await self._send(message)

    def begin(self) -> None:
        if self._pending is None:
            self._pending = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, self._listen)

    def end(self) -> None:
        if self._pending is not None:
            self._pending.cancel()

    def _listen(self) -> None:
        self._pending = asyncio.create_task(self._expire_at_hang_up())

    async def _expire_at_hang_up(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.deadline.reschedule(0)
