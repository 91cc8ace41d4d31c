"""One fitted network, with all that it needs to read a state."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from rbfcast.core.arrays import Floats, Integers
from rbfcast.core.embedding import Embedding, Taps
from rbfcast.core.reports.fit import NetworkReport
from rbfcast.core.schema import Schema
from rbfcast.rbf.kernels import SHAPES
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.precise_network import PreciseNetwork

Setting = str | float | bool | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """Maps a state s to the next rows, as network(s @ projection) + (s, 1) @ linear.

    States and outputs are (value - offset) / scale, variable by variable. The outputs run row by row through the
    first `predicted` variables. With one row the predictor is recursive; with several it forecasts them directly.
    """

    taps: Taps
    predicted: int
    offset: Floats  # (variables,)
    scale: Floats
    projection: Floats  # (taps, network inputs)
    network: Network  # weights of shape (units, outputs)
    linear: Floats  # (taps + 1, outputs)
    about: NetworkReport

    def __post_init__(self) -> None:
        # The compiled recursion trusts these sizes, and a predictor may come from a file.
        units, rank = self.network.units.centers.shape
        size = len(self.taps)
        outputs = self.linear.shape[-1]
        columns = self.taps.columns
        ages = self.taps.ages
        variables = len(self.offset)
        arrays = self.projection, self.network.weights, self.linear, self.offset, self.scale, columns, ages
        shapes = (size, rank), (units, outputs), (size + 1, outputs), (variables,), (variables,), (size,), (size,)
        if (
            tuple(array.shape for array in arrays) != shapes
            or not 1 <= self.predicted <= min(variables, outputs)
            or outputs % self.predicted
            or not ((columns >= 0) & (columns < variables) & (ages >= (columns < self.predicted))).all()
        ):
            raise ValueError("a predictor's parts do not fit together")

    @classmethod
    def of(
        cls,
        method: str,
        schema: Schema,
        embedding: Embedding,
        *,
        taps: Taps | None = None,
        linear: Floats | None = None,
        network: Network | None = None,
        projection: Floats | None = None,
        offset: Floats | None = None,
        scale: Floats | None = None,
        **settings: Setting,
    ) -> "Predictor":
        """Build a predictor from a linear part, a network or both.

        A part that is left out does nothing, and `taps` default to the embedding's. `settings` go into the report.
        """
        taps = taps or embedding.taps(schema)
        variables = len(schema.variables)
        if network is None:
            assert linear is not None
            network = Network(Units(np.empty((0, 0)), np.empty(0)), np.empty((0, linear.shape[1])))
        units = network.units
        outputs = network.weights.shape[1]
        about: dict[str, Any] = {
            "method": method,
            "dimension": embedding.dimension,
            "delay": embedding.delay,
            "lead": embedding.lead,
            "centers": len(units),
            **({"basis": units.shape} if len(units) else {}),
            "transform": None,
            "seasons": [],
        }
        return cls(
            taps=taps,
            predicted=schema.predicted,
            offset=np.zeros(variables) if offset is None else offset,
            scale=np.ones(variables) if scale is None else scale,
            projection=np.eye(len(taps), units.centers.shape[1]) if projection is None else projection,
            network=network,
            linear=np.zeros((len(taps) + 1, outputs)) if linear is None else linear,
            about=cast(NetworkReport, about | settings),
        )

    @property
    def rows(self) -> int:
        """How many steps one state predicts."""
        return int(self.linear.shape[1]) // self.predicted

    @property
    def is_law(self) -> bool:
        """Whether it was found to be the system's own equations, which hold off the attractor too."""
        return bool(self.about.get("law"))

    @property
    def nbytes(self) -> int:
        """The bytes that its arrays take."""
        parts = self.projection, self.network.units.centers, *self._weights, self.linear
        return sum(part.nbytes for part in parts)

    @property
    def reads(self) -> frozenset[int]:
        """The columns that affect its output."""
        weighted = self.linear[:-1].any(axis=1) | self.projection.any(axis=1)
        return frozenset(self.taps.columns[weighted].tolist())

    def packed(self) -> tuple[Integers, Integers, Floats]:
        """Return the sizes, the taps and the numbers, in the order in which `rolling.roll` reads them."""
        units = self.network.units
        read = self.taps.columns
        written = np.arange(self.linear.shape[1]) % self.predicted
        readout = np.vstack([*self._weights, self.linear, self.scale[written], self.offset[written]]).T
        parts = [self.offset[read], self.scale[read], self.projection.T, units.centers.T, units.rates, readout]
        sizes = [len(read), self.projection.shape[1], len(units), SHAPES.index(units.shape), units.odd, len(written)]
        sizes.append(isinstance(self.network, PreciseNetwork))
        numbers = np.concatenate([part.ravel() for part in parts], dtype=float)
        return np.array(sizes, np.int64), self.taps.offsets(len(self.offset)).astype(np.int64), numbers

    def one_step(self, values: Floats) -> Floats:
        """Return the prediction of each row of `values` that has a state; shape (rows, predicted)."""
        if len(self.offset) == 1 and not len(self.network.units):  # A long window need not be copied for each row.
            weights = np.bincount(self.taps.ages, self.linear[:-1, 0])[1:]
            sums = np.convolve((values[:-1, 0] - self.offset) / self.scale, weights, "valid") + self.linear[-1, 0]
            return np.asarray(sums[: len(values) - len(weights), None] * self.scale + self.offset)
        states = self._states(values)
        return self._outputs(states, self.network(states @ self.projection))

    def linearized(self, values: Floats) -> tuple[Floats, Floats]:
        """Return `one_step`, and its Jacobian by the state in scaled units, of shape (rows, predicted, taps)."""
        states = self._states(values)
        outputs, inner = self.network.linearized(states @ self.projection)
        rows, rank = len(states), inner.shape[2]
        by_state = inner[:, : self.predicted].reshape(rows * self.predicted, rank) @ self.projection.T
        slopes = by_state.reshape(rows, self.predicted, -1) + self.linear[:-1, : self.predicted].T
        return self._outputs(states, outputs), slopes

    def slopes(self, values: Floats) -> Floats:
        """Return the Jacobian of `linearized`."""
        return self.linearized(values)[1]

    def _outputs(self, states: Floats, of_network: Floats) -> Floats:
        """Return the first row's predictions, from the network's part of them."""
        first_row = slice(self.predicted)
        linear = states @ self.linear[:-1, first_row] + self.linear[-1, first_row]
        return np.asarray((of_network[:, first_row] + linear) * self.scale[first_row] + self.offset[first_row])

    @property
    def _weights(self) -> tuple[Floats, ...]:
        """The network's weights, and then their low parts if it has any."""
        if isinstance(self.network, PreciseNetwork):
            return self.network.weights, self.network.low_weights
        return (self.network.weights,)

    def _states(self, values: Floats) -> Floats:
        return self.taps.states((values - self.offset) / self.scale, np.arange(self.taps.reach, len(values)))
