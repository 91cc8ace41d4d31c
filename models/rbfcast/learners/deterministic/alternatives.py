"""The other families that compete with a tuned kernel network, in sizes that follow from its embedding."""

from collections.abc import Iterator

from rbfcast.core.embedding import Embedding
from rbfcast.learners.base import Learner
from rbfcast.learners.deterministic.classic_rbf import ClassicRbf
from rbfcast.learners.deterministic.kernel_network import KernelNetwork
from rbfcast.learners.deterministic.kernel_space import KernelSpace, is_noisy
from rbfcast.learners.deterministic.polynomial_map import DenoisingPolynomialMap, PolynomialMap
from rbfcast.learners.deterministic.polynomial_ode import PolynomialOde, find_odes

CLASSIC_METHODS = ("ioc_gb", "kohonen_ols")
CLASSIC_DIMENSION, CLASSIC_CENTERS, SAMPLES_PER_CENTER = 8, 60, 8  # small, as refinement is costly
MAP_DIMENSIONS, MAP_MOST_DIMENSION, MAP_TERMS = (3, 4, 6), 12, 500  # terms grow as a power of the dimension
DENOISING_MAP_TERMS = (35, 70)  # degrees 4 and 5 in three variables


def classic_networks(space: KernelSpace, embedding: Embedding) -> list[ClassicRbf]:
    """Return a network by each paper's method, without refinement unless the user has asked for it."""
    dimension = space.options.dimension or min(embedding.dimension, CLASSIC_DIMENSION)
    network = ClassicRbf(space.options).varied(
        dimension=dimension,
        delay=space.options.delay or max(embedding.span // (2 * dimension), embedding.delay),
        centers=space.allowed_centers(min(CLASSIC_CENTERS, max(len(space.series) // SAMPLES_PER_CENTER, 2))),
        refine=bool(space.options.refine),
    )
    return [network.varied(method=method) for method in CLASSIC_METHODS]


def equations(space: KernelSpace, network: KernelNetwork) -> Iterator[PolynomialOde]:
    """Yield differential equations, unless the user's settings call for delay vectors."""
    options = space.options
    if options.dimension or options.delay or options.centers or (options.lead or 1) > 1 or network.level_free:
        return
    yield from find_odes(space.series, network)


def polynomial_maps(space: KernelSpace, tuned: KernelNetwork) -> list[Learner]:
    """Return the polynomials that suit the series' variables and noise."""
    return (_for_one_variable if space.variables == 1 else _for_a_system)(space, tuned)


def _for_one_variable(space: KernelSpace, tuned: KernelNetwork) -> list[Learner]:
    if is_noisy(tuned):
        return []
    widest = min(tuned.embedding.dimension, CLASSIC_DIMENSION)
    maps: list[Learner] = []
    for dimension in sorted({space.options.dimension or min(widest, size) for size in MAP_DIMENSIONS}):
        stride = 2 if dimension < widest else 1
        embedding = Embedding(dimension, space.options.delay or stride * tuned.embedding.delay, tuned.embedding.lead)
        if dimension <= MAP_MOST_DIMENSION and embedding.span <= space.max_span:
            maps.append(PolynomialMap(embedding, space.allowed_centers(MAP_TERMS)))
    return maps


def _for_a_system(space: KernelSpace, tuned: KernelNetwork) -> list[Learner]:
    states = [Embedding(size, tuned.embedding.delay, tuned.embedding.lead) for size in space.embedding_dimensions[:2]]
    if not is_noisy(tuned):
        return [PolynomialMap(state, space.allowed_centers(MAP_TERMS)) for state in states]
    if not space.can_denoise(tuned):
        return []
    return [DenoisingPolynomialMap(states[0], space.allowed_centers(count)) for count in DENOISING_MAP_TERMS]
