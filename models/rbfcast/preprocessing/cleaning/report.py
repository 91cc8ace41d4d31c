"""Reporting the outliers, level shifts and starting rows that cleaning removed."""

from collections.abc import Sequence

import numpy as np

from rbfcast.core.errors import counted, figure, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.reports.fit import Reading, SetAside
from rbfcast.core.series import Series
from rbfcast.preprocessing.cleaning.level_shifts import find_shifts
from rbfcast.preprocessing.cleaning.outlier_detector import OutlierDetector

_MAX_LISTED = 50  # outliers in a report
_MAX_NAMED = 3  # outliers in a message


def set_aside(sent: Series, cleaned: Series, detectors: Sequence[OutlierDetector | None] = ()) -> SetAside:
    """Return the report of outliers and level shifts, from the same rows as sent and as cleaned."""
    cells = np.argwhere(sent.observed & ~cleaned.observed)
    readings = []
    for row, column in cells[-_MAX_LISTED:].tolist():
        stamps = sent.calendar.timestamps(np.array([row + 1 - len(sent)])) if sent.calendar else None
        readings.append(
            Reading(
                variable=sent.schema.variables[column].name,
                position=sent.start + row,
                timestamp=stamps[0] if stamps else None,
                value=float(sent.values[row, column]),
                expected=float(cleaned.values[row, column]),
            )
        )
    shifts: set[int] = set()
    for detector, values in zip(detectors, cleaned.values.T, strict=False):
        if detector and detector.follows_shifts:
            shifts.update(sent.start + row for row in find_shifts(detector, values))
    return SetAside(start=sent.start, count=len(cells), readings=readings, shifts=sorted(shifts))


def set_aside_notices(aside: SetAside, sent: Series) -> list[Notice]:
    """Return the messages that tell the user what was left out or moved."""
    notices = []
    if sent.start < aside["start"] == sent.changed:
        message = f"Learnt only from position {sent.changed:,} on, where the series changed, as that did better."
        notices.append(Notice("start_set_aside", message))
    elif idle := aside["start"] - sent.start:
        message = f"Did not learn from the first {counted(idle, 'value')}, before the series got going or settled"
        notices.append(Notice("start_set_aside", f"{message}; outliers=keep uses them."))
    if aside["count"]:
        notices.append(
            Notice("set_aside", f"Set aside {describe_outliers(aside)}; outliers=keep believes every value.")
        )
    if aside["shifts"]:
        places = " and ".join(f"{position:,}" for position in aside["shifts"])
        message = f"The level jumped at position {places} and stayed, so earlier values were moved to the new level"
        notices.append(Notice("level_shift", f"{message}; outliers=keep leaves them."))
    return notices


def describe_outliers(aside: SetAside) -> str:
    """Return the outliers in words, newest first."""
    count = aside["count"]
    parts = []
    for reading in aside["readings"][: -_MAX_NAMED - 1 : -1]:
        variable = f" in {quoted(reading['variable'])}" if reading["variable"] else ""
        place = reading["timestamp"] or f"position {reading['position']:,}"
        parts.append(
            f"{figure(reading['value'], 6)}{variable} at {place} (about {figure(reading['expected'])} expected)"
        )
    more = f" and {count - _MAX_NAMED:,} more" if count > _MAX_NAMED else ""
    return f"{counted(count, 'reading')} that the series' own course cannot explain: {', '.join(parts)}{more}"
