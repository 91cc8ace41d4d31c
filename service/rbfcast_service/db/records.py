"""From the row of a fit or a backtest to its record."""

from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from rbfcast.core.notices import Notice
from rbfcast.core.reports.fit import InputReport
from rbfcast_service.db.database import read_json
from rbfcast_service.db.tables import feeds, in_utc, models
from rbfcast_service.errors import ModelDamagedError, ModelNotFoundError
from rbfcast_service.schemas.models import ModelRecord

QUEUED = {"status": "queued", "progress": {"fraction": 0.0, "stage": "queued"}}
NO_INPUT = InputReport(
    points=0, observed=0, column=None, frequency=None, start=None, end=None, fingerprint="", repairs=[]
)
_OF_FEED = feeds.c.points, feeds.c.stale, feeds.c.revision, feeds.c.predecessor, feeds.c.successor
_ERRORS_BY_STEP = 'mae_by_step": ['  # Within a JSON string, the quote would have a backslash before it.


class _BriefReport(sa.TypeDecorator[object]):
    """A report whose lists of errors by step are empty. They can be nine tenths of it, so they are never parsed."""

    impl = sa.Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> object:
        if value is None:
            return None
        head, *parts = value.split(_ERRORS_BY_STEP)
        after_numbers = [part[part.find("]") :] for part in parts]
        return read_json(_ERRORS_BY_STEP.join([head, *after_numbers]))


_BESIDE_REPORT = [*(column for column in models.c if column is not models.c.report), *_OF_FEED]
RECORDS = sa.select(*_BESIDE_REPORT, models.c.report).outerjoin(feeds)
BRIEF_RECORDS = sa.select(*_BESIDE_REPORT, sa.cast(models.c.report, _BriefReport).label("report")).outerjoin(feeds)


def record_of(row: sa.Row[*tuple[Any, ...]]) -> ModelRecord:
    """Return the record of a row of `RECORDS` or `BRIEF_RECORDS`."""
    fields = row._asdict()
    for key in ("created_at", "finished_at"):
        if moment := fields[key]:
            fields[key] = in_utc(moment)
    fields["warnings"] = fields["warnings"] or []
    if fields.get("points") is not None:
        fields["live"] = {"points": row.points, "stale": row.stale, "revision": row.revision}
        fields["refit_of"] = row.predecessor
        fields["replaced_by"] = row.successor
    try:
        return ModelRecord.model_validate(fields)
    except ValidationError:
        # Shown as failed, so that it can be listed beside the others, and deleted.
        error = damaged_error(row.id, "record", "cannot be read")
        blank: dict[str, Any] = QUEUED | {"status": "failed", "options": {}, "input": NO_INPUT, "report": None}
        return ModelRecord.model_validate(fields | blank | {"error": Notice(code=error.code, message=str(error))})


def not_found_error(reference: str) -> ModelNotFoundError:
    return ModelNotFoundError(f"there is no model {reference!r}; GET /models lists the stored ones")


def damaged_error(model_id: str, part: str, fault: str) -> ModelDamagedError:
    return ModelDamagedError(f"the stored {part} of {model_id} {fault}; fit again, or restore a backup")
