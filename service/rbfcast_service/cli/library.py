"""Importing the library for a command. On a small file, that and sweeping it up at the exit take most of the time."""

from rbfcast.core.libraries import import_for_fitting
from rbfcast_service.compute import loading


@loading.frozen_gc()
def prepare_to_load() -> None:
    """Import what a saved model needs."""
    loading.import_api()


@loading.frozen_gc()
def prepare_to_fit() -> None:
    """Import what reading and fitting a file need."""
    loading.import_api()
    import_for_fitting()
