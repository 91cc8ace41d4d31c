"""Steps and cycles in words."""

from rbfcast.core.errors import counted

_YEAR = 365.25
_SECOND = 1 / 86_400
_STEPS = {  # by pandas alias: the name, and the mean length in days if that is known
    "us": ("microsecond", _SECOND / 1e6),
    "ms": ("millisecond", _SECOND / 1e3),
    "s": ("second", _SECOND),
    "min": ("minute", 60 * _SECOND),
    "h": ("hour", 1 / 24),
    "D": ("day", 1),
    "B": ("business day", 7 / 5),
    "C": ("open day", 0),
    "W": ("week", 7),
    "SMS": ("half month", _YEAR / 24),
    "SME": ("half month", _YEAR / 24),
    "MS": ("month", _YEAR / 12),
    "ME": ("month end", _YEAR / 12),
    "QS": ("quarter", _YEAR / 4),
    "QE": ("quarter end", _YEAR / 4),
    "YS": ("year", _YEAR),
    "YE": ("year end", _YEAR),
}
_STEPS |= {
    f"B{alias}": (f"business {_STEPS[alias][0]}", _STEPS[alias][1]) for alias in ("MS", "QS", "YS", "ME", "QE", "YE")
}
_CYCLES = {  # the length in days, and the adjective
    "hour": (1 / 24, "hourly"),
    "day": (1, "daily"),
    "week": (7, "weekly"),
    "month": (_YEAR / 12, "monthly"),
    "quarter": (_YEAR / 4, "quarterly"),
    "year": (_YEAR, "yearly"),
}
_ALIKE = 0.01  # the relative difference within which a period is a cycle of the calendar


def step_in_words(frequency: str) -> str:
    """Return a pandas alias in words, such as `15 minutes`."""
    count, (name, _) = _parsed(frequency)
    return counted(count, name) if frequency[0].isdigit() else name


def steps_in_words(steps: int, frequency: str | None) -> str:
    """Return a number of steps in the calendar's unit, such as `6 months`, or else as steps."""
    if frequency is None or frequency[0].isdigit():
        return counted(steps, "step")
    return counted(steps, _STEPS[frequency][0].removesuffix(" end"))


def period_in_words(period: float, frequency: str | None) -> str:
    """Return what follows "every": `year`, `4 weeks` or `11.1 steps`."""
    if cycle := _cycle(period, frequency):
        return cycle
    unit = steps_in_words(2, frequency).removeprefix("2 ")
    return f"{round(period, 1 if period < 100 else 0):,g} {unit}"


def season_name(period: float, frequency: str | None) -> str:
    """Return `weekly season`, `yearly season` and the like, or else `season of 11 steps`."""
    if cycle := _cycle(period, frequency):
        return f"{_CYCLES[cycle][1]} season"
    return f"season of {period_in_words(period, frequency)}"


def _cycle(period: float, frequency: str | None) -> str | None:
    if frequency is None:
        return None
    count, (_, days) = _parsed(frequency)
    return next(
        (name for name, (length, _) in _CYCLES.items() if abs(period * count * days / length - 1) < _ALIKE), None
    )


def _parsed(frequency: str) -> tuple[int, tuple[str, float]]:
    alias = frequency.lstrip("0123456789")
    return int(frequency.removesuffix(alias) or 1), _STEPS[alias]
