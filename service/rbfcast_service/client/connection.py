"""Requests to a server: where it is, retries, and its refusals as errors."""

import os
from collections.abc import Callable
from typing import Any, Self
from uuid import uuid4

import httpx
import tenacity
from pydantic_core import PydanticSerializationError, to_json

from rbfcast.core.errors import InputError, RbfcastError
from rbfcast.reading.sources import NamedLists, as_tabular
from rbfcast.reading.transport import as_file, lists_to_json, values_to_json
from rbfcast_service.hosts import is_this_machine

Progress = Callable[[float, str], None]

_TRANSIENT = (502, 503, 504)


class ServerError(RbfcastError):
    """The server could not be reached, or refused for a reason other than the input."""

    def __init__(self, message: str, code: str, status: int | None = None) -> None:
        super().__init__(message, code)
        self.status = status


class Connection:
    """What `Client` sends its requests through."""

    def __init__(self, url: str | None = None, key: str | None = None, *, patience: float = 60) -> None:
        url = url or os.environ.get("RBFCAST_SERVER") or "http://127.0.0.1:8000"
        key = key or os.environ.get("RBFCAST_API_KEY")
        try:
            headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
            address = httpx.URL(url if "://" in url else f"http://{url}")
            self._http = httpx.Client(
                base_url=address,
                # Given a transport, httpx uses none of the environment's proxies, which would see the key and the data.
                transport=httpx.HTTPTransport() if is_this_machine(address.host) else None,
                headers=headers,
                timeout=httpx.Timeout(120, connect=10),
            )
        except httpx.InvalidURL as error:
            raise InputError(f"the server's URL is not valid: {error}", "invalid_option") from None
        self._retry_seconds = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._address!r})"

    def close(self) -> None:
        """Close the connections to the server."""
        self._http.close()

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Send a request, again after a passing failure, and raise a refusal as an error.

        Every request may be repeated: those that create anything carry an idempotency key.
        """
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_transient),
            wait=_pause,
            stop=tenacity.stop_before_delay(self._retry_seconds),
            reraise=True,
        )

        def send() -> httpx.Response:
            response = self._http.request(method, path, **arguments)
            gone = method == "DELETE" and response.status_code == 404 and retrying.statistics["attempt_number"] > 1
            return response if gone else response.raise_for_status()

        try:
            return retrying(send)
        except httpx.HTTPStatusError as error:
            raise _refusal(error.response) from None
        except httpx.TransportError as error:
            raise ServerError(f"cannot reach {self._address}: {error or type(error).__name__}", "unreachable") from None

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(username=None, password=None)).rstrip("/")

    def _send_json(self, path: str, body: dict[str, Any], headers: dict[str, str]) -> httpx.Response:
        try:
            content = to_json(body)  # ten times as fast as `json.dumps` on numbers
        except PydanticSerializationError as error:  # as for half of a surrogate pair
            raise InputError(f"the request cannot be written as JSON: {error}") from None
        return self.request("POST", path, content=content, headers=headers | {"Content-Type": "application/json"})

    def submit(
        self, path: str, series: Any, timestamps: Any, fields: dict[str, Any], idempotency_key: str | None
    ) -> httpx.Response:
        """Post data in the form that keeps its types, with its options."""
        headers = {"Idempotency-Key": idempotency_key or uuid4().hex}
        if (table := as_tabular(series, timestamps)) is None:
            return self._send_json(path, values_to_json(series, timestamps) | fields, headers)
        if isinstance(table, NamedLists):
            return self._send_json(path, lists_to_json(table) | fields, headers)
        query = {key: "[]" if value == [] else value for key, value in fields.items()}
        return self.request("POST", path, content=as_file(table), params=query, headers=headers)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in _TRANSIENT
    hopeless = isinstance(error, httpx.UnsupportedProtocol | httpx.LocalProtocolError)
    return isinstance(error, httpx.TransportError) and not hopeless


def _pause(state: tenacity.RetryCallState) -> float:
    """Return the seconds before the next attempt: longer each time, and at least what the server asks for."""
    error = state.outcome and state.outcome.exception()
    asked = error.response.headers.get("Retry-After", "") if isinstance(error, httpx.HTTPStatusError) else ""
    return max(tenacity.wait_exponential(0.25, 5)(state), int(asked) if asked.isdecimal() else 0)


def _refusal(response: httpx.Response) -> RbfcastError:
    if not response.headers.get("Content-Type", "").startswith("application/problem+json"):
        return ServerError(
            f"the server answered {response.status_code} {response.reason_phrase}", "http_error", response.status_code
        )
    problem = response.json()
    if response.status_code == 422:
        return InputError(problem["detail"], problem["code"], problem.get("choices"))
    return ServerError(problem["detail"], problem["code"], response.status_code)
