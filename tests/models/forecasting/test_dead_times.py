"""A plant's report and summary say how late each input acts."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import rbfcast
from samples import noise


def test_each_input_has_its_own_dead_time_and_an_idle_one_has_none():
    table = pd.DataFrame(noise((500, 3)), columns=["near", "far", "idle"])
    drive = table["near"] + table["far"].shift(17, fill_value=0)
    table["level"] = lfilter([0.3], [1, -0.7], drive) + 0.01 * noise(500, 1)
    plant = rbfcast.fit(table, column="level", inputs=["near", "far", "idle"], horizon=10)
    assert [entry.get("dead_time") for entry in plant.report["contributions"]] == [0, 17, None]
    assert str(plant).count("Its dead time is") == str(plant).count("Its dead time is about 17 steps.") == 1


def test_an_input_that_is_set_at_regular_times_is_not_taken_to_act_a_whole_hold_early():
    table = pd.DataFrame({"valve": np.repeat(np.random.default_rng(0).uniform(size=75), 20)})
    level = lfilter([0.1], [1, -0.9], table["valve"].shift(25, fill_value=0) ** 1.5)
    table["level"] = level + 0.001 * noise(1500)
    plant = rbfcast.fit(table[:1300], column="level", inputs=["valve"], horizon=200)
    errors = plant.predict(200, future=table[["valve"]][1300:]).forecast - level[1300:]
    assert plant.report["contributions"][0]["dead_time"] == 25
    assert errors.std() < 0.004 * level.std()


def test_a_dead_time_is_found_though_the_log_ends_with_the_pump_off():
    random = np.random.default_rng(0)
    valve, speed = (np.repeat(random.random(600), random.integers(2, 14, 600))[:600] for _ in range(2))
    table = pd.DataFrame({"valve": valve, "pump": (speed > 0.5) * (np.arange(600) < 560) * 1})
    flow = table["valve"].shift(8, fill_value=valve[0]) * table["pump"]
    table["level"] = lfilter([0.3], [1, -0.7], flow) + 0.003 * noise(600)
    plant = rbfcast.fit(table, column="level", inputs=["valve", "pump"], horizon=10)
    assert [entry["dead_time"] for entry in plant.report["contributions"]] == [8, 0]
