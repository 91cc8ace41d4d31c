"""The search for a committee that models a series as a deterministic system."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.embedding import Embedding, decorrelation_time
from rbfcast.frames import Power, powers
from rbfcast.options import FitOptions
from rbfcast.selection.backtest import Backtest, Progress, divergence
from rbfcast.selection.kernel_networks import FlatNetwork, KernelNetwork
from rbfcast.selection.paper_networks import PaperNetwork

Dynamic = KernelNetwork | FlatNetwork | PaperNetwork

_DIMENSIONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
_RIDGES = (1e-14, 1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 2e-4, 2e-3, 2e-2, 0.2, 2)
_SHARPNESS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 20)
_PILOT, _EXACT, _EXACT_LONG = 500, 2500, 4000  # samples, each of them a center
_NOISY, _NOISY_LONG = 400, 600  # centers; more gain nothing under noise
_NOISE_FREE = 1e-9  # a best ridge up to this means that there is no noise to speak of
_WIDEST_DENOISED = 400  # steps that a state spans; denoising costs their square
_CHEAP = 1000  # values, below which the search can afford a second round
_LONG = 2200  # values, beyond which the search works on a part and the finalists on more
# Most members, and how far behind the best in `divergence` one may be.
_CLEAN_COMMITTEE, _NOISY_COMMITTEE = (4, 0.7), (6, 0.3)


class DynamicsSearch:
    def __init__(self, options: FitOptions, backtest: Backtest, zero: float) -> None:
        values, lead = backtest.values[: backtest.cut], options.lead or 1
        self._options, self._zero, self._values = options, zero, values
        # Finely sampled series need a stride: one that leaves a dozen lags in a decorrelation time. A trend
        # inflates that time, so it is checked against the time that the steepest changes take.
        change = np.abs(values[4:] - values[:-4])[-20_000:].mean() / 4 if len(values) > 4 else 1
        time = min(decorrelation_time(values), 4 * values.std() / (change + 1e-12))
        self._delays = [options.delay] if options.delay else sorted({max(int(time / n), 1) for n in (40, 12, 4)})
        delay = self._delays[len(self._delays) // 2] if time > 24 else self._delays[0]
        self._room = max((len(values) - lead) // 3, 1)
        self._dimensions = [options.dimension] if options.dimension else list(_DIMENSIONS)
        self._start = KernelNetwork(
            Embedding(self._dimensions[0], delay), lead, self._most(_PILOT), _PILOT, seed=options.seed or 0
        )
        self.backtest = backtest.resized(max(int(np.clip(8 * time, 60, 400)), lead), 24)
        self._lost = 0.6 * float(values.std())
        self._scores: dict[Dynamic, float] = {}

    def pilots(self) -> list[KernelNetwork]:
        """The best small network for each level of noise, best first: enough to tell if there are dynamics to learn."""
        ladder = self._ladder(self._start)
        embeddings = ladder[1::2] or ladder
        grid = [[replace(self._start, embedding=e, ridge=ridge) for e in embeddings] for ridge in (1e-11, 1e-5, 2e-2)]
        return sorted((min(trials, key=self._score) for trials in grid), key=self._score)

    def committee(self, pilot: KernelNetwork, progress: Progress) -> list[Dynamic]:
        long, cheap = len(self._values) > _LONG, len(self._values) < _CHEAP
        samples = 1500 if long else _EXACT
        best = replace(pilot, centers=self._most(samples), samples=samples)
        progress(0.15, "tuning the networks")
        if pilot.ridge > _NOISE_FREE and pilot.lead == 1 and pilot.embedding.span <= _WIDEST_DENOISED:
            # The first steps show only the noise, so look further.
            self.backtest, self._scores = self.backtest.resized(max(self.backtest.horizon, 120), 24), {}
            best = self._survey_noisy(best, progress)
        if not best.denoise:
            moves = [self._dimension, self._pivot, self._ridge, self._sharpness, self._power, self._shape]
            moves = [*moves, self._fading, self._delay, self._dimension, self._pivot] * (1 + cheap)
            for done, move in enumerate(moves):
                progress(0.4 + 0.3 * done / len(moves), "tuning the networks")
                best = move(best)
        progress(0.7, "trying other networks")
        for rival in self._rivals(best):
            self._score(rival)
        limits = _CLEAN_COMMITTEE if best.ridge <= _NOISE_FREE else _NOISY_COMMITTEE
        leaders = self._leaders(self._scores, limits)
        if long:
            progress(0.75, "growing the networks")
            leaders = self._leaders([*leaders, *self._grown(leaders)], limits)
        return leaders

    def _survey_noisy(self, plain: KernelNetwork, progress: Progress) -> KernelNetwork:
        """Under noise a backtest cannot rank fine differences, so a spread of unlike networks beats a long climb."""
        dimension = self._options.dimension or min(plain.embedding.dimension, 32)
        best = replace(plain, embedding=Embedding(dimension, plain.embedding.delay), centers=self._most(_NOISY))
        best = replace(best, samples=3000, denoise=True, sharpness=1, rank=10, ridge=max(plain.ridge, 2e-3))
        for done, move in enumerate((self._pivot, self._dimension, self._ridge, self._power, self._delay)):
            progress(0.15 + 0.05 * done, "tuning the networks")
            best = move(best)
        ladder, lower = self._ladder(best), _RIDGES[_RIDGES.index(best.ridge) - 1]
        at = ladder.index(best.embedding)
        shorter, longer, longest = (ladder[min(max(at + step, 0), len(ladder) - 1)] for step in (-1, 1, 2))
        plain = replace(plain, pivot=best.pivot, power=best.power, ridge=max(lower, min(plain.ridge, 2e-4)))
        trials = [
            replace(best, shape="multiquadric", sharpness=2),
            replace(best, sharpness=4, embedding=longer),
            replace(best, sharpness=0.5, ridge=lower),
            replace(best, rank=6, embedding=shorter),
            replace(plain, embedding=best.embedding),
            replace(plain, embedding=longest, shape="multiquadric"),
        ]
        return min([best, *trials], key=self._score)

    def _dimension(self, best: KernelNetwork) -> KernelNetwork:
        return self._climb(best, "embedding", self._ladder(best))

    def _delay(self, best: KernelNetwork) -> KernelNetwork:
        ladder = [Embedding(best.embedding.dimension, delay) for delay in self._delays]
        return self._climb(best, "embedding", [one for one in ladder if self._fits(one, best)])

    def _ridge(self, best: KernelNetwork) -> KernelNetwork:
        return self._climb(best, "ridge", [ridge for ridge in _RIDGES if ridge > _NOISE_FREE or not best.denoise])

    def _sharpness(self, best: KernelNetwork) -> KernelNetwork:
        return self._climb(best, "sharpness", _SHARPNESS)

    def _shape(self, best: KernelNetwork) -> KernelNetwork:
        return self._best_of(best, "shape", ["gaussian", "multiquadric"])

    def _fading(self, best: KernelNetwork) -> KernelNetwork:
        return self._best_of(best, "fading", [1.5, 8])

    def _power(self, best: KernelNetwork) -> KernelNetwork:
        return best if best.pivot is not None else self._best_of(best, "power", powers(self._values, self._zero))

    def _pivot(self, best: KernelNetwork) -> KernelNetwork:
        low, high = np.quantile(self._values[-20_000:], [0.002, 0.998])
        middle = float(low + high) / 2
        # The true center of a symmetry is most often zero, and an estimate is too rough without noise.
        if abs(self._zero - middle) < 0.1 * (high - low):
            middle = self._zero
        elif best.ridge <= _NOISE_FREE or abs(self._values.mean() - middle) > 0.12 * (high - low):
            return best
        symmetric = replace(best, pivot=middle, power=Power())
        return symmetric if self._score(symmetric) < self._score(best) - 0.05 else best

    def _ladder(self, best: KernelNetwork) -> list[Embedding]:
        every = [Embedding(dimension, best.embedding.delay) for dimension in self._dimensions]
        return [embedding for embedding in every if self._fits(embedding, best)]

    def _fits(self, embedding: Embedding, best: KernelNetwork) -> bool:
        room = min(self._room, _WIDEST_DENOISED) if best.denoise else self._room
        return embedding.span <= max(room, best.embedding.span)

    def _rivals(self, best: KernelNetwork) -> list[Dynamic]:
        """Networks of other kinds: the papers' own and, without noise, the flat limit."""
        options, delay, rivals = self._options, best.embedding.delay, list[Dynamic]()
        dimension = options.dimension or min(best.embedding.dimension, 8)
        stride = options.delay or max(best.embedding.span // (2 * dimension), delay)
        centers = self._most(min(60, max(len(self._values) // 8, 2)))
        for method in ("ioc_gb", "kohonen_ols"):
            rivals.append(
                PaperNetwork(options).varied(method=method, dimension=dimension, delay=stride, centers=centers)
            )
        if best.ridge <= _NOISE_FREE:
            dimensions = [options.dimension] if options.dimension else sorted({min(dimension, m) for m in (3, 4, 6)})
            embeddings = [Embedding(m, options.delay or delay * (1 + (m < dimension))) for m in dimensions if m <= 12]
            rivals += [FlatNetwork(e, best.lead, self._most(500)) for e in embeddings if e.span <= self._room]
        return rivals

    def _grown(self, leaders: list[Dynamic]) -> list[Dynamic]:
        """For a long series: the leaders on more of it, with centers from the papers' methods or from the samples."""
        kernels, grown = [leader for leader in leaders if isinstance(leader, KernelNetwork)][:3], list[Dynamic]()
        for turn, leader in enumerate(kernels):
            if leader.ridge < 1e-6 and not leader.denoise:
                grown.append(replace(leader, centers=self._most(_EXACT_LONG), samples=_EXACT_LONG))
            if len(self._values) > _EXACT_LONG:
                larger = replace(leader, centers=self._most(_NOISY_LONG), samples=20_000)
                methods = ("ioc_gb", "kohonen_ols")[: 2 if turn == 0 else leader.ridge >= 1e-6]
                grown += [replace(larger, placed_by=method) for method in methods]
            elif leader.ridge >= 1e-6 and not leader.denoise:
                grown.append(replace(leader, centers=self._most(_EXACT), samples=_EXACT))
        return grown

    def _leaders(self, trials: Iterable[Dynamic], limits: tuple[int, float]) -> list[Dynamic]:
        ranked, (size, margin) = sorted(dict.fromkeys(trials), key=self._score), limits
        close = [one for one in ranked if self._score(one) <= self._score(ranked[0]) + margin]
        return [one for one in close if one.power == ranked[0].power][:size]

    def _score(self, trial: Dynamic) -> float:
        if trial not in self._scores:
            self._scores[trial] = divergence(self.backtest.errors(trial), self._lost)
        return self._scores[trial]

    def _best_of(self, best: KernelNetwork, name: str, values: Sequence[Any]) -> KernelNetwork:
        return min([best, *(replace(best, **{name: value}) for value in values)], key=self._score)

    def _climb(self, best: KernelNetwork, name: str, ladder: Sequence[Any]) -> KernelNetwork:
        """Walk along the ladder, up or else down, while the score improves."""
        start = ladder.index(getattr(best, name))
        for rungs in (ladder[start + 1 :], ladder[:start][::-1]):
            for rung in rungs:
                if self._score(trial := replace(best, **{name: rung})) >= self._score(best):
                    break
                best = trial
            if getattr(best, name) != ladder[start]:
                break
        return best

    def _most(self, centers: int) -> int:
        return min(centers, self._options.centers or centers)
