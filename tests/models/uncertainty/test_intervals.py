from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import rbfcast
from rbfcast.data import generators
from rbfcast.rbf.centers.training import METHODS

LEVELS = [1, 50, 80, 95, 99.9]


def noise(count, seed):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_intervals_nest_widen_keep_their_bounds_and_repeat(method):
    series = generators.mackey_glass(400) + 0.02 * noise(400, 0)
    model = rbfcast.fit(series[:300], method=method, horizon=10, dimension=4, delay=4, centers=15, maximum=1.3)
    for history in (None, series):
        forecast = model.predict(2000, LEVELS, series=history)
        stack = [band.lower for band in forecast.intervals[::-1]] + [forecast.forecast]
        stack += [band.upper for band in forecast.intervals]
        assert (np.diff(stack, axis=0) >= 0).all()
        assert 0 <= np.min(stack) < np.max(stack) == 1.3
        widths = forecast.intervals[2].upper - forecast.intervals[2].lower
        assert 0 < widths[:3].mean() < widths[-100:].mean()
        (alone,) = model.predict(7, 80, series=history).intervals
        np.testing.assert_array_equal(alone.upper, forecast.intervals[2].upper[:7])


@pytest.mark.parametrize("memory", [0, 0.8, 1])
def test_widths_match_an_autoregressions_closed_form_also_beyond_the_backtest(memory):
    steps, ratios = np.array([1, 10, 400]), []
    exact = 2 * 1.2816 * np.sqrt(np.cumsum(memory ** (2.0 * np.arange(400)))[steps - 1])
    for seed in range(5):
        (band,) = rbfcast.fit(lfilter([1], [1, -memory], noise(800, seed)), horizon=10).predict(400, 80).intervals
        ratios.append((band.upper - band.lower)[steps - 1] / exact)
    assert (np.abs(np.log(np.median(ratios, axis=0))) < [0.2, 0.3, 0.55]).all()


@pytest.mark.parametrize("level", [0, 0.8, 100, "80", True, float("nan"), list(range(1, 30))])
def test_a_bad_level_is_refused(level):
    with pytest.raises(rbfcast.InputError, match="level"):
        rbfcast.fit([1.0] * 20).predict(level=level)


def test_one_late_jump_gives_intervals_of_its_own_size():
    (band,) = rbfcast.fit([0.0] * 39 + [1.0]).predict(10, 95).intervals
    assert (band.upper - band.lower > 0.01).all()
    assert band.upper.max() < 12


def test_an_interval_reaches_where_a_plant_goes_beyond_the_range_of_its_input():
    tank = rbfcast.fit(Path(__file__).parents[3] / "examples" / "tank.csv", column="level", inputs="valve")
    (beyond,), (within,) = (tank.predict(future={"valve": [value] * 120}, level=80).intervals for value in (1.2, 0.6))
    assert beyond.lower[-1] < 4 * 1.2**2 < beyond.upper[-1]  # the tanks' law
    assert within.upper[-1] - within.lower[-1] < 0.1
