"""Forecasts of several variables: plans, new history, warnings, tables and charts."""

import csv
import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.forecasting.forecast import Forecast, Target
from samples import QUICK, plant

TABLE = plant(126).round(4)
PAST, AHEAD = TABLE[:120], TABLE[120:][["valve", "mode"]]
PLANNED = pd.concat([PAST, AHEAD])
PLAN = AHEAD.to_dict("list")


@pytest.fixture(scope="module")
def model():
    return rbfcast.fit(PLANNED, column=["level", "heat"], inputs=["valve", "mode"], holidays="US", **QUICK)


def reporting(model, **report):
    return rbfcast.Model(replace(model.fitted, report=model.report | report))


def codes(forecast):
    return {warning.code for warning in forecast.warnings}


def test_the_tables_future_is_the_default_and_is_saved(model, tmp_path):
    usual = model.predict(level=80)
    assert (model.horizon, usual.timestamps) == (6, AHEAD.index.astype(str).tolist())
    assert [(one.name, len(one.intervals[0].lower)) for one in usual.variables] == [("level", 6), ("heat", 6)]
    assert usual.to_dict()["intervals"] == usual.to_dict()["variables"][0]["intervals"]
    model.save(tmp_path / "model")
    assert rbfcast.load(tmp_path / "model").predict(level=80).to_dict() == usual.to_dict()
    assert pickle.loads(pickle.dumps(usual)).to_dict() == usual.to_dict()


@pytest.mark.parametrize(
    "fields",
    [
        {"future": PLAN},
        {"future": AHEAD[::-1]},
        {"future": TABLE},
        {"future": AHEAD[2:]},
        {"future": AHEAD.to_csv(sep=";", decimal=",").encode()},
        {"future": PLAN | {"day": AHEAD.index.astype(str).tolist()}},
        {"future": PLAN | {"valve": [*PLAN["valve"], 0.5]}, "horizon": 6},
        {"series": PLANNED},
        {"series": PAST[PAST.columns[::-1]].assign(other=1.0), "future": PLAN},
        {"series": PAST.to_dict("list"), "timestamps": PAST.index, "future": PLAN},
    ],
)
def test_every_form_of_one_future_gives_one_forecast(model, fields):
    pd.testing.assert_frame_equal(model.predict(**fields).to_frame(), model.predict().to_frame())


def test_a_plan_acts_from_its_step_on_and_leaves_the_default_alone(model):
    usual = model.predict().forecast
    changed = model.predict(future=PLAN | {"valve": [*PLAN["valve"][:3], 0, 0, 0]}).forecast
    assert np.allclose(changed[:3], usual[:3])
    assert (changed[3:] != usual[3:]).all()
    assert model.predict().forecast.tolist() == usual.tolist()


def test_a_plan_follows_the_last_row_of_new_history(model):
    history = pd.concat([PAST, AHEAD[:2]])
    later = model.predict(level=80, series=history, future=AHEAD[2:].to_dict("list"))
    assert later.timestamps == model.predict().timestamps[2:]
    assert np.allclose(later.forecast, model.predict().forecast[2:])
    assert "trailing_gaps_dropped" in codes(later)


def test_a_model_with_inputs_starts_from_one_row(model):
    short = model.predict(series=PAST[-1:], future=PLAN, level=80)
    assert (short.timestamps, "short_history" in codes(short)) == (model.predict().timestamps, True)
    assert np.isfinite(short.to_frame().to_numpy()).all()
    assert "short_history" not in codes(model.predict(series=PAST, future=PLAN))


def test_a_gap_in_a_plan_is_filled_and_said(model):
    gappy = model.predict(3, future=PLAN | {"valve": [0.2, None, 0.6]})
    assert np.allclose(gappy.forecast, model.predict(3, future=PLAN | {"valve": [0.2, 0.4, 0.6]}).forecast)
    assert "future_gaps_filled" in codes(gappy)


@pytest.mark.parametrize("used", [True, False])
def test_a_plan_beyond_the_training_range_is_doubted_if_the_input_is_used(model, used):
    model = reporting(model, contributions=[{"name": "valve", "role": "input", "used": used, "gain": 0.42 * used}])
    assert ("future_outside_training" in codes(model.predict(future=PLAN | {"valve": [3] * 6}))) == used
    assert "future_outside_training" not in codes(model.predict())
    assert ("the input 'valve' removes 42%" if used else "Left out  'valve'") in repr(model)


def test_each_target_is_summed_up_and_doubted_by_name(model):
    trust = {"backtest": model.report["backtest"], "useful_steps_is_lower_bound": False}
    targets = [{"name": "level", "useful_steps": 9, **trust}, {"name": "heat", "useful_steps": 2, **trust}]
    model = reporting(model, variables=targets)
    assert "'heat': Useful for about 2 days" in repr(model)
    assert "That is for 'heat'" in model.predict().warnings[0].message


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"horizon": 7}, "the future of 'valve' has 6 steps and the forecast needs 7"),
        ({"horizon": 6, "future": PLAN | {"mode": ["low"]}}, "the future of 'mode' has 1 step"),
        ({"future": {"valv": [1], "mode": ["low"]}}, "future has no 'valve'; .* is 'valv' a misspelling"),
        ({"future": PLAN | {"heat": [1] * 6}}, "'heat', which is not an input"),
        ({"future": PLAN | {"mode": ["hihg"] * 6}}, "'mode' is 'hihg'.* did you mean 'high'"),
        ({"future": PLAN | {"valve": [1e9] * 6}}, "future holds 1e\\+09 in 'valve'"),
        ({"future": PLAN | {"valve": ["open"] * 6}}, "'valve'.* not a number"),
        ({"future": [0.5]}, "send one for each of 'valve' and 'mode'"),
        ({"future": {}}, "future is empty"),
        ({"future": AHEAD.shift(30, "D")}, "no row for 2024-04-30"),
        ({"future": AHEAD.resample("h").ffill()}, "several rows for one step"),
        ({"series": PAST}, "needs the future of 'valve' and 'mode'"),
        ({"series": PAST.rename(columns={"heat": "heet"})}, "series has no 'heat'; .* is 'heet' a misspelling"),
        ({"series": PAST["level"]}, "series is one list"),
        ({"series": PAST.to_dict("list"), "future": PLAN}, "holidays go by the date"),
    ],
)
def test_a_bad_future_or_history_is_refused_by_name(model, fields, words):
    with pytest.raises(rbfcast.InputError, match=words):
        model.predict(**fields)


def test_an_array_is_continued_by_position_far_beyond_its_length():
    array = PAST[["valve", "level"]].to_numpy()
    model = rbfcast.fit(array, inputs=1, horizon=100_000, **QUICK)
    far = model.predict(series=array[:50], future=np.full(100_000, 0.5))
    assert (far.horizon, far.variables, np.isfinite(far.forecast).all()) == (100_000, (), True)


def test_holidays_need_no_future():
    model = rbfcast.fit(PAST["level"], holidays="US", **QUICK)
    assert np.allclose(model.predict(70).forecast, model.predict(70, series=PAST[["level"]]).forecast)
    assert "holidays_unknown" in codes(model.predict(30_000)) - codes(model.predict(70))
    with pytest.raises(rbfcast.InputError, match="no inputs to plan"):
        model.predict(future={"holidays": [1]})


def test_a_chart_has_a_panel_for_each_target(model, tmp_path):
    forecast = model.predict(level=80)
    figure = forecast.plot()
    assert (figure.layout.yaxis.title.text, figure.layout.yaxis2.title.text) == ("level", "heat")
    assert [list(one.y) for one in figure.data if one.yaxis == "y2"][-1] == forecast.variables[1].forecast.tolist()
    forecast.save_plot(tmp_path / "a.svg")
    assert all(f">{name}</text>" in (tmp_path / "a.svg").read_text() for name in ("level", "heat"))


@pytest.mark.parametrize("mark", [",", ";", "\t", " "])
def test_no_name_becomes_a_formula(mark):
    names = ["=1+1", "a;=cmd|' /c calc'!A0", "b\t@SUM(1)", 'c,"-2', "d\n+3", "step"]
    text = Forecast(np.ones(1), variables=tuple(Target(name, np.ones(1)) for name in names)).to_csv()
    header, _ = csv.reader(io.StringIO(text), delimiter=mark)
    assert not any(cell.startswith(tuple("=+-@")) for cell in header)
    assert len(next(csv.reader(io.StringIO(text)))) == 7


def test_a_network_takes_vector_targets_in_any_units():
    x = np.linspace(-2, 2, 200)
    network = rbfcast.fit_network(x, np.column_stack([x**2, 1e9 * np.sin(x), np.full(200, 7)]), centers=10)
    assert np.allclose(network.predict([1.5]), [[2.25, 1e9 * np.sin(1.5), 7]], rtol=0.02)


def test_more_centers_than_a_network_can_have_are_noted():
    model = rbfcast.fit(PAST["level"][:40], **QUICK | {"centers": 10_000})
    assert "at most 2,000 units" in repr(model)
