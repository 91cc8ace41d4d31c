"""Input past a limit is refused, and stores nothing."""

import pytest


@pytest.fixture
def strict(launch):
    return launch("serve", "--workers", "0", max_points=300, max_horizon=50, max_json_depth=3, max_work=1e8).ready()


def test_each_limit_is_a_setting(strict, quick):
    gappy = [f"{year}-01-01" for year in range(1600, 2000) if year % 8]
    costly = {"prototypes": 200, "epochs": 1000, "dimension": 10}
    for request, words in [
        ({"json": quick | {"series": [1] * 301}}, "number 301; the limit is 300"),
        ({"json": quick | {"series": [1] * 2000}}, "the body's items number"),
        (
            {"json": quick | {"series": [1] * 280, "timestamps": gappy[:280], "absent": "gap"}},
            "first time to the last number 319",
        ),
        ({"json": quick | {"horizon": 51}}, "horizon is 51; give a whole number from 1 to 50"),
        ({"json": quick | {"series": [[[1]]]}}, "nested 4 deep; the limit is 3"),
        ({"content": '[{"a": [[1]]}]'}, "nested 4 deep; the limit is 3"),
        ({"json": quick | costly}, "prototypes 200, epochs 1000 on 200 values would take"),
    ]:
        response = strict.http.post("/fit", **request)
        assert (response.status_code, words in response.text) == (422, True), response.text
    assert strict.http.get("/predict?model=any&horizon=51").status_code == 422
    assert strict.http.get("/models").json()["items"] == []
    assert strict.http.post("/fit", json=quick | {"name": '[[[[\\"{{{{'}).status_code == 202


def test_options_that_would_take_hours_are_refused_by_default(service, endless):
    assert service.http.post("/fit", json=endless).json()["code"] == "fit_too_costly"
