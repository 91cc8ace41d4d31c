"""Candidates for measured series: networks with a linear part, on a seasonally adjusted series."""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, Literal

import numpy as np
from scipy.signal import lfilter

from rbfcast.arrays import Flags, Floats, spread_evenly
from rbfcast.embedding import Embedding
from rbfcast.member import Member
from rbfcast.network import Network, Units
from rbfcast.selection.seasons import Adjustment

_MOST_OUTPUTS = 200  # a longer forecast goes on in blocks of this many steps
_GROWTH = 4.0  # a trend may go this many times as fast as crossing the training range in the training time
_RIDGES = 10.0 ** np.arange(-14, 2.1, 0.5)


def _settings(adjustment: Adjustment, outputs: int, **more: Any) -> dict[str, Any]:
    return {"outputs": outputs, "transform": adjustment.power.name, "seasons": list(adjustment.periods), **more}


@dataclass(frozen=True)
class Smoother:
    """No hidden units: an exponentially weighted level and a drift. With one constant, it suits short series."""

    adjustment: Adjustment
    horizon: int
    drift: float  # the share of the overall slope that continues
    dynamic = False

    def train(self, values: Floats, observed: Flags) -> Member:
        frame, values, observed = self.adjustment.apply(values, observed)
        recent, real = values[-1500:], observed[-1500:]
        times = np.arange(len(recent)) - (len(recent) - 1) / 2
        slope, opening = self.drift * (times @ recent) / (times @ times), max(min(len(recent) // 8, 20), 1)
        steady = recent - slope * times
        steady -= steady[:opening].mean()
        leads = {1, min(2, self.horizon), max(min(self.horizon // 2, len(recent) // 8), 1)}

        def error(gain: float) -> float:
            level = lfilter([gain], [1, gain - 1], steady)
            return float(sum(np.log(np.abs(steady[k:] - level[:-k]) @ real[k:] + 1e-12) for k in leads))

        gain = min((1, 0.8, 0.6, 0.4, 0.25, 0.15, 0.08, 0.04, 0.015), key=error)
        window, outputs = min(len(values), int(8 / gain), 400), min(self.horizon, _MOST_OUTPUTS)
        weights, oldest = gain * (1.0 - gain) ** np.arange(window), min(opening, window)
        weights[-oldest:] += (1 - weights.sum()) / oldest  # these stand in for all that came before the window
        bias = slope * (weights @ np.arange(window) + np.arange(1, outputs + 1))
        return Member(
            method="linear",
            embedding=Embedding(window),
            projection=np.empty((window, 0)),
            network=Network(Units(np.empty((0, 0)), np.empty(0)), np.empty((0, outputs))),
            linear=np.vstack([np.outer(weights, np.ones(outputs)), bias]),
            low=float(values.min()),
            high=float(values.max()),
            growth=_GROWTH / len(values),
            frame=frame,
            least_history=min(window, 10),
            settings=_settings(self.adjustment, outputs, smoothing=gain, drift=self.drift),
        )


@dataclass(frozen=True)
class Autoregression:
    """A linear part on a window of the past, and Gaussian units for what that leaves."""

    adjustment: Adjustment
    embedding: Embedding
    lead: int
    outputs: int
    anchor: Literal["median", "last"]  # what states and targets are measured from
    centers: int = 0
    sharp: int = 8  # lags seen one by one; older ones are averaged in growing blocks
    seasonal_lags: tuple[float, ...] = ()
    dynamic = False

    def train(self, values: Floats, observed: Flags) -> Member:
        frame, values, observed = self.adjustment.apply(values, observed)
        low, high, scale = float(values.min()), float(values.max()), float(values.std()) or 1.0
        offset = float(np.median(values))
        values, lags, outputs = (values - offset) / scale, self.embedding.dimension, min(self.outputs, _MOST_OUTPUTS)
        anchor = np.eye(1, lags)[0] * (self.anchor == "last")
        # The ridge pulls toward the anchor; with a clear trend taken out first, it pulls toward that trend.
        drift = _clear_drift(values) if self.anchor == "last" else 0.0
        values = values - drift * np.arange(len(values))
        basis = self._basis()
        basis -= np.outer(anchor, basis.sum(axis=0))

        times = self.embedding.training_times(observed, self.lead, len(values))[-6000:]
        seen = self.embedding.states(values, times) @ np.column_stack([basis, anchor])
        features, ahead = seen[:, :-1], times[:, None] + self.lead + np.arange(outputs)
        known = (ahead < len(values)) & observed.take(ahead, mode="clip")
        targets = (values.take(ahead, mode="clip") - seen[:, -1:]) * known
        recency = np.exp((times - times[-1]) / len(values))

        size = float(np.sqrt((features**2).mean())) or 1.0
        design = np.column_stack([features, np.full(len(times), size * (3 if self.anchor == "median" else 0.5))])
        solution = _robust_ridge(design, targets, known, recency)
        linear = np.vstack([basis @ solution[:-1] + anchor[:, None], design[0, -1] * solution[-1]])
        linear[-1] += drift * (self.lead + np.arange(outputs) + self.embedding.lags @ linear[:-1])

        projection = basis[:, : basis.shape[1] * bool(self.centers)]
        centers = features[spread_evenly(len(times), self.centers)] if self.centers else np.empty((0, 0))
        units = Units(centers, np.full(len(centers), np.sqrt(features.var(axis=0).sum()) + 1e-9))
        weights = np.empty((0, outputs))
        if self.centers:
            variances, axes = np.linalg.eigh(units.activations(centers))
            whitening = axes / np.sqrt(variances.clip(1e-8))  # makes the ridge that of kernel regression
            left = (targets - design @ solution) * known
            weights = whitening @ _robust_ridge(units.activations(features) @ whitening, left, known, recency)
        return Member(
            method="kernel" if self.centers else "linear",
            embedding=self.embedding,
            lead=self.lead,
            offset=offset,
            scale=scale,
            projection=projection,
            network=Network(units, weights),
            linear=linear,
            low=low,
            high=high,
            growth=_GROWTH / len(values),
            frame=frame,
            settings=_settings(self.adjustment, outputs, anchor=self.anchor),
        )

    def _basis(self) -> Floats:
        """Columns that each average some lags."""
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


def _robust_ridge(design: Floats, targets: Floats, known: Flags, weights: Floats) -> Floats:
    """Huber regression of each column of targets, ignoring those not `known`; shape (features, outputs).

    Each output has its own ridge, by generalized cross-validation. Errors k steps ahead overlap from one
    row to the next, so a parameter is charged for as many rows as the errors stay correlated.
    """
    weights = weights / weights.mean()
    variances, axes = np.linalg.eigh((design.T * weights) @ design)
    variances, rotated = variances.clip(0), design @ axes
    gains = 1 / (variances[:, None] + _RIDGES * (variances.mean() + 1e-30))  # (features, ridges)
    weighted, freedom = rotated.T * weights, variances @ gains
    inverse = gains[:, [len(_RIDGES) // 2]]
    solution, work = np.zeros((design.shape[1], targets.shape[1])), targets
    for turn in range(6):
        moments = weighted @ work
        if turn in (1, 3):
            residual = work - rotated @ solution
            correlation = (residual[1:] * residual[:-1]).sum(axis=0) / ((residual**2).sum(axis=0) + 1e-30)
            overlap = ((1 + correlation) / (1 - correlation)).clip(1, np.arange(1, targets.shape[1] + 1))
            total = weights @ work**2
            left = total - (gains * (2 - variances[:, None] * gains)).T @ moments**2
            spare = (1 - 1.2 * np.outer(freedom, overlap) / known.sum(axis=0).clip(1)).clip(1e-6)
            inverse = gains[:, (left.clip(1e-15 * total) / spare**2).argmin(axis=0)]
        solution = inverse * moments
        fitted = rotated @ solution
        residual = (targets - fitted) * known
        limit = 1.5 * np.abs(residual).sum(axis=0) / known.sum(axis=0).clip(1)
        work = fitted + residual.clip(-limit, limit) * (1.25 if turn else 1)
    return np.asarray(axes @ solution)
