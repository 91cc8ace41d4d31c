"""The requests on a panel, as a compute process handles them. A page of its feed is a shard that has changed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits
from rbfcast_service.compute.handlers.feeding import IngestResult, check_repeat, fingerprint_of, remarks_of
from rbfcast_service.compute.handlers.stored import StoredModel
from rbfcast_service.compute.intake.bodies import observations_in
from rbfcast_service.compute.intake.forecasts import forecast_data
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.schemas.feed import Cut, FeedSlice, FeedUpdate, IdempotencyRecord, Page, PagesNeededError
from rbfcast_service.schemas.models import PredictQuery, SeriesQuery
from rbfcast_service.schemas.monitoring import AnomaliesQuery, TakeBackQuery
from rbfcast_service.schemas.panels import ItemsQuery
from rbfcast_service.schemas.submission import Submission
from rbfcast_service.schemas.text import encodable

if TYPE_CHECKING:
    from rbfcast.forecasting.panels.data import FittedPanel, PanelSeries
    from rbfcast.forecasting.panels.shard_index import ShardIndex

_NO_PAGE = 2**31 - 1  # No shard is likelier than another to be needed next, so none is sent unasked.


def forecast(
    stored: StoredModel,
    feed_slice: FeedSlice,
    query: PredictQuery,
    raw_request: RawRequest | None,
    as_table: bool,
    limits: Limits,
) -> bytes:
    from rbfcast.forecasting.panels.forecasting import forecast_panel

    series, timestamps, future = forecast_data(raw_request, limits)
    index = _current_index(stored, feed_slice, query.id or None) if series is None else stored.panel().index
    asked = query.horizon, query.level, query.id or None, _with_times(series, timestamps), future, query.paths
    result = forecast_panel(index, limits, *asked)
    return result.to_csv().encode() if as_table else to_json({"model": stored.id, **result.to_dict()})


def items(stored: StoredModel, feed_slice: FeedSlice, query: ItemsQuery) -> bytes:
    from rbfcast.forecasting.panels.members import described

    ids = _current_index(stored, feed_slice, ()).matching(query.search)
    end = query.after + query.limit
    members = _current_index(stored, feed_slice, ids[query.after : end]).members(ids[query.after : end])
    return to_json({"items": [*map(described, members)], "total": len(ids), "next": end if ids[end:] else None})


def series(stored: StoredModel, feed_slice: FeedSlice, query: SeriesQuery) -> bytes:
    import numpy as np

    from rbfcast.forecasting.panels.members import set_aside_in
    from rbfcast.forecasting.presentation.views import series_view

    if (member := _member(stored, feed_slice, query.item)).series is None:
        raise InputError(f"that series could not be read: {member.error and member.error.message}", "empty_series")
    aside = np.array(set_aside_in(member), np.int64).reshape(-1, 2)
    return to_json(series_view(member.series, aside, query.start, query.end, query.points))


def anomalies(stored: StoredModel, feed_slice: FeedSlice, query: AnomaliesQuery, more: dict[str, Any]) -> bytes:
    model = stored.panel().index.models.model(_member(stored, feed_slice, query.item))
    return to_json({"model": stored.id, **more, **model.anomalies(query.start or 0, query.end, scores=query.scores)})


def diagnostics(stored: StoredModel, delay: int | None) -> bytes:
    topics = [{"topic": topic, "text": text} for topic, text in stored.panel().summary()]
    attractor = {"delay": delay or 1, "values": [], "centers": []}
    return to_json({"summary": encodable(topics), "windows": [], "attractor": attractor})


def networks(stored: StoredModel, item: str | None) -> bytes:
    panel = stored.panel()
    return to_json({"model": stored.id, "networks": (panel if item is None else panel.own_model(item)).networks})


def model_file(stored: StoredModel, feed_slice: FeedSlice) -> bytes:
    from rbfcast.forecasting.persistence.files import dump

    return dump(_current_index(stored, feed_slice, None).fitted)


def observe(
    stored: StoredModel,
    feed_slice: FeedSlice,
    raw_request: RawRequest,
    earlier: IdempotencyRecord | None,
    limits: Limits,
) -> IngestResult:
    """Take a long table of readings. For a panel, an idempotency record's `points` is the number of its batch."""
    from rbfcast.forecasting.panels.updating import answered_again, read_readings, update_panel

    table = read_readings(
        _current_index(stored, feed_slice, ()), _with_times(*observations_in(raw_request, limits)), limits
    )
    index = _current_index(stored, feed_slice, table.ids)
    ids = ascii(table.ids).encode() + table.bounds.tobytes()
    fingerprint = fingerprint_of(table.values, table.stamps, "time_step" in table.schema.reading, ids)
    record = IdempotencyRecord(fingerprint, index.fitted.state.batches + 1)
    if earlier:
        check_repeat(earlier, record)
        again = answered_again(index, table.ids, earlier.points)
        remarks = earlier.remarks or {"items": {}}
        items = [{**item, **remarks["items"].get(item["id"], {})} for item in again["items"]]
        return IngestResult(to_json({"model": stored.id, **again, **remarks, "items": items}), earlier)
    fitted, observed = update_panel(index, table, limits)
    if remarked := remarks_of(observed):
        by_item = {item["id"]: said for item in observed["items"] if (said := remarks_of(item))}
        record = replace(record, remarks=remarked | {"items": by_item})
    begun = sum(event["start"] in item["positions"] for item in observed["items"] for event in item["anomalies"])
    return IngestResult(
        to_json({"model": stored.id, **observed}), record, _entry(index, fitted), len(table.values), begun
    )


def take_back(
    stored: StoredModel, feed_slice: FeedSlice, query: TakeBackQuery, limits: Limits
) -> tuple[bytes, Cut | None]:
    """Take readings back. Return the answer's body, and what is to be written, if anything."""
    from rbfcast.forecasting.panels.updating import taken_back
    from rbfcast.reading.ids import id_texts

    index = _current_index(stored, feed_slice, None if query.item is None else id_texts(query.item))
    fitted, answer = taken_back(index, query.start, query.item)
    entry = _entry(index, fitted)
    return to_json({"model": stored.id, **answer}), Cut(entry) if entry.pages else None


def inherit(stored: StoredModel, pages: Mapping[int, bytes], points: int) -> FeedUpdate:
    """Give a refitted panel the readings that its predecessor was given during the refit."""
    from rbfcast.forecasting.panels.updating import replay_updates

    index = stored.panel().index
    return _entry(index, replay_updates(index, [pages[number] for number in sorted(pages)]))


def renewal(stored: StoredModel, feed_slice: FeedSlice, name: str | None, options: dict[str, Any]) -> Submission:
    from rbfcast.forecasting.persistence.files import dump

    members = _current_index(stored, feed_slice, None).gathered()
    return Submission(name, options, members.summary(), dump(members))


def _current_index(stored: StoredModel, feed_slice: FeedSlice, ids: Iterable[str] | None) -> "ShardIndex":
    """Return the panel's index, up to date for these ids, or for all with None. Other shards may be out of date."""
    from rbfcast.forecasting.panels.shard_index import ShardIndex
    from rbfcast.forecasting.persistence.files import load_panel_state

    if feed_slice.journal is None:
        return stored.panel().index
    fitted = replace(stored.panel().fitted, state=load_panel_state(feed_slice.journal))
    index = ShardIndex(fitted)
    if needed := (index.homes if ids is None else index.homes_of(list(ids))).values():
        first, end = min(needed), max(needed) + 1
        if first < feed_slice.first or end > (feed_slice.end or end):
            raise PagesNeededError(first, end)
    parts = dict(enumerate(fitted.parts)) | dict(feed_slice.pages)
    return ShardIndex(
        replace(fitted, parts=tuple(parts.get(number, b"") for number in range(max(index.every_home.values()) + 1)))
    )


def _member(stored: StoredModel, feed_slice: FeedSlice, item: str | None) -> "PanelSeries":
    if item is None:
        raise InputError("the model has many series; name one with item", "invalid_request")
    return _current_index(stored, feed_slice, [item]).member(item)


def _entry(before: "ShardIndex", after: "FittedPanel") -> FeedUpdate:
    from rbfcast.forecasting.persistence.files import dump

    earlier = dict(enumerate(before.fitted.parts))
    stale = bool(after.state.stale)
    pages = [Page(number, part, False) for number, part in enumerate(after.parts) if part is not earlier.get(number)]
    return FeedUpdate(dump(after.state), pages, after.state.points, stale, _NO_PAGE, stale)


def _with_times(series: Any, timestamps: Any) -> Any:
    if timestamps is None:
        return series
    if not isinstance(series, dict) or "timestamps" in series:
        raise InputError("the model has many series; send their ids and times as columns of series", "invalid_request")
    return series | {"timestamps": timestamps}
