"""What runs inside a fit's own process. It touches no database: all it learns and tells goes by pipe."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from rbfcast.errors import RbfcastError
from rbfcast.fitting import fit_series
from rbfcast.options import FitOptions, parse_options
from rbfcast.persistence import dump_model, load_series
from rbfcast_service.schemas import Notice, Progress


@dataclass(frozen=True)
class Fitted:
    file: bytes
    report: dict[str, Any]


@dataclass(frozen=True)
class Fault:
    """An exception that no input should cause."""

    trace: str


def fit_and_tell(parent: Connection) -> None:
    """Receive a series and options. Send any number of `Progress`, then a `Fitted`, a `Notice` or a `Fault`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(19)  # Forecasts are waited for; fits take what is left.
    with suppress(OSError):  # When Linux runs out of memory, it is to kill a fit, not the service.
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):  # The worker died, and another will run this fit again.
        series, options = parent.recv()
        parent.send(attempt_fit(series, options, parent.send))


def attempt_fit(series: bytes, options: dict[str, Any], send: Callable[[Progress], None]) -> Fitted | Notice | Fault:
    def tell(fraction: float, stage: str) -> None:
        send(Progress(fraction=round(fraction, 3), stage=stage))

    try:
        # The options for reading have done their work, perhaps under an earlier version's limits.
        fit_options, _ = parse_options(
            {name: options[name] for name in options.keys() & FitOptions.model_fields.keys()}
        )
        model = fit_series(load_series(series), fit_options, tell)
        return Fitted(dump_model(model), model.report)
    except RbfcastError as error:
        return Notice(code=error.code, message=str(error))
    except MemoryError:
        return Notice(code="out_of_memory", message="the fit ran out of memory; use fewer points or centers")
    except Exception as error:
        # This goes to the log, so it leaves out the message, which may quote the series.
        return Fault(f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}")


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
