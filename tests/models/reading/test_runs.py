"""Runs of one system, and times that are plain numbers, as they are read."""

import numpy as np
import pandas as pd
import pytest

from rbfcast.core.embedding import Embedding
from rbfcast.core.errors import InputError
from rbfcast.core.forecast_batch import ForecastBatch
from rbfcast.core.options import Limits, parse_options
from rbfcast.core.schema import Schema
from rbfcast.core.series import Series
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast.reading.run_lists import series_or_runs
from rbfcast.selection.splits import Splits

A, B = [3.0, 1, 4, 1.5, 5], [9.0, 2, 6, 5.5]


def read(series=None, timestamps=None, runs=None, **options):
    series, options = series_or_runs(series, timestamps, runs, options)
    return read_series_or_panel(series, timestamps, parse_options(options)[1], Limits())


def joined(*lengths):
    values = np.arange(float(sum(lengths)))[:, None]
    return Series(values, np.ones(values.shape, bool), joins=tuple(np.cumsum(lengths)[:-1].tolist()))


def table(times_a, times_b):
    rows = [*zip("a" * 5, times_a, A, strict=True), *zip("b" * 4, times_b, B, strict=True)]
    return "".join(f"{run},{time},{value}\n" for run, time, value in [("trial", "t", "x"), *rows]).encode()


@pytest.mark.parametrize(
    "given",
    [
        {"runs": [A, B]},
        {"runs": [np.array(A), pd.Series(B, name="x")]},
        {"runs": [pd.Series(run, 0.5 * np.arange(len(run))) for run in (A, B)]},
        {"runs": [pd.DataFrame({"t": range(len(run)), "x": run}) for run in (A, B)]},
        {"series": {"run": [7] * 5 + [3] * 4, "x": A + B}, "run_column": "run"},
        {"series": {"r": list("ababababa"), "x": [3, 9, 1, 2, 4, 6, 1.5, 5.5, 5]}, "run_column": "r"},
        {"series": table([0, 0.1, 0.2, 0.3, 0.4], [0, 0.1, 0.2, 0.3]), "run_column": "trial"},
        {"series": table([0, 0.1, 0.2, 0.3, 0.4], [0.137, 0.237, 0.337, 0.437]), "run_column": 1},
        {"series": table(*(pd.date_range("2024-01-01", periods=n) for n in (5, 4))), "run_column": "trial"},
    ],
)
def test_runs_are_read_alike_in_every_form(given):
    series = read(**given)
    assert (series.values[:, 0].tolist(), series.joins, series.summary()["runs"]) == (A + B, (5,), 2)


def test_a_gap_is_filled_from_its_own_run():
    series = read(runs=[[1, 2, None, 4, None], [None, 50, 60]])
    assert (series.values[:, 0].tolist(), series.joins) == ([1, 2, 3, 4, 50, 60], (4,))


def test_each_column_of_an_array_is_a_variable():
    assert read(runs=[np.column_stack([run, run[::-1]]) for run in (A, B)]).schema.targets == 2


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"series": table(range(5), range(0, 8, 2)), "run_column": "trial"}, "step_mismatch"),
        ({"series": table(range(5), range(4)), "run_column": "run"}, "unknown_column"),
        ({"series": A, "run_column": "run"}, "invalid_option"),
        ({"series": A, "runs": [A, B]}, "conflicting_options"),
        ({"runs": [A, B], "season": 4}, "conflicting_options"),
        ({"runs": [A, B], "id_column": "y"}, "conflicting_options"),
        ({"runs": [{"x": A}, {"z": B}]}, "missing_variable"),
        ({"runs": [A, []]}, "empty_series"),
        ({"runs": A}, "invalid_value"),
        ({"runs": [A] * 2001}, "too_many_runs"),
        ({"series": {"run": list(range(2001)), "y": [1] * 2001}, "run_column": "run"}, "too_many_runs"),
        ({"series": A, "frequency": 1}, "invalid_option"),
        ({"series": A, "timestamps": pd.date_range("2024", periods=5), "frequency": 1}, "invalid_option"),
        ({"series": A, "timestamps": range(5), "frequency": 0}, "invalid_option"),
        ({"series": A, "timestamps": range(5), "frequency": "nan"}, "invalid_option"),
        ({"series": A, "timestamps": range(5), "frequency": 1e-9}, "series_too_long"),
        ({"series": A, "timestamps": range(5), "frequency": 0.1}, "irregular_times"),
        ({"series": A, "timestamps": range(5), "frequency": 100}, "series_too_short"),
    ],
)
def test_bad_input_is_refused(given, code):
    with pytest.raises(InputError) as refusal:
        read(**given)
    assert refusal.value.code == code


def test_no_state_crosses_a_join_even_where_few_are_whole():
    series, taps = joined(6, 6), Embedding(2).taps(Schema())
    assert taps.training_times(series, 100).tolist() == [2, 3, 4, 5, 8, 9, 10, 11]
    series.observed[1::2] = False
    assert taps.training_times(series, 100).tolist() == [2, 4, 8, 10]


def test_a_window_keeps_to_its_run():
    series = joined(6, 4, 5)
    batch = ForecastBatch.at(series, np.array([8]), 4, 3)
    assert (batch.past.ravel().tolist(), batch.absent.tolist()) == ([6, 6, 6, 7], [2])
    np.testing.assert_array_equal(series.truth(np.array([8]), 3).ravel(), [8, 9, np.nan])
    assert (series.head(10).joins, series.tail(9).joins, series.tail(10).joins) == ((6,), (10,), (6, 10))


def test_whole_runs_are_held_out_unless_they_are_very_unequal():
    splits = Splits.of(joined(*[100] * 8), 20, 5)
    assert (splits.cut, (splits.origins % 100).min()) == (600, 25)
    assert 700 < Splits.of(joined(30, 1000), 20, 5).cut < 1000


@pytest.mark.parametrize("start", [0, 1600, 1.7e9])
def test_irregular_seconds_are_moved_to_the_multiples_of_a_step(start):
    elapsed = np.random.default_rng(0).uniform(0.02, 0.09, 600).cumsum()
    series = read(pd.DataFrame({"time": start + elapsed, "y": np.sin(elapsed)}), frequency="0.1")
    times = series.numbering.first - start + 0.1 * np.arange(len(series))
    assert (times[0], series.calendar) == (pytest.approx(0.1, abs=1e-6), None)
    np.testing.assert_allclose(series.values[:, 0], np.sin(times), atol=0.003)


def test_even_times_at_their_own_step_stay_as_they_are():
    assert read(A, [0.1, 0.2, 0.3, 0.4, 0.5], frequency=0.1).values[:, 0].tolist() == A


def test_sums_are_of_whole_steps():
    assert read(range(1, 9), range(1, 9), frequency=2, aggregate="sum").values[:, 0].tolist() == [5, 9, 13]


def test_the_inputs_future_is_resampled_too():
    columns = {"t": range(12), "y": [*A, *B[:2], *[None] * 5], "u": [0] * 7 + [1, 3, 5, 7, 9]}
    series = read(pd.DataFrame(columns), inputs="u", frequency=2)
    assert (len(series), series.future[:2, 0].tolist()) == (4, [2, 6])
