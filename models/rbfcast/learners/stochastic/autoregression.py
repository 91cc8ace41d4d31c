"""Robust autoregressions: a linear part on a window of the past, and Gaussian units for what that leaves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from typing import Literal

import numpy as np

from rbfcast.core.arrays import Floats, spread_evenly
from rbfcast.core.embedding import Embedding
from rbfcast.core.series import Series
from rbfcast.learners.base import MOST_ROWS, Learner, SearchContext
from rbfcast.learners.composite.releveled import Releveled
from rbfcast.learners.forecaster import Forecaster
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.rbf.network import Network, Units
from rbfcast.rbf.ridge import robust_ridge

_SAMPLES = 6000  # the latest ones
_TARGETS = 200_000  # of all samples; one that predicts many rows shares most of them with its neighbors
_CELLS = 60_000  # of the states at a time, so that long windows stay in the processor's cache
_SPANS = 40, 600  # the least and most rows of a window, which otherwise spans four horizons
_REACH = 1.5  # mean residuals, beyond which a residual's size no longer counts
_SHORT_SPAN = 16
_CENTERS, _CENTERS_SPAN, _NONLINEAR_SPAN = 60, 32, 3
_ROOM_FOR_CENTERS, _ROOM_FOR_DIRECT = 80, 200  # rows, below which such candidates only add noise
_SEASONAL_SPAN = 1500  # rows, at most


def offers(context: SearchContext) -> list[Learner]:
    room, options = context.room, context.options
    span = max(min(room // 4, max(4 * context.horizon, _SPANS[0]), _SPANS[1]), 2)
    recursive = Autoregression(context.window(span), 1, "median", sharp=24)
    direct = replace(recursive, rows=1 if options.lead else min(context.horizon, max(room // 4, 1), MOST_ROWS), sharp=8)
    short = replace(direct, embedding=context.window(min(room // 8, _SHORT_SPAN)))
    offered: list[Learner] = [recursive, replace(recursive, anchor="last"), short]
    centers = min(options.centers or _CENTERS, _CENTERS)
    if room >= _ROOM_FOR_CENTERS:
        offered.append(replace(direct, embedding=context.window(_NONLINEAR_SPAN), centers=centers // 2 or 1, width=0.7))
    if room >= _ROOM_FOR_DIRECT:
        offered.append(replace(direct, anchor="last"))
        offered.append(replace(direct, embedding=context.window(min(span, _CENTERS_SPAN)), centers=centers))
    if 0 < context.foresight < room // 4:
        leading = replace(recursive, embedding=context.window(context.foresight + 3), sharp=context.foresight + 3)
        offered += [leading, replace(leading, anchor="last")]
    longest = max(context.periods, default=np.inf)
    if recursive.embedding.delay == 1 and longest + 2 < min(room // 2, _SEASONAL_SPAN):
        cycles = context.window(max(min(room // 2.5, 3 * longest, _SEASONAL_SPAN), longest) + 2)
        offered.append(Autoregression(cycles, 1, "last", seasonal_lags=context.periods))
    return offered


@dataclass(frozen=True)
class Autoregression(Learner):
    embedding: Embedding
    rows: int  # that one state predicts
    anchor: Literal["median", "last"]  # what states and targets are measured from
    centers: int = 0
    sharp: int = 8  # lags seen one by one; older ones are averaged in growing blocks
    seasonal_lags: tuple[float, ...] = ()
    width: float = 1  # of the units, over the spread of the states

    def learn(self, series: Series) -> Forecaster:
        taps, predicted, variables = self.embedding.taps(series.schema), series.schema.predicted, series.values.shape[1]
        offset, scale = np.median(series.values, axis=0), series.deviations
        values, drift = (series.values - offset) / scale, np.zeros(variables)
        basis = np.asarray(np.kron(np.eye(variables), self._basis()), np.float64)
        anchors = np.zeros((len(taps), predicted))
        if self.anchor == "last":
            # The ridge pulls toward the anchor; with a clear trend taken out first, it pulls toward that trend.
            if not series.joins:
                drift[:predicted] = [_clear_drift(column) for column in values.T[:predicted]]
            values -= np.outer(np.arange(len(values)), drift)
            anchors[np.arange(predicted) * self.embedding.dimension, np.arange(predicted)] = 1
            basis -= anchors @ ((taps.columns == np.arange(predicted)[:, None]) @ basis)

        times = taps.training_times(series, len(values))[-_SAMPLES:]
        times = times[spread_evenly(len(times), _TARGETS // self.rows)]
        both = np.column_stack([basis, anchors])
        # Each chunk reads all of that, so none has fewer cells.
        chunks = np.array_split(times, len(times) * len(taps) // max(_CELLS, both.size) + 1)
        seen = np.concatenate([taps.states(values, chunk) @ both for chunk in chunks])
        features, ahead = seen[:, :-predicted], times[:, None] + np.arange(self.rows)
        in_run = ahead < series.run_around(times)[1][:, None]
        known = series.observed[:, :predicted].take(ahead, axis=0, mode="clip") & in_run[..., None]
        targets = (values[:, :predicted].take(ahead, axis=0, mode="clip") - seen[:, None, -predicted:]) * known
        targets, known = targets.reshape(len(times), -1), known.reshape(len(times), -1)
        recency = np.exp((times - times[-1]) / len(values))

        size = float(np.sqrt((features**2).mean())) or 1.0
        design = np.column_stack([features, np.full(len(times), size * (3 if self.anchor == "median" else 0.5))])
        solve = partial(robust_ridge, known=known, weights=recency, reach=np.inf if series.counts else _REACH)
        solution = solve(design, targets)
        linear = np.vstack([basis @ solution[:-1] + np.tile(anchors, self.rows), design[0, -1] * solution[-1]])
        linear[-1] += np.outer(np.arange(self.rows), drift[:predicted]).ravel()
        linear[-1] += (drift[taps.columns] * taps.ages) @ linear[:-1]
        network = self._network(features, (targets - design @ solution) * known, solve)
        predictor = Predictor.of(
            "kernel" if network else "linear",
            series.schema,
            self.embedding,
            linear=linear,
            network=network,
            projection=basis if network else None,
            offset=offset,
            scale=scale,
            outputs=self.rows,
            anchor=self.anchor,
        )
        recursion = Recursion(predictor, RecursionLimits.for_trends(series))
        if self.anchor == "last":
            return recursion
        return Releveled(recursion, series.values[:, :predicted].min(axis=0), series.values[:, :predicted].max(axis=0))

    def _network(self, features: Floats, left: Floats, solve: Callable[[Floats, Floats], Floats]) -> Network | None:
        if not self.centers:
            return None
        centers = features[spread_evenly(len(features), self.centers)]
        units = Units(centers, np.full(len(centers), self.width * np.sqrt(features.var(axis=0).sum()) + 1e-9))
        variances, axes = np.linalg.eigh(units.activations(centers))
        whitening = axes / np.sqrt(variances.clip(1e-8))  # makes the ridge that of kernel regression
        return Network(units, whitening @ solve(units.activations(features) @ whitening, left))

    def _basis(self) -> Floats:
        """Columns that each average some lags of one variable."""
        lags, edges = self.embedding.dimension, [0]
        while edges[-1] < lags:
            edges.append(min(edges[-1] + max(1, edges[-1] * 2 // self.sharp if edges[-1] >= self.sharp else 0), lags))
        groups = [np.arange(start, end) for start, end in pairwise(edges)]
        for period, near in product(self.seasonal_lags, (-1, 0, 1)):
            cycles = np.rint(period * np.arange(1, 5)).astype(int) + near - 1
            groups += [group[group < lags] for group in (cycles[:1], cycles[1:])]
        groups = [group for group in groups if len(group)]
        return np.column_stack([np.bincount(group, minlength=lags) / len(group) for group in groups])


def _clear_drift(values: Floats) -> float:
    """The recent rise per step, shrunk to nothing unless it is steady from one stretch to the next."""
    size = max(len(values) // 16, 1)
    rises = np.diff(values[-min(8, len(values)) * size :].reshape(-1, size).mean(axis=1)) / size
    doubt = 4 * rises.var() / max(len(rises) - 1, 1)
    return float(rises.mean() * max(1 - doubt / (rises.mean() ** 2 + 1e-300), 0))
