"""Plans whose inputs each keep within their logged range, but were never logged together."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rbfcast
from rbfcast.uncertainty.input_combinations import InputGroup
from samples import noise


def steps(rows, seed):
    """Three independent inputs, each held for 10 rows at a time."""
    return np.random.default_rng(seed).uniform(size=(rows // 10, 3)).repeat(10, axis=0).T


LOGS = {
    "independent": (lambda a, b, c: [a, b], None),
    "two levels each": (lambda a, b, c: [a.round(), b.round()], None),
    "tied": (lambda a, b, c: [a, 0.9 * a + 0.1 * b], [0.8, 0.2]),
    "one at a time": (lambda a, b, c: [a * (c > 0.5), b * (c <= 0.5)], [0.45, 0.45]),
    "shares of a whole": (lambda a, b, c: [a, b, c] / (a + b + c), [0.1, 0.1, 0.1]),
}


@pytest.mark.parametrize(("inputs", "unseen"), LOGS.values(), ids=LOGS)
def test_only_a_combination_that_was_never_logged_is_far(inputs, unseen):
    log, later = (np.column_stack(inputs(*steps(rows, seed))) for rows, seed in ((2000, 0), (300, 1)))
    group = InputGroup.of(log, np.arange(log.shape[1]))
    assert group.excess(log).max() == 0
    assert group.excess(later).max() < 0.1
    if unseen:
        assert group.excess(np.array([unseen]))[0] > 0.25
    else:  # Values that are new to each input alone make no new combination.
        assert group.excess(np.array([[0.5, 0.5], [1.5, 0.5]])).max() < 0.1


def test_a_plant_warns_of_an_unseen_combination_and_its_interval_holds_the_truth(tmp_path):
    fuel, _, _ = steps(400, 0)
    heat = lfilter([0, 0.4], [1, -0.6], fuel * fuel) + 0.01 * noise(400)  # fuel times air, which followed it
    table = pd.DataFrame({"heat": heat, "fuel": fuel, "air": fuel})
    rbfcast.fit(table, column="heat", inputs=["fuel", "air"], horizon=10, dimension=2).save(tmp_path / "plant.joblib")
    plant = rbfcast.load(tmp_path / "plant.joblib")

    usual, unseen = (
        plant.predict(future={"fuel": [0.8] * 20, "air": [0.8] * 10 + [air] * 10}, level=80) for air in (0.8, 0.2)
    )
    assert "future_outside_training" not in [warning.code for warning in usual.warnings]
    [warning] = [warning for warning in unseen.warnings if warning.code == "future_outside_training"]
    assert "'fuel' at 0.8 with 'air' at 0.2" in warning.message
    narrow, wide = usual.intervals[0], unseen.intervals[0]
    assert narrow.upper[-1] - narrow.lower[-1] < 0.1
    assert wide.lower[-1] < 0.8 * 0.2 < wide.upper[-1]
    np.testing.assert_allclose(wide.lower[:10], narrow.lower[:10])
