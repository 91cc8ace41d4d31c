import csv
import io
import sqlite3
from contextlib import closing
from urllib.parse import quote

import numpy as np
import pytest

import rbfcast
from rbfcast.core.options import FitOptions, ReadOptions
from rbfcast_service.db.idempotency import digest_of


@pytest.fixture(scope="module")
def model(service, quick):
    return service.fit(quick)


def options_of(body):
    return {key: value for key, value in body.items() if key != "series"}


def test_a_fit_is_accepted_then_succeeds(service, quick):
    response = service.http.post("/fit", json=quick)
    accepted = response.json()
    assert (response.status_code, accepted["status"], accepted["report"]) == (202, "queued", None)
    assert response.headers["Location"] == f"/models/{accepted['id']}"
    model = service.ended(accepted["id"])
    assert (model["status"], model["error"]) == ("succeeded", None)
    assert model["progress"] == {"fraction": 1.0, "stage": "done"}
    assert model["options"] == options_of(quick)
    assert model["input"]["points"] == 200
    assert model["report"]["networks"][0]["method"] == "kohonen_ols"
    assert model["created_at"] == accepted["created_at"]
    assert model["finished_at"].endswith("Z")


def test_wait_answers_201_with_the_finished_model(service, model, quick):
    response = service.http.post("/fit?wait=60", json=quick)
    assert (response.status_code, response.json()["status"]) == (201, "succeeded")


def test_the_service_its_file_and_the_library_agree(service, model, quick, tmp_path):
    served = service.predict(model["id"], horizon=20)
    assert served.pop("model") == model["id"]
    path = tmp_path / "model.joblib"
    path.write_bytes(service.http.get(f"/models/{model['id']}/file").content)
    assert rbfcast.load(path).predict(20).to_dict() == served
    local = rbfcast.fit(quick["series"], **options_of(quick))
    np.testing.assert_allclose(local.predict(20).to_dict()["forecast"], served["forecast"], rtol=1e-9)


@pytest.mark.parametrize("way", ["form", "upload", "text/csv", "application/x-www-form-urlencoded"])
def test_a_file_gives_the_same_model_as_json(service, model, quick, way):
    table = "".join(f"{value}\n" for value in ["x", *quick["series"]])
    options = options_of(quick)
    request = {
        "form": {"files": {"file": table.encode()}, "data": options},
        "upload": {"files": {"file": table.encode()}, "params": options},
    }.get(way, {"content": table, "params": options, "headers": {"Content-Type": way}})
    fitted = service.ended(service.http.post("/fit", **request).raise_for_status().json()["id"])
    assert service.predict(fitted["id"])["forecast"] == service.predict(model["id"])["forecast"]


def test_a_step_is_the_same_at_any_horizon(service, model):
    short, long = service.predict(model["id"]), service.predict(model["id"], horizon=5000)
    assert (short["horizon"], len(long["forecast"])) == (5, 5000)
    assert long["forecast"][:5] == short["forecast"]


def test_new_history_is_continued(service, model, quick):
    body = {"model": model["id"], "horizon": 1, "series": quick["series"][:120]}
    answer = service.http.post("/predict", json=body).raise_for_status().json()
    assert answer["forecast"][0] == pytest.approx(quick["series"][120], abs=0.05)
    assert service.http.post("/predict", json={"model": model["id"]}).json() == service.predict(model["id"])


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("text/csv", "text/csv"),
        ("application/json;q=0.5, text/csv", "text/csv"),
        ("text/csv;q=0.2, application/json;q=1.0", "application/json"),
        ("text/csv;q=0", "application/json"),
        ("*/*", "application/json"),
        ("nonsense", "application/json"),
    ],
)
def test_accept_chooses_the_format(service, model, accept, expected):
    response = service.http.get("/predict", params={"model": model["id"]}, headers={"Accept": accept})
    assert response.headers["Content-Type"].startswith(expected)


def test_a_forecast_answers_head_and_refuses_other_methods(service, model):
    head, put = (service.http.request(method, "/predict", params={"model": model["id"]}) for method in ("HEAD", "PUT"))
    assert (head.status_code, head.content, put.status_code) == (200, b"", 405)


def test_the_table_holds_the_same_forecast(service, model):
    response = service.http.get("/predict", params={"model": model["id"]}, headers={"Accept": "text/csv"})
    column = [float(row["forecast"]) for row in csv.DictReader(io.StringIO(response.text))]
    assert column == service.predict(model["id"])["forecast"]


def test_gaps_are_filled_and_reported(service, quick):
    series = [*quick["series"][:50], None, *quick["series"][51:]]
    model = service.fit(quick | {"series": series})
    assert model["input"]["observed"] == 199
    assert "gaps_filled" in [repair["code"] for repair in model["input"]["repairs"]]
    stored = service.http.get(f"/models/{model['id']}/series").json()
    assert stored["series"][:50] == series[:50]
    assert 0 < stored["series"][50] < 1


def test_a_constant_series_forecasts_its_constant(service):
    assert service.predict(service.fit({"series": [7.5] * 60})["id"], horizon=3)["forecast"] == [7.5] * 3


@pytest.mark.parametrize("path", ["/predict?model=moving&horizon=7", "/models/moving/diagnostics"])
def test_a_name_moves_on_when_another_process_deletes_its_newest_fit(service, tiny, path):
    older = service.fit(tiny | {"name": "moving"})["id"]
    newer = service.fit(tiny | {"name": "moving"})["id"]
    with closing(sqlite3.connect(service.database, timeout=30)) as other:
        # A refusal that comes after the name is looked up and remembered, and before its model is loaded.
        service.sql("UPDATE blobs SET sha256 = '' WHERE model_id = ?", newer)
        assert service.http.get(path).json()["code"] == "damaged_model"
        other.executescript(f"PRAGMA foreign_keys = ON; DELETE FROM models WHERE id = '{newer}'")
    assert service.http.get(path).raise_for_status().json().get("model", older) == older


def test_a_name_may_look_like_a_route(service, tiny):
    names = ["a", "a/series", "a/file", "a/diagnostics", "a%2Fseries", "a/"]
    ids = [service.submit(tiny | {"name": name}) for name in names]
    for name, model_id in zip(names, ids, strict=True):
        path = f"/models/{quote(name, safe='')}"
        assert service.http.get(path, params={"wait": 60}).json()["id"] == model_id
        assert service.http.get(f"{path}/series").json()["series"] == tiny["series"]
    assert service.http.get("/models/a/file/file").headers["Content-Disposition"].count(ids[2]) == 1


def test_pages_list_every_model_once_newest_first(service, tiny):
    made = [service.submit(tiny) for _ in range(3)]
    listed, query = [], {"limit": 2}
    while query.get("after", 0) is not None:
        page = service.http.get("/models", params=query).json()
        listed += [item["id"] for item in page["items"]]
        query["after"] = page["next"]
    assert listed[:3] == made[::-1]
    assert sorted(listed) == [row[0] for row in service.sql("SELECT id FROM models WHERE kind = 'fit' ORDER BY id")]


def test_a_deleted_model_leaves_nothing(service, tiny, until):
    model_id = service.fit(tiny)["id"]
    service.predict(model_id)
    assert service.http.delete(f"/models/{model_id}").status_code == 204
    for path in (
        f"/predict?model={model_id}",
        *(f"/models/{model_id}{end}" for end in ("", "/series", "/file")),
    ):
        response = service.http.get(path)
        assert (response.status_code, response.json()["code"]) == (404, "model_not_found")
    assert service.http.delete(f"/models/{model_id}").status_code == 404
    until(lambda: model_id.encode() not in service.database.read_bytes())


def test_a_damaged_model_is_detected_and_harms_no_other(service, model, tiny):
    damaged = service.fit(tiny)["id"]
    [(data,)] = service.sql("SELECT data FROM blobs WHERE model_id = ? AND kind = 'model'", damaged)
    flipped = bytearray(data)
    flipped[len(data) // 2] ^= 1
    service.sql("UPDATE blobs SET data = ? WHERE model_id = ? AND kind = 'model'", flipped, damaged)
    for path in (f"/predict?model={damaged}", f"/models/{damaged}/file"):
        response = service.http.get(path)
        assert (response.status_code, response.json()["code"]) == (409, "damaged_model")
    assert len(service.predict(model["id"])["forecast"]) == 5


def test_models_are_listed_by_name_status_or_search(service, tiny):
    def names(**query):
        return [one["name"] for one in service.http.get("/models", params=query).raise_for_status().json()["items"]]

    first, *_ = (service.fit(tiny | {"name": name}) for name in ["Sump_1 50%", "SumpX1 500", "Sump_1 50%"])
    assert names(name="Sump_1 50%") == names(search="p_1") == names(search=" 50%") == ["Sump_1 50%"] * 2
    assert (len(names(search="SUMP", status="succeeded")), names(search="sump", status="failed")) == (3, [])
    assert names(search=first["id"][:12]) == ["Sump_1 50%"]
    assert service.http.get("/models", params={"status": "done"}).status_code == 422


def test_a_search_ignores_case_form_and_spacing_in_any_alphabet_and_finds_an_unnamed_models_column(service, tiny):
    named = service.fit(tiny | {"name": "O\u0308lpumpe  Straße"})["id"]
    unnamed = service.fit(tiny | {"series": {"Давление": tiny["series"]}})["id"]
    for text, wanted in {"ölpumpe STRASSE": named, "давлен": unnamed}.items():
        assert [model["id"] for model in service.http.get("/models", params={"search": text}).json()["items"]] == [
            wanted
        ]


def test_keep_deletes_a_names_older_fits_once_the_new_one_has_succeeded(service, tiny):
    ids = [service.fit(tiny | {"name": "nightly"} | more)["id"] for more in ({}, {}, {}, {"keep": 2})]
    assert [one["id"] for one in service.http.get("/models", params={"name": "nightly"}).json()["items"]] == ids[:1:-1]
    assert service.http.post("/fit", json=tiny | {"keep": 2}).json()["code"] == "conflicting_options"
    assert (
        service.http.post("/backtests", json=tiny | {"name": "nightly", "keep": 2}).json()["code"] == "unknown_option"
    )


def test_openapi_examples_run(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    statuses = []
    for path in ("/fit", "/predict"):
        for content in paths[path]["post"]["requestBody"]["content"].values():
            for example in content.get("examples", {}).values():
                statuses.append(service.http.post(f"{path}?wait=60", json=example["value"]).status_code)
    assert statuses == [201, 201, 201, 200, 200]


def test_openapi_describes_every_option(service):
    response = service.http.get("/openapi.json")
    fit = response.json()["paths"]["/fit"]["post"]
    options = {"name", "wait", "keep", *FitOptions.model_fields, *ReadOptions.model_fields}
    assert {parameter["name"] for parameter in fit["parameters"] if parameter["description"]} == options | {
        "idempotency-key"
    }
    schemas = response.json()["components"]["schemas"]
    assert set(schemas["FitRequest"]["properties"]) == options | {"series", "timestamps"}
    assert set(schemas["FitForm"]["properties"]) == options | {"file"}
    assert "#/$defs" not in response.text


def test_a_kept_answer_is_the_same_and_goes_with_its_model(service, tiny):
    model = service.fit(tiny | {"name": "kept"})
    asks = [{"params": {"model": "kept", **query}} for query in ({}, {"horizon": 2}, {"level": 80})]
    asks.append(asks[0] | {"headers": {"Accept": "text/csv"}})
    first, again = ([service.http.get("/predict", **ask) for ask in asks] for _ in range(2))
    assert [(one.text, one.headers["Content-Type"]) for one in first] == [
        (one.text, one.headers["Content-Type"]) for one in again
    ]
    assert len({one.text for one in again}) == 4
    assert service.http.get("/predict", **asks[0], headers={"Host": "elsewhere.example"}).status_code == 403
    service.http.delete(f"/models/{model['id']}")
    assert service.http.get("/predict", **asks[0]).status_code == 404


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/predict", "GET, HEAD, POST"),
        ("/backtests", "GET, HEAD, POST"),
        ("/backtests/some", "DELETE, GET, HEAD"),
        ("/models/some", "DELETE, GET, HEAD"),
        ("/fit", "POST"),
    ],
)
def test_a_refused_method_is_told_all_the_allowed_ones(service, path, allowed):
    response = service.http.put(path)
    assert (response.status_code, response.headers["Allow"]) == (405, allowed)


@pytest.mark.parametrize("path", ["/", "/static/main.js", "/static/swagger-ui.css"])
def test_a_file_that_the_caller_has_is_not_sent_again(service, path):
    first = service.http.get(path)
    tag = first.headers["ETag"]
    for held in (tag, f'"other", W/{tag}'):
        again = service.http.get(path, headers={"If-None-Match": held})
        assert (again.status_code, again.content, again.headers["ETag"]) == (304, b"", tag)
        assert again.headers["Cache-Control"] == first.headers["Cache-Control"]
    assert service.http.get(path, headers={"If-None-Match": '"other"'}).content == first.content


@pytest.mark.parametrize(
    ("sent", "repeated", "withdrawn"),
    [
        ('"first"', "first", "first"),
        ("second", '"second"', '"second"'),
        (r'"a \"third\""', 'a "third"', 'a "third"'),
        ("clé", '"clé"', "clé"),
        ("k" * 200, f'"{"k" * 200}"', "k" * 200),
    ],
)
def test_a_quoted_idempotency_key_and_a_bare_one_are_the_same(service, tiny, sent, repeated, withdrawn):
    def post(key):
        return service.http.post("/fit", json=tiny, headers={b"Idempotency-Key": key.encode()}).json()

    model_id = post(sent)["id"]
    assert post(repeated)["id"] == model_id
    assert service.http.delete(f"/requests/{quote(withdrawn)}").status_code == 204
    assert service.http.get(f"/models/{model_id}").status_code == 404
    assert post(sent)["code"] == post(repeated)["code"] == "request_withdrawn"


def test_readings_whose_key_was_stored_with_its_quotes_are_not_taken_again(service, tiny):
    def post(key):
        path = f"/models/{model_id}/observations"
        service.http.post(path, json={"series": [0.5]}, headers={"Idempotency-Key": key}).raise_for_status()

    model_id = service.fit(tiny)["id"]
    post("key")
    service.sql("UPDATE receipts SET key = ? WHERE model_id = ?", digest_of('"key"'), model_id)
    post('"key"')
    post("key")
    assert service.model(model_id)["live"]["points"] == len(tiny["series"]) + 1
