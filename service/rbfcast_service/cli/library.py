"""Importing the library for a command. On a small file, that and sweeping it up at the exit take most of the time."""

import atexit
import gc

from rbfcast_service.compute import loading


@loading.frozen_gc()
def prepare_library() -> None:
    """Import the library. What only some files need, such as pandas, comes later, and is not swept up either."""
    loading.import_api()
    atexit.register(gc.freeze)
