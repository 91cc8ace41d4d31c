"""Imported once by the fork server, so that every fit starts with the library loaded and compiled."""

import gc
import signal

# Ctrl-C and service managers signal the whole process group. The worker alone decides when a fit stops:
# a fit that died of the signal would look like one that crashed. The imports are slow, so this comes first.
signal.signal(signal.SIGINT, signal.SIG_IGN)
signal.signal(signal.SIGTERM, signal.SIG_IGN)

from rbfcast.fitting import warm_up  # noqa: E402

warm_up()
gc.freeze()  # A child that swept these objects would have to copy their pages.
