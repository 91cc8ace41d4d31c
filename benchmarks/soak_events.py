"""The soak's events: a webhook receiver that fails at times, and a reader of the cursor of `/anomalies`."""

import random
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import httpx

from harness import wait_until
from receiver import Receiver

_OUTAGE_EVERY, _OUTAGE_LENGTH = 40, 4  # attempts
_FAILURE_SHARE = 0.15  # of the others


def flaky_receiver(seed: int) -> Receiver:
    """Return a receiver that has outages, the first at once, and between them refuses or drops some messages."""
    chance = random.Random(seed)

    def respond(_message: dict) -> int | None:
        is_down = (len(receiver.attempts) - 1) % _OUTAGE_EVERY < _OUTAGE_LENGTH
        return chance.choice([500, 429, 307, None]) if is_down or chance.random() < _FAILURE_SHARE else 204

    receiver = Receiver(respond)
    return receiver


def follow_cursor(url: Callable[[], httpx.URL], http: httpx.Client, enough: threading.Event) -> list[dict]:
    """Read `/anomalies` in small pages, never from the start again, until one is empty after `enough`."""
    seen, after = [], 0

    def page() -> dict | None:
        with suppress(httpx.TransportError):
            response = http.get(url().join("/anomalies"), params={"after": after, "limit": 3})
            if response.status_code != 503:
                return response.raise_for_status().json()
        return None

    while True:
        is_last = enough.is_set()
        answer = wait_until(page)
        seen += answer["items"]
        after = answer["next"] or after
        if not answer["items"]:
            if is_last:
                return seen
            enough.wait(0.2)


def event_faults(
    receiver: Receiver, listed: list[dict], answered: list[tuple[str, dict]], fits: set[str]
) -> dict[str, int]:
    """Count the events that went astray. `answered` has each anomaly that a writer was told of, by name."""

    def overlaps(name: str, anomaly: dict, event: dict) -> bool:
        return event["name"] == name and event["start"] <= anomaly["end"] and anomaly["start"] <= event["end"]

    def undelivered() -> int:
        messages = [*receiver.accepted.values()]
        ended = {message["data"]["model"] for message in messages if message["type"] == "fit.succeeded"}
        return len(fits - ended) + len({event["id"] for event in listed} - receiver.accepted.keys())

    with suppress(AssertionError):  # Those that never arrive are counted below.
        wait_until(lambda: not undelivered())
    causes = Counter(
        (message["type"], message["data"]["model"], message["data"].get("start"))
        for message in receiver.accepted.values()
        if message["type"] != "model.stale"
    )
    posted = {key for key, message in receiver.accepted.items() if message["type"] == "anomaly.began"}
    unlisted = sum(not any(overlaps(name, anomaly, event) for event in listed) for name, anomaly in answered)
    return {
        "events_undelivered": undelivered(),
        "events_raised_twice": causes.total() - len(causes),
        "webhooks_forged": receiver.forged + sum(message["path"] != "/hook" for message in receiver.attempts),
        "cursor_missed": unlisted + len(posted - {event["id"] for event in listed}),
        "cursor_repeated": len(listed) - len({(event["name"], event["start"]) for event in listed}),
    }
