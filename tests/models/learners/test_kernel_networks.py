import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import trim_mean
from sklearn.gaussian_process.kernels import RationalQuadratic
from sklearn.kernel_ridge import KernelRidge

from rbfcast.core.embedding import Embedding
from rbfcast.core.schema import Schema
from rbfcast.data import generators
from rbfcast.learners.deterministic.kernel_network import DenoisingNetwork, KernelNetwork
from rbfcast.learners.deterministic.polynomial_map import PolynomialMap
from rbfcast.rbf.denoising import NoiseModel
from rbfcast.rbf.kernels import SHAPES, interquartile_means
from rbfcast.rbf.network import Network, Units
from samples import forecast, schema_of, series_of

RANDOM = np.random.default_rng(0)
GLASS = generators.mackey_glass(900)


@pytest.mark.parametrize(("shape", "alpha"), [("rational", 4), ("multiquadric", 0.5)])
def test_the_other_shapes_are_scikit_learns_rational_quadratic(shape, alpha):
    inputs, centers = np.split(RANDOM.random((30, 3)), 2)
    expected = RationalQuadratic(0.4, alpha)(inputs, centers)
    np.testing.assert_allclose(Units(centers, np.full(15, 0.4), shape).activations(inputs), expected)


@pytest.mark.parametrize(("shape", "odd"), [*((shape, False) for shape in SHAPES), ("rational", True)])
def test_slopes_match_finite_differences(shape, odd):
    centers = RANDOM.integers(0, 3, (6, 3)).astype(float)
    network, point = (
        Network(Units(centers, RANDOM.random(6) + 0.5, shape, odd), RANDOM.normal(size=(6, 2))),
        RANDOM.random(3),
    )
    expected = approx_fprime(point, lambda x: network(x[None])[0])
    np.testing.assert_allclose(network.slopes(point[None])[0], expected, atol=1e-5)
    np.testing.assert_allclose(network.linearized(point[None])[0], network(point[None]), rtol=1e-12)


@pytest.mark.parametrize("centers", [3000, 250], ids=["every sample", "fewer centers"])
def test_a_recursive_forecast_is_that_of_scikit_learns_kernel_ridge(centers):
    learner = KernelNetwork(Embedding(6, 2), centers, 3000, "gaussian", 1, fading=0, ridge=1e-3)
    found = forecast(learner.learn(series_of(GLASS[:300])), series_of(GLASS), 300, 20)
    path, times = list(GLASS[:300] - GLASS[:300].mean()), np.arange(10, 299)
    states = np.array(path)[times[:, None] - np.arange(0, 12, 2)]
    peer = KernelRidge(1e-3, kernel="rbf", gamma=1 / states.var(axis=0).sum()).fit(states, np.array(path)[times + 1])
    for _ in range(20):
        path.append(peer.predict([path[:-12:-2]])[0])
    np.testing.assert_allclose(found[:, 0], np.array(path[300:]) + GLASS[:300].mean(), atol=1e-5)


def test_the_flat_limit_finds_the_logistic_map_exactly():
    series = series_of(generators.logistic(230))
    forecaster = PolynomialMap(Embedding(1), 100).learn(series.head(200))
    assert forecaster.describe()[0]["degree"] == 2
    np.testing.assert_allclose(forecast(forecaster, series, 200, 25), series.values[200:225], atol=1e-6)


@pytest.mark.parametrize("schema", [Schema(), schema_of("target", "covariate", "input")], ids=["one", "several"])
def test_the_noise_model_is_the_dense_formula(schema):
    taps, count = Embedding(2, 3).taps(schema), schema.predicted
    slopes, residuals = RANDOM.normal(size=(8, count, len(taps))), RANDOM.normal(size=(8, count))
    dense = np.zeros((8, count, 12, count))
    for step, own in np.ndindex(8, count):
        dense[step, own, step + 4, own] = 1
        for entry in range(2 * count):
            dense[step, own, step + (3, 0)[entry % 2], entry // 2] = -slopes[step, own, entry]
    dense = dense.reshape(8 * count, -1)
    solved = np.linalg.solve(dense @ dense.T + 0.1 * np.eye(8 * count), residuals.ravel())
    model = NoiseModel(taps, slopes, 0.1)
    np.testing.assert_allclose(model.noise(residuals).ravel(), dense.T @ solved, atol=1e-12)
    assert np.sum(model.whiten(residuals.reshape(-1, 1)) ** 2) == pytest.approx(residuals.ravel() @ solved)


@pytest.mark.parametrize("clean", [GLASS[:, None], generators.lorenz(2400)[600::2]], ids=["one", "several"])
def test_filtering_removes_half_of_the_noises_variance(clean):
    noisy = clean + RANDOM.normal(0, 0.04 * clean.std(axis=0), clean.shape)
    learner = DenoisingNetwork(Embedding(24 // clean.shape[1] ** 2), 150, 3000, sharpness=1, ridge=2e-3)
    (transition,) = learner.learn(series_of(noisy[:800])).transitions
    assert (
        np.var((transition.view(noisy, np.ones(noisy.shape, bool)) - clean)[-100:], axis=0)
        < 0.5 * np.var((noisy - clean)[-100:], axis=0)
    ).all()


@pytest.mark.parametrize(("count", "cut"), [(1, 0), (2, 0), (3, 1), (4, 1), (8, 2), (10, 2)])
def test_members_combine_by_a_trimmed_mean(count, cut):
    votes = RANDOM.normal(size=(count, 5))
    np.testing.assert_allclose(interquartile_means(votes.T.copy()), trim_mean(votes, (cut + 0.1) / count))
