"""Finding all that the calendar does to a series."""

from rbfcast.core.series import Series
from rbfcast.preprocessing.calendar.adjustment import Adjustment
from rbfcast.preprocessing.calendar.counter import ResettingCounter
from rbfcast.preprocessing.calendar.effect_removal import EffectRemoval
from rbfcast.preprocessing.calendar.local_clock import LocalClock


def find_adjustments(
    series: Series, earlier: tuple[Adjustment, ...] | None = None
) -> tuple[tuple[Adjustment, ...], Series]:
    """Return the adjustments that a series calls for, in the order in which they apply, and what they make of it.

    Given those of a somewhat shorter beginning of the series, `earlier`, only the clock is tested again.
    """
    adjustments: list[Adjustment] = []
    # The clock comes last, as it moves the positions by which the others tell the date.
    for kind in (ResettingCounter, EffectRemoval, LocalClock):
        if earlier is None or kind is LocalClock:
            adjustment: Adjustment | None = kind.of(series)
        else:
            adjustment = next((known for known in earlier if isinstance(known, kind)), None)
        if adjustment:
            adjustments.append(adjustment)
            series = adjustment.adjust_series(series)
    return tuple(adjustments), series
