"""The promoted steps that an export of sales does not show, because nothing sold on them.

Every promotion that such a table shows has a sale, so a slow seller's would seem to multiply its sales many times.
How much sold on those steps tells how many others there were. Orders are taken to come as a Poisson process, whose
rate a promotion multiplies by its lift. Any input that is mostly 0 counts as a promotion, and several count as one.
"""

from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Flags, Floats, Integers
from rbfcast.core.errors import counted, listed
from rbfcast.core.notices import Notice
from rbfcast.reading.picking import Readings

_LOG_LIFTS = np.linspace(-2, 4, 41)
_SPREAD = 0.5  # of the series' log lifts about the table's
_ROUNDS = 10  # of estimating the table's lift from the series', and theirs from it


def with_unseen_promotions(readings: Readings, bounds: Integers, is_added: Flags, columns: Integers) -> Readings:
    """Return the readings with these inputs set on as many of the added rows as likely had them.

    Each series' rows are oldest first. `bounds` has the first row of each and the end.
    """
    assert readings.stamps is not None
    series = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    instants, values = readings.stamps.instants, readings.values.copy()
    # The first row of each step, which may have several transactions.
    rows = np.flatnonzero(np.append(True, (np.diff(instants) != 0) | (np.diff(series) != 0)))
    sales, series, is_added = np.add.reduceat(values[:, 0], rows), series[rows], is_added[rows]
    last_sales = np.zeros(len(bounds) - 1, np.int64)
    np.maximum.at(last_sales, series[sales > 0], rows[sales > 0])
    is_live = (sales >= 0) & (rows <= last_sales[series])  # It may since have been withdrawn.
    is_set = is_live[:, None] & (np.nan_to_num(values[rows[:, None], columns]) != 0)
    is_promotion = is_set.any(axis=0) & (2 * is_set.sum(axis=0) < is_live.sum())
    columns, is_on = columns[is_promotion], is_set[:, is_promotion].any(axis=1)
    if not is_on.any():
        return readings
    unsold = _unsold_counts(series[is_live], sales[is_live], is_on[is_live], len(last_sales))
    is_known = is_on & (sales == 0)
    if 2 * (is_known & ~is_added).sum() >= unsold.sum():  # The table has its own rows for such steps.
        return readings
    free = np.flatnonzero(is_live & is_added & ~is_on)
    chosen = free[_drawn(series[free], unsold - np.bincount(series, is_known, len(unsold)))]
    if not len(chosen):
        return readings
    # Each takes all its values from a real promotion of its series, or a model could tell the two apart.
    real = np.flatnonzero(is_on)
    firsts, ends = (np.searchsorted(series[real], series[chosen], side) for side in ("left", "right"))
    copied = real[np.random.default_rng(0).integers(firsts, ends)]
    values[rows[chosen, None], columns] = values[rows[copied, None], columns]
    variables = [readings.schema.variables[column] for column in columns]
    names = listed(dict.fromkeys(variable.source or variable.name for variable in variables))
    message = (
        f"Took {names} to be set on {counted(len(chosen), 'step')} with no row, judging by the sales where it is set; "
        "rows of 0 for all such steps would settle it."
    )
    return replace(readings, values=values, repairs=(*readings.repairs, Notice("inputs_assumed", message)))


def _unsold_counts(series: Integers, sales: Floats, is_on: Flags, count: int) -> Floats:
    """Return how many promoted steps without sales each of `count` series likely had."""

    def summed(amounts: Floats | Flags) -> Floats:
        return np.bincount(series, amounts, count).astype(float)

    ordinary, ordinary_sales = summed(~is_on), summed(sales * ~is_on)
    rates = -np.log((summed(~is_on & (sales == 0)) + 0.5) / (ordinary + 1))  # orders in an ordinary step
    seen = summed(is_on & (sales > 0)) * (ordinary_sales > 0)
    orders = np.divide(summed(sales * is_on) * rates * ordinary, ordinary_sales, out=np.zeros(count), where=seen > 0)
    unsold, shown = np.zeros(count), seen > 0
    lifts = _lifts(rates[shown], seen[shown], orders[shown])
    unsold[shown] = seen[shown] / np.expm1((rates[shown] * lifts).clip(max=50))
    return unsold


def _lifts(rates: Floats, steps: Floats, orders: Floats) -> Floats:
    """Return each series' lift, from the orders on those of its promoted steps that had any, and from the others'."""
    promoted = rates[:, None] * np.exp(_LOG_LIFTS)
    truncated_poisson = orders[:, None] * np.log(promoted) - steps[:, None] * (promoted + np.log(-np.expm1(-promoted)))
    common = 0.0
    for _ in range(_ROUNDS):
        support = truncated_poisson - ((_LOG_LIFTS - common) / _SPREAD) ** 2 / 2
        chances = np.exp(support - support.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        common = float((chances @ _LOG_LIFTS).sum()) / (len(rates) + 1)  # beside one series with no lift
    return np.asarray(chances @ np.exp(_LOG_LIFTS))


def _drawn(series: Integers, counts: Floats) -> Integers:
    """Return the places of so many of each series' rows. `series` has each row's, in rising order.

    They are drawn by a fixed seed. At even distances, a model could tell them from the real ones.
    """
    shuffled = np.lexsort((np.random.default_rng(0).random(len(series)), series))
    ranks = np.arange(len(series)) - np.searchsorted(series, series)
    return np.asarray(shuffled[ranks < np.rint(counts)[series]])
