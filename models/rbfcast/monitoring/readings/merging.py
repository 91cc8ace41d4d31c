"""Writing a batch of readings over the values that a series has stored."""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats, Integers, distinct
from rbfcast.core.errors import InputError, counted
from rbfcast.core.notices import Notice
from rbfcast.monitoring.readings.batch import ReadingBatch

_RESTART = 1  # the last position at which numbers begin again: a recording may count from 0 or from 1
_REMEMBERED_STEPS = 10_000  # for which the two values of a mean are kept, so that a retry of either changes nothing


@dataclass(frozen=True, eq=False)
class Merged:
    """What a batch did to the stored values."""

    changed: Integers  # the positions that have a new value
    corrected: int  # how many stored values were replaced
    notices: tuple[Notice, ...]  # the batch's own, and these
    averaged: Floats | None  # a row for each recent mean in a repeated hour: its position, its column and two values


def merge(stored: Floats, start: int, points: int, batch: ReadingBatch, averaged: Floats | None) -> Merged:
    """Write the batch into `stored`, which has the rows from position `start` on of a series of `points` steps.

    A value replaces the stored one, except that two for a time in autumn's repeated hour are averaged, as in a file.
    `averaged` is that of the last merge.
    """
    known_means = [] if averaged is None else [row for row in averaged.tolist() if row[0] > points - _REMEMBERED_STEPS]
    values, new_means = _with_means(stored, start, batch, known_means)
    is_held = batch.positions >= start
    positions = batch.positions[is_held]
    before = stored[positions - start]
    for column, sent in enumerate(values[is_held].T):
        is_real = ~np.isnan(sent)
        stored[positions[is_real] - start, column] = sent[is_real]
    after = stored[positions - start]
    is_changed = (before != after) & ~np.isnan(after)

    is_replaced = is_changed & ~np.isnan(before)
    is_replaced[positions >= points] = False  # a planned input was no reading
    for mean_position, mean_column, _, _ in new_means:
        is_replaced[positions == mean_position, int(mean_column)] = False
    first_rows = np.unique(positions, return_index=True)[1]
    corrected = int(is_replaced[first_rows].sum())
    _refuse_restart(batch, points, int(is_replaced[first_rows].any(axis=1).sum()))

    notices = list(batch.notices)
    if corrected:
        row, column = np.argwhere(is_replaced)[0]
        example = f"at position {positions[row]:,}, {before[row, column]:.12g} is now {after[row, column]:.12g}"
        notices.append(Notice("values_corrected", f"Replaced {counted(corrected, 'stored value')}; {example}."))
    if new_means:
        message = (
            f"Averaged {counted(len(new_means), 'value')} with the first for the same time, as that hour comes twice "
            "where summer time ends. To correct one instead, take it back and send it again."
        )
        notices.append(Notice("repeats_averaged", message))
    means = np.array([*known_means, *new_means]) if known_means or new_means else None
    return Merged(distinct(positions[is_changed.any(axis=1)]), corrected, tuple(notices), means)


def _with_means(
    stored: Floats, start: int, batch: ReadingBatch, known_means: list[list[float]]
) -> tuple[Floats, list[list[float]]]:
    """The batch's values, with the mean for each time that has come twice; and the means that are new."""
    values = batch.values.copy()
    new_means = list[list[float]]()
    for position, column, first, second in known_means:
        sent = values[:, int(column)]
        sent[(batch.positions == position) & ((sent == first) | (sent == second))] = np.nan
    if batch.in_repeated_hour is None:
        return values, new_means
    is_mean = {(position, column) for position, column, _, _ in known_means}
    for position in distinct(batch.positions[batch.in_repeated_hour]).tolist():
        rows = batch.positions == position
        for column in range(values.shape[1]):
            pair = values[rows, column]
            pair = distinct(pair[~np.isnan(pair)])
            if len(pair) == 1 and position >= start and (position, column) not in is_mean:
                pair = distinct(np.append(pair, stored[position - start, column]))
            if len(pair) == 2 and not np.isnan(pair).any():
                values[rows, column] = pair.mean()
                new_means.append([position, column, *pair.tolist()])
    return values, new_means


def _refuse_restart(batch: ReadingBatch, points: int, replaced_rows: int) -> None:
    """Refuse time numbers that begin again, as a new recording's do, and would overwrite the start of the series."""
    overlap = int((batch.positions < points).sum())
    if batch.numbering and 2 * replaced_rows > overlap and batch.positions.min() <= _RESTART:
        raise InputError(
            f"the times begin again at {batch.numbering.text(int(batch.positions.min()))}, with other values; number "
            f"them on from {batch.numbering.text(points)}, or send the values alone",
            "repeated_times",
        )
