"""Chaotic series with a start that is unlike the rest, with lost readings, or that look noisy and are not."""

import numpy as np
import pytest

import rbfcast
from rbfcast.core.embedding import Embedding
from rbfcast.data import generators
from rbfcast.learners.deterministic.kernel_network import DenoisingNetwork
from rbfcast.preprocessing.cleaning.idle_start import without_idle_start
from rbfcast.selection.rolling_origin import free_runs
from samples import noise, series_of


def two_lobes(start, count):
    """A cubic map just past its crisis, which seldom changes its sign."""
    values = [start]
    while len(values) < count:
        values.append(2.59815 * values[-1] * (1 - values[-1] ** 2))
    return np.array(values)


def test_a_rare_lobe_at_the_start_is_learnt():
    values = two_lobes(-0.832, 400)
    assert (values[:60] < 0).all() and (values[60:] > 0).all()
    assert without_idle_start(series_of(values), 20).start > 0
    assert rbfcast.fit(values).report["set_aside"]["start"] == 0


def test_a_true_warm_up_is_left_out_for_as_long_as_it_lasts():
    clean = generators.logistic(520)
    model = rbfcast.fit(clean[:500] + 5 * np.exp(-np.arange(500) / 10))
    np.testing.assert_allclose(model.predict(5).forecast, clean[500:505], atol=1e-3)


def ikeda(count):
    states = [0.1 + 0.1j]
    while len(states) < count + 100:
        states.append(1 + 0.9 * states[-1] * np.exp(0.4j - 6j / (1 + abs(states[-1]) ** 2)))
    return np.real(states[100:])


def test_a_map_is_given_no_zero_exponent():
    assert rbfcast.fit(ikeda(500)).dynamics()["lyapunov_spectrum"] == [pytest.approx(0.51, abs=0.12)]


def test_smoothing_a_noisy_map_takes_no_reading_beyond_the_others():
    clean = [0.31]
    while len(clean) < 600:
        clean.append(np.cos(3 * np.arccos(clean[-1])))
    noisy = clean + 0.03 * np.std(clean) * np.random.default_rng(1).standard_normal(600)
    assert np.abs(rbfcast.fit(noisy).smoothed()).max() <= np.abs(noisy).max()


def test_a_clean_map_that_small_networks_cannot_follow_is_not_taken_for_noisy():
    values = ikeda(1700)
    model = rbfcast.fit(values[:1500])
    errors = [model.predict(2, series=values[:end]).forecast - values[end : end + 2] for end in range(1500, 1690, 10)]
    assert np.median(np.abs(errors)) < 0.02 * values.std()


def test_lost_readings_cost_a_denoising_network_little():
    clean = generators.mackey_glass(3000)[::2]
    noisy = clean + 0.002 * noise(1500)
    origins = np.arange(1000, 1450, 45)
    damaged = np.where(np.random.default_rng(1).random(1500) < 0.05, np.nan, noisy)
    damaged[(origins[:, None] - np.arange(4, 12)).ravel()] = np.nan
    errors = []
    for values in noisy, damaged:
        series = series_of(values)
        network = DenoisingNetwork(Embedding(24), 200, 3000, sharpness=1, rank=10, ridge=2e-4).learn(series.head(980))
        errors.append(np.abs(free_runs(network, series, origins, 30)[..., 0] - clean[origins[:, None] + np.arange(30)]))
    assert errors[1].mean() < 1.6 * errors[0].mean()
