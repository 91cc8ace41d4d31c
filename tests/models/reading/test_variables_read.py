"""Reading several variables: their roles, text inputs, holidays, and the rows that hold the future."""

import numpy as np
import pandas as pd
import pytest

from rbfcast import InputError
from rbfcast.core.options import Limits, parse_options
from rbfcast.forecasting.persistence.files import dump, load_series
from rbfcast.reading.reader import read
from rbfcast.reading.values.categories import decode_columns
from samples import plant

TABLE = plant(60).round(3)
LISTS = TABLE.to_dict("list")
NUMBERS = TABLE[["level", "heat", "valve"]]


def series(source, timestamps=None, limits=None, **options):
    fit_options, read_options = parse_options(options)
    return read(source, timestamps, read_options, limits or Limits(), fit_options.horizon)


def roles(found):
    return " ".join(f"{source.name}:{source.role[0]}" for source in found.schema.sources)


def codes(found):
    return {repair.code for repair in found.repairs}


def ending(rows, table=TABLE[["level", "valve", "mode"]]):
    return table.assign(level=table["level"][:-rows])


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (LISTS, {}, "level:t heat:t valve:t"),
        (LISTS, {"inputs": ["valve", "mode"], "covariates": "level"}, "heat:t level:c valve:i mode:i"),
        (LISTS, {"column": ["heat", "LEVEL"]}, "heat:t level:t"),
        ({"t": range(60), "x": LISTS["level"]}, {}, "t:t x:t"),
        ({"t": range(60), "x": LISTS["level"], "n": range(60)}, {"time_column": "t"}, "x:t n:t"),
        ({"a,b": LISTS["level"], "a": LISTS["heat"]}, {"inputs": "a,b"}, "a:t a,b:i"),
        (NUMBERS.to_numpy(), {"inputs": 1}, "2:t 3:t 1:i"),
        (TABLE, {"inputs": "heat, valve"}, "level:t heat:i valve:i"),
        (TABLE, {"column": NUMBERS.columns}, "level:t heat:t valve:t"),
        (TABLE.rename(columns={"heat": "y"}), {"inputs": "valve"}, "y:t valve:i"),
        (NUMBERS.to_csv(header=False).encode(), {"column": [2, 3], "inputs": 4}, "2:t 3:t 4:i"),
    ],
)
def test_roles(source, options, expected):
    assert roles(series(source, **options)) == expected


def test_every_form_gives_the_same_series():
    options = {"column": ["level", "heat"], "inputs": ["valve", "mode"]}
    saved = TABLE[::-1].to_csv(sep=";", decimal=",", date_format="%d.%m.%Y").encode()
    dated = LISTS | {"day": TABLE.index.astype(str).tolist()}
    forms = [series(TABLE, **options), series(saved, **options), series(dated, **options)]
    forms.append(series(LISTS, TABLE.index, **options))
    assert len({(one.summary()["fingerprint"], one.summary()["end"]) for one in forms}) == 1
    assert decode_columns(forms[0].schema.sources, forms[0].values) == LISTS
    assert series(NUMBERS.to_numpy(), TABLE.index).timestamps() == forms[0].timestamps()


def test_gaps_are_each_variables_own():
    found = series({"x": [None, 1, None, 3, 4], "u": [9, None, 5, -9999, 7]}, inputs="u", missing=-9999)
    assert found.values.tolist() == [[1, 5], [2, 5], [3, 6], [4, 7]]
    assert [one["observed"] for one in found.summary()["variables"]] == [3, 2]
    assert "'u': Read -9999 as missing (1 value)." in [repair.message for repair in found.repairs]


@pytest.mark.parametrize(
    ("cells", "categories", "first"),
    [
        (["none", "TV", "tv ", "None", "none"], ("none", "TV"), [0, 1, 1, 0, 0]),
        ([None, None, "Fair", "", None], ("", "Fair"), [0, 0, 1, 0, 0]),
        (["a", None, "b", "a", "a"], ("a", "b"), [0, 0.5, 1, 0, 0]),
        ([True, False, True, True, True], (), [1, 0, 1, 1, 1]),
        (["yes", "No", "no", "no", "no"], (), [1, 0, 0, 0, 0]),
        (["Été", "e\u0301te\u0301", "\uff42", "B.", "été"], ("Été", "\uff42"), [0, 0, 1, 1, 0]),
        (["a"] * 5, ("a",), [1] * 5),
    ],
)
def test_a_text_input_becomes_columns_of_0_and_1(cells, categories, first):
    found = load_series(dump(series({"x": [1, 3, 2, 5, 4], "u": cells}, inputs="u")))
    assert (found.schema.inputs[0].categories, found.values[:, 1].tolist()) == (categories, first)
    assert found.schema.variables[1].source == ("u" if categories else None)


@pytest.mark.parametrize(
    ("source", "options", "expected", "planned"),
    [
        (ending(5), {}, "level:t valve:i mode:i", 5),
        (ending(5)[::-1].to_csv().encode(), {}, "level:t valve:i mode:i", 5),
        (ending(5).to_csv(index=False).encode(), {}, "level:t valve:i mode:i", 5),
        (ending(5).to_dict("list"), {}, "level:t valve:i mode:i", 5),
        (ending(2), {"horizon": 2}, "level:t valve:i mode:i", 2),
        (ending(2), {"inputs": "valve"}, "level:t valve:i", 2),
        (ending(2), {"column": "level"}, "level:t", 0),
        (ending(5), {"column": "level", "horizon": 4}, "level:t valve:i mode:i", 5),
        (ending(5), {"column": "level", "horizon": 6}, "level:t", 0),
        (ending(5), {"column": "level", "inputs": "[]"}, "level:t", 0),
        (ending(5), {"covariates": "valve"}, "level:t valve:c", 0),
        (ending(5).assign(level=lambda t: t["level"].mask(t.index.day < 7)), {"column": "level"}, "level:t", 0),
        (ending(5)[["level"]].assign(flag=["ok"] * 55 + ["missing"] * 5, site="a"), {}, "level:t", 0),
    ],
)
def test_rows_with_inputs_and_no_target_are_the_future(source, options, expected, planned):
    found = load_series(dump(series(source, **options)))
    assert (roles(found), found.planned) == (expected, planned)
    assert ("inputs_found" in codes(found)) == bool(planned and "inputs" not in options)
    if planned:
        assert (len(found), found.trailing) == (60 - planned, 0)
        assert found.future[:, 0].tolist() == LISTS["valve"][-planned:]


@pytest.mark.parametrize(("frequency", "whole"), [("D", 9), ("W", 2)])
def test_resampling_sums_the_targets_and_averages_the_inputs(frequency, whole):
    hours = 24 * (9 if frequency == "D" else 14) + 7
    times = pd.date_range("2024-01-01", periods=24 * 28, freq="h")
    frame = pd.DataFrame({"sold": 1.0, "price": np.sin(np.arange(len(times)))}, times)
    frame.iloc[hours:, 0] = np.nan
    found, means = series(frame, inputs="price", frequency=frequency, aggregate="sum"), frame.resample(frequency).mean()
    assert found.values[:, 0].tolist() == [(hours - 7) / whole] * whole
    assert np.allclose(np.append(found.values[:, 1], found.future), means["price"])


def test_steps_of_two_business_days_stay_off_the_weekend():
    days = pd.bdate_range("2024-01-01", periods=80)
    found = series(pd.Series(np.arange(80.0), days), frequency="2B")
    assert (found.calendar.frequency, found.values[:2, 0].tolist(), found.observed.all()) == ("2B", [0.5, 2.5], True)
    expected = pd.date_range("2024-01-01", periods=45, freq="2B").astype(str).tolist()
    assert found.timestamps() + found.calendar.timestamps(np.arange(1, 6)) == expected


@pytest.mark.parametrize(
    ("times", "code", "expected"),
    [
        (pd.date_range("2024-12-23", periods=5), "DE", [0, 0, 1, 1, 0]),
        (pd.date_range("2024-01-05", periods=3), "de-by", [0, 1, 0]),
        (pd.date_range("2024-07-03 22:00", periods=4, freq="h", tz="America/New_York"), "US", [0, 0, 1, 1]),
        (pd.date_range("2024-12-16", periods=4, freq="7D"), "DE", [0, 2, 1, 0]),
        (pd.date_range("2024-12-22", periods=4, freq="W-SUN"), "DE", [0, 2, 1, 0]),
        (pd.date_range("2024-03-29", periods=5), "GB", [1, 0, 0, 1, 0]),
        (pd.date_range("2024-03-29", periods=5), "GB-SCT", [1, 0, 0, 0, 0]),
        (pd.date_range("2024-10-01", periods=4, freq="MS"), "DE", [1, 0, 2, 1]),
        (pd.date_range("2024-03-31", periods=4, freq="QE"), "DE", [2, 4, 0, 3]),
    ],
)
def test_holidays_follow_from_the_dates(times, code, expected):
    found = series(np.arange(len(times)) ** 2, times, holidays=code)
    assert (found.values[:, 1].tolist(), found.schema.variables[1].source) == (expected, "holidays")


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (LISTS, {"inputs": "valv"}, "inputs is 'valv'; .* did you mean 'valve'"),
        (LISTS | {"heat": [1, 2]}, {}, "'heat' has 2 values and 'level' has 60"),
        (LISTS | {"heat": 3}, {}, "'heat' is 3; it should be a list"),
        (LISTS | {"heat": [[1]] * 60}, {}, "'heat' holds lists"),
        (LISTS | {"heat": [None] * 60}, {}, "'heat' has no values"),
        (LISTS | {"heat": [np.inf] * 60}, {}, "value 1 of 'heat' is inf"),
        (LISTS | {"heat": [1] * 59 + ["oops"]}, {}, "value 60 of column 2 .*'oops'"),
        ({}, {}, "no variables"),
        (LISTS, {"column": "level", "inputs": "level"}, "in both column and inputs"),
        (LISTS, {"covariates": "mode"}, "'mode'.* not a number"),
        (LISTS, {"sheet": "a"}, "sheet applies to files"),
        (LISTS["level"], {"inputs": "valve"}, "inputs applies to tables"),
        (TABLE, {"inputs": "valve"}, "could each be the values"),
        ({f"v{n}": LISTS["level"] for n in range(51)}, {}, "51 variables; the limit is 50"),
        (LISTS, {"inputs": ["valve"] * 51}, "at most 50"),
        (LISTS | {"x" * 201: LISTS["level"]}, {}, "201 characters; the limit is 200"),
        (LISTS | {"mode": [f"m{n}" for n in range(60)]}, {"inputs": "mode"}, "60 different texts; .* up to 30"),
        (LISTS | {k: [f"m{n % 30}" for n in range(60)] for k in "abcd"}, {"inputs": "a,b,c,d"}, "the limit is 100"),
        (ending(1).assign(mode=["a"] * 59 + ["new"]), {"inputs": "valve,mode"}, "row 60 of 'mode' is 'new'"),
        (ending(5).assign(valve=[None] * 55 + [1.0] * 5), {"inputs": "valve"}, "'valve' has no values from the first"),
        (LISTS, {"holidays": "US"}, "send timestamps"),
        (TABLE["level"], {"holidays": "Narnia"}, "ISO 3166"),
        (TABLE["level"], {"holidays": "DE-XX"}, "its regions are .*'BY'"),
        (NUMBERS.rename(columns={"heat": "holidays"}), {"inputs": "valve,holidays", "holidays": "US"}, "rename"),
    ],
)
def test_bad_variables_are_refused_by_name(source, options, words):
    with pytest.raises(InputError, match=words):
        series(source, **options)


def test_categories_count_toward_the_limit_on_cells():
    with pytest.raises(InputError, match="over 10,000 cells"):
        series({"x": range(900), "u": [f"m{n % 30}" for n in range(900)]}, limits=Limits(points=1000), inputs="u")
