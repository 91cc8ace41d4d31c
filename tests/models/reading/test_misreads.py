"""Files that have a likely wrong reading: each is read rightly, or refused with its cause."""

import numpy as np
import pandas as pd
import pytest

from rbfcast import InputError
from rbfcast.core.options import parse_options
from rbfcast.reading.reader import read as read_any

VALUES = np.random.default_rng(0).integers(100, 900, 36).tolist()
DAYS = pd.date_range("2024-01-01", periods=36)
NOISE = np.random.default_rng(1).normal(size=240)
WAVE = 15 + 10 * np.sin(np.arange(240) / 4) + NOISE


def read(head, rows, **options):
    return read_any("\n".join([head, *map(str, rows)]).encode(), options=parse_options(options)[1])


def daily(cells):
    return [f"{day:%F},{cell}" for day, cell in zip(DAYS, cells, strict=True)]


def values(series):
    return series.values[:, 0].tolist()


def said(series, code):
    return " ".join(repair.message for repair in series.repairs if repair.code == code)


def replaced(series, where, value):
    series = np.array(series, float)
    series[where] = value
    return series


@pytest.mark.parametrize(
    ("head", "rows"),
    [
        ("date,v", daily(f"1,{value}" for value in VALUES)),
        ("date,v", daily(f"36,{value % 10}" for value in VALUES)),
        ("when,v", daily(f"{value + 300:,}" for value in VALUES)),
        ("date,v,note", daily(f"$1,{value}.50,ok" for value in VALUES)),
        ("year,v", [f"{1980 + n},1,{value}" for n, value in enumerate(VALUES)]),
        ("t,v", [f"{n},36,{value % 10}" for n, value in enumerate(VALUES, 1)]),
        ("v,date", [f"1,{value},{day:%F}" for day, value in zip(DAYS, VALUES, strict=True)]),
    ],
)
def test_a_number_split_at_its_comma_is_refused(head, rows):
    with pytest.raises(InputError, match="is one number, put such numbers in quotes"):
        read(head, rows)


@pytest.mark.parametrize("separator", "; \t")
def test_a_date_header_is_not_shifted_off_the_dates(separator):
    with pytest.raises(InputError, match="has 3 cells and the header names 2"):
        read(f"date{separator}v", [row.replace(",", separator) for row in daily(f"{value},1" for value in VALUES)])


@pytest.mark.parametrize(
    ("head", "form"),
    [("date,v", "{n},{day:%F},{v}"), ("year,v", "{n},20{n:02},{v}"), ("u,v", "{n},7,{v}"), ("u,v", "{day:%F},0.5,{v}")],
)
def test_row_names_have_no_header(head, form):
    rows = [form.format(n=n + 1, day=DAYS[n], v=value) for n, value in enumerate(VALUES)]
    assert values(read(head, rows, column="v")) == VALUES


@pytest.mark.parametrize(
    "series",
    [
        [7.99] * 25 + [9.99] * 15,
        [3.49] * 25 + [9.99] * 15,
        [799, 789, 779] * 8 + [999] * 15,
        [24.99, 26.99, 25.49, 27.99, 9.99, 25.99, 24.49],
        [0, 0, 9.99, 0, 0, 0, 9.99, 0],
        replaced([100] * 40, [5, 39], 99.9),
        replaced(1015 + NOISE, 70, 999.9),
        replaced(WAVE, [100, 101, 102], -200),
    ],
)
def test_a_plausible_value_is_no_sentinel(series):
    found = read_any(series)
    assert (values(found), found.observed.all()) == (list(series), True)


@pytest.mark.parametrize(
    ("series", "code"),
    [
        *[(WAVE, code) for code in (-99.99, -9999, 999.9, 99.9, -32768, 1e20, -99, -1000)],
        *[(level + WAVE * scale, code) for code in (-200, -300) for level, scale in ((0, 1), (-10, 1), (600, 50))],
        (5000 + WAVE, 9999),
        ([7.99] * 240, 999.9),
        ([0] * 240, -99.99),
    ],
)
def test_an_implausible_code_is_a_gap(series, code):
    where = [20, 21, 22, 90, 150, 151]
    assert np.flatnonzero(~read_any(replaced(series, where, code)).observed).tolist() == where


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(
    ("start", "label"),
    [(4, "{0}"), (7, "{1}"), (10, "FY{1}"), (10, "{0}/{2}"), (12, "{1}")],
)
@pytest.mark.parametrize("layout", ["long", "numbered", "wide"])
def test_fiscal_years(layout, start, label, way):
    months = pd.date_range(f"2020-{start}-01", periods=36, freq="MS")
    years = [label.format(2020 + n, 2021 + n, 21 + n) for n in range(3)]
    if layout == "wide":
        head = ",".join(["Year", *months[:12].strftime("%b")])
        rows = [",".join([year, *map(str, VALUES[12 * n : 12 * n + 12])]) for n, year in enumerate(years)]
    else:
        head, names = "Year,Month,Sales", months.strftime("%b" if layout == "long" else "%m")
        rows = [f"{years[n // 12]},{names[n]},{value}" for n, value in enumerate(VALUES)]
    series = read(head, rows[::way])
    assert (values(series), series.timestamps()[0]) == (VALUES, f"{months[0]:%F}")
    assert "a year off" in said(series, "fiscal_year")


def test_fiscal_years_in_other_layouts():
    names = pd.date_range("2020-04", periods=12, freq="MS").strftime("%b")
    across = [",".join([name, *map(str, VALUES[n::12])]) for n, name in enumerate(names)]
    assert values(read("Month,2020,2021,2022", across)) == VALUES
    quarters = [f"{2010 + n // 4},Q{(n + 2) % 4 + 1},{value}" for n, value in enumerate(VALUES)]
    assert values(read("year,quarter,v", quarters)) == VALUES
    weeks = [f"2018,{(n + 39) % 52 + 1},{value}" for n, value in enumerate(VALUES)]
    assert values(read("year,week,v", weeks)) == VALUES


def test_months_in_the_order_of_the_alphabet_are_no_fiscal_year():
    months = pd.date_range("2020", periods=36, freq="MS")
    series = read("year,month,v", sorted(f"{month:%Y,%b},{value}" for month, value in zip(months, VALUES, strict=True)))
    assert (values(series), said(series, "fiscal_year")) == (VALUES, "")


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("first", ["2018-01-01", "2018-10-01", "2020-06-05"])
@pytest.mark.parametrize(("head", "form"), [("year,week", "%Y,%V"), ("week", "%Y-W%V"), ("week", "%Y%V")])
def test_iso_weeks_beside_the_calendar_year(head, form, first, way):
    weeks = pd.date_range(first, periods=108, freq="7D").strftime(form)
    series = read(f"{head},v", [f"{week},{value}" for week, value in zip(weeks, VALUES * 3, strict=True)][::way])
    assert (values(series), series.observed.all()) == (VALUES * 3, True)


@pytest.mark.parametrize("form", ["Q{q} FY{y}", "FY{y}Q{q}", "{q}QFY{y}", "FY 20{y} Q{q}", "Q{q} 20{y}-{next}"])
def test_fiscal_quarters_newest_first(form):
    labels = [form.format(q=n % 4 + 1, y=15 + n // 4, next=16 + n // 4) for n in range(36)]
    series = read("q,v", [f"{label},{value}" for label, value in zip(labels, VALUES, strict=True)][::-1])
    assert values(series) == VALUES
    assert "dated from January" in said(series, "fiscal_year")


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_a_count_in_the_hundreds_does_not_make_thousands_of_another_columns_decimals(separator, mark):
    series = (12 + np.sin(np.arange(60))).round(3)
    rows = [f"{10 * time}{separator}{f'{value:.3f}'.replace('.', mark)}" for time, value in enumerate(series)]
    assert values(read(f"t{separator}y", rows)) == series.tolist()


def test_a_mark_that_only_the_file_implies_is_reported():
    rows = [f"{day:%d.%m.%Y};1.{value}" for day, value in zip(DAYS, VALUES, strict=True)]
    assert f"'1.{VALUES[0]}' as 1{VALUES[0]}" in said(read("Datum;Kurs", rows), "decimal_assumed")
    told = read("Datum;Kurs", rows, decimal=".")
    assert (values(told)[0], told.repairs) == (float(f"1.{VALUES[0]}"), ())


@pytest.mark.parametrize(("early", "late"), [("{}%", "0.{}"), ("0.{}", "{} %"), ("${}", "¥{}"), ("{} EUR", "{} CHF")])
def test_mixed_units_are_refused(early, late):
    with pytest.raises(InputError, match=r"row 22 .* one unit"):
        read("date,v", daily((early if n < 20 else late).format(value) for n, value in enumerate(VALUES)))


@pytest.mark.parametrize(("early", "late"), [("${}", "{}"), ("€{}", "{} EUR"), ("{}%", "{} %")])
def test_one_unit_may_be_written_two_ways(early, late):
    assert values(read("date,v", daily((late if n else early).format(v) for n, v in enumerate(VALUES)))) == VALUES


@pytest.mark.parametrize("foot", [["", sum(VALUES)], [sum(VALUES)], ["", "", sum(VALUES), np.mean(VALUES)]])
def test_a_total_with_no_label(foot):
    series = read("v", [*VALUES, *foot])
    assert values(series) == VALUES
    assert "total" in said(series, "lines_skipped")
    rows = [f"lot {chr(65 + n % 26)};{value},5" for n, value in enumerate(VALUES)]
    assert values(read("lot;v", [*rows, "", f";{sum(VALUES) + 18},0"])) == [value + 0.5 for value in VALUES]


@pytest.mark.parametrize("rows", [[*VALUES, "", 20_000], [1, 1, 2, 4, 8, 16, 32], [0, 0, 0, 5, 0, "", 5]])
def test_a_last_value_that_is_no_total(rows):
    assert values(read("v", rows))[-1] == rows[-1]


@pytest.mark.parametrize("change", [lambda f: f.iloc[::-1], lambda f: f.sort_values("v"), lambda f: f[f.v > 200][::-1]])
def test_old_row_numbers_do_not_undo_a_sort(change):
    frame = change(pd.DataFrame({"v": VALUES}))
    assert values(read_any(frame)) == values(read_any(frame.v)) == frame.v.tolist()
    assert values(read_any({"v": frame.v})) == frame.v.tolist()


def test_an_index_of_years_still_orders_the_rows():
    frame = pd.DataFrame({"v": VALUES}, index=range(1980, 2016)).iloc[::-1]
    assert values(read_any(frame)) == values(read_any(frame.v)) == VALUES


def test_a_named_count_could_be_the_values():
    rows = daily(f"{n},{value}" for n, value in enumerate(VALUES, 1))
    with pytest.raises(InputError, match=r"'subscribers'.*could each be the values"):
        read("date,subscribers,rain", rows)
    assert "subscribers" in said(read("date,subscribers,rain", rows, column="rain"), "unused_columns")
    assert values(read("date,Row No.,rain", rows)) == VALUES


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize(("step", "mark"), [("500ms", "."), ("500ms", ","), ("15min", ".")])
def test_minutes_and_seconds_with_tenths(step, mark, way):
    times = pd.date_range("2024-01-01 09:59:50", periods=36, freq=step)
    rows = [f"{t:%M:%S}{mark}{t.microsecond // 100_000};{value}" for t, value in zip(times, VALUES, strict=True)]
    series = read("time;v", (rows[:9] + rows[10:])[::way])
    assert np.flatnonzero(~series.observed).tolist() == [9]
    assert values(series)[10:] == VALUES[10:]


LONG_DAYS = pd.date_range("2015-01-01", periods=3000)
LONG_WAVE = np.round(50 + 10 * np.sin(np.arange(3000) / 4), 2)
RARE = np.isin(np.arange(3000), [100, 465, 830])  # rows that no sample has


def read_frame(frame, as_file, **options):
    return read_any(frame.to_csv(index=False).encode() if as_file else frame, options=parse_options(options)[1])


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize("order", [["date", "sales", "event"], ["date", "event", "sales"], ["sales", "event"]])
def test_a_column_of_rare_events_is_kept_wherever_it_stands(order, as_file):
    frame = pd.DataFrame({"date": LONG_DAYS, "sales": LONG_WAVE, "event": np.where(RARE, "fair", None)})[order]
    assert read_frame(frame, as_file, inputs="event").values[:, 1].tolist() == RARE.tolist()
    assert "'event'" in said(read_frame(frame, as_file), "unused_columns")


@pytest.mark.parametrize("as_file", [True, False])
def test_a_nearly_blank_column_of_numbers_is_not_taken_for_the_values(as_file):
    frame = pd.DataFrame({"date": LONG_DAYS, "sales": LONG_WAVE, "rebate": np.where(RARE, LONG_WAVE, np.nan)})
    series = read_frame(frame, as_file)
    assert values(series) == LONG_WAVE.tolist()
    assert "'rebate'" in said(series, "unused_columns")


@pytest.mark.parametrize("as_file", [True, False])
def test_rare_sales_among_zeros_are_not_taken_for_the_hour(as_file):
    with pytest.raises(InputError, match="could each be the values"):
        read_frame(pd.DataFrame({"date": LONG_DAYS, "sales": 3 * RARE, "price": LONG_WAVE}), as_file)


def test_quarterly_values_among_daily_rows_are_read():
    frame = pd.DataFrame({"date": LONG_DAYS, "gdp": np.where(LONG_DAYS.is_quarter_start, LONG_WAVE, np.nan)})
    assert values(read_frame(frame, as_file=True)) == frame["gdp"].dropna().tolist()


def test_joined_files_may_each_have_a_byte_order_mark():
    rows = daily(VALUES)
    assert values(read("\ufeffdate,v", [*rows[:20], "\ufeffdate,v", *rows[20:]])) == VALUES


def test_a_date_may_be_followed_by_a_bare_hour():
    hours = pd.date_range("2024-01-01", periods=36, freq="h")
    series = read("time,v", [f"{hour:%F %H},{value}" for hour, value in zip(hours, VALUES, strict=True)])
    assert (series.summary()["frequency"], series.summary()["end"]) == ("h", "2024-01-02T11:00:00")
