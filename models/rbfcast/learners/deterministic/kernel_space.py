"""The search space of kernel networks: where a search starts, its dimensions and its schedules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbfcast.core.embedding import Embedding, decorrelation_time
from rbfcast.core.options import FitOptions
from rbfcast.core.search import Choice, Dimension, Ladder, vary
from rbfcast.core.series import Series
from rbfcast.learners.composite.adjustments import suitable_powers
from rbfcast.learners.deterministic.kernel_network import LEAST_RIDGE, DenoisingNetwork, KernelNetwork, midrange
from rbfcast.preprocessing.traits import drifts

# The order in which `KernelSpace.schedule` visits the dimensions.
SMALL_SCHEDULE = ("embedding", "symmetry", "ridge", "power", "delay", "sharpness")  # on a subset
FULL_SCHEDULE = ("ridge", "embedding", "sharpness", "symmetry")
PRECISE_SCHEDULE = ("sharpness", "embedding", "delay")
DENOISING_SCHEDULE = ("symmetry", "embedding", "denoising_ridge", "power", "delay")
DENOISING_SYSTEM_SCHEDULE = ("embedding", "denoising_ridge", "noise_ratio", "sharpness", "symmetry")

# The values along them.
DIMENSIONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
RIDGES = (1e-13, 1e-11, 1e-9, 1e-7, 1e-5, 2e-4, 2e-3, 2e-2, 0.2, 2)
PRECISE_RIDGE = 1e-25
SHARPNESS = (0.01, 0.03, 0.1, 0.25, 0.5, 1, 2, 4, 8, 20)
NOISE_RATIOS = (1e-4, 2e-3)  # the model error's variance over the noise's; a whole state makes the first possible
LAGS_PER_TURN = (40, 12, 4)  # in a decorrelation time; they set the delays, as finely sampled series need a stride

# States.
RANK = 24  # principal axes of a state that units see; the weaker ones hold next to nothing
FINELY_SAMPLED = 24  # steps in a decorrelation time, above which the search starts from the middle delay
CHANGE_LAG, CHANGES_PER_TURN = 4, 4  # a change over four steps stands above noise; four deviations make a turn
WIDEST_STATE = 3  # a state spans at most one part in this many of the training series
WIDEST_SYSTEM, SYSTEM_DIMENSION = 48, 12  # values in a state, of all variables together and of each

# Sizes. Without noise every sample is a center, and the cost is the cube of their number.
PROBE_SAMPLES = 500
PROBE_RIDGES = (1e-11, 1e-5, 2e-2)  # for no noise, a little and much
NOISE_FREE = 1e-9  # a best ridge up to this means that there is no noise to speak of
NEARLY_NOISE_FREE = 1e-6  # below this, more exact samples still help
SEARCH_SAMPLES = 700  # chosen for their spread, so they err little more than all would
LONG_SEARCH_SAMPLES = 1500  # on which the search goes on, where the series is long
EXACT_SAMPLES, PRECISE_SAMPLES = 2500, 1200  # of a finalist in float64, and in double-double
LONG, LONG_EXACT_SAMPLES = 2200, 4000  # training values that make a series long, and samples of its best network
LONG_CENTERS, LONG_SAMPLES = 600, 12_000  # of a finalist whose centers IOC-GB places

# Denoising networks.
WIDEST_DENOISED, MOST_DENOISED = 400, 6  # steps in a state, and variables; denoising costs their square and cube
NOISY_CENTERS, NOISY_SAMPLES = 400, 3000  # more gain nothing
NOISY_DIMENSION, NOISY_RANK, NOISY_RIDGE = 32, 10, 2e-4  # to start from: the weaker axes hold only noise
NOISY_SHARPNESS, NOISY_FADING = 1.0, 2.5  # wider units than without noise, and old lags count more
SYSTEM_WEIGHTS, SYSTEM_SHARPNESS, SYSTEM_RIDGE = 400, 0.25, 1e-5  # to start from, with several variables
PLAIN_RIDGE = 2e-4  # of the plain networks that are tried beside them, at most

# Symmetry.
NEAR_ZERO = 0.1  # of the range: a middle this close to zero is taken to be zero, as the true center most often is
LOPSIDED = 0.12  # of the range: a mean this far from the middle rules symmetry out


def is_noisy(network: KernelNetwork) -> bool:
    """Return whether a tuned network's ridge shows that its series has noise."""
    return network.ridge > NOISE_FREE


@dataclass(frozen=True, eq=False)
class KernelSpace:
    """The kernel networks that suit a training series. Each keeps the settings that the user gave."""

    series: Series
    options: FitOptions

    @property
    def variables(self) -> int:
        return int(self.series.values.shape[1])

    @property
    def max_span(self) -> int:
        """The most rows that a state may span."""
        return max(min((len(self.series) - (self.options.lead or 1)) // WIDEST_STATE, self.series.longest_state), 1)

    @cached_property
    def time_scale(self) -> float:
        """The decorrelation time. A trend inflates it, so it is capped by the time that a typical change takes."""
        values = self.series.values[:, 0]
        change = np.abs(values[CHANGE_LAG:] - values[:-CHANGE_LAG]).mean() / CHANGE_LAG
        return float(min(decorrelation_time(values), CHANGES_PER_TURN * values.std() / (change + 1e-12)))

    @property
    def delays(self) -> list[int]:
        if self.options.delay:
            return [self.options.delay]
        return sorted({max(int(self.time_scale / lags), 1) for lags in LAGS_PER_TURN})

    @property
    def embedding_dimensions(self) -> list[int]:
        if self.options.dimension:
            return [self.options.dimension]
        if self.variables == 1:
            return list(DIMENSIONS)
        widest = max(min(WIDEST_SYSTEM // self.variables, SYSTEM_DIMENSION), 2)  # each variable stands in for some lags
        return [dimension for dimension in DIMENSIONS if dimension <= widest]

    def schedule(self, names: Sequence[str]) -> list[Dimension[KernelNetwork]]:
        """Return the dimensions of these names, in order."""
        dimensions: dict[str, Dimension[KernelNetwork]] = {
            "embedding": Ladder(self._by_dimension),
            "delay": Ladder(self._by_delay),
            "ridge": Ladder(vary("ridge", RIDGES)),
            "denoising_ridge": Ladder(vary("ridge", [ridge for ridge in RIDGES if ridge > NOISE_FREE])),
            "sharpness": Ladder(vary("sharpness", SHARPNESS)),
            "noise_ratio": Choice(vary("noise_ratio", NOISE_RATIOS)),
            "power": Choice(self._by_power),
            "symmetry": Choice(self._symmetric),
        }
        return [dimensions[name] for name in names]

    def probes(self) -> list[list[KernelNetwork]]:
        """Return small networks of every other embedding dimension, in one group for each level of noise."""
        delay = self.delays[len(self.delays) // 2 if self.time_scale > FINELY_SAMPLED else 0]
        smallest = KernelNetwork(
            Embedding(self.embedding_dimensions[0], delay, self.options.lead or 1),
            self.allowed_centers(PROBE_SAMPLES),
            PROBE_SAMPLES,
            rank=max(RANK, 2 * self.variables),
            seed=self.options.seed or 0,
        )
        first = 1 if self.variables == 1 else 0
        networks = self._by_dimension(smallest)[first::2] or [smallest]
        if drifts(self.series.values[:, 0]):
            networks += [replace(network, level_free=True) for network in networks if network.embedding.dimension > 2]
        return [[replace(network, ridge=ridge) for network in networks] for ridge in PROBE_RIDGES]

    def plain_start(self, probe: KernelNetwork) -> KernelNetwork:
        """Return a probe at the size that the search starts at."""
        return self._resized(probe, SEARCH_SAMPLES)

    def full_size(self, network: KernelNetwork) -> KernelNetwork:
        """Return a network at the size that the search ends at."""
        return self._resized(network, LONG_SEARCH_SAMPLES if len(self.series) > LONG else EXACT_SAMPLES)

    def small_fit(self, probe: KernelNetwork) -> KernelNetwork:
        """Return a probe with few centers that learns from many samples, as noise needs."""
        return replace(probe, centers=self.allowed_centers(NOISY_CENTERS), samples=NOISY_SAMPLES)

    def precise(self, tuned: KernelNetwork, *, wider: bool) -> KernelNetwork | None:
        """Return a network in double-double, if its tuned ridge is the least that float64 allows."""
        if tuned.ridge > RIDGES[0] or tuned.centers < tuned.samples:
            return None
        sharpness = SHARPNESS[max(SHARPNESS.index(tuned.sharpness) - 1, 0)] if wider else tuned.sharpness
        network = replace(tuned, ridge=PRECISE_RIDGE, sharpness=sharpness)
        return self._resized(network, min(tuned.samples, PRECISE_SAMPLES))

    def can_denoise(self, network: KernelNetwork) -> bool:
        embedding = network.embedding
        return embedding.lead == 1 and embedding.span <= WIDEST_DENOISED and self.variables <= MOST_DENOISED

    def denoising_start(self, plain: KernelNetwork) -> KernelNetwork:
        """Return the denoising network that the search starts from."""
        if self.variables > 1:
            return self._denoising_system_start(plain)
        dimension = self.options.dimension or min(plain.embedding.dimension, NOISY_DIMENSION)
        return DenoisingNetwork(
            replace(plain.embedding, dimension=dimension),
            self.allowed_centers(NOISY_CENTERS),
            NOISY_SAMPLES,
            sharpness=NOISY_SHARPNESS,
            fading=NOISY_FADING,
            rank=NOISY_RANK,
            ridge=max(plain.ridge, NOISY_RIDGE),
            level_free=plain.level_free,
            seed=plain.seed,
        )

    def _denoising_system_start(self, plain: KernelNetwork) -> KernelNetwork:
        """Return the same for several variables. Their state needs few lags, so the network is small and smooth."""
        dimension = plain.embedding.dimension if plain.level_free else self.embedding_dimensions[0]
        return DenoisingNetwork(
            replace(plain.embedding, dimension=dimension),
            self.allowed_centers(SYSTEM_WEIGHTS // self.variables),
            NOISY_SAMPLES,
            sharpness=SYSTEM_SHARPNESS,
            rank=NOISY_RANK,
            ridge=SYSTEM_RIDGE,
            level_free=plain.level_free,
            seed=plain.seed,
            noise_ratio=NOISE_RATIOS[0],
        )

    def unlike_networks(self, denoising: KernelNetwork, plain: KernelNetwork) -> list[KernelNetwork]:
        """Return networks spread around a tuned one. Under noise a backtest cannot rank finer differences."""
        ladder = [network.embedding for network in self._by_dimension(denoising)]
        rung = ladder.index(denoising.embedding)
        shorter, longer = (ladder[min(max(rung + step, 0), len(ladder) - 1)] for step in (-1, 1))
        lower_ridge = RIDGES[RIDGES.index(denoising.ridge) - 1]
        plain_ridge = max(lower_ridge, min(plain.ridge, PLAIN_RIDGE))
        plain = replace(plain, pivot=denoising.pivot, exponent=denoising.exponent, ridge=plain_ridge)
        return [
            replace(denoising, shape="multiquadric", sharpness=2.0),
            replace(denoising, sharpness=4.0, embedding=longer),
            replace(denoising, sharpness=0.5, ridge=lower_ridge, shape="gaussian"),
            replace(denoising, sharpness=2.0, embedding=shorter),
            self.full_size(replace(plain, embedding=longer, shape="multiquadric")),
        ]

    def enlarged(self, finalists: list[KernelNetwork]) -> list[KernelNetwork]:
        """Return the finalists on more of the series. Of a long one the best gets more still, also by IOC-GB."""
        networks = []
        for finalist in finalists:
            if not isinstance(finalist, DenoisingNetwork) and len(self.series) > finalist.samples:
                samples = PRECISE_SAMPLES if finalist.ridge < LEAST_RIDGE else EXACT_SAMPLES
                networks.append(self._resized(finalist, samples))
        if finalists and len(self.series) > LONG_EXACT_SAMPLES and (best := finalists[0]).ridge >= LEAST_RIDGE:
            if best.ridge < NEARLY_NOISE_FREE and not isinstance(best, DenoisingNetwork):
                networks[0] = self._resized(best, LONG_EXACT_SAMPLES)
            centers = self.allowed_centers(LONG_CENTERS)
            networks.append(replace(best, centers=centers, samples=LONG_SAMPLES, placed_by="ioc_gb"))
        return networks

    def allowed_centers(self, wanted: int) -> int:
        return min(wanted, self.options.centers or wanted)

    def _resized(self, network: KernelNetwork, samples: int) -> KernelNetwork:
        return replace(network, centers=self.allowed_centers(samples), samples=samples)

    def _by_dimension(self, network: KernelNetwork) -> list[KernelNetwork]:
        return self._with_embeddings(network, vary("dimension", self.embedding_dimensions)(network.embedding))

    def _by_delay(self, network: KernelNetwork) -> list[KernelNetwork]:
        return self._with_embeddings(network, vary("delay", self.delays)(network.embedding))

    def _with_embeddings(self, network: KernelNetwork, embeddings: list[Embedding]) -> list[KernelNetwork]:
        widest = min(self.max_span, WIDEST_DENOISED) if isinstance(network, DenoisingNetwork) else self.max_span
        widest = max(widest, network.embedding.span)
        return [replace(network, embedding=embedding) for embedding in embeddings if embedding.span <= widest]

    def _by_power(self, network: KernelNetwork) -> list[KernelNetwork]:
        return [] if network.pivot else vary("exponent", suitable_powers(self.series))(network)

    def _symmetric(self, network: KernelNetwork) -> list[KernelNetwork]:
        if network.level_free:
            return []
        middle, extent = midrange(self.series)
        if (np.abs(self.series.zeros - middle) < NEAR_ZERO * extent).all():
            return [replace(network, pivot="zero", exponent=1)]
        # Without noise, an estimate of the center is too rough.
        if is_noisy(network) and (np.abs(self.series.values.mean(axis=0) - middle) <= LOPSIDED * extent).all():
            return [replace(network, pivot="middle", exponent=1)]
        return []
