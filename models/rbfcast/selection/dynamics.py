"""The search for a committee that models a series as a deterministic system."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rbfcast.embedding import Embedding, decorrelation_time
from rbfcast.frames import powers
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
_LONG = 4000  # values, beyond which the search works on a part and the finalists on more
_SIZE, _MARGIN = 4, 0.7  # of the committee: members, and how far behind the best in `divergence` one may be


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
        self._start = KernelNetwork(Embedding(1, delay), lead, self._most(_PILOT), _PILOT, seed=options.seed or 0)
        self.backtest = backtest.resized(max(int(np.clip(8 * time, 60, 400)), lead), 24)
        self._scores: dict[Dynamic, float] = {}

    def pilot(self) -> KernelNetwork:
        """The best of a coarse grid of small networks: enough to tell whether there are dynamics to learn."""
        delay = self._start.embedding.delay
        embeddings = self._fitting(Embedding(m, delay) for m in self._dimensions[1::2] or self._dimensions)
        trials = [replace(self._start, embedding=e, ridge=r) for e in embeddings for r in (1e-11, 1e-5, 2e-2)]
        return min(trials, key=self._score)

    def supporters(self, pilot: KernelNetwork) -> list[Dynamic]:
        """A few full-sized networks, for a series with some nonlinear dynamics among much else."""
        grown = replace(pilot, centers=self._most(_NOISY), samples=3000, ridge=max(pilot.ridge, 2e-3))
        trials = [
            replace(grown, power=p, ridge=grown.ridge * r) for p in powers(self._values, self._zero) for r in (1, 20)
        ]
        return [*sorted(trials, key=self._score)[:3]]

    def committee(self, pilot: KernelNetwork, progress: Progress) -> list[Dynamic]:
        long = len(self._values) > _LONG
        samples = 1500 if long else _EXACT
        best = replace(pilot, centers=self._most(samples), samples=samples)
        if pilot.ridge > 1e-9 and pilot.lead == 1:
            noisy = replace(best, centers=self._most(_NOISY), samples=3000, denoise=True, sharpness=1, rank=10)
            best = min(best, replace(noisy, ridge=max(pilot.ridge, 2e-3)), key=self._score)
        moves = self._moves(best.denoise)
        for done, move in enumerate(moves):
            progress(0.15 + 0.55 * done / len(moves), "tuning the networks")
            best = move(best)
        progress(0.7, "trying other networks")
        for rival in self._rivals(best):
            self._score(rival)
        leaders = self._leaders(self._scores)
        if long:
            progress(0.75, "growing the networks")
            leaders = self._leaders([*leaders, *self._grown(leaders)])
        return leaders

    def _moves(self, noisy: bool) -> list[Callable[[KernelNetwork], KernelNetwork]]:
        """One setting at a time, those that matter most first."""

        def pivot(best: KernelNetwork) -> KernelNetwork:
            low, high = np.quantile(self._values[-_LONG:], [0.002, 0.998])
            middle = float(low + high) / 2
            # The true center of a symmetry is most often zero, and an estimate is too rough without noise.
            center = self._zero if abs(self._zero - middle) < 0.1 * (high - low) else middle if noisy else None
            return self._best_of(best, pivot=[center])

        def power(best: KernelNetwork) -> KernelNetwork:
            return best if best.pivot is not None else self._best_of(best, power=powers(self._values, self._zero))

        def dimension(best: KernelNetwork) -> KernelNetwork:
            ladder = self._fitting(Embedding(m, best.embedding.delay) for m in self._dimensions)
            return self._climb(best, "embedding", ladder)

        def delay(best: KernelNetwork) -> KernelNetwork:
            ladder = [Embedding(best.embedding.dimension, delay) for delay in self._delays]
            return self._climb(best, "embedding", [e for e in ladder if e.span <= self._room or e == best.embedding])

        return [
            pivot,
            dimension,
            lambda best: self._climb(best, "sharpness", _SHARPNESS),
            lambda best: self._climb(best, "ridge", _RIDGES),
            power,
            lambda best: self._best_of(best, shape=["multiquadric"] if noisy else ["gaussian", "multiquadric"]),
            lambda best: self._best_of(best, rank=[6, 24] if noisy else []),
            lambda best: self._best_of(best, fading=[1.5, 8]),
            delay,
            dimension,
        ]

    def _rivals(self, best: KernelNetwork) -> list[Dynamic]:
        """Networks of other kinds: the papers' own, and for noise-free series the flat limit."""
        options, delay, rivals = self._options, best.embedding.delay, list[Dynamic]()
        dimension = options.dimension or min(best.embedding.dimension, 8)
        stride = options.delay or max(best.embedding.span // (2 * dimension), delay)
        centers = self._most(min(60, max(len(self._values) // 8, 2)))
        for method in ("ioc_gb", "kohonen_ols"):
            rivals.append(
                PaperNetwork(options).varied(method=method, dimension=dimension, delay=stride, centers=centers)
            )
        if best.ridge < 1e-9:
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
            for method in ("ioc_gb", "kohonen_ols") if turn == 0 else ("ioc_gb",) * (leader.ridge >= 1e-6):
                grown.append(replace(leader, centers=self._most(_NOISY_LONG), samples=20_000, placed_by=method))
        return grown

    def _leaders(self, trials: Iterable[Dynamic]) -> list[Dynamic]:
        ranked = sorted(trials, key=self._score)
        close = [one for one in ranked if self._score(one) <= self._score(ranked[0]) + _MARGIN]
        return [one for one in close if one.power == ranked[0].power][:_SIZE]

    def _score(self, trial: Dynamic) -> float:
        if trial not in self._scores:
            self._scores[trial] = divergence(self.backtest.errors(trial))
        return self._scores[trial]

    def _best_of(self, best: KernelNetwork, **values: Sequence[Any]) -> KernelNetwork:
        trials = [replace(best, **{name: value}) for name, ladder in values.items() for value in ladder]
        return min([best, *trials], key=self._score)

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

    def _fitting(self, embeddings: Iterable[Embedding]) -> list[Embedding]:
        first, *others = embeddings
        return [first, *(embedding for embedding in others if embedding.span <= self._room)]

    def _most(self, centers: int) -> int:
        return min(centers, self._options.centers or centers)
