"""Posting events to the operator's receiver, signed as Standard Webhooks, until each is accepted."""

import asyncio
import base64
import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httpx
import sqlalchemy as sa
from pydantic_core import to_json
from standardwebhooks.webhooks import Webhook

from rbfcast_service import __version__
from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.db.outbox import Message, Outbox
from rbfcast_service.errors import StartupError
from rbfcast_service.hosts import is_this_machine
from rbfcast_service.settings import Settings

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SUBSCRIBE_SECONDS = 3600
_BATCH = 100
_LEASE_SECONDS = 6
_RENEW_SECONDS = 2
_TIMEOUT_SECONDS = 15  # for one attempt as a whole
_ANSWER_BYTES = 64 * 2**10  # that are read, so that the connection can be used again
_LONGEST_DELAY_SECONDS = 300  # between two attempts of a message
_OUTAGE_FAILURES = 3  # in a row, from which the sender pauses after each
_LONGEST_PAUSE_SECONDS = 5
_QUIET_SECONDS = 60  # between two warnings


class Receiver:
    """The address that events go to. It and the secret are never logged, as a URL may hold a token."""

    def __init__(self, settings: Settings) -> None:
        assert settings.webhook_url is not None
        self._url = _checked_url(settings.webhook_url.get_secret_value())
        self._signer = Webhook(
            _checked_secret(settings.webhook_secret.get_secret_value() if settings.webhook_secret else "")
        )

    def client(self) -> httpx.AsyncClient:
        """Return a client that follows no redirect, and reaches this machine without the environment's proxies."""
        transport = httpx.AsyncHTTPTransport() if is_this_machine(self._url.host) else None
        headers = {"User-Agent": f"rbfcast/{__version__}", "Content-Type": "application/json"}
        return httpx.AsyncClient(transport=transport, headers=headers, follow_redirects=False, timeout=None)

    async def post(self, http: httpx.AsyncClient, message: Message) -> str | None:
        """Send a message once. Return why it was not accepted, or None if it was."""
        body = to_json({"type": message.type, "timestamp": message.data["raised_at"], "data": message.data})
        now = datetime.now(UTC)
        headers = {
            "webhook-id": message.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message.id, now, body.decode()),
        }
        response = None
        try:
            async with (
                asyncio.timeout(_TIMEOUT_SECONDS),
                http.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > _ANSWER_BYTES:
                        break
        except Exception as error:  # Its text may quote the URL, or whatever the receiver sent.
            if response is None:
                return type(error).__name__
        return None if response.is_success else f"status {response.status_code}"


@dataclass
class _Batch:
    """Leased messages, and the attempts that are yet to be recorded."""

    held: set[int]
    delivered: list[int] = field(default_factory=list)
    abandoned: list[int] = field(default_factory=list)
    retries: dict[int, float] = field(default_factory=dict)


class WebhookSender:
    """Delivers the outbox from a thread of its own, so that it takes no fit's slot. Any number may run at once."""

    def __init__(self, receiver: Receiver, engine: sa.Engine) -> None:
        self._receiver = receiver
        self._outbox = Outbox(engine)
        self._stopping = threading.Event()
        self._failures = 0  # in a row
        self._subscribed_at = -math.inf
        self._warned_at = -math.inf

    @contextmanager
    def running(self) -> Iterator[None]:
        """Send webhooks for as long as the block lasts."""
        with suppress(*UNAVAILABLE):  # As on a full disk. The thread tries again.
            self._subscribe()
        thread = threading.Thread(target=lambda: asyncio.run(self._run()), name="webhooks")
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def _subscribe(self) -> None:
        if time.monotonic() - self._subscribed_at > _SUBSCRIBE_SECONDS:
            self._outbox.subscribe()
            self._subscribed_at = time.monotonic()

    async def _run(self) -> None:
        """The loop is this thread's alone, so queries and pauses may block it."""
        async with self._receiver.client() as http:
            pause = 0.0
            while not self._stopping.wait(pause):
                try:
                    pause = await self._deliver_batch(http)
                except UNAVAILABLE:
                    pause = 1
                except Exception:
                    logger.exception("Sending webhooks failed; trying again")
                    pause = _QUIET_SECONDS

    async def _deliver_batch(self, http: httpx.AsyncClient) -> float:
        """Send some messages that are due, and return the seconds to wait before the next."""
        self._subscribe()
        is_down = self._failures >= _OUTAGE_FAILURES
        if not (messages := self._outbox.lease(1 if is_down else _BATCH, _LEASE_SECONDS)):
            return _POLL_SECONDS
        batch = _Batch({message.number for message in messages})
        sending = asyncio.create_task(self._send(http, messages, batch))
        try:
            while not (await asyncio.wait([sending], timeout=_RENEW_SECONDS))[0] and not self._stopping.is_set():
                self._settle(batch, _LEASE_SECONDS)
        finally:
            sending.cancel()
            with suppress(asyncio.CancelledError):
                await sending
        self._settle(batch, 0)
        if self._failures < _OUTAGE_FAILURES:
            return 0
        return _backoff(self._failures - _OUTAGE_FAILURES, _POLL_SECONDS, _LONGEST_PAUSE_SECONDS)

    async def _send(self, http: httpx.AsyncClient, messages: list[Message], batch: _Batch) -> None:
        """Post messages in turn, until the receiver seems to be down."""
        for message in messages:
            failure = await self._receiver.post(http, message)
            batch.held.remove(message.number)
            if failure is None:
                self._failures = 0
                batch.delivered.append(message.number)
                continue
            self._failures += 1
            if message.is_last_attempt:
                batch.abandoned.append(message.number)
                about = f"{message.type} of model {message.data['model']}"
                logger.error("Gave up on webhook %s, %s (%s)", message.id, about, failure)
            else:
                batch.retries[message.number] = _backoff(message.attempts, 1, _LONGEST_DELAY_SECONDS)
                self._warn(message, failure)
            if self._failures >= _OUTAGE_FAILURES:
                return

    def _settle(self, batch: _Batch, lease_seconds: float) -> None:
        self._outbox.settle(batch.delivered, batch.abandoned, batch.retries, batch.held, lease_seconds)
        batch.delivered.clear()
        batch.abandoned.clear()
        batch.retries.clear()

    def _warn(self, message: Message, failure: str) -> None:
        if time.monotonic() - self._warned_at > _QUIET_SECONDS:
            self._warned_at = time.monotonic()
            logger.warning("Webhook %s was not accepted (%s); it will be sent again", message.id, failure)


def _backoff(failures: int, first: float, longest: float) -> float:
    """Return a delay that doubles with each failure, up to the longest."""
    return min(first * 2.0 ** min(failures, 32), longest)


def _checked_url(text: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    raise StartupError("RBFCAST_WEBHOOK_URL should look like https://host/path")


def _checked_secret(text: str) -> bytes:
    """Return the secret's bytes. The library would pass over what is not base64, and sign with the rest."""
    encoded = text.strip().removeprefix("whsec_").rstrip("=")
    with suppress(ValueError):
        if secret := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return secret
    raise StartupError(
        'RBFCAST_WEBHOOK_URL needs a RBFCAST_WEBHOOK_SECRET in base64, such as "whsec_$(openssl rand -base64 32)"'
    )
