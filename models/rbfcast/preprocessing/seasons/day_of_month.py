"""Effects of the day of the month, as models of format 2 hold them. New models have `CalendarEffects`."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import DAY, Calendar, month_numbers, month_starts
from rbfcast.preprocessing.seasons.profiles import Cycle


@dataclass(frozen=True, eq=False)
class MonthSeason(Cycle):
    """An effect for each day counted from the month's start, and for each counted from its end."""

    calendar: Calendar
    anchor: int  # the position of the calendar's last value
    effects: Floats  # (from the start and from the end, days)

    def at(self, times: Integers) -> Floats:
        """Return the effect at each of these positions."""
        first, last = _slots(self.calendar, times - self.anchor)
        return np.asarray(self.effects[0, first] + self.effects[1, last])


def _slots(calendar: Calendar, steps: Integers) -> tuple[Integers, Integers]:
    """Return, for each step after the calendar's last, how many open days of its month lie before it, and after."""
    first = int(steps.min(initial=0))
    per_month = int(33 * DAY * 700 // np.ptp(calendar.wall_times(np.array([-700, 0])))) + 1
    days = calendar.wall_times(np.arange(first - per_month, int(steps.max(initial=0)) + per_month)) // DAY
    ranks = np.cumsum(np.diff(days, prepend=days[0]) > 0)
    months = month_numbers(days * DAY)
    at = steps - first + per_month
    opens, closes = (np.searchsorted(days, month_starts(months[at] + more) // DAY) for more in (0, 1))
    return ranks[at] - ranks[opens], ranks[closes - 1] - ranks[at]
