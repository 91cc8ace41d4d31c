"""When a stale model may be renewed by itself."""

_SOON, _LEAST_WAIT = 4, 160  # A model that is renewed within so many times its wait, or these readings, was no cure.


def next_wait(wait: int, readings: int) -> int:
    """The readings that a successor needs before it is renewed in turn, where its model needed `wait` and had these.

    On a feed that no fit can follow this doubles each time, so refits grow ever rarer.
    """
    return 2 * readings if readings < _SOON * max(wait, _LEAST_WAIT) else 0
