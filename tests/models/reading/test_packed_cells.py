"""What is done to all cells at once gives what doing it to each would."""

import random

import numpy as np
import pytest

from rbfcast import InputError
from rbfcast.reading.files.packed_rows import PackedRows
from rbfcast.reading.files.splitting import lines_of, split, split_line
from rbfcast.reading.times.dates import parse_dates
from rbfcast.reading.values.cells import TypedNumber
from rbfcast.reading.values.numbers import parse_numbers
from rbfcast.reading.values.packed_cells import Cells


@pytest.mark.parametrize("separator", ",;\t ")
def test_lines_are_split_together_as_each_is_alone(separator):
    chance = random.Random(0)
    pieces = [separator] * 4 + ['"', '""', '"a"', f'"b{separator}c"', " ", "12", "é", "\x1c"]
    lines = ["".join(chance.choices(pieces, k=chance.randrange(7))) for _ in range(2000)]
    lines = [line for line in lines if line.count('"') % 2 == 0]
    assert list(split(lines_of("\r\n".join(lines).encode()), separator)) == [
        split_line(line, separator)[0] for line in lines
    ]


def test_a_quoted_cell_that_spans_lines_leaves_the_other_rows_in_their_places():
    rows = split(lines_of(b'1,"a\nb,c",2\n"3",4\n"open,5\n6'), ",")
    assert list(rows) == [("1", "ab,c", "2"), (), ("3", "4"), ("open,5",), ("6",)]
    assert list(rows.column(1)) == ["ab,c", "", "4", "", ""]


@pytest.mark.parametrize("repeats", [1, 20])
def test_numbers_in_every_spelling_are_read_in_short_and_long_columns(repeats):
    spellings = {
        "1,5": 1.5,
        " -2,25 ": -2.25,
        "1.234,5": 1234.5,
        "(€0,10)": -0.1,
        "€12.345.678.901.234.567,5": 12345678901234567.5,
        "1,5D2": 150,
        "٣": 3,
        "NA": np.nan,
        "5-": np.nan,
        "6-": -6,
        TypedNumber(1.125): 1.125,
    }
    values = parse_numbers([*spellings] * repeats, ",", ["5-"], str)
    np.testing.assert_array_equal(values, [*spellings.values()] * repeats)


def test_the_first_bad_cell_is_named_whatever_the_order_in_the_buffer():
    cells = Cells.of(["x", *["1"] * 40, "y\ud800"]).take(np.arange(42)[::-1])
    with pytest.raises(InputError, match=r"^0 holds 'y"):
        parse_numbers(cells, ".", (), str)


def test_dates_of_several_shapes_keep_their_rows():
    times = np.datetime64("2021-03-09T00:00") + np.arange(60) * np.timedelta64(1, "h")
    forms = ["%Y-%m-%dT%H:%M", " %Y-%m-%d  %I:%M %p", "%Y-%m-%d_%H-%M-%S", "%Y年%m月%d日 %H:%M"]
    cells = [time.strftime(forms[row % 4]) for row, time in enumerate(times.tolist())]
    np.testing.assert_array_equal(parse_dates(cells, None, str).wall.astype("datetime64[us]"), times)


def test_a_long_text_in_every_row_is_never_copied_for_each():
    text = "note " * 1000
    rows = PackedRows.of([(str(row), text) for row in range(100)] + [("100",)])
    assert len(rows.cells.data) < 2 * len(text)
    assert rows[50][1] is text
    codes, different = rows.column(1).factorize()
    assert (codes.tolist(), list(different)) == ([0] * 100 + [1], [text, ""])
