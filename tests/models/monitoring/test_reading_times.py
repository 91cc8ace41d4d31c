"""A reading lands on the step that its time means, and the answer says what it replaced or skipped."""

import io
import json
from datetime import timedelta, timezone

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast import InputError
from samples import QUICK, noise

VALUES = np.round(20 + 3 * np.sin(np.arange(400) / 3) + 0.05 * noise(400), 3)
TRAINED = 80


def open_hours(start, zone):
    hours = pd.date_range(start, periods=1200, freq="h", tz=zone)
    return hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 13)]


def ending(start, frequency, zone):
    return pd.date_range(start, periods=TRAINED + 20, freq=frequency, tz=zone)


# Each feed crosses a change of the clocks in its zone.
CALENDARS = {
    "hours": ending("2024-03-27 12:00", "h", "Europe/Berlin"),
    "open hours": open_hours("2024-02-26", "Europe/Berlin"),
    "open hours in London": open_hours("2024-09-23", "Europe/London"),
    "days": ending("2024-01-01", "D", "Europe/Berlin"),
    "days in Sydney": ending("2024-01-05", "D", "Australia/Sydney"),
    "business days": ending("2023-11-10", "B", "America/New_York"),
    "weeks": ending("2022-09-04", "W", "Europe/Berlin"),
    "half months": ending("2020-09-01", "SMS", "Europe/Berlin"),
    "months": ending("2017-05-01", "MS", "Europe/Berlin"),
    "months in New York": ending("2017-05-01", "MS", "America/New_York"),
    "month ends": ending("2017-05-31", "ME", "Asia/Tokyo"),
    "quarters": ending("2000-01-01", "QS", "Europe/Berlin"),
}
OFFSETS = ["UTC", "Asia/Kolkata", "America/Los_Angeles", "Pacific/Auckland", timezone(timedelta(hours=-3))]


def iso(times):
    return [time.isoformat() for time in times]


def epoch(times, unit="s"):
    return times.as_unit(unit).asi8.tolist()


def as_workbook(times, values):
    file = io.BytesIO()
    pd.DataFrame({"time": iso(times), "y": values}).to_excel(file, index=False)
    return (file.getvalue(),)


FORMS = [
    lambda times, values: (values, iso(times)),
    lambda times, values: (values, epoch(times)),
    lambda times, values: (pd.Series(values, times),),
    lambda times, values: (pd.DataFrame({"time": times, "y": values}).to_csv(index=False).encode(),),
    lambda times, values: (pd.DataFrame({"time": times, "y": values}).to_parquet(),),
    lambda times, values: (
        json.dumps([{"time": t, "y": y} for t, y in zip(epoch(times, "ms"), values, strict=True)]).encode(),
    ),
    as_workbook,
]


def stored(model):
    return model.monitor_state.rows.between(0, model.monitor_state.points).sent[:, 0].tolist()


def codes(answer):
    return [warning["code"] for warning in answer["warnings"]]


def check_any_offset_and_form(model, times, seed):
    random, position = np.random.default_rng(seed), TRAINED
    while position < TRAINED + 20:
        rows = np.arange(position - random.integers(2), min(position + random.integers(1, 4), TRAINED + 20))
        sent = times[rows].tz_convert(OFFSETS[random.integers(len(OFFSETS))])
        model = model.update(*FORMS[random.integers(len(FORMS))](sent, VALUES[rows].tolist()))
        answer, position = model.last_update, rows[-1] + 1
        assert (answer["positions"], answer["corrected"], answer["skipped"]) == (rows.tolist(), 0, 0)
    assert stored(model) == VALUES[: TRAINED + 20].tolist()


@pytest.mark.parametrize("name", CALENDARS)
def test_the_same_instants_land_on_the_same_steps_in_any_offset_and_form(name):
    times = CALENDARS[name]
    model = rbfcast.fit(pd.Series(VALUES[:TRAINED], times[:TRAINED], name="y"), **QUICK)
    for seed in range(3):
        check_any_offset_and_form(model, times, seed)


@pytest.mark.parametrize("name", [name for name in CALENDARS if "open" not in name])
def test_so_they_do_where_the_fit_had_offsets_and_no_zone(name):
    times = CALENDARS[name]
    check_any_offset_and_form(rbfcast.fit(VALUES[:TRAINED], timestamps=iso(times[:TRAINED]), **QUICK), times, 3)


@pytest.mark.parametrize("frequency", ["15min", "h", "D", "B", "MS"])
def test_so_they_do_where_the_fit_had_epoch_times(frequency):
    times = ending("2017-05-01", frequency, "UTC")
    check_any_offset_and_form(rbfcast.fit(VALUES[:TRAINED], timestamps=epoch(times[:TRAINED]), **QUICK), times, 4)


@pytest.mark.parametrize("name", ["open hours", "open hours in London"])
def test_open_hours_with_offsets_and_no_zone_follow_their_own_summer_time(name):
    times = CALENDARS[name]
    model = rbfcast.fit(VALUES[:TRAINED], timestamps=iso(times[:TRAINED]), **QUICK)
    assert model.update(20, times[TRAINED + 1].tz_convert("UTC").isoformat()).last_update["positions"] == [TRAINED + 1]
    for position in range(TRAINED, TRAINED + 24):
        model = model.update(VALUES[position], times[position].isoformat())
    assert stored(model) == VALUES[: TRAINED + 24].tolist()
    assert model.predict(1).timestamps == [times[TRAINED + 24].isoformat()]


def test_a_model_with_no_zone_takes_an_offset_only_where_it_leaves_no_doubt():
    months = rbfcast.fit(pd.Series(VALUES[:TRAINED], ending("2017-05-01", "MS", None)[:TRAINED]), **QUICK)
    for january in ("2023-12-31T23:00Z", "2024-01-01T00:00+01:00", "2024-01-01T00:00-08:00"):
        assert months.update(20, january).last_update["positions"] == [TRAINED]
    hours = rbfcast.fit(pd.Series(VALUES[:TRAINED], ending("2024-01-01", "h", None)[:TRAINED]), **QUICK)
    assert hours.update(20, "2024-01-04T08:00Z").last_update["positions"] == [TRAINED]
    with pytest.raises(InputError, match="no zone"):
        hours.update(20, "2024-01-04T08:00+01:00")


def test_a_business_day_is_named_by_any_time_on_its_date():
    model = rbfcast.fit(pd.Series(VALUES[:TRAINED], pd.bdate_range("2024-01-01", periods=TRAINED)), **QUICK)
    assert model.update([20, 21], ["2024-04-22T16:00", "2024-04-26T16:00"]).last_update["positions"] == [80, 84]


@pytest.mark.parametrize("name", ["months", "business days", "open hours"])
def test_a_plan_and_new_history_in_utc_mean_the_same_steps(name):
    offer = (noise(100, 1) > 0) * 1.0
    table = pd.DataFrame({"y": VALUES[:100] + 10 * offer, "offer": offer}, CALENDARS[name][:100])
    model = rbfcast.fit(table[:TRAINED], column="y", inputs="offer", **QUICK)
    plan, in_utc = table[["offer"]][TRAINED:], table.tz_convert("UTC")
    expected = model.predict(future=plan["offer"].tolist())
    assert model.predict(future=plan.set_axis(expected.to_frame().index)).to_dict() == expected.to_dict()
    assert model.predict(future=in_utc[["offer"]][TRAINED:]).to_dict() == expected.to_dict()
    continued = model.predict(series=in_utc[:TRAINED], future=in_utc[["offer"]][TRAINED:])
    assert (continued.timestamps, continued.forecast.tolist()) == (expected.timestamps, expected.forecast.tolist())


def test_finer_readings_in_utc_are_summed_into_the_models_own_days():
    raw = pd.Series(np.resize(VALUES, 24 * 42), pd.date_range("2024-01-01", periods=24 * 42, freq="h", tz="Asia/Tokyo"))
    model = rbfcast.fit(raw[:960], frequency="D", aggregate="sum", **QUICK).update(raw[960:].tz_convert("UTC"))
    assert stored(model)[40:] == pytest.approx([raw[960:984].sum(), raw[984:].sum()])
    assert codes(model.last_update) == ["resampled"]


@pytest.mark.parametrize(
    "sent",
    [
        b"time,humidity\n2024-01-10,55\n",
        {"humidity": [55]},
        pd.Series([55], pd.to_datetime(["2024-01-10"]), name="humidity"),
        pd.DataFrame({"humidity": [55]}, pd.to_datetime(["2024-01-10"])),
    ],
    ids=lambda sent: type(sent).__name__,
)
def test_readings_of_another_variable_are_refused(sent):
    days = pd.date_range("2024-01-01", periods=60)
    model = rbfcast.fit(pd.Series(VALUES[:60], days, name="temperature"), **QUICK)
    with pytest.raises(InputError, match=r"of 'humidity', and the model is of 'temperature'"):
        model.update(sent)
    assert model.update(b"time,Temperature \n2024-03-01,21\n").last_update["positions"] == [60]


def summary(answer):
    return answer["positions"], answer["points"], answer["corrected"], answer["skipped"]


@pytest.mark.parametrize("first", [1, 1440, 1460, 9940])
@pytest.mark.parametrize("kind", ["single", "pooled", "own networks"])
def test_numbered_readings_are_a_reading_a_repeat_a_gap_and_a_correction(kind, first):
    def table(numbers, values):
        ids = {} if kind == "single" else {"unique_id": "a"}
        return pd.DataFrame({**ids, "ds": np.add(numbers, first - 1), "y": values})

    options = {} if kind == "pooled" else QUICK
    ids = {} if kind == "single" else {"id_column": "unique_id"}
    model, said = rbfcast.fit(table(range(1, 61), VALUES[:60]), **options, **ids), []
    for number, value in [(61, 20), (61, 20), (70, 21), (30, 22)]:
        model = model.update(table([number], [value]).to_csv(index=False).encode())
        said.append(model.last_update.get("items", [model.last_update])[0])
    assert [*map(summary, said)] == [([60], 61, 0, 0), ([60], 61, 0, 0), ([69], 70, 0, 8), ([29], 70, 1, 0)]
    assert [*map(codes, said)] == [[], [], ["steps_skipped"], ["values_corrected"]]
    after = model.refit().update(table([71, 71, 73, 31], [20, 20, 21, 22])).last_update
    assert summary(after.get("items", [after])[0]) == ([70, 70, 72, 30], 73, 1, 1)


@pytest.mark.parametrize("step", [1, 10])
@pytest.mark.parametrize("saved", [lambda frame: frame, lambda frame: frame.to_csv().encode()], ids=["frame", "csv"])
@pytest.mark.parametrize("ids", [["a"], ["a", "b"]], ids=["alone", "panel"])
def test_numbered_readings_go_by_their_time_and_not_by_pandas_row_numbers(ids, saved, step):
    table = pd.DataFrame({"unique_id": np.repeat(ids, 66), "ds": np.tile(np.arange(1, 67) * step, len(ids))})
    table = table.assign(y=VALUES[: len(table)]).drop(columns=[] if ids[1:] else "unique_id")
    model = rbfcast.fit(saved(table[table.ds <= 60 * step]), **QUICK)
    answer = model.update(saved(table[table.ds == 65 * step])).last_update
    assert [item["positions"] for item in answer.get("items", [answer])] == [[64]] * len(ids)


def test_rounded_seconds_keep_their_step_through_a_long_feed():
    seconds = np.round(np.arange(20_000) / 30, 3)
    values = np.resize(VALUES, len(seconds))
    model = rbfcast.fit(values[:60], timestamps=seconds[:60], **QUICK)
    for start, end in [(60, 100), (100, 1000), (1000, 20_000)]:
        model = model.update(values[start:end], seconds[start:end])
    assert model.last_update["points"] == 20_000
    with pytest.raises(InputError, match="not one of the model's steps"):
        model.update(20, 666.68)


def test_numbers_that_begin_again_overwrite_nothing():
    def recording(name, values):
        return pd.DataFrame({name: range(1, len(values) + 1), "y": values}).to_csv(index=False).encode()

    timed = rbfcast.fit(recording("t", VALUES[:60]), **QUICK)
    with pytest.raises(InputError, match="begin again at 1"):
        timed.update(recording("t", VALUES[60:70]))
    with pytest.raises(InputError, match="begin again at 2"):
        timed.update(b"t,y\n2,9\n3,8\n")
    assert stored(timed.update(recording("t", VALUES[:70]))) == VALUES[:70].tolist()
    assert stored(timed.update(pd.Series(VALUES[60:63], [5, 6, 7]))) == VALUES[:63].tolist()
    counted = rbfcast.fit(recording("row", VALUES[:60]), **QUICK).update(recording("row", VALUES[60:70]))
    assert (stored(counted), "times_not_matched" in codes(counted.last_update)) == (VALUES[:70].tolist(), True)


def monthly_panel(end):
    months = pd.date_range(end=end, periods=30, freq="MS")
    return rbfcast.fit(
        pd.DataFrame({"unique_id": ["north"] * 30 + ["south"] * 30, "ds": [*months] * 2, "y": VALUES[:60]})
    )


@pytest.mark.parametrize(("years_ago", "months_ahead"), [(0, 36), (0, 12), (0, 4), (10, 36)])
def test_a_month_far_ahead_is_refused(years_ago, months_ahead):
    end = pd.Timestamp.now().normalize().replace(day=1) - pd.DateOffset(years=years_ago, months=1)
    slip, model = end + pd.DateOffset(months=months_ahead), monthly_panel(end)
    single = rbfcast.fit(pd.Series(VALUES[:60], pd.date_range(end=end, periods=60, freq="MS")), **QUICK)
    with pytest.raises(InputError, match="check its time"):
        single.update(20, slip)
    with pytest.raises(InputError, match="check its time"):
        model.update({"unique_id": "north", "ds": str(slip), "y": 20})
    assert single.update(20, end + pd.DateOffset(months=2)).last_update["skipped"] == 1
    months = pd.date_range(end, slip, freq="MS")[1:]
    assert single.update([None] * (months_ahead - 1) + [20], months).last_update["points"] == 60 + months_ahead


def test_a_new_id_is_announced_and_may_not_begin_in_the_future():
    panel = monthly_panel("2024-01-01")
    with pytest.raises(InputError, match="2204-02-01 has not come yet"):
        panel.update({"unique_id": "west", "ds": "2204-02-01", "y": 20})
    answer = panel.update({"unique_id": ["north", "suoth"], "ds": ["2024-02-01"] * 2, "y": [20, 20]}).last_update
    assert ([*map(codes, answer["items"])], codes(answer)) == ([[], ["new_series"]], ["new_series"])
    assert "'suoth'" in answer["warnings"][0]["message"]
    assert "did you mean 'south'" in answer["warnings"][0]["message"]


@pytest.mark.parametrize("kind", ["single", "pooled", "own networks"])
@pytest.mark.parametrize(("frequency", "at_once"), [("h", 1), ("15min", 1), ("15min", 3), ("h", 100)])
def test_autumns_repeated_hour_is_averaged_as_in_a_file_however_it_is_sent(kind, frequency, at_once):
    times = pd.date_range(end="2024-10-27 04:00", periods=75, freq=frequency, tz="Europe/Berlin").tz_localize(None)
    table = pd.DataFrame({"ds": times, "y": VALUES[:75]})
    in_a_file = table.groupby("ds")["y"].mean().tolist()
    options = ({} if kind == "pooled" else QUICK) | ({} if kind == "single" else {"id_column": "unique_id"})
    table = table if kind == "single" else table.assign(unique_id="a")
    model = rbfcast.fit(table[:60], **options)
    for start in range(60, 75, at_once):
        for _ in ("sent", "retried"):
            model = model.update(table[start : start + at_once])
            assert model.last_update["corrected"] == 0
    if kind != "single":
        assert model.index.member("a").series.values[:, 0].tolist() == pytest.approx(in_a_file)
    if kind != "pooled":
        assert stored(model if kind == "single" else model.own_model("a")) == pytest.approx(in_a_file)


def test_the_answer_has_every_repair():
    values = np.where(np.isin(np.arange(60), [9, 30]), -999, VALUES[:60])
    model = rbfcast.fit(pd.Series(values, pd.date_range("2024-01-01", periods=60, freq="h"), name="y"), **QUICK)
    answer = model.update(b"time,y\n2024-01-03 11:00,1\n2024-01-03 12:00:07,-999\n2024-02-03 13:00,20\n").last_update
    assert codes(answer) == ["sentinel", "times_rounded", "steps_skipped", "values_corrected"]
    assert (answer["corrected"], answer["skipped"]) == (1, 31 * 24)
    assert f"{VALUES[59]} is now 1" in answer["warnings"][-1]["message"]


def test_a_series_with_its_own_networks_keeps_its_dates_through_many_batches():
    table = pd.DataFrame({"unique_id": "a", "ds": pd.date_range("2024-01-01", periods=63), "y": VALUES[:63]})
    panel = rbfcast.fit(table[:60], id_column="unique_id", **QUICK)
    for row in range(60, 63):
        panel = panel.update(table[row : row + 1])
    assert panel.predict(1)["a"].timestamps == ["2024-03-04"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles", "Pacific/Auckland"])
@pytest.mark.parametrize("frequency", ["D", "B"])
def test_midnight_in_utc_names_its_own_date_in_any_zone(zone, frequency):
    days = pd.date_range(end="2024-02-29", periods=60, freq=frequency, tz=zone)
    model = rbfcast.fit(pd.Series(VALUES[:60], days), **QUICK)
    assert model.update(20, "2024-03-01T00:00Z").last_update["positions"] == [60]


def test_a_file_with_commas_between_its_cells_has_decimal_points_whatever_the_fit_had():
    days = pd.date_range("2024-01-01", periods=60, name="Datum")
    model = rbfcast.fit(pd.Series(VALUES[:60], days, name="Wert").to_csv(sep=";", decimal=",").encode(), **QUICK)
    model = model.update(b"Datum,Wert\n2024-03-01,1.749\n").update(b'Datum,Wert\n2024-03-02,"1,749"\n')
    assert stored(model)[60:] == [1.749, 1.749]


def test_an_id_is_the_same_however_its_accents_are_encoded():
    panel = rbfcast.fit({"unique_id": ["M\u00fcller"] * 30 + ["Roe"] * 30, "y": VALUES[:60]})
    items = panel.update({"unique_id": "Mu\u0308ller", "y": 20}).items()
    assert [(item["id"], item["points"]) for item in items] == [("M\u00fcller", 31), ("Roe", 30)]


@pytest.mark.parametrize(
    ("frequency", "end", "mistyped", "after_outage"),
    [
        ("D", "2024-04-09", ["2025-04-10"], "2025-03-01"),
        ("D", "2023-04-09", ["2025-04-08"], "2024-06-01"),
        ("D", "2024-04-09", ["2025-04-10", *pd.date_range("2024-04-11", periods=30).astype(str)], "2024-12-01"),
        ("h", "2024-04-09 23:00", ["2025-04-10T00:00"], "2025-02-01T00:00"),
        ("MS", "2024-04-01", ["2025-05-01"], "2025-08-01"),
    ],
)
def test_a_mistyped_year_is_refused_and_an_outage_is_not(frequency, end, mistyped, after_outage):
    model = rbfcast.fit(VALUES[:TRAINED], timestamps=pd.date_range(end=end, periods=TRAINED, freq=frequency), **QUICK)
    with pytest.raises(InputError, match=f"{mistyped[0]}.* wrong year"):
        model.update([20] * len(mistyped), mistyped)
    assert model.update(20, after_outage).last_update["skipped"] > 12


def test_a_live_feed_may_come_back_after_exactly_a_year():
    today = pd.Timestamp.now().normalize()
    days = pd.date_range(end=today - pd.Timedelta(days=366), periods=TRAINED)
    assert rbfcast.fit(VALUES[:TRAINED], timestamps=days, **QUICK).update([20], [today]).last_update["skipped"] == 365
