"""The requests that change a feed, as a compute process handles them: readings, taking them back, and refits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import to_json

from rbfcast.core.errors import InputError
from rbfcast_service.compute.intake.bodies import observations_in
from rbfcast_service.compute.intake.raw_request import RawRequest
from rbfcast_service.compute.served.stored import StoredModel
from rbfcast_service.schemas.events import outcomes_of
from rbfcast_service.schemas.feed import LENGTHS, Cut, FeedUpdate, IdempotencyRecord
from rbfcast_service.schemas.monitoring import TakeBackQuery
from rbfcast_service.schemas.submission import Submission

_REMARKS = ("corrected", "skipped", "warnings")


@dataclass(frozen=True)
class IngestResult:
    """The answer to a request with readings, and what is to be stored."""

    body: bytes
    receipt: IdempotencyRecord
    entry: FeedUpdate | None = None  # None if nothing is to be written


def observe(stored: StoredModel, raw_request: RawRequest, earlier: IdempotencyRecord | None) -> IngestResult:
    """Take a request's readings. A retry, which has an `earlier` record, is answered from what was stored."""
    served = stored.served()
    readings, record = served.read(*observations_in(raw_request, stored.limits))
    if earlier is None:
        observed, entry = served.observe(readings)
        entry = replace(entry, outcomes=outcomes_of(observed))
        body = to_json({"model": stored.id, **observed})
        remarks = (record.remarks or {}) | (_remarks_of(observed) or {})
        return IngestResult(body, replace(record, remarks=remarks or None), entry)
    if earlier.fingerprint != record.fingerprint:
        raise InputError(
            "this Idempotency-Key was used for other readings of this model; repeat those exactly, or use a new key",
            "idempotency_conflict",
        )
    remarks = {field: value for field, value in (earlier.remarks or {}).items() if field != LENGTHS}
    again = _with_remarks(served.observed_before(readings, earlier), remarks or None)
    return IngestResult(to_json({"model": stored.id, **again}), earlier)


def take_back(stored: StoredModel, query: TakeBackQuery) -> tuple[bytes, Cut | None]:
    """Take readings back. Return the answer's body, and what is to be written, if anything."""
    answer, cut = stored.served().take_back(query)
    return to_json({"model": stored.id, **answer}), cut


def inherit(stored: StoredModel, points: int) -> FeedUpdate:
    """Give a refitted model the readings that its predecessor was given during the refit."""
    return stored.served().inherit(points)


def refit_submission(stored: StoredModel, name: str | None, options: dict[str, Any]) -> Submission:
    """Return the submission of a refit on a single series with its observations."""
    from rbfcast.forecasting.persistence.files import dump
    from rbfcast_service.compute.served.series import ServedSeries

    data = ServedSeries(stored).refit_input(options)
    return Submission(name, options, data.summary(), dump(data))


def _remarks_of(observed: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the fields of an answer, and of its items by id, that a retry cannot work out again; or None if empty."""
    remarks = {field: observed[field] for field in _REMARKS}
    if not any(remarks.values()):
        return None
    if "items" in observed:
        remarks["items"] = {item["id"]: found for item in observed["items"] if (found := _remarks_of(item))}
    return remarks


def _with_remarks(observed: Mapping[str, Any], remarks: dict[str, Any] | None) -> Mapping[str, Any]:
    """Return an answer with the fields that `_remarks_of` kept."""
    if remarks is None:
        return observed
    answer = {**observed, **remarks}
    if "items" in observed:
        answer["items"] = [_with_remarks(item, remarks["items"].get(item["id"])) for item in observed["items"]]
    return answer
