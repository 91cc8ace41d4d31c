"""What goes over the wire about backtests. Their options and their result are the library's own."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from rbfcast.core.notices import Notice
from rbfcast.core.options import FitOptions, ReadOptions
from rbfcast.core.options.backtesting import BacktestOptions
from rbfcast.core.options.parsing import given_schema
from rbfcast.core.reports.backtest import BacktestResult
from rbfcast.core.reports.fit import InputReport
from rbfcast_service.schemas.models import Document, ModelRecord, Progress, Status

GivenOptions = Annotated[dict[str, Any], WithJsonSchema(given_schema(FitOptions, ReadOptions, BacktestOptions))]


class BacktestJob(Document):
    """A backtest, from the moment it is accepted."""

    id: str
    name: str | None = Field(description="Only a label: a backtest is asked for by its id.")
    status: Status = Field(description="`succeeded` and `failed` never change.")
    created_at: datetime
    finished_at: datetime | None
    progress: Progress
    options: GivenOptions = Field(description="The method, and the options that the request gave.")
    input: InputReport = Field(description="What was read, and how it was repaired.")
    error: Notice | None = Field(description="Why the backtest failed.")

    @staticmethod
    def of(record: ModelRecord) -> "BacktestJob":
        return BacktestJob.model_validate(dict(record))


class BacktestRecord(BacktestJob):
    """A backtest with its result."""

    result: BacktestResult | None = Field(description="Once it has succeeded.")


class BacktestPage(Document):
    items: list[BacktestJob]
    next: int | None = Field(description="Pass as `after` for the next page. `null` on the last.")
