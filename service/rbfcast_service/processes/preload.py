"""Imported once by the fork server, so that every child starts with the library loaded and compiled."""

import ctypes
import gc
import os
import signal
from contextlib import suppress
from pathlib import Path

# Ctrl-C and service managers signal the whole process group. The service alone decides when a child stops:
# a fit that died of the signal would look like one that crashed. The imports are slow, so this comes first.
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)

from numba.core import event  # noqa: E402

from rbfcast.fitting import warm_up  # noqa: E402
from rbfcast_service.processes import COMPILING_SIGN  # noqa: E402


class _Sign(event.Listener):
    """Shows the service that the kernels were not in the cache. A fork server has no pipe to say so."""

    def on_start(self, _: object) -> None:
        with suppress(KeyError, OSError):
            Path(os.environ[COMPILING_SIGN]).touch()

    def on_end(self, _: object) -> None:
        pass


with event.install_listener("numba:compile", _Sign()):
    warm_up()
gc.collect()
with suppress(AttributeError, OSError, TypeError):  # Only glibc has this, which gives back what compiling has freed.
    ctypes.CDLL(None).malloc_trim(0)
gc.freeze()  # A child that swept these objects would have to copy their pages.
