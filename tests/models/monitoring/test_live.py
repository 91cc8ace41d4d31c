"""A model that is fed readings: what it expects, what it calls an anomaly, and when it is stale."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rbfcast
from rbfcast.data import generators
from rbfcast.monitoring.anomalies.centers import Centers
from rbfcast.monitoring.anomalies.peaks import Peaks
from rbfcast.monitoring.anomalies.views import VIEWS
from rbfcast.monitoring.refit_backoff import RefitBackoff
from samples import QUICK, noise

TIME = np.arange(6000)
WAVE = np.sin(TIME * np.pi / 20) + 0.5 * np.sin(TIME * np.pi / 10 + 1) + 0.03 * noise(6000)
NETWORK = {"method": "kohonen_ols", "dimension": 6, "delay": 2, "centers": 30, "refine": False, "width_scale": 4}


@pytest.fixture(scope="module")
def model():
    return rbfcast.fit(WAVE[:1600], horizon=10)


def fed(model, values, size):
    updates = []
    for start in range(0, len(values), size):
        model = model.update(values[start : start + size])
        updates.append(model.last_update)
    return model, {name: np.array([one for u in updates for one in u[name]], float) for name in ("expected", "scores")}


def spans(found):
    return [(event["start"], event["end"]) for event in found["anomalies"]]


def lorenz(rows, r):
    return generators.lorenz(3 * rows + 1500, s=10, r=r, b=8 / 3)[1500::3, 0]


def test_a_reading_is_expected_as_it_was_forecast_and_the_next_forecast_follows_it(model):
    before = model.update(WAVE[1600:1700])
    after = before.update(WAVE[1700])
    assert after.last_update["expected"] == pytest.approx(before.predict(1).forecast, abs=1e-9)
    assert (after.last_update["points"], after.last_update["positions"]) == (1701, [1700])
    assert after.predict(20).forecast == pytest.approx(WAVE[1701:1721], abs=0.15)
    assert model.predict(20).forecast == pytest.approx(WAVE[1600:1620], abs=0.15)


def test_nothing_said_of_a_reading_depends_on_later_ones_or_on_the_size_of_the_batches(model):
    values = WAVE[1600:1900].copy()
    values[[40, 41, 130]], values[[70, 200, 201]] = 9, np.nan
    (_, whole), (_, single), (_, early) = fed(model, values, 300), fed(model, values, 1), fed(model, values[:135], 50)
    for name in whole:
        np.testing.assert_allclose(single[name], whole[name], atol=1e-6)
        np.testing.assert_allclose(early[name], whole[name][:135], atol=1e-6)
    assert np.isnan(whole["scores"]).nonzero()[0].tolist() == [70, 200, 201]


@pytest.mark.parametrize(("size", "count"), [(0.4, 1), (999, 1), (-1e200, 1), (5, 8)])
def test_wild_readings_are_one_short_event_and_poison_nothing(model, size, count):
    values = WAVE[1600:1800].copy()
    values[100 : 100 + count] += size * (-1) ** np.arange(count)
    after = model.update(values)
    ((start, end),) = spans(after.last_update)
    assert (start, end) == (1700, 1699 + count) or (size < 1 and start == 1700)  # a small one is a part of patterns
    assert after.last_update["expected"] == pytest.approx(WAVE[1600:1800], abs=0.15)
    forecast = model.update(values[: 101 + (count > 1) * count]).predict(5)
    assert forecast.forecast == pytest.approx(WAVE[1701 + (count > 1) * count :][:5], abs=0.15)
    assert "set_aside" in {warning.code for warning in forecast.warnings}


def test_a_lasting_jump_is_alarmed_and_then_followed(model):
    after = model.update(WAVE[1600:1760] + 3 * (TIME[1600:1760] >= 1700))
    assert spans(after.last_update)[0][0] == 1700
    assert after.predict(5).forecast == pytest.approx(WAVE[1760:1765] + 3, abs=0.3)


@pytest.mark.parametrize("fault", ["backward", "stuck", "shrunk"])
def test_a_change_of_shape_within_the_usual_range_is_found(model, fault):
    values, own = WAVE[1600:2400].copy(), slice(405, 465)
    values[own] = {"backward": values[own][::-1], "stuck": values[405], "shrunk": 0.7 * values[own]}[fault]
    # The longest pattern is not compared while it holds a rejected reading, which may split the event in two.
    events = spans(model.update(values).last_update)
    assert len(events) <= 2 and 2005 <= events[0][0] < 2030 and events[-1][1] < 2065 + 64


@pytest.mark.parametrize("changed", [WAVE + 3, np.sin(TIME * 1.1)], ids=["level", "shape"])
def test_a_lasting_change_is_one_alarm_and_then_the_new_normal(model, changed):
    values = changed[1600:4600].copy()
    values[2500] += 3
    after, _ = fed(model, values, 30)
    (start, end), glitch = spans(after.anomalies(1600))
    assert 1600 <= start <= 1601 and end < 1900 and glitch[0] == 4100


def test_an_event_keeps_its_start_however_long_it_lasts(model):
    values, starts = WAVE[1600:2600].copy(), set()
    values[::45] += 2.0 ** np.arange(23)
    for first in range(0, 1000, 200):
        model = model.update(values[first : first + 200])
        starts |= {start for start, _ in spans(model.last_update)}
    assert (starts, spans(model.last_update)[-1][1]) == ({1600}, 2590)


@pytest.mark.parametrize("size", [0.5, 9])
def test_a_glitch_that_comes_again_is_an_alarm_again(model, size):
    after = model.update(WAVE[1600:3200] + size * (TIME[:1600] % 400 == 200))
    assert [start for start, _ in spans(after.last_update)] == [1800, 2200, 2600, 3000]


def test_spikes_are_normal_for_a_spiky_series_and_a_level_between_them_is_not():
    values = 0.02 * noise(3000) + (np.random.default_rng(0).random(3000) < 0.02)
    values[2500:2530] = 0.5 + 0.02 * noise(30)
    after = rbfcast.fit(values[:1500], **QUICK).update(values[1500:])
    starts = [start for start, _ in spans(after.last_update)]
    assert 2500 in starts and len(starts) <= 2  # among about thirty spikes


def test_a_corrected_fault_is_forgotten_and_so_is_an_alarm_again():
    hours = pd.date_range("2024-03-01", periods=2800, freq="h")
    values = WAVE[:2800] * np.where((TIME[:2800] - 1700) % 800 < 40, 0.7, 1)
    model = rbfcast.fit(pd.Series(WAVE[:1600], hours[:1600]), **NETWORK).update(values[1600:2000])
    corrected = model.update(WAVE[1700:1740], hours[1700:1740])
    assert (len(spans(model.anomalies(1600))), spans(corrected.anomalies(1600))) == (1, [])
    remembering, forgetting = (max(one.update(values[2000:]).last_update["scores"]) for one in (model, corrected))
    assert forgetting > max(4, remembering + 2)


def test_good_readings_after_a_jolt_of_a_chaotic_series_are_soon_believed_again():
    values = np.delete(lorenz(1400, 28), [800, 801, 802, 1100, 1101, 1102])
    after = rbfcast.fit(values[:600], horizon=5).update(values[600:])
    errors = np.abs(after.last_update["expected"] - values[600:])
    assert [start for start, _ in spans(after.last_update)] == [800, 1097]
    assert after.monitor_state.rows.rejected.sum() < 30
    assert errors.mean() < 0.2 * np.abs(np.diff(values)).mean()


def test_gaps_of_any_length_raise_no_alarm(model):
    values = WAVE[1600:4000].copy()
    values[np.random.default_rng(0).random(2400) < 0.03] = values[500:520] = values[1000:1800] = values[-3:] = np.nan
    after = model.update(values)
    assert (spans(after.last_update), after.last_update["stale"]) == ([], False)
    assert after.predict(5).forecast == pytest.approx(WAVE[4000:4005], abs=0.15)


@pytest.mark.parametrize("rate", [3, 15])
def test_false_alarms_come_at_about_the_rate_asked_for(rate):
    values = lfilter([1], [1, -0.8], noise(42_000, rate))
    found = rbfcast.fit(values[:2000], false_alarms=rate, **QUICK).update(values[2000:]).last_update
    assert rate / 3 <= len(found["anomalies"]) / 4 <= 2 * rate
    assert not found["stale"]


def test_pooled_series_keep_to_the_rate_asked_for():
    values = lfilter([1], [1, -0.7], noise(30 * 600).reshape(30, 600))
    table = pd.DataFrame({"unique_id": np.arange(30).repeat(600), "y": values.ravel()})
    is_new = table.index % 600 >= 100
    items = rbfcast.fit(table[~is_new], false_alarms=4).update(table[is_new]).last_update["items"]
    assert sum(len(item["anomalies"]) for item in items) <= 2 * 4 * is_new.sum() / 10_000


def test_what_an_input_explains_is_no_anomaly():
    valve = np.random.default_rng(0).uniform(size=80).repeat(20)
    valve[1200:1260], valve[1260:1300] = TIME[:60] % 2, 0.5  # as it has never moved
    level = lfilter([0, 0.3], [1, -0.7], valve) + 0.005 * noise(1600)
    level[1450:] -= 0.1  # a leak
    model = rbfcast.fit({"level": level[:1000], "valve": valve[:1000]}, inputs="valve", horizon=10)
    level[1095:1105] = valve[1095:1105] = np.nan  # an outage, in which the valve moves
    after = model.update({"level": level[1000:], "valve": valve[1000:]})
    assert [start for start, _ in spans(after.last_update)] == [1450]


def test_each_of_several_targets_is_watched():
    table = np.column_stack([WAVE, 1000 * np.roll(WAVE, 7)])[:900]
    table[800, 1] += 900
    found = rbfcast.fit(table[:600], **NETWORK).update(table[600:]).last_update
    assert spans(found) == [(800, 800)]
    assert found["variables"][1]["expected"][200] == pytest.approx(table[800, 1] - 900, abs=200)


def test_faults_are_found_all_through_a_training_series_that_is_longer_than_the_model_holds():
    values = np.sin(np.arange(13_000) * np.pi / 20) + 0.03 * noise(13_000)
    values[700] += 1
    values[3100:3140] *= 0.5
    values[9000:9030] = values[9000]
    found = rbfcast.anomalies(values, scores=True, false_alarms=0.3, **NETWORK)
    assert [start for start, _ in spans(found)] == pytest.approx([700, 3100, 9000], abs=12)
    assert not np.isnan(np.array(found["scores"], float)[20:]).any()


@pytest.mark.long(8)
def test_a_changed_parameter_makes_a_model_stale_and_refits_restore_it():
    old, new = lorenz(1300, 28), lorenz(1500, 34)
    model = rbfcast.fit(old[:800], horizon=20).update(old[800:])
    assert (spans(model.last_update), model.last_update["stale"]) == ([], False)
    usual = np.median(np.abs(model.last_update["expected"] - old[800:]))
    model = model.update(new[:200])
    assert model.last_update["stale"]
    assert "stale_model" in {warning.code for warning in model.predict(5).warnings}
    renewed = model.update(new[200:1000]).refit()
    assert renewed.report["set_aside"]["start"] == pytest.approx(1300, abs=5)
    found = renewed.update(new[1000:]).last_update
    assert (found["points"], found["stale"]) == (2800, False)
    assert np.median(np.abs(found["expected"] - new[1000:])) < 3 * usual


def test_a_refit_keeps_the_rows_before_a_change_where_they_still_help():
    values = np.tile(noise(100), 13) + 0.1 * noise(1300, 1) * np.where(TIME[:1300] < 1100, 1, 4)
    model = rbfcast.fit(values[:1100], horizon=10).update(values[1100:])
    assert model.last_update["stale"]
    assert (model.refit().report["set_aside"]["start"]) == 0


def test_a_wild_reading_is_found_before_the_models_window_is_full():
    values = WAVE[:600].copy()
    values[30] += 3
    assert spans(rbfcast.anomalies(values, dimension=60, false_alarms=0.1)) == [(30, 30)]


@pytest.mark.parametrize("fault", [noise(80), np.full(30, -5)], ids=["noise", "dropout"])
def test_one_fault_does_not_make_a_model_stale(model, fault):
    values = WAVE[1600:2000].copy()
    values[100 : 100 + len(fault)] = fault
    for start in range(0, 400, 20):
        assert not (model := model.update(values[start : start + 20])).last_update["stale"]


def test_refits_grow_ever_rarer_on_a_feed_that_none_can_follow():
    model, fits = rbfcast.fit(noise(200), auto_refit=True, **QUICK), set()
    for batch in range(60):
        model = model.update(noise(40, batch) * 1.3 ** (batch + 2))
        fits.add(model.input["points"])
    assert 3 <= len(fits) <= 7
    assert [RefitBackoff(*one).wait_of_successor for one in ((200, 0), (500, 400), (5000, 400))] == [400, 1000, 0]


def test_a_model_grows_by_only_the_values_of_its_feed_and_is_saved_with_it(tmp_path):
    model, sizes = rbfcast.fit(noise(100), **QUICK).update(noise(11_000, 3)), []
    for seed in range(3):
        model = model.update(noise(11_000, seed))
        model.save(tmp_path / "model.joblib")
        sizes.append((tmp_path / "model.joblib").stat().st_size)
    assert np.diff(sizes) == pytest.approx([8 * 11_000] * 2, rel=0.01)
    loaded = rbfcast.load(tmp_path / "model.joblib")
    assert loaded.update([0.5, 9]).last_update == model.update([0.5, 9]).last_update
    assert loaded.predict(3, 80).to_dict() == model.predict(3, 80).to_dict()
    assert (loaded.anomalies()["start"], loaded.anomalies()["end"]) == (34_100, 44_100)


def test_distances_are_those_of_a_plain_search_while_there_is_room():
    vectors = noise(800).reshape(100, 8)
    centers, causal = Centers.empty().after(vectors, 50, 16, np.ones(100, bool))
    distances = np.sqrt(((vectors[:, None] - vectors) ** 2).mean(axis=2))
    ages = np.subtract.outer(np.arange(100), np.arange(100))
    np.testing.assert_allclose(causal[16:], np.where(ages >= 16, distances, np.inf).min(axis=1)[16:], rtol=1e-5)
    assert np.isnan(causal[:16]).all()
    both_ways = np.where(np.abs(ages) >= 16, distances, np.inf).min(axis=1)
    np.testing.assert_allclose(centers.distances(vectors, 50, 16), both_ways, rtol=1e-5)


def test_a_full_memory_keeps_a_rare_vector():
    vectors = noise(20_000).reshape(-1, 2)
    vectors[100] = 9
    centers, _ = Centers.empty().after(vectors, 0, 1, np.ones(10_000, bool))
    assert (len(centers.positions), centers.distances(vectors[100:101], 10_000, 1)[0]) == (64, 0)


def test_a_score_is_the_rarity_of_a_pareto_novelty():
    heights = np.random.default_rng(0).exponential(0.15, 400_000)
    distances = np.column_stack([*[np.exp(heights)] * len(VIEWS), np.zeros(len(heights))])
    _, scores = Peaks.of(distances[:2000]).after(distances[2000:])
    for score in (3, 4):
        assert -np.log10(np.mean(scores >= score)) == pytest.approx(score, abs=0.25)
