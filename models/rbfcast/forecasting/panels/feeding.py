"""Giving one series of a panel new readings."""

from dataclasses import replace

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.errors import InputError
from rbfcast.core.notices import Notice
from rbfcast.core.options import Limits
from rbfcast.core.reports.monitoring import TargetExpected
from rbfcast.core.reports.panel import ItemObserved
from rbfcast.forecasting.model import Model
from rbfcast.forecasting.panels.data import LOG_BATCH, LOG_EXPECTED, LOG_POSITION, LOG_SCORE, PanelSeries, PanelShared
from rbfcast.forecasting.panels.members import (
    RESTARTED,
    first_observation,
    is_stale,
    points_of,
    pooled,
)
from rbfcast.forecasting.panels.placing import first_place, place_of, rows_of, series_at
from rbfcast.forecasting.panels.series_models import SeriesModels
from rbfcast.monitoring.anomalies.events import threshold_for
from rbfcast.monitoring.readings.batch import ReadingBatch
from rbfcast.monitoring.readings.erasing import already_taken_back
from rbfcast.monitoring.readings.merging import Merged, merge
from rbfcast.reading.picking import Readings
from rbfcast.reading.transport import floats_to_json


def update_series(
    member: PanelSeries, readings: Readings, models: SeriesModels, batch_number: int, limits: Limits
) -> tuple[PanelSeries, ReadingBatch, Merged]:
    """Return the updated series, the aligned readings, and what they changed. A new series begins with them."""
    before = member.series
    shared = models.panel.shared
    place = first_place(readings, shared) if before is None else place_of(before)
    batch = place.batch(readings, limits)
    if before is None and np.isnan(batch.values[:, : shared.schema.targets]).all():
        raise InputError("it is new, and has no value to forecast; send it once it has one", "empty_series")
    min_rows = int(batch.positions.max()) + 1
    rows = rows_of(before, min_rows) if before else np.full((min_rows, len(shared.schema.variables)), np.nan)
    merged = merge(rows, 0, place.points, batch, member.averaged)
    moved = replace(
        place,
        calendar=batch.on_its_clock(place.calendar),
        points=max(place.points, batch.end),
        numbering=batch.numbering or place.numbering,
    )
    series = series_at(moved, rows, before or shared.schema)
    if before is None and member.error:
        reason = f"It has only its observations, as its rows at the fit could not be read: {member.error.message}."
        series = replace(series, repairs=(Notice(RESTARTED, reason),))
    if series.end > limits.points:
        raise InputError(f"that makes {series.end:,} values; the limit is {limits.points:,}", "series_too_long")
    after = replace(member, series=series, first_observation=first_observation(member), averaged=merged.averaged)
    if before is None or member.error:  # It has had too few values for a model.
        after = pooled(after, shared)
        logged = _scored_as_training(after, models, batch.positions)
    else:
        stored = rows[batch.positions, : batch.values.shape[1]]
        merged_batch = ReadingBatch(positions=batch.positions, values=stored, end=batch.end, offset=batch.offset)
        model = models.taking(member, merged_batch)
        assert model.last_update is not None
        expected = [target["expected"] for target in model.last_update.get("variables", [model.last_update])]
        logged = np.array([model.last_update["scores"], *expected], float).T
        after = models.keeping(after, model)
    log = np.column_stack([np.full(len(logged), batch_number), batch.positions, logged])
    return replace(after, log=log if member.log is None else np.vstack([member.log, log])), batch, merged


def _scored_as_training(member: PanelSeries, models: SeriesModels, positions: Integers) -> Floats:
    """Return the score and each expected target at these positions of a series that has just got its first model."""
    logged = np.full((len(positions), 1 + models.panel.shared.schema.targets), np.nan)
    if not member.error:
        rows = models.model(member).monitor_state.rows
        is_held = (positions >= rows.start) & (positions < rows.end)
        logged[is_held] = np.column_stack([rows.scores, rows.expected])[positions[is_held] - rows.start]
    return logged


def replay_series_updates(member: PanelSeries, newer: PanelSeries, shared: PanelShared) -> PanelSeries:
    """Return a refitted series with the readings that `newer`, its predecessor, was given during the refit."""
    newer = replace(newer, first_observation=points_of(member))
    if not (member.fitted and newer.series and newer.log is not None):
        return pooled(newer, shared)
    positions = np.unique(newer.log[0 if member.log is None else len(member.log) :, LOG_POSITION].astype(np.int64))
    rows = rows_of(newer.series, int(positions.max(initial=0)) + 1)[positions, : -1 if shared.schema.holidays else None]
    batch = ReadingBatch(positions=positions, values=rows, end=points_of(newer))
    return replace(newer, pooled=None, fitted=Model(member.fitted).taking(batch).fitted, error=None)


def answer(member: PanelSeries, models: SeriesModels, batch_number: int) -> ItemObserved:
    """Report one batch from the series' log. The caller adds the counts of corrected and skipped values."""
    if member.log is None or not len(rows := member.log[member.log[:, LOG_BATCH] == batch_number]):
        raise already_taken_back()
    points = points_of(member)
    shared = models.panel.shared
    positions = rows[:, LOG_POSITION].astype(np.int64)
    expected = [*map(floats_to_json, rows[:, LOG_EXPECTED:].T)]
    alarmed = positions[rows[:, LOG_SCORE] >= threshold_for(shared.options.false_alarms)]
    events = models.model(member).anomalies(int(alarmed.min()))["anomalies"] if len(alarmed) else []
    item = ItemObserved(
        id=member.id,
        points=points,
        positions=positions.tolist(),
        expected=expected[0],
        scores=floats_to_json(rows[:, LOG_SCORE]),
        anomalies=[event for event in events if ((event["start"] <= alarmed) & (alarmed <= event["end"])).any()],
        stale=is_stale(member),
        corrected=0,
        skipped=0,
        warnings=[],
    )
    if len(expected) > 1:
        named = zip(shared.schema.variables, expected, strict=False)
        item["variables"] = [TargetExpected(name=str(variable.name), expected=values) for variable, values in named]
    return item
