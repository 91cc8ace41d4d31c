"""The requests on one series' feed, as a compute process handles them: readings, anomalies and refits."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, stored_options
from rbfcast.core.options.limits import MAX_READINGS
from rbfcast_service.compute.handlers.stored import StoredModel
from rbfcast_service.compute.intake.bodies import observations_in
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.schemas.feed import PAGE_ROWS, Cut, FeedSlice, FeedUpdate, IdempotencyRecord, TrainingNeededError
from rbfcast_service.schemas.monitoring import AnomaliesQuery, TakeBackQuery
from rbfcast_service.schemas.submission import Submission

if TYPE_CHECKING:
    from rbfcast.core.arrays import Floats
    from rbfcast.core.reports.monitoring import Observed
    from rbfcast.core.reports.panel import PanelObserved
    from rbfcast.core.series import Series
    from rbfcast.reading.times.stamps import Stamps


@dataclass(frozen=True)
class IngestResult:
    """The answer to a request with readings, and what is to be stored."""

    body: bytes
    receipt: IdempotencyRecord
    entry: FeedUpdate | None = None  # None if nothing is to be written
    readings: int = 0
    anomalies: int = 0  # that began


def observe(
    stored: StoredModel,
    feed_slice: FeedSlice,
    raw_request: RawRequest,
    earlier: IdempotencyRecord | None,
    limits: Limits,
) -> IngestResult:
    """Take a request's readings. A retry, which has an `earlier` record, is answered from what was stored."""
    from rbfcast.monitoring.readings.erasing import already_taken_back
    from rbfcast.monitoring.updating import answer, events_at, needed, place_of, update_state
    from rbfcast.reading.observations import read_observations
    from rbfcast_service.compute.handlers.pages import covering, entry_of, head_of

    model = stored.open()
    monitor = model.monitor
    head = head_of(model, feed_slice)
    readings = read_observations(monitor.schema, *observations_in(raw_request, limits), limits)
    record = IdempotencyRecord(
        fingerprint_of(readings.values, readings.stamps, head.numbering is not None), head.points
    )
    if earlier:
        check_repeat(earlier, record)
    batch = replace(place_of(monitor, head), points=(earlier or record).points).batch(readings, limits)
    if earlier and batch.end > head.points:
        raise already_taken_back()
    state = covering(model, head, feed_slice, *needed(monitor, head, batch))
    if earlier:
        observed = answer(monitor, state, batch, events_at(monitor, state, batch.positions), None)
        return IngestResult(to_json({"model": stored.id, **observed, **(earlier.remarks or {})}), earlier)
    change = update_state(monitor, state, batch)
    observed = answer(monitor, change.state, batch, change.events, change.merged)
    return IngestResult(
        to_json({"model": stored.id, **observed}),
        replace(record, remarks=remarks_of(observed)),
        entry_of(model, feed_slice, change.state, change.touched),
        len(change.merged.changed),
        change.begun,
    )


def take_back(
    stored: StoredModel, feed_slice: FeedSlice, query: TakeBackQuery, limits: Limits
) -> tuple[bytes, Cut | None]:
    """Take readings back. Return the answer's body, and what is to be written, if anything."""
    import numpy as np

    from rbfcast.monitoring.readings.erasing import first_erased, taken_back_answer
    from rbfcast.monitoring.taking_back import cut, rows_needed
    from rbfcast.monitoring.updating import place_of
    from rbfcast.reading.observations import read_start
    from rbfcast_service.compute.handlers.pages import covering, entry_of, head_of

    if query.start is None:
        raise InputError(
            "start is required: the position or the time of the first reading to take back", "invalid_request"
        )
    model = stored.open()
    monitor = model.monitor
    head = head_of(model, feed_slice)
    start = first_erased(place_of(monitor, head), read_start(query.start), model.monitor_state.points)
    if head.points - start > limits.points:
        raise InputError(
            f"that is {head.points - start:,} steps; the limit is {limits.points:,} at a time, so begin with the last",
            "request_too_costly",
        )
    before = covering(model, head, feed_slice, rows_needed(monitor, head, start), None)
    state, removed = cut(monitor, before, model.monitor_state, start)
    body = to_json({"model": stored.id, **taken_back_answer(state.points, removed)})
    if state.points == head.points:
        return body, None
    rows = state.rows
    end = max(state.points, rows.start + int(np.flatnonzero(~np.isnan(rows.table).all(axis=1))[-1]) + 1)
    extent = -(-end // PAGE_ROWS)
    positions = np.arange(rows.start, rows.end)
    rewritten = (positions >= state.points) & (positions < extent * PAGE_ROWS)
    return body, Cut(entry_of(model, feed_slice, state, rewritten), extent)


def fingerprint_of(values: "Floats", stamps: "Stamps | None", is_numbered: bool, prefix: bytes = b"") -> str:
    """Return a hash of the readings, which distinguishes a retry from other readings under the same key."""
    times = b"" if stamps is None else stamps.instants.tobytes()
    if is_numbered and stamps is not None and stamps.numbers is not None:  # whose instants count from the first
        times = stamps.numbers.tobytes()
    return hashlib.sha256(prefix + values.tobytes() + times).hexdigest()


def remarks_of(observed: "Observed | PanelObserved") -> dict[str, Any] | None:
    """Return the fields of an answer that a retry cannot work out again, or None if they are all empty."""
    if not (observed["warnings"] or observed["corrected"] or observed["skipped"]):
        return None
    return {"corrected": observed["corrected"], "skipped": observed["skipped"], "warnings": observed["warnings"]}


def check_repeat(earlier: IdempotencyRecord, record: IdempotencyRecord) -> None:
    if earlier.fingerprint != record.fingerprint:
        raise InputError(
            "this Idempotency-Key was used for other readings of this model; repeat those exactly, or use a new key",
            "idempotency_conflict",
        )


def inherit(stored: StoredModel, pages: Mapping[int, bytes], points: int) -> FeedUpdate:
    """Give a refitted model the readings that its predecessor was given during the refit."""
    import numpy as np

    from rbfcast.monitoring.readings.batch import ReadingBatch
    from rbfcast.monitoring.updating import needed, update_state
    from rbfcast_service.compute.handlers.pages import covering, entry_of, parts_of

    model = stored.open()
    schema = model.monitor.schema
    parts = [model.monitor_state.rows.between(0, 0), *parts_of(model, pages)]
    positions = np.concatenate([np.arange(part.start, part.end) for part in parts])
    values = np.vstack([part.sent[:, : schema.sent] for part in parts])
    batch = ReadingBatch(positions=positions, values=values, end=points)
    state = covering(model, model.monitor_state, FeedSlice(), *needed(model.monitor, model.monitor_state, batch))
    change = update_state(model.monitor, state, batch)
    return entry_of(model, FeedSlice(), change.state, change.touched)


def anomalies(
    stored: StoredModel, feed_slice: FeedSlice, training: bytes | None, query: AnomaliesQuery, more: dict[str, Any]
) -> bytes:
    """List the anomalies. `feed_slice` must have every page with an alarm, and those of the scores asked for."""
    from rbfcast.forecasting.persistence.files import load_series
    from rbfcast.monitoring.anomalies.listing import anomalies_of, checked_range, scanned, scored_from
    from rbfcast_service.compute.handlers.pages import head_of, parts_of

    def whole() -> "Series":
        if training is None:
            raise TrainingNeededError
        return load_series(training)

    model = stored.open()
    monitor = model.monitor
    state = head_of(model, feed_slice)
    start, end = checked_range(state.points, query.start or 0, query.end)
    held = scored_from(monitor, state)
    if start < (earliest := min(end, held) - MAX_READINGS) and query.start is not None:
        raise InputError(
            f"positions below {held:,} are scored on request, and the limit is {MAX_READINGS:,} at a time; "
            f"give an end of at most {start + MAX_READINGS:,}",
            "request_too_costly",
        )
    start = max(start, earliest)
    parts = [state.rows] if feed_slice.journal is None else parts_of(model, feed_slice.pages)
    parts = [part.between(held, state.points) for part in parts]
    if start < held:
        parts += scanned(monitor, model.monitor_state, whole, start, min(end, held))
    return to_json({"model": stored.id, **more, **anomalies_of(monitor, state, parts, start, end, query.scores)})


def renewal(
    stored: StoredModel,
    feed_slice: FeedSlice,
    training: bytes,
    name: str | None,
    options: dict[str, Any],
    limits: Limits,
) -> Submission:
    """Return the submission of a refit on the series with its observations, cut to the newest if too long."""
    from rbfcast.forecasting.persistence.files import dump
    from rbfcast.selection.requirements import check

    series = continued_series(stored, feed_slice, training, None, limits)
    check(series, stored_options(options))
    return Submission(name, options, series.summary(), dump(series))


def continued_series(
    stored: StoredModel, feed_slice: FeedSlice, training: bytes, end: int | None, limits: Limits
) -> "Series":
    """Return the series with its observations, up to position `end` or the last, and within the limit on length."""
    from rbfcast.forecasting.persistence.files import load_series
    from rbfcast.monitoring.continued import continued
    from rbfcast_service.compute.handlers.pages import head_of, parts_of

    if feed_slice.journal is None:
        return load_series(training)
    model = stored.open()
    state = head_of(model, feed_slice)
    state = state if end is None else replace(state, points=end)
    parts = [part.between(0, end or part.end) for part in parts_of(model, feed_slice.pages)]
    return continued(load_series(training), parts, state, state.points - limits.points)
