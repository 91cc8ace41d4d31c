"""What runs inside a fit's own process. It touches no database: all it learns and tells goes by pipe."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from rbfcast.errors import RbfcastError
from rbfcast.notices import Notice
from rbfcast.options import stored_options
from rbfcast.report import InputReport, Report
from rbfcast_service.processes.faults import Fault
from rbfcast_service.schemas import Progress


@dataclass(frozen=True)
class Fitted:
    file: bytes
    input: InputReport  # with what the fit set aside
    report: Report


def fit_and_tell(parent: Connection) -> None:
    """Receive what to fit. Send any number of `Progress`, then a `Fitted`, a `Notice` or a `Fault`."""
    series, options, niceness = parent.recv()
    if sys.platform != "win32":
        os.nice(niceness)
    parent.send(attempt_fit(series, options, parent.send))


def attempt_fit(series: bytes, options: dict[str, Any], send: Callable[[Progress], None]) -> Fitted | Notice | Fault:
    # Imported here, since the worker imports this module too, and has no use for the numerics.
    from rbfcast.fitting import fit_series
    from rbfcast.storage.files import dump, load_series

    def tell(fraction: float, stage: str) -> None:
        send(Progress(fraction=round(fraction, 3), stage=stage))

    try:
        model = fit_series(load_series(series), stored_options(options), tell)
        return Fitted(dump(model.fitted), model.input, model.report)
    except RbfcastError as error:
        return Notice(code=error.code, message=str(error))
    except MemoryError:
        return Notice(code="out_of_memory", message="the fit ran out of memory; use fewer points or centers")
    except Exception as error:
        return Fault.of(error)
