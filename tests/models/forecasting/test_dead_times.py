"""A plant's report and summary say how late each input acts."""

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
