"""Ids of a long table that differ only in upper and lower case."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from rbfcast.core.arrays import Integers
from rbfcast.core.errors import counted, quoted
from rbfcast.core.keys import caseless, split_id
from rbfcast.core.notices import Notice
from rbfcast.reading.times.stamps import Stamps

_STRAY = 0.25  # of the rows of the usual spelling; one with more may well be a series of its own


def join_stray_spellings(
    ids: list[str], codes: Integers, stamps: Stamps | None
) -> tuple[list[str], Integers, list[Notice]]:
    """Return the ids, and the index of each row's id, with each stray spelling read as the usual one.

    A stray has few rows, all at times that the usual spelling lacks.
    """
    if stamps is None or not (groups := _same_but_for_case(ids)):
        return ids, codes, []
    order = np.argsort(codes, kind="stable")
    times = np.split(stamps.instants[order], np.searchsorted(codes[order], range(len(ids))))[1:]
    usual_of = {}
    for group in groups:
        usual, *others = sorted(group, key=lambda number: -len(times[number]))
        taken = set(times[usual].tolist())
        for other in others:
            if len(times[other]) <= _STRAY * len(times[usual]) and taken.isdisjoint(times[other].tolist()):
                usual_of[other] = usual
                taken.update(times[other].tolist())
    if not usual_of:
        return ids, codes, []
    stray, usual = next(iter(usual_of.items()))
    message = (
        f"Joined {counted(len(usual_of), 'id')} to one that differs only in case and lacks those times, such as "
        f"{quoted(ids[stray])} to {quoted(ids[usual])}."
    )
    kept = [number for number in range(len(ids)) if number not in usual_of]
    places = np.searchsorted(kept, [usual_of.get(number, number) for number in range(len(ids))])
    return [ids[number] for number in kept], np.append(places, -1)[codes], [Notice("ids_joined", message)]


def similar_ids_notice(ids: list[str], id_columns: int) -> list[Notice]:
    """Return a notice if two values of an id column differ only in case."""
    columns: Iterable[Iterable[str]] = zip(*map(split_id, ids), strict=True) if id_columns > 1 else [ids]
    for column in columns:
        values = list(dict.fromkeys(column))
        if groups := _same_but_for_case(values):
            first, second = (quoted(values[number]) for number in groups[0][:2])
            message = f"Kept {first} and {second} apart, which differ only in case; if they are one, spell them alike."
            return [Notice("similar_ids", message)]
    return []


def _same_but_for_case(texts: list[str]) -> list[list[int]]:
    """Return the positions of each set of two or more texts that differ only in case."""
    groups = defaultdict[str, list[int]](list)
    for number, text in enumerate(texts):
        groups[caseless(text)].append(number)
    return [group for group in groups.values() if len(group) > 1]
