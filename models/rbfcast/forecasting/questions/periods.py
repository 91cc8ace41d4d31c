"""Which steps of a forecast each total sums: so many at a time, or those of each week, month, quarter or year."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.calendar import DAY, MONDAY, WEEK, month_numbers
from rbfcast.core.cycles import step_in_words
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.core.options.limits import MAX_DRAWN_STEPS
from rbfcast.core.options.questions import CalendarPeriod, Total
from rbfcast.core.series import Series

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_LONGEST = {"week": WEEK, "month": 31 * DAY, "quarter": 92 * DAY, "year": 366 * DAY}


@dataclass(frozen=True, eq=False)
class Periods:
    """The whole periods within a horizon. With no `total`, each step is one."""

    edges: Integers  # each one's first step, counted from 0, and then the step after the last one
    horizon: int
    name: str = "total"  # of one, in a message

    @classmethod
    def of(cls, total: Total | None, history: Series | None, horizon: int, is_default: bool = False) -> "Periods":
        """Return those after a history. A default horizon is moved to the end of one, so that it holds at least one.

        Raises:
            InputError: The horizon holds none, or the history's steps do not make up the calendar's periods.
        """
        if isinstance(total, str):
            name, edges = str(total), _calendar_edges(total, history, horizon)
        else:
            span = total or 1
            name, edges = "total", np.arange(0, max(horizon, span) + 1, span)
        if is_default:
            horizon = int(max(edges[1], edges[edges <= horizon].max(initial=0)))
        if horizon < edges[1]:
            raise InputError(
                f"horizon is {horizon:,}, which holds no whole {name}; give at least {edges[1]:,}", "invalid_option"
            )
        return cls(edges[edges <= horizon], horizon, name)

    @property
    def count(self) -> int:
        """How many there are."""
        return len(self.edges) - 1

    @property
    def steps(self) -> int:
        """How many steps a forecast must have to fill them."""
        return int(self.edges[-1])

    def warnings(self) -> list[Notice]:
        """Return a warning if some steps of the horizon are in none."""
        left_out = {"first": int(self.edges[0]), "last": self.horizon - self.steps}
        ends = " and the ".join(f"{end} {counted(steps, 'step')}" for end, steps in left_out.items() if steps)
        message = f"Left out the {ends} of the horizon, as only whole {self.name}s are summed."
        return [Notice("partial_total", message)] if ends else []


def _calendar_edges(period: CalendarPeriod, history: Series | None, horizon: int) -> Integers:
    """Return the steps, counted from 0, that begin a period: all within the horizon, and at least two."""
    if history is None or (calendar := history.calendar) is None:
        raise InputError(f"total is {period!r}, and the series has no dates; give a number of steps", "invalid_option")
    if period == "week" and calendar.shortest_step == WEEK:  # Its weeks are its own, whichever day they begin on.
        return np.arange(horizon + 1)
    uneven = InputError(
        f"total is {period!r}, and a step of the series ({step_in_words(calendar.frequency)}) can lie in two "
        f"{period}s; give a number of steps",
        "invalid_option",
    )
    if calendar.shortest_step > _LONGEST[period]:
        raise uneven
    reach = min(horizon + 2 * _LONGEST[period] // calendar.shortest_step + 2, MAX_DRAWN_STEPS + 1)
    first_days, days_after = calendar.day_spans(history.trailing + np.arange(reach + 1), calendar.ends_weeks)
    numbers = _period_numbers(period, first_days)  # from the history's last step on
    if (numbers != _period_numbers(period, days_after - 1)).any():
        raise uneven
    edges = np.flatnonzero(np.diff(numbers))
    if len(edges) < 2:
        raise InputError(
            f"the first whole {period} ends over {MAX_DRAWN_STEPS:,} steps ahead, which is the limit with total; ask "
            "for a shorter total, or fit with a longer frequency",
            "forecast_too_large",
        )
    return edges


def _period_numbers(period: CalendarPeriod, days: Integers) -> Integers:
    """Return the number of the period in which each day lies, for days since 1970. Weeks begin on Monday."""
    if period == "week":
        return (days * DAY - MONDAY) // WEEK
    return month_numbers(days * DAY) // _MONTHS[period]
