"""How well `auto` uses several variables, on data whose law is known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.signal import lfilter

import rbfcast
from rbfcast.data import generators
from rbfcast.preprocessing.cross_correlation import cross_correlations
from rbfcast.rbf.output_error import Parameters, Records, simulation_errors
from samples import noise, series_of

LORENZ = generators.lorenz(6000, s=10, r=28, b=8 / 3)[1500::3]  # 37 steps to a Lyapunov time


def error(forecast, truth):
    return np.abs(forecast.forecast - truth).mean()


def gains(model):
    return {one["name"]: one["gain"] if one["used"] else None for one in model.report["contributions"]}


@pytest.mark.parametrize(("size", "steps"), [(0, 370), (0.01, 75)], ids=["clean", "noisy"])
def test_a_whole_system_is_followed_whatever_its_units(size, steps):
    units = np.array([1e-9, 1, 1e12])
    seen = (LORENZ + size * LORENZ.std(axis=0) * noise(LORENZ.shape)) * units
    model = rbfcast.fit(dict(zip("xyz", seen[:700].T, strict=True)))
    misses = []
    for origin in range(700, 1100, 80):
        forecast = model.predict(steps, series=dict(zip("xyz", seen[:origin].T, strict=True)))
        found = np.column_stack([one.forecast for one in forecast.variables]) / units
        misses.append(np.abs(found - LORENZ[origin : origin + steps]).max())
    assert np.median(misses) < 3
    assert model.report["lyapunov"]["per_step"] == pytest.approx(0.906 * 0.03, rel=0.2)
    assert [one["name"] for one in model.report["variables"]] == ["x", "y", "z"]


@pytest.mark.parametrize("method", ["ioc_gb", "kohonen_ols", "kmeans", "ols", "ran"])
def test_each_papers_method_forecasts_a_system_as_one_state(method):
    model = rbfcast.fit(LORENZ[:600], method=method, dimension=1, centers=30)
    found = np.column_stack([one.forecast for one in model.predict(15).variables])
    np.testing.assert_allclose(found, LORENZ[600:615], atol=1)
    assert len(model.report["networks"]) == 1


def valve(count, seed):
    return np.random.default_rng(seed).uniform(-1, 1, count // 10).repeat(10)


def reactor(opening):
    """It answers 25 steps late, saturates, and cools faster when it is hot."""
    level = np.zeros(len(opening))
    for time in range(25, len(opening)):
        level[time] = 0.85 * level[time - 1] - 0.05 * level[time - 1] ** 3 + 0.3 * np.tanh(2 * opening[time - 25])
    return level


@cache
def plant():
    measured = reactor(valve(1000, 0)) + 0.01 * noise(1000)
    measured[[100, 400, 401]] = np.nan
    return rbfcast.fit({"level": measured, "valve": valve(1000, 0), "hum": noise(1000, 1)}, inputs=["valve", "hum"])


def test_a_plant_with_a_dead_time_is_simulated_for_long_from_a_short_history():
    plan, start = valve(100_050, 1), 50
    truth, hum = reactor(plan), np.zeros(len(plan))
    history = {"level": truth[:start], "valve": plan[:start], "hum": hum[:start]}
    forecast = plant().predict(series=history, future={"valve": plan[start:], "hum": hum[start:]})
    assert forecast.horizon == 100_000
    assert error(forecast, truth[start:]) < 0.02 * truth.std()
    assert gains(plant()) == {"valve": pytest.approx(1, abs=0.05), "hum": None}


def test_a_position_is_found_from_its_force():
    force = valve(2000, 2) - np.roll(valve(2000, 2), 40)
    position = lfilter([0.01], [1, -0.9], force).cumsum()
    model = rbfcast.fit(
        {"y": position[:1000] + 1e-3 * noise(1000), "force": force[:1000]}, inputs="force", horizon=1000
    )
    assert error(model.predict(future={"force": force[1000:]}), position[1000:]) < 0.03 * position.std()


def test_a_link_gives_the_delay_and_noise_has_none():
    cause = lfilter([1], [1, -0.9], noise(1500))
    effect = lfilter([1], [1, -0.5], np.roll(cause, 17)) + noise(1500, 1)
    true, *others = cross_correlations(series_of(np.column_stack([effect, cause, noise((1500, 30), 2).cumsum(axis=0)])))
    assert (true.delay, true.strength > 3) == (17, True)
    assert sum(link.strength > 1 for link in others) <= 1


@pytest.mark.parametrize("carry", [0.0, 1.0])
def test_a_simulations_derivatives_match_finite_differences(carry):
    records = Records(noise((2, 14)), np.ones((2, 12), bool), noise((2, 12, 3), 1), 0.2 * noise((2, 3), 2), carry, 99)
    vector, slopes = 0.4 * noise(22, 3), np.empty((2, 12, 22))
    simulation_errors(Parameters(vector, 3, 2, 3), records, 5, slopes)
    expected = approx_fprime(vector, lambda one: -simulation_errors(Parameters(one, 3, 2, 3), records, 5))
    np.testing.assert_allclose(slopes.reshape(24, 22), expected, atol=1e-5)


DAYS = pd.date_range("2021-01-01", periods=1100)
BASE = 100 + np.array([5, 0, -3, -1, 4, 20, -25])[np.arange(1100) % 7] + lfilter([1], [1, -0.5], noise(1100))


def test_a_covariate_that_leads_the_target_halves_the_error():
    upstream = lfilter([1], [1, -0.6], noise(800, 1))
    table = pd.DataFrame({"y": np.roll(upstream, 8) + 0.1 * noise(800, 2), "upstream": upstream, "idle": noise(800, 3)})
    helped = rbfcast.fit(table[:500], covariates=["upstream", "idle"], horizon=8)
    alone = rbfcast.fit(table.y[:500], horizon=8)
    truths = {origin: table.y[origin : origin + 8].to_numpy() for origin in range(500, 790, 16)}
    ours = np.mean([error(helped.predict(series=table[:origin]), truth) for origin, truth in truths.items()])
    assert ours < 0.25 * np.mean([error(alone.predict(series=table.y[:o]), truth) for o, truth in truths.items()])
    assert gains(helped) == {"upstream": pytest.approx(0.9, abs=0.1), "idle": None}


def test_a_text_input_halves_the_error():
    offer = np.random.default_rng(0).choice(["none", "flyer", "sale"], 430, p=[0.7, 0.15, 0.15])
    sales = BASE[:430] + 15 * (offer == "flyer") + 40 * (offer == "sale")
    helped = rbfcast.fit({"y": sales[:400], "offer": offer[:400]}, timestamps=DAYS[:400], inputs="offer", horizon=30)
    alone = rbfcast.fit(sales[:400], timestamps=DAYS[:400], horizon=30)
    assert error(helped.predict(future={"offer": offer[400:]}), sales[400:]) < 0.3 * error(alone.predict(), sales[400:])


def test_holidays_halve_the_error_on_them_and_are_not_taken_for_faults():
    import holidays

    german = holidays.country_holidays("DE")
    closed = np.array([day in german for day in DAYS.date])
    sales = np.where(closed, 20 + noise(1100), BASE)
    helped = rbfcast.fit(sales[:1080], timestamps=DAYS[:1080], holidays="DE", horizon=20)
    assert closed[1080:].sum() == 3
    assert np.abs(helped.predict().forecast - sales[1080:])[closed[1080:]].mean() < 10  # 80 without them
    assert helped.report["set_aside"]["count"] == 0


@pytest.mark.parametrize("values", [BASE[:700], generators.mackey_glass(700)], ids=["measured", "chaotic"])
def test_ten_inputs_of_noise_cost_under_five_percent(values):
    names = [f"u{column}" for column in range(10)]
    table = pd.DataFrame(noise((700, 10), 5), columns=names).assign(y=values)
    helped, alone = rbfcast.fit(table[:400], inputs=names, horizon=10), rbfcast.fit(values[:400], horizon=10)
    ours = theirs = 0
    for origin in range(400, 690, 10):
        truth, future = values[origin : origin + 10], table[origin : origin + 10][names]
        ours += error(helped.predict(series=table[:origin], future=future), truth)
        theirs += error(alone.predict(series=values[:origin]), truth)
    assert ours < 1.05 * theirs


def test_unrelated_targets_each_get_their_own_season_and_progress_rises():
    fractions, other = [], 1e6 * np.sin(np.pi * np.arange(320) / 6) + 1e5 * noise(320, 1)
    table = {"a": BASE[:300], "b": other[:300]}
    model = rbfcast.fit(table, horizon=20, progress=lambda fraction, _: fractions.append(fraction))
    first, second = model.predict().variables
    assert error(first, BASE[300:320]) < 2 and error(second, other[300:]) < 1.3e5
    assert model.report["seasons"] == [7, 12]
    assert fractions == sorted(fractions) and fractions[-1] <= 1


def test_an_input_that_ends_in_gaps_leaves_no_false_level_and_is_named():
    push = np.random.default_rng(0).random(200)
    table = {"y": 10 + 3 * push + 0.05 * noise(200), "u": np.where(np.arange(200) < 188, push, np.nan)}
    forecast = rbfcast.fit(table, inputs="u", horizon=5).predict(future={"u": [0] * 5})
    np.testing.assert_allclose(forecast.forecast, 10, atol=0.15)
    assert "'u' has no value in the last 12 rows" in " ".join(one.message for one in forecast.warnings)


def test_a_linear_plant_goes_on_straight_beyond_its_inputs_range_with_wider_intervals():
    push, idle = np.random.default_rng(0).random(200), np.ones(200)
    table = {"y": lfilter([2], [1, -0.8], push) + 0.05 * noise(200), "u": push, "idle": idle}
    model = rbfcast.fit(table, inputs=["u", "idle"], horizon=30)
    near, far = (model.predict(level=80, future={"u": [size] * 30, "idle": [1] * 30}) for size in (0.5, 10))
    assert (near.forecast[-1], far.forecast[-1]) == pytest.approx((5, 100), rel=0.03)
    assert near.intervals[0].upper[-1] - near.forecast[-1] < 0.2 < 5 < far.intervals[0].upper[-1] - far.forecast[-1]
    assert gains(model)["idle"] is None
    with pytest.raises(rbfcast.InputError, match="3 values of 'idle' and 10 of 'u'"):
        model.predict(future={"u": [1] * 10, "idle": [1] * 3})
