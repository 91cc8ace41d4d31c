"""How errors follow one another in the smooth series of a panel, and in its rough ones.

A slow seller's errors are mostly chance, and cancel in a total. A fast seller's are more of its level, and add up.
"""

from dataclasses import dataclass

import numpy as np

from rbfcast.core.arrays import Floats
from rbfcast.uncertainty.error_process import ErrorProcess

_ROWS = 400  # the latest of a series, that show its roughness
_MOST_CLASSES = 3  # one for each doubling of the roughness
_LEAST_SERIES = 4  # of a class
_SMOOTHEST = 1e-9


def roughness(values: Floats) -> float:
    """Return a series' mean change in one step, over its mean size."""
    recent = values[-_ROWS:]
    return max(float(np.abs(recent[1:] - recent[:-1]).sum() / (np.abs(recent).sum() or 1)), _SMOOTHEST)


@dataclass(frozen=True, eq=False)
class ErrorClasses:
    """An error process for each range of roughness, the smoothest first."""

    processes: tuple[ErrorProcess, ...]
    edges: tuple[float, ...] = ()  # the roughness between each two

    @classmethod
    def of(cls, errors: Floats, by_window: Floats) -> "ErrorClasses":
        """Fit them to `errors` (windows, steps), given the roughness of each window's series."""
        by_series = np.unique(by_window)
        doublings = np.ptp(np.quantile(np.log2(by_series), [0.1, 0.9]))
        count = max(min(int(np.ceil(doublings)), len(by_series) // _LEAST_SERIES, _MOST_CLASSES), 1)
        edges = np.quantile(by_series, np.arange(1, count) / count)
        classes = np.searchsorted(edges, by_window)
        parts = [errors[classes == number] for number in range(count)]
        return cls(tuple(ErrorProcess.of(part[..., None], part.size) for part in parts), tuple(edges.tolist()))

    def process_of(self, values: Floats) -> ErrorProcess:
        """Return the process of a series with these values."""
        return self.processes[np.searchsorted(self.edges, roughness(values)) if self.edges else 0]
