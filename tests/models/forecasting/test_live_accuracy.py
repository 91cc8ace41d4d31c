"""A model's accuracy on its observations."""

import numpy as np
import pytest

import rbfcast
from samples import noise

VALUES = 10 + np.sin(np.arange(2000) / 3) + 0.1 * noise(2000)
OPTIONS = {"method": "kmeans", "dimension": 4, "delay": 1, "centers": 8, "refine": False, "width_scale": 8}


def test_errors_are_those_of_the_answers_and_coverage_falls_when_the_series_changes():
    sent = VALUES[1000:].copy()
    sent[600:] += 0.5 * noise(400)
    sent[10:15] = np.nan
    model = rbfcast.fit(VALUES[:1000], **OPTIONS).update(sent)
    accuracy = model.live_accuracy(window=600)
    errors = np.array(model.last_update["expected"], float) - sent
    lag = accuracy["backtest"]["naive_period"]
    naive = np.append(VALUES[:1000], sent)[1000 - lag : -lag] - sent
    expected = [
        995,
        np.nanmean(np.abs(errors)),
        np.sqrt(np.nanmean(errors**2)),
        np.nanmean(errors),
        np.nanmean(abs(naive)),
    ]
    assert [accuracy["live"][name] for name in ("readings", "mae", "rmse", "bias", "naive_mae")] == pytest.approx(
        expected
    )
    before, after = accuracy["periods"]
    assert (before["start"], before["end"], after["end"]) == (1000, 1600, 2000)
    assert before["mae"] == pytest.approx(accuracy["backtest"]["mae"], rel=0.25)
    assert [level["covered"] for level in before["coverage"]] == pytest.approx([80, 95], abs=8)
    assert after["coverage"][0]["covered"] < 45
    assert model.take_back(1600).live_accuracy(window=600)["periods"] == [before]
    for window in (0, 2.5):
        with pytest.raises(rbfcast.InputError, match="window"):
            model.live_accuracy(window=window)


def test_each_target_has_its_own():
    model = rbfcast.fit({"x": VALUES[:200], "z": 100 * VALUES[3:203]}, column=["x", "z"], **OPTIONS)
    assert model.live_accuracy()["periods"] == []
    accuracy = model.update({"x": VALUES[200:300], "z": 100 * VALUES[203:303]}).live_accuracy()
    x, z = accuracy["variables"]
    assert (accuracy["live"], z["variable"]) == (x["live"], "z")
    assert z["live"]["mae"] > 20 * x["live"]["mae"] and z["backtest"]["mae"] > 20 * x["backtest"]["mae"]


def test_a_panel_is_summed_at_each_series_scale_and_lists_the_worst_first():
    def table(first, end, jitter=0):
        columns = {"small": VALUES[first:end] + jitter * noise(end - first), "large": 1000 * VALUES[first:end]}
        return {"unique_id": np.repeat([*columns], end - first), "y": np.concatenate([*columns.values()])}

    panel = rbfcast.fit(table(0, 250)).update(table(250, 450, jitter=1))
    whole, large = panel.live_accuracy(), panel.live_accuracy(id="large")
    assert [item["id"] for item in whole["items"]] == ["small", "large"]
    assert (whole["items"][1]["live"], whole["live"]["readings"]) == (large["live"], 400)
    assert large["live"]["mae"] == pytest.approx(large["backtest"]["mae"], rel=0.4)
    assert 2 * whole["backtest"]["mae"] < whole["live"]["mae"] < 10
    with pytest.raises(rbfcast.InputError, match="one series"):
        panel.live_accuracy(window=10)


def test_pooled_series_count_every_reading_since_the_fit_however_often_they_have_doubled():
    values = 10 + noise(300).reshape(3, 100)

    def table(first, end):
        return {"unique_id": np.repeat([*"abc"], end - first), "y": values[:, first:end].ravel()}

    panel = rbfcast.fit(table(0, 20)).update(table(20, 100))
    whole = panel.live_accuracy()
    assert (panel.report["panel"]["pooled"], whole["live"]["readings"]) == (3, 240)
    expected = np.array([item["expected"] for item in panel.last_update["items"]])
    errors = dict(zip("abc", np.abs(expected - values[:, 20:]).mean(axis=1), strict=True))
    assert {item["id"]: item["live"]["mae"] for item in whole["items"]} == pytest.approx(errors)
    alone = panel.live_accuracy(id="b", window=30)
    assert [period["start"] for period in alone["periods"]] == [20, 50, 80]
    assert alone["live"]["mae"] == pytest.approx(errors["b"])
