"""Fitted networks and the recursion that turns them into a multi-step forecast."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rbfcast.arrays import Floats
from rbfcast.embedding import Embedding
from rbfcast.kernels import roll
from rbfcast.network import Network

_MARGIN = 0.25  # how far outside its training range, in ranges, a network may go


@dataclass(frozen=True, eq=False)
class Member:
    """A network that maps the state at t to the value at t + lead, both as (value - offset) / scale."""

    method: str
    embedding: Embedding
    lead: int
    offset: float
    scale: float
    network: Network
    width_scale: float

    @property
    def memory(self) -> int:
        return self.embedding.span + self.lead - 1

    def forecast(self, histories: Floats, steps: int) -> Floats:
        """Continue each row of `histories`; shape (rows, steps)."""
        paths = np.empty((len(histories), self.memory + steps))
        paths[:, : self.memory] = (histories[:, -self.memory :] - self.offset) / self.scale
        units, lags = self.network.units, self.embedding.lags
        columns = np.ascontiguousarray(units.centers.T)
        roll(
            paths,
            self.memory,
            lags,
            self.lead,
            columns,
            units.rates,
            self.network.weights,
            -_MARGIN,
            1 + _MARGIN,
        )
        return paths[:, self.memory :] * self.scale + self.offset

    def describe(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "dimension": self.embedding.dimension,
            "delay": self.embedding.delay,
            "lead": self.lead,
            "centers": len(self.network.units),
            "width": float(np.median(self.network.units.widths)),
            "width_scale": self.width_scale,
        }
