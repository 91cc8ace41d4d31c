"""One fitted network of a committee, with all that it needs to read a history."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rbfcast.arrays import Floats, Integers
from rbfcast.denoising import NoiseModel
from rbfcast.embedding import Embedding
from rbfcast.frames import Frame
from rbfcast.kernels import SHAPES
from rbfcast.network import Network

_FILTER_STEPS = 100  # older values say next to nothing about a chaotic state


@dataclass(frozen=True, eq=False, kw_only=True)
class Member:
    """Maps the state s at time t to the values from t + lead on, as network(s @ projection) + (s, 1) @ linear.

    States and outputs are (value in the frame - offset) / scale. With one output the member is recursive; with
    several it forecasts that many steps directly.
    """

    method: str
    embedding: Embedding
    lead: int = 1
    offset: float = 0.0
    scale: float = 1.0
    projection: Floats  # (dimension, network inputs)
    network: Network  # weights of shape (units, outputs)
    linear: Floats  # (dimension + 1, outputs)
    low: float  # the training range, in the frame
    high: float
    growth: float = 0.0  # how fast a trend may leave that range, in ranges per step
    frame: Frame = field(default_factory=Frame)
    dynamic: bool = False  # whether it models the series as a deterministic system
    noise_ratio: float = 0.0  # if positive, histories are filtered through the network (see `denoising`)
    least_history: int = 0  # if positive, a history this long will do, and its mean stands in for older values
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The compiled recursion trusts these sizes, and a member may come from a file.
        (units, rank), lags, outputs = self.network.units.centers.shape, self.embedding.dimension, self.outputs
        shapes = self.projection.shape, self.network.weights.shape, self.linear.shape
        if shapes != ((lags, rank), (units, outputs), (lags + 1, outputs)) or min(self.lead, outputs) < 1:
            raise ValueError("a member's parts do not fit together")
        if self.dynamic and outputs != 1:
            raise ValueError("a dynamic member has one output")

    @classmethod
    def of_dynamics(cls, embedding: Embedding, network: Network, values: Floats, **fields: Any) -> "Member":
        """A dynamic member that is its network alone, trained on `values`."""
        return cls(
            embedding=embedding,
            network=Network(network.units, network.weights.reshape(-1, 1)),
            linear=np.zeros((embedding.dimension + 1, 1)),
            low=float(values.min()),
            high=float(values.max()),
            dynamic=True,
            **fields,
        )

    @property
    def outputs(self) -> int:
        return int(self.linear.shape[-1])

    @property
    def reach(self) -> int:
        """How many past values one step reads."""
        return self.embedding.span + self.lead - 1

    @property
    def memory(self) -> int:
        """How many past values a forecast may read."""
        return self.reach + _FILTER_STEPS * self.dynamic

    def packed(self) -> tuple[Integers, Floats]:
        """The sizes and the numbers, in the order in which `kernels.roll` reads them."""
        units, embedding = self.network.units, self.embedding
        sizes = [embedding.dimension, embedding.delay, self.lead, self.projection.shape[1], len(units)]
        parts = [self.projection.T, units.centers.T, units.rates, np.vstack([self.network.weights, self.linear]).T]
        layout = np.array([*sizes, SHAPES.index(units.shape), bool(units.odd), self.outputs], np.int64)
        return layout, np.concatenate([[self.offset, self.scale], *(part.ravel() for part in parts)], dtype=float)

    def slopes(self, values: Floats) -> Floats:
        """The gradient of the first output by the state, at each complete state of `values`."""
        return self.network.slopes(self._states(values) @ self.projection) @ self.projection.T + self.linear[:-1, 0]

    def filtered(self, history: Floats) -> Floats:
        """The history less its likeliest observation noise."""
        recent = history[-self.reach - _FILTER_STEPS :]
        if not self.noise_ratio or len(recent) <= self.reach:
            return history
        predicted = self.network(self._states(recent[:-1]) @ self.projection)[:, 0] * self.scale + self.offset
        model = NoiseModel(self.embedding, self.slopes(recent[:-1]), self.noise_ratio)
        return np.concatenate([history[: -len(recent)], recent - model.noise(recent[self.reach :] - predicted)])

    def describe(self) -> dict[str, Any]:
        units = self.network.units
        return {
            "method": self.method,
            "dimension": self.embedding.dimension,
            "delay": self.embedding.delay,
            "lead": self.lead,
            "centers": len(units),
            **({"basis": units.shape} if len(units) else {}),
            **self.settings,
        }

    def _states(self, values: Floats) -> Floats:
        times = np.arange(self.embedding.span - 1, len(values))
        return self.embedding.states((values - self.offset) / self.scale, times)
