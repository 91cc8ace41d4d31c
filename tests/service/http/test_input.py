"""Dates, intervals and large files, through the API."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from rbfcast import InputError
from rbfcast.core.options import Limits
from rbfcast_service.compute.intake.jobs import read_fit
from rbfcast_service.compute.intake.raw_request import RawRequest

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
    assert "4,000 at position 50" in record["input"]["repairs"][0]["message"]


@pytest.mark.parametrize("more", [{}, {"Content-Encoding": "gzip"}])
def test_a_gzipped_json_body_is_read(service, quick, more):
    def post(path, document):
        body = gzip.compress(json.dumps(document).encode())
        return service.http.post(path, content=body, headers={"Content-Type": "application/json"} | more)

    model = post("/fit?wait=60", quick).raise_for_status().json()
    asked = {"model": model["id"], "horizon": 3, "series": quick["series"][:50]}
    assert post("/predict", asked).json() == service.http.post("/predict", json=asked).raise_for_status().json()
    assert post(f"/models/{model['id']}/observations", {"series": [0.5, 0.6]}).is_success


def test_a_gzipped_body_keeps_to_the_limit_on_unpacked_size():
    body = gzip.compress(b'{"series": [1, 2]' + b" " * 2_000_000 + b"}")
    with pytest.raises(InputError, match="unpacks to"):
        read_fit(RawRequest(b"", "application/json", body), Limits(unpacked_bytes=1_000_000))
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_fit(RawRequest(b"", "application/json", body[:-20]), Limits())


def test_a_charset_counts_as_the_encoding(service, quick):
    text = "\n".join(["other,水位", *(f"{n * n % 7},{value}" for n, value in enumerate(quick["series"]))])
    options = {name: value for name, value in quick.items() if name != "series"} | {"column": "水位", "wait": 60}

    def body(encoding):
        return {"content": text.encode(encoding), "headers": {"Content-Type": f"text/csv; charset={encoding}"}}

    def form(encoding):
        return {"files": {"file": ("a.csv", text.encode(encoding), f'text/csv; charset="{encoding}"')}}

    assert service.http.post("/preview", **body("shift_jis")).json()["columns"][1]["name"] == "水位"
    for sent in (body, form):
        model = service.http.post("/fit", params=options, **sent("shift_jis")).raise_for_status().json()
        assert model["input"]["reading"]["encoding"] == "shift_jis"
        assert service.http.post("/predict", params={"model": model["id"]}, **sent("big5")).is_success
        assert service.http.post(f"/models/{model['id']}/observations", **sent("euc-kr")).is_success
    document = json.dumps(quick | {"series": {"Höhe": quick["series"]}}, ensure_ascii=False).encode("latin-1")
    model = service.http.post("/fit", content=document, headers={"Content-Type": "application/json; charset=latin-1"})
    assert model.json()["input"]["column"] == "Höhe"
    unknown = service.http.post("/fit", content=text, headers={"Content-Type": "text/csv; charset=punycode"})
    assert (unknown.status_code, "encoding" in unknown.json()["detail"]) == (422, True)
