"""The faster way for long, clean files gives what the general reader does, and leaves every other file to that."""

import sys

import numpy as np
import pandas as pd
import pytest

from rbfcast.core.errors import InputError
from rbfcast.core.options import Limits, ReadOptions
from rbfcast.core.series import Series
from rbfcast.reading.files import clean_files, formats
from rbfcast.reading.long_form import read_series_or_panel
from rbfcast.reading.times import grid

ROWS = 1500
TIMES = pd.date_range("2020", periods=ROWS, freq="h").astype(str)
VALUES = np.random.default_rng(0).normal(50, 9, ROWS).round(4)
PLAIN = ["ds,y", *(f"{time},{value}" for time, value in zip(TIMES, VALUES, strict=True))]
WHOLE = ["ds,y", *(f"{time},{100 + row % 700}" for row, time in enumerate(TIMES))]
LONG = ["unique_id,ds,y", *(f"00{row // 500},{TIMES[row % 500]},{value}" for row, value in enumerate(VALUES))]
UNSEEN = 703  # a line that no excerpt has


def with_line(lines, line):
    return "\n".join([*lines[:UNSEEN], line, *lines[UNSEEN + 1 :]])


def with_value(lines, value):
    return with_line(lines, f"{TIMES[UNSEEN - 1]},{value}")


CLEAN = {
    "plain": "\n".join(PLAIN),
    "windows": "\ufeff" + "\r\n".join(['"Zeit";"°C"', *PLAIN[1:], ""]).replace(",", ";"),
    "no header": "\n".join(PLAIN[1:]),
    "newest first": "\n".join([PLAIN[0], *PLAIN[:0:-1]]),
    "days": pd.DataFrame({"day": pd.date_range("2000", periods=ROWS), "y": VALUES}).to_csv(sep="\t"),
    "whole numbers": "\n".join(WHOLE),
    "three decimals": "\n".join(f"{time},{value:.3f}" for time, value in zip(TIMES, VALUES, strict=True)),
    "long table": "\n".join(LONG),
    "gap": with_value(PLAIN, "NA"),
    "sentinel": with_value(PLAIN, -9999),
    "bare hour": with_line(PLAIN, f"{TIMES[UNSEEN - 1][:13]},5.5"),
    "hexadecimal": with_value(WHOLE, "0x1F"),
}
MESSY = {
    "title": "\n".join(["Export", *PLAIN]),
    "total": "\n".join([*PLAIN, "Total,75000.5"]),
    "second header": with_line(PLAIN, PLAIN[0]),
    "empty line": with_line(PLAIN, ""),
    "comment": with_line(["note,ds,y", *(f"ok,{line}" for line in PLAIN[1:])], f"# no,{PLAIN[UNSEEN]}"),
    "rare event": with_line(["note,ds,y", *(f",{line}" for line in PLAIN[1:])], f"fair,{PLAIN[UNSEEN]}"),
    "no time": with_line(PLAIN, ",5.5"),
    "year 0": with_line(PLAIN, "0000-01-01 00:00:00,5.5"),
    "offset": with_line(PLAIN, f"{TIMES[UNSEEN - 1]}+01:00,5.5"),
    "thousands": with_value(WHOLE, "1.234"),
    **{value: with_value(PLAIN, value) for value in ("inf", "1e999", '"5.5"', "5,5", "$5", "?", "n")},
}


@pytest.fixture(autouse=True)
def short_files_too(monkeypatch):
    monkeypatch.setattr(clean_files, "_LEAST_BYTES", 0)


def outcome(data, limits):
    try:
        read = read_series_or_panel(data, None, ReadOptions(), limits)
    except InputError as error:
        return str(error)
    series = [read] if isinstance(read, Series) else map(read.series, range(len(read.ids)))
    parts = [(one.values.tobytes(), one.observed.tobytes(), one.calendar, one.repairs) for one in series]
    return parts, read.summary(), read.schema.reading


@pytest.mark.parametrize("name", [*CLEAN, *MESSY])
def test_a_file_is_read_as_by_the_general_reader(name, monkeypatch):
    data = (CLEAN | MESSY)[name].encode()
    assert PLAIN[UNSEEN] not in clean_files._excerpt(CLEAN["plain"].encode())
    assert (clean_files.clean_table(data.removeprefix("\ufeff".encode()), ReadOptions(), Limits()) is None) == (
        name in MESSY
    )
    fast = outcome(data, Limits())
    monkeypatch.setattr(formats, "clean_table", lambda *_: None)
    monkeypatch.setattr(grid, "_is_on_even_steps", lambda *_: False)
    assert fast == outcome(data, Limits())


def test_a_clean_file_keeps_to_the_limits():
    assert "the limit is 1,000 values" in outcome(CLEAN["plain"].encode(), Limits(points=1000))


def test_arrow_holds_none_of_pythons_bytes_while_it_reads(monkeypatch):
    """Its thread could be the last to let go of them, which aborts a process that is exiting."""
    data = CLEAN["plain"].encode()
    holders = []
    open_csv = clean_files.pa_csv.open_csv

    def counting(*arguments):
        holders.append(sys.getrefcount(data))
        return open_csv(*arguments)

    monkeypatch.setattr(clean_files.pa_csv, "open_csv", counting)
    assert clean_files.clean_table(data, ReadOptions(), Limits()) is not None
    monkeypatch.setattr(clean_files, "_arrow_copy", clean_files.pa.py_buffer)
    clean_files.clean_table(data, ReadOptions(), Limits())
    assert holders[0] == holders[1] - 1


def test_ids_may_all_begin_as_a_comment_does():
    data = "\n".join([LONG[0], *(f"#{line}" for line in LONG[1:])]).encode()
    assert list(read_series_or_panel(data, None, ReadOptions(), Limits()).ids) == ["#000", "#001", "#002"]
