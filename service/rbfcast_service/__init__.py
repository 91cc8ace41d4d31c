"""The rbfcast service: HTTP API, fit workers, storage and the command line."""

from importlib.metadata import version

__version__ = version("rbfcast")
