"""Imported once by the fork server, so that every child starts with the library loaded and compiled."""

import signal

from rbfcast_service.compute import loading, warming

# Ctrl-C and service managers signal the whole process group. The service alone decides when a child stops:
# a fit that died of the signal would look like one that crashed. Loading is slow, so this comes first.
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
# Says that a child has filled the cache. A fork server takes no other orders than to fork.
signal.signal(signal.SIGUSR1, lambda *_: warming.load_or_compile())

with loading.frozen_gc():
    loading.import_api()  # Otherwise every job would spend 0.4 s on importing it, pandas and all.
warming.load_if_cached()
