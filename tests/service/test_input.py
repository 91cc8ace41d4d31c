"""Dates, intervals and large files, through the API."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd

MONTHS = pd.date_range("2000-01-31", periods=202, freq="ME").strftime("%Y-%m-%d").tolist()


def test_timestamps_are_continued_and_checked(service, quick):
    model = service.fit(quick | {"timestamps": MONTHS[:200]})
    assert (model["input"]["frequency"], model["input"]["end"]) == ("ME", MONTHS[199])
    forecast = service.predict(model["id"], horizon=2, level=[95, 80])
    assert forecast["timestamps"] == MONTHS[200:]
    assert [band["level"] for band in forecast["intervals"]] == [80, 95]
    assert service.http.get(f"/models/{model['id']}/series").json()["timestamps"] == MONTHS[:200]

    history = {"model": model["id"], "horizon": 1, "series": quick["series"][:3]}
    assert service.http.post("/predict", json=history | {"timestamps": MONTHS[:3]}).json()["timestamps"] == [MONTHS[3]]
    daily = service.http.post("/predict", json=history | {"timestamps": ["2020-01-01", "2020-01-02", "2020-01-03"]})
    assert (daily.status_code, daily.json()["code"]) == (422, "step_mismatch")


def test_json_records_are_a_file_and_an_ambiguous_one_lists_its_columns(service, quick):
    records = [{"date": date, "low": x, "high": 2 - x} for date, x in zip(MONTHS, quick["series"], strict=False)]
    refusal = service.http.post("/fit", json=records).json()
    assert refusal["choices"] == [{"column": 2, "name": "low"}, {"column": 3, "name": "high"}]
    options = {name: value for name, value in quick.items() if name != "series"}
    model = service.http.post("/fit", params=options | {"column": "high"}, json=records).json()
    assert (model["input"]["column"], model["input"]["points"]) == ("high", 200)


def test_other_requests_are_answered_while_a_million_rows_are_read(service):
    # The word in the last row but one is found only after everything has been read.
    content = "".join(f"{row},{row % 7}.5\n" for row in range(1_000_000)) + "1000000,oops\n1000001,1\n"
    with ThreadPoolExecutor(1) as pool:
        upload, answered = pool.submit(service.http.post, "/fit", content=content), 0
        while not upload.done():
            answered += service.http.get("/openapi.json").is_success
    assert "row 1000001" in upload.result().json()["detail"]
    assert answered > 10


def test_a_reading_that_is_set_aside_stays_in_the_series_and_is_named(service):
    values = [10 + step % 4 + step * 7 % 5 / 10 for step in range(80)]
    values[50] = 4000
    record = service.fit({"series": values})
    stored = service.http.get(f"/models/{record['id']}/series").json()
    assert (record["input"]["observed"], stored["series"], stored["set_aside"], stored["filled"]) == (
        80,
        values,
        [50],
        [],
    )
    assert [repair["code"] for repair in record["input"]["repairs"]] == ["set_aside"]
    assert "4000 at position 50" in record["input"]["repairs"][0]["message"]
