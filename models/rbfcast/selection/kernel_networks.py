"""Candidates for deterministic series: large networks of one width, and their flat limit."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, qr, solve_triangular

from rbfcast.arrays import Flags, Floats, spread_evenly
from rbfcast.centers.training import METHODS
from rbfcast.denoising import NoiseModel
from rbfcast.embedding import Embedding
from rbfcast.frames import Frame, Power
from rbfcast.kernels import MOST_DEGREE, farthest_first
from rbfcast.member import Member
from rbfcast.network import Network, Units
from rbfcast.options import FitOptions

_POOL = 8  # times as many samples as centers are looked at on a long series
_NOISE_RATIO, _ROUNDS = 0.002, 3


@dataclass(frozen=True)
class KernelNetwork:
    embedding: Embedding
    lead: int
    centers: int  # at most
    samples: int  # at most; if no more than `centers`, every sample is a center
    shape: str = "rational"
    sharpness: float = 2.0  # q between a typical state and the mean state
    fading: float = 4.0  # the oldest lag counts exp(-fading) as much in a squared distance as the newest
    rank: int = 24  # principal axes of the state that the units see
    ridge: float = 1e-13
    power: Power = Power()
    pivot: float | None = None  # a value about which the dynamics are symmetric
    denoise: bool = False
    placed_by: str | None = None  # a paper's method; by default the centers are samples
    seed: int = 0
    dynamic = True

    def train(self, values: Floats, observed: Flags) -> Member:
        if self.denoise:  # it needs consecutive steps
            recent = slice(-self.samples - self.embedding.span, None)
            values, observed = values[recent], observed[recent]
        embedding, framed = self.embedding, self.power.forward(values)
        offset, scale = float(framed.mean()) if self.pivot is None else self.pivot, float(framed.std()) or 1.0
        values, exact = (framed - offset) / scale, self.samples <= self.centers and not self.denoise
        times = embedding.training_times(observed, self.lead, _POOL * self.samples if exact else self.samples)
        projection = self._projection(embedding.states(values, times[spread_evenly(len(times), 2000)]))
        inputs, targets = embedding.states(values, times) @ projection, values[times + self.lead]
        if exact:
            if len(times) > self.samples:
                chosen = farthest_first(np.ascontiguousarray(inputs.T), self.samples)
                inputs, targets = inputs[chosen], targets[chosen]
            units = self._units(inputs)
            weights = solve_positive(lambda: units.activations(inputs, lower=True), self.ridge, targets)
        else:
            units = self._units(self._place(inputs, targets))
            if self.denoise:
                weights = self._solve_through_noise(units, projection, values, observed)
            else:
                weights = self._solve(units, np.column_stack([units.activations(inputs), targets]))
        settings = {"sharpness": self.sharpness, "ridge": self.ridge, "symmetric": self.pivot is not None}
        return Member.of_dynamics(
            embedding,
            Network(units, weights),
            framed,
            method=self.placed_by or "kernel",
            lead=self.lead,
            offset=offset,
            scale=scale,
            projection=projection,
            frame=Frame(self.power),
            noise_ratio=_NOISE_RATIO * self.denoise,
            settings=settings | {"denoised": self.denoise, "transform": self.power.name},
        )

    def _projection(self, states: Floats) -> Floats:
        """Fade the older lags, keep the main axes, and scale so that the units' rate is 1."""
        fade = np.exp(-self.fading / 2 * np.arange(states.shape[1]) / states.shape[1])
        faded = (states - states.mean(axis=0)) * fade
        variances, axes = np.linalg.eigh(faded.T @ faded / len(states))
        factor = np.sqrt(self.sharpness / max(variances.sum(), 1e-12))
        return np.asarray(fade[:, None] * axes[:, -self.rank :] * factor)

    def _units(self, centers: Floats) -> Units:
        return Units(centers, np.full(len(centers), np.sqrt(0.5)), self.shape, self.pivot is not None)

    def _place(self, inputs: Floats, targets: Floats) -> Floats:
        if self.placed_by is None:
            # Half cover the rare states, and half follow the density.
            rare = farthest_first(np.ascontiguousarray(inputs.T), min((self.centers + 1) // 2, len(inputs)))
            rest = np.setdiff1d(np.arange(len(inputs)), rare)
            return inputs[np.append(rare, rest[spread_evenly(len(rest), self.centers - len(rare))])]
        extent = float(np.ptp(inputs, axis=0).max()) or 1.0
        options = FitOptions.model_validate({"method": self.placed_by, "centers": self.centers})
        place, random = METHODS[self.placed_by], np.random.default_rng(self.seed)
        return place(inputs / extent, targets / (np.ptp(targets) or 1), options, random)(1.0).centers * extent

    def _solve(self, units: Units, design_and_targets: Floats) -> Floats:
        """Kernel ridge regression restricted to these centers (Nyström)."""
        gram = design_and_targets.T @ design_and_targets
        penalized = gram[:-1, :-1] + self.ridge * units.activations(units.centers)
        return solve_positive(penalized.copy, 1e-15 * penalized.diagonal().mean(), gram[-1, :-1])

    def _solve_through_noise(self, units: Units, projection: Floats, noisy: Floats, observed: Flags) -> Floats:
        """Gauss-Newton on the weights and the noise-free series together."""
        embedding, times = self.embedding, np.arange(self.embedding.span - 1, len(noisy) - 1)
        usable = np.isin(times, embedding.training_times(observed, 1, len(times)))
        ratios = np.where(usable, _NOISE_RATIO, 1e12)  # the steps must be consecutive, so the others weigh nothing
        noise, inputs = np.zeros(len(noisy)), embedding.states(noisy, times) @ projection
        weights = self._solve(units, np.column_stack([units.activations(inputs), noisy[times + 1]])[usable])
        for _ in range(_ROUNDS):
            slopes = Network(units, weights).slopes(inputs) @ projection.T
            model, design = NoiseModel(embedding, slopes, ratios), units.activations(inputs)
            targets = noisy[times + 1] - (slopes * embedding.states(noise, times)).sum(axis=1)
            weights = self._solve(units, model.whiten(np.column_stack([design, targets])))
            noise = model.noise(targets - design @ weights)
            inputs = embedding.states(noisy - noise, times) @ projection
        return weights


def solve_positive(make: Callable[[], Floats], ridge: float, right: Floats) -> Floats:
    """(M + ridge I)⁻¹ right, where `make` gives M's lower triangle to overwrite.

    The best ridges lie at the edge of rounding, so one that fails is raised.
    """
    while True:
        shifted = make()
        shifted.flat[:: len(shifted) + 1] += ridge
        try:
            factor = cho_factor(shifted.T, overwrite_a=True, check_finite=False)
            return np.asarray(cho_solve(factor, right, check_finite=False))
        except LinAlgError:
            ridge = max(8 * ridge, 1e-15)


@dataclass(frozen=True)
class FlatNetwork:
    """A polynomial, solved by QR. On the simplest noise-free systems it is exact almost to rounding."""

    embedding: Embedding
    lead: int
    terms: int  # at most
    power = Power()
    dynamic = True

    def train(self, values: Floats, observed: Flags) -> Member:
        embedding, lags = self.embedding, self.embedding.dimension
        offset, scale = float(values.mean()), float(values.std()) or 1.0
        times = embedding.training_times(observed, self.lead, 4000)
        states, targets = (
            (embedding.states(values, times) - offset) / scale,
            (values[times + self.lead] - offset) / scale,
        )
        variances, axes = np.linalg.eigh(states.T @ states / len(states))
        projection = axes / np.sqrt(4 * variances.clip(1e-14))

        most = min(self.terms, len(times) // 3)
        sizes = [size for degree in range(MOST_DEGREE + 1) if (size := comb(lags + degree, degree)) <= most] or [1]
        monomials = [
            part for degree in range(len(sizes)) for part in combinations_with_replacement(range(lags), degree)
        ]
        exponents = np.array([np.bincount(np.array(part, int), minlength=lags) for part in monomials], float)
        design = Units(exponents, np.ones(len(exponents)), "flat").activations(states @ projection)
        ridge = np.eye(len(exponents), len(exponents) + 1) * 1e-13
        (triangle,) = qr(np.vstack([np.column_stack([design, targets]), ridge]), mode="r", check_finite=False)
        # The lowest degree that comes close to the best: spare terms only fit rounding and destabilize.
        left = np.array([np.linalg.norm(triangle[size:, -1]) for size in sizes])
        degree = int(np.argmax(left <= 3 * left[-1]))
        size = sizes[degree]
        weights = solve_triangular(triangle[:size, :size], triangle[:size, -1])
        return Member.of_dynamics(
            embedding,
            Network(Units(exponents[:size], np.ones(size), "flat"), weights),
            values,
            method="kernel",
            lead=self.lead,
            offset=offset,
            scale=scale,
            projection=projection,
            settings={"degree": degree},
        )
