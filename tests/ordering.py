"""The order of the tests under `pytest -n`: long ones first, so that no worker is left alone with one at the end."""


def long_first(items, workers):
    """Work stealing starts by cutting the list into equal runs, so each run begins with a share of the long tests."""
    hands = [[] for _ in range(workers)]
    for item in sorted(filter(_seconds, items), key=_seconds, reverse=True):
        min(hands, key=lambda hand: sum(map(_seconds, hand))).append(item)
    rest, ordered = [item for item in items if not _seconds(item)], []
    for number, hand in enumerate(hands):
        room = max((len(items) - len(ordered)) // (workers - number) - len(hand), 0)
        ordered, rest = ordered + hand + rest[:room], rest[room:]
    return ordered + rest


def _seconds(item):
    mark = item.get_closest_marker("long")
    return mark.args[0] if mark else 0
