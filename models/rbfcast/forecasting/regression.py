"""`fit_network`: a classic RBF network on plain (inputs, targets), with no series involved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rbfcast.core.arrays import Floats
from rbfcast.core.blas import one_thread
from rbfcast.core.errors import InputError
from rbfcast.core.options import MAX_MAGNITUDE, MAX_VARIABLES, ReadOptions, parse_options
from rbfcast.rbf.centers.training import METHODS, train_network
from rbfcast.rbf.network import Network

_FOR_SERIES = {"horizon", "dimension", "delay", "lead", "minimum", "maximum", "outliers", *ReadOptions.model_fields}


@dataclass(frozen=True, eq=False)
class Regression:
    """A network that works on each input and each target scaled to [0, 1], and is called in the user's units."""

    network: Network
    input_offsets: Floats
    input_scales: Floats
    offset: Floats  # of the shape of one sample's target
    scale: Floats

    @property
    def centers(self) -> Floats:
        return self.network.units.centers * self.input_scales + self.input_offsets

    def predict(self, inputs: ArrayLike) -> Floats:
        table = _table(inputs, "inputs")
        if table.shape[1] != len(self.input_scales):
            raise InputError(f"inputs have {table.shape[1]} columns; send {len(self.input_scales)}, as in training")
        outputs = self.network((table - self.input_offsets) / self.input_scales)
        return np.asarray(outputs.reshape(len(table), *np.shape(self.offset)) * self.scale + self.offset)


def fit_network(inputs: ArrayLike, targets: ArrayLike, *, method: str = "kohonen_ols", **options: Any) -> Regression:
    """Fit one of the papers' networks to plain samples.

    Args:
        inputs: Of shape (samples,) or (samples, columns). Each column is scaled by its own range.
        targets: Of shape (samples,) or (samples, outputs). The outputs share the hidden units, and each is scaled by
            its own range. With several, `predict` gives a column for each.
        method: `ioc_gb`, `kohonen_ols`, `kmeans`, `ols` or `ran`.
        **options: Those of `fit` that do not concern time, such as `centers`, `width` or `refine`.

    Raises:
        InputError: The samples or an option cannot be used.

    Example:
        >>> import numpy as np, rbfcast
        >>> x = np.linspace(-2, 2, 200)
        >>> rbfcast.fit_network(x, x**2, centers=10).predict([1.5]).round(2).tolist()
        [2.25]
    """
    settings, _ = parse_options({"method": method, **options})
    if method not in METHODS:
        raise InputError(f"method {method} needs a series; use one of {', '.join(METHODS)}", "invalid_option")
    if unused := sorted(_FOR_SERIES & options.keys()):
        raise InputError(f"{unused[0]} applies only to a series; leave it out", "invalid_option")
    table, outputs = _table(inputs, "inputs"), _table(targets, "targets")
    if len(outputs) != len(table):
        raise InputError(f"there are {len(table)} inputs and {len(outputs)} targets; send one target per input")
    if outputs.shape[1] > MAX_VARIABLES:
        raise InputError(
            f"targets have {outputs.shape[1]:,} columns; the limit is {MAX_VARIABLES}", "too_many_variables"
        )
    offsets, ranges = table.min(axis=0), np.ptp(table, axis=0)
    scales = np.where(ranges > 0, ranges, 1)
    offset, scale = outputs.min(axis=0), np.ptp(outputs, axis=0)
    with one_thread():
        network, _factor = train_network(
            (table - offsets) / scales, (outputs - offset) / np.where(scale > 0, scale, 1), settings
        )
    return Regression(network, offsets, scales, offset.squeeze(), scale.squeeze())


def _table(values: ArrayLike, name: str) -> Floats:
    try:
        table = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in rows of equal length", "invalid_value") from None
    if table.ndim not in (1, 2) or not table.size or not (np.abs(table) <= MAX_MAGNITUDE).all():
        raise InputError(f"{name} must be a list or table of finite numbers, and not empty", "invalid_value")
    return np.asfortranarray(table.reshape(len(table), -1))  # NumPy is slow to go along short rows
