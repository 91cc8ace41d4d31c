"""Several variables over HTTP, in the client and on the command line."""

import csv
import io
import subprocess

import numpy as np
import pandas as pd
import pytest

import rbfcast
from rbfcast.forecasting.persistence.files import dump
from rbfcast.reading.reader import read
from rbfcast_service.client import Client
from rbfcast_service.jobs.child import attempt_fit
from rbfcast_service.jobs.outcomes import FitOutcome
from samples import QUICK, plant

TABLE = plant(120).round(4)
LISTS = TABLE.to_dict("list")
INPUTS = ["valve", "mode"]
PLAN = {"valve": [0.2, 0.4, 0.6], "mode": ["low", "high", "low"]}
PLANNED = TABLE.assign(level=TABLE["level"][:-6], heat=TABLE["heat"][:-6])


@pytest.fixture(scope="module")
def model(service):
    return service.fit({"series": LISTS, "inputs": INPUTS, "horizon": 3, **QUICK})


def post(service, model, headers=None, **fields):
    return service.http.post("/predict", json={"model": model["id"], **fields}, headers=headers)


def test_the_service_answers_as_the_library_does(service, model):
    history = {name: values[:2] for name, values in LISTS.items()}
    local = rbfcast.fit(LISTS, inputs=INPUTS, horizon=3, **QUICK)
    for fields in ({"future": PLAN}, {"future": PLAN, "series": history, "horizon": 2}):
        answer = post(service, model, level=[80], **fields).json()
        assert answer == {"model": model["id"], **local.predict(level=80, **fields).to_dict()}
        assert [variable["name"] for variable in answer["variables"]] == ["level", "heat"]
    header = next(csv.reader(io.StringIO(post(service, model, {"Accept": "text/csv"}, future=PLAN).text)))
    assert header == ["step", "forecast_level", "forecast_heat"]
    assert [(one["name"], one["role"]) for one in model["input"]["variables"]][1:3] == [
        ("heat", "target"),
        ("valve", "input"),
    ]


def test_held_inputs_go_on_at_their_last_values(service, model):
    last = {name: [LISTS[name][-1]] * 5 for name in INPUTS}
    extended = {name: values + values[-1:] * 2 for name, values in PLAN.items()}
    for short, whole in ((None, last), (PLAN, extended)):
        held = post(service, model, horizon=5, level=[80], future=short, hold_inputs=True)
        answer = held.raise_for_status().json()
        assert answer["warnings"].pop()["code"] == "inputs_held"
        assert answer == post(service, model, level=[80], future=whole, hold_inputs=True).json()
        assert answer == post(service, model, level=[80], future=whole).json()


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ({}, "future_required", "the future of 'valve' and 'mode'; send future"),
        ({"future": PLAN, "horizon": 4}, "future_too_short", "'valve' has 3 steps and the forecast needs 4"),
        ({"future": {"valve": [1]}}, "missing_variable", "future has no 'mode'"),
        ({"future": "examples/plant.csv"}, "invalid_input", "it should be an object of lists"),
        ({"future": PLAN | {"valve": "examples/plant.csv"}}, "invalid_value", "it should be a list"),
        ({"future": PLAN, "series": LISTS | {"heat": [1]}}, "unequal_lengths", "'heat' has 1 value"),
        ({"future": PLAN, "horizon": 100_000, "level": list(range(1, 21))}, "forecast_too_large", "5,000,000"),
    ],
)
def test_a_bad_request_names_its_cause(service, model, fields, code, words):
    response = post(service, model, **fields)
    assert (response.status_code, response.json()["code"]) == (422, code)
    assert words in response.json()["detail"]


def test_the_future_of_a_table_survives_the_queue(service):
    query = QUICK | {"column": ["level", "heat"], "wait": 60}
    model = service.http.post("/fit", params=query, content=PLANNED.to_csv()).json()
    answer = service.predict(model["id"])
    assert (model["input"]["future"], answer["horizon"], answer["timestamps"][0]) == (6, 6, "2024-04-24")
    stored = service.http.get(f"/models/{model['id']}/series", params={"start": 110}).json()
    assert stored["series"] == stored["variables"][0]["series"] == LISTS["level"][110:114]
    mode = stored["variables"][3]
    assert (mode["series"], mode["future"]) == (LISTS["mode"][110:114], LISTS["mode"][114:])
    drawn = service.http.get(f"/models/{model['id']}/diagnostics").json()
    assert drawn["windows"] == drawn["variables"][0]["windows"] != drawn["variables"][1]["windows"]


def test_answers_about_one_variable_have_no_variables(service, quick):
    model = service.fit(quick)
    answers = [service.http.get(f"/models/{model['id']}/{part}").json() for part in ("series", "diagnostics")]
    assert not any("variables" in answer for answer in (*answers, service.predict(model["id"]), model["input"]))


@pytest.mark.parametrize("source", [TABLE, {name: TABLE[name] for name in TABLE}], ids=["frame", "lists"])
def test_the_client_takes_what_the_library_takes(service, source):
    options = QUICK | {"column": ["level", "heat"], "inputs": INPUTS, "holidays": "US"}
    future = pd.DataFrame(PLAN, pd.date_range("2024-02-20", periods=3))
    with Client(str(service.http.base_url)) as client:
        remote, local = client.fit(source, **options), rbfcast.fit(source, **options)
        for fields in ({"future": PLAN}, {"series": TABLE[:50], "future": future}):
            ours, theirs = remote.predict(level=80, **fields), local.predict(level=80, **fields)
            assert ours.to_dict() == theirs.to_dict()
            assert ours.plot().to_dict() == theirs.plot().to_dict()


def test_the_command_line_takes_roles_and_a_future(rbfcast_command, tmp_path):
    TABLE.to_csv(tmp_path / "plant.csv")
    pd.DataFrame(PLAN).to_csv(tmp_path / "plan.csv", index=False, sep=";", decimal=",")
    flags = [f"--{name}={value}" for name, value in QUICK.items() if name != "refine"]
    roles = ["--inputs", "valve,mode", "--covariates", "heat", "--holidays", "de-by", "--future", "plan.csv"]
    command = [rbfcast_command, "forecast", "plant.csv", "--no-refine", *flags, *roles]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    local = rbfcast.fit(TABLE, inputs=INPUTS, covariates="heat", holidays="DE-BY", **QUICK)
    assert np.allclose(pd.read_csv(io.StringIO(result.stdout))["forecast"], local.predict(future=PLAN).forecast)
    assert "Forecasts 'level'; watches 'heat'; is given 'valve', 'mode' and 'holidays'." in result.stderr
    held = subprocess.check_output([*command, "--hold-inputs", "--horizon=12"], cwd=tmp_path, text=True)
    assert len(PLAN["valve"]) < len(pd.read_csv(io.StringIO(held))) == 12


def test_a_fit_that_an_earlier_release_queued_with_a_season_and_a_width_finishes():
    options = {"method": "auto", "season": [7], "width": 0.5, "dimension": 2, "delay": 1, "centers": 5, "refine": False}
    assert isinstance(attempt_fit(dump(read(LISTS["level"])), options, lambda progress: None), FitOutcome)
