"""Loading large libraries at less cost in time and memory."""

import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rbfcast.core.collector import paused_gc


@contextmanager
def frozen_gc() -> Iterator[None]:
    """Pause the garbage collector while objects are made that stay, and then freeze them.

    Sweeping them finds little, and in a forked child it would copy their pages.
    """
    with paused_gc():
        try:
            yield
        finally:
            gc.freeze()


def calm_blas_threads() -> None:
    """Keep OpenBLAS's threads from spinning for a tenth of a second when they start, and after all their work.

    It holds for this process's children and, if NumPy is yet to be imported, for itself.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")  # as a power of two of cycles


def import_api() -> None:
    """Import the library, without two parts of NumPy that SciPy imports and no fit uses. They would take 5 MB."""
    _defer("numpy.f2py")
    _defer("numpy.testing")
    importlib.import_module("rbfcast.api")


def _defer(name: str) -> None:
    """Let a submodule be imported at no cost, and run when something first looks inside it."""
    package, _, attribute = name.rpartition(".")
    parent = importlib.import_module(package)
    if name in sys.modules or (spec := importlib.util.find_spec(name)) is None or spec.loader is None:
        return
    spec.loader = importlib.util.LazyLoader(spec.loader)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setattr(parent, attribute, module)
