"""Polynomial vector fields: their integration, their filter and their fit."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import block_diag, expm

from rbfcast.rbf.field_search import LAWFUL, search_field
from rbfcast.rbf.kalman import Readings, sensitivities, smoothed_states, track
from rbfcast.rbf.network import Network
from rbfcast.rbf.polynomials import monomials
from rbfcast.rbf.prediction_error import FieldFit, substituted
from rbfcast.rbf.vector_field import VectorField, runge_kutta
from samples import noise

SPIRAL = np.array([[-0.01, 0.3], [-0.3, -0.02]])
LINEAR = Network(monomials(2, 1), np.vstack([np.zeros(2), SPIRAL.T]))
CUBIC = Network(monomials(3, 3), 0.05 * noise((20, 3)))


def one_run(values):
    return Readings(np.reshape(values, (len(values), -1)), np.arange(len(values)))


def test_a_step_is_scipys_solution():
    state = np.array([0.3, -0.5, 0.8])
    wanted = solve_ivp(lambda _, x: CUBIC(x[None])[0], (0, 1), state, rtol=1e-12, atol=1e-12).y[:, -1]
    for _ in range(16):
        runge_kutta(VectorField.of(CUBIC, 16), state, np.empty(20), np.empty((3, 20)))
    np.testing.assert_allclose(state, wanted, atol=1e-9)


def test_substituted_variables_move_as_the_old_ones_do():
    mixing, shift, points = np.eye(3) + 0.3 * noise((3, 3)), noise(3, 1), noise((5, 3), 2)
    np.testing.assert_allclose(substituted(CUBIC, mixing, shift)(points) @ mixing.T, CUBIC(points @ mixing.T + shift))


def test_on_a_linear_system_the_smoother_is_the_gaussian_posterior_mean():
    rows, ratio, step = 12, 2.0, expm(SPIRAL)
    readings = noise(rows)
    readings[[4, 5, 11]] = np.nan
    carried = np.block(
        [[np.linalg.matrix_power(step, max(a - b, 0)) * (a >= b) for b in range(rows)] for a in range(rows)]
    )
    covariance = carried @ block_diag(1e4 * np.eye(2), ratio * np.eye(2 * rows - 2)) @ carried.T
    read = 2 * np.flatnonzero(~np.isnan(readings))
    wanted = covariance[:, read] @ np.linalg.solve(covariance[np.ix_(read, read)] + np.eye(9), readings[read // 2])
    found = track(VectorField.of(LINEAR, 8), one_run(readings), ratio, np.inf)
    np.testing.assert_allclose(smoothed_states(found).ravel(), wanted, atol=1e-4)
    np.testing.assert_allclose(found.states[-1], wanted[-2:], atol=1e-4)


def test_a_run_is_filtered_as_if_it_were_alone():
    readings, field = noise((30, 1)), VectorField.of(LINEAR, 1)
    joined = track(field, Readings(readings, np.arange(30) % 15), 0.1, np.inf)
    alone = track(field, one_run(readings[15:]), 0.1, np.inf)
    np.testing.assert_array_equal(joined.states[15:], alone.states)
    np.testing.assert_array_equal(sensitivities(joined)[15:], sensitivities(alone))


def test_sensitivities_match_finite_differences_where_the_innovations_vanish():
    readings = one_run([(expm(SPIRAL * time) @ [1, 0])[0] for time in range(150)])
    fit = FieldFit(LINEAR, readings, substeps=8)
    change = noise((3, 2)) * 1e-7
    moved = replace(fit, velocity=Network(LINEAR.units, LINEAR.weights + change))
    wanted = (fit.track.innovations - moved.track.innovations)[100:] / 1e-7
    np.testing.assert_allclose(sensitivities(fit.track)[100:] @ change.T.ravel() / 1e-7, wanted, atol=1e-3)


def test_the_law_of_a_flow_is_found_from_one_noisy_variable():
    def lorenz(_, state):
        x, y, z = state
        return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z

    x = solve_ivp(lorenz, (0, 30), [1, 1, 20], t_eval=np.arange(400, 1000) * 0.03, rtol=1e-9).y[0]
    law = search_field(one_run(x / x.std() + 0.01 * noise(600)), 0.2, 1, 60, np.random.default_rng(0))
    assert law.ratio < LAWFUL
    assert law.velocity.weights.shape == (10, 3)
    # No change of variables alters the rate at which volumes shrink.
    divergence = np.trace(law.velocity.slopes(law.states), axis1=1, axis2=2).mean()
    assert divergence / 0.03 == pytest.approx(-(10 + 1 + 8 / 3), rel=0.1)
