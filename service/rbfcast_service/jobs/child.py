"""What runs inside a fit's own process. It touches no database: all it learns and tells goes by pipe."""

import multiprocessing
import os
import signal
import sys
import threading
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from rbfcast.errors import RbfcastError
from rbfcast.fitting import fit_series
from rbfcast.options import parse_options
from rbfcast.persistence import dump_model, load_series
from rbfcast_service.schemas import Notice, Progress


@dataclass(frozen=True)
class Fitted:
    file: bytes
    report: dict[str, Any]


def fit_and_tell(series: bytes, options: dict[str, Any], parent: Connection) -> None:
    """Send any number of `Progress`, then a `Fitted` or the `Notice` of a failure."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(19)  # Forecasts are waited for; fits take what is left.
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    def tell(fraction: float, stage: str) -> None:
        parent.send(Progress(fraction=round(fraction, 3), stage=stage))

    try:
        model = fit_series(load_series(series), parse_options(options)[0], tell)
        parent.send(Fitted(dump_model(model), model.report))
    except RbfcastError as error:
        parent.send(Notice(code=error.code, message=str(error)))
    except MemoryError:
        parent.send(Notice(code="out_of_memory", message="the fit ran out of memory; use fewer points or centers"))
    except BrokenPipeError:
        pass  # The worker died, and another will run this fit again.


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
