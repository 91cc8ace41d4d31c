"""Several runs of one system: each is put on even steps by itself, and they are joined end to end."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from rbfcast.core.errors import InputError, counted, quoted
from rbfcast.core.notices import Notice
from rbfcast.core.numbering import Numbering
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.options.limits import MAX_RUNS
from rbfcast.core.series import Series
from rbfcast.reading.checks import check_cells, too_long_error
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.picking import Readings
from rbfcast.reading.reader import to_even_series, with_markers_as_gaps
from rbfcast.reading.times.numeric_times import plain_axis

_SAME_STEP = 0.02  # the share by which the steps of two runs may differ, as rounded times make them


def check_run_count(count: int) -> None:
    """Refuse more runs than one model may have."""
    if count > MAX_RUNS:
        raise InputError(f"that makes {count:,} runs; the limit is {MAX_RUNS:,}, so send fewer", "too_many_runs")


def joined_runs(table: LongTable, options: ReadOptions, limits: Limits) -> Series:
    """Return the table's series as the runs of one, in the order in which they first appear.

    Runs share no calendar, so dates only order and space the rows of each.
    """
    check_run_count(len(table.ids))
    whole = with_markers_as_gaps(Readings(table.values, table.stamps, table.schema, table.repairs), options)
    schema = replace(whole.schema, reading={**whole.schema.reading, "last_run": table.ids[-1]})
    table = replace(table, values=whole.values, schema=schema)
    options = options.model_copy(update={"sentinels": False})  # All runs together have shown which values those are.
    runs: list[Series] = []
    rows = 0
    for number, name in enumerate(table.ids):
        try:
            runs.append(to_even_series(_run_readings(table, number), options, limits))
        except InputError as error:
            raise InputError(f"run {quoted(name)}: {error}", error.code) from None
        rows += len(runs[-1])
        if rows > limits.points:
            raise too_long_error(rows, limits, "the steps of the runs")
        check_cells(rows * len(schema.variables), limits)
    repairs = (*whole.repairs, *(table.stamps.repairs if table.stamps else ()), *_run_repairs(table.ids, runs))
    last = runs[-1]
    if len(runs) == 1:
        return replace(last, repairs=repairs)
    _check_steps(table.ids, runs)
    if last.calendar:
        repairs += (Notice("dates_dropped", "Runs share no calendar, so the dates only order and space their rows."),)
    joins = np.cumsum([len(run) for run in runs[:-1]]).tolist()
    numbering = last.numbering
    compared = [run.compared for run in runs if run.compared is not None]
    return replace(
        last,
        values=np.vstack([run.values for run in runs]),
        observed=np.vstack([run.observed for run in runs]),
        calendar=None,
        repairs=repairs,
        numbering=numbering and Numbering(numbering.first - joins[-1] * numbering.step, numbering.step),
        joins=tuple(joins),
        compared=np.concatenate(compared) if compared else None,
    )


def _run_readings(table: LongTable, number: int) -> Readings:
    """Return one run's readings. Plain times get an axis of their own, as each run's clock may start anywhere."""
    readings = table.readings(number)
    if (stamps := readings.stamps) is None:
        return readings
    if stamps.numbers is not None and not stamps.dated:
        stamps = replace(stamps, wall=plain_axis(stamps.numbers - stamps.numbers.min()))
    return replace(readings, stamps=replace(stamps, repairs=()))


def _run_repairs(ids: tuple[str, ...], runs: list[Series]) -> list[Notice]:
    """Return one notice for each kind of repair: that of the first run which needed it."""
    by_code = defaultdict[str, dict[str, str]](dict)
    for name, run in zip(ids, runs, strict=True):
        for repair in run.repairs:
            by_code[repair.code].setdefault(name, repair.message)
    notices = []
    for code, messages in by_code.items():
        name, message = next(iter(messages.items()))
        others = f" Likewise in {counted(len(messages) - 1, 'other run')}." if len(messages) > 1 else ""
        notices.append(Notice(code, f"Run {quoted(name)}: {message}{others}"))
    return notices


def _check_steps(ids: tuple[str, ...], runs: list[Series]) -> None:
    """Refuse runs that were sampled at different steps, which no one map from a step to the next describes."""
    first = runs[0]
    for name, run in zip(ids, runs, strict=True):
        if first.calendar and run.calendar and run.calendar.frequency != first.calendar.frequency:
            steps = run.calendar.frequency, first.calendar.frequency
        elif first.numbering and run.numbering and not _is_same_step(run.numbering, first.numbering):
            steps = f"{run.numbering.step:g}", f"{first.numbering.step:g}"
        else:
            continue
        raise InputError(
            f"run {quoted(name)} has a step of {steps[0]} and run {quoted(ids[0])} one of {steps[1]}; give frequency "
            "to resample them alike",
            "step_mismatch",
        )


def _is_same_step(numbering: Numbering, other: Numbering) -> bool:
    return math.isclose(numbering.step, other.step, rel_tol=_SAME_STEP)
