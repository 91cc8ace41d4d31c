"""Sharing out the joint effect of calendar events among them."""

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.calendar import Calendar
from rbfcast.preprocessing.calendar.effects import CalendarEffects

_USUAL_STEPS = np.arange(-400, 0)  # over which an event's median counts as no effect


def shares_of_events(effects: CalendarEffects, calendar: Calendar, steps: Integers) -> dict[str, Floats]:
    """Return by name the share of each event that falls on some of these steps after the calendar's last value."""
    distinct, places = np.unique(steps, return_inverse=True)
    total, usual = effects.at(calendar, distinct), effects.parts(calendar, _USUAL_STEPS)
    has_effect = np.abs(total) > 1e-9 * abs(effects.scale)
    shares = {}
    for name, sizes in effects.parts(calendar, distinct).items():
        share = np.divide(sizes - np.median(usual[name]), total, out=np.zeros(len(total)), where=has_effect)
        if share.any():
            shares[name] = share[places].reshape(steps.shape)
    return shares
