"""Fingerprints of readings, which are stored with their idempotency keys."""

import hashlib

from rbfcast.core.arrays import Floats
from rbfcast.reading.times.stamps import Stamps


def fingerprint_of(values: Floats, stamps: Stamps | None, is_numbered: bool, prefix: bytes = b"") -> str:
    """Return a hash of the readings, which distinguishes a retry from other readings under the same key."""
    times = b"" if stamps is None else stamps.instants.tobytes()
    if is_numbered and stamps is not None and stamps.numbers is not None:  # whose instants count from the first
        times = stamps.numbers.tobytes()
    return hashlib.sha256(prefix + values.tobytes() + times).hexdigest()
