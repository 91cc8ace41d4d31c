"""What runs inside a job's own process. It touches no database: all it learns and tells goes by pipe."""

import os
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from rbfcast.core.errors import RbfcastError
from rbfcast.core.notices import Notice
from rbfcast.core.options import stored_options
from rbfcast_service.compute.faults import InternalError
from rbfcast_service.compute.questions import ask_through
from rbfcast_service.errors import ModelDamagedError
from rbfcast_service.jobs.outcomes import BACKTEST_STEP, PLANNING_STEP, Done, FitOutcome, Material, ShardResults
from rbfcast_service.schemas.feed import PANEL_REFIT
from rbfcast_service.schemas.models import Progress
from rbfcast_service.schemas.submission import Kind

MODULES = (__name__, f"{__package__}.panels", f"{__package__}.backtests")
"""What a job's process imports. A fork server that has these spares each job the time."""

_PROGRESS_SECONDS = 0.1

Tell = Callable[[float, str], None]


def fit_and_tell(parent: Connection) -> None:
    """Receive a job. Send any `Progress` or `Question`, then what is `Done`, a `Notice` or a `InternalError`."""
    kind, series, options, niceness = parent.recv()
    if sys.platform != "win32":
        os.nice(niceness)
    ask_through(parent)
    parent.send(attempt_fit(series, options, _throttled(parent.send), kind))


def _throttled(send: Callable[[Progress], None]) -> Callable[[Progress], None]:
    """Pass on each new stage, but its fraction only now and then. A panel reports after every series."""
    stage, due = None, 0.0

    def send_some(progress: Progress) -> None:
        nonlocal stage, due
        if progress.stage != stage or time.monotonic() >= due:
            stage, due = progress.stage, time.monotonic() + _PROGRESS_SECONDS
            send(progress)

    return send_some


def attempt_fit(
    series: Material, options: dict[str, Any], send: Callable[[Progress], None], kind: Kind = "fit"
) -> Done | Notice | InternalError:
    def tell(fraction: float, stage: str) -> None:
        send(Progress(fraction=round(fraction, 3), stage=stage))

    try:
        return _assemble(series, options) if isinstance(series, ShardResults) else _WORK[kind](series, options, tell)
    except (RbfcastError, ModelDamagedError) as error:
        return Notice(code=error.code, message=str(error))
    except MemoryError:
        return Notice(code="out_of_memory", message="the fit ran out of memory; use fewer points or centers")
    except Exception as error:
        return InternalError.of(error)


def _fit(series: bytes, options: dict[str, Any], tell: Tell) -> Done:
    # Imported here, since the worker imports this module too, and has no use for the numerics.
    from rbfcast.core.series import Series
    from rbfcast.forecasting.persistence.files import dump, load_sent
    from rbfcast.forecasting.training import train
    from rbfcast_service.jobs import panels

    if series.startswith(PANEL_REFIT):
        return panels.begin(panels.gather(series.removeprefix(PANEL_REFIT), tell), stored_options(options), tell)
    if not isinstance(sent := load_sent(series), Series):
        return panels.begin(sent, stored_options(options), tell)
    model = train(sent, stored_options(options), tell)
    return FitOutcome(dump(model), model.input, model.report)


def _backtest(series: bytes, options: dict[str, Any], tell: Tell) -> Done:
    from rbfcast_service.jobs import backtests

    return backtests.begin(series, options, tell)


def _part(task: bytes, options: dict[str, Any], tell: Tell) -> Done:
    from rbfcast_service.jobs import backtests, panels

    if task.startswith(PLANNING_STEP):
        return panels.run_step(task, stored_options(options))
    return backtests.run_fit(task, options, tell) if task.startswith(BACKTEST_STEP) else panels.fit_part(task, tell)


def _assemble(pieces: ShardResults, options: dict[str, Any]) -> Done:
    from rbfcast_service.jobs import backtests, panels

    if pieces.sent is not None:
        return panels.resume(pieces.sent, pieces, stored_options(options))
    return backtests.assemble(pieces, options) if pieces.head.startswith(BACKTEST_STEP) else panels.assemble(pieces)


_WORK = {"fit": _fit, "backtest": _backtest, "part": _part}
