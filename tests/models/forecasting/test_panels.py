"""Many series in one model."""

import io
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.core.errors import InputError, ModelFileError
from rbfcast.data import generators
from rbfcast.forecasting.panels import index, pooling, updating
from rbfcast.forecasting.panels.data import HeldPages, Shard
from rbfcast.forecasting.panels.shards import dump_shard, read_members
from rbfcast.forecasting.persistence.files import dump
from rbfcast.forecasting.persistence.records import dump_record
from rbfcast.selection.screen import nonlinearity_score
from samples import noise, series_of, shops

SHOPS = shops(40)
PAST, AHEAD = SHOPS[SHOPS.ds < "2022-07"], SHOPS[SHOPS.ds >= "2022-07"]


@cache
def with_offers():
    return rbfcast.fit(PAST, inputs="offer", horizon=6)


def long(series):
    return pd.concat([pd.DataFrame({"unique_id": name, "y": own}) for name, own in series.items()], ignore_index=True)


def relative_error(forecast):
    return np.abs(forecast.to_frame().forecast.to_numpy() / AHEAD.y.to_numpy() - 1).mean()


def test_seasons_and_inputs_are_learnt_down_to_the_noise_and_the_intervals_hold():
    forecast = with_offers().predict(future=AHEAD, level=80)
    table, truth = forecast.to_frame(), AHEAD.y.to_numpy()
    assert table[["id", "timestamp"]].values.tolist() == AHEAD[["unique_id", "ds"]].values.tolist()
    assert relative_error(forecast) < 0.035 < 0.08 < relative_error(rbfcast.fit(PAST, inputs=[]).predict(6))
    assert 0.7 < np.mean((table.lower_80 <= truth) & (truth <= table.upper_80)) < 0.93


def test_the_future_may_end_the_table_and_a_series_without_one_fails_alone():
    table = pd.concat([PAST, AHEAD.assign(y=np.nan)[6:]])
    forecast = rbfcast.fit(table, inputs="offer").predict()
    assert {name: error.code for name, error in forecast.failed.items()} == {"shop 0": "future_required"}
    expected = with_offers().predict(future=AHEAD)["shop 3"].forecast
    np.testing.assert_allclose(forecast["shop 3"].forecast, expected)
    with pytest.raises(InputError, match="series 'shop 0': the forecast needs the future of 'offer'"):
        with_offers().predict()


def test_a_new_series_borrows_the_season_and_the_inputs_effect():
    def sales(dates, offer):
        return 500 * (1 + 0.3 * np.sin(np.pi * dates.month / 6)) * (1 + offer / 2)

    dates, offer = pd.date_range("2023-01-01", periods=11, freq="MS"), np.array([0] * 6 + [1, 0, 0, 0, 1])
    table = pd.DataFrame({"unique_id": "new", "ds": dates, "y": sales(dates, offer), "offer": offer})
    found = with_offers().predict(series=table[:5], future=table[5:])
    np.testing.assert_allclose(found["new"].forecast, table.y[5:], rtol=0.06)


def test_the_pooled_network_learns_what_no_one_series_shows():
    """Each is a damped swing that is too short to learn from."""
    draw, time = np.random.default_rng(0), np.arange(20)
    swings = {n: 50 + draw.uniform(5, 20) * 0.97**time * np.sin(time / 1.4 + draw.uniform(0, 7)) for n in range(60)}
    panel = rbfcast.fit(long({name: own[:16] for name, own in swings.items()}), horizon=4, season=[])
    errors = panel.predict().to_frame().forecast.to_numpy() - np.ravel([own[16:] for own in swings.values()])
    assert panel.report["panel"]["network_share"] >= 0.8
    assert np.abs(errors).mean() < 0.2 * np.mean([np.abs(own[16:] - own[15]) for own in swings.values()])


def test_odd_series_are_forecast_or_fail_alone():
    series = {
        "three": [1.0, 2, 3],
        "two": [1.0, 2],
        "constant": [4.0] * 20,
        "zeros": [0.0] * 20,
        "huge": 1e280 * (5 + noise(30)),
        "tiny": 1e-280 * (5 + noise(30)),
        "negative": -50 + noise(30),
        "sparse": np.random.default_rng(0).poisson(0.4, 200),
        "spike": np.where(np.arange(40) == 38, 4000, 10 + noise(40) / 10),
        "gaps": np.where(np.arange(30) % 7 == 3, np.nan, 10 + noise(30) / 10),
        "blank": [np.nan] * 5,
        "infinite": [1, 2, np.inf, 3],
    }
    panel = rbfcast.fit(long(series))
    forecast = panel.predict(3, level=[80, 99], paths=3)
    assert {name: error.code for name, error in forecast.failed.items()} == {
        "blank": "empty_series",
        "infinite": "invalid_value",
    }
    assert [warning.code for warning in forecast["two"].warnings] == ["new_item"]
    means = {name: item.forecast.mean() for name, item in forecast.items.items() if name != "two"}
    expected = {"three": 4.5, "constant": 4, "zeros": 0, "huge": 5e280, "tiny": 5e-280, "negative": -50, "spike": 10}
    assert means == pytest.approx(expected | {"sparse": series["sparse"].mean(), "gaps": 10}, rel=0.3, abs=0)
    table = forecast.to_frame()
    assert (np.diff(table[["lower_99", "lower_80", "forecast", "upper_80", "upper_99"]]) >= 0).all()
    assert (table.path_1 == table.forecast).all() and (table[table.id == "sparse"].lower_99 == 0).all()
    assert np.isfinite(panel.predict(5000, level=80).to_frame().upper_80).all()
    assert (panel.report["panel"]["failed"], panel.items("spike")[0]["repairs"][0]["code"]) == (2, "set_aside")


@pytest.mark.parametrize("series", [{"a": [1, 2, 3], "b": [5, 5, 5]}, {"a": [7] * 9, "b": [0] * 9}])
def test_a_panel_with_next_to_nothing_to_test_on(series):
    table = rbfcast.fit(long(series)).predict(4, level=80).to_frame()
    assert np.isfinite(table.iloc[:, 1:]).all(axis=None)
    np.testing.assert_allclose(table.forecast[4:], series["b"][0])


def test_a_forecast_is_the_same_whatever_the_horizon_the_selection_and_the_source_of_its_history(tmp_path):
    panel = with_offers()
    panel.save(tmp_path / "shops.joblib")
    whole = panel.predict(future=AHEAD, level=80, paths=2).to_frame()
    expected = whole[(whole.id == "shop 7") & (whole.step <= 2)].reset_index(drop=True)
    for model, history in ((panel, None), (panel, PAST), (rbfcast.load(tmp_path / "shops.joblib"), None)):
        found = model.predict(2, 80, id="shop 7", series=history, future=AHEAD, paths=2)
        pd.testing.assert_frame_equal(found.to_frame(), expected)
    with pytest.raises(InputError, match="no series 'shop7'; did you mean 'shop 7'"):
        panel.predict(id=["shop7"])


def test_series_that_share_an_oscillation_agree_on_its_period():
    clean = 10 + np.sin(2 * np.pi * np.arange(170) / 7.3 + np.arange(30)[:, None])
    panel = rbfcast.fit(long({seed: own[:150] + 0.3 * noise(150, seed) for seed, own in enumerate(clean)}), horizon=20)
    assert panel.report["seasons"] == pytest.approx([7.3], abs=0.02)
    assert np.abs(panel.predict().to_frame().forecast - clean[:, 150:].ravel()).mean() < 0.12


def test_a_part_is_stored_small_and_a_damaged_one_is_refused():
    (part,) = with_offers().fitted.parts
    assert len(part) < len(dump(Shard(tuple(with_offers().index.members(with_offers().ids))))) / 2
    with pytest.raises(ModelFileError, match="damaged"):
        read_members(part[:500] + bytes([part[500] ^ 1]) + part[501:], [0])


def test_any_series_of_a_shard_are_read_as_they_were_written_however_unlike_they_are():
    spiky = np.where(np.arange(60) % 25 == 20, 900, 10 + noise(60) / 10)
    unlike = rbfcast.fit(daily({"spiky": spiky, "counts": [0, 0, 1, 0, 2] * 6, "one": [4], "none": [np.nan]}))
    members = [*unlike.index.members(unlike.ids), *with_offers().index.members(with_offers().ids)] * 3
    shard = dump_shard(members)
    for places in (range(len(members)), [131, 2, 45, 0, 89], [3]):
        assert [*map(dump_record, read_members(shard, places))] == [dump_record(members[place]) for place in places]


def test_each_of_several_targets_has_its_pool_and_bounds_hold():
    table = PAST.assign(returns=PAST.y / 10)
    forecast = rbfcast.fit(table, column=["y", "returns"], maximum=1000).predict(3, level=95).to_frame()
    small = forecast[forecast.forecast_y < 1000]
    np.testing.assert_allclose(
        small.forecast_returns, small.forecast_y / 10, rtol=1e-4
    )  # Training is in single precision.
    assert forecast.upper_95_y.max() == 1000


def test_ids_stay_text_in_a_spreadsheet():
    text = rbfcast.fit(long({"=1+1": [1, 2, 4], 'a,"b': [3, 2, 1]})).predict(1).to_csv()
    assert pd.read_csv(io.StringIO(text)).id.tolist() == ["'=1+1", 'a,"b']


def test_the_exported_formula_gives_the_shared_networks_output():
    network, response = with_offers().networks
    state = noise(len(network["state"]))
    s = state - network["state_center"]
    squares = ((s @ network["projection"] - network["centers"]) ** 2).sum(axis=1) / (2 * np.square(network["widths"]))
    output = s @ network["linear"] + network["bias"] + (1 + squares / 4) ** -4 @ network["weights"]
    np.testing.assert_allclose(output, with_offers().fitted.shared.global_models[0].network.network(state[None])[0])
    assert (len(network["outputs"]), response["role"]) == (len(output), "response")


LORENZ = generators.lorenz(3000, s=10, r=28, b=8 / 3)[1000:, 0]
LAWFUL = [LORENZ[:1500], LORENZ[::5] + 0.1 * noise(400), generators.mackey_glass()[:600], np.sin(np.arange(300) / 1.37)]


def test_the_screen_tells_laws_from_noise_walks_and_seasons():
    plain = [make(noise(300, seed)) for seed in range(10) for make in (np.array, np.cumsum)]
    plain += [one.y.to_numpy() for _, one in shops(10, 240).groupby("unique_id")]
    assert (
        max(nonlinearity_score(series_of(one)) for one in LAWFUL)
        < 1
        < min(nonlinearity_score(series_of(one)) for one in plain)
    )


@pytest.mark.long(4)
def test_a_chaotic_series_gets_networks_of_its_own_and_takes_observations():
    chaos = [0.3]
    while len(chaos) < 226:
        chaos.append(3.9 * chaos[-1] * (1 - chaos[-1]))
    panel = rbfcast.fit(long({"chaos": chaos[:220], "walk": np.cumsum(noise(220)), "short": [3, 1, 2]}), horizon=3)
    assert [item["own_networks"] for item in panel.items()] == [True, False, False]
    np.testing.assert_allclose(panel.predict()["chaos"].forecast, chaos[220:223], atol=1e-3)
    assert panel.own_model("chaos").report["selection"]["treated_as"] == "deterministic"
    later = panel.update(long({"chaos": chaos[220:223]}))
    assert later.last_update["items"][0]["expected"] == pytest.approx(chaos[220:223], abs=1e-3)
    for found in (later.predict(), panel.predict(series=long({"chaos": chaos[100:223]}))):
        np.testing.assert_allclose(found["chaos"].forecast, chaos[223:], atol=1e-3)


def test_a_method_is_kept_for_every_series_that_is_long_enough_and_has_a_limit():
    options = {"method": "kmeans", "dimension": 2, "delay": 1, "centers": 3, "refine": False, "width_scale": 1}
    panel = rbfcast.fit(long({"a": noise(40), "b": noise(40, 1)}), **options)
    assert panel.own_model("b").report["networks"][0]["method"] == "kmeans"
    assert panel.report["backtest"]["windows"] == 2 * panel.own_model("a").report["backtest"]["windows"]
    with pytest.raises(InputError, match="each of 201 series; the limit is 200"):
        rbfcast.fit(long(dict.fromkeys(range(201), noise(20))), **options)


def test_observations_for_some_series_move_only_those():
    panel, some = with_offers(), AHEAD[AHEAD.unique_id.isin(["shop 2", "shop 5"]) & (AHEAD.ds < "2022-09")]
    later = panel.update(some[::-1])
    before, after = (one.predict(2, future=AHEAD) for one in (panel, later))
    assert [name for name in panel.ids if before[name].timestamps != after[name].timestamps] == ["shop 2", "shop 5"]
    anew = panel.predict(2, series=pd.concat([PAST, some]), future=AHEAD)
    np.testing.assert_allclose(after["shop 5"].forecast, anew["shop 5"].forecast)
    item = later.last_update["items"][0]
    assert (item["id"], item["points"], item["positions"], item["anomalies"]) == ("shop 5", 44, [43, 42], [])
    assert item["expected"][1] == pytest.approx(before["shop 5"].forecast[0])
    assert later.update(some).last_update["points"] == later.last_update["points"] == len(PAST) + 4


def test_one_reading_of_every_series_at_one_time_and_an_alarm_for_the_wild_one():
    rows = AHEAD[AHEAD.ds == "2022-07-01"].copy()
    rows.loc[rows.unique_id == "shop 9", "y"] *= 3
    later = with_offers().update(rows.to_csv(index=False).encode())
    assert [item["id"] for item in later.last_update["items"] if item["anomalies"]] == ["shop 9"]
    assert [(one["start"], one["timestamp"]) for one in later.anomalies(id="shop 9")["anomalies"]] == [
        (42, "2022-07-01")
    ]


def test_a_new_id_joins_once_it_has_three_values_and_a_refit_keeps_everything():
    def reading(month):
        return {"unique_id": "new", "ds": f"2022-0{month}-01", "y": 10.0 * month, "offer": 0}

    plan = {"unique_id": ["new"], "offer": [0]}
    panel = with_offers().update(reading(4)).update(reading(5))
    assert "only 2 values" in panel.predict(id="new", future=plan)["new"].warnings[0].message
    again = panel.update(reading(6)).refit()
    assert again.predict(id="new", future=plan)["new"].timestamps == ["2022-07-01"]
    assert (again.input["series"], again.input["points"]) == (41, len(PAST) + 3)
    assert again.update(reading(7)).last_update["items"][0]["positions"] == [3]


def test_a_new_series_may_begin_with_a_gap_and_its_first_batch_is_scored():
    rows = PAST[PAST.unique_id == "shop 3"].assign(unique_id="new")
    rows = rows.assign(y=rows.y * np.select([np.arange(42) == 0, np.arange(42) == 30], [np.nan, 5], 1))
    (item,) = with_offers().update(rows).last_update["items"]
    assert item["positions"] == list(range(42))
    assert [event["start"] for event in item["anomalies"]] == [30]
    np.testing.assert_allclose(item["expected"][31:], rows.y[31:], rtol=0.15)


def test_a_lasting_shift_gives_the_same_forecast_whether_it_comes_at_once_or_a_reading_at_a_time():
    values = 100 * (1 + 0.2 * np.sin(2 * np.pi * np.arange(116) / 7)) + 4 * noise((4, 116))
    panel = one_by_one = rbfcast.fit(long(dict(enumerate(values[:, :100]))), horizon=7)
    shifted = values[0, 100:] + 80
    for value in shifted:
        one_by_one = one_by_one.update(long({0: [value]}))
    forecast = one_by_one.predict(id=0)[0].forecast
    np.testing.assert_allclose(forecast, panel.update(long({0: shifted})).predict(id=0)[0].forecast)
    assert forecast.mean() == pytest.approx(180, rel=0.05)


def test_a_bad_reading_is_named_and_none_is_taken():
    rows = AHEAD[:12].assign(ds=[*AHEAD.ds[:11], pd.Timestamp("2001-01-01")])
    with pytest.raises(InputError, match="series 'shop 1': the series begins at 2019-01-01"):
        with_offers().update(rows)


def daily(series):
    dates = pd.date_range("2024-01-01", periods=max(map(len, series.values())))
    frames = [pd.DataFrame({"unique_id": name, "ds": dates[-len(own) :], "y": own}) for name, own in series.items()]
    return pd.concat(frames, ignore_index=True)


def test_an_input_that_a_series_has_never_had_acts_as_in_the_others_whatever_its_unit():
    table = PAST.assign(offer=np.where(PAST.unique_id == "shop 3", 0, 20 * PAST.offer))
    table.loc[PAST.unique_id == "shop 3", "y"] /= 1 + PAST.offer / 2
    panel = rbfcast.fit(table, inputs="offer")
    plain, offered, absurd = (
        panel.predict(id="shop 3", future={"unique_id": ["shop 3"], "offer": [one]}) for one in (0, 20, 200)
    )
    assert offered["shop 3"].forecast / plain["shop 3"].forecast == pytest.approx(1.5, abs=0.05)
    assert [[one.code for one in found.warnings] for found in (offered, absurd)] == [[], ["future_outside_training"]]
    with pytest.raises(InputError, match="no series 'shop3'"):
        panel.predict(future={"unique_id": ["shop3"], "offer": [0]})


def test_a_short_series_follows_the_panels_season_only_as_far_as_it_shows_it():
    flat = PAST[:20].assign(unique_id="flat", y=100.0, offer=0)
    found = with_offers().predict(series=flat, future={"unique_id": ["flat"] * 6, "offer": [0] * 6})
    np.testing.assert_allclose(found["flat"].forecast, 100, rtol=0.01)


def test_gaps_closed_days_a_launch_and_an_odd_period_among_weekly_series():
    time = np.arange(147)
    week = 1 + 0.3 * np.sin(2 * np.pi * time / 7)
    series = {n: 100 * week[:140] + 3 * noise(140, n) for n in range(12)} | {
        "outage": np.where((time[:140] > 99) & (time[:140] < 138), np.nan, 100 + 3 * noise(140, 20)),
        "closed": ((100 + 3 * time) * (time % 7 < 6))[:140] * (1 + 0.02 * noise(140, 21)),
        "launch": [*[0] * 30, *50 * week[137:140]],
        "tenth": 100 + 40 * np.sin(np.pi * time[:140] / 5) + noise(140, 22),
    }
    found = rbfcast.fit(daily(series), horizon=7).predict(level=80)
    assert (found["outage"].intervals[0].upper - found["outage"].intervals[0].lower > 6).all()
    np.testing.assert_allclose(found["closed"].forecast, ((100 + 3 * time) * (time % 7 < 6))[140:], rtol=0.06)
    assert found["closed"].intervals[0].upper[-1] == 0 and abs(found["launch"].forecast.mean() - 50) < 15
    np.testing.assert_allclose(found["tenth"].forecast, 100 + 40 * np.sin(np.pi * time[140:] / 5), atol=4)
    assert "launch" in found and len(list(found)) == len(found) == 16


def test_an_input_that_says_a_shop_is_shut_makes_it_zero():
    shut = np.isin(np.arange(len(PAST)) % 42, (5, 18, 33))
    panel = rbfcast.fit(PAST.assign(y=PAST.y * ~shut, open=1 - shut), inputs=["offer", "open"])
    found = panel.predict(future=AHEAD.assign(open=np.arange(len(AHEAD)) % 2)).to_frame().forecast
    assert (found[::2] == 0).all() and np.abs(found[1::2].to_numpy() / AHEAD.y[1::2] - 1).mean() < 0.04


def test_a_new_id_keeps_its_own_step_and_a_series_that_could_not_be_read_says_that_it_began_again():
    text = daily({"a": 5 + noise(30), "b": np.r_[7.25, 5 + noise(29, 1)]}).to_csv(index=False).replace("7.25", "oops")
    weeks = ["2024-02-05", "2024-02-12", "2024-02-19"]
    found = rbfcast.fit(text.encode()).update({"unique_id": ["b", "new"] * 3, "ds": weeks * 2, "y": [5] * 6}).predict(1)
    assert found["new"].timestamps == ["2024-02-26"]
    assert [one.code for one in found["b"].warnings if "'oops'" in one.message] == ["restarted"]


def test_a_reading_with_its_hour_in_another_column_lands_on_that_hour():
    times = pd.date_range("2024-01-01", periods=60, freq="h")
    table = pd.DataFrame({"unique_id": "a", "date": times.strftime("%Y-%m-%d"), "hour": times.hour, "y": noise(60)})
    for options, rows in (({"id_column": 1}, table), ({"method": "kmeans", "width_scale": 1}, table.iloc[:, 1:])):
        said = rbfcast.fit(rows[:59], **options).update(rows[59:].to_csv(index=False).encode()).last_update
        assert said.get("items", [said])[0]["positions"] == [59]


def test_series_that_are_forecast_in_one_batch_get_what_their_own_models_give():
    time = np.arange(90)
    series = {n: (50 + 10 * np.sin(2 * np.pi * time / 7) + noise(90, n))[n:] for n in range(8)} | {
        "closed": (100 + noise(90)) * (time % 7 < 6),
        "launch": [*[0] * 30, *(50 + noise(20))],
        "counts": np.random.default_rng(0).poisson(0.6, 90),
        "spike": np.where(time == 60, 900, 10 + noise(90) / 10),
        "falling": 90.5 - time + noise(90) / 100,
        "short": [3.5, 1, 2],
    }
    table = daily(series)
    panel = rbfcast.fit(table.assign(u=noise(len(table))), inputs="u", horizon=7)
    future = {"unique_id": np.repeat(panel.ids, 9), "u": np.linspace(-1, 9, 9 * len(series))}
    together = panel.predict(level=[10, 80], future=future)
    apart = panel.predict(level=[10, 80], future=future, paths=1)
    pd.testing.assert_frame_equal(together.to_frame(), apart.to_frame().drop(columns="path_1"), rtol=1e-9)
    assert [item.warnings for item in together.items.values()] == [item.warnings for item in apart.items.values()]
    assert "below_zero" in {warning.code for warning in together["falling"].warnings}


def fed_in_batches(panel, values, size):
    """Return the panel, and each series' expected values and scores."""
    said = []
    for start in range(0, values.shape[1], size):
        panel = panel.update(long(dict(enumerate(values[:, start : start + size]))))
        said.append([(item["expected"], item["scores"]) for item in panel.last_update["items"]])
    return panel, np.concatenate([np.array(batch, float) for batch in said], axis=2)


def test_scores_are_the_same_however_the_readings_are_batched_and_whether_or_not_they_are_routine(monkeypatch):
    values = 50 + 9 * np.sin(2 * np.pi * np.arange(330) / 7) + noise((5, 330))
    values[1, [100, 180, 181, 300]] += 40  # glitches
    values[2, [95, 200, 201]] = np.nan
    values[3, 250:] += 6 * noise(80)  # It goes stale.
    panel = rbfcast.fit(long(dict(enumerate(values[:4, :70]))))  # The last series joins, and all double their length.
    at_once, expected = fed_in_batches(panel, values[:, 70:], 260)
    assert [item["stale"] for item in at_once.last_update["items"]] == [False, False, False, True, False]
    assert np.nanmax(expected[1, 1]) > 4

    routine = []
    take_routine = updating.take_routine

    def counting(*arguments):
        for taken in take_routine(*arguments):
            routine.extend(taken.item["positions"])
            yield taken

    monkeypatch.setattr(updating, "take_routine", counting)
    for size in (1, 37):
        in_parts, found = fed_in_batches(panel, values[:, 70:], size)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
        assert in_parts.last_update["stale"]
        np.testing.assert_allclose(in_parts.predict(3).to_frame().forecast, at_once.predict(3).to_frame().forecast)
    assert len(routine) > 1000
    assert routine[:4] == [70] * 4  # The very first readings are routine too.


@pytest.mark.parametrize(
    "roles", [{"inputs": ["promo", "price"]}, {"inputs": [], "holidays": "US"}, {"inputs": "promo", "holidays": "US"}]
)
@pytest.mark.parametrize("offer", [None, ("autoregression", 0)])
def test_readings_with_inputs_are_routine_too_and_keep_the_plan(roles, offer, monkeypatch):
    random = np.random.default_rng(0)
    days = pd.date_range("2023-01-01", periods=400)
    table = pd.DataFrame({"unique_id": np.arange(10).repeat(len(days)), "ds": np.tile(days, 10)})
    table["promo"] = (random.random(len(table)) < 0.15) * 1.0
    table["price"] = random.uniform(4, 6, len(table))
    table["y"] = (
        90 + 30 * table.promo - 9 * table.price + 5 * (table.ds.dt.day_of_week > 4) + random.normal(size=len(table))
    )
    step = table.index % len(days)
    table.loc[(table.unique_id == 0) & (step == 310), "price"] = 9  # never tried
    table.loc[(table.unique_id == 1) & (step == 312), ["promo", "price"]] = np.nan
    table.loc[(table.unique_id == 2) & (step == 315), "y"] += 60
    table = table[["unique_id", "ds", "y", *np.atleast_1d(roles["inputs"])]]
    monkeypatch.setattr(pooling, "choose_offer", lambda *_: offer)
    with_plan = table.assign(y=table.y.where(step < 300))
    panel = rbfcast.fit(with_plan if roles["inputs"] else table[step < 300], column="y", horizon=7, **roles)

    def fed(take_routine):
        monkeypatch.setattr(updating, "take_routine", take_routine)
        latest, said = panel, []
        for first, end in pairwise([300, 301, *range(302, 372, 5)]):
            latest = latest.update(table[(first <= step) & (step < end)])
            said += [(item["expected"], item["scores"]) for item in latest.last_update["items"]]
        stored = [member.series.values for member in latest.index.members(latest.ids)]
        return np.hstack([np.array(pair, float) for pair in said]), stored, latest.predict(20).to_frame().forecast

    routine = []
    take_routine = updating.take_routine

    def counting(*arguments):
        routine.append(list(take_routine(*arguments)))
        return routine[-1]

    # After an outlier the smoothing of inputs begins a row earlier, which moves a forecast very slightly.
    for found, expected in zip(fed(counting), fed(lambda *_: ()), strict=True):
        np.testing.assert_allclose(found, expected, atol=0.01)
    assert np.median([*map(len, routine)]) >= 6


@pytest.mark.parametrize("offer", [("autoregression", 0), ("averaged_smoothing", 0)])
def test_readings_are_routine_with_a_local_member_too(offer, monkeypatch):
    values = 50 + 9 * np.sin(2 * np.pi * np.arange(130) / 7) + noise((3, 130))
    monkeypatch.setattr(pooling, "choose_offer", lambda *_: offer)
    panel = rbfcast.fit(long(dict(enumerate(values[:, :60]))))
    assert all(member.pooled.members for member in panel.index.members(panel.ids))
    in_parts, found = fed_in_batches(panel, values[:, 60:], 6)
    assert all(head.routine for head in in_parts.index.ids.heads(panel.ids))
    together, apart = in_parts.predict(5, 80), in_parts.predict(5, 80, paths=1)
    pd.testing.assert_frame_equal(together.to_frame(), apart.to_frame().drop(columns="path_1"), rtol=1e-9)
    anew = panel.predict(5, series=long(dict(enumerate(values))))
    np.testing.assert_allclose(together.to_frame().forecast, anew.to_frame().forecast, rtol=1e-3)
    monkeypatch.setattr(updating, "take_routine", lambda *_: ())
    np.testing.assert_allclose(found, fed_in_batches(panel, values[:, 60:], 70)[1], rtol=1e-5, atol=1e-5)


def test_a_forecast_keeps_the_stored_fit_unless_the_readings_belie_it(monkeypatch):
    values = dict(enumerate(20 + 3 * np.sin(2 * np.pi * np.arange(150) / 7) + noise((4, 150))))
    values[1][120] += 300  # a glitch
    values[1][110] = np.nan
    values[2][:100] = values[2][:100].round()  # no longer whole afterwards
    values[3] = 1.5 + noise(150, 3) / 3
    values[3][145] = -0.01  # no longer positive
    values[4] = 40 - 0.7 * (np.arange(150) - 100).clip(0) + noise(150, 4)  # now falling through zero
    panel = rbfcast.fit(long({name: each[:100] for name, each in values.items()}))
    panel = panel.update(long({name: each[100:] for name, each in values.items()}))
    members = panel.index.members(panel.ids)
    assert [member.monitor_state is None for member in members] == [True, True, False, False, False]
    assert members[1].pooled.profiles[0].outliers == (120,)
    kept, items = panel.predict(7, 80).to_frame(), panel.items()
    monkeypatch.setattr(index, "pages_for_kept_fit", lambda *_: None)
    pd.testing.assert_frame_equal(kept, panel.predict(7, 80).to_frame(), rtol=0.02)
    assert items == panel.items()


def test_series_that_lie_centuries_apart_share_their_season_in_one_batch():
    wave = 50 + 9 * np.sin(2 * np.pi * np.arange(70) / 7)
    table = daily({number: wave + noise(70, number) for number in range(6)})
    table["ds"] = pd.to_datetime(table.ds) - pd.to_timedelta((table.unique_id == 0) * 70_000, "D")
    panel = rbfcast.fit(table)
    assert panel.fitted.shared.global_models[0].network.regressors.shares_seasons
    np.testing.assert_allclose(panel.predict(7)[0].forecast, panel.predict(7, id=0)[0].forecast)


def test_a_series_refines_its_period_as_it_grows_and_forgets_that_with_readings_that_are_taken_back():
    values = 50 + 9 * np.sin(2 * np.pi * np.arange(1300) / 61.3) + 2 * noise((2, 1300))
    panel = rbfcast.fit(long(dict(enumerate(values[:, :210]))))
    shorter, longer = (panel.update(long({0: values[0, 210:end]})) for end in (600, 1200))
    misses = [abs(each.index.member(0).pooled.profiles[0].periods[0] - 61.3) for each in (panel, longer)]
    assert misses[1] < misses[0] / 2
    following = long({0: values[0, 600:620]})
    again, expected = (each.update(following).last_update["items"][0] for each in (longer.take_back(600), shorter))
    np.testing.assert_allclose(again["expected"], expected["expected"])
    np.testing.assert_allclose(again["scores"], expected["scores"], atol=1e-6)


def test_a_reading_changes_only_the_head_and_the_last_page_of_its_own_series():
    values = 10 + noise((30, 593))
    panel = rbfcast.fit(long(dict(enumerate(values[:, :150])))).update(long({7: values[7, 150:591], 8: [10]}))
    later = panel.update(long({7: values[7, 591:592]}))
    changed = set(later.fitted.pages.entries) - set(panel.fitted.pages.entries)
    assert {(item, number) for item, number, _ in changed} == {("7", -1), ("7", 4)}
    assert later.fitted.parts is panel.fitted.parts

    damaged = HeldPages((item, number, page[:-9] + page[-8:]) for item, number, page in later.fitted.pages.entries)
    with pytest.raises(ModelFileError, match="checksum"):
        rbfcast.Panel(replace(later.fitted, pages=damaged)).predict(id=7)
