"""Pausing Python's garbage collector while the objects of thousands of series or records are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused_gc() -> Iterator[None]:
    """Run no collection in the block. Its objects all live on, and a pass over the heap takes a tenth of a second."""
    if not gc.isenabled():  # Another thread may be about to resume it, so only one that will resume it pauses it.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
