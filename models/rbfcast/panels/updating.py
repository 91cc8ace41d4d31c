"""Giving a panel a long table of readings. All are taken, or none."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rbfcast.errors import InputError, quoted
from rbfcast.options import Limits
from rbfcast.options.limits import MAX_PANEL_READINGS, MAX_SERIES
from rbfcast.panel_data import FittedPanel
from rbfcast.panel_report import PanelObserved
from rbfcast.panels import feeding
from rbfcast.panels.roster import Roster, opened
from rbfcast.reading.checks import check_cells
from rbfcast.reading.ids import too_many_series
from rbfcast.reading.long_form import read_long_like
from rbfcast.reading.long_table import LongTable
from rbfcast.reading.observations import as_lists, tidied
from rbfcast.series.schema import Schema


def read_readings(schema: Schema, source: Any, limits: Limits) -> LongTable:
    table = read_long_like(schema, schema.sources, as_lists(source, None)[0], "series", limits)
    if len(table.values) > MAX_PANEL_READINGS:
        raise InputError(
            f"the table has {len(table.values):,} readings; the limit is {MAX_PANEL_READINGS:,} at a time, so send "
            "them in parts",
            "series_too_long",
        )
    return table


def updated(roster: Roster, table: LongTable, limits: Limits) -> tuple[FittedPanel, PanelObserved]:
    commons, batch, changed = roster.fitted.commons, roster.fitted.ledger.batches + 1, []
    if (count := len(roster.homes.keys() | table.ids)) > MAX_SERIES:
        raise too_many_series(count)
    for number, member in enumerate(roster.members(table.ids)):
        try:
            readings = replace(table.readings(number), schema=(member.series or commons).schema)
            changed.append(feeding.fed(member, tidied(readings), commons, batch, limits))
        except InputError as error:
            raise InputError(f"series {quoted(member.id)}: {error}", error.code) from None
    fitted = roster.with_members(changed)
    check_cells(fitted.ledger.points * len(commons.schema.variables), limits)
    items = [feeding.answer(member, commons, batch) for member in changed]
    return fitted, PanelObserved(points=fitted.ledger.points, stale=bool(fitted.ledger.stale), items=items)


def answered_again(roster: Roster, ids: Iterable[str], batch: int) -> PanelObserved:
    ledger, items = (
        roster.fitted.ledger,
        [feeding.answer(one, roster.fitted.commons, batch) for one in roster.members(ids)],
    )
    return PanelObserved(points=ledger.points, stale=bool(ledger.stale), items=items)


def caught_up(roster: Roster, parts: Iterable[bytes]) -> FittedPanel:
    """A refit, with the parts of its predecessor that have changed since it was queued."""
    changed = []
    for newer in (member for part in parts for member in opened(part).values()):
        if newer.log is not None and ((own := roster.get(newer.id)).log is None or len(own.log) < len(newer.log)):
            changed.append(feeding.caught_up(own, newer, roster.fitted.commons))
    return roster.with_members(changed)
