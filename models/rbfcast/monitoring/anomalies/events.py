"""Grouping the readings whose scores reach a threshold into events."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats

USUAL_FALSE_ALARMS = 1.0
_RATE_READINGS = 10_000  # in which false alarms are counted
_PAUSES = (100, 50, 25, 10, 5, 2, 1)  # to choose from
_LEAST_PAUSES = 15  # that the training series must hold


def threshold_for(false_alarms: float | None) -> float:
    """Return the score that normal readings reach `false_alarms` times in 10,000."""
    return float(np.log10(_RATE_READINGS / (false_alarms or USUAL_FALSE_ALARMS)))


def pause_for(rows: int) -> int:
    """Return how far apart two alarms are still one event, after a training series of this length."""
    return next((pause for pause in _PAUSES if rows >= _LEAST_PAUSES * pause), 1)


@dataclass(frozen=True, order=True)
class Event:
    """An anomaly: its first and last position, and its highest score."""

    start: int
    end: int  # included
    score: float


def events_in(scores: Floats, start: int, threshold: float, pause: int) -> list[Event]:
    """Return the events in scores that begin at position `start`. Alarms at most `pause` apart are one event."""
    alarms = np.flatnonzero(scores >= threshold)
    groups = np.split(alarms, np.flatnonzero(np.diff(alarms) > pause) + 1)
    return [
        Event(start + int(group[0]), start + int(group[-1]), float(scores[group].max()))
        for group in groups
        if len(group)
    ]


def joined(events: Iterable[Event], pause: int) -> list[Event]:
    """Return the events in order, with those that are at most `pause` apart merged."""
    merged: list[Event] = []
    for event in sorted(events):
        if merged and event.start - merged[-1].end <= pause:
            merged[-1] = Event(merged[-1].start, max(merged[-1].end, event.end), max(merged[-1].score, event.score))
        else:
            merged.append(event)
    return merged
