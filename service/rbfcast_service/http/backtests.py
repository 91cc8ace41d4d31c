"""The routes of backtests, which are jobs as fits are."""

from contextlib import nullcontext, suppress
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from rbfcast_service.db.database import UNAVAILABLE
from rbfcast_service.errors import BacktestFailedError, BacktestNotReadyError, BusyError, ModelNotFoundError
from rbfcast_service.http import addresses, openapi
from rbfcast_service.http.media_types import CSV, JSON, wanted_type
from rbfcast_service.http.routes import SHORT_PAGE, IdempotencyKey, submit
from rbfcast_service.http.state import state_of
from rbfcast_service.schemas.backtests import BacktestJob, BacktestPage, BacktestRecord
from rbfcast_service.schemas.models import Label, ModelRecord, PageQuery, Waiting

router = APIRouter(tags=["Backtests"], responses=openapi.problems(401, 403, 422, 503))

Id = Annotated[Label, Path(description="A backtest's id.")]


@router.post(
    "/backtests",
    status_code=202,
    response_model=BacktestRecord,
    responses=openapi.BACKTEST_POSTED,
)
async def backtest(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
    """Check a series and queue its backtest: fits and forecasts at past cutoffs, which see nothing after them.

    It takes what `/fit` takes, and `windows`, `step`, `retrain`, `level` and `compare`.
    """
    record, wait = await submit(request, idempotency_key, "backtest")
    request.scope["model"] = record.id
    headers = {"Location": addresses.link(request, f"/backtests/{record.id}")}
    with suppress(*UNAVAILABLE, BusyError):  # The backtest is accepted, and the caller must learn its id.
        ended = await state_of(request).repository.backtest(record.id, wait) if wait else record
        if ended.status == "succeeded":
            answer = await _answer(request, ended, headers)
            answer.status_code = 201
            return answer
        record = ended
    return Response(_document(record, b"null"), 202, headers, "application/json")


@router.get("/backtests", response_model=BacktestPage)
async def list_backtests(request: Request, query: Annotated[PageQuery, Query()]) -> Response:
    """The stored backtests without their results, newest first."""
    state = state_of(request)
    async with state.long_pages.turn(0) if query.limit > SHORT_PAGE else nullcontext():
        found = await state.repository.page(query.limit, query.after, "backtest")
        page = BacktestPage(items=[BacktestJob.of(record) for record in found.items], next=found.next)
        return state.transfers.response(page.model_dump_json().encode(), "application/json")


@router.get("/backtests/{id}", response_model=BacktestRecord, responses=openapi.BACKTEST_RESPONSES)
async def get_backtest(request: Request, id: Id, query: Annotated[Waiting, Query()]) -> Response:
    """A backtest's status and progress, then its result or error. `Accept` may ask for its table, as CSV or xlsx."""
    record = await state_of(request).repository.backtest(id, query.wait)
    request.scope["model"] = record.id
    return await _answer(request, record, {})


@router.delete("/backtests/{id}", status_code=204, responses=openapi.problems(404))
async def delete_backtest(request: Request, id: Id) -> None:
    """Stop the backtest if it is running, and remove it with its data."""
    repository = state_of(request).repository
    await repository.remove(await repository.backtest(id))
    request.scope["model"] = id


async def _answer(request: Request, record: ModelRecord, headers: dict[str, str]) -> Response:
    state = state_of(request)
    headers = headers | {"Vary": "Accept"}
    try:
        if (media_type := wanted_type(request)) != JSON:
            _require_table(record)
            table = await state.queries.backtest_table(record, as_workbook=media_type != CSV)
            return state.transfers.response(table, media_type, headers)
        result = await state.repository.read(record.id, "result") if record.status == "succeeded" else b"null"
    except ModelNotFoundError:
        await state.repository.backtest(record.id)  # It was deleted meanwhile, and this says so.
        raise
    return state.transfers.response(_document(record, result), "application/json", headers)


def _document(record: ModelRecord, result: bytes) -> bytes:
    """Return a backtest's record as JSON, with its stored result spliced in.

    The result goes in unparsed: a large one would hold up every other request.
    """
    return b'%b,"result":%b}' % (BacktestJob.of(record).model_dump_json().encode()[:-1], result)


def _require_table(record: ModelRecord) -> None:
    if record.error is not None:
        raise BacktestFailedError(f"backtest {record.id} failed: {record.error.message}")
    if record.status != "succeeded":
        raise BacktestNotReadyError(
            f"backtest {record.id} is {record.status} ({record.progress.fraction:.0%} done); "
            "ask again, or add wait=60 to hold the answer until it ends"
        )
