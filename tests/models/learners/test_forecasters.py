"""The parts that forecasters are made of, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from rbfcast.core.embedding import Embedding
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.learners.composite.ensemble import Ensemble, combined
from rbfcast.learners.recursive.dynamics import Dynamics
from rbfcast.learners.recursive.predictor import Predictor
from rbfcast.learners.recursive.recursion import Recursion, RecursionLimits
from rbfcast.learners.recursive.transitions import TransitionModel
from samples import forecast, noise, schema_of, series_of


def linear(weights, schema=Schema()):  # noqa: B008
    weights = np.array(weights, float).reshape(len(schema.variables) + 1, -1)
    return Predictor.of("linear", schema, Embedding(1), linear=weights)


def wide(count=1):
    return RecursionLimits(np.full(count, -1e3), np.full(count, 1e3))


def test_states_are_newest_first_and_an_input_is_read_at_the_predicted_row():
    values = np.column_stack([np.arange(10.0), np.arange(100.0, 110)])
    taps = Embedding(3, 2).taps(schema_of("target", "input"))
    assert taps.states(values, np.array([5, 9])).tolist() == [[4, 2, 0, 105, 103, 101], [8, 6, 4, 109, 107, 105]]


def test_filled_values_are_never_targets_and_states_avoid_them_while_they_can():
    taps, rows = Embedding(2).taps(Schema()), np.arange(12)[:, None]
    assert taps.training_times(Series(1.0 * rows, rows != 5), 100).tolist() == [2, 3, 4, 8, 9, 10, 11]
    assert taps.training_times(Series(1.0 * rows, rows % 2 == 0).head(8), 100).tolist() == [2, 4, 6]


def test_several_variables_follow_the_powers_of_their_matrix():
    matrix, start = np.array([[0.8, 0.5], [-0.4, 0.9]]), np.array([1.0, 2.0])
    recursion = Recursion(linear([*matrix, [0, 0]], schema_of("target", "target")), wide(2))
    expected = [start @ np.linalg.matrix_power(matrix, step) for step in range(1, 9)]
    np.testing.assert_allclose(forecast(recursion, series_of([start]), 1, 8), expected)


def test_an_input_drives_the_target_as_a_linear_filter_does():
    push = np.append(0, noise(30))
    series = series_of(np.column_stack([np.zeros(31), push]), "target", "input")
    recursion = Recursion(linear([0.7, 2, 0], series.schema), wide())
    np.testing.assert_allclose(forecast(recursion, series, 1, 30)[:, 0], lfilter([2], [1, -0.7], push)[1:])


def test_shocks_travel_through_the_recursion():
    shocks = noise((5, 20, 1))
    batch = replace(ForecastBatch.at(series_of([0.0]), np.ones(5, int), 1, 20), shocks=shocks)
    found = Recursion(linear([0.7, 0]), wide()).roll(batch)
    np.testing.assert_allclose(found, lfilter([1], [1, -0.7], shocks, axis=1))


def test_laws_continue_from_their_common_value_and_a_committees_members_from_their_own():
    transitions, series = (
        [Dynamics((TransitionModel(linear([rate, 0])),), wide()) for rate in (0.5, 1.5)],
        series_of([1.0]),
    )
    assert forecast(combined(transitions), series, 1, 3)[:, 0].tolist() == [1, 1, 1]
    assert forecast(Ensemble(tuple(transitions)), series, 1, 3)[:, 0].tolist() == [1, 1.25, 1.75]


def test_a_recursion_stays_in_its_corridor():
    recursion = Recursion(linear([2, 0]), RecursionLimits(np.zeros(1), np.full(1, 4.0), growth=0.25))
    assert forecast(recursion, series_of([2.0]), 1, 4)[:, 0].tolist() == [4, 7, 8, 9]


def test_a_scenario_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        forecast(Recursion(linear([2, 0]), wide()), series_of([[1.0, 2.0]]), 1, 4)
