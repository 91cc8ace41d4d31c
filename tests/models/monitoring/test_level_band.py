"""A slow drift, which the one-step forecasts follow, makes a steady series stale."""

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.forecasting.panels import updating
from rbfcast.monitoring.level_band import LEVEL_ROWS, LevelBand
from samples import noise

TRAINING = 600
TIME = np.arange(3000)
SEASON = 4 * np.sin(2 * np.pi * TIME / 24)
RAMP = np.interp(TIME, [TRAINING, TRAINING + 500], [0, 8])


def leaves_its_band(values):
    band = LevelBand.of(values[:TRAINING, None])
    return any(band.is_left(values[TRAINING:end, None], False) for end in range(TRAINING + LEVEL_ROWS, len(values), 80))


@pytest.mark.parametrize("usual", [0, SEASON, SEASON - 5 * (TIME // 24 % 7 > 4)], ids=["flat", "daily", "weekly"])
def test_a_steady_series_leaves_its_band_by_a_drift_either_way_and_not_by_a_brief_fault(usual):
    values = usual + noise(len(TIME))
    assert not leaves_its_band(values)
    assert not leaves_its_band(values + 100 * (abs(TIME - 1000) < 30))
    assert leaves_its_band(values + 2 * RAMP)
    assert leaves_its_band(values - 2 * RAMP)


@pytest.mark.parametrize("seed", range(5))
def test_a_series_that_trends_or_wanders_has_no_band(seed):
    errors = noise(len(TIME), seed)
    for values in (errors.cumsum(), errors.cumsum() + SEASON, errors + 0.01 * TIME, errors + SEASON + 0.01 * TIME):
        assert not leaves_its_band(values)


def test_a_drifting_sensor_of_a_panel_is_stale_until_it_is_back_whether_or_not_its_readings_are_routine(monkeypatch):
    values = SEASON + noise((21, len(TIME)))
    values[0] += RAMP - np.roll(RAMP, 600) * (TIME >= 1200)

    def rows(start, end, count):
        return pd.DataFrame({"unique_id": np.arange(count).repeat(end - start), "y": values[:count, start:end].ravel()})

    def staleness(panel):
        said = []
        for start in range(TRAINING, 1900, 50):
            panel = panel.update(rows(start, start + 50, 2))
            said.append([item["stale"] for item in panel.last_update["items"]])
        return np.array(said).T.tolist()

    panel = rbfcast.fit(rows(0, TRAINING, len(values)))
    drifting, steady = staleness(panel)
    assert (any(drifting[:4]), all(drifting[9:14]), drifting[-1], any(steady)) == (False, True, False, False)
    monkeypatch.setattr(updating, "take_routine", lambda *_: ())
    assert staleness(panel) == [drifting, steady]


def test_a_short_series_of_a_panel_does_not_learn_a_drift_as_usual():
    values = noise((2, 700))
    values[0, 168:] += 0.02 * np.arange(700 - 168)
    table = pd.DataFrame({"unique_id": np.tile([0, 1], 700), "y": values.T.ravel()})
    panel = rbfcast.fit(table[: 2 * 168]).update(table[2 * 168 :])
    assert [item["stale"] for item in panel.last_update["items"]] == [True, False]
