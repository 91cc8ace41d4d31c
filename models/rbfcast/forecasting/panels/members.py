"""Reading, fitting and describing one series of a panel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import lru_cache

import numpy as np

from rbfcast.core.calendar import Calendar
from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.keys import keys_of
from rbfcast.core.notices import Notice
from rbfcast.core.reports.panel import Failure, Item
from rbfcast.core.series import Series
from rbfcast.forecasting.panels.data import LOG_POSITION, PanelInput, PanelSeries, PanelShared, Shard
from rbfcast.forecasting.panels.global_model import LEAST_VALUES, PooledFit

OWN_FIT_FAILED, RESTARTED = "own_fit_failed", "restarted"  # repairs that every forecast warns of
SETTLED_ROWS = 200  # A shorter pooled series learns anew what is usual each time that it has doubled.
HELD_ROWS = 10_000  # the latest of a series with observations, from which it is fitted and forecast


def as_sent(sent: PanelInput, number: int) -> PanelSeries:
    """Return one series of the input, or the error that reading it gave."""
    if isinstance(sent, Shard):
        member = sent.members[number]
        if (series := member.series) is None:
            return member
        repairs = tuple(repair for repair in series.repairs if repair.code != OWN_FIT_FAILED)  # it is tried again
        return replace(member, series=replace(series, repairs=repairs))
    try:
        return PanelSeries(sent.ids[number], sent.series(number))
    except InputError as error:
        rows = sent.take(np.array([number]))
        inputs = rows.values[:, sent.schema.predicted : sent.schema.sent]
        is_planned = np.isnan(rows.values[:, : sent.schema.targets]).all() and not np.isnan(inputs).all()
        plan = replace(rows, values=inputs, compared=None, repairs=()) if is_planned else None
        return PanelSeries(sent.ids[number], error=Notice(error.code, str(error)), plan=plan)


def values_in(series: Series | None) -> int:
    """Count the observed values of the target that has the fewest."""
    return 0 if series is None else int(series.observed[:, : series.schema.targets].sum(axis=0).min())


def pooled(member: PanelSeries, shared: PanelShared, earlier: PooledFit | None = None) -> PanelSeries:
    """Fit a series with the global models. One that is too short gets an error, and keeps its values for later."""
    if member.series is None:
        return member
    if (count := values_in(member.series)) < LEAST_VALUES:
        message = f"it has {counted(count, 'value')}; a forecast needs at least {LEAST_VALUES}, so send more"
        return replace(member, pooled=None, fitted=None, monitor_state=None, error=Notice("series_too_short", message))
    fit = PooledFit.of(member.series, member.id, shared.global_models, shared.options, shared.horizon, earlier)
    return replace(member, pooled=fit, fitted=None, monitor_state=None, error=None)


def is_new_item(member: PanelSeries) -> bool:
    """Return whether a series borrows from others: it has a plan or some values, but too few for a model."""
    return bool(member.error and (member.series or member.plan))


def points_of(member: PanelSeries) -> int:
    return member.series.end + member.series.trailing if member.series else 0


def first_observation(member: PanelSeries) -> int:
    """Return the position after the rows that the latest fit had of this series."""
    if member.first_observation is not None:
        return member.first_observation
    series = member.series if member.training is None else member.training
    if series is None:
        return 0
    if member.log is None:
        return series.end + series.trailing
    # Release 0.2 did not record it. The fit's rows end with the last that no observation wrote.
    positions = np.arange(series.start, series.end)[series.scored]
    return int(positions[~np.isin(positions, member.log[:, LOG_POSITION])].max(initial=-1)) + 1


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a series' id before the message of any `InputError` in the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"series {quoted(name)}: {error}", error.code) from None


def is_stale(member: PanelSeries) -> bool:
    state = member.fitted.monitor_state if member.fitted else member.monitor_state
    return state is not None and state.stale


def set_aside_in(member: PanelSeries) -> list[tuple[int, int]]:
    """Return the position and the column of each outlier that the fit removed."""
    if member.fitted:
        return [(position, column) for position, column in member.fitted.set_aside.tolist()]
    profiles = member.pooled.profiles if member.pooled else ()
    return [(position, column) for column, profile in enumerate(profiles) for position in profile.outliers]


@lru_cache(maxsize=256)
def _first_and_last(calendar: Calendar, rows: int) -> list[str] | None:
    """Return the times at which a series begins and ends. Many series of a panel share them."""
    return calendar.timestamps(np.array([1 - rows, 0]))


def described(member: PanelSeries, key_names: Sequence[str]) -> Item:
    """Return the series' entry in `Panel.items`."""
    series = member.series
    rows = series.end - min(series.start, (member.training or series).start) if series else 0
    ends = series and series.calendar and _first_and_last(series.calendar, rows)
    repairs = [asdict(repair) for repair in series.repairs] if series else []
    if member.fitted:
        repairs = member.fitted.input["repairs"]
    elif outliers := set_aside_in(member):
        message = f"Set aside {counted(len(outliers), 'reading')}; outliers=keep believes every value."
        repairs.append({"code": "set_aside", "message": message})
    error = None if is_new_item(member) else member.error
    return Item(
        id=member.id,
        keys=keys_of(member.id, key_names),
        points=points_of(member),
        start=ends[0] if ends else None,
        end=ends[1] if ends else None,
        own_networks=member.fitted is not None,
        versus_naive=member.fitted.report["backtest"]["versus_naive"] if member.fitted else member.versus_naive,
        repairs=repairs,
        error=Failure(code=error.code, message=error.message) if error else None,
    )
