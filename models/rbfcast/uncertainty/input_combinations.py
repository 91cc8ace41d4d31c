"""Which values of the inputs were logged together, and how far a plan lies from those.

Each input may keep within its own range while the plan goes where the log never was, as when two inputs always rose
together or were only moved one at a time. The measure is the distance to the nearest logged row, less the distance
at which one part of the log usually lies from the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from rbfcast.core.arrays import Floats, Integers, spread_evenly
from rbfcast.core.libraries import spatial
from rbfcast.core.reports.fit import Contribution
from rbfcast.core.series import Series

_LEVELS = 20  # steps of the grid across each input's range
_MOST_CELLS = 2000  # of that grid, kept for one group of inputs
_MOST_INPUTS = 6
_PARTS = 10  # of the log, each of which stands for an ordinary future of the others
_ORDINARY = 0.8  # the quantile of their distances that is ordinary, so that one odd episode does not set it


@dataclass(frozen=True, eq=False)
class InputGroup:
    """The values that two or more inputs took together, as the cells of a grid over their ranges."""

    columns: Integers
    low: Floats
    extent: Floats
    cells: Integers  # (cells, columns)
    ordinary: float  # the distance, in ranges, that an ordinary future may have from them

    @classmethod
    def of(cls, values: Floats, columns: Integers) -> "InputGroup":
        """Gather these columns of the logged rows, which are in the order of time."""
        logged = values[:, columns]
        low, extent = logged.min(axis=0), np.ptp(logged, axis=0)
        places = np.rint((logged - low) / extent * _LEVELS).astype(np.int64)
        parts = [*map(_distinct_cells, np.array_split(places, _PARTS))]
        farthest = []
        for number, part in enumerate(parts):
            others = _distinct_cells(np.vstack(parts[:number] + parts[number + 1 :]))
            farthest.append(_joint_distances(spatial.KDTree(others), part).max())
        ordinary = float(np.quantile(farthest, _ORDINARY))
        return cls(columns, low, extent, _distinct_cells(places).astype(np.int8), ordinary)

    def excess(self, future: Floats) -> Floats:
        """Return how many ranges further than is ordinary each row of all variables lies from the logged ones."""
        places = (future[:, self.columns] - self.low) / self.extent * _LEVELS
        return (_joint_distances(self._tree, places) - self.ordinary).clip(0)

    @cached_property
    def _tree(self) -> "spatial.KDTree":
        return spatial.KDTree(self.cells)


def input_groups(series: Series, contributions: Sequence[Contribution]) -> tuple[InputGroup, ...]:
    """Return each pair of the inputs that matter most, and all of them as one, where the model uses any.

    An input that it leaves out counts too: it may only have seemed idle because it moved with another.
    """
    schema = series.schema
    by_name = {contribution["name"]: contribution for contribution in contributions}
    inputs = range(schema.predicted, schema.sent)
    found = {column: by_name[schema.variables[column].source or schema.variables[column].name] for column in inputs}
    ranked = sorted(found, key=lambda column: (not found[column]["used"], -found[column]["gain"]))
    varied = sorted([column for column in ranked if np.ptp(series.values[:, column])][:_MOST_INPUTS])
    if len(varied) < 2 or len(series) < _PARTS:
        return ()
    groups = dict.fromkeys([*combinations(varied, 2), tuple(varied)])
    used = [group for group in groups if any(found[column]["used"] for column in group)]
    return tuple(InputGroup.of(series.values, np.array(group)) for group in used)


def _distinct_cells(places: Integers) -> Integers:
    """Return the distinct rows, or an even sample of them if they are many."""
    codes = np.ravel_multi_index(tuple(places.T), (_LEVELS + 1,) * places.shape[1])
    rows = np.unique(codes, return_index=True)[1]
    return places[rows[spread_evenly(len(rows), _MOST_CELLS)]]


def _joint_distances(cells: "spatial.KDTree", places: Floats | Integers) -> Floats:
    """Return the ranges by which the inputs must move in all to reach a cell, less those that each alone would need."""
    together = cells.query(places, p=1)[0]
    alone = [
        np.abs(wanted[:, None] - np.unique(logged)).min(axis=1)
        for wanted, logged in zip(places.T, cells.data.T, strict=True)
    ]
    return np.asarray((together - np.sum(alone, axis=0)) / _LEVELS)
