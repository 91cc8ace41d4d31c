import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import trim_mean
from sklearn.gaussian_process.kernels import RationalQuadratic
from sklearn.kernel_ridge import KernelRidge

from rbfcast.committee import Committee, combine
from rbfcast.data import generators
from rbfcast.denoising import NoiseModel
from rbfcast.embedding import Embedding
from rbfcast.kernels import SHAPES
from rbfcast.network import Network, Units
from rbfcast.selection.kernel_networks import FlatNetwork, KernelNetwork

RANDOM = np.random.default_rng(0)
GLASS, WHOLE = generators.mackey_glass(900), np.ones(900, bool)


@pytest.mark.parametrize(("shape", "alpha"), [("rational", 4), ("multiquadric", 0.5)])
def test_the_other_shapes_are_scikit_learns_rational_quadratic(shape, alpha):
    inputs, centers = np.split(RANDOM.random((30, 3)), 2)
    expected = RationalQuadratic(0.4, alpha)(inputs, centers)
    np.testing.assert_allclose(Units(centers, np.full(15, 0.4), shape).activations(inputs), expected)


@pytest.mark.parametrize(("shape", "odd"), [*((shape, False) for shape in SHAPES), ("rational", True)])
def test_slopes_match_finite_differences(shape, odd):
    centers = RANDOM.integers(0, 3, (6, 3)).astype(float)
    network, point = (
        Network(Units(centers, RANDOM.random(6) + 0.5, shape, odd), RANDOM.normal(size=6)),
        RANDOM.random(3),
    )
    expected = approx_fprime(point, lambda x: network(x[None])[0])
    np.testing.assert_allclose(network.slopes(point[None])[0], expected, atol=1e-5)


@pytest.mark.parametrize("centers", [3000, 250], ids=["every sample", "fewer centers"])
def test_a_recursive_forecast_is_that_of_scikit_learns_kernel_ridge(centers):
    candidate = KernelNetwork(Embedding(6, 2), 1, centers, 3000, "gaussian", 1, fading=0, ridge=1e-3)
    found = Committee((candidate.train(GLASS[:300], WHOLE[:300]),)).forecast(GLASS, WHOLE, np.array([300]), 20)
    path, times = list(GLASS[:300] - GLASS[:300].mean()), np.arange(10, 299)
    states = Embedding(6, 2).states(np.array(path), times)
    peer = KernelRidge(1e-3, kernel="rbf", gamma=1 / states.var(axis=0).sum()).fit(states, np.array(path)[times + 1])
    for _ in range(20):
        path.append(peer.predict([path[:-12:-2]])[0])
    np.testing.assert_allclose(found[0], np.array(path[300:]) + GLASS[:300].mean(), atol=1e-5)


def test_the_flat_limit_finds_the_logistic_map_exactly():
    series = generators.logistic(230)
    member = FlatNetwork(Embedding(1), 1, 100).train(series[:200], WHOLE[:200])
    assert member.settings["degree"] == 2
    np.testing.assert_allclose(
        Committee((member,)).forecast(series, WHOLE, np.array([200]), 25)[0], series[200:225], atol=1e-6
    )


def test_the_noise_model_is_the_dense_formula():
    slopes, residuals = RANDOM.normal(size=(8, 2)), RANDOM.normal(size=8)
    dense = np.zeros((8, 12))
    for step in range(8):
        dense[step, [step + 4, step + 3, step]] = 1, -slopes[step, 0], -slopes[step, 1]
    solved = np.linalg.solve(dense @ dense.T + 0.1 * np.eye(8), residuals)
    model = NoiseModel(Embedding(2, 3), slopes, 0.1)
    np.testing.assert_allclose(model.noise(residuals), dense.T @ solved)
    assert np.sum(model.whiten(residuals[:, None]) ** 2) == pytest.approx(residuals @ solved)


def test_filtering_removes_half_of_the_noises_variance():
    noisy = GLASS + RANDOM.normal(0, 0.01, 900)
    member = KernelNetwork(Embedding(24), 1, 200, 3000, sharpness=1, ridge=2e-3, denoise=True).train(
        noisy[:800], WHOLE[:800]
    )
    assert np.std((member.filtered(noisy) - GLASS)[-100:]) ** 2 < 0.5 * np.var((noisy - GLASS)[-100:])


@pytest.mark.parametrize(("count", "cut"), [(1, 0), (2, 0), (3, 1), (4, 1), (8, 2), (10, 2)])
def test_members_combine_by_a_trimmed_mean(count, cut):
    votes = RANDOM.normal(size=(count, 5))
    np.testing.assert_allclose(combine(list(votes)), trim_mean(votes, (cut + 0.1) / count))
