"""The answers of Prometheus as a source."""

import json

import numpy as np
import pytest

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.reading.long_form import read_long_history, read_series_or_panel
from rbfcast.reading.observations import read_observations
from samples import prometheus_answer

VALUES = [1, 4, 2, 9, 1, 7, 3, 1, 8, 2] * 4
A, B = {"__name__": "up", "job": "node", "pod": "a/1"}, {"__name__": "up", "job": "node"}


def read(source, **options):
    return read_series_or_panel(source, None, ReadOptions(**options), Limits())


def instant(*series):
    result = [{"metric": labels, "value": [1_704_070_000.25, value]} for labels, value in series]
    return {"status": "success", "data": {"resultType": "vector", "result": result}}


@pytest.mark.parametrize(
    "saved",
    [
        lambda answer: answer,
        lambda answer: answer["data"],
        lambda answer: json.dumps(answer).encode(),
        lambda answer: json.dumps(answer, indent=2, sort_keys=True).encode("utf-16"),
    ],
)
def test_several_series_are_a_panel_whose_labels_are_its_ids(saved):
    sparse = [None if step % 4 == 1 else value for step, value in enumerate(VALUES)]  # which would pass for sales
    odd = [5, "NaN", "+Inf", "-Inf", *VALUES[4:]]
    table = read(saved(prometheus_answer([(A, odd), (B, sparse), ({"job": "idle"}, ["NaN"] * 40)])))
    assert (table.ids, table.schema.key_names) == (("up/node/a\\/1", "up/node/(none)"), ("__name__", "job", "pod"))
    assert np.flatnonzero(~table.series(0).observed).tolist() == [1, 2, 3]
    assert np.flatnonzero(~table.series(1).observed).tolist() == list(range(1, 40, 4))
    assert table.series(0).values[4:, 0].tolist() == VALUES[4:]
    assert (table.summary()["start"], table.summary()["frequency"]) == ("2024-01-01T00:00:00+00:00", "min")
    assert {repair.code for repair in table.repairs} == {"infinite_values", "empty_series_dropped"}


def test_ids_are_the_labels_that_are_named_or_few_enough_to_fit():
    constant = {f"label{number}": "same" for number in range(10)}
    series = [(constant | {"uid": "u" * 300 + pod, "pod": pod, "value": "x"}, VALUES) for pod in ("1.10", "1.1")]
    assert read(prometheus_answer(series)).ids == ("1.10", "1.1")
    assert read(prometheus_answer(series), id_column="label_value,pod").ids == ("x/1.10", "x/1.1")


def test_a_panel_takes_one_series_or_an_instant_query_and_a_single_model_only_one():
    schema = read(prometheus_answer([(A, VALUES), (B, VALUES)])).schema
    table = read_long_history(schema, schema.sources, instant((B | {"new": "label"}, "3.5")), "series", Limits())
    assert (table.ids, table.values.tolist()) == (("up/node/(none)",), [[3.5]])

    single = read(prometheus_answer([(A, VALUES)]))
    pairs = json.dumps(prometheus_answer([(A, VALUES)])["data"]["result"][0]["values"]).encode()
    assert single.summary() == read(pairs).summary()
    assert read_observations(single.schema, instant((A, "3.5")), None, Limits()).values.tolist() == [[3.5]]
    with pytest.raises(InputError, match="model has one"):
        read_observations(single.schema, instant((A, "3.5"), (B, "1")), None, Limits())


@pytest.mark.parametrize(
    ("answer", "options", "words"),
    [
        ({"status": "error", "errorType": "bad_data", "error": "parse error"}, {}, "parse error"),
        (prometheus_answer([]), {}, "no series"),
        (prometheus_answer([(A, VALUES), (B, VALUES)]), {"id_column": "job"}, "do not tell"),
        (prometheus_answer([(A, VALUES), (B, VALUES)]), {"id_column": "host"}, "no label 'host'"),
        (prometheus_answer([(A, VALUES), (B, ["high"])]), {}, "not a number"),
        ({"resultType": "matrix", "result": [{"metric": A, "histograms": []}]}, {}, "histogram"),
        ({"resultType": "matrix", "result": [{"metric": A, "values": [[1]]}]}, {}, "not a pair"),
        ({"resultType": "matrix", "result": [{"metric": A, "values": []}]}, {}, "no series"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(answer, options, words):
    with pytest.raises(InputError, match=words):
        read(answer, **options)
